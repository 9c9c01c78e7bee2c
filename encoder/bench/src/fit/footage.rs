//! The footage that weights are fitted on: a short crop of each clip, and copies that stand for other kinds.

use std::path::Path;

use anyhow::{Context, Result};
use hevc_me::{Encoder, Frame, Packet, SettingsBuilder};
use hevc_me_media::{Input, InputOptions};

/// Two whole mini-GOPs.
const FRAMES: usize = 33;
/// A quickened copy keeps one frame in this many.
const QUICKENING: usize = 3;
/// The largest crop.
const CROP: [usize; 2] = [640, 384];

/// A way to copy a clip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    Plain,
    /// Twice the size, and so soft and with long vectors.
    Enlarged,
    /// Half the size, and so sharp and busy.
    Shrunk,
    /// Out of focus, and several times as fast.
    BlurredAndQuickened,
}

impl Variant {
    pub const ALL: [Self; 4] = [Self::Plain, Self::Enlarged, Self::Shrunk, Self::BlurredAndQuickened];

    /// The source samples from one sample to the next, and those that one averages each way. Both are in halves.
    fn pitch_and_width(self) -> (usize, usize) {
        match self {
            Self::Plain => (2, 2),
            Self::Enlarged => (1, 3),
            Self::Shrunk => (4, 4),
            Self::BlurredAndQuickened => (2, 8),
        }
    }

    /// The middle of a frame, resampled.
    fn of(self, frame: &Frame) -> Result<Frame> {
        let (pitch, filter) = self.pitch_and_width();
        let whole = [frame.width(), frame.height()].map(|side| side as usize);
        let size = [0, 1].map(|axis| (2 * whole[axis] / pitch).min(CROP[axis]) & !1);
        let mut rest = frame.as_i420().context("the frames are read at 8 bits")?;
        let mut samples = Vec::new();
        for shift in [0, 1, 1] {
            let (whole, size) = (whole.map(|side| side >> shift), size.map(|side| side >> shift));
            let plane = rest.split_off(..whole[0] * whole[1]).context("a frame has three planes")?;
            let taps = |axis: usize, at: usize| {
                let first = ((whole[axis] - size[axis] * pitch / 2) & !1) + at * pitch;
                (first..first + filter).map(move |half| (half / 2).min(whole[axis] - 1))
            };
            for y in 0..size[1] {
                let mut sums = vec![0; whole[0]];
                for row in taps(1, y).map(|row| &plane[row * whole[0]..]) {
                    sums.iter_mut().zip(row).for_each(|(sum, &sample)| *sum += usize::from(sample));
                }
                let mean = |x| (taps(0, x).map(|x| sums[x]).sum::<usize>() + filter * filter / 2) / (filter * filter);
                samples.extend((0..size[0]).map(|x| mean(x) as u8));
            }
        }
        Ok(Frame::from_i420(size[0] as u32, size[1] as u32, samples)?)
    }
}

/// Some frames in memory. There is at least one.
pub struct Footage(Vec<Frame>);

impl Footage {
    /// The start of a clip, in each of these variants.
    pub fn read(path: &Path, variants: &[Variant]) -> Result<Vec<Self>> {
        let options = InputOptions { frames: (QUICKENING * FRAMES) as u64, ..InputOptions::default() };
        let frames = Input::open(path, &options, Some(8))?.collect::<Result<Vec<_>>>()?;
        anyhow::ensure!(frames.len() > 1, "{} has too few frames to show motion", path.display());
        let copy = |&variant: &Variant| {
            let step = if variant == Variant::BlurredAndQuickened { QUICKENING } else { 1 };
            frames.iter().step_by(step).take(FRAMES).map(|frame| variant.of(frame)).collect::<Result<_>>().map(Self)
        };
        variants.iter().map(copy).collect()
    }

    pub fn frame(&self, number: u64) -> &Frame {
        &self.0[number as usize]
    }

    /// Encodes on one thread, so that the coder's times are its own. Returns the packets and the seconds taken.
    pub fn encode(&self, settings: impl FnOnce(SettingsBuilder) -> SettingsBuilder) -> Result<(Vec<Packet>, f64)> {
        let builder = hevc_me::Settings::builder(self.0[0].width(), self.0[0].height()).threads(1);
        let (mut encoder, mut packets) = (Encoder::new(settings(builder).build()?)?, Vec::new());
        let start = std::time::Instant::now();
        self.0.iter().try_for_each(|frame| encoder.send(frame.clone()))?;
        encoder.finish();
        while let Some(packet) = encoder.receive()? {
            packets.push(packet);
        }
        Ok((packets, start.elapsed().as_secs_f64()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_have_the_size_and_the_slope_of_their_kind() {
        let ramp = Frame::from_i420(32, 16, (0..32 * 24).map(|index| (index % 32 * 4) as u8).collect()).unwrap();
        for (variant, (width, slope)) in Variant::ALL.into_iter().zip([(32, 4), (64, 2), (16, 8), (32, 4)]) {
            let copy = variant.of(&ramp).unwrap();
            let row = copy.as_i420().unwrap();
            assert_eq!((copy.width(), row[6] - row[2]), (width, 4 * slope), "{variant:?}");
        }
    }
}
