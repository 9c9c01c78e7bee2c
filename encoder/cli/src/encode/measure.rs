//! PSNR and SSIM of each coded picture against its source frame.

use std::collections::HashMap;

use hevc_me::{Frame, Packet};
use hevc_me_media::Quality;

/// The name and value of each metric that was asked for.
pub type Scores = Vec<(&'static str, f64)>;

#[derive(Default)]
pub struct Meter {
    psnr: bool,
    ssim: bool,
    /// The frames inside the encoder, by number.
    sources: HashMap<u64, Frame>,
    kept: u64,
    total: Quality,
}

impl Meter {
    pub fn new(psnr: bool, ssim: bool) -> Self {
        Self { psnr, ssim, ..Self::default() }
    }

    pub fn keep_source(&mut self, frame: &Frame) {
        if self.psnr || self.ssim {
            self.sources.insert(self.kept, frame.clone());
            self.kept += 1;
        }
    }

    pub fn measure(&mut self, packet: &Packet) -> Scores {
        let pair = self.sources.remove(&packet.frame_number()).zip(packet.reconstruction());
        let Some(quality) = pair.map(|(source, decoded)| Quality::between(&source, decoded)) else {
            return Scores::new();
        };
        self.total += quality;
        self.scores(quality)
    }

    /// The scores of all the pictures together.
    pub fn means(&self) -> Scores {
        self.scores(self.total)
    }

    fn scores(&self, quality: Quality) -> Scores {
        let [y, cb, cr] = quality.psnr();
        let psnr = [("psnr", quality.psnr_yuv()), ("psnr_y", y), ("psnr_u", cb), ("psnr_v", cr)];
        psnr.into_iter().filter(|_| self.psnr).chain(self.ssim.then_some(("ssim", quality.ssim()))).collect()
    }
}
