//! The motion of every block between two frames.

use hevc_me_motion::vectors::PARTS_OF_A_SAMPLE;

/// Where one block of a frame lies in another frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockMotion {
    pub(super) position: (u32, u32),
    pub(super) parts: [i32; 2],
    pub(super) sad: u32,
}

impl BlockMotion {
    /// The block's top-left sample: column, then row.
    pub fn position(&self) -> (u32, u32) {
        self.position
    }

    /// From the block to its match, in samples: right, then down. Both are exact multiples of a quarter, or for
    /// flow of a 64th.
    pub fn vector(&self) -> (f32, f32) {
        self.parts.map(|parts| parts as f32 / PARTS_OF_A_SAMPLE as f32).into()
    }

    /// The sum of absolute differences between the block and its match, over the top eight bits of luma.
    pub fn sad(&self) -> u32 {
        self.sad
    }
}

/// A vector for each block of one frame. Blocks at the right and bottom edges may be cut short.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VectorField {
    pub(super) frame: u64,
    pub(super) block_size: u32,
    pub(super) columns: u32,
    pub(super) blocks: Vec<BlockMotion>,
}

impl VectorField {
    /// The frame whose blocks these are, counted from 0 in the order sent.
    pub fn frame(&self) -> u64 {
        self.frame
    }

    /// The side of a block, in samples.
    pub fn block_size(&self) -> u32 {
        self.block_size
    }

    /// Blocks across.
    pub fn columns(&self) -> u32 {
        self.columns
    }

    /// Blocks down.
    pub fn rows(&self) -> u32 {
        self.blocks.len() as u32 / self.columns
    }

    /// Every block, row by row from the top left.
    pub fn blocks(&self) -> &[BlockMotion] {
        &self.blocks
    }
}
