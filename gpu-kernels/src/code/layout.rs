//! Where pictures lie in the coder's memory. One launch codes many pictures, so they all share one buffer.
//!
//! It starts with a list of pictures for each lane. Then come slots, each for three planes and their motion, and then
//! benches, each for all else that a picture needs while it is coded.

use super::launches::MOST_LANES;
use super::wire::{
    CTU_OUTPUT_WORDS, Launch, MOST_NEIGHBOURS, MOST_PICTURES, PADDING, Places, ROW_STATE_WORDS, SPOT_ROWS,
};
use crate::CtuHints;
use crate::partition::{CTU_SIDE, Grid};

/// Each part of a picture starts on a cache line.
const ALIGNMENT: usize = 32;
/// What a row's ring of output has for each CTU. At usual qualities few CTUs write as much.
const RING_WORDS_PER_CTU: usize = 800;
/// What the fullest CTUs write while their row's ring is read.
const LEAST_RING_WORDS: usize = 10 * CTU_OUTPUT_WORDS;

/// The sizes of a picture's parts, in words.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub grid: Grid,
    pub sample_bytes: usize,
}

impl Layout {
    pub fn rows(self) -> usize {
        self.grid.height.div_ceil(CTU_SIDE)
    }

    /// The arguments that all launches share.
    pub fn launch(self) -> Launch {
        let [width, height, ring_words] = [self.grid.width, self.grid.height, self.ring_words()].map(|it| it as u32);
        Launch { width, height, ring_words, ..Launch::default() }
    }

    /// A list has the bench of each picture, and then the allowance of each row's output.
    pub fn list_of(self, lane: usize) -> u32 {
        (lane * MOST_PICTURES * (1 + self.rows())) as u32
    }

    /// Where a slot's rows have their counters in the buffer of progress. Those at zero say that all CTUs are finished.
    pub fn counters_of(self, slot: usize) -> u32 {
        (2 * (slot + 1) * self.rows()) as u32
    }

    pub fn stride(self, plane: usize) -> usize {
        ((self.grid.width >> plane.min(1)) + 2 * PADDING) * self.sample_bytes / 4
    }

    /// Where a plane starts among the three, with its padding. Plane 3 is their end.
    pub fn plane_start(self, plane: usize) -> usize {
        (0..plane).map(|before| self.stride(before) * ((self.grid.height >> before.min(1)) + 2 * PADDING)).sum()
    }

    /// The same among the planes of a spot.
    pub fn spot_start(self, plane: usize) -> usize {
        (0..plane).map(|before| self.stride(before) * (SPOT_ROWS >> before.min(1))).sum()
    }

    /// How many blocks of this side a picture has.
    pub fn blocks(self, side: usize) -> usize {
        self.grid.width.div_ceil(side) * self.grid.height.div_ceil(side)
    }

    /// The size of each row's ring of [`super::output`].
    pub fn ring_words(self) -> usize {
        let columns = self.grid.columns();
        LEAST_RING_WORDS.clamp(columns * RING_WORDS_PER_CTU, columns * CTU_OUTPUT_WORDS).next_power_of_two()
    }

    pub fn slot_start(self, slot: usize) -> usize {
        let slot_words = self.motion_words() + self.plane_start(3).next_multiple_of(ALIGNMENT);
        self.list_of(MOST_LANES) as usize + slot * slot_words
    }

    pub fn motion_of(self, slot: usize) -> u32 {
        self.slot_start(slot) as u32
    }

    pub fn planes_of(self, slot: usize) -> u32 {
        self.motion_of(slot) + self.motion_words() as u32
    }

    fn motion_words(self) -> usize {
        (3 * self.blocks(16)).next_multiple_of(ALIGNMENT)
    }

    /// Lays out a bench from word `start`. Returns the places in it, and its end.
    pub fn bench(self, start: usize) -> (Places, usize) {
        let mut end = start;
        let mut take = |words: usize| {
            let first = end;
            end += words.next_multiple_of(ALIGNMENT);
            first as u32
        };
        let places = Places {
            hints: take(self.grid.ctus() * size_of::<CtuHints>() / 4),
            denoising: take(self.blocks(32) + MOST_NEIGHBOURS * (2 + self.blocks(16))),
            seeds: take(2 * self.blocks(16)),
            wanted_qps: take(self.blocks(32)),
            blocks: take(3 * self.blocks(8)),
            row_states: take(self.rows() * ROW_STATE_WORDS),
            output: take(self.rows() * self.ring_words()),
            offsets: take(3 * self.grid.ctus()),
            spot: take(self.spot_start(3)),
            ..Places::default()
        };
        (places, end)
    }
}
