//! The motion search's matcher. The search is inlined around it, so that no candidate costs a call.

use super::memory::{Block, BlockMut};
use super::register::{V, array, constant, table};
use crate::View;
use crate::matching::{BLOCK, BlockMatching, Matcher, STRIP_HEIGHT, STRIP_WIDTH, Tile};

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn run<W: BlockMatching>(search: W) -> W::Output {
    search.run::<VectorMatcher>()
}

/// Only [`run`] hands this type out.
struct VectorMatcher {
    /// As [`packed`] gives them.
    packed: [V; 2],
    rows: [i64; BLOCK],
    stride: usize,
}

/// All that a matcher may read of a slice.
#[inline(always)]
fn readable(samples: &[u8], stride: usize) -> Block<'_, u8> {
    Block::of(&View::new(samples, stride, 16, BLOCK + 1), 16, BLOCK + 1)
}

/// Rows 0, 1, 4, 5 and rows 2, 3, 6, 7: the order in which a prediction is packed.
#[inline(always)]
fn packed(block: Block<u8>) -> [V; 2] {
    array!(2, |half| block.gather(BLOCK, [(0, 2 * half), (0, 2 * half + 1), (0, 2 * half + 4), (0, 2 * half + 5)]))
}

impl VectorMatcher {
    #[inline(always)]
    fn packed_sad(&self, [first, second]: [V; 2]) -> u32 {
        let quarters = first.sad8(self.packed[0]).add32(second.sad8(self.packed[1]));
        let halves = quarters.add32(quarters.swap_lanes());
        halves.add32(halves.swap64()).first32()
    }
}

impl Matcher for VectorMatcher {
    #[inline(always)]
    fn new(source: &[u8], stride: usize) -> Self {
        let block = readable(source, stride);
        Self { packed: packed(block), rows: array!(BLOCK, |y| block.read(0, y)), stride }
    }

    #[inline(always)]
    fn sad(&self, reference: &[u8]) -> u32 {
        self.packed_sad(packed(readable(reference, self.stride)))
    }

    #[inline(always)]
    fn fractional_sad(&self, reference: &[u8], x: u8, y: u8) -> u32 {
        let (block, across) = (readable(reference, self.stride), i16::from(4 - x) | i16::from(x) << 8);
        let (upper, lower) = (V::splat16(across * i16::from(4 - y)), V::splat16(across * i16::from(y)));
        let neighbours = constant!([0u8; 32], |i| (i as u8 % 16).div_ceil(2));
        let pairs: [V; 5] = array!(5, |row| block.lanes(16, 0, [row, row + 4]).shuffle8(neighbours));
        let [a, b, c, d] = array!(4, |row| pairs[row].dot8(upper).add16(pairs[row + 1].dot8(lower)).round16(4));
        self.packed_sad([a.pack_u8(b), c.pack_u8(d)])
    }

    /// Each lane has one row of candidates.
    #[inline(always)]
    fn best_of_strip(&self, reference: &[u8], columns: &[u16; STRIP_WIDTH], rows: &[u16; STRIP_HEIGHT]) -> u32 {
        let block = readable(reference, self.stride);
        let mut costs = V::of([*columns; 2]).add16(V::splat16(rows[0] as i16).join(V::splat16(rows[1] as i16)));
        for (y, &source) in self.rows.iter().enumerate() {
            costs = costs.add16(block.lanes(16, 0, [y, y + 1]).sliding_sads(source));
        }
        let ((upper, upper_column), (lower, lower_column)) = (costs.least_u16(), costs.swap_lanes().least_u16());
        (upper << 4 | upper_column).min(lower << 4 | 8 | lower_column)
    }

    /// One source row, repeated four times, meets 32 reference samples: that scores four candidates 8 apart.
    #[inline(always)]
    fn score_tile<const STEP: usize>(block: View<u8>, area: View<u8>, sads: &mut Tile) {
        let (block, sads) = (Block::of(&block, BLOCK, BLOCK), BlockMut::packed_mut(&mut sads.0, 64));
        let area = Block::of(&area, Tile::WIDTH + BLOCK, Tile::HEIGHT + BLOCK);
        let source: [V; BLOCK] = array!(BLOCK, |y| block.run(BLOCK, 0, y).repeat64());
        for phase in 0..8 {
            for half in 0..2 {
                // Four rows of candidates share their loads.
                let (rows, mut sums) = (area.part(phase, 4 * half, Tile::WIDTH, BLOCK + 3), [V::ZERO; 4]);
                for y in 0..BLOCK / STEP {
                    for (below, sum) in sums.iter_mut().enumerate() {
                        *sum = sum.add_sad8(rows.run(Tile::WIDTH, 0, y * STEP + below), source[y * STEP]);
                    }
                }
                for pair in 0..2 {
                    let both = sums[2 * pair].total_sads(sums[2 * pair + 1]);
                    sads.write(8 * phase, 2 * half + pair, both.shl32(Tile::POSITION_BITS + STEP.ilog2()));
                }
            }
        }
    }
}
