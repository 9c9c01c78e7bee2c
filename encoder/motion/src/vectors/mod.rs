//! Motion vectors for their own sake: one for each block of a regular grid, by any method.

mod pair;

use std::sync::Arc;
use std::time::Duration;

use hevc_me_dsp::{QpelMv, Rect};
use hevc_me_gpu::partition::{CTU_SIDE, Grid, children};
use hevc_me_jobs::{Jobs, Priority, guarded};

pub use pair::Pair;

use crate::devices::Opener;
use crate::{Hints, Purpose, Result, SearchPicture, SearchSettings, Searcher, Workload, pattern};

/// About what a sample takes in a pattern search or a refinement. It only sizes the jobs.
const SAMPLE_TIME: Duration = Duration::from_nanos(2);

/// Which vectors are wanted.
#[derive(Clone, Copy, Debug)]
pub struct Blocks {
    /// 8, 16, 32 or 64.
    pub side: usize,
    /// Whether to refine to quarter samples.
    pub quarter_pel: bool,
}

impl Blocks {
    /// Just enough to steady flat areas; noise in a SAD grows with the block's side.
    fn lambda_q8(self) -> u32 {
        self.side as u32 * 256 / 8
    }
}

/// Each block's vector and SAD, in raster order.
pub type BlockVectors = Vec<(QpelMv, u32)>;

/// Finds vectors between pairs of pictures, many pairs at once.
pub struct VectorSearch {
    searcher: Arc<Searcher>,
    finisher: Finisher,
}

/// The last stage, from the searcher's matches or without them.
#[derive(Clone)]
struct Finisher {
    jobs: Arc<Jobs>,
    blocks: Blocks,
    pattern: pattern::Pattern<u8>,
    range: u32,
}

impl VectorSearch {
    /// Returns at once, as [`Searcher::start`] does.
    pub fn start(
        settings: &SearchSettings,
        workload: Workload,
        blocks: Blocks,
        jobs: Arc<Jobs>,
        open: Opener,
    ) -> Result<Self> {
        let searcher = Arc::new(Searcher::start_with(settings, workload, Arc::clone(&jobs), open)?);
        let pattern = pattern::for_method(settings.method());
        Ok(Self { searcher, finisher: Finisher { jobs, blocks, pattern, range: settings.range() } })
    }

    /// The searcher, for its choice and notices.
    pub fn searcher(&self) -> &Searcher {
        &self.searcher
    }

    /// Starts finding where each block of `current` lies in `reference`. `done` is called once, on a worker.
    pub fn submit(
        &self,
        index: u64,
        [current, reference]: [Arc<SearchPicture>; 2],
        done: impl FnOnce(Result<BlockVectors>) + Send + 'static,
    ) {
        let (searcher, finisher) = (Arc::clone(&self.searcher), self.finisher.clone());
        self.finisher.jobs.spawn(Priority::Search, move || {
            match guarded(|| Pair::new(current, reference, finisher.blocks.lambda_q8())) {
                Ok(pair) => {
                    searcher.submit_for(
                        Purpose::WholePelVectors,
                        pair.job(index, false),
                        move |outcome| match outcome {
                            Ok(outcome) => finisher.finish(pair, outcome.hints, done),
                            Err(error) => done(Err(error)),
                        },
                    )
                }
                Err(panic) => done(Err(panic.into())),
            }
        });
    }
}

/// A worker may still hold the searcher, and could not wait for the device to close.
impl Drop for VectorSearch {
    fn drop(&mut self) {
        self.searcher.close();
    }
}

impl Finisher {
    fn finish(self, pair: Pair, hints: Option<Hints>, done: impl FnOnce(Result<BlockVectors>) + Send + 'static) {
        let (jobs, grid, side) = (Arc::clone(&self.jobs), pair.current.grid(), self.blocks.side);
        let columns = grid.width.div_ceil(side);
        let find = move |index: usize| {
            let (ctu, square) = square_at(grid, index % columns * side, index / columns * side, side);
            let block = grid.visible(ctu, square).expect("every block starts inside the picture");
            let mv = self.vector(&pair, hints.as_ref(), (ctu, square), block);
            (mv, pair.sad(block, mv))
        };
        let (count, block_time) = (columns * grid.height.div_ceil(side), SAMPLE_TIME * (side * side) as u32);
        jobs.spread(Priority::Search, count, block_time, find, move |gathered| {
            done(gathered.map(|(vectors, _)| vectors).map_err(Into::into))
        });
    }

    fn vector(&self, pair: &Pair, hints: Option<&Hints>, (ctu, square): (usize, usize), block: Rect) -> QpelMv {
        let whole = match hints {
            Some(hints) => hints.whole_pel(ctu, 0, square).0,
            None => pair.search(self.pattern, self.range, ctu, block).mv,
        };
        if self.blocks.quarter_pel { pair.refine(block, whole) } else { whole.to_qpel() }
    }
}

/// The CTU, and the square of a given side, that hold a position.
fn square_at(grid: Grid, x: usize, y: usize, side: usize) -> (usize, usize) {
    let child = |square, shift: u32| children(square).start + (x >> shift & 1) + 2 * (y >> shift & 1);
    (y / CTU_SIDE * grid.columns() + x / CTU_SIDE, (side.ilog2()..CTU_SIDE.ilog2()).rev().fold(0, child))
}
