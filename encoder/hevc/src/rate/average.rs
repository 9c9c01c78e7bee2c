//! Meets an average bit rate. Each mini-GOP gets the QP at which it and the frames after it, up to a horizon, would
//! spend the bits that are left for them. The debt is what has been spent beyond the rate so far.

use std::collections::VecDeque;

use super::governor::lowest_qp;
use super::model::{Forecast, Model};
use crate::api::settings::{RateControl, Settings};
use crate::model::cue::Cue;

/// The most frames over which a debt is repaid, and the fewest, which also serves if the clip's length is not known.
/// Both grow in a long clip.
const HORIZON: f64 = 250.0;
const OPEN_HORIZON: f64 = 40.0;
/// Where the end is not known, the rate is held this near its target from [`HORIZON`] frames on.
const CORRIDOR: f64 = 0.015;
/// Where the end is known, the share by which a whole clip may miss: in one pass, and after a first.
const TOLERANCES: [f64; 2] = [0.044, 0.014];
/// The part of that which may be planned for, to spare the last frames a steep rise in QP.
const SPARE: f64 = 0.65;
/// What one pass holds back for a late scene: a share of the clip's bits, and at most those of so many frames.
const RESERVE: (f64, f64) = (0.025, 10.0);
/// The share of their bits by which later frames can make up for a picture that is too small.
const MAKE_UP: f64 = 0.3;
/// The past pictures that stand for those not yet seen.
const HISTORY: std::ops::RangeInclusive<usize> = 100..=2000;
/// An inter picture not yet seen is taken to have this share of an intra one's scale.
const INTER_SHARE: f64 = 0.04;
/// Later frames are taken to cost at least this share of the present scene's, even after a black opening.
const SCENE_WEIGHT: f64 = 0.7;
/// Whatever the debt, frames get this share of the rate.
const STARVED_SHARE: f64 = 0.2;
/// The most that the QP falls from one mini-GOP to the next.
const STEEPEST_FALL: f32 = 6.0;
/// The most that it rises, while the tolerance lasts.
const STEADY_RISE: f32 = 2.0;
/// With fewer frames than this after it, a mini-GOP's QP is revised for each picture.
const LAST_FRAMES: u64 = 16;

pub(super) struct Average {
    fps: f64,
    kilobit_rate: u32,
    /// The target, for each frame to come.
    frame_bits: f64,
    /// What a buffer lets through for each frame, in the long run.
    most_frame_bits: f64,
    frame_count: Option<u64>,
    /// The frames whose mini-GOPs have been given a QP.
    seen: u64,
    /// The bits of the pictures that have come back, less what the frames seen have earned beyond `frame_bits` each.
    spent: f64,
    history: VecDeque<Forecast>,
    tolerance: f64,
    /// The scale of a typical frame against that of an intra picture.
    inter_share: f64,
    last_qp: Option<f32>,
    /// Whether the latest mini-GOP draws on [`Self::spare`].
    is_spared: bool,
}

impl Average {
    pub fn new(kilobit_rate: u32, settings: &Settings) -> Self {
        let rates = [kilobit_rate, settings.vbv.map_or(u32::MAX, |vbv| vbv.max_rate)];
        let [frame_bits, most_frame_bits] = rates.map(|rate| 1000.0 * f64::from(rate) / settings.fps());
        let inter_share = INTER_SHARE.max(settings.keyint.map_or(0.0, |keyint| f64::from(keyint).recip()));
        Self {
            fps: settings.fps(),
            kilobit_rate,
            frame_bits,
            most_frame_bits,
            frame_count: settings.expected_frames(),
            seen: 0,
            spent: 0.0,
            history: VecDeque::new(),
            tolerance: TOLERANCES[usize::from(!settings.first_pass.is_empty())],
            inter_share,
            last_qp: None,
            is_spared: false,
        }
    }

