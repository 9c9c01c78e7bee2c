//! coding_unit(), prediction_unit() and transform_tree() of H.265 7.3.8.5 to 7.3.8.10.

use hevc_me_dsp::{QpelMv, Sample, View};

use super::contexts::*;
use super::residual::write_residual;
use super::signalling::{InterPart, LumaMode, MotionCode, Signalling};
use super::sink::BinSink;
use crate::model::geometry::{CTU_LOG2, MAX_TU_LOG2, MIN_CU_LOG2, Shape, Square};
use crate::model::slice::UnitSyntax;
use crate::model::structure::SliceType;
use crate::model::unit::{CHROMA_FROM_LUMA, IntraModes, Leaf, Prediction, Residuals, Unit};

impl UnitSyntax {
    /// `skipped_neighbours` counts the left and upper ones. `qp_delta` is taken when the first levels are written.
    pub fn write_unit(
        &self,
        sink: &mut impl BinSink,
        (unit, signalling): (&Unit, &Signalling),
        residuals: &Residuals,
        skipped_neighbours: usize,
        qp_delta: &mut Option<i32>,
    ) {
        let whole_merge = match (&unit.prediction, signalling) {
            (Prediction::Inter { shape: Shape::Whole, .. }, Signalling::Inter([MotionCode::Merge(index), _])) => {
                Some(*index)
            }
            _ => None,
        };
        if self.is_lossless {
            sink.decision(TRANSQUANT_BYPASS, true);
        }
        if self.slice_type != SliceType::I {
            sink.decision(SKIP + skipped_neighbours, unit.leaves.is_empty() && whole_merge.is_some());
            if let (true, Some(index)) = (unit.leaves.is_empty(), whole_merge) {
                return self.write_merge_index(sink, index);
            }
            sink.decision(PRED_MODE, unit.prediction.is_intra());
        }
        match (&unit.prediction, signalling) {
            (Prediction::Intra(modes), Signalling::Intra(probable)) => {
                if unit.square.log2 == MIN_CU_LOG2 {
                    sink.decision(PART_MODE, !modes.quartered);
                }
                if self.is_lossless && !modes.quartered {
                    if modes.chroma == IntraModes::PCM.chroma {
                        let block = residuals.leaves_of(unit)[0].blocks[0];
                        return sink.pcm(&residuals.pcm[block.start as usize..block.end as usize]);
                    }
                    sink.pcm(&[]);
                }
                write_intra_modes(sink, modes, probable)
            }
            (Prediction::Inter { shape, motions, .. }, Signalling::Inter(codes)) => {
                self.write_shape(sink, *shape, unit.square.log2);
                for (&motion, &code) in motions.iter().zip(codes).take(shape.part_count()) {
                    self.write_inter_part(sink, &InterPart { motion, code }, unit.square.log2);
                }
                if whole_merge.is_none() {
                    sink.decision(ROOT_CBF, !unit.leaves.is_empty());
                }
            }
            _ => unreachable!("the signalling is derived from the prediction"),
        }
        if !unit.leaves.is_empty() {
            let mut tree = TreeWriter { syntax: self, unit, residuals, qp_delta };
            tree.write_node(sink, unit.square, residuals.leaves_of(unit), [true; 2]);
        }
    }

    fn write_shape(&self, sink: &mut impl BinSink, shape: Shape, log2: u32) {
        sink.decision(PART_MODE, shape == Shape::Whole);
        let (Shape::Stacked(quarters) | Shape::SideBySide(quarters)) = shape else { return };
        sink.decision(PART_MODE + 1, matches!(shape, Shape::Stacked(_)));
        if self.asymmetric && log2 > MIN_CU_LOG2 {
            sink.decision(PART_MODE + 3, quarters == 2);
            if quarters != 2 {
                sink.bypass((quarters == 3).into(), 1);
            }
        }
    }

    #[inline]
    pub fn write_merge_index(&self, sink: &mut impl BinSink, index: u8) {
        if self.merge_candidates > 1 {
            sink.decision(MERGE_INDEX, index > 0);
            if index > 0 {
                sink.truncated_unary(u32::from(index) - 1, self.merge_candidates as u32 - 2);
            }
        }
    }

