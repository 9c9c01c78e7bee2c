//! SAD, SSE, SATD, moments and roughness.

use super::block::{each_tile, word_tile};
use super::memory::{Block, BlockMut};
use super::register::{V, array, constant, table};
use crate::{Sample, View, ViewMut};

/// `a - b` as words, `count` from each row.
#[inline(always)]
pub(super) fn difference<S: Sample>(a: Block<S>, b: Block<S>, count: usize, x: usize, y: usize) -> V {
    a.words(count, x, y).sub16(b.words(count, x, y))
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn sad<S: Sample, const W: usize>(a: &View<S>, b: &View<S>) -> u32 {
    let height = a.height();
    let (a, b) = (Block::of(a, W, height), Block::of(b, W, height));
    let mut sums = V::ZERO;
    if S::DEPTH == 8 {
        let count = W.min(32);
        each_tile!(W, height, (count, 1), [a, b], |x, y| sums =
            sums.add32(a.run(count, x, y).sad8(b.run(count, x, y))));
    } else {
        let (count, rows) = word_tile(W);
        for band in 0..height / 4 {
            let (a, b, mut words) = (a.rows(4 * band, 4), b.rows(4 * band, 4), V::ZERO);
            each_tile!(W, 4, (count, rows), [a, b], |x, y| words = words.add16(difference(a, b, count, x, y).abs16()));
            sums = sums.add32(words.pair_sums());
        }
    }
    sums.sum32()
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn sse<S: Sample, const W: usize>(a: &View<S>, b: &View<S>) -> u32 {
    let (height, (count, rows)) = (a.height(), word_tile(W));
    let (a, b) = (Block::of(a, W, height), Block::of(b, W, height));
    let mut sums = V::ZERO;
    each_tile!(W, height, (count, rows), [a, b], |x, y| {
        let error = difference(a, b, count, x, y);
        sums = sums.add32(error.dot16(error))
    });
    sums.sum32()
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn moments<S: Sample, const W: usize>(block: &View<S>) -> (u32, u32) {
    let (height, (count, rows)) = (block.height(), word_tile(W));
    let block = Block::of(block, W, height);
    let (mut sums, mut squares) = (V::ZERO, V::ZERO);
    each_tile!(W, height, (count, rows), [block], |x, y| {
        let samples = block.words(count, x, y);
        (sums, squares) = (sums.add32(samples.pair_sums()), squares.add32(samples.dot16(samples)))
    });
    (sums.sum32(), squares.sum32())
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn roughness<S: Sample, const W: usize>(block: &View<S>) -> u32 {
    let (height, (count, rows)) = (block.height(), word_tile(W));
    let block = Block::of(block, W, height);
    let mut sums = V::ZERO;
    each_tile!(W, height, (count, rows.max(2)), [block], |x, y| {
        let samples = block.words(count, x, y);
        let other_row = match rows {
            1 => block.words(count, x, y + 1),
            2 => samples.swap_lanes(),
            _ => samples.swap64(),
        };
        sums = sums.add32(samples.sub16(other_row.shuffle16([1, 0, 3, 2, 5, 4, 7, 6])).abs16().pair_sums())
    });
    // A register with both rows of a cell has met each diagonal from both ends.
    sums.sum32() >> u32::from(rows > 1)
}

/// SATD by 4x4 tiles.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn satd_fine<S: Sample>(a: &View<S>, b: &View<S>) -> u32 {
    let (width, height) = (a.width(), a.height());
    let (a, b) = (Block::of(a, width, height), Block::of(b, width, height));
    let mut sums = V::ZERO;
    for y in 0..height / 4 {
        for x in 0..width / 4 {
            let error = difference(a.part(4 * x, 4 * y, 4, 4), b.part(4 * x, 4 * y, 4, 4), 4, 0, 0);
            sums = sums.add32(hadamard_4x4(error));
        }
    }
    sums.sum32()
}

/// SATD by 8x8 tiles.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn satd<S: Sample, const W: usize>(a: &View<S>, b: &View<S>) -> u32 {
    satd_of::<S, W>(Block::of(a, W, a.height()), Block::of(b, W, a.height()))
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn satd_by_tiles<S: Sample>(a: &View<S>, b: &View<S>, tiles: &mut ViewMut<u32>) -> u32 {
    let (columns, rows) = (a.width() / 8, a.height() / 8);
    let (a, b) = (Block::of(a, 8 * columns, 8 * rows), Block::of(b, 8 * columns, 8 * rows));
    let (tiles, mut pairs, mut singles) = (BlockMut::of_mut(tiles, columns, rows), V::ZERO, 0);
    for row in 0..rows {
        for x in (0..columns / 2).map(|pair| 2 * pair) {
            let satds = halved(two_tiles(a.part(8 * x, 8 * row, 16, 8), b.part(8 * x, 8 * row, 16, 8)));
            tiles.put_run(2, x, row, satds);
            pairs = pairs.add32(satds);
        }
        if columns % 2 == 1 {
            let x = columns - 1;
            let satd = halved(one_tile(a.part(8 * x, 8 * row, 8, 8), b.part(8 * x, 8 * row, 8, 8))).first32();
            tiles.write(x, row, satd);
            singles += satd;
        }
    }
    pairs.add32(pairs.swap32()).first32() + singles
}

#[inline(always)]
pub(super) fn satd_of<S: Sample, const W: usize>(a: Block<S>, b: Block<S>) -> u32 {
    let mut totals = V::ZERO;
    for band in 0..a.height() / 8 {
        let (a, b) = (a.rows(8 * band, 8), b.rows(8 * band, 8));
        if W == 8 {
            totals = totals.add32(halved(one_tile(a, b)));
        }
        for x in 0..W / 16 {
            totals = totals.add32(halved(two_tiles(a.part(16 * x, 0, 16, 8), b.part(16 * x, 0, 16, 8))));
        }
    }
    if W == 8 { totals } else { totals.add32(totals.swap32()) }.first32()
}

#[inline(always)]
fn halved(sums: V) -> V {
    sums.add32(V::splat32(1)).shr32(1)
}

/// The last stage of a transform and the absolute sum in one, by `|a + b| + |a - b| = 2 * max(|a|, |b|)`. It also keeps
/// 10-bit tiles within words. Each 32-bit element gets half the sum for the two words at its place in every register.
#[inline(always)]
fn half_sums<const N: usize>(rows: [V; N], depth: u32) -> V {
    let even_words = V::splat_pair([1, 0]);
    let mut sums = V::ZERO;
    for row in rows {
        let larger = row.abs16().max16(row.abs16().shr32(16));
        // A tile's energy bounds any eight 8-bit terms to 32640 in all.
        sums = if depth == 8 { sums.add16(larger) } else { sums.add32(larger.dot16(even_words)) };
    }
    if depth == 8 { sums.dot16(even_words) } else { sums }
}

/// Parts that add up to the SATD of 4x4 differences.
#[inline(always)]
pub(super) fn hadamard_4x4(errors: V) -> V {
    let rows = errors.sign16(constant!([1i16; 16], |i| 1 - (i as i16 >> 2 & 2))).add16(errors.swap_lanes());
    let rows = rows.sign16(constant!([1i16; 16], |i| 1 - (i as i16 >> 1 & 2))).add16(rows.swap64());
    half_sums([rows.sign16(constant!([1i16; 16], |i| 1 - (i as i16 & 2))).add16(rows.swap32())], 8)
}

/// Every stage between registers.
#[inline(always)]
fn between_registers<const N: usize>(mut rows: [V; N]) -> [V; N] {
    for _ in 0..N.ilog2() {
        rows = array!(N, |index| rows[index / 2].butterfly(rows[index / 2 + N / 2])[index % 2]);
    }
    rows
}

/// The stage between neighbouring elements of `bits` bits.
#[inline(always)]
fn within_registers<const N: usize>(rows: [V; N], bits: usize) -> [V; N] {
    array!(N, |index| {
        let (a, b) = (rows[index & !1], rows[index | 1]);
        let [first, second] = if bits == 32 { a.unzip32(b) } else { a.zip(b, bits) };
        first.butterfly(second)[index % 2]
    })
}

/// The first stage on bytes that stand in both lanes: sums of neighbours in one, and differences in the other.
#[inline(always)]
fn first_stage(a: V, b: V) -> V {
    let signs = constant!([1i8; 32], |i| if i >= 16 && i % 2 == 1 { -1 } else { 1 });
    a.dot8(signs).sub16(b.dot8(signs))
}

/// Half the absolute sum of an 8x8 tile, in the first 32-bit element.
#[inline(always)]
fn one_tile<S: Sample>(a: Block<S>, b: Block<S>) -> V {
    #[inline(always)]
    fn two_rows<S: Sample>(block: Block<S>, y: usize) -> V {
        block.run(8, 0, y).repeat64().alternate64(block.run(8, 0, y + 1).repeat64())
    }
    if S::DEPTH > 8 {
        return hadamard_8x8::<S>(array!(4, |y| difference(a, b, 8, 0, 2 * y)));
    }
    finish_tile::<S>(between_registers(array!(4, |y| first_stage(two_rows(a, 2 * y), two_rows(b, 2 * y)))))
}

/// The same from differences, two rows to a register.
#[inline(always)]
fn hadamard_8x8<S: Sample>(errors: [V; 4]) -> V {
    finish_tile::<S>(within_registers(between_registers(errors), 128))
}

/// The SATD of 8x8 differences, two rows to a register.
#[inline(always)]
pub(super) fn satd_8x8<S: Sample>(errors: [V; 4]) -> u32 {
    hadamard_8x8::<S>(errors).first32().div_ceil(2)
}

#[inline(always)]
fn finish_tile<S: Sample>(rows: [V; 4]) -> V {
    V::from32(half_sums(within_registers(within_registers(rows, 64), 32), S::DEPTH).sum32() as i32)
}

/// Half the absolute sums of two tiles side by side, in the first two 32-bit elements.
#[inline(always)]
fn two_tiles<S: Sample>(a: Block<S>, b: Block<S>) -> V {
    if S::DEPTH == 8 {
        let rows = array!(8, |y| first_stage(a.lanes(16, 0, [y, y]), b.lanes(16, 0, [y, y])));
        let alternating = half_sums(within_registers(between_registers(rows), 32), 8);
        let sums = alternating.add32(alternating.swap_lanes());
        sums.add32(sums.swap64())
    } else {
        let rows = between_registers(array!(8, |y| difference(a, b, 16, 0, y)));
        let by_lane = half_sums(within_registers(within_registers(rows, 64), 32), S::DEPTH);
        let [first, second] = by_lane.zip(by_lane.swap_lanes(), 32);
        let sums = first.add32(second);
        sums.add32(sums.swap64())
    }
}
