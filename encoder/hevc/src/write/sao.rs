//! sao() of H.265 7.3.8.3.

use hevc_me_dsp::sao::{Classifier, Offsets};

use super::contexts::{SAO_MERGE, SAO_TYPE};
use super::sink::BinSink;
use crate::model::sao::{CtuSao, SaoSource, largest_offset};

pub(crate) fn write_sao(sink: &mut impl BinSink, sao: &CtuSao, (column, row): (usize, usize), depth: u32) {
    if column > 0 {
        sink.decision(SAO_MERGE, sao.source == SaoSource::Left);
    }
    if row > 0 && sao.source != SaoSource::Left {
        sink.decision(SAO_MERGE, sao.source == SaoSource::Above);
    }
    if sao.source == SaoSource::Own {
        (0..3).for_each(|plane| write_plane_sao(sink, plane, sao.planes[plane], depth));
    }
}

pub(crate) fn write_plane_sao(sink: &mut impl BinSink, plane: usize, offsets: Option<Offsets>, depth: u32) {
    if plane < 2 {
        sink.decision(SAO_TYPE, offsets.is_some());
    }
    let Some(Offsets { classifier, values }) = offsets else { return };
    if plane < 2 {
        sink.bypass(matches!(classifier, Classifier::Edges(_)).into(), 1);
    }
    for value in values {
        sink.truncated_unary(value.unsigned_abs().into(), largest_offset(depth));
    }
    match classifier {
        Classifier::Bands(position) => {
            values.iter().filter(|&&value| value != 0).for_each(|&value| sink.bypass((value < 0).into(), 1));
            sink.bypass(position.into(), 5);
        }
        Classifier::Edges(class) if plane < 2 => sink.bypass(class.into(), 2),
        Classifier::Edges(_) => {}
    }
}
