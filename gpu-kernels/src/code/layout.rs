//! Where pictures lie in the coder's memory. One launch codes many pictures, so they all share one buffer.

use std::ops::Range;

use super::Member;
use super::wire::{CTU_OUTPUT_WORDS, PADDING, Places, ROW_STATE_WORDS};
use crate::CtuHints;
use crate::partition::{CTU_SIDE, Grid};

/// Each part of a picture starts on a cache line.
const ALIGNMENT: usize = 32;

/// The sizes of a picture's parts, in words.
#[derive(Clone, Copy)]
pub(super) struct Layout(pub Grid);

impl Layout {
    pub fn rows(self) -> usize {
        self.0.height.div_ceil(CTU_SIDE)
    }

    /// A CTU follows its left and upper-right neighbours, so that in column x of row y is on diagonal x + 2y.
    pub fn diagonals(self) -> usize {
        self.0.columns() + 2 * (self.rows() - 1)
    }

    pub fn longest_diagonal(self) -> usize {
        self.rows().min(self.0.columns().div_ceil(2))
    }

    pub fn stride(self, plane: usize) -> usize {
        ((self.0.width >> plane.min(1)) + 2 * PADDING) / 4
    }

    /// Where a plane starts among the three, with its padding. Plane 3 is their end.
    pub fn plane_start(self, plane: usize) -> usize {
        (0..plane).map(|before| self.stride(before) * ((self.0.height >> before.min(1)) + 2 * PADDING)).sum()
    }

    /// Three words for each block of this side.
    pub fn block_words(self, side: usize) -> usize {
        3 * self.0.width.div_ceil(side) * self.0.height.div_ceil(side)
    }

    pub fn row_output(self) -> usize {
        self.0.columns() * CTU_OUTPUT_WORDS
    }

    /// Lays out a mini-GOP from word `start`. Returns the places of each member, and the end.
    pub fn place<S>(self, members: &[Member<S>], start: usize) -> (Vec<Places>, usize) {
        let (mut all, mut end) = (Vec::<Places>::new(), start);
        for member in members {
            all.push(match member {
                Member::Given { .. } => self.place_given(&mut end),
                Member::Wanted(wanted) => Places {
                    references: std::array::from_fn(|index| {
                        wanted.references.get(index).map_or(0, |&other| all[other].filtered)
                    }),
                    collocated: all[wanted.references[wanted.slice.list_lengths[0] as usize]].motion,
                    ..self.place_wanted(&mut end, wanted.is_filtered)
                },
            });
        }
        (all, end)
    }

    /// The most words that a mini-GOP with so many pictures to code can take. It has at most five references.
    pub fn most_words(self, pictures: usize) -> usize {
        let [mut given, mut wanted] = [0; 2];
        self.place_given(&mut given);
        self.place_wanted(&mut wanted, true);
        5 * given + pictures * wanted
    }

    fn place_given(self, end: &mut usize) -> Places {
        // The motion comes first, since a `filtered` of zero means none.
        Places {
            motion: take(end, self.block_words(16)),
            filtered: take(end, self.plane_start(3)),
            ..Places::default()
        }
    }

    fn place_wanted(self, end: &mut usize, is_filtered: bool) -> Places {
        Places {
            source: take(end, self.plane_start(3)),
            unfiltered: take(end, self.plane_start(3)),
            filtered: if is_filtered { take(end, self.plane_start(3)) } else { 0 },
            hints: take(end, self.0.ctus() * size_of::<CtuHints>() / 4),
            wanted_qps: take(end, self.block_words(32) / 3),
            blocks: take(end, self.block_words(8)),
            motion: take(end, self.block_words(16)),
            row_lengths: take(end, self.rows()),
            row_states: take(end, self.rows() * ROW_STATE_WORDS),
            output: take(end, self.rows() * self.row_output()),
            ..Places::default()
        }
    }
}

fn take(end: &mut usize, words: usize) -> u32 {
    std::mem::replace(end, *end + words.next_multiple_of(ALIGNMENT)) as u32
}

/// Which words of the coder's memory are in use.
pub(super) struct Arena {
    size: usize,
    /// In order.
    taken: Vec<Range<usize>>,
}

impl Arena {
    pub fn new(size: usize) -> Self {
        Self { size, taken: Vec::new() }
    }

    /// The start of the first gap that holds so many words.
    pub fn take(&mut self, words: usize) -> Option<usize> {
        let starts = [0].into_iter().chain(self.taken.iter().map(|range| range.end));
        let ends = self.taken.iter().map(|range| range.start).chain([self.size]);
        let (index, (start, _)) = starts.zip(ends).enumerate().find(|(_, (start, end))| start + words <= *end)?;
        self.taken.insert(index, start..start + words);
        Some(start)
    }

    pub fn give_back(&mut self, start: usize) {
        self.taken.retain(|range| range.start != start);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arena_fills_its_first_gap_and_refuses_what_does_not_fit() {
        let mut arena = Arena::new(100);
        assert_eq!([40, 40, 40].map(|words| arena.take(words)), [Some(0), Some(40), None]);
        arena.give_back(0);
        assert_eq!([50, 30, 20, 10].map(|words| arena.take(words)), [None, Some(0), Some(80), Some(30)]);
    }
}
