//! The level and tier that a VPS and an SPS signal (H.265 7.3.3), which can be changed without moving any byte.

use std::fmt;

use hevc_me::LevelMeter;

use super::{Nal, nal_units};

const TIER_FLAG: u8 = 0x20;
/// From the byte with general_tier_flag to general_level_idc.
const TIER_TO_LEVEL: usize = 11;

/// A level, and its tier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SignalledLevel {
    /// general_level_idc: thirty times the level.
    pub idc: u8,
    pub high_tier: bool,
}

impl SignalledLevel {
    /// This level or the lowest above it that holds what was measured, if any does.
    pub fn raised_for(self, meter: &LevelMeter) -> Option<Self> {
        let (idc, high_tier) = meter.lowest_from(self.idc.into(), self.high_tier)?;
        Some(Self { idc: idc as u8, high_tier })
    }

    /// The lowest that is no lower than either.
    pub fn at_least(self, other: Self) -> Self {
        Self { idc: self.idc.max(other.idc), high_tier: self.high_tier || other.high_tier }
    }

    /// From the general part of profile_tier_level.
    pub(super) fn of(general: [u8; 12]) -> Self {
        Self { idc: general[TIER_TO_LEVEL], high_tier: general[0] & TIER_FLAG != 0 }
    }

    pub(super) fn put_in_general(self, general: &mut [u8; 12]) {
        self.put([0, TIER_TO_LEVEL], general);
    }

    /// Changes a NAL unit, if it is one that signals a level.
    pub(super) fn put_in_nal(self, nal: &mut [u8]) {
        if let Some(places) = places(Nal(nal)) {
            self.put(places, nal);
        }
    }

    /// Changes every VPS and SPS in a piece of Annex B stream.
    pub fn put_in_stream(self, data: &mut [u8]) {
        let sets: Vec<_> = nal_units(data).filter(|nal| nal.is_parameter_set()).map(|nal| nal.range_in(data)).collect();
        sets.into_iter().for_each(|set| self.put_in_nal(&mut data[set]));
    }

    /// Neither byte is ever below 4 where it follows two zeros, so emulation prevention stays as it is.
    fn put(self, [tier, level]: [usize; 2], bytes: &mut [u8]) {
        bytes[tier] = bytes[tier] & !TIER_FLAG | if self.high_tier { TIER_FLAG } else { 0 };
        bytes[level] = self.idc;
    }
}

/// Where a NAL unit has its tier and its level.
fn places(nal: Nal) -> Option<[usize; 2]> {
    let bytes_before = match nal.kind() {
        Nal::VPS => 4,
        Nal::SPS => 1,
        _ => return None,
    };
    let mut places = nal.rbsp_places().skip(bytes_before);
    Some([places.next()?, places.nth(TIER_TO_LEVEL - 1)?])
}

impl fmt::Display for SignalledLevel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let tier = if self.high_tier { " (high tier)" } else { "" };
        write!(formatter, "level {}.{}{tier}", self.idc / 30, self.idc % 30 / 3)
    }
}
