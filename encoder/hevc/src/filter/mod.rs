//! Turns coded rows into the picture that a decoder holds: deblocking, SAO, padding and stored motion.

mod deblock;
mod sao;

use hevc_me_dsp::{Rect, Sample};

use self::sao::SaoFilter;
use crate::blocks::BlockMap;
use crate::coder::Row;
use crate::geometry::{CTU_SIZE, in_plane};
use crate::gop::SliceType;
use crate::picture::{Decoded, Picture, Planes, StoredMotion};
use crate::syntax::sao::CtuSao;

/// Takes a picture's rows in order.
pub(crate) struct LoopFilter<S> {
    decoded: Decoded<S>,
    sao: Option<SaoFilter<S>>,
    /// Which CTUs of the latest row have levels. That row is finished only once the next is deblocked.
    has_levels: Vec<bool>,
}

impl<S: Sample> LoopFilter<S> {
    /// Whether anything reads the picture's filtered samples.
    pub fn is_needed(picture: &Picture<S>) -> bool {
        let settings = &picture.sequence.settings;
        picture.slice.plan.role.is_reference()
            || picture.slice.sao
            || settings.picture_hash
            || settings.keep_reconstruction
    }

    pub fn new(picture: &Picture<S>, planes: Planes<S>) -> Self {
        let sao = picture.slice.sao.then(|| SaoFilter::new(picture));
        Self { decoded: Decoded { planes, motion: Vec::new() }, sao, has_levels: Vec::new() }
    }

    pub fn add_row(&mut self, picture: &Picture<S>, row: &Row<S>) {
        let area = row_area(picture, row.index);
        for plane in 0..3 {
            picture
                .kernels
                .copy(self.decoded.planes[plane].view_mut(in_plane(area, plane)), row.stripe.view(plane, area));
        }
        deblock::deblock_row(picture, &row.blocks, area, &mut self.decoded.planes);
        if picture.slice.plan.slice_type != SliceType::I {
            self.store_motion(picture, &row.blocks, area);
        }
        if row.index > 0 {
            self.finish_row(picture, row.index - 1);
        }
        self.has_levels = vec![false; picture.sequence.size.ctu_columns()];
        for y in (area.y..area.y + area.height as i32).step_by(8) {
            for (has_levels, blocks) in self.has_levels.iter_mut().zip(row.blocks.line(y).chunks(CTU_SIZE / 8)) {
                *has_levels |= blocks.iter().any(|block| block.coded != 0 || block.is_intra());
            }
        }
    }

    /// The finished picture, and each CTU's SAO parameters if the slice has them.
    pub fn finish(mut self, picture: &Picture<S>) -> (Decoded<S>, Vec<CtuSao>) {
        self.finish_row(picture, picture.sequence.size.ctu_rows() - 1);
        (self.decoded, self.sao.map(|sao| sao.chosen).unwrap_or_default())
    }

    fn finish_row(&mut self, picture: &Picture<S>, row: usize) {
        if let Some(sao) = &mut self.sao {
            sao.filter_row(picture, row, &self.has_levels, &mut self.decoded.planes);
        }
        for plane in 0..3 {
            let area = in_plane(row_area(picture, row), plane);
            self.decoded.planes[plane].pad_rows(area.y as usize..area.y as usize + area.height);
        }
    }

    /// 8.5.3.2.8 reads the motion at the corner of each 16x16 block.
    fn store_motion(&mut self, picture: &Picture<S>, blocks: &BlockMap, area: Rect) {
        for y in (area.y..area.y + area.height as i32).step_by(16) {
            self.decoded.motion.extend(blocks.line(y).iter().step_by(2).map(|block| StoredMotion {
                mv: block.motion.mv,
                distance: [0, 1].map(|list| {
                    block.motion.get(list).map_or(0, |(index, _)| picture.lists[list][index].distance as i16)
                }),
            }));
        }
    }
}

fn row_area<S: Sample>(picture: &Picture<S>, row: usize) -> Rect {
    let size = picture.sequence.size;
    size.clip(Rect::new(0, (row * CTU_SIZE) as i32, size.width, CTU_SIZE))
}
