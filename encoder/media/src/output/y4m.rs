//! Uncompressed frames, as raw and Y4M files hold them.

use hevc_me::Frame;

use crate::video::Video;

/// What comes before each frame of a Y4M file.
pub const FRAME_LINE: &[u8] = b"FRAME\n";

/// The samples of a frame.
pub fn raw_bytes(frame: &Frame) -> &[u8] {
    frame.as_i420().or(frame.as_i420_10().map(bytemuck::cast_slice)).unwrap_or_default()
}

/// The first line of a Y4M file.
pub fn header(Video { size, depth, frame_rate: rate, tags, .. }: Video) -> String {
    let shape = tags.sample_aspect_ratio.map_or((0, 0), |ratio| (ratio.numerator, ratio.denominator));
    let colour_space = match (depth, tags.chroma_location) {
        (8, Some(1)) => "420jpeg",
        (8, Some(2)) => "420paldv",
        (8, _) => "420mpeg2",
        _ => "420p10",
    };
    let range = if tags.full_range { "FULL" } else { "LIMITED" };
    format!(
        "YUV4MPEG2 W{} H{} F{}:{} Ip A{}:{} C{colour_space} XCOLORRANGE={range}\n",
        size.width, size.height, rate.numerator, rate.denominator, shape.0, shape.1
    )
}
