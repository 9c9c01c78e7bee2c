//! Works out the format of raw frames: from the options, else from the file's name, else from its content.

use std::io::Seek;
use std::path::Path;

use anyhow::{Result, bail};

use super::content::{Content, Storage};
use super::filters::RGB_TO_BT709;
use super::format::{Format, Layout};
use super::name::{NameHints, NamedLayout};
use super::source::Source;
use super::{Description, INTO_PIPE, InputOptions};
use crate::front_end::{FrontEnd, Usage};
use crate::video::Tags;

/// Ends the errors for a file that nothing shows to be raw frames.
const OR_COMPRESSED: &str = "Or it may be compressed video, which needs ffmpeg, ffprobe and its usual extension";

/// Describes raw input, and says what was inferred.
pub fn describe(path: &Path, source: &mut Source, options: &InputOptions) -> Result<Description> {
    let hints = NameHints::parse(&path.file_name().unwrap_or_default().to_string_lossy());
    let content = match &*source {
        Source::File { reader, length } => Some(Content { file: reader.get_ref(), length: *length }),
        Source::Pipe(_) => None,
    };
    let named = named_layout(options, &hints, content.as_ref())?;
    let (layout, depth) = layout_and_depth(options, named, hints.depth, content.as_ref())?;
    let stated = options.input_res.or(hints.size).map(|size| Format { size, layout, depth });
    let front_end = options.front_end;
    let is_firm = options.input_res.is_some() || hints.size_is_exact;
    let format = match (stated, &content) {
        (Some(format), Some(content)) if is_firm => check(format, content, front_end)?,
        (_, Some(content)) => infer_size(stated, content, (layout, depth), front_end)?,
        (Some(format), None) => format,
        (None, None) => bail!(Usage(format!(
            "raw frames on a pipe need {} WxH; pipe other video as Y4M",
            front_end.option("input_res")
        ))),
    };
    if let Source::File { reader, .. } = source {
        reader.rewind()?;
    }
    report(format, options, &hints);
    let tags = Tags { full_range: hints.full_range, states_range: hints.full_range, ..Tags::default() };
    Ok(Description { format, frame_rate: hints.frame_rate, interlaced: false, frames: None, tags })
}

/// The layout that the name gives, unless the options or the content overrule it. One that is not read is an error.
fn named_layout(options: &InputOptions, hints: &NameHints, content: Option<&Content>) -> Result<Option<Layout>> {
    if let (true, Some(size), Some(content)) = (hints.layout_is_vague, options.input_res.or(hints.size), content) {
        let (_, depth) = layout_and_depth(options, None, hints.depth, Some(content))?;
        if content.confirms(&Format { size, layout: Layout::I420, depth })? {
            return Ok(None);
        }
    }
    match &hints.layout {
        Some(NamedLayout::Foreign(word)) if options.input_csp.is_none() => {
            let is_rgb = ["rgb", "bgr", "gbr", "bayer"].iter().any(|part| word.contains(part));
            let (filter, label) =
                if is_rgb { (format!(" -vf {RGB_TO_BT709}"), " --colormatrix bt709") } else { (String::new(), "") };
            let option = options.front_end.option("input_csp");
            bail!(
                "its name gives the layout {word}, which is not read. Give {option} if the name is wrong, or else \
                 convert it:\n  ffmpeg -f rawvideo -pix_fmt LAYOUT -s WxH -i INPUT{filter} -pix_fmt yuv420p {INTO_PIPE}{label}"
            )
        }
        // The content tells P010, which is 4:2:0 too, from the planar kind.
        Some(NamedLayout::Read(layout)) if *layout != Layout::I420 => Ok(Some(*layout)),
        _ => Ok(None),
    }
}

