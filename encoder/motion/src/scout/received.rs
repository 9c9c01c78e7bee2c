//! What a device has found, checked before anything indexes a picture with it.

use hevc_me_dsp::matching::{BLOCK, Matcher, PlainMatcher, STRIP_WIDTH};
use hevc_me_gpu::{BlockSatds, ScoutBlock};

use super::{CoarseField, MeasuredSatds, Satds, block_at};
use crate::SearchPicture;

/// One block in this many has its SAD and its SATDs recomputed.
const CHECK_INTERVAL: usize = 101;

impl CoarseField {
    /// `None` if a block is missing, a vector goes where the scout never does, or a sampled SAD is wrong.
    pub(crate) fn from_device(pictures: [&SearchPicture; 2], level: u32, blocks: &[ScoutBlock]) -> Option<Self> {
        let [current, reference] = pictures.map(|picture| picture.level(level));
        let (columns, rows) = (current.width().div_ceil(BLOCK), current.height().div_ceil(BLOCK));
        let is_right = |(index, found): (usize, &ScoutBlock)| {
            let (block, x, y) =
                (block_at(current, index % columns, index / columns), found.mv.x >> level, found.mv.y >> level);
            let matched = block.moved(i32::from(x >> 2), i32::from(y >> 2));
            let is_near = |start: i32, side: usize| (-1 - BLOCK as i32..(side + STRIP_WIDTH) as i32).contains(&start);
            let sad = || {
                let source = current.view(block);
                let matcher = PlainMatcher::new(source.samples(), source.stride());
                matcher.fractional_sad(reference.view(matched).samples(), x as u8 & 3, y as u8 & 3)
            };
            is_near(matched.x, current.width())
                && is_near(matched.y, current.height())
                && (index % CHECK_INTERVAL != 0 || sad() == found.sad)
        };
        (blocks.len() == columns * rows && blocks.iter().enumerate().all(is_right)).then(|| {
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
        ([first.len(), last.len()] == [count; 2] && (0..count).step_by(CHECK_INTERVAL).all(is_right))
            .then_some(received)
    }
}
