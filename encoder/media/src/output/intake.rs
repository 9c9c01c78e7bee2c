//! Checks that packets belong in one file, and counts their times from its start.

use anyhow::{Context, Result, ensure};
use hevc_me::Packet;

use crate::bitstream::{AccessUnit, Description};
use crate::video::Ratio;

/// At most so many pictures are decoded before the first is shown.
const MOST_EARLY: i64 = 4;
/// They are this far apart at most, unless a frame lasts longer. A pause before the file is no part of it.
const EARLY_SECONDS: f64 = 0.1;

pub(super) struct Intake {
    /// The first packet's timestamp, and the seconds in a tick.
    pub origin: u64,
    pub time_base: Ratio,
    pub description: Description,
    /// In ticks, the longest step between those early decodings.
    early_step: i64,
    taken: i64,
    latest_dts: Option<i64>,
}

fn time_base(packet: &Packet) -> Ratio {
    let (numerator, denominator) = packet.time_base();
    Ratio { numerator, denominator }
}

impl Intake {
    pub fn new(first: &Packet) -> Result<Self> {
        let time_base = time_base(first);
        Ok(Self {
            origin: first.pts(),
            time_base,
            description: Description::parse(first.data())?,
            early_step: first.duration().max((EARLY_SECONDS / time_base.value()).ceil() as u64) as i64,
            taken: 0,
            latest_dts: None,
        })
    }

    /// A packet that is refused changes nothing.
    pub fn take<'a>(&mut self, packet: &'a Packet) -> Result<AccessUnit<'a>> {
        ensure!(
            self.latest_dts.is_none_or(|latest| latest < packet.dts()) && time_base(packet) == self.time_base,
            "the packet is out of order, or is another encoder's"
        );
        ensure!(self.has_same_parameters(packet), "the packet is of an encoder with other settings: start a new file");
        let pts = packet.pts().checked_sub(self.origin);
        let pts = pts.context("the packet is shown before the file's first: start a file at a forced keyframe")?;
        let earliest = (self.taken - MOST_EARLY).min(0).saturating_mul(self.early_step);
        (self.taken, self.latest_dts) = (self.taken + 1, Some(packet.dts()));
        Ok(AccessUnit {
            data: packet.data(),
            pts,
            dts: (packet.dts() - self.origin as i64).max(earliest),
            duration: packet.duration(),
            is_keyframe: packet.is_keyframe(),
        })
    }

    /// A container stores the first parameter sets alone. Their level can be changed later.
    fn has_same_parameters(&self, packet: &Packet) -> bool {
        let description = packet.is_keyframe().then(|| Description::parse(packet.data()).ok()).flatten();
        description.is_none_or(|mut description| {
            description.set_level(self.description.level());
            description.parameter_sets == self.description.parameter_sets
        })
    }
}
