//! What the search advises the coder to try.

use hevc_me_dsp::{Mv, Recycled};
use hevc_me_gpu::partition::Half;
use hevc_me_gpu::{CtuHints, CtuMatches, Match, SquareHint};

/// The search's findings for one picture. CTUs and squares are numbered as in [`crate::partition`].
///
/// Distortions carry no vector cost. Vectors may point anywhere, so clamp them before use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hints {
    pub(crate) matches: Vec<Vec<CtuMatches>>,
    pub(crate) squares: Recycled<CtuHints>,
    /// The CPU skips halves that nobody reads; hiding the GPU's keeps the backends equal.
    pub(crate) rectangles: bool,
}

impl Hints {
    /// The quarter-pel, bi-prediction and intra hints of a square.
    #[inline]
    pub fn square(&self, ctu: usize, square: usize) -> SquareHint {
        self.squares[ctu][square].unpack()
    }

    /// The hints of every square of each CTU, as the kernels lay them out.
    pub fn packed(&self) -> &Recycled<CtuHints> {
        &self.squares
    }

    /// A square's best whole-pel vector in one reference, and its SAD.
    #[inline]
    pub fn whole_pel(&self, ctu: usize, reference: usize, square: usize) -> (Mv, u32) {
        let Match { mv, sad } = self.matches[reference][ctu][square];
        (mv, sad)
    }

    /// Frees the whole-pel vectors, unless the job asked for rectangles. [`Hints::whole_pel`] must not be called after.
    pub fn shrink(&mut self) {
        if !self.rectangles {
            self.matches = Vec::new();
        }
    }

    /// [`Hints::whole_pel`] for one half of a square from 0 to 20. The SAD is `u32::MAX` unless the job asked for rectangles.
    #[inline]
    pub fn half(&self, ctu: usize, reference: usize, square: usize, half: Half) -> (Mv, u32) {
        if self.rectangles { self.whole_pel(ctu, reference, half.of(square)) } else { (Mv::ZERO, u32::MAX) }
    }
}
