//! What the caller has asked of one frame, which travels with it.

use std::sync::Arc;

use crate::api::settings::{RateControl, Vbv};

#[derive(Clone, Debug)]
pub(crate) struct Cue {
    /// Whether it must be a closed keyframe that opens with `headers`.
    pub is_entry_point: bool,
    /// Whether its bit rate is so unlike that of the frame before that they cannot share a QP.
    pub starts_mini_gop: bool,
    /// The parameter sets in force.
    pub headers: Arc<[u8]>,
    /// The time since the frame before, in frames at the settings' frame rate.
    pub interval: f64,
    pub rate_control: RateControl,
    pub vbv: Option<Vbv>,
}
