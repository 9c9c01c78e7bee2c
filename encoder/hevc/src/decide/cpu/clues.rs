//! Gathers the evidence that [`super::prospects`] weighs.

use hevc_me_dsp::{QpelMv, Sample};
use hevc_me_motion::SquareHint;

use super::prospects::{Clue, Evidence, Footing, Trial, log};
use super::{Choice, CtuCoder};
use crate::decide::Picture;
use crate::model::geometry::{MIN_CU_LOG2, Square};
use crate::model::structure::SliceType;
use crate::model::unit::Motion;

/// The forecast activity of ordinary footage at the default CRF.
const USUAL_ACTIVITY: f32 = 1.5;

/// About the least return of `medium`, at which most outcomes are measured.
const FITTED_RETURN: f32 = -3.0;

/// What a hinted unit is taken to spend beyond its residual.
const HINTED_HEADER_BITS: f32 = 10.0;

/// The weights are fitted on one trial at a time. Whole encodes show that they undervalue the whole square and overvalue
/// fitting a hint to the reconstruction, by these powers of two.
const WHOLE_FAVOUR: f32 = 0.75;
const FITTING_HANDICAP: f32 = 1.25;

/// What a square hands down to its quarters.
#[derive(Clone, Copy, Default)]
pub(super) struct Parent {
    pub cost: f32,
    pub is_skipped: bool,
    /// Its [`Clue::MotionSaving`].
    pub motion_saving: f32,
}

/// log2 of the bits that a trial must be expected to save in a microsecond, in this picture.
/// A bit is a larger share of a small stream, so a quiet scene accepts a lower return than a busy one.
pub(super) fn least_return<S: Sample>(picture: &Picture<S>) -> f32 {
    picture.sequence.tools.least_return + (0.5 * (picture.forecast.scene.activity - USUAL_ACTIVITY)).clamp(-1.5, 1.0)
}

