//! Meets an average bit rate: the one QP at which the frames up to a horizon spend what is left for them.

use std::collections::VecDeque;

use super::governor::lowest_qp;
use super::model::{Forecast, Model};
use crate::api::settings::Settings;

/// The frames over which a debt is repaid, where the end is known and where it is not. Long clips take longer.
const HORIZON: f64 = 250.0;
const OPEN_HORIZON: f64 = 40.0;
/// The rate is held this near its target at the end or, where that is not known, from [`HORIZON`] frames on.
const CORRIDOR: f64 = 0.015;
/// The past pictures that stand for those not yet seen.
const HISTORY: std::ops::RangeInclusive<usize> = 100..=2000;
/// An inter picture not yet seen is taken to have this share of an intra one's scale.
const INTER_SHARE: f64 = 0.04;
/// The least that later frames cost against the present scene's, so that a black opening does not set the QP of a film.
const SCENE_WEIGHT: f64 = 0.7;
/// Whatever the debt, frames get this share of the rate.
const STARVED_SHARE: f64 = 0.2;
/// The most that the QP falls from one mini-GOP to the next.
const STEEPEST_FALL: f32 = 6.0;

pub(super) struct Average {
    /// The target, for each frame.
    frame_bits: f64,
    /// What a buffer lets through for each frame, in the long run.
    most_frame_bits: f64,
    frame_count: Option<u64>,
    /// The frames whose mini-GOPs have been given a QP.
    seen: u64,
    /// The bits of the pictures that have come back.
    spent: f64,
    history: VecDeque<Forecast>,
    /// The sum of the first pass's scales from each frame on.
    measured_from: Vec<f64>,
    /// The scale of a typical frame against that of an intra picture.
    inter_share: f64,
    last_qp: f32,
}

impl Average {
    pub fn new(kilobit_rate: u32, settings: &Settings, model: &Model) -> Self {
        let mut measured_from = vec![0.0; model.first_pass.len() + 1];
        for (index, frame) in model.first_pass.iter().enumerate().rev() {
            measured_from[index] = measured_from[index + 1] + model.scale_of(frame);
        }
        let frame_count = Some(model.first_pass.len() as u64).filter(|&count| count > 0).or(settings.frame_count);
        let rates = [kilobit_rate, settings.vbv.map_or(u32::MAX, |vbv| vbv.max_rate)];
        let [frame_bits, most_frame_bits] = rates.map(|rate| 1000.0 * f64::from(rate) / settings.fps());
        let inter_share = INTER_SHARE.max(settings.keyint.map_or(0.0, |keyint| f64::from(keyint).recip()));
        Self {
            frame_bits,
            most_frame_bits,
            frame_count,
            seen: 0,
            spent: 0.0,
            history: VecDeque::new(),
            measured_from,
            inter_share,
            last_qp: 0.0,
        }
    }

    /// The frames expected after the first `frames`.
    pub fn frames_after(&self, frames: u64) -> Option<u64> {
        self.frame_count?.checked_sub(frames)
    }

    /// The size past which a picture that was expected to take `bits` puts the average at risk.
    pub fn limit(&self, forecast: Forecast, bits: f64, is_base: bool) -> f64 {
        let error = if forecast.is_measured() { 0.4 * bits } else { bits };
        let slack = self.frame_bits * if is_base { 2.0 } else { 0.5 };
        // Near the end few frames are left to make up for it.
        let patience = self.frames_after(self.seen).map_or(1.0, |left| (0.25 + left as f64 / 80.0).min(1.0));
        bits + patience * (error + slack)
    }

    /// The most that picture number `index` in coding order can take, if the whole clip is still to meet its target.
    /// `in_flight` is the sum of the limits of earlier pictures that have not come back.
    pub fn remainder(&self, index: u64, in_flight: f64) -> f64 {
        let Some(left) = self.frames_after(index + 1) else { return f64::INFINITY };
        let frames = (1.0 + CORRIDOR) * (index + 1 + left) as f64 - STARVED_SHARE * left as f64;
        (frames * self.frame_bits - self.spent - in_flight).max(2.0 * STARVED_SHARE * self.frame_bits)
    }

    pub fn record(&mut self, bytes: usize) {
        self.spent += 8.0 * bytes as f64;
    }

    /// The QP of the next mini-GOP. `in_flight` is the bits expected of earlier pictures that have not come back.
    pub fn choose(&mut self, model: &Model, group: &[Forecast], in_flight: f64) -> f32 {
        self.remember(group);
        let seen = self.seen as f64;
        // What this mini-GOP may spend to leave no debt.
        let credit = seen * self.frame_bits - self.spent - in_flight;
        let group_bits = |qp| group.iter().map(|&picture| model.bits(picture, qp)).sum::<f64>();
        let spending = |ahead: f64, later_bits: &dyn Fn(f32) -> f64| {
            let frames = ahead + group.len() as f64;
            let budget = (credit + ahead * self.frame_bits).max(STARVED_SHARE * frames * self.frame_bits);
            lowest_qp(|qp| group_bits(qp) + later_bits(qp).min(ahead * self.most_frame_bits) <= budget)
        };
        let like_history = |ahead: f64| spending(ahead, &|qp| ahead * self.typical_bits(model, group, qp));
        let qp = match (self.frames_after(self.seen), self.measured_from.get(self.seen as usize)) {
            (Some(left), Some(&scale)) => {
                let overheads = (left as f64 - 1.0) * model.overhead;
                spending(left as f64, &|qp| model.bits(Forecast::measured(scale), qp) + overheads)
            }
            (Some(left), None) => like_history((left as f64).min(HORIZON.max(seen / 4.0))),
            (None, _) => {
                let leeway = (CORRIDOR * seen + 0.3 * (HORIZON - seen).max(0.0)) * self.frame_bits;
                let least = 0.4 * group.len() as f64 * self.frame_bits;
                let [highest, lowest] =
                    [credit - leeway, least.max(credit + leeway)].map(|bits| lowest_qp(|qp| group_bits(qp) <= bits));
                like_history(OPEN_HORIZON.max(seen / 10.0)).min(highest).max(lowest)
            }
        };
        self.last_qp = qp.max(self.last_qp - STEEPEST_FALL);
        self.last_qp
    }

    fn remember(&mut self, group: &[Forecast]) {
        // The first keyframe says little of the frames after it.
        if self.seen > 0 {
            self.history.extend(group);
        }
        self.seen += group.len() as u64;
        let kept = (self.seen as usize / 2).clamp(*HISTORY.start(), *HISTORY.end());
        self.history.drain(..self.history.len().saturating_sub(kept));
    }

    /// What a frame not yet seen is taken to cost: as those before, unless the present scene is far harder.
    fn typical_bits(&self, model: &Model, group: &[Forecast], qp: f32) -> f64 {
        let as_inter = |picture: &Forecast| picture.times(if picture.is_intra() { self.inter_share } else { 1.0 });
        let scene = group.iter().map(|picture| model.bits(as_inter(picture), qp)).sum::<f64>() / group.len() as f64;
        if self.history.is_empty() {
            return scene;
        }
        let past = self.history.iter().map(|&picture| model.bits(picture, qp)).sum::<f64>() / self.history.len() as f64;
        past.max(SCENE_WEIGHT * scene)
    }
}
