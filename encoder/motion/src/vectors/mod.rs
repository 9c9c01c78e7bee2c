//! Motion vectors for their own sake: one for each block of a regular grid, by any method.

mod flow;
mod pair;

use std::sync::Arc;
use std::time::Duration;

use hevc_me_dsp::{Mv, Rect};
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
    /// What is made of their best whole-sample matches.
    pub refinement: Refinement,
}

/// What is made of each block's best whole-sample match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refinement {
    /// It stays as it is.
    None,
    /// It moves to the best quarter sample.
    QuarterPel,
    /// All are fitted together, as optical flow.
    Flow,
}

impl Blocks {
    /// Just enough to steady flat areas; noise in a SAD grows with the block's side.
    fn lambda_q8(self) -> u32 {
        self.side as u32 * 256 / 8
    }
}

/// How finely a [`BlockVector`] is given.
pub const PARTS_OF_A_SAMPLE: i32 = 64;

/// What is found for one block.
#[derive(Clone, Copy, Debug)]
pub struct BlockVector {
    /// Right, then down, in [`PARTS_OF_A_SAMPLE`].
    pub parts: [i32; 2],
    /// At the nearest quarter sample.
    pub sad: u32,
}

/// In raster order.
pub type BlockVectors = Vec<BlockVector>;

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
        let (jobs, grid, Blocks { side, refinement }) = (Arc::clone(&self.jobs), pair.current.grid(), self.blocks);
        let (rows, row_time) = (grid.height.div_ceil(side), SAMPLE_TIME * (side * grid.width) as u32);
        if refinement == Refinement::Flow {
            let pair = Arc::new(pair);
            let same_pair = Arc::clone(&pair);
            let measure = move |row| flow::MeasuredRow::new(&pair, self.matches(&pair, hints.as_ref(), row));
            return jobs.spread(Priority::Search, rows, row_time, measure, move |gathered| {
                done(gathered.and_then(|(rows, _)| guarded(|| flow::fit(&same_pair, &rows))).map_err(Into::into))
            });
        }
        let find = move |row| -> Vec<_> {
            let mut predictor = pair.predictor();
            let vector = |(block, whole): (Rect, Mv)| {
                let mv =
                    if refinement == Refinement::QuarterPel { predictor.refine(block, whole) } else { whole.to_qpel() };
                let parts = [mv.x, mv.y].map(|quarters| i32::from(quarters) * (PARTS_OF_A_SAMPLE / 4));
                BlockVector { parts, sad: predictor.sad(block, mv) }
            };
            self.matches(&pair, hints.as_ref(), row).map(vector).collect()
        };
        jobs.spread(Priority::Search, rows, row_time, find, move |gathered| {
            done(gathered.map(|(rows, _)| rows.concat()).map_err(Into::into))
        });
    }

    /// The blocks of a row, each with its best whole-sample vector.
    fn matches(&self, pair: &Pair, hints: Option<&Hints>, row: usize) -> impl Iterator<Item = (Rect, Mv)> {
        let (grid, side) = (pair.current.grid(), self.blocks.side);
        (0..grid.width).step_by(side).map(move |x| {
            let (ctu, square) = square_at(grid, x, row * side, side);
            let block = grid.visible(ctu, square).expect("every block starts inside the picture");
            match hints {
                Some(hints) => (block, hints.whole_pel(ctu, 0, square).0),
                None => (block, pair.search(self.pattern, self.range, ctu, block).mv),
            }
        })
    }
}

/// The CTU, and the square of a given side, that hold a position.
fn square_at(grid: Grid, x: usize, y: usize, side: usize) -> (usize, usize) {
    let child = |square, shift: u32| children(square).start + (x >> shift & 1) + 2 * (y >> shift & 1);
    (y / CTU_SIDE * grid.columns() + x / CTU_SIDE, (side.ilog2()..CTU_SIDE.ilog2()).rev().fold(0, child))
}