impl<S: Sample> CtuCoder<'_, S> {
    #[inline]
    pub(super) fn is_worth(&mut self, evidence: &Evidence, trial: Trial) -> bool {
        let least = match (trial, evidence.footing) {
            // Trying the whole square can save trying its quarters, so a faster preset is no stricter about it.
            (Trial::Whole, _) => self.least_return.min(FITTED_RETURN) - WHOLE_FAVOUR,
            (Trial::OwnMotion, Footing::Hinted) => self.least_return + FITTING_HANDICAP,
            _ => self.least_return,
        };
        let usual = self.weights.prospect(evidence, trial) >= least;
        self.experiment.as_mut().map_or(usual, |experiment| experiment.answer(evidence, trial, usual))
    }

    /// What is known before any trial.
    pub(super) fn first_evidence(&self, square: Square, parent: Parent, hint: Option<&SquareHint>) -> Evidence {
        let plan = &self.picture.slice.plan;
        let footing = match (plan.slice_type, hint) {
            (SliceType::I, _) => Footing::IntraPicture,
            (_, None) => Footing::OwnSearch,
            (_, Some(_)) => Footing::Hinted,
        };
        let (mut evidence, price) = (Evidence::new(footing, square.log2), self.pricing.prices(square).satd);
        let roughness = self.picture.kernels.roughness(self.picture.source.view(0, square.rect()));
        evidence.note(Clue::Roughness, log(price * roughness as f32));
        evidence.note(Clue::Distance, log(plan.lists[0].first().map_or(0, |past| plan.number - past) as f32));
        evidence.note(Clue::ParentMotionSaving, parent.motion_saving);
        evidence.note(Clue::IsBasePicture, plan.role.layer() == 0);
        evidence.note(Clue::IsLeafPicture, !plan.role.is_reference());
        evidence.note(Clue::HasParent, parent.cost > 0.0);
        evidence.note(Clue::ParentCost, log(parent.cost));
        evidence.note(Clue::ParentIsSkipped, parent.is_skipped);
        let [mut smaller, mut larger, mut skipped, mut intra] = [0_u8; 4];
        for block in self.row.blocks.neighbours(square.x, square.y) {
            smaller += (square.log2 as u8).saturating_sub(block.unit_log2);
            larger += u8::from(block.unit_log2 > square.log2 as u8);
            skipped += u8::from(block.skipped);
            intra += u8::from(block.is_intra());
        }
        evidence.note(Clue::SmallerNeighbours, log(smaller.into()));
        evidence.note(Clue::LargerNeighbours, larger);
        evidence.note(Clue::SkippedNeighbours, skipped);
        evidence.note(Clue::IntraNeighbours, intra);
        match hint {
            Some(hint) => self.note_hint(&mut evidence, square, hint),
            None => {
                let [best, intra] = self.picture.forecast.satds(square);
                evidence.note(Clue::HintedCost, log(price * (best << (S::DEPTH - 8)) as f32));
                evidence.note(Clue::SplitPromise, log(self.scouted_spread(square).min(64) as f32));
                evidence.note(Clue::IntraRatio, (log(intra as f32) - log(best as f32)).min(3.0));
            }
        }
        evidence
    }

    /// How far the scout's vectors in opposite quarters differ. It has only one for 16x16 samples.
    fn scouted_spread(&self, square: Square) -> u32 {
        let Some(searched) = self.picture.searched.first().filter(|_| square.log2 > 4) else { return 0 };
        let [a, b, c, d] = square.children().map(|child| searched.seeds.at(child.rect()));
        distance(a, d) + distance(b, c)
    }

    fn note_hint(&self, evidence: &mut Evidence, square: Square, hint: &SquareHint) {
        let whole = self.hinted_cost(square, hint);
        evidence.note(Clue::HintedCost, log(whole));
        evidence.note(Clue::IntraRatio, (log(hint.intra_satd as f32) - log(inter_satd(hint) as f32)).clamp(-1.0, 3.0));
        if square.log2 > MIN_CU_LOG2 {
            evidence.note(Clue::SplitPromise, log(whole - self.hinted_split_cost(square)));
            evidence.note(Clue::HintedSplit, hint.split);
        }
    }

    fn hinted_cost(&self, square: Square, hint: &SquareHint) -> f32 {
        let satd = inter_satd(hint).min(hint.intra_satd) << (S::DEPTH - 8);
        self.pricing.prices(square).satd * satd as f32 + HINTED_HEADER_BITS
    }

    /// The cost of the quarters, each split as the hints propose.
    fn hinted_split_cost(&self, square: Square) -> f32 {
        let costs = square.children().map(|child| match self.hint(child) {
            Some(hint) if hint.split && child.log2 > MIN_CU_LOG2 => {
                self.hinted_split_cost(child).min(self.hinted_cost(child, &hint))
            }
            hint => hint.map_or(0.0, |hint| self.hinted_cost(child, &hint)),
        });
        costs.iter().sum()
    }

    /// Notes how far a merged motion is from what the search has found for the square.
    pub(super) fn note_disagreement(
        &self,
        evidence: &mut Evidence,
        square: Square,
        motion: Motion,
        hint: Option<&SquareHint>,
    ) {
        let picture = self.picture;
        let distance_to = |searched: usize, found: QpelMv| {
            let searched = &picture.searched[searched];
            let (index, mv) = motion.get(searched.list)?;
            (index == searched.index).then(|| distance(mv, found))
        };
        let nearest = match hint {
            Some(hint) => hint
                .motion
                .iter()
                .filter(|found| found.satd != u32::MAX)
                .filter_map(|found| distance_to(found.reference.into(), found.mv))
                .min(),
            None => (0..picture.searched.len())
                .filter_map(|index| distance_to(index, picture.searched[index].seeds.at(square.rect())))
                .min(),
        };
        evidence.note(Clue::Disagreement, log(nearest.unwrap_or(4).min(64) as f32));
    }
}

fn distance(a: QpelMv, b: QpelMv) -> u32 {
    u32::from(a.x.abs_diff(b.x)) + u32::from(a.y.abs_diff(b.y))
}

fn inter_satd(hint: &SquareHint) -> u32 {
    hint.motion[0].satd.min(hint.motion[1].satd).min(hint.bi_satd)
}

impl Evidence {
    /// Notes the best unit so far. `first_cost` is that of the first one tried.
    pub(super) fn note_best(&mut self, best: &Choice, first_cost: f32) {
        let cost = log(best.cost);
        self.note(Clue::Cost, cost);
        self.note(Clue::Cheapness, (7.0 - cost).max(0.0));
        self.note(Clue::Excess, (cost - self.clues[Clue::HintedCost as usize]).max(0.0));
        self.note(Clue::IsSkipped, best.unit.is_skipped());
        self.note(Clue::IsIntra, best.unit.prediction.is_intra());
        self.note(Clue::HasLevels, best.has_levels);
        self.note(Clue::Saving, log(first_cost - best.cost));
    }
}
