//! The coding quadtree: at each node, the best single unit against its four quarters.

use hevc_me_dsp::Sample;
use hevc_me_motion::SquareHint;

use super::inter::InterResult;
use super::search::Leads;
use super::{Choice, CtuCoder};
use crate::geometry::{MAX_TU_LOG2, MIN_CU_LOG2, QP_GROUP_LOG2, Square};
use crate::gop::SliceType;
use crate::knob::knob;
use crate::syntax::coding_unit::write_qp_delta;
use crate::syntax::contexts::SPLIT_CU;

impl<'a, S: Sample> CtuCoder<'a, S> {
    pub(super) fn decide_ctu(&mut self, ctu: Square) {
        self.decide(ctu, Leads::default());
    }

    pub(super) fn hint(&self, square: Square) -> Option<&'a SquareHint> {
        Some(self.picture.hints.as_ref()?.square(self.address, square.search_index()))
    }

    /// Decides and commits a node, and returns its cost.
    fn decide(&mut self, square: Square, mut leads: Leads) -> f32 {
        let size = self.picture.sequence.size;
        if !size.contains(square.x, square.y) {
            return 0.0;
        }
        if !size.holds(square) {
            return self.decide_quarters(square, leads, f32::INFINITY);
        }
        let context = SPLIT_CU + self.smaller_neighbours(square);
        let [whole_flag, split_flag] =
            [false, true].map(|split| if square.log2 > MIN_CU_LOG2 { self.costs.of(context, split) } else { 0.0 });
        let Some(whole) = self.best_unit(square, &mut leads) else {
            return split_flag + self.decide_quarters(square, leads, f32::INFINITY);
        };
        let whole_cost = whole.cost + whole_flag;
        if square.log2 > MIN_CU_LOG2 && self.may_gain_by_splitting(&whole) {
            let mark = self.scratch.units.len();
            let split_cost = split_flag + self.decide_quarters(square, leads, whole_cost - split_flag);
            if split_cost < whole_cost {
                return split_cost;
            }
            self.scratch.units.truncate(mark);
        }
        self.commit(whole.unit);
        whole_cost
    }

    /// Decides the four quarters and returns their cost, or gives up once they have cost `bound`.
    fn decide_quarters(&mut self, square: Square, leads: Leads, bound: f32) -> f32 {
        let (mark, mut cost) = (self.scratch.units.len(), 0.0);
        for child in square.children() {
            cost += self.decide(child, leads);
            if cost >= bound {
                return f32::INFINITY;
            }
        }
        let has_levels = || self.scratch.units[mark..].iter().any(|unit| self.scratch.residuals.has_levels(unit));
        if square.log2 == QP_GROUP_LOG2 && self.picture.sequence.varies_qp && has_levels() {
            cost += self.costs.count(|sink| write_qp_delta(sink, self.pricing.likely_qp_delta(square)));
        }
        cost
    }

    /// The best coding of a square as one unit, unless it is sure to be split.
    fn best_unit(&mut self, square: Square, leads: &mut Leads) -> Option<Choice> {
        let hint = self.hint(square);
        if self.picture.slice.syntax.slice_type == SliceType::I {
            return if square.log2 <= MAX_TU_LOG2 { self.try_intra(square, &[], f32::INFINITY) } else { None };
        }
        let InterResult { choice: mut best, satd_cost } = self.try_inter(square, hint, leads);
        let Some(satd_cost) = satd_cost else { return Some(best) };
        if self.tools.rectangles && square.log2 > MIN_CU_LOG2 && best.cost > self.tools.rectangles_from * square.area()
        {
            self.try_two_parts(square, leads, satd_cost).into_iter().for_each(|choice| best.keep_cheaper(choice));
        }
        self.try_transform_splits(&mut best);
        if square.log2 <= MAX_TU_LOG2 && (!best.unit.leaves.is_empty() || knob!("INTRA_SKIP", 0.0) > 0.0) {
            let limit = satd_cost * self.tools.intra_limit;
            let hinted_cost =
                |hint: &SquareHint| self.pricing.prices(square).satd * (hint.intra_satd << (S::DEPTH - 8)) as f32;
            if hint.is_none_or(|hint| hinted_cost(hint) < limit) {
                let leads = hint.map_or(&[][..], |hint| &hint.intra_modes);
                self.try_intra(square, leads, limit).into_iter().for_each(|choice| best.keep_cheaper(choice));
            }
        }
        Some(best)
    }

    fn may_gain_by_splitting(&self, whole: &Choice) -> bool {
        let unit = &whole.unit;
        let bar = if unit.is_skipped() { knob!("SPLIT_SKIP", 0.1) } else { knob!("SPLIT_CODED", 0.05) };
        whole.cost > knob!("SPLIT0", 20.0) + bar * unit.square.area()
    }
}
