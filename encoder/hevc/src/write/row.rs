//! Writes the decided units of a row of CTUs: coding_quadtree() of H.265 7.3.8.4, and the QP prediction of 8.6.1.

use super::cabac::Emitter;
use super::contexts::{Contexts, SPLIT_CU};
use super::mvd_costs::MvdCosts;
use super::signalling::{MotionCode, Signalling};
use super::sink::{BinSink, Recorder, Recording};
use crate::model::blocks::BlockMap;
use crate::model::geometry::{CTU_LOG2, CTU_SIZE, MIN_CU_LOG2, QP_GROUP_LOG2, Shape, Square};
use crate::model::planes::StoredMotion;
use crate::model::sequence::Sequence;
use crate::model::slice::Slice;
use crate::model::unit::{Prediction, Residuals, Unit};
use crate::standard::vectors::Surroundings;

/// What the writer needs of a picture, besides its units.
#[derive(Clone, Copy)]
pub(crate) struct SliceData<'a> {
    pub sequence: &'a Sequence,
    pub slice: &'a Slice,
    /// The motion of the picture that gives temporal vector predictions.
    pub collocated: &'a [StoredMotion],
    pub residuals: &'a Residuals,
}

/// Records the bins of one row of CTUs.
pub(crate) struct RowWriter {
    pub contexts: Contexts,
    pub recording: Recording,
    /// qPY_PREV of 8.6.1.
    pub previous_qp: i32,
}

impl RowWriter {
    /// `contexts` are those after the second CTU of the row above, or the initial ones (9.3.1).
    pub fn new(slice: &Slice, contexts: Contexts) -> Self {
        Self { contexts, recording: Recording::default(), previous_qp: slice.qp }
    }

    /// Writes the units of the next CTU, which are entered in `blocks`, and gives the blocks their QPs.
    pub fn write_ctu(&mut self, data: SliceData, units: &[Unit], blocks: &mut BlockMap) {
        let mvd_costs = MvdCosts::of_contexts(&self.contexts);
        let (sink, previous_qp) =
            (&mut Recorder { recording: &mut self.recording, contexts: &mut self.contexts }, &mut self.previous_qp);
        CtuWriter { sink, previous_qp, data, units, blocks, mvd_costs, qp: 0, has_qp_delta: false }.write();
        self.recording.end_ctu();
    }
}

/// Writes each CTU of a whole decided picture in turn, given its column and row. `on_row` is shown each row's blocks, with
/// the QPs that a decoder derives.
pub(crate) fn picture_writer(
    data: SliceData,
    units: &[Unit],
    mut on_row: impl FnMut(usize, &BlockMap),
) -> impl FnMut(&mut Emitter, (usize, usize)) {
    let mut ctus = units.chunk_by(|a, b| a.square.ancestor(CTU_LOG2) == b.square.ancestor(CTU_LOG2));
    let (mut blocks, mut previous_qp) = (BlockMap::new(data.sequence.size.width, 0), data.slice.qp);
    move |sink, (column, row)| {
        let (units, mvd_costs) = (ctus.next().expect("each CTU has units"), MvdCosts::of_contexts(&sink.contexts));
        let (blocks, previous_qp) = (&mut blocks, &mut previous_qp);
        units.iter().for_each(|unit| blocks.enter(unit, data.residuals));
        CtuWriter { sink, previous_qp, data, units, blocks, mvd_costs, qp: 0, has_qp_delta: false }.write();
        if column + 1 == data.sequence.size.ctu_columns() {
            on_row(row, blocks);
            blocks.move_down();
            *previous_qp = data.slice.qp;
        }
    }
}

struct CtuWriter<'a, B> {
    sink: &'a mut B,
    /// qPY_PREV of 8.6.1.
    previous_qp: &'a mut i32,
    data: SliceData<'a>,
    /// Those still to be written.
    units: &'a [Unit],
    blocks: &'a mut BlockMap,
    mvd_costs: MvdCosts,
    /// The QP in force in this quantisation group: the predicted one, until a delta is written.
    qp: i32,
    has_qp_delta: bool,
}

