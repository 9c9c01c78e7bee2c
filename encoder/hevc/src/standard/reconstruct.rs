//! Completes a unit as a decoder does: intra prediction, and the residual of each transform block.

use hevc_me_dsp::intra::Edges;
use hevc_me_dsp::{Kernels, Sample};

use super::intra;
use super::residual::{BlockCoding, ResidualAdder};
use crate::model::planes::Stripe;
use crate::model::sequence::Sequence;
use crate::model::unit::{Leaf, Prediction, Residuals, Unit};

/// The working memory of reconstruction.
pub(crate) struct Reconstructor<S> {
    pub edges: Edges<S>,
    pub adder: ResidualAdder,
}

impl<S: Sample> Reconstructor<S> {
    pub fn new() -> Self {
        Self { edges: Edges::default(), adder: ResidualAdder::new() }
    }

    /// Reconstructs a unit in the stripe, which must hold the prediction of an inter unit already.
    #[inline]
    pub fn complete(
        &mut self,
        kernels: &dyn Kernels<S>,
        sequence: &Sequence,
        (unit, residuals): (&Unit, &Residuals),
        stripe: &mut Stripe<S>,
    ) {
        for leaf in residuals.leaves_of(unit) {
            for (plane, square) in Leaf::planes(leaf.square) {
                if let Prediction::Intra(modes) = &unit.prediction {
                    intra::gather_edges(kernels, sequence.size, stripe, (square, plane), &mut self.edges);
                    intra::predict(
                        kernels,
                        &self.edges,
                        plane,
                        modes.mode(square, plane),
                        stripe.view_mut(plane, square.rect()),
                    );
                }
                let block = leaf.blocks[plane];
                if block.is_coded() {
                    let coding = BlockCoding::new(sequence, &unit.prediction, unit.qp, (square, plane));
                    self.adder.add(
                        kernels,
                        coding,
                        (block.coded, residuals.groups_of(block)),
                        stripe.view_mut(plane, square.rect()),
                    );
                }
            }
        }
    }
}
