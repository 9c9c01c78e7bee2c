//! Interpolation and weighting. Filters work on sixteen columns of a row, or on eight of two rows, one row to a lane.

use std::marker::PhantomData;

use bytemuck::Pod;

use super::block::{each_tile, word_tile};
use super::memory::{Block, BlockMut, Scratch, clip};
use super::register::{V, array, constant, table};
use crate::inter::{self, CHROMA_FILTERS, LUMA_FILTERS, Phase, WIDE_BIAS, Weighting};
use crate::{Rect, Sample, View, ViewMut};

/// The most rows that are filtered down in strips of sixteen columns.
const TALLEST: usize = 64;

/// The taps of each phase in pairs, as the 32 bits that `dot8` and `dot16` repeat. Chroma follows luma.
static PAIRED_TAPS: [[[i32; 4]; 12]; 2] = table!([[[0; 4]; 12]; 2], |words| table!([[0; 4]; 12], |filter| {
    table!([0; 4], |pair| {
        let taps: &[i8] = if filter < 4 { &LUMA_FILTERS[filter] } else { &CHROMA_FILTERS[filter - 4] };
        let (a, b) = (taps[2 * pair % taps.len()], taps[(2 * pair + 1) % taps.len()]);
        if words == 1 {
            (a as u16 as i32) | (b as i32) << 16
        } else {
            i32::from_le_bytes([a as u8, b as u8, a as u8, b as u8])
        }
    })
}));

/// A filter of `PAIRS` pairs of taps, for bytes or for words.
#[inline(always)]
fn taps<const PAIRS: usize>(phase: u8, on_words: bool) -> [V; PAIRS] {
    let filter = usize::from(if PAIRS == 4 { phase & 3 } else { 4 + (phase & 7) });
    array!(PAIRS, |pair| V::splat32(PAIRED_TAPS[usize::from(on_words)][filter][pair]))
}

/// What interpolation stores: samples, or 14-bit values less a bias.
pub(super) trait Output<S: Sample>: Pod {
    /// What [`Self::finish`] expects to have been taken from its 14-bit values.
    const BIAS: i16;

    /// The words to store.
    fn finish(wide: V) -> V;

    /// The plain definition.
    fn plain<const TAPS: usize>(target: ViewMut<Self>, window: View<S>, phase: Phase, filters: &[[i8; TAPS]]);
}

impl<S: Sample> Output<S> for S {
    const BIAS: i16 = 0;

    #[inline(always)]
    fn finish(wide: V) -> V {
        clip::<S>(wide.round16(14 - S::DEPTH))
    }

    fn plain<const TAPS: usize>(target: ViewMut<S>, window: View<S>, phase: Phase, filters: &[[i8; TAPS]]) {
        inter::predict(target, window, phase, filters);
    }
}

impl<S: Sample> Output<S> for i16 {
    const BIAS: i16 = WIDE_BIAS as i16;

    #[inline(always)]
    fn finish(wide: V) -> V {
        wide
    }

    fn plain<const TAPS: usize>(target: ViewMut<i16>, window: View<S>, phase: Phase, filters: &[[i8; TAPS]]) {
        inter::interpolate(target, window, phase, filters);
    }
}

/// Interpolation from samples `S` to `O`, by filters of `PAIRS` pairs of taps.
pub(super) struct Filter<S, O, const PAIRS: usize>(PhantomData<(S, O)>);

impl<S: Sample, O: Output<S>, const PAIRS: usize> Filter<S, O, PAIRS> {
    /// Samples before the one that a phase of zero copies.
    const MARGIN: usize = PAIRS - 1;

    /// Interpolates a block of any size.
    #[inline(always)]
    pub fn run(target: &mut ViewMut<O>, window: &View<S>, phase: Phase) {
        let (width, height) = (target.width(), target.height());
        // Each eight columns load sixteen.
        let loaded = Block::overrunning(window, (width.next_multiple_of(8) + 8) as u16);
        match loaded {
            Some(window) if width.is_multiple_of(4) && height.is_multiple_of(2) => {
                let target = BlockMut::of_mut(target, width, height);
                vectorised!(match width.trailing_zeros() {
                    2 => Self::by_phase::<4>(target, window, width, phase),
                    4.. if height <= TALLEST => Self::by_phase::<16>(target, window, width, phase),
                    _ => Self::by_phase::<8>(target, window, width, phase),
                })
            }
            _ if PAIRS == 4 => O::plain(target.whole(), *window, phase, &LUMA_FILTERS),
            _ => O::plain(target.whole(), *window, phase, &CHROMA_FILTERS),
        }
    }

