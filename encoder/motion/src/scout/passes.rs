//! The scout's passes. Each reads only the vectors of the pass before it, so its blocks are independent.
//!
//! The coarsest level is scanned exhaustively. Each finer level inherits from its parents and scans a small window.
//! At every level, blocks then borrow their neighbours' vectors. The last pass refines to quarter samples.
//!
//! The GPU's scout kernels must equal this. Everything is inlined, so that it takes on the instruction set of
//! its caller.

use hevc_me_dsp::matching::{BLOCK, BlockMatching, Matcher, STRIP_HEIGHT, STRIP_WIDTH};
use hevc_me_dsp::{Mv, Plane, QpelMv, Rect};
use hevc_me_gpu::scout::{BORROWED_SCAN, BORROWING, first_scan};

use super::{CoarseField, block_at};
use crate::{SearchPicture, Window};

/// A difference from the predictor beyond this costs no more.
const FARTHEST: usize = 64;
const PENALTY_ORIGIN: usize = FARTHEST + STRIP_WIDTH;
/// The cost of each difference from the predictor. It grows like vector bits: flat areas follow their neighbours,
/// and an object can still differ from its background.
static PENALTIES: [u16; 2 * PENALTY_ORIGIN + 1] = {
    let mut penalties = [0; 2 * PENALTY_ORIGIN + 1];
    let mut index = 0;
    while index < penalties.len() {
        let distance = index.abs_diff(PENALTY_ORIGIN);
        if distance > 0 {
            penalties[index] = 10 + 8 * (if distance < FARTHEST { distance } else { FARTHEST }).ilog2() as u16;
        }
        index += 1;
    }
    penalties
};
/// The cost of each quarter sample away from the whole vector, so that noise does not move a still block.
const QUARTER_PENALTY: u32 = 2;

/// The penalties of `N` differences in a row.
#[inline(always)]
fn penalties<const N: usize>(first: i16) -> &'static [u16; N] {
    let index = first.clamp(-(PENALTY_ORIGIN as i16), FARTHEST as i16) + PENALTY_ORIGIN as i16;
    PENALTIES[index as usize..].first_chunk().expect("the table has room for a strip")
}

pub(super) struct Scout<'a> {
    pub current: &'a SearchPicture,
    pub reference: &'a SearchPicture,
    pub finest_level: u32,
}

impl BlockMatching for Scout<'_> {
    type Output = CoarseField;

    #[inline(always)]
    fn run<M: Matcher>(self) -> CoarseField {
        let Self { current, reference, finest_level } = self;
        let mut field = Grid { columns: 1, rows: 1, vectors: vec![Mv::ZERO] };
        for number in (finest_level..=current.coarsest_level()).rev() {
            let level = LevelPair::new(current, reference, number);
            field = inherit::<M>(&level, &field, first_scan(number, current.coarsest_level()));
            for &distance in BORROWING[number as usize] {
                field = borrow::<M>(&level, &field, distance);
            }
        }
        refine::<M>(&LevelPair::new(current, reference, finest_level), &field)
    }
}

/// One pass's vectors, in whole samples of its level.
struct Grid {
    columns: usize,
    rows: usize,
    vectors: Vec<Mv>,
}

impl Grid {
    /// A block's vector, or the nearest one past the edge.
    #[inline(always)]
    fn at(&self, column: isize, row: isize) -> Mv {
        let (column, row) = ((column.max(0) as usize).min(self.columns - 1), (row.max(0) as usize).min(self.rows - 1));
        self.vectors[row * self.columns + column]
    }
}

/// One level of both pictures.
struct LevelPair<'a> {
    number: u32,
    current: &'a Plane<u8>,
    /// The whole reference, from the corner of its padding.
    reference: &'a [u8],
    stride: usize,
    columns: usize,
    rows: usize,
}

impl<'a> LevelPair<'a> {
    fn new(current: &'a SearchPicture, reference: &'a SearchPicture, number: u32) -> Self {
        let (current, reference) = (current.level(number), reference.level(number));
        assert_eq!(current.bounds(), reference.bounds(), "both pictures have one size");
        let corner = -(reference.padding() as i32);
        let padded = reference.view(Rect::square(corner, corner, 1));
        let (columns, rows) = (current.width().div_ceil(BLOCK), current.height().div_ceil(BLOCK));
        Self { number, current, reference: padded.samples(), stride: padded.stride(), columns, rows }
    }

