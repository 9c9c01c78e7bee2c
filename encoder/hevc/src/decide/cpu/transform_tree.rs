//! The residual of an inter unit: its transform tree, or none.

use hevc_me_dsp::Sample;

use super::quantise::{BlockCoder, BlockTrial};
use super::texture::TextureLoss;
use super::{Choice, CtuCoder};
use crate::decide::Picture;
use crate::decide::pricing::Pricing;
use crate::model::geometry::{MAX_TU_LOG2, MIN_CU_LOG2, Shape, Square};
use crate::model::unit::{CodedBlock, Leaf, Prediction, Residuals, Unit};
use crate::standard::inter::CtuSamples;
use crate::standard::residual::BlockCoding;
use crate::write::coding_unit::{cbf_context, split_transform_context};
use crate::write::signalling::{InterPart, MotionCode, Signalling};
use crate::write::sink::BinCosts;

/// The cost of a subtree.
#[derive(Clone, Copy, Default)]
struct TreeCost {
    /// The cost of its distortion and levels.
    residual: f32,
    /// The cost of its distortion if it has no levels at all.
    uncoded: f32,
    /// About what its flags take. The unit's are counted exactly once it is whole.
    flags: f32,
}

struct TreeSearch<'a, S: Sample> {
    picture: &'a Picture<S>,
    costs: &'a BinCosts,
    pricing: &'a Pricing,
    block_coder: &'a mut BlockCoder,
    residuals: &'a mut Residuals,
    predicted: &'a CtuSamples<S>,
    unit: &'a Unit,
    may_split: bool,
}

impl<S: Sample> TreeSearch<'_, S> {
    fn code_node(&mut self, square: Square) -> TreeCost {
        let depth = self.unit.square.log2 - square.log2;
        let implied = self.picture.slice.syntax.implied_transform_split(&self.unit.prediction, square.log2, depth);
        if implied == Some(true) {
            return self.code_children(square);
        }
        let (leaf, mut whole) = self.code_leaf(square, depth);
        if implied.is_none() {
            whole.flags += self.costs.of(split_transform_context(square.log2), false);
            if self.may_split && (leaf.blocks[0].is_coded() || depth == 0) {
                let mark = self.residuals.leaves.len();
                let mut split = self.code_children(square);
                split.flags += self.costs.of(split_transform_context(square.log2), true);
                if split.residual + split.flags < whole.residual + whole.flags {
                    return split;
                }
                self.residuals.leaves.truncate(mark);
            }
        }
        self.residuals.leaves.push(leaf);
        whole
    }

    fn code_children(&mut self, square: Square) -> TreeCost {
        square.children().into_iter().fold(TreeCost::default(), |sum, child| {
            let cost = self.code_node(child);
            TreeCost {
                residual: sum.residual + cost.residual,
                uncoded: sum.uncoded + cost.uncoded,
                flags: sum.flags + cost.flags,
            }
        })
    }

    fn code_leaf(&mut self, square: Square, depth: u32) -> (Leaf, TreeCost) {
        let (picture, prices) = (self.picture, self.pricing.prices(square));
        let mut leaf = Leaf { square, blocks: [CodedBlock::default(); 3] };
        let mut total = TreeCost::default();
        for (plane, covered) in Leaf::planes(square) {
            let trial = BlockTrial {
                coding: BlockCoding::new(&picture.sequence, &self.unit.prediction, self.unit.qp, (covered, plane)),
                source: picture.source.view(plane, covered.rect()),
                prediction: self.predicted.view(plane, covered.rect()),
                price: prices.of_plane(plane),
                flag_context: cbf_context(plane, depth - (covered.log2 - square.log2)),
            };
            let coded = self.block_coder.code(picture, self.costs, trial, &mut self.residuals.groups);
            leaf.blocks[plane] = coded.block;
            total.residual += coded.cost;
            total.uncoded += coded.uncoded_cost;
            if plane == 0 || coded.block.is_coded() {
                total.flags += self.costs.of(trial.flag_context, coded.block.is_coded());
            }
        }
        (leaf, total)
    }
}

impl<S: Sample> CtuCoder<'_, S> {
    pub(super) fn bare_unit(&self, square: Square, shape: Shape, parts: [InterPart; 2]) -> (Unit, Signalling) {
        let (motions, codes) = (parts.map(|part| part.motion), parts.map(|part| part.code));
        let prediction =
            Prediction::Inter { shape, motions, merged: codes.map(|code| matches!(code, MotionCode::Merge(_))) };
        (Unit { square, prediction, qp: self.pricing.qp(square), leaves: 0..0 }, Signalling::Inter(codes))
    }

    /// Prices one motion with no residual. Also returns how far the luma cost of its worst quarter is above the mean.
    pub(super) fn try_without_residual(&mut self, square: Square, part: InterPart) -> (Choice, f32) {
        let picture = self.picture;
        let predicted = self.scratch.predictions.unit(picture, square, Shape::Whole, [part.motion; 2]);
        let cost = |square: Square, plane: usize| {
            let error =
                picture.kernels.sse(picture.source.view(plane, square.rect()), predicted.view(plane, square.rect()));
            self.pricing.prices(square).of_plane(plane) * error as f32
        };
        let chroma_and_texture = |square: Square| {
            let (source, price) = (picture.source.view(0, square.rect()), self.pricing.prices(square).sse[0]);
            let texture = TextureLoss::new(picture, source, predicted.view(0, square.rect()), price);
            cost(square, 1) + cost(square, 2) + texture.cost
        };
        let rest = match square.log2 > MAX_TU_LOG2 {
            true => square.children().map(chroma_and_texture).iter().sum(),
            false => chroma_and_texture(square),
        };
        let quarters = if square.log2 > MIN_CU_LOG2 {
            square.children().map(|child| cost(child, 0))
        } else {
            [cost(square, 0) / 4.0; 4]
        };
        let luma: f32 = quarters.iter().sum();
        let imbalance = quarters.into_iter().fold(0.0, f32::max) - luma / 4.0;
        let (bare, signalling) = self.bare_unit(square, Shape::Whole, [part; 2]);
        (self.choice(bare, signalling, luma + rest), imbalance)
    }

    /// Prices an inter prediction with its residual or without, whichever is cheaper.
    pub(super) fn try_with_residual(
        &mut self,
        square: Square,
        shape: Shape,
        parts: [InterPart; 2],
        may_split: bool,
    ) -> Choice {
        let (bare, signalling) = self.bare_unit(square, shape, parts);
        let scratch = &mut *self.scratch;
        let start = scratch.decided.residuals.leaves.len();
        let mut search = TreeSearch {
            picture: self.picture,
            costs: &self.costs,
            pricing: &self.pricing,
            block_coder: &mut scratch.block_coder,
            residuals: &mut scratch.decided.residuals,
            predicted: scratch.predictions.unit(self.picture, square, shape, parts.map(|part| part.motion)),
            unit: &bare,
            may_split,
        };
        let cost = search.code_node(square);
        let coded = Unit { leaves: start..scratch.decided.residuals.leaves.len(), ..bare.clone() };
        let mut best = self.choice(bare, signalling, cost.uncoded);
        if self.scratch.decided.residuals.has_levels(&coded) {
            best.keep_cheaper(self.choice(coded, signalling, cost.residual));
        }
        best
    }
}
