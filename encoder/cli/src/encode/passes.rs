//! The stats file that one pass leaves for the next, and the check that both passes code the same thing.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hevc_me::{Frame, MeasuredFrame, Packet};
use hevc_me_media::{OutputFile, Outputs, Video};
use serde::{Deserialize, Serialize};

use super::EncodeFlags;
use crate::log;

const VERSION: u64 = 1;
const MISMATCH: &str = "the stats file does not match this encode";
/// A frame is known by the mean luma of this many bands, from every so many samples.
const BANDS: usize = 4;
const SAMPLE_STEP: usize = 7;
/// Filters that add grain give slightly different frames on each run.
const BRIGHTNESS_TOLERANCE: u8 = 2;

#[derive(Default, Serialize, Deserialize)]
struct Stats {
    version: u64,
    /// What the passes must share.
    settings: BTreeMap<String, String>,
    /// In display order.
    frames: Vec<FrameStats>,
}

#[derive(Serialize, Deserialize)]
struct FrameStats {
    bytes: u32,
    qp: f32,
    bands: [u8; BANDS],
}

/// The pass before this one, and the record of this one. With no `--pass` there is neither.
#[derive(Default)]
pub struct Passes {
    earlier: Option<Stats>,
    current: Stats,
    file: Option<OutputFile>,
}

impl Passes {
    pub fn open(outputs: &mut Outputs, flags: &EncodeFlags, video: Video) -> Result<Self> {
        let Some(pass) = flags.pass else { return Ok(Self::default()) };
        let format = [
            ("the picture size", video.size.to_string()),
            ("the bit depth", video.depth.to_string()),
            ("the frame rate", format!("{:.3}", video.frame_rate.value())),
        ];
        let settings = format.into_iter().chain(flags.coding.structure()).map(|(name, value)| (name.into(), value));
        let current = Stats { version: VERSION, settings: settings.collect(), frames: Vec::new() };
        let earlier = (pass > 1).then(|| Stats::read(&flags.stats)).transpose()?;
        if let Some(earlier) = &earlier {
            earlier.check(&current, video.exact_frames).context(MISMATCH)?;
            if flags.coding.bitrate.is_none() {
                log::warning("a second pass gains nothing without --bitrate");
            }
        }
        if pass == 2 {
            outputs.protect(&flags.stats, "--stats");
        }
        let file = (pass != 2).then(|| outputs.open_replaceable(&flags.stats, "--stats")).transpose()?;
        Ok(Self { earlier, current, file })
    }

    /// The size and QP of each frame in the pass before.
    pub fn earlier(&self) -> impl Iterator<Item = MeasuredFrame> {
        self.earlier
            .iter()
            .flat_map(|stats| &stats.frames)
            .map(|frame| MeasuredFrame::new(frame.bytes as usize, frame.qp))
    }

    /// Takes note of the next frame, and refuses one that the pass before did not have.
    pub fn note_source(&mut self, frame: &Frame) -> Result<()> {
        if self.earlier.is_none() && self.file.is_none() {
            return Ok(());
        }
        let (number, bands) = (self.current.frames.len(), bands(frame));
        if let Some(earlier) = &self.earlier {
            let Some(before) = earlier.frames.get(number) else { bail!("{MISMATCH}: it has only {number} frames") };
            let is_alike = before.bands.iter().zip(bands).all(|(a, b)| a.abs_diff(b) <= BRIGHTNESS_TOLERANCE);
            ensure!(is_alike, "{MISMATCH}: its frame {number} is another picture");
        }
        self.current.frames.push(FrameStats { bytes: 0, qp: 0.0, bands });
        Ok(())
    }

    pub fn add(&mut self, packet: &Packet) {
        if let Some(frame) = self.current.frames.get_mut(packet.frame_number() as usize) {
            let MeasuredFrame { bytes, base_qp, .. } = packet.measured();
            (frame.bytes, frame.qp) = (bytes as u32, base_qp);
        }
    }

    /// Ends a pass that coded all of its input. Any other leaves the stats file as it was.
    pub fn finish(self) -> Result<()> {
        if let Some(earlier) = &self.earlier {
            earlier.check(&self.current, Some(self.current.frames.len() as u64)).context(MISMATCH)?;
        }
        self.file.map_or(Ok(()), |mut file| file.replace(&serde_json::to_vec(&self.current)?))
    }
}

impl Stats {
    fn read(path: &Path) -> Result<Self> {
        let read = || Self::parse(crate::text::read(path, "{")?.as_bytes());
        read().with_context(|| format!("cannot read the stats file {}, which --pass 1 writes", path.display()))
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let Versioned { version } = serde_json::from_slice(bytes).context("it is damaged, or not hevc-me's")?;
        ensure!(version == VERSION, "it has version {version}, and this program reads version {VERSION}");
        serde_json::from_slice(bytes).context("it is damaged")
    }

    fn check(&self, current: &Self, frames: Option<u64>) -> Result<()> {
        for (name, value) in &current.settings {
            let before = self.settings.get(name).map_or("not given", String::as_str);
            ensure!(before == value, "{name} was {}, and is now {value}", before.escape_debug());
        }
        match (self.frames.len() as u64, frames) {
            (before, Some(now)) if before != now => bail!("it has {before} frames, and the input has {now}"),
            _ => Ok(()),
        }
    }
}

fn bands(frame: &Frame) -> [u8; BANDS] {
    let length = frame.width() as usize * frame.height() as usize / BANDS;
    let (eight, ten) = (frame.as_i420(), frame.as_i420_10().unwrap_or_default());
    let luma = |index: usize| eight.map_or_else(|| usize::from(ten[index] >> 2), |samples| samples[index].into());
    std::array::from_fn(|band| {
        let places = (band * length..(band + 1) * length).step_by(SAMPLE_STEP);
        (places.clone().map(luma).sum::<usize>() / places.len()) as u8
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn stats_are_read_back_and_any_truncation_is_refused(bytes: u32, qp in 0_f32..84.0, cut: prop::sample::Index) {
            let frames = vec![FrameStats { bytes, qp, bands: [0; BANDS] }];
            let text = serde_json::to_vec(&Stats { version: VERSION, settings: BTreeMap::new(), frames }).unwrap();
            let frame = Stats::parse(&text).unwrap().frames.remove(0);
            prop_assert_eq!((frame.bytes, frame.qp), (bytes, qp));
            prop_assert!(Stats::parse(&text[..cut.index(text.len())]).is_err());
        }
    }
}
