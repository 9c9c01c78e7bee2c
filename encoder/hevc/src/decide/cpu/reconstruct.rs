//! Makes a chosen unit part of the picture: does what a decoder does with it.

use hevc_me_dsp::Sample;

use super::CtuCoder;
use crate::model::geometry::Square;
use crate::model::unit::{CodedBlock, Leaf, Prediction, Unit};
use crate::standard::residual::BlockCoding;

impl<S: Sample> CtuCoder<'_, S> {
    pub(super) fn commit(&mut self, unit: Unit) {
        self.row.blocks.enter(&unit, &self.scratch.decided.residuals);
        if let Prediction::Inter { shape, motions, .. } = unit.prediction {
            let predicted = self.scratch.predictions.unit(self.picture, unit.square, shape, motions);
            for plane in 0..3 {
                let rect = unit.square.rect();
                self.picture.kernels.copy(self.row.stripe.view_mut(plane, rect), predicted.view(plane, rect));
            }
        }
        for index in unit.leaves.clone() {
            let leaf = self.scratch.decided.residuals.leaves[index];
            for (plane, square) in Leaf::planes(leaf.square) {
                if let Prediction::Intra(modes) = &unit.prediction {
                    self.gather_edges(square, plane);
                    self.predict_intra(square, plane, modes.mode(square, plane));
                }
                self.add_residual(&unit.prediction, unit.qp, (square, plane), leaf.blocks[plane]);
            }
        }
        self.scratch.decided.units.push(unit);
    }

    /// Adds a block's residual to its prediction in the stripe.
    pub(super) fn add_residual(
        &mut self,
        prediction: &Prediction,
        qp: i32,
        (square, plane): (Square, usize),
        block: CodedBlock,
    ) {
        if block.is_coded() {
            let coding = BlockCoding::new(&self.picture.sequence, prediction, qp, (square, plane));
            let levels = (block.coded, self.scratch.decided.residuals.groups_of(block));
            let target = self.row.stripe.view_mut(plane, square.rect());
            self.scratch.residual_adder.add(self.picture.kernels, coding, levels, target);
        }
    }
}
