//! The inter predictions of a CTU's trials.
//!
//! Blocks of every size keep trying the same few motions, so each motion's samples are interpolated once.

use hevc_me_dsp::{Rect, Sample, View};

use super::tiles::{MotionKey, TileTable};
use crate::decide::Picture;
use crate::model::geometry::{Shape, Square};
use crate::model::unit::Motion;
use crate::standard::inter::{CtuSamples, Interpolator};

const SLOTS: usize = 64;

/// The predictions made in the current CTU.
pub(super) struct Predictions<S> {
    pub interpolator: Interpolator,
    /// Of luma, and of chroma.
    held: [TileTable<SLOTS>; 2],
    /// The last one is where the parts of a unit are put together.
    slots: Vec<CtuSamples<S>>,
}

impl<S: Sample> Predictions<S> {
    pub fn new() -> Self {
        Self {
            interpolator: Interpolator::new(),
            held: [TileTable::new(), TileTable::new()],
            slots: vec![CtuSamples::new(); SLOTS + 1],
        }
    }

    pub fn forget(&mut self) {
        self.held = [TileTable::new(), TileTable::new()];
    }

    /// Makes sure that a slot holds the prediction of `block`, and returns the slot.
    #[inline]
    fn fill(&mut self, picture: &Picture<S>, motion: Motion, block: Rect, with_chroma: bool) -> usize {
        let key = MotionKey::of(motion);
        let (slot, has_luma) = self.held[0].enter(key, block);
        if !has_luma {
            picture.predict(&mut self.interpolator, motion, 0, block, self.slots[slot].view_mut(0, block));
        }
        if with_chroma && !self.held[1].enter(key, block).1 {
            for plane in 1..3 {
                picture.predict(&mut self.interpolator, motion, plane, block, self.slots[slot].view_mut(plane, block));
            }
        }
        slot
    }

    pub fn luma(&mut self, picture: &Picture<S>, motion: Motion, block: Rect) -> View<'_, S> {
        let slot = self.fill(picture, motion, block, false);
        self.slots[slot].view(0, block)
    }

    /// All planes of an inter unit.
    pub fn unit(&mut self, picture: &Picture<S>, square: Square, shape: Shape, motions: [Motion; 2]) -> &CtuSamples<S> {
        if shape == Shape::Whole {
            let slot = self.fill(picture, motions[0], square.rect(), true);
            return &self.slots[slot];
        }
        for (index, motion) in motions.into_iter().enumerate() {
            let block = shape.part(square, index);
            let slot = self.fill(picture, motion, block, true);
            let (slots, whole) = self.slots.split_at_mut(SLOTS);
            for plane in 0..3 {
                picture.kernels.copy(whole[0].view_mut(plane, block), slots[slot].view(plane, block));
            }
        }
        &self.slots[SLOTS]
    }
}
