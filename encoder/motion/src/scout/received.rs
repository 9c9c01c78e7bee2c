//! What a device has found, checked before anything indexes a picture with it.

use hevc_me_dsp::matching::{BLOCK, Matcher, PlainMatcher, STRIP_WIDTH};
use hevc_me_gpu::{BlockSatds, ScoutBlock};

use super::{CoarseField, MeasuredSatds, Satds, block_at};
use crate::SearchPicture;

/// About how many blocks have their SAD and their SATDs recomputed.
const CHECKED_BLOCKS: usize = 16;

/// An odd step spreads them over the columns.
fn checked(blocks: usize) -> impl Iterator<Item = usize> {
    (0..blocks).step_by((blocks / CHECKED_BLOCKS) | 1)
}

impl CoarseField {
    /// `None` if a block is missing, a vector goes where the scout never does, or a sampled SAD is wrong.
    pub(crate) fn from_device(pictures: [&SearchPicture; 2], level: u32, blocks: &[ScoutBlock]) -> Option<Self> {
        let [current, reference] = pictures.map(|picture| picture.level(level));
        let (columns, rows) = (current.width().div_ceil(BLOCK), current.height().div_ceil(BLOCK));
        let matched = |column: usize, row: usize, found: &ScoutBlock| {
            let [right, down] = [found.mv.x, found.mv.y].map(|quarters| i32::from(quarters >> (level + 2)));
            block_at(current, column, row).moved(right, down)
        };
        let is_near = |start: i32, side: usize| (-1 - BLOCK as i32..(side + STRIP_WIDTH) as i32).contains(&start);
        let is_row_near = |(row, blocks): (usize, &[ScoutBlock])| {
            let matches = blocks.iter().enumerate().map(|(column, found)| matched(column, row, found));
            matches.fold(true, |all, at| all & is_near(at.x, current.width()) & is_near(at.y, current.height()))
        };
        let has_its_sad = |index: usize| {
            let (column, row, found) = (index % columns, index / columns, &blocks[index]);
            let source = current.view(block_at(current, column, row));
            let [x, y] = [found.mv.x, found.mv.y].map(|quarters| (quarters >> level) as u8 & 3);
            let matcher = PlainMatcher::new(source.samples(), source.stride());
            matcher.fractional_sad(reference.view(matched(column, row, found)).samples(), x, y) == found.sad
        };
        let is_legal = blocks.len() == columns * rows && blocks.chunks(columns).enumerate().all(is_row_near);
        (is_legal && checked(blocks.len()).all(has_its_sad)).then(|| {
            let (vectors, sads) = blocks.iter().map(|block| (block.mv, block.sad as u16)).unzip();
            Self { level, columns, vectors, sads }
        })
    }
}

impl MeasuredSatds {
    /// `measured` has those of each reference. `None` if a block is missing, or a sampled SATD is wrong.
    pub(crate) fn from_device(
        picture: &SearchPicture,
        references: &[(&SearchPicture, &CoarseField)],
        measured: &[Vec<BlockSatds>],
    ) -> Option<Self> {
        let (field, first, last) = (references[0].1, &measured[0], &measured[measured.len() - 1]);
        let is_pair = u32::from(measured.len() == 2);
        let of_both = |(first, last): (&BlockSatds, &BlockSatds)| {
            [first.inter, is_pair * last.inter, last.mean].map(|satd| satd as u16)
        };
        let intra = first.iter().map(|block| block.intra as u16).collect();
        let received = Self { intra, inter: first.iter().zip(last).map(of_both).collect() };
        let (mut satds, count) = (Satds::new(picture, field.level), field.vectors.len());
        let is_right = |index: usize| {
            let place = (index % field.columns, index / field.columns);
            (satds.intra(place), satds.inter(place, references)) == (received.intra[index], received.inter[index])
        };
        ([first.len(), last.len()] == [count; 2] && checked(count).all(is_right)).then_some(received)
    }
}
