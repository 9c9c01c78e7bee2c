//! Predicts a picture's size at any base QP, and learns from the sizes that come back.
//!
//! Bits grow with ln(1 + load). The load is the residual over the quantiser's step, to a power, times a learnt gain.

use std::sync::Arc;

use hevc_me_dsp::Plane;

use super::Estimate;
use super::first_pass::{Correction, FirstPass};
use crate::lookahead::SCOUT_LEVEL;
use crate::model::sequence::Sequence;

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
/// The most that each row of CTUs adds to such a picture.
const ROW_BITS: f64 = 40.0;

/// A kind of picture. Predictions err alike within one, so each has a gain of its own.
#[derive(Clone, Copy)]
enum Class {
    Intra,
    Anchor,
    Reference,
    Leaf,
}

/// Where a picture's size is known from.
#[derive(Clone, Copy)]
enum Basis {
    Lookahead(Class),
    /// A first pass, which coded it at this base QP.
    Measured(f32),
}

/// What a picture's size is predicted from.
#[derive(Clone, Copy)]
pub(super) struct Forecast {
    basis: Basis,
    /// The residual over the step, to the power [`EXPONENT`]: at the QP that it was measured at, or else at 0.
    scale: f64,
    /// Whether it has too little residual to say anything of other pictures.
    is_blank: bool,
}

impl Forecast {
    pub fn times(self, share: f64) -> Self {
        Self { scale: self.scale * share, ..self }
    }

    pub fn is_measured(self) -> bool {
        matches!(self.basis, Basis::Measured(_))
    }

    pub fn is_intra(self) -> bool {
        matches!(self.basis, Basis::Lookahead(Class::Intra))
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
    overhead: f64,
    gains: [Gain; 4],
    pub first_pass: FirstPass,
    correction: Correction,
}

impl Model {
    pub fn new(sequence: &Sequence) -> Self {
        let samples = (sequence.size.width * sequence.size.height) as f64;
        let least = HEADER_BITS + if sequence.settings.picture_hash { HASH_BITS } else { 0.0 };
        let most = least + ROW_BITS * sequence.size.ctu_rows() as f64;
        // A first pass may show what an empty picture takes, which no QP changes.
        let smallest = sequence.settings.first_pass.iter().map(|frame| 8.0 * frame.bytes as f64).reduce(f64::min);
        let inertia = 2.0 * HEADER_BITS + samples / 500.0;
        Self {
            samples,
            overhead: smallest.map_or(least, |bits| (bits - 8.0).clamp(least, most)),
            gains: [0.5, 0.6, 0.85, 0.9].map(|memory| Gain { value: USUAL_GAIN, evidence: 0.0, memory, inertia }),
            first_pass: FirstPass::new(Arc::clone(&sequence.settings.first_pass)),
            correction: Correction::new(&sequence.settings.first_pass),
        }
    }

    pub fn forecast(&self, estimate: &Estimate) -> Forecast {
        if let Some(frame) = self.first_pass.frames.get(estimate.number as usize) {
            return self.measured(frame.bytes as f64, frame.base_qp);
        }
        let class = match estimate.role {
            role if role.is_intra() => Class::Intra,
            role if role.layer() == 0 => Class::Anchor,
            role if role.is_reference() => Class::Reference,
            _ => Class::Leaf,
        };
        // The lookahead's SATD is of a halved picture, which hides noise. The ratio of roughness corrects for that.
        let [full, reduced] = [0, SCOUT_LEVEL].map(|level| roughness(estimate.pyramid.level(level)));
        let scouted_samples = self.samples / f64::from(1 << (2 * SCOUT_LEVEL));
        let satd = estimate.cost as f64 / scouted_samples * full / reduced + LEAST_SATD;
        let scale = satd.powf(EXPONENT) * fineness(estimate.qp_offset);
        Forecast { basis: Basis::Lookahead(class), scale, is_blank: satd < 2.0 * LEAST_SATD }
    }

    fn measured(&self, bytes: f64, qp: f32) -> Forecast {
        Forecast { basis: Basis::Measured(qp), scale: self.load_of(self.payload(bytes)), is_blank: false }
    }

    /// The bits expected at a base QP.
    pub fn bits(&self, forecast: Forecast, qp: f32) -> f64 {
        let gain = if forecast.is_measured() { self.correction.gain } else { 1.0 };
        self.overhead + gain * self.samples * SATURATED_BITS * self.load(forecast, qp).ln_1p()
    }

    /// The same for several pictures.
    pub fn total_bits(&self, pictures: &[Forecast], qp: f32) -> f64 {
        pictures.iter().map(|&picture| self.bits(picture, qp)).sum()
    }

    /// The same for all the frames of the first pass that are still to come.
    pub fn coming_bits(&self, qp: f32) -> f64 {
        self.first_pass.coming().map(|(count, bytes, at)| count * self.bits(self.measured(bytes, at), qp)).sum()
    }

    /// The load: the forecast's scale at a base QP, corrected by what has been learnt.
    fn load(&self, forecast: Forecast, qp: f32) -> f64 {
        match forecast.basis {
            Basis::Lookahead(class) => self.gains[class as usize].value * forecast.scale * fineness(qp),
            Basis::Measured(at) => forecast.scale * fineness(qp - at).powf(self.correction.slope),
        }
    }

    /// The load that gives these bits. No real picture reaches the bound, which keeps a wrong stats file's finite.
    fn load_of(&self, payload: f64) -> f64 {
        (payload / (self.samples * SATURATED_BITS)).min(50.0).exp_m1()
    }

    /// Takes the size that a picture had at a base QP. What it teaches lasts `stretch` times as long as usual.
    pub fn learn(&mut self, forecast: Forecast, qp: f32, bytes: usize, stretch: f64) {
        let (actual, expected) = (self.payload(bytes as f64), self.bits(forecast, qp) - self.overhead);
        let load = self.load(forecast, qp);
        match forecast.basis {
            _ if forecast.is_blank => {}
            Basis::Lookahead(class) => self.move_gain(class, expected, self.load_of(actual) / load - 1.0, stretch),
            Basis::Measured(at) => {
                let leverage = fineness(qp - at).ln() * load / ((1.0 + load) * load.ln_1p());
                self.correction.learn(expected.max(1.0), actual, leverage);
            }
        }
    }

    /// Moves a gain towards the one that would have predicted a picture, by that picture's share of the evidence.
    fn move_gain(&mut self, class: Class, expected: f64, error: f64, stretch: f64) {
        let gain = &mut self.gains[class as usize];
        let memory = gain.memory.powf(stretch.recip());
        gain.evidence = gain.evidence * memory + expected;
        // The floor lets a gain come down again after a scene of far larger pictures.
        let floor = if error < 0.0 { (1.0 - memory) / 4.0 } else { 0.0 };
        let share = (expected / (gain.evidence + gain.inertia)).max(floor);
        gain.value *= 1.0 + (share * error).min(STEEPEST_RISE);
        // Classes differ far less than clips do, so one that has no evidence yet follows the others.
        let value = gain.value;
        self.gains.iter_mut().filter(|other| other.evidence == 0.0).for_each(|other| other.value = value);
    }

    /// Trusts the gains less, since a new scene begins.
    pub fn doubt(&mut self) {
        for gain in &mut self.gains {
            (gain.value, gain.evidence) = ((gain.value * USUAL_GAIN).sqrt(), gain.evidence / 2.0);
        }
    }

    fn payload(&self, bytes: f64) -> f64 {
        (8.0 * bytes - self.overhead).max(8.0)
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
