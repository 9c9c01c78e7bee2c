//! What later blocks and the deblocking filter need to know of each coded 8x8 block.

use hevc_me_dsp::Rect;
use hevc_me_dsp::intra::DC;

use crate::model::geometry::{CTU_SIZE, Square};
use crate::model::planes::StoredMotion;
use crate::model::slice::Slice;
use crate::model::unit::{Leaf, Motion, Prediction, Residuals, Unit};

#[derive(Clone, Copy)]
pub(crate) struct Block {
    /// `Motion::NONE` for an intra block.
    pub motion: Motion,
    /// The intra mode of each 4x4 quarter; DC for an inter block.
    pub luma_modes: [u8; 4],
    pub unit_log2: u8,
    pub transform_log2: u8,
    /// Bit n is set if the luma transform block over quarter n has levels.
    pub coded: u8,
    pub skipped: bool,
    /// QpY, as a decoder derives it.
    pub qp: i8,
}

impl Block {
    pub const BLANK: Self = Self {
        motion: Motion::NONE,
        luma_modes: [DC; 4],
        unit_log2: 0,
        transform_log2: 0,
        coded: 0,
        skipped: false,
        qp: 0,
    };

    #[inline]
    pub fn is_intra(&self) -> bool {
        self.motion.reference == Motion::NONE.reference
    }
}

/// The blocks of a row of CTUs, and the line of blocks above it. Positions are luma samples of the picture.
pub(crate) struct BlockMap {
    blocks: Vec<Block>,
    columns: usize,
    /// The luma row where the line above starts.
    top: i32,
}

impl BlockMap {
    pub fn new(width: usize, ctu_row: usize) -> Self {
        let columns = width / 8;
        Self { blocks: vec![Block::BLANK; columns * (CTU_SIZE / 8 + 1)], columns, top: (ctu_row * CTU_SIZE) as i32 - 8 }
    }

    #[inline]
    fn index(&self, x: i32, y: i32) -> usize {
        ((y - self.top) >> 3) as usize * self.columns + (x >> 3) as usize
    }

    #[inline]
    pub fn at(&self, x: i32, y: i32) -> &Block {
        &self.blocks[self.index(x, y)]
    }

    /// The blocks to the left of and above a position, where the picture has them.
    #[inline]
    pub fn neighbours(&self, x: i32, y: i32) -> impl Iterator<Item = &Block> {
        [(x > 0).then(|| self.at(x - 1, y)), (y > 0).then(|| self.at(x, y - 1))].into_iter().flatten()
    }

    /// ctxInc of cu_skip_flag.
    #[inline]
    pub fn skipped_neighbours(&self, square: Square) -> usize {
        self.neighbours(square.x, square.y).filter(|block| block.skipped).count()
    }

    /// ctxInc of split_cu_flag.
    #[inline]
    pub fn smaller_neighbours(&self, square: Square) -> usize {
        self.neighbours(square.x, square.y).filter(|block| u32::from(block.unit_log2) < square.log2).count()
    }

    /// All the blocks at luma row `y`.
    #[inline]
    pub fn line(&self, y: i32) -> &[Block] {
        &self.blocks[self.index(0, y)..][..self.columns]
    }

    /// Goes on to the next row of CTUs.
    pub fn move_down(&mut self) {
        self.blocks.copy_within(self.columns * CTU_SIZE / 8.., 0);
        self.top += CTU_SIZE as i32;
    }

    pub fn line_above_mut(&mut self) -> &mut [Block] {
        &mut self.blocks[..self.columns]
    }

    /// Enters a unit. Its QP is known only once it is written.
    #[inline]
    pub fn enter(&mut self, unit: &Unit, residuals: &Residuals) {
        let log2 = unit.square.log2 as u8;
        let plain = Block { unit_log2: log2, transform_log2: log2, skipped: unit.is_skipped(), ..Block::BLANK };
        match unit.prediction {
            Prediction::Intra(modes) => {
                self.update(unit.square.rect(), |block| *block = Block { luma_modes: modes.luma, ..plain });
            }
            Prediction::Inter { .. } => {
                for (part, motion) in unit.inter_parts() {
                    self.update(part, |block| *block = Block { motion, ..plain });
                }
            }
        }
        for &Leaf { square, blocks: [luma, ..] } in residuals.leaves_of(unit) {
            let quarters = if square.log2 == 2 { 1 << ((square.x >> 2 & 1) + (square.y >> 1 & 2)) } else { 15 };
            let coded = if luma.is_coded() { quarters } else { 0 };
            self.update(square.rect(), |block| {
                (block.transform_log2, block.coded) = (square.log2 as u8, block.coded | coded)
            });
        }
    }

    /// The motion that the rows of `area` leave for temporal prediction: 8.5.3.2.8 reads each 16x16 block's corner.
    pub fn stored_motion(&self, slice: &Slice, area: Rect) -> impl Iterator<Item = StoredMotion> {
        let corners = (area.y..area.y + area.height as i32).step_by(16).flat_map(|y| self.line(y).iter().step_by(2));
        corners.map(|block| StoredMotion::new(slice, block.motion))
    }

    /// Changes each block that `rect` touches.
    #[inline]
    pub fn update(&mut self, rect: Rect, change: impl Fn(&mut Block)) {
        let start = self.index(rect.x, rect.y);
        for line in 0..rect.height.div_ceil(8) {
            self.blocks[start + line * self.columns..][..rect.width.div_ceil(8)].iter_mut().for_each(&change);
        }
    }
}
