//! Motion-compensated prediction (H.265 8.5.3.3).

use std::sync::Arc;

use hevc_me_dsp::inter::{Weight, chroma_window, luma_window};
use hevc_me_dsp::{Kernels, QpelMv, Rect, Sample, View, ViewMut};

use crate::model::geometry::{CTU_SIZE, in_plane, within_ctu};
use crate::model::planes::{Decoded, Planes, clamped_window};
use crate::model::slice::Slice;
use crate::model::unit::Motion;

const LUMA_SAMPLES: usize = CTU_SIZE * CTU_SIZE;

/// The pictures of both reference lists.
pub(crate) type References<S> = [Vec<Arc<Decoded<S>>>; 2];

/// Room for the three planes of a CTU. Blocks are addressed by their luma rectangle in the picture.
#[derive(Clone)]
#[repr(align(64))]
pub(crate) struct CtuSamples<S>([S; LUMA_SAMPLES * 3 / 2 + 64]);

impl<S: Copy + Default> CtuSamples<S> {
    pub fn new() -> Self {
        Self([S::default(); _])
    }

    /// The block, its offset and its stride.
    #[inline]
    fn locate(plane: usize, luma: Rect) -> (Rect, usize, usize) {
        let rect = in_plane(within_ctu(luma), plane);
        let (start, stride) = if plane == 0 { (0, CTU_SIZE) } else { (LUMA_SAMPLES / 4 * (3 + plane), CTU_SIZE / 2) };
        (rect, start + rect.y as usize * stride + rect.x as usize, stride)
    }

    #[inline]
    pub fn view(&self, plane: usize, luma: Rect) -> View<'_, S> {
        let (rect, offset, stride) = Self::locate(plane, luma);
        View::new(&self.0[offset..], stride, rect.width, rect.height)
    }

    #[inline]
    pub fn view_mut(&mut self, plane: usize, luma: Rect) -> ViewMut<'_, S> {
        let (rect, offset, stride) = Self::locate(plane, luma);
        ViewMut::new(&mut self.0[offset..], stride, rect.width, rect.height)
    }
}

/// One entry of a reference list.
struct Reference<'a, S> {
    planes: &'a Planes<S>,
    distance: i32,
    weights: Option<[Weight; 3]>,
}

/// Interpolates predictions.
pub(crate) struct Interpolator {
    wide: [CtuSamples<i16>; 2],
}

impl Interpolator {
    pub fn new() -> Self {
        Self { wide: [CtuSamples::new(), CtuSamples::new()] }
    }

    /// Predicts one plane of the luma rectangle `block`.
    #[inline]
    pub fn predict<S: Sample>(
        &mut self,
        kernels: &dyn Kernels<S>,
        slice: &Slice,
        lists: &References<S>,
        motion: Motion,
        (plane, block): (usize, Rect),
        target: ViewMut<S>,
    ) {
        let side = |list: usize| {
            let (index, mv) = motion.get(list)?;
            let (distance, weights) = (slice.distances[list][index], slice.weights[list][index]);
            Some((Reference { planes: &lists[list][index].planes, distance, weights }, mv))
        };
        let weight = |reference: &Reference<S>| reference.weights.map_or(Weight::IDENTITY, |weights| weights[plane]);
        let window = |mv: QpelMv| {
            if plane == 0 { luma_window(block, mv) } else { chroma_window(block.halved(), mv) }
        };
        let corner = Rect { x: 0, y: 0, ..block };
        let widen = |wide: &mut CtuSamples<i16>, (reference, mv): (&Reference<S>, QpelMv)| {
            let (rect, phase) = window(mv);
            let (target, samples) = (wide.view_mut(plane, corner), clamped_window(&reference.planes[plane], rect));
            if plane == 0 {
                kernels.interpolate_luma(target, samples, phase);
            } else {
                kernels.interpolate_chroma(target, samples, phase);
            }
        };
        let [first, second] = &mut self.wide;
        let sides = [side(0), side(1)];
        let [past, future] = sides.each_ref().map(|side| side.as_ref().map(|(reference, mv)| (reference, *mv)));
        match (past, future) {
            // The mean of a prediction and itself is that prediction.
            (Some(a), Some(b)) if a.1 != b.1 || a.0.distance != b.0.distance || a.0.weights.is_some() => {
                widen(first, a);
                widen(second, b);
                let (first, second) = (first.view(plane, corner), second.view(plane, corner));
                match [weight(a.0), weight(b.0)] {
                    [Weight::IDENTITY, Weight::IDENTITY] => kernels.blend(target, first, second),
                    weights => kernels.blend_weighted_two(target, first, second, weights),
                }
            }
            (Some((reference, mv)), _) | (_, Some((reference, mv))) if reference.weights.is_some() => {
                widen(first, (reference, mv));
                kernels.blend_weighted_one(target, first.view(plane, corner), weight(reference));
            }
            (Some((reference, mv)), _) | (_, Some((reference, mv))) => {
                let (rect, phase) = window(mv);
                let samples = clamped_window(&reference.planes[plane], rect);
                if plane == 0 {
                    kernels.predict_luma(target, samples, phase);
                } else {
                    kernels.predict_chroma(target, samples, phase);
                }
            }
            (None, None) => unreachable!("an inter block has a reference"),
        }
    }
}
