//! The scout's matcher in AVX2. The passes are inlined around it, so that no candidate costs a call.

use std::arch::x86_64::*;

use super::matcher::{Matcher, TILE_HEIGHT, TILE_WIDTH, readable};
use super::{BLOCK, CoarseField, passes};
use crate::SearchPicture;

/// The scout, if this processor has AVX2.
pub(super) fn scout(current: &SearchPicture, reference: &SearchPicture, finest_level: u32) -> Option<CoarseField> {
    #[target_feature(enable = "avx2")]
    fn run(current: &SearchPicture, reference: &SearchPicture, finest_level: u32) -> CoarseField {
        passes::scout::<Avx2>(current, reference, finest_level)
    }
    // SAFETY: the feature has just been detected.
    is_x86_feature_detected!("avx2").then(|| unsafe { run(current, reference, finest_level) })
}

/// Made only inside [`scout`], which has detected AVX2.
struct Avx2 {
    /// Rows 0, 1, 4, 5 and rows 2, 3, 6, 7.
    packed: [__m256i; 2],
    rows: [i64; BLOCK],
    stride: usize,
}

/// Rows `first`, `first + 1`, `first + 4` and `first + 5`. `start` comes from [`readable`], and AVX2 is present.
#[inline(always)]
unsafe fn four_rows(start: *const u8, stride: usize, first: usize) -> __m256i {
    // SAFETY: the caller's promise.
    unsafe {
        let row = start.add(first * stride);
        let a = _mm256_set1_epi64x(row.cast::<i64>().read_unaligned());
        let b = _mm256_set1_epi64x(row.add(stride).cast::<i64>().read_unaligned());
        let c = _mm256_set1_epi64x(row.add(4 * stride).cast::<i64>().read_unaligned());
        let d = _mm256_set1_epi64x(row.add(5 * stride).cast::<i64>().read_unaligned());
        _mm256_blend_epi32::<0xf0>(_mm256_blend_epi32::<0x0c>(a, b), _mm256_blend_epi32::<0xc0>(c, d))
    }
}

impl Avx2 {
    #[inline(always)]
    fn packed_sad(&self, first: __m256i, second: __m256i) -> u32 {
        // SAFETY: AVX2 is present wherever `Self` is.
        unsafe {
            let sums =
                _mm256_add_epi32(_mm256_sad_epu8(first, self.packed[0]), _mm256_sad_epu8(second, self.packed[1]));
            let sums = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256::<1>(sums));
            _mm_cvtsi128_si32(_mm_add_epi32(sums, _mm_unpackhi_epi64(sums, sums))) as u32
        }
    }
}

impl Matcher for Avx2 {
    #[inline(always)]
    fn new(source: &[u8], stride: usize) -> Self {
        let start = readable(source, stride);
        let mut rows = [0; BLOCK];
        // SAFETY: only `scout` names this type, after detecting AVX2; the reads are within what `readable` checked.
        unsafe {
            for (y, row) in rows.iter_mut().enumerate() {
                *row = start.add(y * stride).cast::<i64>().read_unaligned();
            }
            Self { packed: [four_rows(start, stride, 0), four_rows(start, stride, 2)], rows, stride }
        }
    }

    #[inline(always)]
    fn sad(&self, reference: &[u8]) -> u32 {
        let start = readable(reference, self.stride);
        // SAFETY: AVX2 is present wherever `Self` is, and `start` comes from `readable`.
        unsafe { self.packed_sad(four_rows(start, self.stride, 0), four_rows(start, self.stride, 2)) }
    }

    #[inline(always)]
    fn fractional_sad(&self, reference: &[u8], x: u8, y: u8) -> u32 {
        let start = readable(reference, self.stride);
        let across = i16::from(4 - x) | i16::from(x) << 8;
        // SAFETY: AVX2 is present wherever `Self` is, and the loads are within what `readable` checked.
        unsafe {
            let upper_weights = _mm256_set1_epi16(across * i16::from(4 - y));
            let lower_weights = _mm256_set1_epi16(across * i16::from(y));
            let pairing = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8));
            // Row `i` is in the low lane and row `i + 4` in the high one.
            let mut pairs = [_mm256_setzero_si256(); 5];
            for (i, pairs) in pairs.iter_mut().enumerate() {
                let (low, high) = (start.add(i * self.stride), start.add((i + 4) * self.stride));
                *pairs = _mm256_shuffle_epi8(_mm256_loadu2_m128i(high.cast(), low.cast()), pairing);
            }
            let mut rows = [_mm256_setzero_si256(); 4];
            for (i, row) in rows.iter_mut().enumerate() {
                let upper = _mm256_maddubs_epi16(pairs[i], upper_weights);
                let lower = _mm256_maddubs_epi16(pairs[i + 1], lower_weights);
                *row = _mm256_mulhrs_epi16(_mm256_add_epi16(upper, lower), _mm256_set1_epi16(1 << 11));
            }
            self.packed_sad(_mm256_packus_epi16(rows[0], rows[1]), _mm256_packus_epi16(rows[2], rows[3]))
        }
    }

    #[inline(always)]
    fn best_of_tile(&self, reference: &[u8], columns: &[u16; TILE_WIDTH], rows: &[u16; TILE_HEIGHT]) -> u32 {
        let start = readable(reference, self.stride);
        // SAFETY: AVX2 is present wherever `Self` is, and the loads are within what `readable` checked.
        unsafe {
            let mut left = _mm256_broadcastsi128_si256(bytemuck::cast(*columns));
            let mut right = _mm256_setr_m128i(_mm_set1_epi16(rows[0] as i16), _mm_set1_epi16(rows[1] as i16));
            for (y, &source) in self.rows.iter().enumerate() {
                let (low, high) = (start.add(y * self.stride), start.add((y + 1) * self.stride));
                let (samples, source) = (_mm256_loadu2_m128i(high.cast(), low.cast()), _mm256_set1_epi64x(source));
                left = _mm256_add_epi16(left, _mm256_mpsadbw_epu8::<0>(samples, source));
                right = _mm256_add_epi16(right, _mm256_mpsadbw_epu8::<0b101_101>(samples, source));
            }
            let costs = _mm256_add_epi16(left, right);
            let upper = _mm_cvtsi128_si32(_mm_minpos_epu16(_mm256_castsi256_si128(costs))) as u32;
            let lower = _mm_cvtsi128_si32(_mm_minpos_epu16(_mm256_extracti128_si256::<1>(costs))) as u32;
            ((upper & 0xffff) << 4 | upper >> 16).min((lower & 0xffff) << 4 | 8 | lower >> 16)
        }
    }
}