    #[inline]
    pub fn write_inter_part(&self, sink: &mut impl BinSink, part: &InterPart, unit_log2: u32) {
        sink.decision(MERGE_FLAG, matches!(part.code, MotionCode::Merge(_)));
        let (difference, predictor) = match part.code {
            MotionCode::Merge(index) => return self.write_merge_index(sink, index),
            MotionCode::Explicit { difference, predictor } => (difference, predictor),
        };
        if self.slice_type == SliceType::B {
            sink.decision(INTER_PRED_IDC + (CTU_LOG2 - unit_log2) as usize, part.motion.is_bi());
            if !part.motion.is_bi() {
                sink.decision(INTER_PRED_IDC + 4, part.motion.get(1).is_some());
            }
        }
        for list in 0..2 {
            if let Some((reference, _)) = part.motion.get(list) {
                self.write_reference_index(sink, list, reference);
                write_mvd(sink, difference[list]);
                sink.decision(MVP_FLAG, predictor[list]);
            }
        }
    }

    #[inline]
    pub fn write_reference_index(&self, sink: &mut impl BinSink, list: usize, index: usize) {
        for bin in 0..(index + 1).min(self.list_lengths[list] - 1) {
            if bin < 2 { sink.decision(REF_INDEX + bin, bin < index) } else { sink.bypass((bin < index).into(), 1) }
        }
    }

    /// The value that split_transform_flag is inferred to have at a node, if it is not written.
    #[inline]
    pub fn implied_transform_split(&self, prediction: &Prediction, log2: u32, depth: u32) -> Option<bool> {
        let (deepest, parted) = match prediction {
            Prediction::Intra(modes) => (self.intra_tree_depth, modes.quartered),
            Prediction::Inter { shape, .. } => {
                (self.inter_tree_depth, self.inter_tree_depth == 0 && *shape != Shape::Whole)
            }
        };
        if log2 > MAX_TU_LOG2 || (parted && depth == 0) {
            Some(true)
        } else {
            (log2 == 2 || depth >= deepest).then_some(false)
        }
    }
}

/// mvd_coding() of 7.3.8.9.
#[inline]
pub(crate) fn write_mvd(sink: &mut impl BinSink, mvd: QpelMv) {
    sink.decision(MVD_GREATER0, mvd.x != 0);
    sink.decision(MVD_GREATER0, mvd.y != 0);
    for component in [mvd.x, mvd.y] {
        if component != 0 {
            sink.decision(MVD_GREATER1, component.unsigned_abs() > 1);
        }
    }
    for component in [mvd.x, mvd.y] {
        if let Some(excess) = component.unsigned_abs().checked_sub(2) {
            sink.exp_golomb(excess.into(), 1);
        }
        if component != 0 {
            sink.bypass((component < 0).into(), 1);
        }
    }
}

/// Appends pcm_sample() of 7.3.8.7, which is whole bytes.
pub(crate) fn pack_pcm<S: Sample>(planes: [View<S>; 3], bytes: &mut Vec<u8>) {
    for four in planes.into_iter().flat_map(View::rows).flat_map(|row| row.as_chunks::<4>().0) {
        let bits = four.iter().fold(0_u64, |bits, &sample| bits << S::DEPTH | sample.into() as u64);
        bytes.extend(&bits.to_be_bytes()[8 - S::DEPTH as usize / 2..]);
    }
}

fn write_intra_modes(sink: &mut impl BinSink, modes: &IntraModes, probable: &[[u8; 3]; 4]) {
    let quarters = 0..if modes.quartered { 4 } else { 1 };
    let luma = quarters.map(|index| LumaMode { mode: modes.luma[index], probable: probable[index] });
    luma.clone().for_each(|mode| write_luma_mode_flag(sink, mode));
    luma.for_each(|mode| write_luma_mode_index(sink, mode));
    write_chroma_mode(sink, modes.chroma);
}

