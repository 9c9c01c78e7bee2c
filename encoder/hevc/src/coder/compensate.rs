//! Motion-compensated prediction (H.265 8.5.3.3), remembered within a CTU.
//!
//! Blocks of every size keep trying the same few motions, so each motion's samples are interpolated once.

use hevc_me_dsp::inter::{Weight, chroma_window, luma_window};
use hevc_me_dsp::{QpelMv, Rect, Sample, View, ViewMut};

use crate::geometry::{CTU_SIZE, Shape, Square, in_plane, within_ctu};
use crate::picture::{Picture, Reference, clamped_window};
use crate::unit::{InterPart, Motion};

const LUMA_SAMPLES: usize = CTU_SIZE * CTU_SIZE;
const SLOTS: usize = 32;

/// Room for the three planes of a CTU. Blocks are addressed by their luma rectangle in the picture.
#[derive(Clone)]
#[repr(align(64))]
pub(super) struct CtuSamples<S>([S; LUMA_SAMPLES * 3 / 2 + 64]);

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

/// Interpolates predictions.
pub(super) struct Interpolator {
    wide: [CtuSamples<i16>; 2],
}

impl Interpolator {
    /// Predicts one plane of the luma rectangle `block`.
    #[inline]
    pub fn predict<S: Sample>(
        &mut self,
        picture: &Picture<S>,
        motion: Motion,
        plane: usize,
        block: Rect,
        target: ViewMut<S>,
    ) {
        let kernels = picture.kernels;
        let side = |list: usize| motion.get(list).map(|(index, mv)| (&picture.lists[list][index], mv));
        let weight = |reference: &Reference<S>| reference.weights.map_or(Weight::IDENTITY, |weights| weights[plane]);
        let window = |mv: QpelMv| {
            if plane == 0 { luma_window(block, mv) } else { chroma_window(block.halved(), mv) }
        };
        let corner = Rect { x: 0, y: 0, ..block };
        let widen = |wide: &mut CtuSamples<i16>, (reference, mv): (&Reference<S>, QpelMv)| {
            let (rect, phase) = window(mv);
            let (target, samples) =
                (wide.view_mut(plane, corner), clamped_window(&reference.decoded.planes[plane], rect));
            if plane == 0 {
                kernels.interpolate_luma(target, samples, phase);
            } else {
                kernels.interpolate_chroma(target, samples, phase);
            }
        };
        let [first, second] = &mut self.wide;
        match (side(0), side(1)) {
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
                let samples = clamped_window(&reference.decoded.planes[plane], rect);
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

/// What a slot holds: a motion, and the 8x8 blocks of the CTU that are predicted with it, in luma and in chroma.
#[derive(Clone, Copy)]
struct Held {
    motion: Motion,
    blocks: [u64; 2],
}

const EMPTY: Held = Held { motion: Motion::NONE, blocks: [0; 2] };

/// The predictions made in the current CTU.
pub(super) struct Predictions<S> {
    pub interpolator: Interpolator,
    held: [Held; SLOTS],
    /// The last one is where the parts of a unit are put together.
    slots: Vec<CtuSamples<S>>,
}

impl<S: Sample> Predictions<S> {
    pub fn new() -> Self {
        let interpolator = Interpolator { wide: [CtuSamples::new(), CtuSamples::new()] };
        Self { interpolator, held: [EMPTY; SLOTS], slots: vec![CtuSamples::new(); SLOTS + 1] }
    }

    pub fn forget(&mut self) {
        self.held = [EMPTY; SLOTS];
    }

    /// Makes sure that a slot holds the prediction of `block`, and returns the slot.
    #[inline]
    fn fill(&mut self, picture: &Picture<S>, motion: Motion, block: Rect, with_chroma: bool) -> usize {
        let key = bytemuck::cast::<_, u64>(motion.mv)
            .wrapping_add(u64::from(bytemuck::cast::<_, u16>(motion.reference)) << 9);
        let slot = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2())) as usize;
        let held = &mut self.held[slot];
        if held.motion != motion {
            *held = Held { motion, ..EMPTY };
        }
        let local = within_ctu(block);
        let lines = 0x0101_0101_0101_0101_u64 >> (CTU_SIZE - block.height) << local.y;
        let wanted = lines * (((1 << (block.width / 8)) - 1) << (local.x / 8));
        if wanted & !held.blocks[0] != 0 {
            held.blocks[0] |= wanted;
            self.interpolator.predict(picture, motion, 0, block, self.slots[slot].view_mut(0, block));
        }
        if with_chroma && wanted & !held.blocks[1] != 0 {
            held.blocks[1] |= wanted;
            for plane in 1..3 {
                self.interpolator.predict(picture, motion, plane, block, self.slots[slot].view_mut(plane, block));
            }
        }
        slot
    }

    pub fn luma(&mut self, picture: &Picture<S>, motion: Motion, block: Rect) -> View<'_, S> {
        let slot = self.fill(picture, motion, block, false);
        self.slots[slot].view(0, block)
    }

    /// All planes of an inter unit.
    pub fn unit(
        &mut self,
        picture: &Picture<S>,
        square: Square,
        shape: Shape,
        parts: &[InterPart; 2],
    ) -> &CtuSamples<S> {
        if shape == Shape::Whole {
            let slot = self.fill(picture, parts[0].motion, square.rect(), true);
            return &self.slots[slot];
        }
        for (index, part) in parts.iter().enumerate() {
            let block = shape.part(square, index);
            let slot = self.fill(picture, part.motion, block, true);
            let (slots, whole) = self.slots.split_at_mut(SLOTS);
            for plane in 0..3 {
                picture.kernels.copy(whole[0].view_mut(plane, block), slots[slot].view(plane, block));
            }
        }
        &self.slots[SLOTS]
    }
}
