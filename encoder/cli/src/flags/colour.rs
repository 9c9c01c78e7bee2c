//! The flags that say what the samples mean, in x265's syntax: colour, sample shape and HDR metadata.

use std::path::Path;

use anyhow::{Context, Result};
use hevc_me::{MasteringDisplay, SettingsBuilder};

use super::values::{Ratio, pair};
use crate::hdr10::Hdr10;
use crate::input::Tags;
use crate::log;

/// The names of a table of ITU-T H.273 and their code points: x265's, then any that ffmpeg spells otherwise.
pub type Names = &'static [(&'static str, u8)];

#[rustfmt::skip]
pub const PRIMARIES: Names = &[
    ("bt709", 1), ("unknown", 2), ("undef", 2), ("bt470m", 4), ("bt470bg", 5), ("smpte170m", 6), ("smpte240m", 7),
    ("film", 8), ("bt2020", 9), ("smpte428", 10), ("smpte431", 11), ("smpte432", 12), ("ebu3213", 22),
];
#[rustfmt::skip]
pub const TRANSFERS: Names = &[
    ("bt709", 1), ("unknown", 2), ("undef", 2), ("bt470m", 4), ("bt470bg", 5), ("smpte170m", 6), ("smpte240m", 7),
    ("linear", 8), ("log100", 9), ("log316", 10), ("iec61966-2-4", 11), ("bt1361e", 12), ("iec61966-2-1", 13),
    ("bt2020-10", 14), ("bt2020-12", 15), ("smpte2084", PQ), ("smpte-st-2084", PQ), ("smpte428", 17),
    ("arib-std-b67", 18),
];
#[rustfmt::skip]
pub const MATRICES: Names = &[
    ("bt709", 1), ("unknown", 2), ("undef", 2), ("fcc", 4), ("bt470bg", 5), ("smpte170m", 6), ("smpte240m", 7),
    ("ycgco", 8), ("bt2020nc", 9), ("bt2020c", 10), ("smpte2085", 11), ("chroma-derived-nc", 12),
    ("chroma-derived-c", 13), ("ictcp", 14),
];
const PQ: u8 = 16;
const UNSPECIFIED: u8 = 2;

/// The sample aspect ratios of H.265 Table E.1, from aspect_ratio_idc 1.
#[rustfmt::skip]
pub const ASPECT_RATIOS: [(u32, u32); 16] = [
    (1, 1), (12, 11), (10, 11), (16, 11), (40, 33), (24, 11), (20, 11), (32, 11), (80, 33), (18, 11), (15, 11),
    (64, 33), (160, 99), (4, 3), (3, 2), (2, 1),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Range {
    #[value(aliases = ["0", "tv"])]
    Limited,
    #[value(aliases = ["1", "pc"])]
    Full,
}

/// What the samples mean. Each flag overrules the input's own tag.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Colour and HDR", about = None, long_about = None)]
pub struct ColourFlags {
    /// Colour primaries, by name or H.273 number: bt709, bt2020, smpte432, ...
    #[arg(long, value_name = "NAME", value_parser = |text: &str| code_point(PRIMARIES, text))]
    colorprim: Option<u8>,

    /// Transfer function: bt709, smpte2084 (PQ), arib-std-b67 (HLG), ...
    #[arg(long, value_name = "NAME", value_parser = |text: &str| code_point(TRANSFERS, text))]
    transfer: Option<u8>,

    /// Colour matrix: bt709, bt2020nc, smpte170m, ...
    #[arg(long, value_name = "NAME", value_parser = |text: &str| code_point(MATRICES, text))]
    colormatrix: Option<u8>,

    /// The range that the samples use; they are not rescaled
    #[arg(long)]
    range: Option<Range>,

    /// Chroma siting, 0 to 5: 0 is left, 1 is centre, 2 is top left
    #[arg(long, value_name = "N")]
    chromaloc: Option<u8>,

    /// Sample aspect ratio, or its index from 1 to 16
    #[arg(long, value_name = "W:H", value_parser = parse_aspect_ratio)]
    sar: Option<Ratio>,

    /// Mastering display, as "G(x,y)B(x,y)R(x,y)WP(x,y)L(max,min)"
    #[arg(long, value_name = "DISPLAY", value_parser = parse_mastering_display)]
    master_display: Option<MasteringDisplay>,

    /// Content light levels in cd/m²
    #[arg(long, value_name = "MAXCLL,MAXFALL", value_parser = parse_light_levels)]
    max_cll: Option<(u16, u16)>,

    /// Write content light levels even if they are unknown, and headers at every keyframe
    #[arg(long, alias = "hdr")]
    hdr10: bool,
}

impl ColourFlags {
    /// Whether a flag asks for HDR10 metadata, which x265 repeats with the headers at every keyframe.
    pub fn is_hdr10(&self) -> bool {
        self.hdr10 || self.master_display.is_some() || self.max_cll.is_some()
    }

    /// The input's tags, with each flag in the place of its own.
    pub fn overrule(&self, tags: Tags) -> Tags {
        Tags {
            sample_aspect_ratio: self.sar.or(tags.sample_aspect_ratio.map(within_16_bits)),
            full_range: self.range.map_or(tags.full_range, |range| range == Range::Full),
            chroma_location: self.chromaloc.or(tags.chroma_location),
            primaries: self.colorprim.or(tags.primaries),
            transfer: self.transfer.or(tags.transfer),
            matrix: self.colormatrix.or(tags.matrix),
        }
    }

    /// The HDR10 metadata of the flags, or else of the input, which has these `tags` of its own.
    pub fn hdr10(&self, input: &Path, tags: Tags) -> Result<Hdr10> {
        // Only a compressed file has a transfer function.
        let carries_over = tags.transfer == Some(PQ) && self.transfer.is_none_or(|transfer| transfer == PQ);
        let found = if carries_over { Hdr10::of(input).context("cannot start ffprobe")? } else { Hdr10::default() };
        let mastering_display = self.master_display.or(found.mastering_display);
        if carries_over && mastering_display.is_none() {
            log::warning(
                "HDR10 metadata is not carried over, since the input has no mastering display: give --master-display",
            );
        }
        let light_levels = self.max_cll.or(found.light_levels).or(self.hdr10.then_some((0, 0)));
        Ok(Hdr10 { mastering_display, light_levels })
    }

    /// Adds the overruled `tags`, and the HDR metadata.
    pub fn apply(&self, builder: SettingsBuilder, tags: Tags, hdr10: Hdr10) -> SettingsBuilder {
        if self.hdr10 && tags.transfer != Some(PQ) {
            log::warning("players show HDR10 only with --transfer smpte2084 --colorprim bt2020 --colormatrix bt2020nc");
        }
        let mut builder = builder
            .colour_primaries(tags.primaries.unwrap_or(UNSPECIFIED))
            .transfer_characteristics(tags.transfer.unwrap_or(UNSPECIFIED))
            .matrix_coefficients(tags.matrix.unwrap_or(UNSPECIFIED))
            .full_range(tags.full_range);
        if let Some(location) = tags.chroma_location {
            builder = builder.chroma_location(location);
        }
        if let Some(ratio) = tags.sample_aspect_ratio {
            builder = builder.sample_aspect_ratio(ratio.numerator, ratio.denominator);
        }
        if let Some(display) = hdr10.mastering_display {
            builder = builder.mastering_display(display);
        }
        if let Some((max_cll, max_fall)) = hdr10.light_levels {
            builder = builder.content_light_level(max_cll, max_fall);
        }
        builder
    }
}

/// Scalers write exact ratios with terms too large for a stream, which then gets a near one.
fn within_16_bits(ratio: Ratio) -> Ratio {
    let divisor = ratio.numerator.max(ratio.denominator).div_ceil(u16::MAX.into());
    Ratio { numerator: (ratio.numerator / divisor).max(1), denominator: (ratio.denominator / divisor).max(1) }
}

/// The code point for a name or a number.
pub fn code_point(names: Names, text: &str) -> Result<u8, String> {
    let found = names.iter().find(|(name, code)| text.eq_ignore_ascii_case(name) || text.parse() == Ok(*code));
    found.map(|(_, code)| *code).ok_or_else(|| {
        format!("expected one of {}", names.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", "))
    })
}

