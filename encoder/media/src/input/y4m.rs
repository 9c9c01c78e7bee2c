//! The header lines of YUV4MPEG2. Frames are read straight into their buffers, elsewhere.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Description;
use super::format::{Format, Layout};
use crate::output::y4m::FRAME_LINE;
use crate::video::{Ratio, Size, Tags, pair};

/// How every Y4M stream starts.
pub const MAGIC: &[u8] = b"YUV4MPEG2";
const MAX_LINE: u64 = 1 << 20;

/// Reads the stream's header.
pub fn read_header(reader: &mut dyn BufRead) -> Result<Description> {
    let line = read_line(reader)?;
    ensure!(line.ends_with(b"\n"), "the Y4M header is cut short, or longer than {MAX_LINE} bytes");
    let line = String::from_utf8_lossy(&line);
    let words: Vec<&str> = line.split_ascii_whitespace().skip(1).collect();
    let tag = |name: &str| words.iter().rev().find_map(|word| word.strip_prefix(name));
    let side = |name: &str| {
        let text = tag(name).with_context(|| format!("the Y4M header has no {name} tag"))?;
        text.parse::<u32>().map_err(|_| bad_tag(name, text))
    };
    let ratio = |name: &str| {
        let Some(text) = tag(name) else { return Ok(None) };
        pair(text, &[':']).map(|(numerator, denominator)| Ratio::new(numerator, denominator)).ok_or(bad_tag(name, text))
    };
    let size = Size::new(side("W")?, side("H")?).map_err(anyhow::Error::msg)?;
    let colour_space = tag("C").or(tag("XYSCSS=")).unwrap_or("420").to_ascii_lowercase();
    let (layout, depth) = layout_and_depth(&colour_space).ok_or(bad_tag("C", &colour_space))?;
    let tags = Tags {
        sample_aspect_ratio: ratio("A")?,
        full_range: tag("XCOLORRANGE=").is_some_and(|range| range.eq_ignore_ascii_case("full")),
        states_range: tag("XCOLORRANGE=").is_some(),
        chroma_location: chroma_location(&colour_space),
        ..Tags::default()
    };
    Ok(Description {
        format: Format { size, layout, depth },
        frame_rate: ratio("F")?,
        interlaced: matches!(tag("I"), Some("t" | "b" | "m")),
        frames: tag("XLENGTH=").and_then(|count| count.parse().ok()),
        tags,
    })
}

/// Reads the line before a frame's samples. Returns false at the end of the stream.
pub fn read_frame_line(reader: &mut dyn BufRead) -> Result<bool> {
    let line = read_line(reader)?;
    match line.strip_prefix(b"FRAME") {
        Some([b'\n'] | [b' ' | b'\r', .., b'\n']) => Ok(true),
        _ if line.trim_ascii().is_empty() && reader.fill_buf()?.is_empty() => Ok(false),
        Some([b' ', ..]) if reader.fill_buf()?.is_empty() => bail!("it is truncated in its FRAME line"),
        _ if FRAME_LINE.starts_with(&line) => bail!("it is truncated in its FRAME line"),
        _ => bail!("it does not start with FRAME: the stream is damaged, or its header gives the wrong size"),
    }
}

fn read_line(reader: &mut dyn BufRead) -> Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(MAX_LINE).read_until(b'\n', &mut line)?;
    Ok(line)
}

fn bad_tag(name: &str, text: &str) -> anyhow::Error {
    let shown: String = text.chars().take(40).flat_map(char::escape_debug).collect();
    anyhow!("the Y4M header's tag {name}{shown} is not understood")
}

fn layout_and_depth(colour_space: &str) -> Option<(Layout, u32)> {
    let prefixes = [
        ("420", Layout::I420),
        ("411", Layout::I411),
        ("422", Layout::I422),
        ("444alpha", Layout::I444Alpha),
        ("444", Layout::I444),
        ("mono", Layout::I400),
    ];
    let (rest, layout) =
        prefixes.iter().find_map(|(name, layout)| Some((colour_space.strip_prefix(name)?, *layout)))?;
    let depth = match rest {
        "" | "jpeg" | "mpeg2" | "paldv" => 8,
        _ => rest.strip_prefix('p').unwrap_or(rest).parse().ok()?,
    };
    (8..=16).contains(&depth).then_some((layout, depth))
}

/// chroma_sample_loc_type. MPEG-2's siting is what a stream means when it says nothing.
fn chroma_location(colour_space: &str) -> Option<u8> {
    match colour_space {
        "420jpeg" => Some(1),
        "420paldv" => Some(2),
        _ => None,
    }
}
