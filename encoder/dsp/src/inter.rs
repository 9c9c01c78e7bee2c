//! Inter prediction: fractional sample interpolation and weighting (H.265 8.5.3.3).

use crate::{QpelMv, Rect};

/// Taken from each 14-bit interpolated sample, so that the largest still fits an `i16`.
pub const WIDE_BIAS: i32 = 1 << 13;
/// log2 of the denominator of [`Weight::scale`].
pub const WEIGHT_SHIFT: u32 = 6;

/// The fractional part of a vector: quarters for luma, eighths for chroma.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Phase {
    /// Horizontal.
    pub x: u8,
    /// Vertical.
    pub y: u8,
}

/// An explicit prediction weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Weight {
    /// The gain in 64ths, 0 to 127.
    pub scale: i16,
    /// The offset in 8-bit units, -128 to 127; kernels scale it to the sample depth.
    pub offset: i16,
}

impl Weight {
    /// The weight that changes nothing.
    pub const IDENTITY: Self = Self { scale: 1 << WEIGHT_SHIFT, offset: 0 };
}

/// The reference samples that the 8-tap filter reads to predict the luma `block`, and the filter's phase.
#[inline]
pub fn luma_window(block: Rect, mv: QpelMv) -> (Rect, Phase) {
    let (x, y) = (block.x + i32::from(mv.x >> 2), block.y + i32::from(mv.y >> 2));
    (Rect::new(x - 3, y - 3, block.width + 7, block.height + 7), Phase { x: mv.x as u8 & 3, y: mv.y as u8 & 3 })
}

/// The reference samples that the 4-tap filter reads to predict the chroma `block`, and the filter's phase.
#[inline]
pub fn chroma_window(block: Rect, mv: QpelMv) -> (Rect, Phase) {
    let (x, y) = (block.x + i32::from(mv.x >> 3), block.y + i32::from(mv.y >> 3));
    (Rect::new(x - 1, y - 1, block.width + 3, block.height + 3), Phase { x: mv.x as u8 & 7, y: mv.y as u8 & 7 })
}
