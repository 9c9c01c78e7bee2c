//! Rate control: each picture's QP, from the lookahead's estimates and from sizes fed back at a fixed delay.

mod allowance;
mod average;
mod buffer;
mod constant;
mod first_pass;
mod governor;
mod model;
mod pace;

use hevc_me_motion::SearchPicture;

pub(crate) use self::allowance::Allowance;
use self::constant::QpScale;
use self::governor::Governor;
use self::pace::Pace;
use crate::Coder;
use crate::api::settings::{MeasuredFrame, RateControl};
use crate::lookahead::Analysed;
use crate::model::cue::Cue;
use crate::model::geometry::CodedSize;
use crate::model::qp::{MAX_QP, QpMap};
use crate::model::sequence::Sequence;
use crate::model::structure::Role;

/// What the lookahead assumes under a bit rate, until the first picture has been looked at.
const OPENING_QP: f32 = 35.0;
/// A step of one. Without a quantiser, it only starts the contexts and prices the searches.
const LOSSLESS_QP: f32 = 4.0;

/// What is known of a picture before it is coded.
struct Estimate<'a> {
    number: u64,
    role: Role,
    pyramid: &'a SearchPicture,
    /// The lookahead's SATD of the whole picture.
    cost: u64,
    /// The mean of its blocks' QPs, less its base QP.
    qp_offset: f32,
}

pub(crate) struct RateController {
    is_fixed: bool,
    size: CodedSize,
    scale: QpScale,
    nominal_qp: f32,
    pace: Pace,
    governor: Option<Governor>,
}

impl RateController {
    pub fn new(sequence: &Sequence) -> Self {
        let scale = QpScale::new(&sequence.settings);
        let nominal_qp = match sequence.settings.rate_control {
            RateControl::Crf(crf) => scale.nominal_qp(crf, sequence.settings.fps()),
            RateControl::Qp(qp) => qp as f32,
            RateControl::Bitrate(_) => OPENING_QP,
            RateControl::Lossless => LOSSLESS_QP,
        };
        Self {
            is_fixed: !sequence.varies_qp,
            size: sequence.size,
            scale,
            nominal_qp,
            pace: Pace::new(&sequence.settings),
            governor: Governor::new(sequence).filter(|_| !sequence.settings.is_lossless()),
        }
    }

    /// If sizes are fed back: how many pictures may be in flight with this coder. Picture n is then planned with the
    /// sizes of the pictures up to n less this delay.
    pub fn feedback_delay(&self, coder: Coder) -> Option<u64> {
        self.governor.as_ref().map(|governor| governor.delay(coder))
    }

    /// The QP of a block that nothing is predicted from. Importance lowers the QP of other blocks from here.
    pub fn nominal_qp(&self) -> f32 {
        self.nominal_qp
    }

    /// Looks at a mini-GOP before its pictures are planned.
    pub fn preview<S>(&mut self, group: &[Analysed<S>]) {
        let mut shown: Vec<_> = group.iter().collect();
        shown.sort_by_key(|picture| picture.number);
        let frames: Vec<(&Cue, f64)> =
            shown.iter().map(|picture| (&picture.cue, self.pace.add(picture.cue.interval))).collect();
        if let RateControl::Crf(crf) = group[0].cue.rate_control {
            self.nominal_qp = self.scale.nominal_qp(crf, self.pace.fps());
        }
        let Some(governor) = &mut self.governor else { return };
        governor.follow(&frames, &self.pace);
        let estimates = group.iter().map(|picture| Estimate {
            number: picture.number,
            role: picture.role,
            pyramid: &picture.source.survey.search,
            cost: picture.costs.total(),
            qp_offset: picture.qp_offsets.mean() + self.scale.role_offset(picture.role),
        });
        self.nominal_qp = governor.preview(estimates).unwrap_or(self.nominal_qp);
    }

    /// The QPs of the next picture in coding order.
    pub fn plan<S>(&mut self, picture: &Analysed<S>) -> (QpMap, Allowance) {
        let role = picture.role;
        let allowance = match &mut self.governor {
            Some(governor) => governor.plan(self.nominal_qp, role.layer() == 0),
            None => Allowance::unlimited(self.nominal_qp),
        };
        let qps = match self.is_fixed {
            true => QpMap::from_fn(self.size, |_, _| 0.0)
                .raised_by((allowance.base_qp + constant::fixed_qp_offset(role)).min(MAX_QP as f32)),
            false => picture.qp_offsets.clone().raised_by(allowance.base_qp + self.scale.role_offset(role)),
        };
        (qps, allowance)
    }

    /// Takes the size of the oldest picture that has not been reported.
    pub fn record(&mut self, picture: MeasuredFrame) {
        if let Some(governor) = &mut self.governor {
            governor.record(picture);
        }
    }
}
