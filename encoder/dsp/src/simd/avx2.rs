//! The register in AVX2. These instructions say what each operation means, and `neon.rs` follows them.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable};

pub(super) fn is_present() -> bool {
    is_x86_feature_detected!("avx2")
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct V(__m256i);

macro_rules! instructions {
    ($($(#[$doc:meta])* $name:ident($($argument:ident),*) = $intrinsic:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self $(, $argument: Self)*) -> Self {
            Self(vectorised!($intrinsic(self.0 $(, $argument.0)*)))
        }
    )*};
}

macro_rules! shifts {
    ($($name:ident = $intrinsic:ident;)*) => {$(
        #[inline(always)]
        pub fn $name(self, count: u32) -> Self {
            Self(vectorised!($intrinsic(self.0, _mm_cvtsi32_si128(count as i32))))
        }
    )*};
}

impl V {
    instructions! {
        and(other) = _mm256_and_si256;
        or(other) = _mm256_or_si256;
        /// The other without the bits of this.
        clears(other) = _mm256_andnot_si256;
        xor(other) = _mm256_xor_si256;
        add8(other) = _mm256_add_epi8;
        add16(other) = _mm256_add_epi16;
        add32(other) = _mm256_add_epi32;
        sub8(other) = _mm256_sub_epi8;
        sub16(other) = _mm256_sub_epi16;
        sub32(other) = _mm256_sub_epi32;
        saturating_add8(other) = _mm256_adds_epi8;
        saturating_add16(other) = _mm256_adds_epi16;
        saturating_sub_u16(other) = _mm256_subs_epu16;
        abs16() = _mm256_abs_epi16;
        min_u8(other) = _mm256_min_epu8;
        min16(other) = _mm256_min_epi16;
        max16(other) = _mm256_max_epi16;
        max_u16(other) = _mm256_max_epu16;
        mean_u8(other) = _mm256_avg_epu8;
        mean_u16(other) = _mm256_avg_epu16;
        /// Times the sign of the other.
        sign16(other) = _mm256_sign_epi16;
        mul16(other) = _mm256_mullo_epi16;
        mul_high_u16(other) = _mm256_mulhi_epu16;
        /// The rounded product with a fraction of 2^15.
        mul_q15(other) = _mm256_mulhrs_epi16;
        /// Unsigned bytes times signed bytes, added in pairs.
        dot8(other) = _mm256_maddubs_epi16;
        /// Products, added in pairs.
        dot16(other) = _mm256_madd_epi16;
        /// The sum of absolute differences of each 8 bytes.
        sad8(other) = _mm256_sad_epu8;
        equal8(other) = _mm256_cmpeq_epi8;
        equal16(other) = _mm256_cmpeq_epi16;
        equal64(other) = _mm256_cmpeq_epi64;
        greater8(other) = _mm256_cmpgt_epi8;
        greater16(other) = _mm256_cmpgt_epi16;
        /// The even words of this and the odd words of the other.
        alternate16(other) = _mm256_blend_epi16::<0xaa>;
        /// The even 64-bit elements of this and the odd ones of the other.
        alternate64(other) = _mm256_blend_epi32::<0xcc>;
        /// Saturates words to unsigned bytes: in each lane, this one's and then the other's.
        pack_u8(other) = _mm256_packus_epi16;
        /// Likewise to signed bytes.
        pack8(other) = _mm256_packs_epi16;
        /// Likewise from 32 bits to signed words.
        pack16(other) = _mm256_packs_epi32;
        /// Picks bytes within each lane.
        shuffle8(indices) = _mm256_shuffle_epi8;
        /// Picks 32-bit elements across lanes.
        permute32(indices) = _mm256_permutevar8x32_epi32;
        swap32() = _mm256_shuffle_epi32::<0b10_11_00_01>;
        swap64() = _mm256_shuffle_epi32::<0b01_00_11_10>;
        swap_lanes() = _mm256_permute4x64_epi64::<0b01_00_11_10>;
        reverse32() = _mm256_shuffle_epi32::<0b00_01_10_11>;
        /// Swaps the middle 64-bit elements, which puts the result of a pack in order.
        in_order() = _mm256_permute4x64_epi64::<0b11_01_10_00>;
        /// The high lane of this and the low lane of the next.
        straddle(next) = _mm256_permute2x128_si256::<0x21>;
        /// The low lanes of both.
        join(high) = _mm256_permute2x128_si256::<0x20>;
    }

    shifts! {
        shl16 = _mm256_sll_epi16;
        shr16 = _mm256_sra_epi16;
        shr_u16 = _mm256_srl_epi16;
        shl32 = _mm256_sll_epi32;
        shr32 = _mm256_sra_epi32;
    }

    #[inline(always)]
    pub fn splat8(value: i8) -> Self {
        Self(vectorised!(_mm256_set1_epi8(value)))
    }

    #[inline(always)]
    pub fn splat16(value: i16) -> Self {
        Self(vectorised!(_mm256_set1_epi16(value)))
    }

    #[inline(always)]
    pub fn splat32(value: i32) -> Self {
        Self(vectorised!(_mm256_set1_epi32(value)))
    }

    /// The first 64 bits, repeated.
    #[inline(always)]
    pub fn repeat64(self) -> Self {
        Self(vectorised!(_mm256_broadcastq_epi64(self.low())))
    }

    #[inline(always)]
    pub fn from32(first: i32) -> Self {
        Self::from128(vectorised!(_mm_cvtsi32_si128(first)))
    }

    #[inline(always)]
    pub fn from64(first: i64) -> Self {
        Self::from128(vectorised!(_mm_cvtsi64_si128(first)))
    }

    #[inline(always)]
    pub fn from128(low: __m128i) -> Self {
        Self(vectorised!(_mm256_zextsi128_si256(low)))
    }

    #[inline(always)]
    pub fn low(self) -> __m128i {
        vectorised!(_mm256_castsi256_si128(self.0))
    }

    /// The low lane's unsigned bytes as words.
    #[inline(always)]
    pub fn widen_u8(self) -> Self {
        Self(vectorised!(_mm256_cvtepu8_epi16(self.low())))
    }

    /// The low lane's signed bytes as words.
    #[inline(always)]
    pub fn widen8(self) -> Self {
        Self(vectorised!(_mm256_cvtepi8_epi16(self.low())))
    }

    /// Interleaves elements of `bits` bits within each lane, giving the first halves and the second halves.
    #[inline(always)]
    pub fn zip(self, other: Self, bits: usize) -> [Self; 2] {
        let (a, b) = (self.0, other.0);
        let (first, second) = vectorised!(match bits {
            8 => (_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)),
            16 => (_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)),
            32 => (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)),
            64 => (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)),
            _ => (_mm256_permute2x128_si256::<0x20>(a, b), _mm256_permute2x128_si256::<0x31>(a, b)),
        });
        [Self(first), Self(second)]
    }

    /// Within each lane, the even 32-bit elements of both, and the odd ones.
    #[inline(always)]
    pub fn unzip32(self, other: Self) -> [Self; 2] {
        let (a, b) = (bytemuck::cast(self), bytemuck::cast(other));
        vectorised!([Self::of(_mm256_shuffle_ps::<0x88>(a, b)), Self::of(_mm256_shuffle_ps::<0xdd>(a, b))])
    }

    /// Within each lane, the eight words that start `count` words into this and run on into the next.
    #[inline(always)]
    pub fn slide16(self, next: Self, count: usize) -> Self {
        Self(vectorised!(match count {
            0 => self.0,
            1 => _mm256_alignr_epi8::<2>(next.0, self.0),
            2 => _mm256_alignr_epi8::<4>(next.0, self.0),
            3 => _mm256_alignr_epi8::<6>(next.0, self.0),
            4 => _mm256_alignr_epi8::<8>(next.0, self.0),
            5 => _mm256_alignr_epi8::<10>(next.0, self.0),
            6 => _mm256_alignr_epi8::<12>(next.0, self.0),
            _ => _mm256_alignr_epi8::<14>(next.0, self.0),
        }))
    }

    /// Adds [`Self::sad8`] to running sums, which only [`Self::total_sads`] can read. They never saturate, but the
    /// compiler cannot regroup saturating sums, which would run it out of registers.
    #[inline(always)]
    pub fn add_sad8(self, a: Self, b: Self) -> Self {
        Self(vectorised!(_mm256_adds_epu16(self.0, a.sad8(b).0)))
    }

    /// The four running sums of this and of the other in turn, as 32-bit elements.
    #[inline(always)]
    pub fn total_sads(self, other: Self) -> Self {
        self.or(Self(vectorised!(_mm256_slli_epi64::<32>(other.0))))
    }

    /// In each lane, eight words: the SADs of the eight bytes of `source` against those that start at byte 0 to 7.
    #[inline(always)]
    pub fn sliding_sads(self, source: i64) -> Self {
        vectorised!({
            let source = _mm256_set1_epi64x(source);
            Self(_mm256_mpsadbw_epu8::<0>(self.0, source)).add16(Self(_mm256_mpsadbw_epu8::<0b101_101>(self.0, source)))
        })
    }

    /// The least word of the low lane, and its first place.
    #[inline(always)]
    pub fn least_u16(self) -> (u32, u32) {
        let both = vectorised!(_mm_cvtsi128_si32(_mm_minpos_epu16(self.low()))) as u32;
        (both & 0xffff, both >> 16)
    }

    /// The top bit of each byte.
    #[inline(always)]
    pub fn mask8(self) -> u32 {
        vectorised!(_mm256_movemask_epi8(self.0)) as u32
    }

    /// The top bit of each 64-bit element.
    #[inline(always)]
    pub fn mask64(self) -> u32 {
        vectorised!(_mm256_movemask_pd(bytemuck::cast(self))) as u32
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        vectorised!(_mm256_testz_si256(self.0, self.0)) != 0
    }

    #[inline(always)]
    pub fn first32(self) -> u32 {
        vectorised!(_mm256_cvtsi256_si32(self.0)) as u32
    }
}
