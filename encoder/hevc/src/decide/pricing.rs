//! The QP that each part of a CTU is given, and what its errors cost.

use hevc_me_dsp::Sample;

use super::Picture;
use crate::model::geometry::{QP_GROUP_LOG2, Square};
use crate::model::qp::Prices;

/// A change of QP costs bits, so a smaller one than this is left to lambda.
const QP_TOLERANCE: f32 = 3.0;
/// In QP. Base pictures have most of the levels, and do better with a lower lambda than with a finer quantiser.
const BASE_LAMBDA_OFFSET: f32 = -1.5;

/// The QP and prices of each quantisation group of a CTU, then of the CTU as one unit.
pub(super) struct Pricing {
    qps: [i32; 5],
    prices: [Prices; 5],
    /// The QP that the CTU's first change of QP counts from.
    expected_qp: i32,
}

impl Pricing {
    pub fn new<S: Sample>(picture: &Picture<S>, ctu: Square, expected_qp: i32) -> Self {
        let [a, b, c, d] = ctu.children().map(|group| picture.qps.at(group));
        let wanted = [a, b, c, d, (a + b + c + d) / 4.0];
        let near = |wanted: f32, current: i32| {
            if (wanted - current as f32).abs() < QP_TOLERANCE { current } else { wanted.round() as i32 }
        };
        let mut qps = [near(wanted[4], expected_qp); 5];
        let mut current = expected_qp;
        for (qp, wanted) in qps.iter_mut().zip([a, b, c, d]) {
            current = near(wanted, current);
            *qp = current;
        }
        let lambda_offset = if picture.slice.plan.role.layer() == 0 { BASE_LAMBDA_OFFSET } else { 0.0 };
        let chroma_offset = picture.sequence.chroma_qp_offset;
        Self {
            qps,
            prices: wanted.map(|qp| Prices::new(qp + picture.qps.excess + lambda_offset, chroma_offset, S::DEPTH)),
            expected_qp,
        }
    }

    #[inline]
    fn index(square: Square) -> usize {
        if square.log2 > QP_GROUP_LOG2 { 4 } else { ((square.x >> 5 & 1) + (square.y >> 4 & 2)) as usize }
    }

    #[inline]
    pub fn qp(&self, square: Square) -> i32 {
        self.qps[Self::index(square)]
    }

    #[inline]
    pub fn prices(&self, square: Square) -> Prices {
        self.prices[Self::index(square)]
    }

    /// About what cu_qp_delta will be for a quantisation group or a whole CTU.
    pub fn likely_qp_delta(&self, square: Square) -> i32 {
        match Self::index(square) {
            0 | 4 => self.qp(square) - self.expected_qp,
            index => self.qps[index] - self.qps[index - 1],
        }
    }
}
