//! The flags that say what the samples mean, in x265's syntax: colour, sample shape and HDR metadata.

use hevc_me::{MasteringDisplay, SettingsBuilder};
use hevc_me_media::colour::{ASPECT_RATIOS, MATRICES, Names, PQ, PRIMARIES, TRANSFERS, code_point};
use hevc_me_media::{Ratio, Tags, pair};

use super::values::named;
use crate::log;

const UNSPECIFIED: u8 = 2;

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
    #[arg(long, value_parser = named(&[(false, &["limited", "0", "tv"]), (true, &["full", "1", "pc"])]))]
    range: Option<bool>,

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
        let carries_over = self.transfer.is_none() || self.transfer == tags.transfer;
        let mastering_display = self.master_display.or(tags.mastering_display.filter(|_| carries_over));
        Tags {
            sample_aspect_ratio: self.sar.or(tags.sample_aspect_ratio.map(within_16_bits)),
            full_range: self.range.unwrap_or(tags.full_range),
            chroma_location: self.chromaloc.or(tags.chroma_location),
            primaries: self.colorprim.or(tags.primaries),
            transfer: self.transfer.or(tags.transfer),
            matrix: self.colormatrix.or(tags.matrix),
            mastering_display,
            light_levels: self.max_cll.or(tags.light_levels.filter(|_| carries_over)).or(self.hdr10.then_some((0, 0))),
            ..tags
        }
    }

    /// What a stream with the overruled `tags` signals, and where each part of that comes from.
    pub fn describe(&self, tags: Tags) -> String {
        const INPUT: &str = "from the input";
        let converted = if tags.is_from_rgb { "from the conversion of RGB" } else { INPUT };
        let part = |what: String, flag: Option<&str>, origin: &str| match flag {
            Some(flag) => format!("{what} (from --{flag})"),
            None => format!("{what} ({origin})"),
        };
        let code = |kind: &str, names: Names, code: Option<u8>, flag: Option<&str>, origin| {
            let name = names.iter().find(|(_, other)| Some(*other) == code && *other != UNSPECIFIED);
            name.map_or(format!("{kind} unspecified"), |(name, _)| part(format!("{kind} {name}"), flag, origin))
        };
        let range = format!("{} range", if tags.full_range { "full" } else { "limited" });
        let mut parts = vec![
            code("primaries", PRIMARIES, tags.primaries, self.colorprim.and(Some("colorprim")), INPUT),
            code("transfer", TRANSFERS, tags.transfer, self.transfer.and(Some("transfer")), INPUT),
            code("matrix", MATRICES, tags.matrix, self.colormatrix.and(Some("colormatrix")), converted),
            part(
                range,
                self.range.and(Some("range")),
                if tags.states_range || tags.is_from_rgb { converted } else { "assumed" },
            ),
        ];
        let siting =
            |location| part(format!("chroma location {location}"), self.chromaloc.and(Some("chromaloc")), INPUT);
        parts.extend(tags.chroma_location.map(siting));
        match tags.mastering_display {
            Some(_) => {
                parts.push(part("mastering display".into(), self.master_display.and(Some("master-display")), INPUT))
            }
            None if tags.transfer == Some(PQ) => parts.push("no mastering display (see --master-display)".into()),
            None => {}
        }
        let flag =
            self.max_cll.and(Some("max-cll")).or((self.hdr10 && tags.light_levels == Some((0, 0))).then_some("hdr10"));
        parts.extend(tags.light_levels.map(|(peak, mean)| part(format!("light levels {peak},{mean}"), flag, INPUT)));
        format!("colour: {}", parts.join(", "))
    }

    /// Adds the overruled `tags`.
    pub fn apply(&self, builder: SettingsBuilder, tags: Tags) -> SettingsBuilder {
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
        if let Some(display) = tags.mastering_display {
            builder = builder.mastering_display(display);
        }
        if let Some((max_cll, max_fall)) = tags.light_levels {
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
    use hevc_me_media::{Size, parse_frame_rate};
    use proptest::prelude::*;

    use super::*;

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
