//! Predicts a picture's size at any base QP, and learns from the sizes that come back.

use std::sync::Arc;

use hevc_me_dsp::Plane;

use super::Estimate;
use crate::api::settings::MeasuredFrame;
use crate::lookahead::SCOUT_LEVEL;
use crate::model::sequence::Sequence;

/// The rise in QP that halves a measured size.
const HALVING_QP: f64 = 4.8;
/// Where the residual is small against the quantiser's step, bits go with this power of their ratio.
const EXPONENT: f64 = 1.55;
/// Where it is large, halving the step costs a bit for each of the 1.5 samples of a pixel.
const SATURATED_BITS: f64 = 1.5 * std::f64::consts::LOG2_E / EXPONENT;
/// The lookahead's SATD for a sample below which a picture is no cheaper.
const LEAST_SATD: f64 = 0.05;
/// Typical of camera footage. It matters only until the first size comes back.
const USUAL_GAIN: f64 = 1.6;
/// The most that one picture adds to a gain, as a multiple of it.
const STEEPEST_RISE: f64 = 8.0;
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
    /// Whether it has too little residual to say anything of other pictures.
    is_blank: bool,
}

impl Forecast {
    /// Any number of measured frames, as one.
    pub fn measured(scale: f64) -> Self {
        Self { class: Class::Measured, scale, is_blank: false }
    }

    pub fn times(self, share: f64) -> Self {
        Self { scale: self.scale * share, ..self }
    }

    pub fn is_measured(self) -> bool {
        matches!(self.class, Class::Measured)
    }

    /// The scale at a base QP.
    fn load(self, qp: f32) -> f64 {
        self.scale * if self.is_measured() { (-f64::from(qp) / HALVING_QP).exp2() } else { fineness(qp) }
    }

    pub fn is_intra(self) -> bool {
        matches!(self.class, Class::Intra)
    }
}

/// The factor between a class's scales and what its real sizes show.
#[derive(Clone, Copy)]
struct Gain {
    value: f64,
    /// The recent bits that it rests on.
    evidence: f64,
    /// The share of the evidence that outlives each picture.
    memory: f64,
    /// Pictures far below this many bits teach little.
    inertia: f64,
}

pub(super) struct Model {
    samples: f64,
    pub overhead: f64,
    gains: [Gain; 5],
    pub first_pass: Arc<[MeasuredFrame]>,
}

impl Model {
    pub fn new(sequence: &Sequence) -> Self {
        let samples = (sequence.size.width * sequence.size.height) as f64;
        let first_pass = Arc::clone(&sequence.settings.first_pass);
        let mean_bits =
            8.0 * first_pass.iter().map(|frame| frame.bytes as f64).sum::<f64>() / first_pass.len().max(1) as f64;
        let gain = |memory, inertia| Gain { value: USUAL_GAIN, evidence: 0.0, memory, inertia };
        let [intra, anchor, reference, leaf] =
            [0.5, 0.6, 0.85, 0.9].map(|memory| gain(memory, 2.0 * HEADER_BITS + samples / 500.0));
        Self {
            samples,
            overhead: HEADER_BITS + if sequence.settings.picture_hash { HASH_BITS } else { 0.0 },
            gains: [intra, anchor, reference, leaf, Gain { value: 1.0, ..gain(0.97, 10.0 * mean_bits) }],
            first_pass,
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
        // A reduced picture hides noise and overstates smooth detail, as much in its residual as in itself.
        let [full, reduced] = [0, SCOUT_LEVEL].map(|level| roughness(estimate.pyramid.level(level)));
        let scouted_samples = self.samples / f64::from(1 << (2 * SCOUT_LEVEL));
        let satd = estimate.cost as f64 / scouted_samples * full / reduced + LEAST_SATD;
        Forecast { class, scale: satd.powf(EXPONENT) * fineness(estimate.qp_offset), is_blank: satd < 2.0 * LEAST_SATD }
    }

    pub fn scale_of(&self, frame: &MeasuredFrame) -> f64 {
        self.payload(frame.bytes) * (f64::from(frame.base_qp) / HALVING_QP).exp2()
    }

    /// The bits expected at a base QP.
    pub fn bits(&self, forecast: Forecast, qp: f32) -> f64 {
        let load = self.gains[forecast.class as usize].value * forecast.load(qp);
        self.overhead + if forecast.is_measured() { load } else { self.samples * SATURATED_BITS * load.ln_1p() }
    }

    /// Moves a gain towards the one that would have predicted a picture, by that picture's share of the evidence.
    pub fn learn(&mut self, forecast: Forecast, qp: f32, bytes: usize) {
        if forecast.is_blank {
            return;
        }
        let (actual, expected) = (self.payload(bytes), self.bits(forecast, qp) - self.overhead);
        let load = if forecast.is_measured() { actual } else { (actual / (self.samples * SATURATED_BITS)).exp_m1() };
        let gain = &mut self.gains[forecast.class as usize];
        gain.evidence = gain.evidence * gain.memory + expected;
        let error = load / (gain.value * forecast.load(qp)) - 1.0;
        // The floor lets a gain come down again after a scene of far larger pictures.
        let floor = if error < 0.0 { (1.0 - gain.memory) / 4.0 } else { 0.0 };
        let share = (expected / (gain.evidence + gain.inertia)).max(floor);
        gain.value *= 1.0 + (share * error).min(STEEPEST_RISE);
        // Classes differ far less than clips do, so one that has no evidence yet follows the others.
        let value = gain.value;
        if !forecast.is_measured() {
            self.gains.iter_mut().filter(|other| other.evidence == 0.0).for_each(|other| other.value = value);
        }
    }

    /// Trusts the gains less, since a new scene begins.
    pub fn doubt(&mut self) {
        for gain in &mut self.gains[..Class::Measured as usize] {
            (gain.value, gain.evidence) = ((gain.value * USUAL_GAIN).sqrt(), gain.evidence / 2.0);
        }
    }

    fn payload(&self, bytes: usize) -> f64 {
        (8.0 * bytes as f64 - self.overhead).max(8.0)
    }
}

/// About the mean difference between neighbours in a row, and never 0.
fn roughness(plane: &Plane<u8>) -> f64 {
    let rows = (0..plane.height()).step_by(plane.height().div_ceil(64)).map(|y| plane.row(y));
    let steps = |row: &[u8]| row.iter().zip(&row[1..]).map(|(a, b)| u32::from(a.abs_diff(*b))).sum::<u32>();
    0.25 + f64::from(rows.clone().map(steps).sum::<u32>()) / (rows.len() * plane.width()) as f64
}

/// One over the quantiser's step, to the power [`EXPONENT`].
fn fineness(qp: f32) -> f64 {
    (-f64::from(qp) * EXPONENT / 6.0).exp2()
}
