//! The scout's matcher in NEON.

use std::arch::aarch64::*;

use super::BLOCK;
use super::matcher::{Matcher, TILE_HEIGHT, TILE_WIDTH, readable};

pub(super) struct Neon {
    rows: [uint8x8_t; BLOCK],
    stride: usize,
}

impl Neon {
    /// The SAD of each column against the block at `start`, from which 8 rows of 8 samples can be read.
    #[inline(always)]
    unsafe fn column_sads(&self, start: *const u8) -> uint16x8_t {
        // SAFETY: the caller's promise, and the target has NEON.
        unsafe {
            let mut sums = vdupq_n_u16(0);
            for (y, &source) in self.rows.iter().enumerate() {
                sums = vabal_u8(sums, source, vld1_u8(start.add(y * self.stride)));
            }
            sums
        }
    }
}

impl Matcher for Neon {
    #[inline(always)]
    fn new(source: &[u8], stride: usize) -> Self {
        let start = readable(source, stride);
        // SAFETY: the target has NEON, and the loads are within what `readable` checked.
        Self { rows: std::array::from_fn(|y| unsafe { vld1_u8(start.add(y * stride)) }), stride }
    }

    #[inline(always)]
    fn sad(&self, reference: &[u8]) -> u32 {
        // SAFETY: the target has NEON, and the loads are within what `readable` checked.
        unsafe { vaddlvq_u16(self.column_sads(readable(reference, self.stride))) }
    }

    #[inline(always)]
    fn fractional_sad(&self, reference: &[u8], x: u8, y: u8) -> u32 {
        let start = readable(reference, self.stride);
        // SAFETY: the target has NEON, and the loads are within what `readable` checked.
        unsafe {
            let across = |row: usize| {
                let samples = start.add(row * self.stride);
                vmlal_u8(vmull_u8(vld1_u8(samples), vdup_n_u8(4 - x)), vld1_u8(samples.add(1)), vdup_n_u8(x))
            };
            let (mut upper, mut sums) = (across(0), vdupq_n_u16(0));
            for (row, &source) in self.rows.iter().enumerate() {
                let lower = across(row + 1);
                let mixed = vmlaq_n_u16(vmulq_n_u16(upper, (4 - y).into()), lower, y.into());
                (upper, sums) = (lower, vabal_u8(sums, source, vrshrn_n_u16::<4>(mixed)));
            }
            vaddlvq_u16(sums)
        }
    }

    #[inline(always)]
    fn best_of_tile(&self, reference: &[u8], columns: &[u16; TILE_WIDTH], rows: &[u16; TILE_HEIGHT]) -> u32 {
        let start = readable(reference, self.stride);
        // SAFETY: the target has NEON, and the loads are within what `readable` checked.
        unsafe {
            let mut best = vdupq_n_u32(u32::MAX);
            for (y, &penalty) in rows.iter().enumerate() {
                let line = start.add(y * self.stride);
                let two = |x: usize| vpaddq_u16(self.column_sads(line.add(x)), self.column_sads(line.add(x + 1)));
                let sads = vpaddq_u16(vpaddq_u16(two(0), two(2)), vpaddq_u16(two(4), two(6)));
                let costs = vaddq_u16(sads, vaddq_u16(bytemuck::cast(*columns), vdupq_n_u16(penalty)));
                let places = std::array::from_fn::<_, TILE_WIDTH, _>(|x| (y * TILE_WIDTH + x) as u32);
                let [left, right]: [uint32x4_t; 2] = bytemuck::cast(places);
                best = vminq_u32(best, vmlal_n_u16(left, vget_low_u16(costs), 16));
                best = vminq_u32(best, vmlal_high_n_u16(right, costs, 16));
            }
            vminvq_u32(best)
        }
    }
}
