//! What a first pass measured, and how those sizes change when the second pass takes another QP.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::settings::MeasuredFrame;

/// The [`Correction`]'s slope that is typical of camera footage, and its bounds.
const USUAL_SLOPE: f64 = 0.88;
const SLOPES: [f64; 2] = [0.3, 1.6];
/// How far the logarithm of the gain, and the slope, may be off at the start, and how far they drift in a picture.
const DOUBT: [f64; 2] = [0.1, 0.2];
const DRIFT: [f64; 2] = [0.01, 0.01];
/// The relative error of a prediction that is the picture's own: the least, and what a picture of mean size adds.
const NOISE: [f64; 2] = [0.1, 0.35];

/// Frames of about one size and QP, as their sums.
#[derive(Default)]
struct Bin {
    count: f64,
    bytes: f64,
    qp: f64,
}

/// The frames of the first pass. Those still to come are binned, so that a sum over them takes no longer in a film.
pub(super) struct FirstPass {
    pub frames: Arc<[MeasuredFrame]>,
    coming: BTreeMap<(u32, u32), Bin>,
    passed: usize,
}

impl FirstPass {
    pub fn new(frames: Arc<[MeasuredFrame]>) -> Self {
        let mut this = Self { frames, coming: BTreeMap::new(), passed: 0 };
        (0..this.frames.len()).for_each(|number| this.count(number, 1.0));
        this
    }

    fn count(&mut self, number: usize, times: f64) {
        let MeasuredFrame { bytes, base_qp } = self.frames[number];
        let bin = self.coming.entry((base_qp as u32 / 2, bytes.max(1).ilog2())).or_default();
        bin.count += times;
        bin.bytes += times * bytes as f64;
        bin.qp += times * f64::from(base_qp);
    }

    /// Leaves the next `count` frames behind.
    pub fn pass(&mut self, count: usize) {
        let end = self.frames.len().min(self.passed + count);
        (std::mem::replace(&mut self.passed, end)..end).for_each(|number| self.count(number, -1.0));
        self.coming.retain(|_, bin| bin.count > 0.0);
    }

    /// The frames still to come: how many are alike, and their mean bytes and QP.
    pub fn coming(&self) -> impl Iterator<Item = (f64, f64, f32)> {
        self.coming.values().map(|bin| (bin.count, bin.bytes / bin.count, (bin.qp / bin.count) as f32))
    }
}

/// Corrects what is predicted from a first pass. A Kalman filter tells the two corrections apart, which matters
/// because the first pass's QP wanders: an error that grows with the distance from that QP is one of slope.
pub(super) struct Correction {
    /// The factor on every size.
    pub gain: f64,
    /// The factor on every difference from the first pass's QP.
    pub slope: f64,
    /// The filter's uncertainty in the gain's logarithm and in the slope.
    covariance: [[f64; 2]; 2],
    mean_bits: f64,
}

impl Correction {
    pub fn new(frames: &[MeasuredFrame]) -> Self {
        let mean_bits = 8.0 * frames.iter().map(|frame| frame.bytes as f64).sum::<f64>() / frames.len().max(1) as f64;
        let covariance = [[DOUBT[0].powi(2), 0.0], [0.0, DOUBT[1].powi(2)]];
        Self { gain: 1.0, slope: USUAL_SLOPE, covariance, mean_bits }
    }

    /// Takes a picture's bits. `leverage` is the derivative of the logarithm of `expected` by the slope.
    pub fn learn(&mut self, expected: f64, actual: f64, leverage: f64) {
        let shared = self.covariance.map(|[of_gain, of_slope]| of_gain + leverage * of_slope);
        let noise = NOISE[0].powi(2) + NOISE[1].powi(2) * self.mean_bits / expected;
        let variance = shared[0] + leverage * shared[1] + noise;
        let surprise = (actual / expected - 1.0).min(2.0) / variance;
        self.gain = (self.gain * (shared[0] * surprise).exp()).clamp(0.1, 10.0);
        self.slope = (self.slope + shared[1] * surprise).clamp(SLOPES[0], SLOPES[1]);
        for (index, row) in self.covariance.iter_mut().enumerate() {
            *row = [0, 1].map(|column| row[column] - shared[index] * shared[column] / variance);
            row[index] += DRIFT[index].powi(2);
        }
    }
}
