//! The filters by which ffmpeg turns decoded pictures into planes that Y4M can hold, with a known matrix and range.

use crate::ffmpeg::Probe;

/// Left to itself ffmpeg converts RGB by BT.601, and players then guess BT.709.
pub const RGB_TO_BT709: &str = "scale=out_color_matrix=bt709:out_range=tv";
/// ffmpeg ignores the matrix for a palette, so that first becomes one of these.
const RGB_FORMATS: &str = "rgb24|bgr24|rgba|bgra|bgr0|rgb48|gbrp|gbrp10|gbrp16";
/// What ffmpeg may deliver: it converts anything else to the nearest of these.
const DELIVERED: &str = "format=yuv420p|yuvj420p|yuv422p|yuvj422p|yuv444p|yuvj444p|gray|yuv420p10|yuv422p10|yuv444p10";
/// IEC 61966-2-1.
const SRGB_CURVE: &str = "'if(lt(val,0.0031308*maxval),12.92*val,maxval*(1.055*pow(val/maxval,1/2.4)-0.055))'";

/// What the decoded samples are.
#[derive(Clone, Copy, PartialEq)]
pub enum Samples {
    /// Or grey, in a video.
    Yuv,
    Rgb,
    /// RGB in proportion to light, which no player shows rightly.
    LinearRgb,
    /// The first of some images is grey, and later ones may be RGB.
    GreyOrRgb,
    /// Likewise, but later ones may be JPEG's YUV.
    GreyOrYuv,
}

pub fn has_format(probe: &Probe, parts: &[&str]) -> bool {
    parts.iter().any(|part| probe.video["pix_fmt"].as_str().is_some_and(|format| format.contains(part)))
}

pub fn is_grey(probe: &Probe) -> bool {
    has_format(probe, &["gray", "ya8", "ya16", "mono"])
}

impl Samples {
    pub fn of(probe: &Probe) -> Self {
        let is_grey_image = is_grey(probe) && probe.format() == "image2";
        match probe.video["codec_name"].as_str() {
            Some("exr") => Self::LinearRgb,
            _ if has_format(probe, &["rgb", "bgr", "gbr", "pal"]) => Self::Rgb,
            Some("mjpeg") if is_grey_image => Self::GreyOrYuv,
            _ if is_grey_image => Self::GreyOrRgb,
            _ => Self::Yuv,
        }
    }
}

/// The first picture settles the format of all.
pub fn to_planes(probe: &Probe) -> String {
    let conversion = match Samples::of(probe) {
        Samples::Yuv => return DELIVERED.into(),
        Samples::Rgb => format!("format={RGB_FORMATS},{RGB_TO_BT709}"),
        Samples::LinearRgb => {
            format!("format=gbrp16,lutrgb=r={SRGB_CURVE}:g={SRGB_CURVE}:b={SRGB_CURVE},{RGB_TO_BT709}")
        }
        // In the full range, grey keeps its values.
        Samples::GreyOrRgb => {
            let planes = if has_format(probe, &["le", "be"]) { "yuv420p10" } else { "yuvj420p" };
            format!(
                "format=gray|gray16|{RGB_FORMATS},scale=out_color_matrix=bt709:in_range=pc:out_range=pc,format={planes}"
            )
        }
        Samples::GreyOrYuv => "format=yuvj420p".into(),
    };
    format!("{conversion},{DELIVERED}")
}
