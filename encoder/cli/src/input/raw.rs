//! Works out the format of raw frames: from the flags, else from the file's name, else from its content.

use std::io::Seek;
use std::path::Path;

use anyhow::{Result, bail};

use super::content::{Content, Storage};
use super::format::{Format, Layout};
use super::name::NameHints;
use super::source::Source;
use super::{Description, Tags};
use crate::failure::Usage;
use crate::flags::InputFlags;
use crate::log;

/// Describes raw input, and says what was inferred.
pub fn describe(path: &Path, source: &mut Source, flags: &InputFlags) -> Result<Description> {
    let hints = NameHints::parse(&path.file_name().unwrap_or_default().to_string_lossy());
    let content = match &*source {
        Source::File { reader, length } => Some(Content { file: reader.get_ref(), length: *length }),
        Source::Pipe(_) => None,
    };
    let (layout, depth) = layout_and_depth(flags, &hints, content.as_ref())?;
    let stated = flags.input_res.or(hints.size).map(|size| Format { size, layout, depth });
    let is_firm = flags.input_res.is_some() || hints.size_is_exact;
    let format = match (stated, &content) {
        (Some(format), Some(content)) if is_firm => check_length(format, content)?,
        (_, Some(content)) => infer_size(stated, content, layout, depth)?,
        (Some(format), None) => format,
        (None, None) => bail!(Usage("raw frames on a pipe need --input-res WxH; or pipe Y4M instead".into())),
    };
    if let Source::File { reader, .. } = source {
        reader.rewind()?;
    }
    report(format, flags, &hints);
    Ok(Description { format, frame_rate: hints.frame_rate, interlaced: false, frames: None, tags: Tags::default() })
}

fn layout_and_depth(flags: &InputFlags, hints: &NameHints, content: Option<&Content>) -> Result<(Layout, u32)> {
    let storage = content.map(Content::storage).transpose()?;
    let by_content = (storage == Some(Storage::TopTenBits) && flags.input_depth.is_none_or(|depth| depth == 10))
        .then_some(Layout::P010);
    let layout = flags.input_csp.or(hints.layout).or(by_content).unwrap_or(Layout::I420);
    let depth = match (layout, flags.input_depth, storage) {
        (Layout::P010, None | Some(10), _) => 10,
        (Layout::P010, Some(depth), _) => bail!(Usage(format!("P010 has 10 bits, but --input-depth is {depth}"))),
        (_, Some(depth), _) | (_, None, Some(Storage::Depth(depth))) => depth,
        // A name often outlives a conversion, so the content overrules it.
        (_, None, Some(_)) => hints.depth.filter(|&depth| depth > 12).unwrap_or(8),
        (_, None, None) => hints.depth.unwrap_or(8),
    };
    Ok((layout, depth))
}

/// A length that does not fit is a wrong size, or else a truncated last frame, which reading reports when it gets there.
fn check_length(format: Format, content: &Content) -> Result<Format> {
    let (length, frame) = (content.length, format.frame_bytes());
    if length.is_multiple_of(frame) {
        return Ok(format);
    }
    let misfit = format!("its length of {length} bytes is not a whole number of {format} frames of {frame} bytes");
    if let Some(other) = content.clear_choice(&content.candidates(format.layout, format.depth))? {
        bail!("{misfit}; its content looks like --input-res {}", other.size);
    }
    if length < frame {
        bail!("{misfit}");
    }
    log::warning(format_args!("{misfit}: the size is wrong, or the last frame is truncated"));
    Ok(format)
}

/// The size that the content clearly has, or else the one that the name `implied`.
fn infer_size(implied: Option<Format>, content: &Content, layout: Layout, depth: u32) -> Result<Format> {
    let candidates = content.candidates(layout, depth);
    match (content.clear_choice(&candidates)?, implied) {
        (Some(format), _) => Ok(format),
        (None, Some(format)) => check_length(format, content),
        (None, None) if candidates.is_empty() => bail!(
            "no common picture size divides its {} bytes into {depth}-bit {layout} frames; give --input-res WxH",
            content.length
        ),
        (None, None) => {
            let sizes: Vec<_> = candidates.iter().map(|format| format.size.to_string()).collect();
            bail!("its picture size is not clear; give --input-res WxH. Candidates: {}", sizes.join(", "))
        }
    }
}

fn report(format: Format, flags: &InputFlags, hints: &NameHints) {
    let origin = |from_name: bool| if from_name { "name" } else { "content" };
    let mut inferred = Vec::new();
    if flags.input_res.is_none() {
        inferred.push(format!("{} from its {}", format.size, origin(hints.size == Some(format.size))));
    }
    if let (None, Some(rate)) = (flags.fps, hints.frame_rate) {
        inferred.push(format!("{rate} fps from its name"));
    }
    if flags.input_csp.is_none() && format.layout != Layout::I420 {
        inferred.push(format!("{} from its {}", format.layout, origin(hints.layout.is_some())));
    }
    if flags.input_depth.is_none() && format.depth != 8 && format.layout != Layout::P010 {
        inferred.push(format!("{} bits from its {}", format.depth, origin(hints.depth == Some(format.depth))));
    }
    if !inferred.is_empty() {
        log::info(format_args!("raw input: inferred {}", inferred.join(", ")));
    }
}
