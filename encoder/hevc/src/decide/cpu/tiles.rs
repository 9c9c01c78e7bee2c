//! Which 8x8 tiles of a CTU some work has been done for, with each of the motions that were last tried.

use hevc_me_dsp::{QpelMv, Rect};

use crate::model::geometry::{CTU_SIZE, within_ctu};
use crate::model::unit::Motion;

pub(super) const TILE: usize = 8;

/// A motion as two numbers. One that is put together in memory, field by field, stalls the load that follows.
#[derive(Clone, Copy)]
pub(super) struct MotionKey {
    vectors: u64,
    references: u16,
}

impl MotionKey {
    #[inline(always)]
    pub fn of(motion: Motion) -> Self {
        let references = bytemuck::cast(motion.reference);
        Self { vectors: 0, references }.with(0, motion.mv[0]).with(1, motion.mv[1])
    }

    /// With a vector for a list whose own is zero.
    #[inline(always)]
    pub fn with(self, list: usize, mv: QpelMv) -> Self {
        Self { vectors: self.vectors | u64::from(bytemuck::cast::<_, u32>(mv)) << (32 * list), ..self }
    }
}

/// Slots that each hold one motion, and a bit for each tile. Their number is a power of two.
pub(super) struct TileTable<const SLOTS: usize>([(MotionKey, u64); SLOTS]);

impl<const SLOTS: usize> TileTable<SLOTS> {
    pub fn new() -> Self {
        Self([(MotionKey { vectors: 0, references: 0 }, 0); SLOTS])
    }

    /// Enters a block. Returns the motion's slot, and whether that had all of the block already.
    #[inline(always)]
    pub fn enter(&mut self, key: MotionKey, block: Rect) -> (usize, bool) {
        let hash = key.vectors.wrapping_add(u64::from(key.references) << 9).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (slot, local) = ((hash >> (64 - SLOTS.ilog2())) as usize, within_ctu(block));
        let lines = 0x0101_0101_0101_0101_u64 >> (CTU_SIZE - block.height) << local.y;
        let wanted = lines * (((1 << (block.width / TILE)) - 1) << (local.x as usize / TILE));
        let (held, tiles) = self.0[slot];
        let is_same = (held.vectors == key.vectors) & (held.references == key.references);
        let known = std::hint::select_unpredictable(is_same, tiles, 0);
        self.0[slot] = (key, known | wanted);
        (slot, wanted & !known == 0)
    }
}
