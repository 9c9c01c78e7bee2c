//! Rate control: each picture's QP, from the lookahead's estimates and from sizes fed back at a fixed delay.

use crate::gop::Role;
use crate::knob::knob;
use crate::qp::QpMap;
use crate::sequence::Sequence;
use crate::settings::RateControl;

/// What is known of a picture before it is coded.
pub(crate) struct Estimate {
    pub role: Role,
    /// The lookahead's SATD of the whole picture.
    pub cost: u64,
    /// Each block's QP, relative to that of a block which nothing is predicted from.
    pub qp_offsets: QpMap,
}

pub(crate) struct RateController {
    mode: RateControl,
    size: crate::geometry::CodedSize,
}

impl RateController {
    pub fn new(sequence: &Sequence) -> Self {
        Self { mode: sequence.settings.rate_control, size: sequence.size }
    }

    /// If sizes are fed back: how many pictures may be in flight. Picture n is then planned with the sizes of exactly
    /// the pictures up to n less this delay.
    pub fn feedback_delay(&self) -> Option<u64> {
        None
    }

    /// The QP of a block that nothing is predicted from.
    pub fn nominal_qp(&self) -> f32 {
        match self.mode {
            RateControl::Crf(crf) => crf + knob!("CRF", 7.0),
            RateControl::Qp(qp) => qp as f32,
            RateControl::Bitrate(_) => 35.0,
        }
    }

    /// The QPs of the next picture in coding order.
    pub fn plan(&mut self, estimate: Estimate) -> QpMap {
        let role = estimate.role;
        if let RateControl::Qp(qp) = self.mode {
            let offset = if role.is_intra() { -3.0 } else { [0.0, 2.0, 3.0, 4.0, 5.0][role.layer() as usize] };
            return QpMap::from_fn(self.size, |_, _| offset).raised_by(qp as f32);
        }
        let offset = match role {
            _ if role.is_intra() => knob!("OFF_I", 0.0),
            Role::Between { is_reference: false, .. } => knob!("OFF_LEAF", 0.0),
            Role::Between { layer, .. } => knob!("OFF_B", 0.0) + knob!("OFF_LAYER", 0.0) * layer as f32,
            _ => 0.0,
        };
        estimate.qp_offsets.raised_by(self.nominal_qp() + offset)
    }

    /// The size of the oldest picture that has not been reported.
    pub fn record(&mut self, _bytes: usize) {}
}
