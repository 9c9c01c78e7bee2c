//! The sequence parameter set (H.265 7.3.2.2) and its VUI (E.2.1), as far as the frame rate.

use anyhow::{Context, Result, ensure};

use super::Nal;
use super::bits::Bits;
use crate::colour::ASPECT_RATIOS;
use crate::video::{Ratio, Size};

const EXTENDED_SAR: u8 = 255;

/// What an SPS says.
#[derive(Clone, Debug, PartialEq)]
pub struct Sps {
    pub temporal_layers: u8,
    pub temporal_id_nested: bool,
    /// The general part of profile_tier_level.
    pub profile_tier_level: [u8; 12],
    /// After cropping.
    pub size: Size,
    pub depth: u8,
    /// The width of slice_pic_order_cnt_lsb.
    pub order_bits: u32,
    /// sps_max_num_reorder_pics of the highest sub-layer.
    pub reordering: u32,
    pub sample_aspect_ratio: Option<Ratio>,
    pub colour: Colour,
    pub frame_rate: Ratio,
}

/// The video signal type and chroma location.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Colour {
    pub primaries: u8,
    pub transfer: u8,
    pub matrix: u8,
    pub full_range: bool,
    pub chroma_location: u32,
}

impl Sps {
    /// Reads a 4:2:0 SPS that has a frame rate, and none of the tools that this encoder never signals.
    pub fn parse(nal: Nal) -> Result<Self> {
        let bits = &mut Bits::new(nal);
        bits.skip(4)?; // sps_video_parameter_set_id
        let (sub_layers, temporal_id_nested) = (bits.bits(3)?, bits.flag()?);
        let profile_tier_level = profile_tier_level(bits, sub_layers)?;
        bits.skip_golomb(1)?; // sps_seq_parameter_set_id
        ensure!(bits.ue(3)? == 1, "the stream is not 4:2:0");
        let size = cropped_size(bits)?;
        let depth = 8 + bits.ue(8)? as u8;
        bits.skip_golomb(1)?; // bit_depth_chroma_minus8
        let order_bits = 4 + bits.ue(12)?;
        let reordering = reordering(bits, sub_layers)?;
        skip_coding_tools(bits)?;
        ensure!(bits.flag()?, "the stream has no VUI");
        Ok(Self {
            temporal_layers: sub_layers as u8 + 1,
            temporal_id_nested,
            profile_tier_level,
            size,
            depth,
            order_bits,
            reordering,
            sample_aspect_ratio: aspect_ratio(bits)?,
            colour: colour(bits)?,
            frame_rate: frame_rate(bits)?.context("the stream gives no frame rate")?,
        })
    }
}

/// 7.3.3
fn profile_tier_level(bits: &mut Bits, sub_layers: u32) -> Result<[u8; 12]> {
    let mut general = [0; 12];
    for byte in &mut general {
        *byte = bits.byte()?;
    }
    if sub_layers > 0 {
        // Two flags for each sub-layer announce 88 bits of profile and 8 of level.
        let present = bits.bits(16)? >> (16 - 2 * sub_layers);
        bits.skip(88 * (present & 0xAAAA).count_ones() + 8 * (present & 0x5555).count_ones())?;
    }
    Ok(general)
}

fn cropped_size(bits: &mut Bits) -> Result<Size> {
    let mut sides = [bits.ue(u16::MAX.into())?, bits.ue(u16::MAX.into())?];
    if bits.flag()? {
        for side in [0, 0, 1, 1] {
            sides[side] -= 2 * bits.ue(sides[side] / 2)?;
        }
    }
    Size::new(sides[0], sides[1]).map_err(anyhow::Error::msg)
}

/// From sps_sub_layer_ordering_info_present_flag to the last sps_max_latency_increase_plus1.
fn reordering(bits: &mut Bits, sub_layers: u32) -> Result<u32> {
    let lower_layers = if bits.flag()? { sub_layers } else { 0 };
    bits.skip_golomb(3 * lower_layers + 1)?;
    let reordering = bits.ue(15)?;
    bits.skip_golomb(1).map(|()| reordering)
}

/// From the block sizes to strong_intra_smoothing_enabled_flag.
fn skip_coding_tools(bits: &mut Bits) -> Result<()> {
    bits.skip_golomb(6)?; // the block and transform sizes
    ensure!(!(bits.flag()? && bits.flag()?), "the stream has scaling lists");
    bits.skip(2)?; // AMP and SAO
    if bits.flag()? {
        bits.skip(8)?; // PCM's depths
        bits.skip_golomb(2)?; // its sizes
        bits.skip(1)?;
    }
    for index in 0..bits.ue(64)? {
        ensure!(index == 0 || !bits.flag()?, "the stream has predicted reference picture sets");
        for _ in 0..bits.ue(16)? + bits.ue(16)? {
            bits.skip_golomb(1)?;
            bits.skip(1)?;
        }
    }
    ensure!(!bits.flag()?, "the stream has long-term references");
    bits.skip(2)
}

fn aspect_ratio(bits: &mut Bits) -> Result<Option<Ratio>> {
    let terms = match if bits.flag()? { bits.byte()? } else { 0 } {
        EXTENDED_SAR => Some((bits.bits(16)?, bits.bits(16)?)),
        index => ASPECT_RATIOS.get(usize::from(index).wrapping_sub(1)).copied(),
    };
    Ok(terms.and_then(|(width, height)| Ratio::new(width, height)))
}

fn colour(bits: &mut Bits) -> Result<Colour> {
    let mut colour = Colour { primaries: 2, transfer: 2, matrix: 2, full_range: false, chroma_location: 0 };
    if bits.flag()? {
        bits.skip(1)?; // overscan_appropriate_flag
    }
    if bits.flag()? {
        bits.skip(3)?; // video_format
        colour.full_range = bits.flag()?;
        if bits.flag()? {
            (colour.primaries, colour.transfer, colour.matrix) = (bits.byte()?, bits.byte()?, bits.byte()?);
        }
    }
    if bits.flag()? {
        colour.chroma_location = bits.ue(5)?;
        bits.skip_golomb(1)?;
    }
    Ok(colour)
}

fn frame_rate(bits: &mut Bits) -> Result<Option<Ratio>> {
    bits.skip(3)?; // neutral chroma, and two flags about fields
    if bits.flag()? {
        bits.skip_golomb(4)?; // the default display window
    }
    if !bits.flag()? {
        return Ok(None);
    }
    let (tick, scale) = (bits.bits(32)?, bits.bits(32)?);
    Ok(Ratio::new(scale, tick))
}
