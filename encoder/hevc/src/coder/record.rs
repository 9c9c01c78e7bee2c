//! Writes the chosen units of a CTU: coding_quadtree() of H.265 7.3.8.4, and the QP prediction of 8.6.1.

use hevc_me_dsp::Sample;

use super::CtuCoder;
use crate::geometry::{CTU_SIZE, MIN_CU_LOG2, QP_GROUP_LOG2, Square};
use crate::syntax::contexts::SPLIT_CU;
use crate::syntax::sink::{BinSink, Recorder};

/// How far the walk has come.
#[derive(Default)]
struct Progress {
    next_unit: usize,
    /// The QP in force in this quantisation group: the predicted one, until a delta is written.
    qp: i32,
    has_qp_delta: bool,
}

impl<S: Sample> CtuCoder<'_, S> {
    pub(super) fn record(&mut self, ctu: Square) {
        self.record_node(ctu, &mut Progress::default());
        self.row.recording.end_ctu();
    }

    fn record_node(&mut self, square: Square, progress: &mut Progress) {
        let size = self.picture.sequence.size;
        if !size.contains(square.x, square.y) {
            return;
        }
        let split = self.scratch.units[progress.next_unit].square.log2 < square.log2;
        if size.holds(square) && square.log2 > MIN_CU_LOG2 {
            let context = SPLIT_CU + self.smaller_neighbours(square);
            Recorder { recording: &mut self.row.recording, contexts: &mut self.row.contexts }.decision(context, split);
        }
        if square.log2 >= QP_GROUP_LOG2 {
            (progress.qp, progress.has_qp_delta) = (self.predicted_qp(square), false);
        }
        if split {
            square.children().into_iter().for_each(|child| self.record_node(child, progress));
        } else {
            self.record_unit(progress);
        }
    }

    fn predicted_qp(&self, group: Square) -> i32 {
        let neighbour = |offset: i32, x: i32, y: i32| {
            if offset % CTU_SIZE as i32 == 0 { self.row.previous_qp } else { self.row.blocks.at(x, y).qp.into() }
        };
        (neighbour(group.x, group.x - 1, group.y) + neighbour(group.y, group.x, group.y - 1) + 1) >> 1
    }

    fn record_unit(&mut self, progress: &mut Progress) {
        let unit = &self.scratch.units[progress.next_unit];
        progress.next_unit += 1;
        let may_write_delta = self.picture.sequence.varies_qp && !progress.has_qp_delta;
        // QP is a ring, and the delta must go the short way round.
        let ring = 52 + 6 * (S::DEPTH as i32 - 8);
        let mut qp_delta = may_write_delta.then(|| (unit.qp - progress.qp + ring / 2).rem_euclid(ring) - ring / 2);

        let skipped = self.skipped_neighbours(unit.square);
        let mut sink = Recorder { recording: &mut self.row.recording, contexts: &mut self.row.contexts };
        self.picture.slice.syntax.write_unit(&mut sink, unit, &self.scratch.residuals, skipped, &mut qp_delta);
        if may_write_delta && qp_delta.is_none() {
            (progress.qp, progress.has_qp_delta) = (unit.qp, true);
        }
        self.row.previous_qp = progress.qp;
        self.row.blocks.update(unit.square.rect(), |block| block.qp = progress.qp as i8);
    }
}
