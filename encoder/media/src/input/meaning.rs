//! What ffprobe says that a compressed video's samples mean: colour, HDR10, and what an encode cannot keep.

use anyhow::{Result, ensure};
use hevc_me::MasteringDisplay;
use serde_json::Value;

use super::filters::{Samples, has_format, is_grey};
use super::{Description, Layout};
use crate::colour::{MATRICES, Names, PRIMARIES, TRANSFERS, code_point};
use crate::ffmpeg::{Probe, tag};
use crate::video::pair;

/// ffprobe's names for H.265 Figure E.1.
const CHROMA_LOCATIONS: Names =
    &[("left", 0), ("center", CENTRE), ("topleft", 2), ("top", 3), ("bottomleft", 4), ("bottom", 5)];
const CENTRE: u8 = 1;
const BT709: u8 = 1;
const SRGB: u8 = 13;
pub const ALPHA: &str = "the alpha channel (transparency)";
const CAPTIONS: &str = "the closed captions in the video";
/// A part of ffprobe's name for some side data, and the user's name for it.
const LOST_SIDE_DATA: [(&str, &str); 7] = [
    ("DOVI", "Dolby Vision metadata"),
    ("Dolby Vision", "Dolby Vision metadata"),
    ("2094-40", "HDR10+ metadata"),
    ("Vivid", "HDR Vivid metadata"),
    ("Closed Captions", CAPTIONS),
    ("Stereo 3D", "the 3D (stereo) layout"),
    ("Spherical", "the 360-degree (spherical) projection"),
];
/// The units of H.265 D.3.28 in a chromaticity of 1, and in 1 cd/m².
const CHROMATICITY_UNITS: f64 = 50_000.0;
const LUMINANCE_UNITS: f64 = 10_000.0;

/// Whether decoded pictures can be transparent. Of numbered images, the first says nothing of the rest.
pub fn has_alpha(probe: &Probe) -> bool {
    (probe.format() == "image2" && probe.video["codec_name"] != "mjpeg")
        || has_format(probe, &["rgba", "bgra", "argb", "abgr", "gbrap", "yuva", "ayuv", "ya8", "ya16", "pal8"])
}

/// Adds the tags that Y4M cannot carry.
pub fn complete_tags(probe: &Probe, side_data: &[Value], description: &mut Description) {
    let code = |key: &str, names| code_point(names, probe.video[key].as_str()?).ok();
    let (tags, samples) = (&mut description.tags, Samples::of(probe));
    tags.is_from_rgb = matches!(samples, Samples::Rgb | Samples::LinearRgb);
    tags.primaries = code("color_primaries", PRIMARIES);
    tags.transfer = if samples == Samples::LinearRgb { Some(SRGB) } else { code("color_transfer", TRANSFERS) };
    tags.matrix =
        if matches!(samples, Samples::Yuv | Samples::GreyOrYuv) { code("color_space", MATRICES) } else { Some(BT709) };
    // Grey that states no range has the full one, as ffmpeg shows it.
    tags.full_range |=
        is_grey(probe) && description.format.layout == Layout::I400 && probe.video["color_range"] != "tv";
    tags.states_range = tags.full_range || probe.video["color_range"] == "tv";
    // ffmpeg's Y4M says "centre" when it does not know. The conversion of 4:2:2 leaves the columns where they are.
    tags.chroma_location = code("chroma_location", CHROMA_LOCATIONS).filter(|&location| {
        description.format.layout == Layout::I420 || (description.format.layout, location) == (Layout::I422, CENTRE)
    });
    tags.mastering_display = side_data.iter().find_map(mastering_display);
    tags.light_levels = side_data.iter().find_map(light_levels);
}

/// What the pictures have that an encode leaves out. It is an error if they would be wrong without it.
pub fn losses(probe: &Probe, side_data: &[Value]) -> Result<Vec<&'static str>> {
    ensure!(
        !side_data.iter().any(|data| data["dv_profile"] == 5),
        "it is Dolby Vision profile 5, whose colours are wrong without the metadata that hevc-me cannot carry"
    );
    let kinds =
        || side_data.iter().filter(|data| data["type"] != "2D").filter_map(|data| data["side_data_type"].as_str());
    let found = LOST_SIDE_DATA.into_iter().filter(|(part, _)| kinds().any(|kind| kind.contains(part)));
    let mut losses: Vec<_> = found.map(|(_, name)| name).collect();
    losses.extend((probe.video["closed_captions"] == 1).then_some(CAPTIONS));
    // WebM keeps it beside the pictures, where ffmpeg's own decoder does not look.
    losses.extend((tag(&probe.video, "alpha_mode") == Some("1") && !has_alpha(probe)).then_some(ALPHA));
    losses.sort_unstable();
    losses.dedup();
    Ok(losses)
}

/// Values that no stream may hold give `None`.
fn mastering_display(data: &Value) -> Option<MasteringDisplay> {
    let value = |key: &str| pair::<f64>(data[key].as_str()?, &['/']).map(|(above, below)| above / below);
    let coordinate = |key: String| value(&key).filter(|value| (0.0..=1.0).contains(value));
    let point = |name| {
        let [x, y] =
            ["x", "y"].map(|axis| Some((coordinate(format!("{name}_{axis}"))? * CHROMATICITY_UNITS).round() as u16));
        x.zip(y)
    };
    let luminance = |key| Some((value(key)? * LUMINANCE_UNITS).round() as u32);
    let (max, min) = luminance("max_luminance").zip(luminance("min_luminance")).filter(|(max, min)| min <= max)?;
    Some(MasteringDisplay::new(point("green")?, point("blue")?, point("red")?, point("white_point")?, max, min))
}

/// MaxCLL and MaxFALL.
fn light_levels(data: &Value) -> Option<(u16, u16)> {
    let level = |key: &str| u16::try_from(data[key].as_u64()?).ok();
    level("max_content").zip(level("max_average"))
}
