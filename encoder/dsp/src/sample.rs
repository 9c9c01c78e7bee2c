//! The two sample types: `u8` for 8-bit video and `u16` for 10-bit video.

use crate::{Kernels, Simd};

/// One luma or chroma sample.
pub trait Sample: bytemuck::Pod + Default + Eq + Ord + Into<i32> + std::fmt::Debug + Send + Sync {
    /// Bits in a sample.
    const DEPTH: u32;
    /// The largest legal value.
    const MAX: i32 = (1 << Self::DEPTH) - 1;

    /// Clip1 of H.265 5.8.
    fn clip(value: i32) -> Self;

    /// The kernel table for an instruction set.
    fn kernels(simd: Simd) -> &'static dyn Kernels<Self>;
}

impl Sample for u8 {
    const DEPTH: u32 = 8;

    #[inline]
    fn clip(value: i32) -> Self {
        value.clamp(0, <Self as Sample>::MAX) as Self
    }

    fn kernels(simd: Simd) -> &'static dyn Kernels<Self> {
        simd.table()
    }
}

impl Sample for u16 {
    const DEPTH: u32 = 10;

    #[inline]
    fn clip(value: i32) -> Self {
        value.clamp(0, <Self as Sample>::MAX) as Self
    }

    fn kernels(simd: Simd) -> &'static dyn Kernels<Self> {
        simd.table()
    }
}
