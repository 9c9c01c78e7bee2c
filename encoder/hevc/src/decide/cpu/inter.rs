//! The inter modes of one square: skip and merge first, then its own motion, then two parts.

use arrayvec::ArrayVec;
use hevc_me_dsp::Sample;
use hevc_me_motion::Half;

use super::prospects::{Clue, Trial, log};
use super::search::{Leads, PredictionBlock, PricedPart};
use super::texture::TextureLoss;
use super::tree::{Node, Verdict};
use super::{Choice, CtuCoder};
use crate::model::geometry::{MAX_TU_LOG2, MIN_CU_LOG2, Shape, Square};
use crate::model::unit::Prediction;
use crate::write::signalling::{InterPart, MotionCode, Signalling};

/// A further merge candidate is tried only within this factor of the best one's cost.
const RUNNER_UP_MARGIN: f32 = 1.3;
/// Uneven parts are tried only if even ones come within this factor of the whole.
const ASYMMETRIC_MARGIN: f32 = 1.02;
/// About what part_mode adds for two parts.
const SHAPE_BITS: f32 = 2.0;

impl<S: Sample> CtuCoder<'_, S> {
    /// The different merge candidates of a block.
    pub(super) fn merge_parts(target: &PredictionBlock, shape: Shape, index: usize) -> ArrayVec<InterPart, 5> {
        let list = target.surroundings.merge_list(shape, index);
        let mut parts = ArrayVec::<InterPart, 5>::new();
        for (index, motion) in (0..).zip(list) {
            if parts.iter().all(|part| part.motion != motion) {
                parts.push(InterPart { motion, code: MotionCode::Merge(index) });
            }
        }
        parts
    }

    /// The merge candidates of a whole unit, by the cost of their luma error, cheapest first. A lone one is not measured.
    fn rank_merges(&mut self, target: &PredictionBlock) -> ArrayVec<PricedPart, 5> {
        let (picture, price) = (self.picture, self.pricing.prices(target.unit).sse[0]);
        let source = picture.source.view(0, target.block);
        let mut ranked = ArrayVec::<_, 5>::new();
        let parts = Self::merge_parts(target, Shape::Whole, 0);
        if let [part] = parts[..] {
            return [self.priced_part(target.unit, part, 0)].into_iter().collect();
        }
        for part in parts {
            let predicted = self.scratch.predictions.luma(picture, part.motion, target.block);
            let error = picture.kernels.sse(source, predicted);
            let cost = price * error as f32
                + TextureLoss::new(picture, source, predicted, price).cost
                + self.priced_part(target.unit, part, 0).cost;
            ranked.insert(ranked.partition_point(|other: &PricedPart| other.cost <= cost), PricedPart { part, cost });
        }
        ranked
    }

    /// Tries skip, and then whatever else is worth it.
    pub(super) fn best_inter_picture_unit(&mut self, node: &mut Node) -> Verdict {
        let (square, target) = (node.square, self.target(node.square, node.square.rect()));
        let merges = self.rank_merges(&target);
        let (mut best, imbalance) = self.try_without_residual(square, merges[0].part);
        let skip_cost = best.cost;
        node.evidence.note_best(&best, skip_cost);
        node.evidence.note(Clue::Imbalance, log(imbalance));
        node.evidence.note(Clue::MergeGap, merges.get(1).map_or(0.0, |second| log(second.cost - merges[0].cost)));
        self.note_disagreement(&mut node.evidence, square, merges[0].part.motion, node.hint.as_ref());
        if !self.is_worth(&node.evidence, Trial::BeyondSkip) {
            return Verdict::Final(best);
        }

        let satd_cost = self.try_whole_motions(node, &target, &merges, &mut best);
        node.evidence.note_best(&best, skip_cost);
        if self.tools.rectangles && square.log2 > MIN_CU_LOG2 && self.is_worth(&node.evidence, Trial::TwoParts) {
            self.try_two_parts(square, &node.leads, satd_cost).into_iter().for_each(|choice| best.keep_cheaper(choice));
        }
        if let (Prediction::Inter { shape, motions, .. }, Signalling::Inter(codes)) =
            (best.unit.prediction, best.signalling)
            && self.tools.inter_tree_depth > 0
            && self.is_worth(&node.evidence, Trial::TransformSplit)
        {
            let parts = [0, 1].map(|index| InterPart { motion: motions[index], code: codes[index] });
            best.keep_cheaper(self.try_with_residual(square, shape, parts, true));
        }
        if square.log2 <= MAX_TU_LOG2 && self.is_worth(&node.evidence, Trial::Intra) {
            let leads = node.hint.as_ref().map_or(&[][..], |hint| &hint.intra_modes);
            self.try_intra(square, leads, satd_cost * self.tools.intra_limit)
                .into_iter()
                .for_each(|choice| best.keep_cheaper(choice));
        }
        node.evidence.note_best(&best, skip_cost);
        self.refine_intra(node, &mut best);
        Verdict::Open(best)
    }

    /// Tries merging and the square's own motion with a residual, and returns their lowest SATD cost.
    fn try_whole_motions(
        &mut self,
        node: &mut Node,
        target: &PredictionBlock,
        merges: &[PricedPart],
        best: &mut Choice,
    ) -> f32 {
        let (square, tools, skip_cost) = (node.square, self.tools, best.cost);
        let merge_satd = self.prediction_satd(merges[0].part.motion, target.block);
        let merged = self.priced_part(square, merges[0].part, merge_satd);
        // Cheap work goes first, since it may make the rest needless: a hint, then the merge's trial, then a search.
        let hinted = node.hint.map(|hint| self.hinted_motion(target, &hint));
        if hinted.is_none_or(|own| merged.cost < own.cost * tools.merge_margin || own.part.motion == merged.part.motion)
        {
            let bar = merges[0].cost * RUNNER_UP_MARGIN;
            for merge in merges.iter().take(tools.merge_trials).filter(|merge| merge.cost <= bar) {
                best.keep_cheaper(self.try_with_residual(square, Shape::Whole, [merge.part; 2], false));
            }
            node.evidence.note_best(best, skip_cost);
        }
        let mut leader = merged;
        if let Some(own) = hinted {
            self.try_own_motion(node, own, &mut leader, best);
            node.evidence.note_best(best, skip_cost);
        }
        if self.is_worth(&node.evidence, Trial::OwnMotion) {
            let own = match node.hint {
                Some(hint) => self.fitted_motion(target, &hint),
                None => self.search_motion(target, &mut node.leads),
            };
            if hinted.is_none_or(|hinted| hinted.part.motion != own.part.motion) {
                self.try_own_motion(node, own, &mut leader, best);
            }
        } else {
            node.evidence.note(Clue::IsUnsearched, true);
        }
        leader.cost
    }

    /// Gives a motion a full trial if it comes near the `leader`, which has the lowest SATD cost so far.
    fn try_own_motion(&mut self, node: &mut Node, own: PricedPart, leader: &mut PricedPart, best: &mut Choice) {
        if own.part.motion != leader.part.motion && own.cost < leader.cost * self.tools.trial_margin {
            node.evidence.note(Clue::MotionSaving, log(leader.cost - own.cost));
            best.keep_cheaper(self.try_with_residual(node.square, Shape::Whole, [own.part; 2], false));
            *leader = leader.cheaper(own);
        }
    }

    /// Tries the most promising way to cut a square in two, if it may beat `satd_cost`.
    fn try_two_parts(&mut self, square: Square, leads: &Leads, satd_cost: f32) -> Option<Choice> {
        let shapes = self.promising_halvings(square).into_iter();
        let mut best = shapes
            .map(|shape| (shape, self.search_parts(square, shape, leads)))
            .min_by(|a, b| a.1.1.total_cmp(&b.1.1))?;
        if self.tools.asymmetric && square.log2 > MIN_CU_LOG2 + 1 && best.1.1 < satd_cost * ASYMMETRIC_MARGIN {
            let cut = if best.0 == Shape::Stacked(2) { Shape::Stacked } else { Shape::SideBySide };
            for shape in [cut(1), cut(3)] {
                let found = self.search_parts(square, shape, leads);
                if found.1 < best.1.1 {
                    best = (shape, found);
                }
            }
        }
        let (shape, (parts, cost)) = best;
        (cost < satd_cost * self.tools.trial_margin && parts[0].motion != parts[1].motion)
            .then(|| self.try_with_residual(square, shape, parts, false))
    }

    /// With hints, the better way to halve a square, if its halves match enough better than the whole. Else both ways.
    fn promising_halvings(&self, square: Square) -> ArrayVec<Shape, 2> {
        let shapes = [Shape::Stacked(2), Shape::SideBySide(2)];
        let Some(hints) = &self.picture.hints else { return shapes.into() };
        let (ctu, index, references) = (self.address, square.search_index(), 0..self.picture.searched.len());
        let least = |sad: &dyn Fn(usize) -> u32| references.clone().map(sad).fold(u32::MAX, u32::min) as f32;
        let [top, bottom, left, right] =
            Half::ALL.map(|half| least(&|reference| hints.half(ctu, reference, index, half).1));
        let gain = least(&|reference| hints.whole_pel(ctu, reference, index).1) - (top + bottom).min(left + right);
        let bits = self.pricing.prices(square).satd * gain * (1 << (S::DEPTH - 8)) as f32;
        (bits >= self.tools.halving_gain)
            .then(|| shapes[usize::from(left + right < top + bottom)])
            .into_iter()
            .collect()
    }

    /// The motion of both parts of a shape, and their SATD cost.
    fn search_parts(&mut self, square: Square, shape: Shape, leads: &Leads) -> ([InterPart; 2], f32) {
        let found = [0, 1].map(|index| {
            let target = self.target(square, shape.part(square, index));
            let mut leads = self.hinted_leads(square, shape, index).unwrap_or(*leads);
            let mut best = self.search_motion(&target, &mut leads);
            for part in Self::merge_parts(&target, shape, index) {
                let satd = self.prediction_satd(part.motion, target.block);
                best = best.cheaper(self.priced_part(square, part, satd));
            }
            // The second part is predicted from the first.
            self.row.blocks.update(target.block, |block| block.motion = best.part.motion);
            best
        });
        (found.map(|found| found.part), found[0].cost + found[1].cost + SHAPE_BITS)
    }

    /// The exhaustive search's vectors for the half of the square that is most like this part.
    fn hinted_leads(&self, square: Square, shape: Shape, index: usize) -> Option<Leads> {
        let hints = self.picture.hints.as_ref()?;
        let half = Half::ALL[index + if matches!(shape, Shape::Stacked(_)) { 0 } else { 2 }];
        Some(std::array::from_fn(|searched| {
            (searched < self.picture.searched.len())
                .then(|| hints.half(self.address, searched, square.search_index(), half).0)
        }))
    }
}
