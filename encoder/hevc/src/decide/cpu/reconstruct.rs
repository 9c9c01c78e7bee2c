//! Makes a chosen unit part of the picture: does what a decoder does with it.

use hevc_me_dsp::Sample;

use super::CtuCoder;
use crate::model::geometry::Square;
use crate::model::unit::{CodedBlock, Prediction, Unit};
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
        let (picture, residuals) = (self.picture, &self.scratch.decided.residuals);
        self.scratch.reconstructor.complete(
            picture.kernels,
            &picture.sequence,
            (&unit, residuals),
            &mut self.row.stripe,
        );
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
            self.scratch.reconstructor.adder.add(self.picture.kernels, coding, levels, target);
        }
    }
}
