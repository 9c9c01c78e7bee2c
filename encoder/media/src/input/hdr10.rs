//! HDR10 metadata, from an entry of ffprobe's side data.

use hevc_me::MasteringDisplay;
use serde_json::Value;

use crate::video::pair;

/// The units of H.265 D.3.28 in a chromaticity of 1, and in 1 cd/m².
const CHROMATICITY_UNITS: f64 = 50_000.0;
const LUMINANCE_UNITS: f64 = 10_000.0;

/// Values that no stream may hold give `None`.
pub fn mastering_display(data: &Value) -> Option<MasteringDisplay> {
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
pub fn light_levels(data: &Value) -> Option<(u16, u16)> {
    let level = |key: &str| u16::try_from(data[key].as_u64()?).ok();
    level("max_content").zip(level("max_average"))
}
