//! Intra prediction, and the cost of each mode.

use super::block::{each_tile, word_tile};
use super::distortion::{hadamard_4x4, satd_8x8, satd_of};
use super::memory::{Block, BlockMut, Scratch, clip, narrow, tile_height};
use super::register::{BLANK, V, array, constant, table, transpose8};
use crate::intra::{
    ANGLES, DC, EDGE_LENGTH, Edge, Edges, FIRST_VERTICAL, HORIZONTAL, MODES, PLANAR, VERTICAL, is_straight, projected,
};
use crate::{Sample, View, ViewMut};

/// The column of each word in a tile `count` wide.
#[inline(always)]
fn columns(count: usize) -> V {
    constant!([0i16; 16], |i| i as i16).and(V::splat16(count as i16 - 1))
}

/// The row of each word in a tile `count` wide.
#[inline(always)]
fn rows(count: usize) -> V {
    constant!([0i16; 16], |i| i as i16).shr16(count.ilog2())
}

#[inline(always)]
fn splat<S: Sample>(sample: S) -> V {
    V::splat16(sample.into() as i16)
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn smooth_edges<S: Sample>(edges: &mut Edges<S>, size: usize) {
    let Edges { plain, smoothed } = edges;
    let (strong, last) = (size == 32 && is_straight(plain), 2 * size.min(32));
    let corner = plain.smoothed_corner(strong);
    for (target, side) in [(&mut smoothed.above, &plain.above), (&mut smoothed.left, &plain.left)] {
        let line = Block::line(side);
        for x in (0..last).step_by(16) {
            let words = if strong {
                let distances = columns(16).add16(V::splat16(x as i16 + 1));
                let ramp = splat(side[64]).sub16(splat(side[0])).mul16(distances).add16(splat(side[0]).shl16(6));
                ramp.add16(V::splat16(32)).shr_u16(6)
            } else {
                line.words(16, x, 0).add16(line.words(16, x + 2, 0)).shr16(1).mean_u16(line.words(16, x + 1, 0))
            };
            BlockMut::packed_mut(target, EDGE_LENGTH).put_words(16, x + 1, 0, words);
        }
        (target[0], target[last]) = (corner, side[last]);
    }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn predict<S: Sample, const N: usize>(target: &mut ViewMut<S>, edge: &Edge<S>, mode: u8, is_luma: bool) {
    let target = BlockMut::of_mut(target, N, N);
    if is_shuffled::<S, N>(mode, is_luma) {
        let (tiles, (count, rows)) = (shuffled::<S, N>(edge, mode), word_tile(N));
        for (index, &tile) in tiles[..N * N / 16].iter().enumerate() {
            target.put_words(count, 0, index * rows, tile);
        }
    } else if comes_transposed(mode) {
        let mut scratch = Scratch::<S, N, N>::new();
        // SAFETY: the prediction fills the block before it is read.
        let transposed = unsafe { scratch.block() };
        predict_downwards::<S, N>(transposed, edge, mode, is_luma);
        transpose::<S, N>(target, transposed.read_only());
    } else {
        predict_downwards::<S, N>(target, edge, mode, is_luma);
    }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn costs<S: Sample, const N: usize>(source: &View<S>, edges: &Edges<S>, modes: &[u8], costs: &mut [u32]) {
    let (mut first, mut second) = (Scratch::<S, N, N>::new(), Scratch::<S, N, N>::new());
    // SAFETY: the transposition fills one block and each prediction fills the other, before they are read.
    let (transposed, prediction) = unsafe { (first.block(), second.block()) };
    // SATD is the same for a transposed block, so the source is turned once instead of each prediction.
    let source = Block::of(source, N, N);
    transpose::<S, N>(transposed, source);
    let (count, rows) = word_tile(N);
    let source_tiles: [V; 4] = array!(4, |index| source.words(count, 0, index * rows % N));
    for (&mode, cost) in modes.iter().zip(costs) {
        let edge = edges.for_luma(N, mode);
        if is_shuffled::<S, N>(mode, true) {
            let tiles = shuffled::<S, N>(edge, mode);
            let errors: [V; 4] = array!(4, |index| source_tiles[index].sub16(tiles[index]));
            *cost = if N == 4 { hadamard_4x4(errors[0]).sum32() } else { satd_8x8::<S>(errors) };
            continue;
        }
        predict_downwards::<S, N>(prediction, edge, mode, true);
        let source = if comes_transposed(mode) { transposed.read_only() } else { source };
        *cost = if N == 4 {
            hadamard_4x4(source.words(4, 0, 0).sub16(prediction.words(4, 0, 0))).sum32()
        } else {
            satd_of::<S, N>(source, prediction.read_only())
        };
    }
}

#[inline(always)]
fn comes_transposed(mode: u8) -> bool {
    mode > DC && mode < FIRST_VERTICAL
}

/// The side that an angular mode predicts from, and the other.
#[inline(always)]
fn sides<S>(edge: &Edge<S>, mode: u8) -> [&[S; EDGE_LENGTH]; 2] {
    if mode >= FIRST_VERTICAL { [&edge.above, &edge.left] } else { [&edge.left, &edge.above] }
}

/// Predicts in any mode; the horizontal ones come out transposed.
#[inline(always)]
fn predict_downwards<S: Sample, const N: usize>(target: BlockMut<S>, edge: &Edge<S>, mode: u8, is_luma: bool) {
    let [main, side] = sides(edge, mode);
    match mode {
        PLANAR => planar::<S, N>(target, edge),
        DC => dc::<S, N>(target, edge, is_luma && N < 32),
        HORIZONTAL | VERTICAL => straight::<S, N>(target, main, side, is_luma && N < 32),
        _ => angular::<S, N>(target, main, side, mode),
    }
}

/// The `count` samples of the row above a tile, in each of its rows.
#[inline(always)]
fn from_above<S: Sample>(above: &[S; EDGE_LENGTH], count: usize, x: usize) -> V {
    let words = Block::line(above).word_run(count, x + 1, 0);
    match count {
        4 => words.repeat64(),
        8 => words.join(words),
        _ => words,
    }
}

/// The sample to the left of each row of a tile, all along that row.
#[inline(always)]
fn from_left<S: Sample>(left: &[S; EDGE_LENGTH], count: usize, y: usize) -> V {
    if count == 16 {
        return splat(left[y + 1]);
    }
    let indices = rows(count).mul16(V::splat16(0x0202)).add16(V::splat16(0x0100));
    Block::line(left).word_run(4, y + 1, 0).repeat64().shuffle8(indices)
}

#[inline(always)]
fn planar<S: Sample, const N: usize>(target: BlockMut<S>, edge: &Edge<S>) {
    let ((count, height), one, side) = (word_tile(N), V::splat16(1), V::splat16(N as i16));
    for strip in 0..N / count {
        let x = strip * count;
        let (above, right_weights) =
            (from_above(&edge.above, count, x), columns(count).add16(V::splat16(x as i16 + 1)));
        let slope = splat(edge.left[N + 1]).sub16(above);
        // Every term but the left column's. Sums wrap on the way, and end within 16 unsigned bits.
        let mut sums = above.add16(one).mul16(side).add16(right_weights.mul16(splat(edge.above[N + 1])));
        sums = sums.add16(slope.mul16(rows(count).add16(one)));
        for tile in 0..N / height {
            let left = from_left(&edge.left, count, tile * height).mul16(side.sub16(right_weights));
            target.put_words(count, x, tile * height, sums.add16(left).shr_u16(N.ilog2() + 1));
            sums = sums.add16(slope.shl16(height.ilog2()));
        }
    }
}

#[inline(always)]
fn dc<S: Sample, const N: usize>(target: BlockMut<S>, edge: &Edge<S>, filter_boundary: bool) {
    let (count, height) = word_tile(N);
    let mut sums = V::ZERO;
    for strip in 0..N / count {
        for side in [&edge.above, &edge.left] {
            sums = sums.add16(Block::line(side).word_run(count, strip * count + 1, 0));
        }
    }
    let mean = V::splat16(((sums.pair_sums().sum32() + N as u32) >> (N.ilog2() + 1)) as i16);
    if !filter_boundary {
        each_tile!(N, N, (count, 1), [target], |x, y| target.put_run(count, x, y, narrow::<S>(mean)));
        return;
    }
    // A boundary sample moves a quarter of the way to each neighbour outside the block.
    let mut pull = from_above(&edge.above, count, 0).sub16(mean).and(rows(count).equal16(V::ZERO));
    for tile in 0..N / height {
        let left = from_left(&edge.left, count, tile * height).sub16(mean).and(columns(count).equal16(V::ZERO));
        target.put_words(count, 0, tile * height, mean.add16(pull.add16(left).round16(2)));
        pull = V::ZERO;
    }
}

#[inline(always)]
fn straight<S: Sample, const N: usize>(
    target: BlockMut<S>,
    main: &[S; EDGE_LENGTH],
    side: &[S; EDGE_LENGTH],
    filter_boundary: bool,
) {
    if !filter_boundary {
        let (line, count) = (Block::line(main), N.min(32 / size_of::<S>()));
        each_tile!(N, N, (count, 1), [target], |x, y| target.put_run(count, x, y, line.run(count, x + 1, 0)));
        return;
    }
    let (count, height) = word_tile(N);
    let (above, first_column) = (from_above(main, count, 0), columns(count).equal16(V::ZERO));
    for tile in 0..N / height {
        let gradient = from_left(side, count, tile * height).sub16(splat(side[0])).shr16(1);
        target.put_words(count, 0, tile * height, clip::<S>(above.add16(gradient.and(first_column))));
    }
}

/// For each mode with a negative angle, the sample of the other side at each distance before the corner.
static PROJECTED: [[u8; 32]; MODES] = table!([[0; 32]; MODES], |mode| {
    table!([0; 32], |distance| if ANGLES[mode] < 0 { projected(ANGLES[mode], distance) as u8 % 64 } else { 0 })
});

#[inline(always)]
fn angular<S: Sample, const N: usize>(target: BlockMut<S>, main: &[S; EDGE_LENGTH], side: &[S; EDGE_LENGTH], mode: u8) {
    let angle = i32::from(ANGLES[usize::from(mode)]);
    let mut extended = [[S::default(); N]; 3];
    let (line, corner) = if angle < 0 {
        let extended = extended.as_flattened_mut();
        extended[N..].copy_from_slice(&main[..2 * N]);
        let reach = (-((N as i32 * angle) >> 5) as usize).min(N);
        for distance in 1..reach {
            extended[N - distance] = side[usize::from(PROJECTED[usize::from(mode)][distance]) % 64];
        }
        (Block::line(extended), N as i32)
    } else {
        (Block::line(&main[..3 * N]), 0)
    };
    let count = N.min(32 / size_of::<S>());
    let height = tile_height::<S>(count);
    let mut positions = rows(16 / height).add16(V::splat16(1)).mul16(V::splat16(angle as i16));
    for tile in 0..N / height {
        let y = tile * height;
        let starts: [usize; 4] =
            array!(4, |row| (corner + 1 + (((y + row % height + 1) as i32 * angle) >> 5)) as usize);
        let fractions = positions.and(V::splat16(31));
        for x in (0..N).step_by(count) {
            let [a, b, c, d] = starts;
            let near = line.gather(count, [(a + x, 0), (b + x, 0), (c + x, 0), (d + x, 0)]);
            let far = line.gather(count, [(a + x + 1, 0), (b + x + 1, 0), (c + x + 1, 0), (d + x + 1, 0)]);
            target.put_tile(count, x, y, between::<S>(near, far, fractions));
        }
        positions = positions.add16(V::splat16((angle * height as i32) as i16));
    }
}

/// The samples that lie `fractions` 32nds of the way from `near` to `far`. Bytes share one fraction in each lane.
#[inline(always)]
fn between<S: Sample>(near: V, far: V, fractions: V) -> V {
    if S::DEPTH > 8 {
        return near.add16(far.sub16(near).mul_q15(fractions.shl16(10)));
    }
    let (weights, [left, right]) = (fractions.shl16(8).sub16(fractions).add16(V::splat16(32)), near.zip(far, 8));
    left.dot8(weights).round16(5).pack_u8(right.dot8(weights).round16(5))
}

/// An angular mode for a block of bytes so small that all the neighbours it uses fit in a lane.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Shuffles<const TILES: usize> {
    /// For each sample, its two neighbours in that lane.
    pairs: [[u8; 32]; TILES],
    /// Their weights.
    weights: [[u8; 32]; TILES],
    /// What the lane takes from the main side, and from the other.
    gather: [[u8; 16]; 2],
}

impl<const TILES: usize> Shuffles<TILES> {
    const SIZE: usize = (16 * TILES).isqrt();
    const ALL: [Self; MODES] = table!([Self::new(0); MODES], |mode| Self::new(mode));

    /// For one byte of a tile: how far along the main side its neighbour is from the corner, and its weight.
    const fn tap(mode: usize, tile: usize, byte: usize) -> (i32, u8) {
        let (x, y) = ((16 * tile + byte / 2) % Self::SIZE, (16 * tile + byte / 2) / Self::SIZE);
        let (along, away) = if mode >= FIRST_VERTICAL as usize { (x, y) } else { (y, x) };
        let position = (away as i32 + 1) * ANGLES[mode] as i32;
        let (near, fraction) = (along as i32 + 1 + (position >> 5), (position & 31) as u8);
        if byte.is_multiple_of(2) { (near, 32 - fraction) } else { (near + 1, fraction) }
    }

    const fn new(mode: usize) -> Self {
        // The lane starts here. The main side is loaded from the corner for a negative angle, and else from after it.
        let (angle, first) = (ANGLES[mode], if ANGLES[mode] < 0 { -7 } else { 1 });
        let main = table!([0; 16], |i| if angle >= 0 { i as u8 } else { (i as u8).wrapping_sub(7) });
        let side = table!([0; 16], |i| if angle < 0 && i < 7 { projected(angle, 7 - i) as u8 % 16 } else { BLANK });
        Self {
            pairs: table!([[0; 32]; TILES], |tile| table!([0; 32], |i| (Self::tap(mode, tile, i).0 - first) as u8)),
            weights: table!([[0; 32]; TILES], |tile| table!([0; 32], |i| Self::tap(mode, tile, i).1)),
            gather: [main, side],
        }
    }

    #[inline(always)]
    fn predict<S: Sample>(&self, edge: &Edge<S>, mode: u8) -> [V; 4] {
        let ([main, side], gather) = (sides(edge, mode), Block::packed(self.gather.as_flattened(), 16));
        let main = Block::line(main).lanes(16, usize::from(ANGLES[usize::from(mode)] >= 0), [0, 0]);
        let side = Block::line(side).lanes(16, 0, [0, 0]);
        let line = main.shuffle8(gather.lanes(16, 0, [0, 0])).or(side.shuffle8(gather.lanes(16, 0, [1, 1])));
        array!(4, |tile| line
            .shuffle8(V::of(self.pairs[tile % TILES]))
            .dot8(V::of(self.weights[tile % TILES]))
            .round16(5))
    }
}

/// Whether [`shuffled`] predicts this mode.
#[inline(always)]
fn is_shuffled<S: Sample, const N: usize>(mode: u8, is_luma: bool) -> bool {
    S::DEPTH == 8 && N <= 8 && mode > DC && !(is_luma && matches!(mode, HORIZONTAL | VERTICAL))
}

/// The prediction as tiles of words.
#[inline(always)]
fn shuffled<S: Sample, const N: usize>(edge: &Edge<S>, mode: u8) -> [V; 4] {
    static SHUFFLES_4: [Shuffles<1>; MODES] = Shuffles::ALL;
    static SHUFFLES_8: [Shuffles<4>; MODES] = Shuffles::ALL;
    let index = usize::from(mode);
    if N == 4 { SHUFFLES_4[index].predict(edge, mode) } else { SHUFFLES_8[index].predict(edge, mode) }
}

#[inline(always)]
fn transpose<S: Sample, const N: usize>(target: BlockMut<S>, source: Block<S>) {
    if N == 4 {
        return target.put_words(4, 0, 0, source.words(4, 0, 0).transpose4());
    }
    if N == 8 {
        let columns = transpose8(array!(8, |y| source.word_run(8, 0, y)), 16);
        for (y, &column) in columns.iter().enumerate() {
            target.put_run(8, 0, y, if S::DEPTH == 8 { column.pack_u8(column) } else { column });
        }
        return;
    }
    let count = 16 / size_of::<S>();
    for top in (0..N).step_by(16) {
        for left in (0..N).step_by(count) {
            let (from, to) = (source.part(left, top, count, 16), target.part(top, left, 16, count));
            let columns = transpose8(array!(8, |y| from.lanes(count, 0, [y, y + 8])), 8 * size_of::<S>());
            for (index, &column) in columns.iter().enumerate() {
                to.put_tile(16, 0, index * count / 8, if S::DEPTH == 8 { column.in_order() } else { column });
            }
        }
    }
}