    #[inline(always)]
    fn blocks(&self) -> impl Iterator<Item = (isize, isize)> + use<> {
        let columns = self.columns as isize;
        (0..self.rows as isize).flat_map(move |row| (0..columns).map(move |column| (column, row)))
    }

    fn grid(&self, vectors: Vec<Mv>) -> Grid {
        Grid { columns: self.columns, rows: self.rows, vectors }
    }

    /// A search for one block.
    #[inline(always)]
    fn search<M: Matcher>(&self, column: isize, row: isize, predictor: Mv) -> Search<'a, M> {
        let (width, height, padding) = (self.current.width(), self.current.height(), self.current.padding());
        let block = block_at(self.current, column as usize, row as usize);
        let (x, y, source) = (block.x as usize, block.y as usize, self.current.view(block));
        Search {
            matcher: M::new(source.samples(), self.stride),
            reference: self.reference,
            stride: self.stride as isize,
            origin: (y + padding) * self.stride + x + padding,
            allowed: Window {
                min: Mv::new(-((x + BLOCK) as i16), -((y + BLOCK) as i16)),
                max: Mv::new((width - x) as i16, (height - y) as i16),
            },
            predictor,
            best: Mv::ZERO,
            best_cost: u32::MAX,
        }
    }
}

/// One block's search in one pass. The first of equal costs wins.
struct Search<'a, M> {
    matcher: M,
    reference: &'a [u8],
    stride: isize,
    origin: usize,
    /// The vectors that leave the block at most just outside the picture.
    allowed: Window,
    predictor: Mv,
    best: Mv,
    best_cost: u32,
}

impl<M: Matcher> Search<'_, M> {
    #[inline(always)]
    fn reference_at(&self, mv: Mv) -> &[u8] {
        &self.reference[self.origin.wrapping_add_signed(mv.y as isize * self.stride + mv.x as isize)..]
    }

    #[inline(always)]
    fn keep(&mut self, mv: Mv, cost: u32) {
        self.best = std::hint::select_unpredictable(cost < self.best_cost, mv, self.best);
        self.best_cost = self.best_cost.min(cost);
    }

    #[inline(always)]
    fn try_vector(&mut self, mv: Mv) {
        let mv = self.allowed.clamp(mv);
        let difference = mv - self.predictor;
        let penalty = penalties::<1>(difference.x)[0] + penalties::<1>(difference.y)[0];
        self.keep(mv, self.matcher.sad(self.reference_at(mv)) + u32::from(penalty));
    }

    /// Tries `first`, then each of `others` that differs from it.
    #[inline(always)]
    fn try_all(&mut self, first: Mv, others: &[Mv]) {
        self.try_vector(first);
        for &mv in others {
            if mv != first {
                self.try_vector(mv);
            }
        }
    }

    /// Tries a window around the best vector, strip by strip. The last strip may pass the allowed vectors.
    #[inline(always)]
    fn scan(&mut self, (across, down): (i16, i16)) {
        let first = self.allowed.clamp(self.best - Mv::new(across / 2 - 1, down / 2 - 1));
        let last = self.allowed.clamp(self.best + Mv::new(across / 2, down / 2));
        let mut strip = first;
        while strip.y <= last.y {
            let difference = strip - self.predictor;
            let key =
                self.matcher.best_of_strip(self.reference_at(strip), penalties(difference.x), penalties(difference.y));
            self.keep(strip + Mv::new((key & 7) as i16, (key >> 3 & 1) as i16), key >> 4);
            strip.x += STRIP_WIDTH as i16;
            if strip.x > last.x {
                strip = Mv::new(first.x, strip.y + STRIP_HEIGHT as i16);
            }
        }
    }

    /// The cost of `offset` quarter samples from `whole`.
    #[inline(always)]
    fn fractional_cost(&self, whole: Mv, offset: QpelMv) -> u32 {
        let reference = self.reference_at(whole + Mv::new(offset.x >> 2, offset.y >> 2));
        self.matcher.fractional_sad(reference, offset.x as u8 & 3, offset.y as u8 & 3) + quarter_penalty(offset)
    }

    /// The best offset from `whole` and its SAD. Each step tries four neighbours and the corner between the better two.
    #[inline(always)]
    fn best_fraction(&self, whole: Mv) -> (QpelMv, u32) {
        let (mut best, mut best_cost) = (QpelMv::ZERO, self.matcher.sad(self.reference_at(whole)));
        for step in [2, 1] {
            let centre = best;
            let mut offsets = [(-step, 0), (step, 0), (0, -step), (0, step), (0, 0)];
            let mut costs = [0; 5];
            for index in 0..offsets.len() {
                if index == 4 {
                    let (right, down) = (costs[1] < costs[0], costs[3] < costs[2]);
                    offsets[4] = (if right { step } else { -step }, if down { step } else { -step });
                }
                let offset = centre + QpelMv::new(offsets[index].0, offsets[index].1);
                costs[index] = self.fractional_cost(whole, offset);
                best = std::hint::select_unpredictable(costs[index] < best_cost, offset, best);
                best_cost = best_cost.min(costs[index]);
            }
        }
        (best, best_cost - quarter_penalty(best))
    }
}

