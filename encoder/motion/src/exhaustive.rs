//! The exhaustive search on the CPU, equal to [`hevc_me_gpu::twin::search_ctu`].
//!
//! The window is searched in tiles of 32 by 8 candidates. Each 8x8 cell is scored on a whole tile, and the tile's SADs
//! add up along the quadtree. Cost and position share a word, so that each partition's best is one minimum.

use hevc_me_dsp::matching::{BLOCK, BlockMatching, Matcher, Tile};
use hevc_me_dsp::{Mv, Rect, Simd};
use hevc_me_gpu::cost::{axis_cost, rank};
use hevc_me_gpu::partition::{Half, PARENTS, PARTITIONS, SQUARES, children};
use hevc_me_gpu::twin::Inputs;
use hevc_me_gpu::{CtuMatches, Match};

use crate::picture::view_anywhere;

/// A key is `cost << POSITION_BITS | row * Tile::WIDTH + column`.
const POSITION_BITS: u32 = Tile::POSITION_BITS;
/// The key of a candidate past the window's edge: above any real one, with room for a SAD on top.
const OUTSIDE: u32 = 1 << 30;

/// One CTU in one reference.
#[derive(Clone, Copy)]
pub struct CtuInReference<'a> {
    /// The job. Its references have the padding of a [`crate::SearchPicture`].
    pub inputs: Inputs<'a>,
    /// An index into the job's references.
    pub reference: usize,
    /// In raster order.
    pub ctu: usize,
    /// Whether to search the halves too.
    pub rectangles: bool,
    /// The kernels to search with.
    pub simd: Simd,
}

impl CtuInReference<'_> {
    pub(crate) fn centre(&self) -> Mv {
        self.inputs.job.references[self.reference].centres[self.ctu]
    }

    /// Keeps whichever of two matches ranks first.
    #[inline]
    pub(crate) fn keep_better(&self, best: &mut Match, found: Match) {
        let (lambda_q8, centre) = (self.inputs.job.lambda_q8, self.centre());
        if rank(lambda_q8, found, centre) < rank(lambda_q8, *best, centre) {
            *best = found;
        }
    }
}

/// The best match of each partition, among the window and the rivals.
pub fn search_ctu(target: CtuInReference) -> CtuMatches {
    let mut best = target.simd.match_blocks(target);
    if let Some(rivals) = &target.inputs.job.references[target.reference].rivals {
        best.iter_mut().zip(rivals[target.ctu]).for_each(|(best, rival)| target.keep_better(best, rival));
    }
    best
}

impl BlockMatching for CtuInReference<'_> {
    type Output = CtuMatches;

    #[inline(always)]
    fn run<M: Matcher>(self) -> CtuMatches {
        let (window, mut search) = (&self.inputs.job.window, Search::new(self));
        let mut sads = [const { [Tile::ZERO; 4] }; 3];
        for y in window.rows.clone().step_by(Tile::HEIGHT) {
            for x in window.columns.clone().step_by(Tile::WIDTH) {
                search.move_to(x, y);
                search.search_tile::<M>(&mut sads);
            }
        }
        search.matches()
    }
}

struct Search<'a> {
    target: CtuInReference<'a>,
    /// The 8x8 squares that lie in the picture.
    cells: [Option<Rect>; SQUARES - PARENTS],
    /// The tile's first candidate, from the centre.
    corner: (i32, i32),
    /// The tile's keys without their SADs.
    vector_keys: Tile,
    /// For each partition, `cost << 32 | y << 16 | x`, counted from the window's corner.
    best: [u64; PARTITIONS],
}

impl<'a> Search<'a> {
    fn new(target: CtuInReference<'a>) -> Self {
        let cells = std::array::from_fn(|cell| target.inputs.grid().visible(target.ctu, PARENTS + cell));
        Self { target, cells, corner: (0, 0), vector_keys: Tile::ZERO, best: [u64::MAX; PARTITIONS] }
    }

    #[inline(always)]
    fn move_to(&mut self, x: i32, y: i32) {
        let job = self.target.inputs.job;
        let axis_key = |offset: i32, end: i32| match offset < end {
            true => axis_cost(job.lambda_q8, 4 * offset) << POSITION_BITS,
            false => OUTSIDE,
        };
        let columns: [u32; Tile::WIDTH] =
            std::array::from_fn(|column| axis_key(x + column as i32, job.window.columns.end) + column as u32);
        let rows: [u32; Tile::HEIGHT] =
            std::array::from_fn(|row| axis_key(y + row as i32, job.window.rows.end) + (row * Tile::WIDTH) as u32);
        for (index, key) in self.vector_keys.0.iter_mut().enumerate() {
            let (column, row) = Tile::position(index);
            *key = columns[column] + rows[row];
        }
        self.corner = (x, y);
    }