    /// Takes the next mini-GOP's frames in display order, each with the time whose bits it earns, and the time that later
    /// ones are expected to last. Returns the weight that earlier pictures' bits now have: what was saved or owed at a
    /// higher rate would swamp a lower one.
    pub fn follow(&mut self, frames: &[(&Cue, f64)], coming: f64) -> f64 {
        let (fps, earlier_rate, mut earned) = (self.fps, self.kilobit_rate, 0.0);
        let bits = |kilobit_rate: u32, time: f64| 1000.0 * f64::from(kilobit_rate) / fps * time;
        for &(cue, time) in frames {
            if let RateControl::Bitrate(rate) = cue.rate_control {
                self.kilobit_rate = rate;
            }
            self.last_qp = self.last_qp.filter(|_| !cue.starts_mini_gop);
            earned += bits(self.kilobit_rate, time) - self.frame_bits;
            self.most_frame_bits = bits(cue.vbv.map_or(u32::MAX, |vbv| vbv.max_rate), coming);
        }
        // Only a steep fall counts, or a rate that wavers would wear every debt away.
        let fall = (f64::from(self.kilobit_rate) / f64::from(earlier_rate)).min(1.0);
        let weight = if self.last_qp.is_none() { fall } else { 1.0 };
        self.spent += (1.0 - weight) * self.credit();
        let frame_bits = bits(self.kilobit_rate, coming);
        self.spent += (self.seen + frames.len() as u64) as f64 * (frame_bits - self.frame_bits) - earned;
        self.frame_bits = frame_bits;
        weight
    }

    /// The frames expected after the first `frames`.
    pub fn frames_after(&self, frames: u64) -> Option<u64> {
        self.frame_count?.checked_sub(frames)
    }

    /// The fewest and the most bits of a picture that is expected to take `bits`, if the average is not to be at risk.
    /// `in_flight` is the bits expected of earlier pictures that have not come back, and the last argument is
    /// [`Self::foreseen`].
    pub fn bounds(
        &self,
        forecast: Forecast,
        bits: f64,
        is_base: bool,
        in_flight: f64,
        [rest, lean]: [f64; 2],
    ) -> [f64; 2] {
        let error = if forecast.is_measured() { 0.4 * bits } else { bits };
        let most = bits + error + self.frame_bits * if is_base { 2.0 } else { 0.5 };
        let Some(left) = self.frames_after(self.seen) else { return [0.0, most] };
        let target = (self.seen + left) as f64 * self.frame_bits;
        let later = target - self.spent - in_flight - bits;
        // What later frames can take of that, and what they need. A first pass may show that they are all black.
        let [wanted, needed] = match forecast.is_measured() {
            true => [rest.min(later), lean],
            false => [later, lean + 2.0 * STARVED_SHARE * left as f64 * self.frame_bits],
        };
        let surplus = (later - wanted).max(0.0);
        // The last mini-GOP alone can still spend a surplus.
        let share = if left == 0 { bits + surplus } else { bits };
        let least = share - MAKE_UP * wanted.max(0.0) - self.tolerance * target / 2.0;
        let room = later + self.tolerance * target - needed;
        // Other pictures in flight count on the same room.
        [least, (most + surplus).min(bits + room.min(room / 2.0)).max(STARVED_SHARE * self.frame_bits)]
    }

    /// The bits expected of the `rest` of a mini-GOP, and of the frames after it if a first pass has measured them:
    /// at this QP, and at the higher one that they would take to make up for an error.
    pub fn foreseen(&self, model: &Model, rest: &[Forecast], qp: f32) -> [f64; 2] {
        let left = self.frames_after(self.seen).unwrap_or(0) as f64;
        [qp, qp + STEADY_RISE]
            .map(|qp| model.total_bits(rest, qp) + model.coming_bits(qp).min(left * self.most_frame_bits))
    }

    pub fn record(&mut self, bits: f64) {
        self.spent += bits;
    }

