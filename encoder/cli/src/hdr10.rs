//! The HDR10 metadata of a compressed video, which the decoded frames lack, as the user's ffprobe reads it.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use hevc_me::MasteringDisplay;
use serde_json::Value;

use crate::flags::values::pair;

/// The units of H.265 D.3.28 in a chromaticity of 1, and in 1 cd/m².
const CHROMATICITY_UNITS: f64 = 50_000.0;
const LUMINANCE_UNITS: f64 = 10_000.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Hdr10 {
    pub mastering_display: Option<MasteringDisplay>,
    /// MaxCLL and MaxFALL.
    pub light_levels: Option<(u16, u16)>,
}

impl Hdr10 {
    /// What the first frame says, or else the container. Values that no stream may hold are left out.
    pub fn of(path: &Path) -> std::io::Result<Self> {
        let mut url = OsString::from("file:");
        url.push(path);
        let options = "-v quiet -select_streams V:0 -read_intervals %+#1 -show_frames -show_streams -of json";
        let output = Command::new("ffprobe").args(options.split(' ')).arg(url).output()?;
        let report: Value = serde_json::from_str(&String::from_utf8_lossy(&output.stdout)).unwrap_or_default();
        let lists = ["frames", "streams"].map(|section| report[section][0]["side_data_list"].as_array());
        let side_data = || lists.into_iter().flatten().flatten();
        Ok(Self { mastering_display: side_data().find_map(display), light_levels: side_data().find_map(light_levels) })
    }
}

fn display(data: &Value) -> Option<MasteringDisplay> {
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

fn light_levels(data: &Value) -> Option<(u16, u16)> {
    let level = |key: &str| u16::try_from(data[key].as_u64()?).ok();
    level("max_content").zip(level("max_average"))
}
