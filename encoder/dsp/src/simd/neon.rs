//! The register as two of NEON's, one to a lane. Each operation does what its namesake in `avx2.rs` does.

use std::arch::aarch64::*;

use bytemuck::{Pod, Zeroable, cast};

pub(super) fn is_present() -> bool {
    std::arch::is_aarch64_feature_detected!("neon")
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub(super) struct V([uint8x16_t; 2]);

/// Operations that treat each lane alone. A lane is taken as whatever type the expression needs.
macro_rules! lanewise {
    ($($name:ident($this:ident $(, $other:ident)?) = $body:expr;)*) => {$(
        #[inline(always)]
        pub fn $name(self $(, $other: Self)?) -> Self {
            #[inline(always)]
            fn on_lane($this: uint8x16_t $(, $other: uint8x16_t)?) -> uint8x16_t {
                let $this = cast($this);
                $(let $other = cast($other);)?
                cast(vectorised!($body))
            }
            Self([on_lane(self.0[0] $(, $other.0[0])?), on_lane(self.0[1] $(, $other.0[1])?)])
        }
    )*};
}

/// A negative count shifts right.
macro_rules! shifts {
    ($($name:ident($count:ident) = $shift:ident($counts:expr);)*) => {$(
        #[inline(always)]
        pub fn $name(self, $count: u32) -> Self {
            let counts = vectorised!($counts);
            vectorised!(Self([cast($shift(cast(self.0[0]), counts)), cast($shift(cast(self.0[1]), counts))]))
        }
    )*};
}

impl V {
    lanewise! {
        and(a, b) = vandq_u8(a, b);
        or(a, b) = vorrq_u8(a, b);
        clears(a, b) = vbicq_u8(b, a);
        xor(a, b) = veorq_u8(a, b);
        add8(a, b) = vaddq_u8(a, b);
        add16(a, b) = vaddq_s16(a, b);
        add32(a, b) = vaddq_s32(a, b);
        sub8(a, b) = vsubq_u8(a, b);
        sub16(a, b) = vsubq_s16(a, b);
        sub32(a, b) = vsubq_s32(a, b);
        saturating_add8(a, b) = vqaddq_s8(a, b);
        saturating_add16(a, b) = vqaddq_s16(a, b);
        saturating_sub_u16(a, b) = vqsubq_u16(a, b);
        abs16(a) = vabsq_s16(a);
        min_u8(a, b) = vminq_u8(a, b);
        min16(a, b) = vminq_s16(a, b);
        max16(a, b) = vmaxq_s16(a, b);
        max_u16(a, b) = vmaxq_u16(a, b);
        mean_u8(a, b) = vrhaddq_u8(a, b);
        mean_u16(a, b) = vrhaddq_u16(a, b);
        sign16(a, b) = vmulq_s16(a, vmaxq_s16(vminq_s16(b, vdupq_n_s16(1)), vdupq_n_s16(-1)));
        mul16(a, b) = vmulq_s16(a, b);
        mul_high_u16(a, b) =
            vuzp2q_u16(cast(vmull_u16(vget_low_u16(a), vget_low_u16(b))), cast(vmull_high_u16(a, b)));
        mul_q15(a, b) = vqrdmulhq_s16(a, b);
        dot8(a, b) = vqaddq_s16(
            vmulq_s16(cast(vandq_u16(a, vdupq_n_u16(255))), vshrq_n_s16::<8>(vshlq_n_s16::<8>(b))),
            vmulq_s16(cast(vshrq_n_u16::<8>(a)), vshrq_n_s16::<8>(b)),
        );
        dot16(a, b) = vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
        sad8(a, b) = vpaddlq_u32(vpaddlq_u16(vpaddlq_u8(vabdq_u8(a, b))));
        distance8(a, b) = vabdq_u8(a, b);
        add_byte_pairs(a, b) = vpadalq_u8(a, b);
        total_sads(a, b) = vpaddlq_u16(vpaddq_u16(cast(vzip1q_u64(a, b)), cast(vzip2q_u64(a, b))));
        equal8(a, b) = vceqq_u8(a, b);
        equal16(a, b) = vceqq_u16(a, b);
        equal64(a, b) = vceqq_u64(a, b);
        greater8(a, b) = vcgtq_s8(a, b);
        greater16(a, b) = vcgtq_s16(a, b);
        alternate16(a, b) = vbslq_u32(vdupq_n_u32(0xffff), a, b);
        alternate64(a, b) = vcopyq_laneq_u64::<1, 1>(a, b);
        pack_u8(a, b) = vqmovun_high_s16(vqmovun_s16(a), b);
        pack8(a, b) = vqmovn_high_s16(vqmovn_s16(a), b);
        pack16(a, b) = vqmovn_high_s32(vqmovn_s32(a), b);
        shuffle8(a, b) = vqtbl1q_u8(a, vandq_u8(b, vdupq_n_u8(0x8f)));
        swap32(a) = vrev64q_u32(a);
        swap64(a) = vextq_u64::<1>(a, a);
        first_bytes(a, b) = vzip1q_u8(a, b);
        last_bytes(a, b) = vzip2q_u8(a, b);
        first_words(a, b) = vzip1q_u16(a, b);
        last_words(a, b) = vzip2q_u16(a, b);
        first_32s(a, b) = vzip1q_u32(a, b);
        last_32s(a, b) = vzip2q_u32(a, b);
        first_64s(a, b) = vzip1q_u64(a, b);
        last_64s(a, b) = vzip2q_u64(a, b);
        even_32s(a, b) = vuzp1q_u32(a, b);
        odd_32s(a, b) = vuzp2q_u32(a, b);
    }

    shifts! {
        shl16(count) = vshlq_s16(vdupq_n_s16(count as i16));
        shr16(count) = vshlq_s16(vdupq_n_s16(-(count as i16)));
        shr_u16(count) = vshlq_u16(vdupq_n_s16(-(count as i16)));
        shl32(count) = vshlq_s32(vdupq_n_s32(count as i32));
        shr32(count) = vshlq_s32(vdupq_n_s32(-(count as i32)));
    }

    #[inline(always)]
    pub fn permute32(self, indices: Self) -> Self {
        let table = uint8x16x2_t(self.0[0], self.0[1]);
        Self(indices.0.map(|indices| {
            vectorised!({
                let within = vandq_u32(cast(indices), vdupq_n_u32(7));
                vqtbl2q_u8(table, cast(vmlaq_n_u32(vdupq_n_u32(0x0302_0100), within, 0x0404_0404)))
            })
        }))
    }

    #[inline(always)]
    pub fn swap_lanes(self) -> Self {
        self.straddle(self)
    }

    #[inline(always)]
    pub fn reverse32(self) -> Self {
        self.swap32().swap64()
    }

    #[inline(always)]
    pub fn in_order(self) -> Self {
        self.first_64s(self.swap_lanes()).join(self.last_64s(self.swap_lanes()))
    }

    #[inline(always)]
    pub fn straddle(self, next: Self) -> Self {
        Self([self.0[1], next.0[0]])
    }

    #[inline(always)]
    pub fn join(self, high: Self) -> Self {
        Self([self.0[0], high.0[0]])
    }

    #[inline(always)]
    pub fn splat8(value: i8) -> Self {
        Self([cast(vectorised!(vdupq_n_s8(value))); 2])
    }

    #[inline(always)]
    pub fn splat16(value: i16) -> Self {
        Self([cast(vectorised!(vdupq_n_s16(value))); 2])
    }

    #[inline(always)]
    pub fn splat32(value: i32) -> Self {
        Self([cast(vectorised!(vdupq_n_s32(value))); 2])
    }

    #[inline(always)]
    pub fn repeat64(self) -> Self {
        Self([self.first_64s(self).low(); 2])
    }

    #[inline(always)]
    pub fn from32(first: i32) -> Self {
        Self::from128(cast(vectorised!(vsetq_lane_s32::<0>(first, vdupq_n_s32(0)))))
    }

    #[inline(always)]
    pub fn from64(first: i64) -> Self {
        Self::from128(cast(vectorised!(vsetq_lane_s64::<0>(first, vdupq_n_s64(0)))))
    }

    #[inline(always)]
    pub fn from128(low: uint8x16_t) -> Self {
        Self([low, Self::ZERO.low()])
    }

    #[inline(always)]
    pub fn low(self) -> uint8x16_t {
        self.0[0]
    }

    #[inline(always)]
    pub fn widen_u8(self) -> Self {
        vectorised!(Self([cast(vmovl_u8(vget_low_u8(self.low()))), cast(vmovl_high_u8(self.low()))]))
    }

    #[inline(always)]
    pub fn widen8(self) -> Self {
        let bytes = cast(self.low());
        vectorised!(Self([cast(vmovl_s8(vget_low_s8(bytes))), cast(vmovl_high_s8(bytes))]))
    }

    #[inline(always)]
    pub fn zip(self, other: Self, bits: usize) -> [Self; 2] {
        match bits {
            8 => [self.first_bytes(other), self.last_bytes(other)],
            16 => [self.first_words(other), self.last_words(other)],
            32 => [self.first_32s(other), self.last_32s(other)],
            64 => [self.first_64s(other), self.last_64s(other)],
            _ => [self.join(other), Self([self.0[1], other.0[1]])],
        }
    }

    #[inline(always)]
    pub fn unzip32(self, other: Self) -> [Self; 2] {
        [self.even_32s(other), self.odd_32s(other)]
    }

    #[inline(always)]
    pub fn slide16(self, next: Self, count: usize) -> Self {
        #[inline(always)]
        fn slide(a: uint8x16_t, b: uint8x16_t, count: usize) -> uint8x16_t {
            vectorised!(match count {
                0 => a,
                1 => vextq_u8::<2>(a, b),
                2 => vextq_u8::<4>(a, b),
                3 => vextq_u8::<6>(a, b),
                4 => vextq_u8::<8>(a, b),
                5 => vextq_u8::<10>(a, b),
                6 => vextq_u8::<12>(a, b),
                _ => vextq_u8::<14>(a, b),
            })
        }
        Self([slide(self.0[0], next.0[0], count), slide(self.0[1], next.0[1], count)])
    }

    #[inline(always)]
    pub fn add_sad8(self, a: Self, b: Self) -> Self {
        self.add_byte_pairs(a.distance8(b))
    }

    #[inline(always)]
    pub fn sliding_sads(self, source: i64) -> Self {
        Self(self.0.map(|mut samples| {
            vectorised!({
                let mut sums = vdupq_n_u16(0);
                for byte in source.to_le_bytes() {
                    sums = vabal_u8(sums, vget_low_u8(samples), vdup_n_u8(byte));
                    samples = vextq_u8::<1>(samples, samples);
                }
                cast(sums)
            })
        }))
    }

    #[inline(always)]
    pub fn least_u16(self) -> (u32, u32) {
        let least = vectorised!(vminvq_u16(cast(self.low())));
        (least.into(), self.equal16(Self::splat16(least as i16)).mask8().trailing_zeros() / 2)
    }

    #[inline(always)]
    pub fn mask8(self) -> u32 {
        let [low, high] = Self::ZERO.greater8(self).and(cast([[1u8, 2, 4, 8, 16, 32, 64, 128]; 4])).0;
        vectorised!({
            let pairs = vpaddq_u8(low, high);
            let fours = vpaddq_u8(pairs, pairs);
            vgetq_lane_u32::<0>(cast(vpaddq_u8(fours, fours)))
        })
    }

    #[inline(always)]
    pub fn mask64(self) -> u32 {
        cast::<Self, [u64; 4]>(self).into_iter().rev().fold(0, |mask, element| mask << 1 | (element >> 63) as u32)
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        vectorised!(vmaxvq_u32(cast(vorrq_u8(self.0[0], self.0[1])))) == 0
    }

    #[inline(always)]
    pub fn first32(self) -> u32 {
        vectorised!(vgetq_lane_u32::<0>(cast(self.low())))
    }
}
