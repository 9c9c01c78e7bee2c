//! The coding quadtree: at each node, the best single unit against its four quarters.

use hevc_me_dsp::Sample;
use hevc_me_motion::SquareHint;

use super::clues::Parent;
use super::prospects::{Clue, Evidence, Footing, Trial};
use super::search::Leads;
use super::{Choice, CtuCoder};
use crate::model::geometry::{MAX_TU_LOG2, MIN_CU_LOG2, QP_GROUP_LOG2, Square};
use crate::model::unit::Prediction;
use crate::write::coding_unit::write_qp_delta;
use crate::write::contexts::SPLIT_CU;

/// A quarter rarely costs less than this share of its whole square.
const LEAST_QUARTER_SHARE: f32 = 0.1;

/// A square while it is decided.
pub(super) struct Node {
    pub square: Square,
    pub hint: Option<SquareHint>,
    pub leads: Leads,
    pub evidence: Evidence,
}

/// The best coding of a square as one unit.
pub(super) enum Verdict {
    /// Nothing else is worth trying.
    Final(Choice),
    Open(Choice),
}

impl<S: Sample> CtuCoder<'_, S> {
    pub(super) fn decide_ctu(&mut self, ctu: Square) {
        self.decide(ctu, Leads::default(), Parent::default());
    }

    #[inline]
    pub(super) fn hint(&self, square: Square) -> Option<SquareHint> {
        Some(self.picture.hints.as_ref()?.square(self.address, square.search_index()))
    }

    /// Decides and commits a node, and returns its cost.
    fn decide(&mut self, square: Square, leads: Leads, parent: Parent) -> f32 {
        let size = self.picture.sequence.size;
        if !size.contains(square.x, square.y) {
            return 0.0;
        }
        if !size.holds(square) {
            return self.decide_quarters(square, leads, Parent::default(), f32::INFINITY);
        }
        match self.study {
            Some(study) if self.experiment.is_none() && study.samples(self.picture.slice.plan.number, square) => {
                self.study_square(study, square, leads, parent)
            }
            _ => self.decide_square(square, leads, parent),
        }
    }

    /// The same for a node that lies wholly in the picture.
    #[inline]
    pub(super) fn decide_square(&mut self, square: Square, leads: Leads, parent: Parent) -> f32 {
        let can_split = square.log2 > MIN_CU_LOG2;
        let context = SPLIT_CU + self.row.blocks.smaller_neighbours(square);
        let [whole_flag, split_flag] =
            [false, true].map(|split| if can_split { self.costs.of(context, split) } else { 0.0 });
        let hint = self.hint(square);
        let mut node = Node { square, hint, leads, evidence: self.first_evidence(square, parent, hint.as_ref()) };
        let whole = match self.best_unit(&mut node) {
            None => return split_flag + self.decide_quarters(square, leads, Parent::default(), f32::INFINITY),
            Some(Verdict::Open(whole)) if can_split && self.is_worth(&node.evidence, Trial::Split) => whole,
            Some(Verdict::Final(whole) | Verdict::Open(whole)) => {
                self.commit(whole.unit);
                return whole.cost + whole_flag;
            }
        };
        let (mark, whole_cost) = (self.scratch.decided.units.len(), whole.cost + whole_flag);
        let parent = Parent {
            cost: whole.cost,
            is_skipped: whole.unit.is_skipped(),
            motion_saving: node.evidence.clues[Clue::MotionSaving as usize],
        };
        let bound = whole_cost - split_flag;
        let split_cost = split_flag + self.decide_quarters(square, node.leads, parent, bound);
        if split_cost < whole_cost {
            return split_cost;
        }
        self.scratch.decided.units.truncate(mark);
        self.commit(whole.unit);
        whole_cost
    }

    /// Decides the four quarters and returns their cost, or gives up once they cannot stay under `bound`.
    fn decide_quarters(&mut self, square: Square, leads: Leads, parent: Parent, bound: f32) -> f32 {
        let (mark, mut cost) = (self.scratch.decided.units.len(), 0.0);
        for (child, left) in square.children().into_iter().zip([3.0, 2.0, 1.0, 0.0]) {
            cost += self.decide(child, leads, parent);
            if cost + left * LEAST_QUARTER_SHARE * parent.cost >= bound {
                return f32::INFINITY;
            }
        }
        let has_levels =
            || self.scratch.decided.units[mark..].iter().any(|unit| self.scratch.decided.residuals.has_levels(unit));
        if square.log2 == QP_GROUP_LOG2 && self.picture.sequence.varies_qp && has_levels() {
            cost += self.costs.count(|sink| write_qp_delta(sink, self.pricing.likely_qp_delta(square)));
        }
        cost
    }

    /// `None` if the square is sure to be split.
    fn best_unit(&mut self, node: &mut Node) -> Option<Verdict> {
        let (log2, is_intra_picture) = (node.square.log2, node.evidence.footing == Footing::IntraPicture);
        if is_intra_picture && log2 > MAX_TU_LOG2 {
            return None;
        }
        if log2 > MIN_CU_LOG2 && !self.is_worth(&node.evidence, Trial::Whole) {
            return None;
        }
        if !is_intra_picture {
            return Some(self.best_inter_picture_unit(node));
        }
        let mut best = self.try_intra(node.square, &[], f32::INFINITY)?;
        node.evidence.note_best(&best, best.cost);
        self.refine_intra(node, &mut best);
        Some(Verdict::Open(best))
    }

    /// Tries an intra unit that has won again, with smaller blocks.
    pub(super) fn refine_intra(&mut self, node: &Node, best: &mut Choice) {
        let Prediction::Intra(modes) = best.unit.prediction else { return };
        if self.tools.intra_tree_depth > 0 {
            best.keep_cheaper(self.try_split_transform(node.square, modes));
        }
        if node.square.log2 == MIN_CU_LOG2 && self.is_worth(&node.evidence, Trial::Split) {
            self.try_quartered(node.square, best.cost).into_iter().for_each(|choice| best.keep_cheaper(choice));
        }
    }
}
