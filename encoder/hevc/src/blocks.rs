//! What later blocks and the deblocking filter need to know of each coded 8x8 block.

use hevc_me_dsp::Rect;
use hevc_me_dsp::intra::DC;

use crate::geometry::CTU_SIZE;
use crate::unit::Motion;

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

    /// All the blocks at luma row `y`.
    #[inline]
    pub fn line(&self, y: i32) -> &[Block] {
        &self.blocks[self.index(0, y)..][..self.columns]
    }

    pub fn line_above_mut(&mut self) -> &mut [Block] {
        &mut self.blocks[..self.columns]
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