impl<B: BinSink> CtuWriter<'_, B> {
    fn write(mut self) {
        self.write_node(self.units[0].square.ancestor(CTU_LOG2));
    }

    fn write_node(&mut self, square: Square) {
        let size = self.data.sequence.size;
        if !size.contains(square.x, square.y) {
            return;
        }
        let split = self.units[0].square.log2 < square.log2;
        if size.holds(square) && square.log2 > MIN_CU_LOG2 {
            self.sink.decision(SPLIT_CU + self.blocks.smaller_neighbours(square), split);
        }
        if square.log2 >= QP_GROUP_LOG2 {
            (self.qp, self.has_qp_delta) = (self.predicted_qp(square), false);
        }
        if split {
            square.children().into_iter().for_each(|child| self.write_node(child));
        } else {
            let unit = self.units.split_off_first().expect("it was just looked at");
            self.write_unit(unit);
        }
    }

    fn predicted_qp(&self, group: Square) -> i32 {
        let neighbour = |offset: i32, x: i32, y: i32| {
            if offset % CTU_SIZE as i32 == 0 { *self.previous_qp } else { self.blocks.at(x, y).qp.into() }
        };
        (neighbour(group.x, group.x - 1, group.y) + neighbour(group.y, group.x, group.y - 1) + 1) >> 1
    }

    fn signalling(&self, unit: &Unit) -> Signalling {
        let SliceData { sequence, slice, collocated, .. } = self.data;
        let (shape, motions, merged) = match unit.prediction {
            Prediction::Intra(modes) => return Signalling::of_intra(self.blocks, unit.square, modes),
            Prediction::Inter { shape, motions, merged } => (shape, motions, merged),
        };
        let code = |part: usize| {
            // The first merge candidate, if there is one on the left. It is so common that it is worth not deriving the rest.
            let Square { x, y, log2 } = unit.square;
            if merged[0]
                && shape == Shape::Whole
                && x > 0
                && self.blocks.at(x - 1, y + (1 << log2) - 1).motion == motions[0]
            {
                return MotionCode::Merge(0);
            }
            let around =
                Surroundings::new(sequence.size, slice, collocated, self.blocks, shape.part(unit.square, part));
            let merge = merged[part].then(|| MotionCode::merging(motions[part], &around, shape, part)).flatten();
            merge.unwrap_or_else(|| MotionCode::explicit(motions[part], &around, &self.mvd_costs))
        };
        let first = code(0);
        Signalling::Inter([first, if shape.part_count() > 1 { code(1) } else { first }])
    }

    fn write_unit(&mut self, unit: &Unit) {
        let SliceData { sequence, slice, residuals, .. } = self.data;
        let may_write_delta = sequence.varies_qp && !self.has_qp_delta;
        // QP is a ring, and the delta must go the short way round.
        let ring = 52 + 6 * (sequence.settings.bit_depth as i32 - 8);
        let mut qp_delta = may_write_delta.then(|| (unit.qp - self.qp + ring / 2).rem_euclid(ring) - ring / 2);

        let (signalling, neighbours) = (self.signalling(unit), self.blocks.skipped_neighbours(unit.square));
        slice.syntax.write_unit(self.sink, (unit, &signalling), residuals, neighbours, &mut qp_delta);
        if may_write_delta && qp_delta.is_none() {
            (self.qp, self.has_qp_delta) = (unit.qp, true);
        }
        *self.previous_qp = self.qp;
        let skipped = unit.is_skipped() && matches!(signalling, Signalling::Inter([MotionCode::Merge(_), _]));
        self.blocks.update(unit.square.rect(), |block| (block.qp, block.skipped) = (self.qp as i8, skipped));
    }
}
