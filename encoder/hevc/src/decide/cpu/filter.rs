//! Turns coded rows into the picture that a decoder holds: deblocking, SAO, padding and stored motion.

use hevc_me_dsp::Sample;

use super::Row;
use super::sao::SaoFilter;
use crate::decide::Picture;
use crate::model::geometry::{CTU_SIZE, in_plane};
use crate::model::planes::{Decoded, Planes};
use crate::model::sao::CtuSao;
use crate::model::structure::SliceType;
use crate::standard::deblock::Deblocker;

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
        picture.slice.plan.role.is_reference() || picture.slice.sao || picture.is_shown()
    }

    pub fn new(picture: &Picture<S>, planes: Planes<S>) -> Self {
        let sao = picture.slice.sao.then(|| SaoFilter::new(picture));
        Self { decoded: Decoded { planes, motion: Vec::new() }, sao, has_levels: Vec::new() }
    }

    pub fn add_row(&mut self, picture: &Picture<S>, row: &Row<S>) {
        let area = picture.sequence.size.ctu_row(row.index);
        for plane in 0..3 {
            picture
                .kernels
                .copy(self.decoded.planes[plane].view_mut(in_plane(area, plane)), row.stripe.view(plane, area));
        }
        let deblocker = Deblocker { kernels: picture.kernels, sequence: &picture.sequence, slice: &picture.slice };
        if !picture.slice.syntax.is_lossless {
            deblocker.filter_row(&row.blocks, area, &mut self.decoded.planes);
        }
        if picture.slice.plan.slice_type != SliceType::I {
            self.decoded.motion.extend(row.blocks.stored_motion(&picture.slice, area));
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
            let area = in_plane(picture.sequence.size.ctu_row(row), plane);
            self.decoded.planes[plane].pad_rows(area.y as usize..area.y as usize + area.height);
        }
    }
}