fn parse_aspect_ratio(text: &str) -> Result<Ratio, String> {
    let indexed = || ASPECT_RATIOS.get(text.parse::<usize>().ok()?.checked_sub(1)?).copied();
    let ratio = pair(text, &[':', '/']).or_else(indexed).and_then(|(width, height)| Ratio::new(width, height));
    ratio.ok_or_else(|| "expected WIDTH:HEIGHT, such as 4:3, or an index from 1 to 16".into())
}

fn parse_light_levels(text: &str) -> Result<(u16, u16), String> {
    pair(text, &[',']).ok_or_else(|| "expected two numbers up to 65535, such as 1000,400".into())
}

fn parse_mastering_display(text: &str) -> Result<MasteringDisplay, String> {
    let fields: Vec<_> = text.trim().split_terminator(')').map(|field| field.trim().split_once('(')).collect();
    let field = |name: &str| Some(fields.iter().flatten().find(|(label, _)| *label == name)?.1);
    let point = |name: &str| pair(field(name)?, &[',']);
    let parse = || {
        let (max, min) = pair(field("L").filter(|_| fields.len() == 5)?, &[','])?;
        Some(MasteringDisplay::new(point("G")?, point("B")?, point("R")?, point("WP")?, max, min))
    };
    parse()
        .ok_or_else(|| "expected the form G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,1)".into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::flags::values::{Size, parse_frame_rate};

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_mastering_display_is_read_exactly(g: (u16, u16), b: (u16, u16), r: (u16, u16), w: (u16, u16), l: (u32, u32)) {
            let text = format!("G{g:?}B{b:?}R{r:?}WP{w:?}L{l:?}");
            prop_assert_eq!(parse_mastering_display(&text), Ok(MasteringDisplay::new(g, b, r, w, l.0, l.1)));
        }

        #[test]
        fn what_a_parser_accepts_is_in_range(text in "[-0-9eGL().,:/x ]{0,14}|[0-9]{1,7}[.:/x][0-9]{1,7}|nan|inf|\\PC*") {
            for ratio in [parse_frame_rate(&text), parse_aspect_ratio(&text)].into_iter().flatten() {
                prop_assert!(ratio.value() > 0.0 && ratio.value().is_finite());
            }
            prop_assert!(text.parse::<Size>().ok().is_none_or(|size| (64..36_000_000).contains(&size.area())));
            prop_assert!(parse_mastering_display(&text).is_err());
        }
    }
}