    /// Walks the quadtree, holding the SADs of only the four current squares of each size.
    #[inline(always)]
    fn search_tile<M: Matcher>(&mut self, [large, medium, small]: &mut [[Tile; 4]; 3]) {
        for (square_32, sads_32) in children(0).zip(large.iter_mut()) {
            for (square_16, sads_16) in children(square_32).zip(medium.iter_mut()) {
                for (square_8, sads_8) in children(square_16).zip(small.iter_mut()) {
                    self.score_cell::<M>(square_8, sads_8);
                }
                self.combine(square_16, small, sads_16);
            }
            self.combine(square_32, medium, sads_32);
        }
        self.combine(0, large, &mut small[0]);
    }

    #[inline(always)]
    fn score_cell<M: Matcher>(&mut self, square: usize, sads: &mut Tile) {
        let CtuInReference { inputs, reference, .. } = self.target;
        if let Some(cell) = self.cells[square - PARENTS] {
            let centre = self.target.centre();
            let first = cell.moved(i32::from(centre.x) + self.corner.0, i32::from(centre.y) + self.corner.1);
            let area = Rect { width: Tile::WIDTH + BLOCK, height: Tile::HEIGHT + BLOCK, ..first };
            let (cell, area) = (inputs.picture.view(cell), view_anywhere(inputs.references[reference], area));
            match inputs.job.subsample.step() {
                1 => M::score_tile::<1>(cell, area, sads),
                2 => M::score_tile::<2>(cell, area, sads),
                4 => M::score_tile::<4>(cell, area, sads),
                _ => M::score_tile::<8>(cell, area, sads),
            }
        } else {
            *sads = Tile::ZERO;
        }
        let mut least = u32::MAX;
        for (sad, vector) in sads.0.iter().zip(&self.vector_keys.0) {
            least = least.min(sad.wrapping_add(*vector));
        }
        self.keep(square, least);
    }

    /// Sums the SADs of a square's children, and keeps the best of the square and of its halves.
    #[inline(always)]
    fn combine(&mut self, square: usize, [a, b, c, d]: &[Tile; 4], sums: &mut Tile) {
        let mut least = u32::MAX;
        for (i, sum) in sums.0.iter_mut().enumerate() {
            *sum = a.0[i].wrapping_add(b.0[i]).wrapping_add(c.0[i]).wrapping_add(d.0[i]);
            least = least.min(sum.wrapping_add(self.vector_keys.0[i]));
        }
        self.keep(square, least);
        if self.target.rectangles {
            let mut least = [u32::MAX; 4];
            for (i, vector) in self.vector_keys.0.iter().enumerate() {
                let (first, last) = (a.0[i].wrapping_add(*vector), d.0[i].wrapping_add(*vector));
                least[Half::Top as usize] = least[Half::Top as usize].min(first.wrapping_add(b.0[i]));
                least[Half::Bottom as usize] = least[Half::Bottom as usize].min(last.wrapping_add(c.0[i]));
                least[Half::Left as usize] = least[Half::Left as usize].min(first.wrapping_add(c.0[i]));
                least[Half::Right as usize] = least[Half::Right as usize].min(last.wrapping_add(b.0[i]));
            }
            for half in Half::ALL {
                self.keep(half.of(square), least[half as usize]);
            }
        }
    }

    #[inline(always)]
    fn keep(&mut self, partition: usize, key: u32) {
        let (window, index) = (&self.target.inputs.job.window, key as usize % (1 << POSITION_BITS));
        let x = (self.corner.0 - window.columns.start) as usize + index % Tile::WIDTH;
        let y = (self.corner.1 - window.rows.start) as usize + index / Tile::WIDTH;
        self.best[partition] = self.best[partition].min(u64::from(key >> POSITION_BITS) << 32 | (y << 16 | x) as u64);
    }

    fn matches(&self) -> CtuMatches {
        let job = self.target.inputs.job;
        self.best.map(|key| {
            if key == u64::MAX {
                return Match::NONE;
            }
            let x = job.window.columns.start + i32::from(key as u16);
            let y = job.window.rows.start + i32::from((key >> 16) as u16);
            let sad = (key >> 32) as u32 - axis_cost(job.lambda_q8, 4 * x) - axis_cost(job.lambda_q8, 4 * y);
            Match { mv: self.target.centre() + Mv::new(x as i16, y as i16), sad }
        })
    }
}