    /// Works in strips of `W` columns.
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
    fn by_phase<const W: usize>(target: BlockMut<O>, window: Block<S>, width: usize, phase: Phase) {
        let height = target.height();
        for x in (0..width).step_by(W) {
            let strip =
                (target.part(x, 0, W, height), window.part(x, 0, W.next_multiple_of(8) + 8, height + 2 * PAIRS - 1));
            match (phase.x, phase.y) {
                (0, 0) => Self::unfiltered::<W>(strip),
                (_, 0) if W == 16 && S::DEPTH > 8 => Self::horizontal_rows(strip, phase),
                (_, 0) => Self::horizontal::<W>(strip, phase),
                (0, _) if S::DEPTH == 8 => Self::vertical_bytes::<W>(strip, phase),
                (0, _) if W == 16 => Self::vertical_rows::<false>(strip, phase),
                (0, _) => Self::vertical_words::<false>(strip, W, phase),
                _ if W == 16 => Self::vertical_rows::<true>(strip, phase),
                _ => Self::vertical_words::<true>(strip, W, phase),
            }
        }
    }

    #[inline(always)]
    fn biased(wide: V) -> V {
        wide.sub16(V::splat16(O::BIAS))
    }

    /// Stores `W` columns of two rows, from their left and right eight.
    #[inline(always)]
    fn put<const W: usize>(rows: BlockMut<O>, [left, right]: [V; 2]) {
        let (left, right) = (O::finish(Self::biased(left)), O::finish(Self::biased(right)));
        if W < 16 {
            rows.put_word_lanes(W, 0, [0, 1], left);
        } else if size_of::<O>() == 1 {
            rows.put_tile(16, 0, 0, left.pack_u8(right));
        } else {
            let [upper, lower] = left.zip(right, 128);
            rows.put_run(16, 0, 0, upper);
            rows.put_run(16, 0, 1, lower);
        }
    }

    #[inline(always)]
    fn unfiltered<const W: usize>((target, window): (BlockMut<O>, Block<S>)) {
        for y in 0..target.height() / 2 {
            let (target, rows) = (target.rows(2 * y, 2), window.rows(2 * y + Self::MARGIN, 2));
            if W < 16 {
                Self::put::<W>(target, [rows.word_lanes(Self::MARGIN, [0, 1]).shl16(14 - S::DEPTH); 2]);
                continue;
            }
            for row in 0..2 {
                let wide = rows.words(16, Self::MARGIN, row).shl16(14 - S::DEPTH);
                target.put_words(16, 0, row, O::finish(Self::biased(wide)));
            }
        }
    }

    /// The horizontal filter at 14 bits.
    #[inline(always)]
    fn across(window: Block<S>, x: usize, rows: [usize; 2], taps: [V; PAIRS]) -> V {
        if S::DEPTH == 8 {
            return across_bytes(window.lanes(16, x, rows), taps);
        }
        let (near, far) = (window.lanes(8, x, rows), window.lanes(8, x + 8, rows));
        let even = dot16(array!(PAIRS, |pair| near.slide16(far, 2 * pair)), taps);
        even.merge16(dot16(array!(PAIRS, |pair| near.slide16(far, 2 * pair + 1)), taps), S::DEPTH - 8)
    }

    /// The same on sixteen columns of the first row. Words are loaded again at each offset, which beats shuffling them.
    #[inline(always)]
    fn across_row(row: Block<S>, taps: [V; PAIRS]) -> V {
        if S::DEPTH == 8 {
            return across_bytes(row.run(16, 0, 0).join(row.run(16, 8, 0)), taps);
        }
        let even = dot16(array!(PAIRS, |pair| row.run(16, 2 * pair, 0)), taps);
        even.merge16(dot16(array!(PAIRS, |pair| row.run(16, 2 * pair + 1, 0)), taps), S::DEPTH - 8)
    }

    #[inline(always)]
    fn horizontal_rows((target, window): (BlockMut<O>, Block<S>), phase: Phase) {
        let taps = taps(phase.x, S::DEPTH > 8);
        for y in 0..target.height() {
            let wide = Self::across_row(window.rows(y + Self::MARGIN, 1), taps);
            target.put_words(16, 0, y, O::finish(Self::biased(wide)));
        }
    }

