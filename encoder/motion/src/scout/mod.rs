//! The scout: coarse, smooth motion of a whole picture, found down the pyramid.

mod passes;
mod received;
mod satds;

use hevc_me_dsp::matching::BLOCK;
use hevc_me_dsp::{Plane, QpelMv, Rect};

pub use self::satds::{MeasuredSatds, Satds};
use crate::SearchPicture;

/// A block that the edge cuts is moved inside, since padding does not move with the scene.
#[inline(always)]
fn block_at(level: &Plane<u8>, column: usize, row: usize) -> Rect {
    let start = |index: usize, side: usize| (index * BLOCK).min(side.saturating_sub(BLOCK)) as i32;
    Rect::square(start(column, level.width()), start(row, level.height()), BLOCK)
}

/// A vector for each 8x8 block of one pyramid level.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CoarseField {
    level: u32,
    columns: usize,
    vectors: Vec<QpelMv>,
    sads: Vec<u16>,
}

impl CoarseField {
    /// The pyramid level. A block covers `8 << level` samples of the picture each way.
    pub fn level(&self) -> u32 {
        self.level
    }

    /// Blocks across.
    #[inline]
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Blocks down.
    #[inline]
    pub fn rows(&self) -> usize {
        self.vectors.len() / self.columns
    }

    /// A block's vector in the full-size picture. Shifted right by the level, it is exact in quarters of that level.
    #[inline]
    pub fn vector(&self, column: usize, row: usize) -> QpelMv {
        self.vectors[row * self.columns + column]
    }

    /// Each block's [`CoarseField::vector`], in raster order.
    pub fn vectors(&self) -> &[QpelMv] {
        &self.vectors
    }

    /// The SAD of the block's 64 samples against their bilinear prediction.
    #[inline]
    pub fn sad(&self, column: usize, row: usize) -> u32 {
        self.sads[row * self.columns + column].into()
    }

    /// Each block's [`CoarseField::sad`], in raster order.
    pub fn sads(&self) -> &[u16] {
        &self.sads
    }

    /// The field with each vector times `factor` 256ths, for a reference at another distance. The SADs stay.
    pub fn stretched(&self, factor: i32) -> Self {
        Self { vectors: self.vectors.iter().map(|mv| mv.stretched(factor)).collect(), sads: self.sads.clone(), ..*self }
    }

    /// The vector at a luma position, or the nearest one for a position past the edge.
    #[inline]
    pub fn at(&self, x: usize, y: usize) -> QpelMv {
        let column = ((x / BLOCK) >> self.level).min(self.columns - 1);
        let index = ((y / BLOCK) >> self.level) * self.columns + column;
        *self.vectors.get(index).unwrap_or(&self.vectors[self.vectors.len() - self.columns + column])
    }
}

/// Finds where each block of `current` lies in `reference`, to a quarter of a sample of `finest_level` (1 to 3).
/// It reaches over 500 samples each way.
pub fn scout(current: &SearchPicture, reference: &SearchPicture, finest_level: u32) -> CoarseField {
    current.simd().match_blocks(passes::Scout { current, reference, finest_level })
}
