//! Makes a chosen unit part of the picture: does what a decoder does with it.

use hevc_me_dsp::Sample;

use super::CtuCoder;
use crate::blocks::Block;
use crate::geometry::Square;
use crate::unit::{CodedBlock, Leaf, Prediction, Unit};

impl<S: Sample> CtuCoder<'_, S> {
    pub(super) fn commit(&mut self, unit: Unit) {
        self.describe(&unit);
        if let Prediction::Inter { shape, parts } = &unit.prediction {
            let predicted = self.scratch.predictions.unit(self.picture, unit.square, *shape, parts);
            for plane in 0..3 {
                let rect = unit.square.rect();
                self.picture.kernels.copy(self.row.stripe.view_mut(plane, rect), predicted.view(plane, rect));
            }
        }
        for index in unit.leaves.clone() {
            let leaf = self.scratch.residuals.leaves[index];
            for (plane, square) in Leaf::planes(leaf.square) {
                if let Prediction::Intra(modes) = &unit.prediction {
                    self.gather_edges(square, plane);
                    self.predict_intra(square, plane, modes.mode(square, plane));
                }
                self.add_residual(&unit.prediction, unit.qp, (square, plane), leaf.blocks[plane]);
            }
        }
        self.scratch.units.push(unit);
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
            let coding = self.pricing.block_coding(prediction, qp, square, plane);
            let levels = (block.coded, self.scratch.residuals.groups_of(block));
            let target = self.row.stripe.view_mut(plane, square.rect());
            self.scratch.block_coder.add_residual(self.picture.kernels, coding, levels, target);
        }
    }

    /// Enters the unit in the block map. Its QP is known only once it is recorded.
    fn describe(&mut self, unit: &Unit) {
        let (blocks, log2) = (&mut self.row.blocks, unit.square.log2 as u8);
        let plain = Block { unit_log2: log2, transform_log2: log2, skipped: unit.is_skipped(), ..Block::BLANK };
        match &unit.prediction {
            Prediction::Intra(modes) => {
                let luma_modes = modes.luma.map(|luma| luma.mode);
                blocks.update(unit.square.rect(), |block| *block = Block { luma_modes, ..plain });
            }
            Prediction::Inter { shape, parts } => {
                for (index, part) in parts[..shape.part_count()].iter().enumerate() {
                    blocks.update(shape.part(unit.square, index), |block| {
                        *block = Block { motion: part.motion, ..plain }
                    });
                }
            }
        }
        for &Leaf { square, blocks: [luma, ..] } in self.scratch.residuals.leaves_of(unit) {
            let quarters = if square.log2 == 2 { 1 << ((square.x >> 2 & 1) + (square.y >> 1 & 2)) } else { 15 };
            let coded = if luma.is_coded() { quarters } else { 0 };
            blocks.update(square.rect(), |block| {
                (block.transform_log2, block.coded) = (square.log2 as u8, block.coded | coded)
            });
        }
    }
}
