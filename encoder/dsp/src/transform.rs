//! The core transforms (H.265 8.6.4.2), 4x4 to 32x32.

/// Which transform a block takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transform {
    /// The DCT of the block's size.
    Dct,
    /// The 4x4 DST of intra luma.
    Dst,
}

/// The top-left part of a block that holds all of its non-zero coefficients.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// One more than the last column in use.
    pub columns: usize,
    /// One more than the last row in use.
    pub rows: usize,
}
