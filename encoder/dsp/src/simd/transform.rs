//! The forward and inverse transforms, as products of word pairs that use the symmetry of the DCT.

use super::block::{each_tile, word_tile};
use super::distortion::difference;
use super::memory::{Block, BlockMut, Scratch, clip};
use super::register::{V, array, constant, table};
use crate::transform::{DST, Extent, Transform, basis, dct, forward_shifts, inverse_shifts};
use crate::{Sample, View, ViewMut};

#[inline(always)]
fn rounding(shift: u32) -> V {
    V::splat32(1 << (shift - 1))
}

/// A 4x4 matrix, laid out for a block that fills one register.
struct Matrix4 {
    /// For output rows 0 and 2, then 1 and 3: the weights of the rows in the same lane, then of those in the other.
    down: [[[i16; 16]; 2]; 2],
    /// The weights of columns 0 and 1, then of 2 and 3.
    across: [[i16; 16]; 2],
}

impl Matrix4 {
    /// `weights[output][input]`.
    const fn new(weights: [[i16; 4]; 4]) -> Self {
        Self {
            down: table!([[[0; 16]; 2]; 2], |odd| table!([[0; 16]; 2], |other| {
                table!([0; 16], |i| weights[i / 8 * 2 + odd][((i / 8) ^ other) * 2 + i % 2])
            })),
            across: table!([[0; 16]; 2], |pair| table!([0; 16], |i| weights[i % 8 / 2][2 * pair + i % 2])),
        }
    }

    const fn transposed(weights: [[i16; 4]; 4]) -> Self {
        Self::new(table!([[0; 4]; 4], |y| table!([0; 4], |x| weights[x][y])))
    }

    /// Transforms the columns, then the rows.
    #[inline(always)]
    fn apply(&self, block: V, shifts: [u32; 2]) -> V {
        let pairs = block.shuffle16([0, 4, 1, 5, 2, 6, 3, 7]);
        let block = Self::pass([[pairs, pairs.swap_lanes()]; 2], self.down, shifts[0]);
        Self::pass(array!(2, |odd| array!(2, |pair| block.repeat32(2 * odd + pair))), [self.across; 2], shifts[1])
    }

    #[inline(always)]
    fn pass(inputs: [[V; 2]; 2], weights: [[[i16; 16]; 2]; 2], shift: u32) -> V {
        let rows: [V; 2] = array!(2, |odd| {
            let sum = inputs[odd][0].dot16(V::of(weights[odd][0])).add32(inputs[odd][1].dot16(V::of(weights[odd][1])));
            sum.add32(rounding(shift)).shr32(shift)
        });
        rows[0].pack16(rows[1])
    }
}

