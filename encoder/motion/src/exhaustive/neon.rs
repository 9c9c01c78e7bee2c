//! The exhaustive search's innermost loop in NEON.

use std::arch::aarch64::*;

use hevc_me_dsp::View;

use super::{CELL, CellScorer, POSITION_BITS, TILE_HEIGHT, TILE_WIDTH, Tile};

pub(super) struct Neon;

impl CellScorer for Neon {
    /// One source row, repeated, meets 16 reference samples: that scores two candidates 8 apart.
    #[inline(always)]
    fn score<const STEP: usize>(cell: View<u8>, area: View<u8>, sads: &mut Tile) {
        assert!(cell.width() == CELL && cell.height() == CELL);
        assert!(area.width() == TILE_WIDTH + CELL && area.height() == TILE_HEIGHT + CELL);
        let vectors: &mut [[uint32x4_t; 2]] = bytemuck::cast_slice_mut(&mut sads.0);
        // SAFETY: the target has NEON; a view's rows lie in its slice, and every load is within the sizes asserted.
        unsafe {
            let shift = vdupq_n_s32((POSITION_BITS + STEP.ilog2()) as i32);
            let source: [_; CELL] = std::array::from_fn(|y| {
                let row = vld1_u8(cell.row(y).as_ptr());
                vcombine_u8(row, row)
            });
            for (index, pair) in vectors.iter_mut().enumerate() {
                let (top, phase) = (index / 8 * 2, index % 8);
                let mut sums = [[vdupq_n_u16(0); 2]; 2];
                for y in (0..CELL).step_by(STEP) {
                    for (below, halves) in sums.iter_mut().enumerate() {
                        let row = area.samples().as_ptr().add((top + below + y) * area.stride() + phase);
                        for (half, sum) in halves.iter_mut().enumerate() {
                            *sum = vpadalq_u8(*sum, vabdq_u8(vld1q_u8(row.add(16 * half)), source[y]));
                        }
                    }
                }
                let [upper, lower] = sums.map(|[left, right]| vshlq_u32(vpaddlq_u16(vpaddq_u16(left, right)), shift));
                *pair = [vzip1q_u32(upper, lower), vzip2q_u32(upper, lower)];
            }
        }
    }
}