    /// The QP of the next mini-GOP. `in_flight` is the bits expected of earlier pictures that have not come back.
    pub fn choose(&mut self, model: &Model, group: &[Forecast], in_flight: f64) -> f32 {
        self.remember(group);
        let seen = self.seen as f64;
        let spending = |ahead, extra| self.qp_that_spends(model, group, ahead, extra - in_flight);
        let qp = match self.frames_after(self.seen).map(|left| left as f64) {
            Some(left) => {
                // Only a first pass shows that the last frames can bear a debt. Without one it is repaid before them.
                let horizon = (left / 3.0).clamp(self.open_horizon(), HORIZON.max(seen / 4.0));
                let ahead = if group[0].is_measured() { left } else { left.min(horizon) };
                let steady = self.last_qp.map_or(f32::MAX, |qp| qp + STEADY_RISE);
                let [aimed, lowest] =
                    [-self.reserve(group, left), self.spare(left)].map(|extra| spending(ahead, extra));
                self.is_spared = aimed > steady;
                aimed.min(steady).max(lowest)
            }
            None => {
                let credit = self.credit() - in_flight;
                let leeway = (CORRIDOR * seen + 0.3 * (HORIZON - seen).max(0.0)) * self.frame_bits;
                let least = 0.4 * group.len() as f64 * self.frame_bits;
                let [highest, lowest] = [credit - leeway, least.max(credit + leeway)]
                    .map(|bits| lowest_qp(|qp| model.total_bits(group, qp) <= bits));
                spending(self.open_horizon(), 0.0).min(highest).max(lowest)
            }
        };
        let lowest = self.last_qp.unwrap_or(0.0) - STEEPEST_FALL;
        *self.last_qp.insert(qp.max(lowest))
    }

    /// The QP of the `rest` of a mini-GOP that was given `qp`. Near the end no later one can make up for its errors.
    pub fn revise(&self, model: &Model, rest: &[Forecast], in_flight: f64, qp: f32) -> f32 {
        let Some(left) = self.frames_after(self.seen).filter(|&left| left < LAST_FRAMES) else { return qp };
        let spending = |extra| self.qp_that_spends(model, rest, left as f64, extra - in_flight);
        let (aim, spare) = (-self.reserve(rest, left as f64), self.spare(left as f64));
        let [least, most] = [aim - spare / 3.0, if self.is_spared { spare } else { aim + spare / 3.0 }];
        qp.min(spending(least)).max(spending(most)).clamp(qp - STEEPEST_FALL, qp + STEEPEST_FALL)
    }

    fn open_horizon(&self) -> f64 {
        OPEN_HORIZON.max(self.seen as f64 / 10.0)
    }

    /// The bits that the latest mini-GOP and the pictures in flight may spend and leave no debt.
    fn credit(&self) -> f64 {
        self.seen as f64 * self.frame_bits - self.spent
    }

    /// The bits that are held back until the last mini-GOP.
    fn reserve(&self, group: &[Forecast], left: f64) -> f64 {
        let frames = (RESERVE.0 * (self.seen as f64 + left)).min(RESERVE.1);
        if left == 0.0 || group[0].is_measured() { 0.0 } else { frames * self.frame_bits }
    }

    /// The bits by which the clip may be planned to pass its target. They are kept for the end, where a harder scene
    /// has few frames to share its cost with.
    fn spare(&self, left: f64) -> f64 {
        let released = (1.5 - left / self.open_horizon()).clamp(0.0, 1.0);
        released * SPARE * self.tolerance * (self.seen as f64 + left) * self.frame_bits
    }

    /// The QP at which these pictures and the `ahead` frames after them leave a debt of `extra` bits.
    fn qp_that_spends(&self, model: &Model, group: &[Forecast], ahead: f64, extra: f64) -> f32 {
        let unknown = if group[0].is_measured() { 0.0 } else { ahead };
        let least = STARVED_SHARE * (unknown + group.len() as f64) * self.frame_bits;
        let budget = least.max(self.credit() + ahead * self.frame_bits + extra);
        let later_bits = |qp| match group[0].is_measured() {
            true => model.coming_bits(qp),
            false => ahead * self.typical_bits(model, group, qp),
        };
        lowest_qp(|qp| model.total_bits(group, qp) + later_bits(qp).min(ahead * self.most_frame_bits) <= budget)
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
