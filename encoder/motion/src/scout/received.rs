//! A field that a device found, checked before anything indexes a picture with it.

use hevc_me_dsp::matching::{BLOCK, Matcher, PlainMatcher, STRIP_WIDTH};
use hevc_me_gpu::ScoutBlock;

use super::{CoarseField, block_at};
use crate::SearchPicture;

/// One block in this many has its SAD recomputed.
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