    #[inline(always)]
    fn horizontal<const W: usize>((target, window): (BlockMut<O>, Block<S>), phase: Phase) {
        let taps = taps(phase.x, S::DEPTH > 8);
        for y in 0..target.height() / 2 {
            let rows = window.rows(2 * y + Self::MARGIN, 2);
            let left = Self::across(rows, 0, [0, 1], taps);
            let right = if W == 16 { Self::across(rows, 8, [0, 1], taps) } else { left };
            Self::put::<W>(target.rows(2 * y, 2), [left, right]);
        }
    }

    /// Rows `y` and `y + 1` interleaved with the rows below them: the left eight columns, and the right eight.
    #[inline(always)]
    fn byte_pairs<const W: usize>(window: Block<S>, y: usize) -> [V; 2] {
        let (rows, count) = (window.rows(y, 3), W.max(8));
        rows.lanes(count, Self::MARGIN, [0, 1]).zip(rows.lanes(count, Self::MARGIN, [1, 2]), 8)
    }

    #[inline(always)]
    fn vertical_bytes<const W: usize>((target, window): (BlockMut<O>, Block<S>), phase: Phase) {
        let taps = taps(phase.y, false);
        let mut history = History::<PAIRS>::new();
        for pair in 0..PAIRS - 1 {
            history.push(Self::byte_pairs::<W>(window, 2 * pair));
        }
        for y in 0..target.height() / 2 {
            let [left, right] = history.push(Self::byte_pairs::<W>(window, 2 * (y + PAIRS - 1)));
            Self::put::<W>(target.rows(2 * y, 2), [dot8(left, taps), dot8(right, taps)]);
        }
    }

    /// The input of the vertical filter on words, biased so that its output is.
    #[inline(always)]
    fn first_pass<const FILTERED: bool>(window: Block<S>, rows: [usize; 2], taps: [V; PAIRS]) -> V {
        if FILTERED {
            Self::biased(Self::across(window, 0, rows, taps))
        } else {
            Self::biased_samples(window.word_lanes(Self::MARGIN, rows))
        }
    }

    /// The same on sixteen columns of the first row.
    #[inline(always)]
    fn first_pass_row<const FILTERED: bool>(row: Block<S>, taps: [V; PAIRS]) -> V {
        if FILTERED {
            Self::biased(Self::across_row(row, taps))
        } else {
            Self::biased_samples(row.words(16, Self::MARGIN, 0))
        }
    }

    #[inline(always)]
    fn biased_samples(samples: V) -> V {
        samples.sub16(V::splat16(O::BIAS >> (14 - S::DEPTH)))
    }

    /// The vertical filter on the interleaved rows of the first pass, as words to store.
    #[inline(always)]
    fn second_pass<const FILTERED: bool>([left, right]: [[V; PAIRS]; 2], taps: [V; PAIRS]) -> V {
        let shift = if FILTERED { 6 } else { S::DEPTH - 8 };
        // Only values without a bias can saturate, and those are clipped anyway.
        O::finish(dot16(left, taps).shr32(shift).pack16(dot16(right, taps).shr32(shift)))
    }

    /// Sixteen columns have more history than fits in registers, so the passes meet in memory.
    #[inline(always)]
    fn vertical_rows<const FILTERED: bool>((target, window): (BlockMut<O>, Block<S>), phase: Phase) {
        let (across, down) = (taps(phase.x, S::DEPTH > 8), taps(phase.y, true));
        let mut scratch = Scratch::<V, 2, { TALLEST + 6 }>::new();
        // SAFETY: the first loop writes all of these rows, before the second reads them.
        let pairs = unsafe { scratch.block() }.rows(0, window.height() - 1);
        let mut previous = Self::first_pass_row::<FILTERED>(window, across);
        for y in 0..pairs.height() {
            let row = Self::first_pass_row::<FILTERED>(window.rows(y + 1, 1), across);
            pairs.write(0, y, std::mem::replace(&mut previous, row).zip(row, 16));
        }
        for y in 0..target.height() {
            let pairs = pairs.rows(y, 2 * PAIRS - 1);
            let halves = array!(2, |half| array!(PAIRS, |pair| pairs.run(1, half, 2 * pair)));
            target.put_words(16, 0, y, Self::second_pass::<FILTERED>(halves, down));
        }
    }

