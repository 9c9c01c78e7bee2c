//! Predicts a picture's size at any base QP, and learns from the sizes that come back.

use std::sync::Arc;

use super::Estimate;
use crate::sequence::Sequence;
use crate::settings::MeasuredFrame;

/// The rise in QP that halves a measured size.
pub(super) const HALVING_QP: f64 = 5.0;
/// Where the residual is small against the quantiser's step, bits go with this power of their ratio.
const EXPONENT: f64 = 1.3;
/// The lookahead's SATD for a sample below which a picture is no cheaper.
const LEAST_SATD: f64 = 0.05;
/// The bits of a picture that codes nothing, and of its MD5.
const HEADER_BITS: f64 = 100.0;
const HASH_BITS: f64 = 450.0;

/// Pictures whose sizes err alike.
#[derive(Clone, Copy)]
enum Class {
    Intra,
    Anchor,
    Reference,
    Leaf,
    /// Any picture that a first pass has coded.
    Measured,
}

/// What a picture's size is predicted from.
#[derive(Clone, Copy)]
pub(super) struct Forecast {
    class: Class,
    /// At a base QP of 0: the bits if measured, else the residual over the step, to the power [`EXPONENT`].
    scale: f64,
}

impl Forecast {
    /// Any number of measured frames, as one.
    pub fn measured(scale: f64) -> Self {
        Self { class: Class::Measured, scale }
    }

    pub fn is_intra(self) -> bool {
        matches!(self.class, Class::Intra)
    }
}

/// The factor between a class's curve and its real sizes.
#[derive(Clone, Copy)]
struct Gain {
    value: f64,
    /// The recent bits that it rests on.
    evidence: f64,
    /// The share of the evidence that outlives each picture.
    memory: f64,
}

pub(super) struct Model {
    samples: f64,
    /// The samples that the lookahead's costs are summed over.
    scouted_samples: f64,
    pub overhead: f64,
    gains: [Gain; 5],
    pub first_pass: Arc<[MeasuredFrame]>,
}

impl Model {
    pub fn new(sequence: &Sequence) -> Self {
        let samples = (sequence.size.width * sequence.size.height) as f64;
        // Typical of camera footage; they matter only until a class's first size comes back.
        let gains = [(0.6, 0.5), (0.4, 0.6), (0.2, 0.85), (0.1, 0.9), (1.0, 0.97)];
        Self {
            samples,
            scouted_samples: samples / f64::from(1 << (2 * sequence.tools.scout_level)),
            overhead: HEADER_BITS + if sequence.settings.picture_hash { HASH_BITS } else { 0.0 },
            gains: gains.map(|(value, memory)| Gain { value, evidence: 0.0, memory }),
            first_pass: Arc::clone(&sequence.settings.first_pass),
        }
    }

    pub fn forecast(&self, estimate: &Estimate) -> Forecast {
        if let Some(frame) = self.first_pass.get(estimate.number as usize) {
            return Forecast::measured(self.scale_of(frame));
        }
        let class = match estimate.role {
            role if role.is_intra() => Class::Intra,
            role if role.layer() == 0 => Class::Anchor,
            role if role.is_reference() => Class::Reference,
            _ => Class::Leaf,
        };
        let satd = estimate.cost as f64 / self.scouted_samples + LEAST_SATD;
        Forecast { class, scale: satd.powf(EXPONENT) * fineness(estimate.qp_offset) }
    }

    pub fn scale_of(&self, frame: &MeasuredFrame) -> f64 {
        self.payload(frame.bytes) * (f64::from(frame.base_qp) / HALVING_QP).exp2()
    }

    /// The bits expected at a base QP.
    pub fn bits(&self, forecast: Forecast, qp: f32) -> f64 {
        self.overhead + self.gains[forecast.class as usize].value * self.curve(forecast, qp)
    }

    /// Moves a gain towards what a picture showed, by that picture's share of the evidence.
    pub fn learn(&mut self, forecast: Forecast, qp: f32, bytes: usize) {
        let (actual, curve) = (self.payload(bytes), self.curve(forecast, qp));
        let gain = &mut self.gains[forecast.class as usize];
        let expected = gain.value * curve;
        let weight = (actual + expected) / 2.0;
        gain.evidence = gain.evidence * gain.memory + weight;
        // The floor lets a gain recover from a scene of far larger pictures.
        let share = (weight / gain.evidence).max((1.0 - gain.memory) / 3.0);
        gain.value *= 1.0 + share * (actual / expected - 1.0).min(8.0);
    }

    fn payload(&self, bytes: usize) -> f64 {
        (8.0 * bytes as f64 - self.overhead).max(8.0)
    }

    fn curve(&self, forecast: Forecast, qp: f32) -> f64 {
        match forecast.class {
            Class::Measured => forecast.scale * (-f64::from(qp) / HALVING_QP).exp2(),
            _ => self.samples * (forecast.scale * fineness(qp)).ln_1p(),
        }
    }
}

/// One over the quantiser's step, to the power [`EXPONENT`].
fn fineness(qp: f32) -> f64 {
    (-f64::from(qp) * EXPONENT / 6.0).exp2()
}
