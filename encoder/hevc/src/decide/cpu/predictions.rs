//! The inter predictions of a CTU's trials.
//!
//! Blocks of every size keep trying the same few motions, so each motion's samples are interpolated once.

use hevc_me_dsp::{Rect, Sample, View};

use crate::decide::Picture;
use crate::model::geometry::{CTU_SIZE, Shape, Square, within_ctu};
use crate::model::unit::Motion;
use crate::standard::inter::{CtuSamples, Interpolator};

const SLOTS: usize = 32;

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
        Self { interpolator: Interpolator::new(), held: [EMPTY; SLOTS], slots: vec![CtuSamples::new(); SLOTS + 1] }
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
            picture.predict(&mut self.interpolator, motion, 0, block, self.slots[slot].view_mut(0, block));
        }
        if with_chroma && wanted & !held.blocks[1] != 0 {
            held.blocks[1] |= wanted;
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
