//! The samples of a picture: as they come in, while a row is coded, and as a decoder holds them.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use hevc_me_dsp::{Plane, QpelMv, Rect, Recycler, Sample, Simd, View, ViewMut};
use hevc_me_motion::SearchPicture;

use super::geometry::{CTU_SIZE, CodedSize, in_plane};
use super::slice::Slice;
use super::unit::Motion;

/// Holds the 71-sample window of a whole CTU, so a block further out reads the same as one inside the padding.
pub(crate) const REFERENCE_PADDING: usize = 80;

/// Lets the denoiser's blocks and their filter taps run over the edge.
const SOURCE_PADDING: usize = 32;

/// Y, Cb and Cr.
pub(crate) struct Planes<S>(pub [Plane<S>; 3]);

impl<S: Sample> Planes<S> {
    pub fn new(home: &Recycler, size: CodedSize, padding: usize) -> Self {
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
    /// Has `write` set a frame of the `shown` size, plane by plane and some rows at a time. Its last column and row repeat up to the
    /// coded size and into the padding. Also gives the frame as the search sees it.
    pub fn filled<E>(
        simd: Simd,
        home: &Recycler,
        shown: [usize; 2],
        mut write: impl FnMut(&mut [S]) -> Result<(), E>,
    ) -> Result<(Self, SearchPicture), E> {
        let (luma, search) = SearchPicture::filling(simd, home, shown, SOURCE_PADDING, &mut write)?;
        let mut chroma = || {
            let mut plane = Plane::new_in(home, luma.width() / 2, luma.height() / 2, SOURCE_PADDING / 2);
            plane.fill(shown.map(|side| side / 2), &mut write, |_| {}).map(|()| Arc::new(plane))
        };
        let (cb, cr) = (chroma()?, chroma()?);
        Ok((Self([luma, cb, cr]), search))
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
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(4))]
pub(crate) struct StoredMotion {
    pub mv: [QpelMv; 2],
    /// Its picture's order count less the reference's; zero for an unused list.
    pub distance: [i16; 2],
}

impl StoredMotion {
    #[inline]
    pub fn new(slice: &Slice, motion: Motion) -> Self {
        let distance = [0, 1].map(|list| motion.get(list).map_or(0, |(index, _)| slice.distances[list][index] as i16));
        Self { mv: motion.mv, distance }
    }
}

/// A picture as a decoder holds it.
pub(crate) struct Decoded<S> {
    pub planes: Planes<S>,
    /// In raster order; empty for an intra picture.
    pub motion: Vec<StoredMotion>,
}

/// The unfiltered samples of a row of CTUs, with the line above in its padding.
pub(crate) struct Stripe<S> {
    pub planes: Planes<S>,
    /// Its first luma row in the picture.
    pub top: i32,
}

impl<S: Sample> Stripe<S> {
    pub fn new_planes(home: &Recycler, size: CodedSize) -> Planes<S> {
        Planes::new(home, CodedSize { width: size.width, height: CTU_SIZE }, 2)
    }

    /// What a plane has of a luma rectangle of the picture.
    #[inline]
    pub fn view(&self, plane: usize, luma: Rect) -> View<'_, S> {
        self.planes.view(plane, luma.moved(0, -self.top))
    }

    #[inline]
    pub fn view_mut(&mut self, plane: usize, luma: Rect) -> ViewMut<'_, S> {
        self.planes[plane].view_mut(in_plane(luma.moved(0, -self.top), plane))
    }
}
