//! Makes the finished stream signal a level that holds it, or says that it does not.

use hevc_me::{LevelMeter, Packet};

use crate::bitstream::{Description, SignalledLevel};
use crate::front_end::FrontEnd;

/// Measures a stream against the limits of its level.
pub struct LevelCheck {
    may_raise: bool,
    may_take_high_tier: bool,
    /// The level that the first packet signals, and the sizes from that one on.
    measured: Option<(SignalledLevel, LevelMeter)>,
}

impl LevelCheck {
    /// `may_raise` is false if the user chose the level.
    pub fn new(may_raise: bool, may_take_high_tier: bool) -> Self {
        Self { may_raise, may_take_high_tier, measured: None }
    }

    /// Measures the next packet of a stream.
    pub fn add(&mut self, stream: &Description, packet: &Packet) {
        let (_, meter) = self.measured.get_or_insert_with(|| (stream.level(), stream.level_meter()));
        meter.add(packet.data().len());
    }

    /// Follows the last packet. Returns the level to signal instead, if one is needed and the output `can_change`.
    pub fn settle(&self, can_change: bool, front_end: &dyn FrontEnd) -> Option<SignalledLevel> {
        let (level, meter) = self.measured.as_ref()?;
        let is_allowed = |needed: SignalledLevel| self.may_raise && (self.may_take_high_tier || !needed.high_tier);
        match level.raised_for(meter) {
            Some(needed) if needed == *level => {}
            Some(needed) if is_allowed(needed) && can_change => {
                front_end.info(format!("the stream passes {level}, so {needed} is signalled"));
                return Some(needed);
            }
            Some(needed) => {
                front_end.warning(format!("the stream passes {level}, which it signals: it needs {needed}"))
            }
            None => front_end.warning(format!("the stream passes {level}, which it signals, and every other level")),
        }
        None
    }
}
