//! The exhaustive search's innermost loop in AVX2.

use std::arch::x86_64::*;

use hevc_me_dsp::View;
use hevc_me_gpu::CtuMatches;

use super::{CELL, CellScorer, POSITION_BITS, TILE_HEIGHT, TILE_WIDTH, Target, Tile};

/// The search, if this processor has AVX2.
pub(super) fn search_window(target: Target) -> Option<CtuMatches> {
    #[target_feature(enable = "avx2")]
    fn run(target: Target) -> CtuMatches {
        super::search_window::<Avx2>(target)
    }
    // SAFETY: the feature has just been detected.
    is_x86_feature_detected!("avx2").then(|| unsafe { run(target) })
}

/// Named only inside [`search_window`], which has detected AVX2.
struct Avx2;

impl CellScorer for Avx2 {
    /// One source row, repeated four times, meets 32 reference samples: that scores four candidates 8 apart.
    #[inline(always)]
    fn score<const STEP: usize>(cell: View<u8>, area: View<u8>, sads: &mut Tile) {
        assert!(cell.width() == CELL && cell.height() == CELL);
        assert!(area.width() == TILE_WIDTH + CELL && area.height() == TILE_HEIGHT + CELL);
        let vectors: &mut [__m256i] = bytemuck::cast_slice_mut(&mut sads.0);
        let shift = POSITION_BITS + STEP.ilog2();
        // SAFETY: AVX2 was detected; a view's rows lie in its slice, and every load is within the sizes asserted.
        unsafe {
            let mut source = [_mm256_setzero_si256(); CELL];
            for (y, row) in source.iter_mut().enumerate() {
                *row =
                    _mm256_set1_epi64x(cell.samples().as_ptr().add(y * cell.stride()).cast::<i64>().read_unaligned());
            }
            for phase in 0..8 {
                for top in [0, TILE_HEIGHT / 2] {
                    let start = area.samples().as_ptr().add(top * area.stride() + phase);
                    // Four candidate rows share their loads. The sums never saturate, but the compiler cannot
                    // regroup saturating ones, which would run it out of registers.
                    let mut sums = [_mm256_setzero_si256(); 4];
                    for y in 0..CELL / STEP {
                        for (below, sum) in sums.iter_mut().enumerate() {
                            let samples = _mm256_loadu_si256(start.add((y * STEP + below) * area.stride()).cast());
                            *sum = _mm256_adds_epu16(*sum, _mm256_sad_epu8(samples, source[y * STEP]));
                        }
                    }
                    for pair in 0..2 {
                        let both = _mm256_or_si256(sums[2 * pair], _mm256_slli_epi64::<32>(sums[2 * pair + 1]));
                        vectors[(top / 2 + pair) * 8 + phase] = _mm256_sll_epi32(both, _mm_cvtsi32_si128(shift as i32));
                    }
                }
            }
        }
    }
}
