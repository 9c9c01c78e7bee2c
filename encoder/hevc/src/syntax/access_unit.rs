//! Puts a coded picture together: slice data (H.265 7.3.8.1), its NAL unit, and the units around it.

use hevc_me_dsp::Sample;

use super::bits::BitWriter;
use super::cabac::Emitter;
use super::contexts::Contexts;
use super::nal::{NalType, escape, write_nal};
use super::parameter_sets::parameter_sets;
use super::sao::{CtuSao, write_sao};
use super::sei;
use super::sink::Recording;
use crate::picture::{Picture, Planes};

/// The access unit of a picture whose rows are recorded. `sao` is in raster order, or empty if the slice has none.
pub(crate) fn write_access_unit<S: Sample>(
    picture: &Picture<S>,
    rows: &[Recording],
    sao: &[CtuSao],
    decoded: Option<&Planes<S>>,
) -> Vec<u8> {
    let (settings, plan) = (&picture.sequence.settings, &picture.slice.plan);
    let mut stream = Vec::new();
    if settings.aud {
        let mut delimiter = BitWriter::new();
        delimiter.bits(2 - plan.slice_type as u32, 3);
        write_nal(&mut stream, NalType::Delimiter, &delimiter.finish());
    }
    if plan.coding_index == 0 || (plan.role.is_key() && settings.repeat_headers) {
        stream.extend(parameter_sets(&picture.sequence));
    }
    if plan.role.is_key() {
        sei::keyframe_messages(settings).for_each(|message| write_nal(&mut stream, NalType::PrefixSei, &message));
    }
    write_slice(&mut stream, picture, rows, sao);
    if let Some(planes) = decoded.filter(|_| settings.picture_hash) {
        write_nal(&mut stream, NalType::SuffixSei, &sei::picture_hash(planes.views(planes[0].bounds())));
    }
    stream
}

fn write_slice<S: Sample>(stream: &mut Vec<u8>, picture: &Picture<S>, rows: &[Recording], sao: &[CtuSao]) {
    let (slice, size) = (&picture.slice, picture.sequence.size);
    let mut row_contexts = Contexts::new(slice.plan.slice_type, slice.qp);
    let (mut data, mut sizes, mut bins) = (Vec::new(), Vec::new(), 0);
    for (row, recording) in rows.iter().enumerate() {
        let mut emitter = Emitter::new(row_contexts.clone());
        for column in 0..size.ctu_columns() {
            if let Some(sao) = sao.get(row * size.ctu_columns() + column) {
                write_sao(&mut emitter, sao, (column, row), S::DEPTH);
            }
            recording.replay_ctu(column, &mut emitter);
            if column == 1 {
                row_contexts = emitter.contexts.clone();
            }
            if column + 1 < size.ctu_columns() || row + 1 < rows.len() {
                emitter.carry_on();
            }
        }
        let ((bytes, count), start) = (emitter.finish(), data.len());
        escape(&mut data, &bytes);
        sizes.push(data.len() - start);
        bins += count;
    }
    write_nal(stream, slice.plan.nal_type, &slice.header(&picture.sequence, &sizes[..sizes.len() - 1]));
    stream.extend(&data);

    // 9.3.2.5: a picture with too many bins for its bytes is stuffed with cabac_zero_words.
    let free_bins = size.width * size.height * 3 / 2 * S::DEPTH as usize / 32;
    let missing = (3 * bins.saturating_sub(free_bins)).div_ceil(32).saturating_sub(data.len());
    stream.extend([0, 0, 3].repeat(missing.div_ceil(3)));
}