#[inline(always)]
fn quarter_penalty(offset: QpelMv) -> u32 {
    QUARTER_PENALTY * u32::from(offset.x.unsigned_abs() + offset.y.unsigned_abs())
}

/// Starts each block from the best of its four nearest parents and stillness, and scans around that.
#[inline(always)]
fn inherit<M: Matcher>(level: &LevelPair, parents: &Grid, scan: (i16, i16)) -> Grid {
    let mut vectors = Vec::with_capacity(level.columns * level.rows);
    for (column, row) in level.blocks() {
        let (x, y) = (column / 2, row / 2);
        let (near_x, near_y) = (x + 2 * (column & 1) - 1, y + 2 * (row & 1) - 1);
        let [own, a, b, c] =
            [parents.at(x, y), parents.at(near_x, y), parents.at(x, near_y), parents.at(near_x, near_y)];
        let mut search = level.search::<M>(column, row, own + own);
        search.try_all(own + own, &[a + a, b + b, c + c, Mv::ZERO]);
        search.scan(scan);
        vectors.push(search.best);
    }
    level.grid(vectors)
}

/// Offers each block the vectors of the four blocks `distance` away, with their median as the predictor.
#[inline(always)]
fn borrow<M: Matcher>(level: &LevelPair, previous: &Grid, distance: isize) -> Grid {
    let mut vectors = Vec::with_capacity(level.columns * level.rows);
    for (column, row) in level.blocks() {
        let own = previous.at(column, row);
        let neighbours @ [a, b, c, d] = [
            previous.at(column - distance, row),
            previous.at(column + distance, row),
            previous.at(column, row - distance),
            previous.at(column, row + distance),
        ];
        if neighbours == [own; 4] {
            vectors.push(own);
            continue;
        }
        let mut search = level.search::<M>(column, row, Mv::median([own, a, b, c, d]));
        search.try_all(own, &neighbours);
        // A vector from another object is only roughly right here.
        let change = search.best - own;
        if change.x.abs().max(change.y.abs()) > 1 {
            search.scan(BORROWED_SCAN);
        }
        vectors.push(search.best);
    }
    level.grid(vectors)
}

#[inline(always)]
fn refine<M: Matcher>(level: &LevelPair, whole: &Grid) -> CoarseField {
    let count = whole.vectors.len();
    let (mut vectors, mut sads) = (Vec::with_capacity(count), Vec::with_capacity(count));
    let scale = 1 << level.number;
    for ((column, row), &mv) in level.blocks().zip(&whole.vectors) {
        let (offset, sad) = level.search::<M>(column, row, mv).best_fraction(mv);
        let quarters = mv.to_qpel() + offset;
        vectors.push(QpelMv::new(quarters.x.saturating_mul(scale), quarters.y.saturating_mul(scale)));
        sads.push(sad as u16);
    }
    CoarseField { level: level.number, columns: level.columns, vectors, sads }
}
