//! Decides how pictures are coded. A coder takes a [`Picture`], and makes [`crate::model::unit::Decisions`].

pub(crate) mod cpu;
pub(crate) mod gpu;
mod pricing;

use std::sync::Arc;

use hevc_me_dsp::{Kernels, Mv, QpelMv, Rect, Sample, ViewMut};
use hevc_me_motion::{CoarseField, Hints};

use crate::lookahead::Forecast;
use crate::lookahead::denoise::Denoiser;
use crate::model::geometry::{CodedSize, Square};
use crate::model::planes::{SourcePlanes, StoredMotion};
use crate::model::qp::QpMap;
use crate::model::sequence::Sequence;
use crate::model::slice::Slice;
use crate::model::unit::{Motion, Residuals};
use crate::standard::inter::{Interpolator, References};
use crate::write::row::SliceData;

/// The scout's vectors to a reference, which are those to a nearer picture, stretched.
#[derive(Clone)]
pub(crate) struct Seeds {
    pub field: Arc<CoarseField>,
    /// In 256ths.
    pub stretch: i32,
}

impl Seeds {
    /// The vector at the centre of a block.
    #[inline]
    pub fn at(&self, block: Rect) -> QpelMv {
        self.field.at(block.x as usize + block.width / 2, block.y as usize + block.height / 2).stretched(self.stretch)
    }

    /// The median of the vectors in a square's quarters and at its centre.
    pub fn median(&self, square: Square) -> QpelMv {
        let [a, b, c, d] = square.children();
        QpelMv::median([a, b, c, d, square].map(|square| self.at(square.rect())))
    }

    /// Where each CTU's search window is centred.
    pub fn centres(&self, size: CodedSize) -> Vec<Mv> {
        size.ctus().map(|ctu| self.median(ctu).round()).collect()
    }
}

/// A reference that the motion search looks at, and its place in the lists.
#[derive(Clone)]
pub(crate) struct Searched {
    pub list: usize,
    pub index: usize,
    pub seeds: Seeds,
}

/// A picture that is ready to be coded.
#[derive(Clone)]
pub(crate) struct Picture<S: Sample> {
    pub sequence: Arc<Sequence>,
    pub kernels: &'static dyn Kernels<S>,
    pub slice: Slice,
    pub source: SourcePlanes<S>,
    /// What the GPU's coder has yet to do to the source. The CPU's is given one that is denoised.
    pub denoiser: Option<Arc<Denoiser<S>>>,
    pub qps: QpMap,
    pub forecast: Forecast,
    /// Empty until they are coded.
    pub lists: References<S>,
    pub searched: Vec<Searched>,
    /// What the exhaustive search found, by the order of `searched`. Without it the coder searches for itself.
    pub hints: Option<Arc<Hints>>,
}

impl<S: Sample> Picture<S> {
    /// Predicts one plane of the luma rectangle `block`.
    #[inline]
    fn predict(&self, with: &mut Interpolator, motion: Motion, plane: usize, block: Rect, target: ViewMut<S>) {
        with.predict(self.kernels, &self.slice, &self.lists, motion, (plane, block), target);
    }

    /// What the writer needs, for units whose levels are in `residuals`.
    #[inline]
    pub fn slice_data<'a>(&'a self, residuals: &'a Residuals) -> SliceData<'a> {
        SliceData { sequence: &self.sequence, slice: &self.slice, collocated: self.collocated_motion(), residuals }
    }

    /// The steps that are added to a coefficient in a block that has lost all its texture.
    #[inline]
    fn texture_lean(&self) -> f32 {
        self.sequence.texture_lean + self.sequence.grain_lean * self.forecast.scene.graininess
    }

    /// Whether the picture's final samples are wanted for more than prediction.
    pub fn is_shown(&self) -> bool {
        self.sequence.settings.picture_hash || self.sequence.settings.keep_reconstruction
    }

    /// The motion of the picture that gives temporal vector predictions.
    #[inline]
    pub fn collocated_motion(&self) -> &[StoredMotion] {
        self.slice.collocated_list.map_or(&[], |list| &self.lists[list][0].motion)
    }
}
