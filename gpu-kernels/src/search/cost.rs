//! What a vector costs, and which of two matches wins. The kernels repeat these rules.

use hevc_me_dsp::{Mv, QpelMv};

use super::Match;

/// The most that one component of a vector costs, so that any whole-pel cost fits 20 bits.
pub const MAX_AXIS_COST: u32 = 2047;
/// The largest lambda, in 256ths.
pub const MAX_LAMBDA_Q8: u32 = 1 << 20;

/// The price of `bits`, in units of distortion.
#[inline]
pub const fn rate(lambda_q8: u32, bits: u32) -> u32 {
    (lambda_q8 * bits) >> 8
}

/// The cost of one component of a vector difference, given in quarter samples: the price of its signed Exp-Golomb code.
#[inline]
pub fn axis_cost(lambda_q8: u32, quarters: i32) -> u32 {
    rate(lambda_q8, 2 * (2 * quarters.unsigned_abs() + 1).ilog2() + 1).min(MAX_AXIS_COST)
}

/// The cost of coding `mv` from `predictor`.
#[inline]
pub fn vector_cost(lambda_q8: u32, mv: QpelMv, predictor: QpelMv) -> u32 {
    let axis = |a: i16, b: i16| axis_cost(lambda_q8, i32::from(a) - i32::from(b));
    axis(mv.x, predictor.x) + axis(mv.y, predictor.y)
}

/// The order of matches, least first: by SAD plus vector cost from the window's centre, then in raster order.
#[inline]
pub fn rank(lambda_q8: u32, found: Match, centre: Mv) -> (u32, i16, i16) {
    let cost = found.sad.saturating_add(vector_cost(lambda_q8, found.mv.to_qpel(), centre.to_qpel()));
    (cost, found.mv.y, found.mv.x)
}