fn layout_and_depth(
    options: &InputOptions,
    named: Option<Layout>,
    named_depth: Option<u32>,
    content: Option<&Content>,
) -> Result<(Layout, u32)> {
    let storage = content.map(Content::storage).transpose()?;
    let by_content = (storage == Some(Storage::TopTenBits) && options.input_depth.is_none_or(|depth| depth == 10))
        .then_some(Layout::P010);
    let layout = options.input_csp.or(named).or(by_content).unwrap_or(Layout::I420);
    let depth = match (layout, options.input_depth, storage) {
        (Layout::P010, None | Some(10), _) => 10,
        (Layout::P010, Some(depth), _) => {
            bail!(Usage(format!("P010 has 10 bits, but {} is {depth}", options.front_end.option("input_depth"))))
        }
        (_, Some(depth), _) | (_, None, Some(Storage::Depth(depth))) => depth,
        // A name often outlives a conversion, so the content overrules it.
        (_, None, Some(_)) => named_depth.filter(|&depth| depth > 12).unwrap_or(8),
        (_, None, None) => named_depth.unwrap_or(8),
    };
    Ok((layout, depth))
}

/// Holds a stated format against the file. A truncated last frame is left for reading to report when it gets there.
fn check(format: Format, content: &Content, front_end: &dyn FrontEnd) -> Result<Format> {
    if let Some(other) = content.contradiction(format)? {
        let advice = match Layout::NAMES.iter().find(|(layout, _)| *layout == other.layout && *layout != format.layout)
        {
            Some((_, names)) => format!("{} {}", front_end.option("input_csp"), names[0]),
            None => format!("{} {}", front_end.option("input_res"), other.size),
        };
        bail!(
            "its content looks like {advice}, and not like {format}. To read it so anyway, pipe it to standard input"
        );
    }
    let (length, frame) = (content.length, format.frame_bytes());
    if length.is_multiple_of(frame) {
        return Ok(format);
    }
    let misfit = format!("its length of {length} bytes is not a whole number of {format} frames of {frame} bytes");
    if length < frame {
        bail!("{misfit}");
    }
    front_end.warning(format!("{misfit}: the size is wrong, or the last frame is truncated"));
    Ok(format)
}

/// The size that the content clearly has, or else the one that the name `implied`.
fn infer_size(
    implied: Option<Format>,
    content: &Content,
    (layout, depth): (Layout, u32),
    front_end: &dyn FrontEnd,
) -> Result<Format> {
    let (candidates, option) = (content.candidates(layout, depth), front_end.option("input_res"));
    match (content.clear_choice(&candidates)?, implied) {
        (Some(format), _) => Ok(format),
        (None, Some(format)) => check(format, content, front_end),
        (None, None) if candidates.is_empty() => bail!(
            "no common picture size divides its {} bytes into {depth}-bit {layout} frames; give {option} WxH. \
             {OR_COMPRESSED}",
            content.length
        ),
        (None, None) => {
            let sizes: Vec<_> = candidates.iter().map(|format| format.size.to_string()).collect();
            bail!("its picture size is not clear; give {option} WxH. Candidates: {}. {OR_COMPRESSED}", sizes.join(", "))
        }
    }
}

fn report(format: Format, options: &InputOptions, hints: &NameHints) {
    let origin = |from_name: bool| if from_name { "name" } else { "content" };
    let mut inferred = Vec::new();
    if options.input_res.is_none() {
        inferred.push(format!("{} from its {}", format.size, origin(hints.size == Some(format.size))));
    }
    if let (None, Some(rate)) = (options.fps, hints.frame_rate) {
        inferred.push(format!("{rate} fps from its name"));
    }
    if options.input_csp.is_none() && format.layout != Layout::I420 {
        inferred.push(format!(
            "{} from its {}",
            format.layout,
            origin(hints.layout == Some(NamedLayout::Read(format.layout)))
        ));
    }
    if options.input_depth.is_none() && format.depth != 8 && format.layout != Layout::P010 {
        inferred.push(format!("{} bits from its {}", format.depth, origin(hints.depth == Some(format.depth))));
    }
    if hints.full_range {
        inferred.push("full range from its name".into());
    }
    if !inferred.is_empty() {
        options.front_end.info(format!("raw input: inferred {}", inferred.join(", ")));
    }
}