    #[inline(always)]
    fn vertical_words<const FILTERED: bool>((target, window): (BlockMut<O>, Block<S>), width: usize, phase: Phase) {
        let (across, down) = (taps(phase.x, S::DEPTH > 8), taps(phase.y, true));
        let mut history = History::<PAIRS>::new();
        let mut previous = Self::first_pass::<FILTERED>(window, [0, 0], across);
        macro_rules! advance {
            ($pair:expr) => {{
                let rows = Self::first_pass::<FILTERED>(window.rows(2 * $pair + 1, 2), [0, 1], across);
                history.push(std::mem::replace(&mut previous, rows).straddle(rows).zip(rows, 16))
            }};
        }
        for pair in 0..PAIRS - 1 {
            advance!(pair);
        }
        for y in 0..target.height() / 2 {
            let words = Self::second_pass::<FILTERED>(advance!(y + PAIRS - 1), down);
            target.rows(2 * y, 2).put_word_lanes(width, 0, [0, 1], words);
        }
    }
}

/// The interleaved rows under a vertical filter, for the left and the right half of a strip.
struct History<const PAIRS: usize>([[V; PAIRS]; 2]);

impl<const PAIRS: usize> History<PAIRS> {
    #[inline(always)]
    fn new() -> Self {
        Self([[V::ZERO; PAIRS]; 2])
    }

    /// Moves down by two rows.
    #[inline(always)]
    fn push(&mut self, newest: [V; 2]) -> [[V; PAIRS]; 2] {
        self.0 = array!(2, |half| array!(PAIRS, |age| *self.0[half].get(age + 1).unwrap_or(&newest[half])));
        self.0
    }
}

/// The horizontal filter on the first eight positions of each lane of bytes.
#[inline(always)]
fn across_bytes<const PAIRS: usize>(samples: V, taps: [V; PAIRS]) -> V {
    let pairs = constant!([0u8; 32], |i| (i % 16).div_ceil(2) as u8);
    dot8(array!(PAIRS, |pair| samples.shuffle8(pairs.add8(V::splat8(2 * pair as i8)))), taps)
}

#[inline(always)]
fn dot8<const N: usize>(pairs: [V; N], taps: [V; N]) -> V {
    let mut sum = V::ZERO;
    for index in 0..N {
        sum = sum.add16(pairs[index].dot8(taps[index]));
    }
    sum
}

#[inline(always)]
fn dot16<const N: usize>(pairs: [V; N], taps: [V; N]) -> V {
    let mut sum = V::ZERO;
    for index in 0..N {
        sum = sum.add32(pairs[index].dot16(taps[index]));
    }
    sum
}

/// The samples of a window that a phase of zero copies.
#[inline(always)]
pub(super) fn centre<'a, S: Sample>(window: &View<'a, S>, margin: i32, width: usize, height: usize) -> View<'a, S> {
    window.part(Rect::new(margin, margin, width, height))
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn blend<S: Sample, const W: usize>(target: &mut ViewMut<S>, a: &View<i16>, b: &View<i16>) {
    let (height, (count, rows), shift) = (target.height(), word_tile(W), 15 - S::DEPTH);
    let (target, a, b) = (BlockMut::of_mut(target, W, height), Block::of(a, W, height), Block::of(b, W, height));
    each_tile!(W, height, (count, rows), [target, a, b], |x, y| {
        // A sum that saturates is clipped anyway.
        let mean = a.words(count, x, y).saturating_add16(b.words(count, x, y)).round16(shift);
        target.put_words(count, x, y, clip::<S>(mean.add16(V::splat16(((2 * WIDE_BIAS) >> shift) as i16))))
    });
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn blend_weighted<S: Sample, const W: usize>(
    target: &mut ViewMut<S>,
    a: &View<i16>,
    b: &View<i16>,
    Weighting { scales, offset, shift }: Weighting,
) {
    let (height, (count, rows)) = (target.height(), word_tile(W));
    let (target, a, b) = (BlockMut::of_mut(target, W, height), Block::of(a, W, height), Block::of(b, W, height));
    each_tile!(W, height, (count, rows), [target, a, b], |x, y| {
        let pairs = a.words(count, x, y).zip(b.words(count, x, y), 16);
        let [left, right] = array!(2, |half| pairs[half].dot16(V::splat_pair(scales)).add32(V::splat32(offset)));
        target.put_words(count, x, y, clip::<S>(V::pack16(V::shr32(left, shift), V::shr32(right, shift))))
    });
}
