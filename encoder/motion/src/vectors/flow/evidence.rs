//! What a block's samples say of its motion near a given vector: one step of Lucas and Kanade's method.

use hevc_me_dsp::gradients::{FACTORS, GradientSums};
use hevc_me_dsp::{QpelMv, Rect};

use super::algebra::{Tensor, Vector};
use crate::vectors::pair::Predictor;

/// The squared error of a sample that even the true motion leaves.
const NOISE: f32 = 1.5;
/// Motion varies within a block, so no texture makes its vector more certain than this.
const GREATEST_CERTAINTY: f32 = 8.0;
/// A squared gradient well below this moves no vector.
const FAINTEST_TEXTURE: f32 = 0.02;
/// Central differences understate fine detail's gradient, so a full step overshoots.
const DAMPING: f32 = 0.8;
/// In samples. Gradients say nothing of what lies further away.
const LONGEST_STEP: f32 = 1.0;
/// The error that rounding explains, and the share of the squared gradient that motion within the block does.
const ROUNDING_SLACK: f32 = 0.2;
const TEXTURE_SLACK: f32 = 0.02;

/// One block's opinion of its motion.
#[derive(Clone, Copy, Debug)]
pub(super) struct Evidence {
    pub motion: Vector,
    /// Nothing in a plain block, and nothing along an edge.
    pub certainty: Tensor,
    /// The variance of the residual that the motion is expected to leave.
    pub error: f32,
    /// How much error is too little to tell two motions apart by.
    pub slack: f32,
}

impl Evidence {
    pub fn measure(predictor: &mut Predictor, block: Rect, mv: QpelMv) -> Self {
        let [xx, xy, yy, xr, yr, rr] = covariances(predictor.gradient_sums(block, mv), block.width * block.height);
        // The gradients are taken over two samples.
        let (texture, slope) = (Tensor { xx, xy, yy } * 0.25, Vector { x: xr, y: yr } * 0.5);
        let step = texture.solve(FAINTEST_TEXTURE, slope);
        let error = (rr - step.dot(slope)).max(0.0);
        let motion =
            Vector::from(mv).zip(step * DAMPING, |start, step| start + step.clamp(-LONGEST_STEP, LONGEST_STEP));
        let certainty = texture * (error + NOISE + texture.trace() / GREATEST_CERTAINTY).recip();
        Self { motion, certainty, error, slack: ROUNDING_SLACK + TEXTURE_SLACK * texture.trace() }
    }
}

/// In the order of [`FACTORS`]. Without the terms' means, a change of brightness is no motion.
fn covariances(GradientSums { terms, products }: GradientSums, samples: usize) -> [f32; 6] {
    let (count, terms) = (samples as i64, terms.map(i64::from));
    std::array::from_fn(|index| {
        let (first, second) = FACTORS[index];
        (count * i64::from(products[index]) - terms[first] * terms[second]) as f32 / (count * count) as f32
    })
}
