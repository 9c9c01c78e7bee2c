//! What a container says about a stream. It is read from the first access unit, so the two cannot disagree.

use anyhow::{Context, Result, ensure};
use hevc_me::LevelMeter;
use mp4_atom::{HvcCArray, Hvcc};

use super::{Nal, SignalledLevel, Sps, nal_units};

const MASTERING_DISPLAY_COLOUR_VOLUME: u8 = 137;
const CONTENT_LIGHT_LEVEL_INFO: u8 = 144;
/// As many VPS, SPS and PPS as there are ids for.
const MAX_PARAMETER_SETS: usize = 16 + 16 + 64;

/// The parameters of a stream.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub sps: Sps,
    /// Every VPS, SPS and PPS, as NAL units.
    pub parameter_sets: Vec<Vec<u8>>,
    /// The payload of D.2.28.
    pub mastering_display: Option<[u8; 24]>,
    /// The payload of D.2.35.
    pub content_light: Option<[u8; 4]>,
}

impl Description {
    /// Reads a stream's first access unit.
    pub fn parse(access_unit: &[u8]) -> Result<Self> {
        let sets = || nal_units(access_unit).filter(|nal| nal.is_parameter_set());
        let sps =
            sets().find(|nal| nal.kind() == Nal::SPS).context("the stream does not start with HEVC parameter sets")?;
        ensure!(sets().count() <= MAX_PARAMETER_SETS, "the stream has too many parameter sets");
        Ok(Self {
            sps: Sps::parse(sps).context("cannot read the sequence parameter set")?,
            parameter_sets: sets().map(|nal| nal.0.to_vec()).collect(),
            mastering_display: message(access_unit, MASTERING_DISPLAY_COLOUR_VOLUME),
            content_light: message(access_unit, CONTENT_LIGHT_LEVEL_INFO),
        })
    }

    /// The level that is signalled.
    pub fn level(&self) -> SignalledLevel {
        SignalledLevel::of(self.sps.profile_tier_level)
    }

    /// A meter for the stream's pictures.
    pub fn level_meter(&self) -> LevelMeter {
        let Sps { size, frame_rate: rate, .. } = self.sps;
        LevelMeter::new(size.width, size.height, (rate.numerator, rate.denominator))
    }

    /// Signals another level.
    pub fn set_level(&mut self, level: SignalledLevel) {
        level.put_in_general(&mut self.sps.profile_tier_level);
        self.parameter_sets.iter_mut().for_each(|set| level.put_in_nal(set));
    }

    /// The parameter sets of one NAL unit type.
    pub fn sets_of(&self, kind: u8) -> impl Iterator<Item = Nal<'_>> {
        self.parameter_sets.iter().map(|set| Nal(set)).filter(move |nal| nal.kind() == kind)
    }

    /// The decoder configuration record of ISO/IEC 14496-15, which Matroska uses too.
    pub fn configuration(&self) -> Hvcc {
        let [profile, c0, c1, c2, c3, constraints @ .., level] = self.sps.profile_tier_level;
        let array = |kind| HvcCArray {
            completeness: true,
            nal_unit_type: kind,
            nalus: self.sets_of(kind).map(|nal| nal.0.to_vec()).collect(),
        };
        Hvcc {
            configuration_version: 1,
            general_profile_space: profile >> 6,
            general_tier_flag: profile & 0x20 != 0,
            general_profile_idc: profile & 0x1F,
            general_profile_compatibility_flags: [c0, c1, c2, c3],
            general_constraint_indicator_flags: constraints,
            general_level_idc: level,
            chroma_format_idc: 1,
            bit_depth_luma_minus8: self.sps.depth - 8,
            bit_depth_chroma_minus8: self.sps.depth - 8,
            num_temporal_layers: self.sps.temporal_layers,
            temporal_id_nested: self.sps.temporal_id_nested,
            length_size_minus_one: 3,
            arrays: [Nal::VPS, Nal::SPS, Nal::PPS].map(array).into(),
            ..Hvcc::default()
        }
    }
}

/// The payload of a prefix SEI message that has a NAL unit to itself.
fn message<const SIZE: usize>(access_unit: &[u8], payload_type: u8) -> Option<[u8; SIZE]> {
    nal_units(access_unit).filter(|nal| nal.kind() == Nal::PREFIX_SEI).find_map(|nal| {
        let rbsp: Vec<u8> = nal.rbsp().take(2 + SIZE).collect();
        rbsp.strip_prefix(&[payload_type, SIZE as u8])?.try_into().ok()
    })
}