/// By [`Transform`].
static FORWARD_4: [Matrix4; 2] = [Matrix4::new(dct()), Matrix4::new(DST)];
static INVERSE_4: [Matrix4; 2] = [Matrix4::transposed(dct()), Matrix4::transposed(DST)];

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn forward_4<S: Sample>(source: &View<S>, prediction: &View<S>, kind: Transform, coefficients: &mut [i16]) {
    let residual = difference(Block::of(source, 4, 4), Block::of(prediction, 4, 4), 4, 0, 0);
    let block = FORWARD_4[kind as usize].apply(residual, forward_shifts(4, S::DEPTH));
    BlockMut::packed_mut(coefficients, 16).put_run(16, 0, 0, block);
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn inverse_4<S: Sample>(target: &mut ViewMut<S>, coefficients: &[i16], kind: Transform) {
    let residual = INVERSE_4[kind as usize].apply(Block::line(coefficients).run(16, 0, 0), inverse_shifts(S::DEPTH));
    add(BlockMut::of_mut(target, 4, 4), 4, 0, 0, residual);
}

#[inline(always)]
fn add<S: Sample>(target: BlockMut<S>, count: usize, x: usize, y: usize, residual: V) {
    target.put_words(count, x, y, clip::<S>(target.words(count, x, y).saturating_add16(residual)));
}

/// The weights of the DCT of 8, 16 or 32 points. Smaller sizes fill a part of each table.
#[repr(C, align(32))]
struct Weights {
    /// By eight frequencies, their parity and a pair of positions: those four frequencies, in each lane.
    forward_across: [[[[i16; 16]; 8]; 2]; 4],
    /// By four frequencies, their parity and four positions: those two frequencies at each position, in each lane.
    inverse_across: [[[[i16; 16]; 4]; 2]; 8],
    /// By frequency and a pair of positions.
    forward_down: [[[i16; 2]; 8]; 32],
    /// By position, four frequencies and their parity.
    inverse_down: [[[[i16; 2]; 2]; 8]; 16],
}

impl Weights {
    const fn new(size: usize) -> Self {
        Self {
            forward_across: table!([[[[0; 16]; 8]; 2]; 4], |eight| table!([[[0; 16]; 8]; 2], |odd| {
                table!([[0; 16]; 8], |pair| table!([0; 16], |i| basis(
                    size,
                    8 * eight + (i & 6) + odd,
                    2 * pair + i % 2
                )))
            })),
            inverse_across: table!([[[[0; 16]; 4]; 2]; 8], |four| table!([[[0; 16]; 4]; 2], |odd| {
                table!([[0; 16]; 4], |x| table!([0; 16], |i| basis(
                    size,
                    4 * four + i % 2 * 2 + odd,
                    4 * x + i % 8 / 2
                )))
            })),
            forward_down: table!([[[0; 2]; 8]; 32], |frequency| {
                table!([[0; 2]; 8], |pair| table!([0; 2], |i| basis(size, frequency, 2 * pair + i)))
            }),
            inverse_down: table!([[[[0; 2]; 2]; 8]; 16], |y| table!([[[0; 2]; 2]; 8], |four| {
                table!([[0; 2]; 2], |odd| table!([0; 2], |i| basis(size, 4 * four + 2 * i + odd, y)))
            })),
        }
    }

    #[inline(always)]
    fn of(size: usize) -> &'static Self {
        static WEIGHTS: [Weights; 3] = [Weights::new(8), Weights::new(16), Weights::new(32)];
        &WEIGHTS[size.ilog2() as usize - 3]
    }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn forward<S: Sample, const N: usize>(source: &View<S>, prediction: &View<S>, coefficients: &mut [i16]) {
    let (source, prediction, count) = (Block::of(source, N, N), Block::of(prediction, N, N), N.min(16));
    let [first_shift, second_shift] = forward_shifts(N, S::DEPTH);
    let block = BlockMut::packed_mut(&mut coefficients[..N * N], N);
    for strip in 0..N / count {
        let x = strip * count;
        let mut rows = array!(N, |y| source.word_run(count, x, y).sub16(prediction.word_run(count, x, y)));
        let columns = block.part(x, 0, count, N);
        if N >= 32 {
            fold::<N, 8>(&mut rows, columns, first_shift);
        }
        if N >= 16 {
            fold::<N, 4>(&mut rows, columns, first_shift);
        }
        fold::<N, 2>(&mut rows, columns, first_shift);
        fold::<N, 1>(&mut rows, columns, first_shift);
        for frequency in [0, N / 2] {
            put_frequency::<N, 1>(&[rows[0].zip(rows[1], 16)], frequency, columns, first_shift);
        }
    }
    for y in 0..N / 2 {
        forward_rows::<N>(block.rows(2 * y, 2), second_shift);
    }
}

/// Folds the first `4 * PAIRS` rows in half. The differences give their odd frequencies, and the sums stay in `rows`.
#[inline(always)]
fn fold<const N: usize, const PAIRS: usize>(rows: &mut [V; N], columns: BlockMut<i16>, shift: u32) {
    let last = 4 * PAIRS - 1;
    let pairs = array!(PAIRS, |pair| {
        let (y, next) = (2 * pair, 2 * pair + 1);
        let ([sum, first], [next_sum, second]) =
            (rows[y].butterfly(rows[last - y]), rows[next].butterfly(rows[last - next]));
        (rows[y], rows[next]) = (sum, next_sum);
        first.zip(second, 16)
    });
    for index in 0..2 * PAIRS {
        put_frequency::<N, PAIRS>(&pairs, (2 * index + 1) * (N / (4 * PAIRS)), columns, shift);
    }
}

#[inline(always)]
fn put_frequency<const N: usize, const PAIRS: usize>(
    pairs: &[[V; 2]; PAIRS],
    frequency: usize,
    columns: BlockMut<i16>,
    shift: u32,
) {
    let mut sums = [rounding(shift); 2];
    for (halves, &weights) in pairs.iter().zip(&Weights::of(N).forward_down[frequency]) {
        sums = array!(2, |half| sums[half].add32(halves[half].dot16(V::splat_pair(weights))));
    }
    columns.put_run(N.min(16), 0, frequency, sums[0].shr32(shift).pack16(sums[1].shr32(shift)));
}

/// Transforms two rows in place.
#[inline(always)]
fn forward_rows<const N: usize>(rows: BlockMut<i16>, shift: u32) {
    let folded: [[V; 2]; 2] = array!(2, |eight| {
        let x = 8 * eight % N;
        rows.tile(8, x, 0).butterfly(rows.tile(8, N - 8 - x, 0).reverse16())
    });
    for eight in 0..N / 8 {
        let mut sums = [rounding(shift); 2];
        for pair in 0..N / 4 {
            sums = array!(2, |odd| {
                let weights = V::of(Weights::of(N).forward_across[eight][odd][pair]);
                sums[odd].add32(folded[pair / 4][odd].repeat32(pair % 4).dot16(weights))
            });
        }
        rows.put_tile(8, 8 * eight, 0, sums[0].merge16(sums[1], shift));
    }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn inverse<S: Sample, const N: usize>(target: &mut ViewMut<S>, coefficients: &[i16], extent: Extent) {
    let (target, coefficients) = (BlockMut::of_mut(target, N, N), &coefficients[..N * N]);
    if extent.columns <= 1 && extent.rows <= 1 {
        return add_flat::<S, N>(target, coefficients[0]);
    }
    let mut scratch = Scratch::<i16, 64, 16>::new();
    // SAFETY: `inverse_rows` reads only the columns that the loop before it has written.
    let between = unsafe { scratch.block() };
    let fours = extent.columns.clamp(1, N).div_ceil(4);
    for eight in 0..fours.div_ceil(2) {
        let (from, to) = (Block::packed(coefficients, N).part(8 * eight, 0, 8, N), between.part(16 * eight, 0, 16, 16));
        match extent.rows.min(N) {
            ..=4 => inverse_columns::<N, 1>(from, to),
            5..=8 => inverse_columns::<N, 2>(from, to),
            9..=16 => inverse_columns::<N, 4>(from, to),
            _ => inverse_columns::<N, 8>(from, to),
        }
    }
    match fours {
        1 => inverse_rows::<S, N>(between, target, 1),
        2 => inverse_rows::<S, N>(between, target, 2),
        _ => inverse_rows::<S, N>(between, target, fours),
    }
}

/// The inverse transform of a block that has only its first coefficient.
#[inline(always)]
fn add_flat<S: Sample, const N: usize>(target: BlockMut<S>, coefficient: i16) {
    let [first_shift, second_shift] = inverse_shifts(S::DEPTH);
    let (residual, (count, rows)) =
        (V::splat16(coefficient).round16(first_shift - 6).round16(second_shift - 6), word_tile(N));
    each_tile!(N, N, (count, rows), [target], |x, y| add(target, count, x, y, residual));
}

/// Transforms eight columns whose first `4 * FOURS` rows are in use. Row `y` of the result has four columns of output
/// row `y`, the same four of its mirror row, and then the next four of each.
#[inline(always)]
fn inverse_columns<const N: usize, const FOURS: usize>(coefficients: Block<i16>, between: BlockMut<i16>) {
    let [shift, _] = inverse_shifts(8);
    let pairs: [[V; 2]; FOURS] = array!(FOURS, |four| array!(2, |odd| {
        let rows = coefficients.lanes(8, 0, [4 * four + odd, 4 * four + odd + 2]);
        rows.in_order().shuffle16([0, 4, 1, 5, 2, 6, 3, 7])
    }));
    for y in 0..N / 2 {
        let mut sums = [rounding(shift), V::ZERO];
        for (pairs, weights) in pairs.iter().zip(&Weights::of(N).inverse_down[y]) {
            sums = array!(2, |odd| sums[odd].add32(pairs[odd].dot16(V::splat_pair(weights[odd]))));
        }
        between.put_run(16, 0, y, sums[0].add32(sums[1]).shr32(shift).pack16(sums[0].sub32(sums[1]).shr32(shift)));
    }
}

/// Transforms each row together with its mirror row, one to a lane, and adds them to the target.
#[inline(always)]
fn inverse_rows<S: Sample, const N: usize>(between: BlockMut<i16>, target: BlockMut<S>, fours: usize) {
    let [_, shift] = inverse_shifts(S::DEPTH);
    let even_columns = constant!([0u8; 32], |i| (i / 16 * 8 + (i & 2) * 2 + i % 2) as u8);
    for y in 0..N / 2 {
        let mut sums = [[rounding(shift), V::ZERO]; 4];
        for (four, weights) in Weights::of(N).inverse_across[..fours].iter().enumerate() {
            let columns = between.lanes(8, 8 * four, [y, y]);
            let pairs = [columns.shuffle8(even_columns), columns.shuffle8(even_columns.add8(V::splat8(2)))];
            for (x, sums) in sums[..N / 8].iter_mut().enumerate() {
                *sums = array!(2, |odd| sums[odd].add32(pairs[odd].dot16(V::of(weights[odd][x]))));
            }
        }
        let left: [V; 4] = array!(4, |x| sums[x][0].add32(sums[x][1]).shr32(shift));
        let mirrored: [V; 4] = array!(4, |x| sums[x][0].sub32(sums[x][1]).shr32(shift));
        let rows = [y, N - 1 - y];
        if N == 8 {
            let residual = left[0].pack16(mirrored[0].reverse32());
            target.put_word_lanes(8, 0, rows, clip::<S>(target.word_lanes(0, rows).saturating_add16(residual)));
        }
        let eights: [V; 4] = array!(4, |x| match (N / 8).checked_sub(x + 1) {
            Some(from_end) if from_end < x => mirrored[2 * from_end].pack16(mirrored[2 * from_end + 1]).reverse16(),
            _ => left[2 * x % 4].pack16(left[(2 * x + 1) % 4]),
        });
        for x in 0..N / 16 {
            let [upper, lower] = eights[2 * x].zip(eights[2 * x + 1], 128);
            add(target, 16, 16 * x, rows[0], upper);
            add(target, 16, 16 * x, rows[1], lower);
        }
    }
}
