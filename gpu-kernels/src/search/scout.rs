//! The scout's schedule of passes, and its plan on a device.
//!
//! The motion crate's `scout` is the twin of these kernels. It follows the same schedule.

use bytemuck::{Pod, Zeroable};
use hevc_me_dsp::QpelMv;

use super::PictureId;
use super::partition::Grid;
use super::plan::{Batch, Planner, SearchKernel, Sizes};
use super::wire::{CostsLaunch, Header, LEVELS, Launch, PyramidLevel};

/// Pictures with a longer side get one more level, which doubles the scout's reach.
const LONGEST_SIDE_FOR_FIVE_LEVELS: usize = 2560;
/// A block, or a row of a pyramid, takes at most about as long as this many differences.
const TASK_WORK: u64 = 1 << 16;

/// The blocks of a workgroup that measures SATDs.
const COSTS_THREADS: u32 = 64;

/// Candidates across and down in the scan after borrowing a vector that is far from the block's own.
pub const BORROWED_SCAN: (i16, i16) = (8, 4);
/// The distances over which vectors are borrowed, one pass for each, by level.
pub const BORROWING: [&[isize]; LEVELS] = [&[1], &[1], &[2, 1], &[3, 1], &[2, 1], &[2, 1]];

/// The number of the smallest level of a picture's pyramid.
pub fn coarsest_level(width: usize, height: usize) -> u32 {
    if width.max(height) > LONGEST_SIDE_FOR_FIVE_LEVELS { 5 } else { 4 }
}

/// Candidates across and down in a level's first scan. Wide scans find the small objects that the level above missed.
pub fn first_scan(level: u32, coarsest_level: u32) -> (i16, i16) {
    if level == coarsest_level { (64, 64) } else { [(8, 4), (8, 4), (8, 8), (16, 12), (16, 12)][level as usize] }
}

/// The coarse motion of one picture from another.
#[derive(Clone, Copy, Debug)]
pub struct ScoutJob {
    /// The picture whose blocks are matched.
    pub picture: PictureId,
    /// The picture in which matches are sought.
    pub reference: PictureId,
    /// 1 to 3: the level whose 8x8 blocks get a vector.
    pub finest_level: u32,
    /// What is measured of those blocks then.
    pub costing: Costing,
}

/// Which SATDs a [`ScoutJob`] measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Costing {
    /// None.
    None,
    /// [`BlockSatds::inter`] and [`BlockSatds::intra`].
    First,
    /// [`BlockSatds::inter`] and [`BlockSatds::mean`]. The job before it is the `First` of the same picture and level.
    Second,
}

/// The answer to a [`ScoutJob`], block by block in raster order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scouted {
    /// The vectors.
    pub blocks: Vec<ScoutBlock>,
    /// Empty if the job measures none.
    pub satds: Vec<BlockSatds>,
}

/// The SATDs of a block against some predictions. One that is not measured is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct BlockSatds {
    /// From the job's reference.
    pub inter: u32,
    /// The mean of that and the prediction of the job before.
    pub mean: u32,
    /// The best from its own neighbours.
    pub intra: u32,
}

/// A block's vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct ScoutBlock {
    /// In the full-size picture.
    pub mv: QpelMv,
    /// Of the block's 64 samples against their bilinear prediction.
    pub sad: u32,
}

impl PyramidLevel {
    /// Its 8x8 blocks across, and in all.
    fn blocks(self) -> (u32, u32) {
        (self.width.div_ceil(8), self.width.div_ceil(8) * self.height.div_ceil(8))
    }
}

/// Lays a pyramid's levels one after another. Level 0 is in the picture store instead.
fn pyramid(grid: Grid) -> ([PyramidLevel; LEVELS], u32) {
    let mut words = 0;
    let levels = std::array::from_fn(|number| {
        let [width, height] = [grid.width, grid.height].map(|side| side.div_ceil(1 << number) as u32);
        let level = PyramidLevel { width, height, stride: width.div_ceil(4) + 2, start: words };
        words += if number == 0 { 0 } else { level.stride * height };
        level
    });
    (levels, words)
}

impl Planner {
    /// Plans jobs that have one finest level.
    pub(crate) fn plan_scout(&self, jobs: &[ScoutJob], layer_of: impl Fn(PictureId) -> u32) -> Batch {
        let (finest, coarsest) = (jobs[0].finest_level, coarsest_level(self.grid.width, self.grid.height));
        let (levels, pyramid_words) = pyramid(self.grid);
        let (_, blocks) = levels[finest as usize].blocks();
        // Two pyramids, then the field that a pass reads and the one that it writes.
        let scout_words = 2 * (pyramid_words + blocks);
        let mut header = Header { levels, pyramid_words, scout_words, ..Header::zeroed() };
        for (pair, job) in header.pairs.iter_mut().zip(jobs) {
            (pair.picture, pair.reference) = (layer_of(job.picture), layer_of(job.reference));
        }

        let halvings = (1..=coarsest).map(|level| {
            (SearchKernel::Halve, Launch { level, across: 1, places: levels[level as usize].height, ..self.launch() })
        });
        let passes = (0..).zip(passes(finest, coarsest)).map(|(number, (level, distance, (columns, rows)))| {
            let ((across, places), columns, rows) = (levels[level as usize].blocks(), columns as u32, rows as u32);
            (SearchKernel::Scout, Launch { level, number, distance, across, places, columns, rows, ..self.launch() })
        });
        let steps =
            |(kernel, launch): (_, Launch)| self.steps(kernel, launch, jobs.len() * launch.places as usize, TASK_WORK);
        let mask = |costing| (0..).zip(jobs).map(|(index, job)| u32::from(job.costing == costing) << index).sum();
        let ([firsts, seconds], level) = ([Costing::First, Costing::Second].map(mask), levels[finest as usize]);
        let PyramidLevel { width, height, stride, start } = level;
        let launch =
            CostsLaunch { width, height, level: finest, stride, start, pyramid_words, scout_words, firsts, seconds };
        let costs = (firsts != 0).then_some((launch, [jobs.len() as u32 * blocks.div_ceil(COSTS_THREADS), 3]));
        let sizes = Sizes {
            input: size_of::<Header>(),
            matches: jobs.len() * blocks as usize * size_of::<ScoutBlock>(),
            scratch: jobs.len() * scout_words as usize * 4,
            hints: costs.map_or(0, |_| jobs.len() * blocks as usize * size_of::<BlockSatds>()),
        };
        let stages = [halvings.chain(passes).flat_map(steps).collect(), Vec::new()];
        Batch { input: bytemuck::bytes_of(&header).to_vec(), sizes, stages, drops_matches: false, costs }
    }
}

/// Each pass's level, distance of borrowing (0 to inherit) and scan. The last one refines, and has no scan.
fn passes(finest: u32, coarsest: u32) -> impl Iterator<Item = (u32, i32, (i16, i16))> {
    let of_level = move |level: u32| {
        let borrowing = BORROWING[level as usize].iter().map(move |&distance| (level, distance as i32, BORROWED_SCAN));
        [(level, 0, first_scan(level, coarsest))].into_iter().chain(borrowing)
    };
    (finest..=coarsest).rev().flat_map(of_level).chain([(finest, 0, (0, 0))])
}
