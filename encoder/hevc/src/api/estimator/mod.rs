//! The motion search on its own: vectors between frames, without a stream.

mod field;
mod flow;

use std::collections::VecDeque;
use std::sync::{Arc, mpsc};

pub use field::{BlockMotion, VectorField};
use hevc_me_dsp::Simd;
use hevc_me_jobs::{Jobs, Workers};
use hevc_me_motion::devices::DevicePool;
use hevc_me_motion::vectors::{BlockVector, BlockVectors, Blocks, Refinement, VectorSearch};
use hevc_me_motion::{SearchChoice, SearchError, SearchPicture, SearchSettings, Workload};

use crate::Frame;
use crate::api::error::{Error, Result};
use crate::api::settings::{Colour, check_sides, check_threads};

const BLOCK_SIZES: [u32; 4] = [8, 16, 32, 64];
/// About what one core takes to search a sample of video.
const SECONDS_PER_SAMPLE: f64 = 100e-9;

/// Pairs of frames searched at once, before `receive` waits for the oldest.
const PAIRS_IN_FLIGHT: usize = 18;

/// The settings of a [`MotionEstimator`].
#[derive(Clone, Debug)]
#[must_use]
pub struct MotionEstimatorBuilder {
    width: u32,
    height: u32,
    block_size: u32,
    quarter_pel: bool,
    flow: bool,
    forward: bool,
    search: SearchSettings,
    threads: usize,
    simd: Simd,
    frame_count: Option<u64>,
}

impl MotionEstimatorBuilder {
    /// The side of a block: 8, 16 (the default), 32 or 64.
    pub fn block_size(self, block_size: u32) -> Self {
        Self { block_size, ..self }
    }

    /// Whether vectors are refined to quarter samples. By default they are whole.
    pub fn quarter_pel(self, quarter_pel: bool) -> Self {
        Self { quarter_pel, ..self }
    }

    /// Whether the vectors are fitted together as optical flow, to a 64th of a sample, so that plain blocks follow textured
    /// ones. By default each is its block's best match. This overrides `quarter_pel`.
    pub fn flow(self, flow: bool) -> Self {
        Self { flow, ..self }
    }

    /// Whether blocks are matched in the next frame, as optical flow is. By default it is the previous, as in a codec.
    pub fn forward(self, forward: bool) -> Self {
        Self { forward, ..self }
    }

    /// Who searches, and how.
    pub fn search(self, search: SearchSettings) -> Self {
        Self { search, ..self }
    }

    /// Worker threads. The default, 0, is one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Whether the CPU uses its vector instructions, as it does by default. The vectors found are the same.
    pub fn simd(self, simd: bool) -> Self {
        Self { simd: Simd::best_if(simd), ..self }
    }

    /// How many frames to expect, so that no GPU is opened for a few small ones. More or fewer may be sent.
    pub fn frame_count(self, frames: u64) -> Self {
        Self { frame_count: Some(frames), ..self }
    }

    /// Checks the settings, starts the workers and opens the device.
    pub fn build(self) -> Result<MotionEstimator> {
        check_threads(self.threads)?;
        let workers = Workers::start(self.threads)?;
        self.start(workers, Arc::default())
    }

    pub(crate) fn start(self, workers: Arc<Workers>, devices: Arc<DevicePool>) -> Result<MotionEstimator> {
        check_sides(self.width, self.height, 2)?;
        if !BLOCK_SIZES.contains(&self.block_size) {
            return Err(Error::invalid("block size", self.block_size, "8, 16, 32 or 64"));
        }
        // A panic that stops the workers shows in `receive`, as an abandoned search.
        let jobs = Jobs::on(workers, drop);
        let [width, height] = [self.width, self.height].map(|side| side.next_multiple_of(8) as usize);
        let saving = SECONDS_PER_SAMPLE / jobs.workers() as f64;
        let frames = self.frame_count.filter(|_| !devices.has_gpu());
        let workload = Workload { width, height, frames, saving, repays_wgpu: true, lockstep_workers: None };
        let refinement = match (self.flow, self.quarter_pel) {
            (true, _) => Refinement::Flow,
            (false, true) => Refinement::QuarterPel,
            (false, false) => Refinement::None,
        };
        let blocks = Blocks { side: self.block_size as usize, refinement };
        let open = Box::new(move |backend, options: &_| devices.open(backend, options));
        let search = VectorSearch::start(&self.search, workload, blocks, jobs, open).map_err(Error::from_search)?;
        let choice = search.searcher().wait_for_choice().map_err(Error::from_search)?;
        let pending = VecDeque::new();
        Ok(MotionEstimator { settings: self, search, choice, previous: None, sent: 0, pending, finished: false })
    }
}