#[inline]
pub(crate) fn write_luma_mode_flag(sink: &mut impl BinSink, luma: LumaMode) {
    sink.decision(PREV_INTRA_LUMA, luma.probable.contains(&luma.mode));
}

#[inline]
pub(crate) fn write_luma_mode_index(sink: &mut impl BinSink, LumaMode { mode, probable }: LumaMode) {
    match probable.iter().position(|&other| other == mode) {
        Some(0) => sink.bypass(0, 1),
        Some(index) => sink.bypass(1 + index as u32, 2),
        None => sink.bypass(u32::from(mode) - probable.iter().filter(|&&other| other < mode).count() as u32, 5),
    }
}

#[inline]
pub(crate) fn write_chroma_mode(sink: &mut impl BinSink, chroma: u8) {
    sink.decision(INTRA_CHROMA, chroma != CHROMA_FROM_LUMA);
    if chroma != CHROMA_FROM_LUMA {
        sink.bypass(chroma.into(), 2);
    }
}

/// cu_qp_delta_abs and its sign (9.3.3.10).
pub(crate) fn write_qp_delta(sink: &mut impl BinSink, delta: i32) {
    let magnitude = delta.unsigned_abs();
    for bin in 0..(magnitude + 1).min(5) {
        sink.decision(QP_DELTA + usize::from(bin > 0), bin < magnitude);
    }
    if magnitude >= 5 {
        sink.exp_golomb(magnitude - 5, 0);
    }
    if magnitude > 0 {
        sink.bypass((delta < 0).into(), 1);
    }
}

#[inline]
pub(crate) fn split_transform_context(log2: u32) -> usize {
    SPLIT_TRANSFORM + (MAX_TU_LOG2 - log2) as usize
}

#[inline]
pub(crate) fn cbf_context(plane: usize, depth: u32) -> usize {
    if plane == 0 { CBF_LUMA + usize::from(depth == 0) } else { CBF_CHROMA + depth as usize }
}

struct TreeWriter<'a> {
    syntax: &'a UnitSyntax,
    unit: &'a Unit,
    residuals: &'a Residuals,
    qp_delta: &'a mut Option<i32>,
}

impl TreeWriter<'_> {
    /// Writes the node whose leaves are `leaves`. `chroma` holds its parent's two chroma flags.
    fn write_node<B: BinSink>(&mut self, sink: &mut B, square: Square, leaves: &[Leaf], mut chroma: [bool; 2]) {
        let depth = self.unit.square.log2 - square.log2;
        let split = leaves.len() > 1;
        match self.syntax.implied_transform_split(&self.unit.prediction, square.log2, depth) {
            Some(implied) => debug_assert_eq!(split, implied),
            None => sink.decision(split_transform_context(square.log2), split),
        }
        for (plane, coded) in (1..).zip(&mut chroma) {
            if *coded && square.log2 > 2 {
                *coded = leaves.iter().any(|leaf| leaf.blocks[plane].is_coded());
                sink.decision(cbf_context(plane, depth), *coded);
            }
        }
        if split {
            let quarter = |leaf: &Leaf| leaf.square.ancestor(square.log2 - 1);
            for leaves in leaves.chunk_by(|a, b| quarter(a) == quarter(b)) {
                self.write_node(sink, quarter(&leaves[0]), leaves, chroma);
            }
            return;
        }
        let (leaf, any_chroma) = (&leaves[0], chroma[0] || chroma[1]);
        if self.unit.prediction.is_intra() || depth > 0 || any_chroma {
            sink.decision(cbf_context(0, depth), leaf.blocks[0].is_coded());
        }
        if let Some(delta) = self.qp_delta.take_if(|_| any_chroma || leaf.blocks[0].is_coded()) {
            write_qp_delta(sink, delta);
        }
        if B::WITH_COEFFICIENTS {
            for (plane, covered) in Leaf::planes(square).filter(|&(plane, _)| leaf.blocks[plane].is_coded()) {
                let (block, kind) = (leaf.blocks[plane], self.unit.prediction.block_kind(covered, plane));
                write_residual(sink, kind, block.coded, self.residuals.groups_of(block), self.syntax.sign_hiding);
            }
        }
    }
}
