//! The video, sequence and picture parameter sets (H.265 7.3.2).

use super::bits::BitWriter;
use super::nal::{NalType, write_nal};
use super::vui::write_vui;
use crate::model::geometry::{CTU_LOG2, MAX_TU_LOG2, MIN_CU_LOG2, QP_GROUP_LOG2};
use crate::model::sequence::Sequence;
use crate::standard::deblock::DEBLOCKING_OFFSETS;

/// Bits of slice_pic_order_cnt_lsb.
pub(crate) const ORDER_COUNT_BITS: u32 = 8;
/// The QP that slice_qp_delta counts from.
pub(crate) const INITIAL_QP: i32 = 26;

/// All parameter sets, in Annex B form. PPS 1 adds weighted prediction, which would slow decoders on every picture.
pub(crate) fn parameter_sets(sequence: &Sequence) -> Vec<u8> {
    let mut stream = Vec::new();
    write_nal(&mut stream, NalType::Vps, &video_parameter_set(sequence));
    write_nal(&mut stream, NalType::Sps, &sequence_parameter_set(sequence));
    write_nal(&mut stream, NalType::Pps, &picture_parameter_set(sequence, false));
    write_nal(&mut stream, NalType::Pps, &picture_parameter_set(sequence, true));
    stream
}

fn write_profile_tier_level(writer: &mut BitWriter, sequence: &Sequence) {
    let is_main = sequence.settings.bit_depth == 8;
    writer.bits(0, 2); // general_profile_space
    writer.flag(sequence.level.high_tier);
    writer.bits(if is_main { 1 } else { 2 }, 5);
    writer.bits(u32::from(is_main) << 30 | 1 << 29, 32); // a Main stream is a Main 10 stream too
    writer.bits(0b1001, 4); // progressive, and frames only
    writer.bits(0, 32);
    writer.bits(0, 12);
    writer.bits(sequence.level.idc, 8);
}

fn write_buffering(writer: &mut BitWriter, sequence: &Sequence) {
    writer.flag(true); // sub_layer_ordering_info_present_flag
    writer.ue(sequence.structure.stored() as u32);
    writer.ue(sequence.structure.reordering());
    writer.ue(0); // max_latency_increase_plus1
}

fn video_parameter_set(sequence: &Sequence) -> Vec<u8> {
    let mut writer = BitWriter::new();
    writer.bits(0, 4); // vps_video_parameter_set_id
    writer.bits(0b11, 2); // the base layer is internal and available
    writer.bits(0, 9); // one layer, one sub-layer
    writer.flag(true); // vps_temporal_id_nesting_flag
    writer.bits(0xffff, 16);
    write_profile_tier_level(&mut writer, sequence);
    write_buffering(&mut writer, sequence);
    writer.bits(0, 6); // vps_max_layer_id
    writer.ue(0); // vps_num_layer_sets_minus1
    writer.bits(0, 2); // no timing, no extension
    writer.finish()
}

fn sequence_parameter_set(sequence: &Sequence) -> Vec<u8> {
    let (settings, tools) = (&sequence.settings, &sequence.tools);
    let mut writer = BitWriter::new();
    writer.bits(0, 7); // VPS 0, one sub-layer
    writer.flag(true); // sps_temporal_id_nesting_flag
    write_profile_tier_level(&mut writer, sequence);
    writer.ue(0); // sps_seq_parameter_set_id
    writer.ue(1); // 4:2:0
    write_picture_size(&mut writer, sequence);
    writer.ue(settings.bit_depth - 8);
    writer.ue(settings.bit_depth - 8);
    writer.ue(ORDER_COUNT_BITS - 4);
    write_buffering(&mut writer, sequence);
    writer.ue(MIN_CU_LOG2 - 3);
    writer.ue(CTU_LOG2 - MIN_CU_LOG2);
    writer.ue(0); // transform blocks from 4x4
    writer.ue(MAX_TU_LOG2 - 2);
    writer.ue(tools.inter_tree_depth);
    writer.ue(tools.intra_tree_depth);
    writer.flag(false); // scaling_list_enabled_flag
    writer.flag(tools.asymmetric);
    writer.flag(true); // sample_adaptive_offset_enabled_flag
    writer.flag(settings.is_lossless()); // pcm_enabled_flag
    if settings.is_lossless() {
        (0..2).for_each(|_| writer.bits(settings.bit_depth - 1, 4));
        writer.ue(MIN_CU_LOG2 - 3);
        writer.ue(MAX_TU_LOG2 - MIN_CU_LOG2); // every intra unit may be PCM
        writer.flag(true); // pcm_loop_filter_disabled_flag
    }
    writer.ue(0); // each slice has its own reference picture set
    writer.flag(false); // long_term_ref_pics_present_flag
    writer.flag(true); // sps_temporal_mvp_enabled_flag
    writer.flag(true); // strong_intra_smoothing_enabled_flag
    writer.flag(true); // vui_parameters_present_flag
    write_vui(&mut writer, settings);
    writer.flag(false); // sps_extension_present_flag
    writer.finish()
}

fn write_picture_size(writer: &mut BitWriter, sequence: &Sequence) {
    let (width, height) = (sequence.size.width as u32, sequence.size.height as u32);
    writer.ue(width);
    writer.ue(height);
    let margins = [0, width - sequence.settings.width, 0, height - sequence.settings.height];
    writer.flag(margins != [0; 4]);
    if margins != [0; 4] {
        margins.into_iter().for_each(|margin| writer.ue(margin / 2));
    }
}

fn picture_parameter_set(sequence: &Sequence, weighted: bool) -> Vec<u8> {
    let mut writer = BitWriter::new();
    writer.ue(weighted.into()); // pps_pic_parameter_set_id
    writer.ue(0); // pps_seq_parameter_set_id
    writer.bits(0, 5); // no dependent slices, output flag or extra header bits
    writer.flag(sequence.tools.sign_hiding);
    writer.flag(false); // cabac_init_present_flag
    sequence.structure.references.iter().for_each(|&count| writer.ue(count as u32 - 1));
    writer.se(INITIAL_QP - 26);
    writer.bits(0, 2); // no constrained intra prediction or transform skip
    writer.flag(sequence.varies_qp);
    if sequence.varies_qp {
        writer.ue(CTU_LOG2 - QP_GROUP_LOG2);
    }
    writer.se(sequence.chroma_qp_offset);
    writer.se(sequence.chroma_qp_offset);
    writer.flag(false); // pps_slice_chroma_qp_offsets_present_flag
    writer.flag(weighted);
    writer.flag(weighted);
    writer.flag(sequence.settings.is_lossless()); // transquant_bypass_enabled_flag
    writer.flag(false); // tiles_enabled_flag
    writer.flag(true); // entropy_coding_sync_enabled_flag
    writer.flag(false); // pps_loop_filter_across_slices_enabled_flag
    writer.flag(true); // deblocking_filter_control_present_flag
    writer.flag(false); // deblocking_filter_override_enabled_flag
    writer.flag(sequence.settings.is_lossless()); // pps_deblocking_filter_disabled_flag
    if !sequence.settings.is_lossless() {
        DEBLOCKING_OFFSETS.into_iter().for_each(|offset| writer.se(offset));
    }
    writer.bits(0, 2); // no scaling list or list modification
    writer.ue(0); // log2_parallel_merge_level_minus2
    writer.bits(0, 2); // no extensions
    writer.finish()
}
