//! Brings a picture's decisions to the host.
//!
//! Room for the most that a picture could write would be over a third of its memory, and few come near that. So
//! each row of CTUs writes to a ring, which is read once it starts to fill. A row waits while a CTU might not fit.

use std::ops::Range;

use super::layout::Layout;
use super::wire::CTU_OUTPUT_WORDS;
use crate::{Error, Result};

#[derive(Clone, Default)]
struct Row {
    /// How many words the device is known to have written.
    written: usize,
    /// The first of those.
    fetched: Vec<u32>,
}

/// Some of a row's words, which are adjacent in its ring.
pub(super) struct Piece {
    row: usize,
    /// How many words the row wrote before them.
    earlier: usize,
    /// Their place in the coder's memory.
    pub words: Range<usize>,
}

#[derive(Default)]
pub(super) struct Output {
    first_word: usize,
    ring_words: usize,
    rows: Vec<Row>,
}

impl Output {
    pub fn new(layout: Layout, first_word: u32) -> Self {
        let rows = vec![Row::default(); layout.rows()];
        Self { first_word: first_word as usize, ring_words: layout.ring_words(), rows }
    }

    /// For each row, the most words that it may have written when it begins a CTU.
    pub fn allowances(&self) -> impl Iterator<Item = u32> {
        self.rows.iter().map(|row| (row.fetched.len() + self.ring_words - CTU_OUTPUT_WORDS) as u32)
    }

    /// Notes how many words each row had written when some launch ended.
    pub fn record(&mut self, counts: impl Iterator<Item = usize>) -> Result<()> {
        for (row, written) in self.rows.iter_mut().zip(counts) {
            if written > row.fetched.len() + self.ring_words {
                return Err(Error::Wrong("a row of an impossible length".into()));
            }
            row.written = row.written.max(written);
        }
        Ok(())
    }

    /// What to read so that no row has to wait. It comes some launches later, so the rings are far from full yet.
    pub fn pressing(&self) -> Vec<Piece> {
        self.unread(self.ring_words / 4)
    }

    /// All that is left to read.
    pub fn rest(&self) -> Vec<Piece> {
        self.unread(0)
    }

    fn unread(&self, tolerated_words: usize) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for (row, Row { written, fetched }) in self.rows.iter().enumerate() {
            let mut earlier = fetched.len();
            while written - fetched.len() > tolerated_words && earlier < *written {
                let offset = earlier % self.ring_words;
                let count = (written - earlier).min(self.ring_words - offset);
                let start = self.first_word + row * self.ring_words + offset;
                pieces.push(Piece { row, earlier, words: start..start + count });
                earlier += count;
            }
        }
        pieces
    }

    /// Takes in a piece that has been read. Launches overlap, so another may have brought some of it, and the device
    /// may since have written over that part.
    pub fn absorb(&mut self, piece: &Piece, words: &[u32]) {
        if let Some(Row { fetched, .. }) = self.rows.get_mut(piece.row) {
            fetched.extend_from_slice(words.get(fetched.len() - piece.earlier..).unwrap_or_default());
        }
    }

    /// For each row, what has been read of it.
    pub fn rows(&self) -> impl Iterator<Item = &[u32]> {
        self.rows.iter().map(|row| &row.fetched[..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::partition::Grid;

    const LAYOUT: Layout = Layout { grid: Grid::new(1920, 64), sample_bytes: 1 };

    #[test]
    fn a_row_comes_back_whole_whatever_the_order_of_overlapping_reads() {
        let (mut output, mut ring) = (Output::new(LAYOUT, 0), vec![0; LAYOUT.ring_words()]);
        let (mut random, mut written, mut launches) = (fastrand::Rng::with_seed(1), 0, Vec::new());
        let absorb = |output: &mut Output, ring: &[u32], pieces: Vec<Piece>| {
            pieces.iter().for_each(|piece| output.absorb(piece, &ring[piece.words.clone()]));
        };
        for _ in 0..200 {
            launches.push((output.allowances().next().unwrap(), output.pressing()));
            if launches.len() == 3 {
                let (allowance, pieces) = launches.swap_remove(random.usize(..3));
                while written <= allowance {
                    for _ in 0..random.usize(1..=CTU_OUTPUT_WORDS) {
                        ring[written as usize % LAYOUT.ring_words()] = written;
                        written += 1;
                    }
                }
                absorb(&mut output, &ring, pieces);
                output.record([written as usize].into_iter()).unwrap();
            }
        }
        let rest = output.rest();
        absorb(&mut output, &ring, rest);
        assert!(written as usize > 10 * ring.len() && output.rows().flatten().copied().eq(0..written));
    }

    #[test]
    fn more_than_a_ring_holds_is_a_fault() {
        let record = |written| Output::new(LAYOUT, 0).record([written].into_iter()).is_ok();
        assert_eq!([0, 1].map(|more| record(LAYOUT.ring_words() + more)), [true, false]);
    }
}
