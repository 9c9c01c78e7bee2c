//! The slice segment header (H.265 7.3.6). Each picture is one slice.

use hevc_me_dsp::inter::WEIGHT_SHIFT;

use super::bits::BitWriter;
use super::parameter_sets::{INITIAL_QP, ORDER_COUNT_BITS};
use crate::model::sequence::Sequence;
use crate::model::slice::Slice;
use crate::model::structure::{Role, SliceType};

impl Slice {
    /// The header, given the escaped size of every substream but the last.
    pub fn header(&self, sequence: &Sequence, entry_points: &[usize]) -> Vec<u8> {
        let (plan, mut writer) = (&self.plan, BitWriter::new());
        writer.flag(true); // first_slice_segment_in_pic_flag
        if plan.role.is_key() {
            writer.flag(false); // no_output_of_prior_pics_flag
        }
        writer.ue(self.is_weighted().into()); // slice_pic_parameter_set_id
        writer.ue(plan.slice_type as u32);
        if plan.role != Role::ClosedKey {
            writer.bits((plan.order_count % (1 << ORDER_COUNT_BITS)) as u32, ORDER_COUNT_BITS);
            writer.flag(false); // short_term_ref_pic_set_sps_flag
            self.write_reference_set(&mut writer);
            writer.flag(self.collocated_list.is_some());
        }
        writer.flag(self.sao);
        writer.flag(self.sao);
        if plan.slice_type != SliceType::I {
            self.write_inter_fields(&mut writer, sequence);
        }
        writer.se(self.qp - INITIAL_QP);
        writer.ue(entry_points.len() as u32);
        if let Some(largest) = entry_points.iter().max() {
            let bits = ((largest - 1) | 1).ilog2() + 1;
            writer.ue(bits - 1);
            entry_points.iter().for_each(|&size| writer.bits(size as u32 - 1, bits));
        }
        writer.finish()
    }

    /// st_ref_pic_set() of 7.3.7.
    fn write_reference_set(&self, writer: &mut BitWriter) {
        let plan = &self.plan;
        let (past, future) = plan.stored.split_at(plan.stored.partition_point(|&other| other < plan.number));
        writer.ue(past.len() as u32);
        writer.ue(future.len() as u32);
        let mut write_side = |outwards: &mut dyn Iterator<Item = &u64>| {
            let mut previous = plan.number;
            for &number in outwards {
                writer.ue(number.abs_diff(previous) as u32 - 1);
                writer.flag(plan.lists.iter().any(|list| list.contains(&number)));
                previous = number;
            }
        };
        write_side(&mut past.iter().rev());
        write_side(&mut future.iter());
    }

    fn write_inter_fields(&self, writer: &mut BitWriter, sequence: &Sequence) {
        let is_b = self.plan.slice_type == SliceType::B;
        let lengths = &self.syntax.list_lengths[..1 + usize::from(is_b)];
        let overrides = !sequence.structure.references.starts_with(lengths);
        writer.flag(overrides);
        if overrides {
            lengths.iter().for_each(|&length| writer.ue(length as u32 - 1));
        }
        if is_b {
            writer.flag(false); // mvd_l1_zero_flag
        }
        if let Some(list) = self.collocated_list {
            if is_b {
                writer.flag(list == 0);
            }
            if lengths[list] > 1 {
                writer.ue(0); // collocated_ref_idx
            }
        }
        if self.is_weighted() {
            self.write_weights(writer);
        }
        writer.ue(5 - self.syntax.merge_candidates as u32);
    }

    /// pred_weight_table() of 7.3.6.3.
    fn write_weights(&self, writer: &mut BitWriter) {
        writer.ue(WEIGHT_SHIFT);
        writer.se(0); // chroma has the same denominator
        for list in &self.weights {
            list.iter().chain(list).for_each(|weights| writer.flag(weights.is_some()));
            for (plane, weight) in list.iter().flatten().flat_map(|weights| weights.iter().enumerate()) {
                let scale = i32::from(weight.scale);
                let predicted_offset = if plane == 0 { 0 } else { 128 - ((128 * scale) >> WEIGHT_SHIFT) };
                writer.se(scale - (1 << WEIGHT_SHIFT));
                writer.se(i32::from(weight.offset) - predicted_offset);
            }
        }
    }
}
