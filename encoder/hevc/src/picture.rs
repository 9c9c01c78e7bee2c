//! The samples of a picture, and everything that coding one picture reads.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use hevc_me_dsp::inter::Weight;
use hevc_me_dsp::{Kernels, Plane, QpelMv, Rect, Recycler, Sample, View};
use hevc_me_motion::{CoarseField, Hints};

use crate::geometry::{CodedSize, Square, in_plane};
use crate::lookahead::Forecast;
use crate::qp::QpMap;
use crate::sequence::Sequence;
use crate::syntax::slice::Slice;

/// Holds the 71-sample window of a whole CTU, so a block further out reads the same as one inside the padding.
pub(crate) const REFERENCE_PADDING: usize = 80;

/// Y, Cb and Cr.
pub(crate) struct Planes<S>([Plane<S>; 3]);

impl<S: Sample> Planes<S> {
    pub fn new(home: &Recycler<S>, size: CodedSize, padding: usize) -> Self {
        Self([0, 1, 1].map(|shift| Plane::new_in(home, size.width >> shift, size.height >> shift, padding >> shift)))
    }

    /// What a plane has of a luma rectangle.
    #[inline]
    pub fn view(&self, plane: usize, luma: Rect) -> View<'_, S> {
        self.0[plane].view(in_plane(luma, plane))
    }

    pub fn views(&self, luma: Rect) -> [View<'_, S>; 3] {
        [0, 1, 2].map(|plane| self.view(plane, luma))
    }
}

impl<S> Index<usize> for Planes<S> {
    type Output = Plane<S>;

    #[inline]
    fn index(&self, plane: usize) -> &Plane<S> {
        &self.0[plane]
    }
}

impl<S> IndexMut<usize> for Planes<S> {
    #[inline]
    fn index_mut(&mut self, plane: usize) -> &mut Plane<S> {
        &mut self.0[plane]
    }
}

/// The Y, Cb and Cr that a picture is to look like. They never change, so the search can share the luma.
#[derive(Clone)]
pub(crate) struct SourcePlanes<S>([Arc<Plane<S>>; 3]);

impl<S: Sample> SourcePlanes<S> {
    /// Copies a frame, repeating its last column and row up to the coded size and into each plane's padding.
    pub fn new(home: &Recycler<S>, frame: [View<S>; 3], size: CodedSize, paddings: [usize; 3]) -> Self {
        Self(std::array::from_fn(|index| {
            let (view, shift) = (frame[index], usize::from(index > 0));
            Arc::new(Plane::extending(home, view, size.width >> shift, size.height >> shift, paddings[index]))
        }))
    }

    /// What a plane has of a luma rectangle.
    #[inline]
    pub fn view(&self, plane: usize, luma: Rect) -> View<'_, S> {
        self.0[plane].view(in_plane(luma, plane))
    }

    #[inline]
    pub fn plane(&self, plane: usize) -> &Arc<Plane<S>> {
        &self.0[plane]
    }
}

impl<S> From<Planes<S>> for SourcePlanes<S> {
    fn from(planes: Planes<S>) -> Self {
        Self(planes.0.map(Arc::new))
    }
}

/// An interpolation window at any distance from a padded plane, moved to where the padding has the same samples.
#[inline]
pub(crate) fn clamped_window<S: Sample>(plane: &Plane<S>, window: Rect) -> View<'_, S> {
    let x = window.x.max(-(window.width as i32)).min(plane.width() as i32);
    let y = window.y.max(-(window.height as i32)).min(plane.height() as i32);
    plane.view(Rect { x, y, ..window })
}

/// The motion that a 16x16 block leaves for temporal vector prediction.
#[derive(Clone, Copy, Default)]
pub(crate) struct StoredMotion {
    pub mv: [QpelMv; 2],
    /// Its picture's order count less the reference's; zero for an unused list.
    pub distance: [i16; 2],
}

/// A picture as a decoder holds it.
pub(crate) struct Decoded<S> {
    pub planes: Planes<S>,
    /// In raster order; empty for an intra picture.
    pub motion: Vec<StoredMotion>,
}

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
        let vectors = [a, b, c, d, square].map(|square| self.at(square.rect()));
        let [x, y] =
            [vectors.map(|mv| mv.x), vectors.map(|mv| mv.y)].map(|mut values| *values.select_nth_unstable(2).1);
        QpelMv::new(x, y)
    }
}

/// An entry of a reference picture list.
#[derive(Clone)]
pub(crate) struct Reference<S> {
    pub decoded: Arc<Decoded<S>>,
    /// The current picture's order count less this one's.
    pub distance: i32,
    pub weights: Option<[Weight; 3]>,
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
    pub qps: QpMap,
    pub forecast: Forecast,
    pub lists: [Vec<Reference<S>>; 2],
    pub searched: Vec<Searched>,
    /// What the exhaustive search found, by the order of `searched`. Without it the coder searches for itself.
    pub hints: Option<Hints>,
}
