//! Puts a coded picture together: slice data (H.265 7.3.8.1), its NAL unit, and the units around it.

use hevc_me_dsp::Sample;

use super::bits::BitWriter;
use super::cabac::Emitter;
use super::contexts::Contexts;
use super::nal::{NalType, escape, write_nal};
use super::sao::write_sao;
use super::sei;
use crate::model::geometry::CTU_SIZE;
use crate::model::planes::Planes;
use crate::model::sao::CtuSao;
use crate::model::sequence::Sequence;
use crate::model::slice::Slice;

/// Below this QP, noise can take more bits than a CTU may have. At 4 it takes a tenth too many.
pub(crate) const LOWEST_SAFE_QP: f32 = 12.0;

pub(crate) struct AccessUnit {
    pub data: Vec<u8>,
    /// Whether some CTU has more than 5/3 of the bits of its raw samples, which A.3.2 forbids.
    pub has_oversized_ctu: bool,
}

/// `write_ctu` is given each CTU in turn, by its column and row. `sao` is in raster order, or empty if the slice has none.
pub(crate) fn write_access_unit<S: Sample>(
    sequence: &Sequence,
    slice: &Slice,
    write_ctu: impl FnMut(&mut Emitter, (usize, usize)),
    sao: &[CtuSao],
    decoded: Option<&Planes<S>>,
) -> AccessUnit {
    let (settings, plan) = (&sequence.settings, &slice.plan);
    let mut stream = Vec::new();
    if settings.aud {
        let mut delimiter = BitWriter::new();
        delimiter.bits(2 - plan.slice_type as u32, 3);
        write_nal(&mut stream, NalType::Delimiter, &delimiter.finish());
    }
    stream.extend(plan.headers.as_deref().unwrap_or_default());
    if plan.role.is_key() {
        sei::keyframe_messages(settings).for_each(|message| write_nal(&mut stream, NalType::PrefixSei, &message));
    }
    let largest_ctu = write_slice(&mut stream, sequence, slice, write_ctu, sao);
    if let Some(planes) = decoded.filter(|_| settings.picture_hash) {
        write_nal(&mut stream, NalType::SuffixSei, &sei::picture_hash(planes.views(planes[0].bounds())));
    }
    // The arithmetic coder holds a few bytes back, so a CTU's length is known only to within those.
    let most = CTU_SIZE * CTU_SIZE * 3 / 2 * S::DEPTH as usize / 8 * 5 / 3 - 8;
    AccessUnit { data: stream, has_oversized_ctu: largest_ctu > most }
}

/// Returns the bytes of the largest CTU.
fn write_slice(
    stream: &mut Vec<u8>,
    sequence: &Sequence,
    slice: &Slice,
    mut write_ctu: impl FnMut(&mut Emitter, (usize, usize)),
    sao: &[CtuSao],
) -> usize {
    let (size, depth) = (sequence.size, sequence.settings.bit_depth);
    let mut row_contexts = Contexts::new(slice.plan.slice_type, slice.qp);
    let (mut data, mut sizes, mut bins, mut largest_ctu) = (Vec::new(), Vec::new(), 0, 0);
    for row in 0..size.ctu_rows() {
        let mut emitter = Emitter::new(row_contexts.clone());
        for column in 0..size.ctu_columns() {
            let start = emitter.length();
            if let Some(sao) = sao.get(row * size.ctu_columns() + column) {
                write_sao(&mut emitter, sao, (column, row), depth);
            }
            write_ctu(&mut emitter, (column, row));
            largest_ctu = largest_ctu.max(emitter.length() - start);
            if column == 1 {
                row_contexts = emitter.contexts.clone();
            }
            if column + 1 < size.ctu_columns() || row + 1 < size.ctu_rows() {
                emitter.carry_on();
            }
        }
        let ((bytes, count), start) = (emitter.finish(), data.len());
        escape(&mut data, &bytes);
        sizes.push(data.len() - start);
        bins += count;
    }
    write_nal(stream, NalType::of(&slice.plan), &slice.header(sequence, &sizes[..sizes.len() - 1]));
    stream.extend(&data);

    // 9.3.2.5: a picture with too many bins for its bytes is stuffed with cabac_zero_words.
    let free_bins = size.width * size.height * 3 / 2 * depth as usize / 32;
    let missing = (3 * bins.saturating_sub(free_bins)).div_ceil(32).saturating_sub(data.len());
    stream.extend([0, 0, 3].repeat(missing.div_ceil(3)));
    largest_ctu
}
