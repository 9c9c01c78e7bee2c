//! Scene cuts without an encode, by the lookahead's own rule.

use std::collections::VecDeque;
use std::sync::Arc;

use hevc_me_dsp::{Recycler, Sample, Simd};
use hevc_me_jobs::{Jobs, Priority, Task};
use hevc_me_motion::SearchPicture;

use super::cuts::{FLASH, is_cut};
use super::likeness::Thumbnail;
use crate::api::error::Result;
use crate::api::frame::Frame;
use crate::model::geometry::CodedSize;
use crate::model::planes::SourcePlanes;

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
    pub error: f32,
}

/// Finds the scene cuts that an [`crate::Encoder`] finds at its default sensitivity, on every core and with no GPU.
pub struct CutFinder {
    jobs: Arc<Jobs>,
    shrinking: VecDeque<Task<Box<Thumbnail>>>,
    /// The frames that have been judged and are still needed, and those that wait for later ones.
    before: VecDeque<Box<Thumbnail>>,
    after: VecDeque<Box<Thumbnail>>,
    last_novelty: f32,
    changes: Vec<FrameChange>,
}

impl CutFinder {
    /// Starts the worker threads.
    pub fn new() -> Result<Self> {
        let (shrinking, before, after, changes) = Default::default();
        Ok(Self { jobs: Jobs::start(0, drop)?, shrinking, before, after, last_novelty: 1.0, changes })
    }

    /// Takes the next frame. All must have one size.
    pub fn send(&mut self, frame: Frame) -> Result<()> {
        let shrink = if frame.bit_depth() == 8 { thumbnail::<u8> } else { thumbnail::<u16> };
        self.shrinking.push_back(self.jobs.task(Priority::Lookahead(0), move || Box::new(shrink(&frame))));
        self.advance(self.jobs.workers())
    }

    /// The verdict on every frame.
    pub fn finish(mut self) -> Result<Vec<FrameChange>> {
        self.advance(0)?;
        self.judge(0);
        Ok(self.changes)
    }

    /// Waits until no more than `left` frames are being shrunk.
    fn advance(&mut self, left: usize) -> Result<()> {
        for task in self.shrinking.drain(..self.shrinking.len().saturating_sub(left)) {
            self.after.push_back(task.wait()?);
        }
        self.judge(SPAN - 1);
        Ok(())
    }

    /// Judges all but the last `left` frames.
    fn judge(&mut self, left: usize) {
        while self.after.len() > left {
            let (before, after) = (Vec::from_iter(&self.before), Vec::from_iter(self.after.iter().take(SPAN)));
            let novelty = before.last().map_or(1.0, |previous| after[0].compare(previous).novelty);
            let is_cut = before.is_empty() || is_cut(SENSITIVITY, [self.last_novelty, novelty], &before, &after);
            self.changes.push(FrameChange { is_cut, error: novelty * after[0].mean_texture() });
            self.last_novelty = novelty;
            self.before.extend(self.after.pop_front());
            self.before.drain(..self.before.len().saturating_sub(SPAN));
        }
    }
}

fn thumbnail<S: Sample>(frame: &Frame) -> Thumbnail {
    let size = CodedSize::of_frame(frame.width() as usize, frame.height() as usize);
    let planes = SourcePlanes::<S>::new(&Recycler::default(), frame.views(), size, [SearchPicture::PADDING, 0, 0]);
    Thumbnail::new(&SearchPicture::sharing(Simd::Best, &Recycler::default(), planes.plane(0)), &planes)
}
