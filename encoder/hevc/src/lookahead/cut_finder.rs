//! Scene cuts without an encode, by the lookahead's own rule.

use std::collections::VecDeque;

use hevc_me_dsp::{Recycler, Sample, Simd};

use super::cuts::{FLASH, is_cut};
use super::likeness::Thumbnail;
use crate::api::frame::Frame;
use crate::api::settings::Colour;

/// The default of [`crate::SettingsBuilder::scenecut`].
const SENSITIVITY: u32 = 40;
/// A frame is judged with this many before it, and with itself and those after it as many again.
const SPAN: usize = FLASH as usize + 1;

/// How a frame differs from the one before.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FrameChange {
    /// Whether it opens a scene, as the first frame does.
    pub is_cut: bool,
    /// About how far motion compensation misses a sample of a small copy, on the 8-bit scale.
    /// The first frame has 0.
    pub error: f32,
}

/// Finds the scene cuts that an [`crate::Encoder`] finds at its default sensitivity, on the calling thread.
#[derive(Default)]
pub struct CutFinder {
    /// The frames that have been judged and are still needed, and those that wait for later ones.
    before: VecDeque<Box<Thumbnail>>,
    after: VecDeque<Box<Thumbnail>>,
    last_novelty: f32,
    changes: Vec<FrameChange>,
}

impl CutFinder {
    /// Takes the next frame. All must have one size.
    pub fn send(&mut self, frame: &Frame) {
        let shrink = if frame.bit_depth() == 8 { thumbnail::<u8> } else { thumbnail::<u16> };
        self.after.push_back(Box::new(shrink(&frame.planar(Colour::default().for_rgb(), 8, Simd::Best))));
        self.judge(SPAN - 1);
    }

    /// The verdict on every frame.
    pub fn finish(mut self) -> Vec<FrameChange> {
        self.judge(0);
        self.changes
    }

    /// Judges all but the last `left` frames.
    fn judge(&mut self, left: usize) {
        while self.after.len() > left {
            let (before, after) = (Vec::from_iter(&self.before), Vec::from_iter(self.after.iter().take(SPAN)));
            let novelty = before.last().map_or(1.0, |previous| after[0].compare(previous).novelty);
            let is_cut = before.is_empty() || is_cut(SENSITIVITY, [self.last_novelty, novelty], &before, &after);
            let error = if before.is_empty() { 0.0 } else { novelty * after[0].mean_texture() };
            self.changes.push(FrameChange { is_cut, error });
            self.last_novelty = novelty;
            self.before.extend(self.after.pop_front());
            self.before.drain(..self.before.len().saturating_sub(SPAN));
        }
    }
}

fn thumbnail<S: Sample>(frame: &Frame) -> Thumbnail {
    let (planes, search) = frame.source_planes::<S>(Simd::Best, &Recycler::default());
    Thumbnail::new(&search, &planes, &Recycler::default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_scene_is_a_cut_and_a_flash_is_not() {
        let mut finder = CutFinder::default();
        for scene in [1, 1, 1, 1, 2, 1, 1, 1, 1, 3, 3] {
            let mut noise = fastrand::Rng::with_seed(scene);
            finder.send(&Frame::from_i420(70, 46, (0..70 * 46 * 3 / 2).map(|_| noise.u8(..)).collect()).unwrap());
        }
        let changes = finder.finish();
        assert_eq!(Vec::from_iter((0..11).filter(|&frame| changes[frame].is_cut)), [0, 9]);
        assert!(changes[1].error < 1.0 && changes[4].error > 10.0, "{changes:?}");
    }
}