/// Finds the motion between each frame and the next: send frames, and receive a [`VectorField`] for each pair.
///
/// ```
/// use hevc_me::{Frame, MotionEstimator};
///
/// // A bright square that moves 5 samples to the right.
/// let frame = |left: usize| {
///     let mut samples = vec![16; 64 * 64 * 3 / 2];
///     (20..28).for_each(|row| samples[row * 64 + left..][..8].fill(235));
///     Frame::from_i420(64, 64, samples)
/// };
/// let mut estimator = MotionEstimator::builder(64, 64).block_size(64).forward(true).frame_count(2).build()?;
/// estimator.send(&frame(20)?)?;
/// estimator.send(&frame(25)?)?;
/// estimator.finish();
/// let field = estimator.receive()?.expect("two frames make one field");
/// assert_eq!(field.blocks()[0].vector(), (5.0, 0.0));
/// # Ok::<(), hevc_me::Error>(())
/// ```
pub struct MotionEstimator {
    settings: MotionEstimatorBuilder,
    search: VectorSearch,
    choice: SearchChoice,
    previous: Option<Arc<SearchPicture>>,
    sent: u64,
    /// Oldest first.
    pending: VecDeque<mpsc::Receiver<Result<BlockVectors, SearchError>>>,
    finished: bool,
}

impl MotionEstimator {
    /// Starts from the defaults, for frames of this size. Each side must be even.
    pub fn builder(width: u32, height: u32) -> MotionEstimatorBuilder {
        MotionEstimatorBuilder {
            width,
            height,
            block_size: 16,
            quarter_pel: false,
            flow: false,
            forward: false,
            search: SearchSettings::default(),
            threads: 0,
            simd: Simd::Best,
            frame_count: None,
        }
    }

    /// The search in use.
    pub fn search_choice(&self) -> SearchChoice {
        self.search.searcher().choice().unwrap_or_else(|| self.choice.clone())
    }

    /// What the user should be told since the last call, such as that the GPU failed and the CPU took over.
    pub fn notices(&mut self) -> Vec<String> {
        self.search.searcher().take_notices()
    }

    /// Takes the next frame, without waiting. Call [`MotionEstimator::receive`] after each, or they pile up in memory.
    pub fn send(&mut self, frame: &Frame) -> Result<()> {
        let (size, expected) = ((frame.width(), frame.height()), (self.settings.width, self.settings.height));
        if self.finished {
            return Err(Error::Finished);
        } else if size != expected {
            return Err(Error::InvalidFrame(format!("it is {}x{}, not {}x{}", size.0, size.1, expected.0, expected.1)));
        }
        let frame = frame.planar(Colour::default().for_rgb(), 8, self.settings.simd);
        let picture = Arc::new(match frame.bit_depth() {
            8 => SearchPicture::new(self.settings.simd, frame.views::<u8>()[0]),
            _ => SearchPicture::new(self.settings.simd, frame.views::<u16>()[0]),
        });
        if let Some(previous) = self.previous.replace(Arc::clone(&picture)) {
            let (sender, receiver) = mpsc::channel();
            let pair = if self.settings.forward { [previous, picture] } else { [picture, previous] };
            self.search.submit(self.sent, pair, move |vectors| drop(sender.send(vectors)));
            self.pending.push_back(receiver);
        }
        self.sent += 1;
        Ok(())
    }

    /// Says that no more frames follow, so that [`MotionEstimator::receive`] gives out the rest.
    pub fn finish(&mut self) {
        self.finished = true;
    }

    /// The next field, in order. `None` means that more frames are wanted or, after `finish`, that all is done.
    pub fn receive(&mut self) -> Result<Option<VectorField>> {
        let frame = self.sent - self.pending.len() as u64;
        let is_due = self.finished || self.pending.len() >= PAIRS_IN_FLIGHT;
        let Some(oldest) = self.pending.pop_front_if(|_| is_due) else { return Ok(None) };
        let vectors = oldest.recv().map_err(|_| Error::Worker("a search was abandoned".to_owned()))?;
        let vectors = vectors.map_err(Error::from_search)?;

        let (block_size, columns) = (self.settings.block_size, self.settings.width.div_ceil(self.settings.block_size));
        let blocks = vectors.into_iter().zip(0..).map(|(BlockVector { parts, sad }, index)| BlockMotion {
            position: (index % columns * block_size, index / columns * block_size),
            parts,
            sad,
        });
        let frame = frame - u64::from(self.settings.forward);
        Ok(Some(VectorField { frame, block_size, columns, blocks: blocks.collect() }))
    }
}

impl std::fmt::Debug for MotionEstimator {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("MotionEstimator").field("settings", &self.settings).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_that_no_frame_can_have_is_refused() {
        let error = MotionEstimator::builder(64, 63).build().unwrap_err();
        assert_eq!(error.to_string(), "the height is 63, but must be even");
        assert!(MotionEstimator::builder(64, 64).threads(5000).build().is_err());
    }
}
