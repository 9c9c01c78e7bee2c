//! What the user's ffprobe says of a file, and how ffmpeg is told to open it.

use std::ffi::OsString;
use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{Description, Layout, hdr10};
use crate::colour::{MATRICES, Names, PQ, PRIMARIES, TRANSFERS, code_point};
use crate::video::{Tags, pair};

/// ffprobe's names for H.265 Figure E.1.
const CHROMA_LOCATIONS: Names =
    &[("left", 0), ("center", CENTRE), ("topleft", 2), ("top", 3), ("bottomleft", 4), ("bottom", 5)];
const CENTRE: u8 = 1;
const BT709: u8 = 1;
/// The score of a format that is known by its extension. Raw frames can earn a lower one by chance.
const CONVINCING_SCORE: u64 = 50;
/// ffprobe finds video in text and in lists of other files too.
const NOT_VIDEO_FILES: [&str; 7] = ["tty", "bin", "adf", "idf", "hls", "dash", "concat"];
/// The formats whose header gives the video's length. Of others ffprobe measures what is there, or guesses.
const STATING_LENGTH: [&str; 7] = ["mov", "avi", "matroska", "flv", "ivf", "mxf", "rm"];

/// A file's first video stream, cover art aside, and its container. Both are null if ffprobe could not open it.
pub struct Probe {
    /// The options that name the file to ffprobe and to ffmpeg.
    pub input: Vec<OsString>,
    stream: Value,
    container: Value,
}

impl Probe {
    pub fn of(path: &Path) -> Result<Self> {
        // Without its protocol, a name with a colon or a leading dash would be read as another, or as an option.
        let mut url = OsString::from("file:");
        url.push(path);
        let named = |options: &[&str]| {
            Self::run(options.iter().map(OsString::from).chain(["-i".into(), url.clone()]).collect(), Stdio::null())
        };
        let probe = named(&[])?;
        if !url.as_encoded_bytes().contains(&b'%') || !matches!(probe.format(), "image2" | "") {
            return Ok(probe);
        }
        // The name was taken for the pattern of a series of stills, before the content was looked at.
        match Self::run(vec!["pipe:0".into()], File::open(path)?.into())?.format() {
            animation @ ("gif" | "apng") => named(&["-f", animation]),
            _ => named(&["-pattern_type", "none"]).map(|still| if still.format() == "image2" { still } else { probe }),
        }
    }

    fn run(input: Vec<OsString>, stdin: Stdio) -> Result<Self> {
        let report = ffprobe(&["-show_streams", "-show_format"], &input, stdin)?;
        Ok(Self { input, stream: report["streams"][0].clone(), container: report["format"].clone() })
    }

    /// ffmpeg's first name for the container.
    pub fn format(&self) -> &str {
        self.container["format_name"].as_str().and_then(|names| names.split(',').next()).unwrap_or_default()
    }

    /// Whether the file opens, but has only sound or the like.
    pub fn lacks_video(&self) -> bool {
        self.stream.is_null() && !self.container.is_null()
    }

    /// Whether a file that could be raw frames is compressed video instead.
    pub fn is_convincing(&self) -> bool {
        self.container["probe_score"].as_u64() >= Some(CONVINCING_SCORE)
            && self.stream["width"].as_u64() > Some(0)
            && !NOT_VIDEO_FILES.contains(&self.format())
    }

    pub fn is_rgb(&self) -> bool {
        let format = self.stream["pix_fmt"].as_str().unwrap_or_default();
        ["rgb", "bgr", "gbr", "pal"].iter().any(|part| format.contains(part))
    }

    /// Adds what Y4M cannot carry: the colour description, HDR10 metadata and the length.
    pub fn complete(&self, description: &mut Description) -> Result<()> {
        let code = |key: &str, names| code_point(names, self.stream[key].as_str()?).ok();
        let tags = &mut description.tags;
        tags.primaries = code("color_primaries", PRIMARIES);
        tags.transfer = code("color_transfer", TRANSFERS);
        tags.matrix = if self.is_rgb() { Some(BT709) } else { code("color_space", MATRICES) };
        // ffmpeg's Y4M says "centre" when it does not know. The conversion of 4:2:2 leaves the columns where they are.
        tags.chroma_location = code("chroma_location", CHROMA_LOCATIONS).filter(|&location| {
            description.format.layout == Layout::I420 || (description.format.layout, location) == (Layout::I422, CENTRE)
        });
        // Frames are repeated or dropped to make the rate constant, so the duration says more than their number does.
        let length = number(&self.stream["duration"]).zip(description.frame_rate);
        description.frames = length.map(|(seconds, rate)| (seconds * rate.value()).round() as u64);
        if tags.transfer == Some(PQ) { self.add_hdr10(tags) } else { Ok(()) }
    }

    /// What the first frame says, or else the container. It takes a run of its own, since that frame must be decoded.
    fn add_hdr10(&self, tags: &mut Tags) -> Result<()> {
        let report = ffprobe(&["-read_intervals", "%+#1", "-show_frames"], &self.input, Stdio::null())?;
        let lists = [&report["frames"][0], &self.stream].map(|section| section["side_data_list"].as_array());
        let side_data = || lists.into_iter().flatten().flatten();
        tags.mastering_display = side_data().find_map(hdr10::mastering_display);
        tags.light_levels = side_data().find_map(hdr10::light_levels);
        Ok(())
    }

    /// The video's length in seconds, if the file states it apart from that of its other streams.
    pub fn stated_seconds(&self) -> Option<f64> {
        let (stream, start) = (&self.stream, number(&self.stream["start_time"]).unwrap_or(0.0));
        match self.format() {
            // ffprobe shortens the duration of a truncated AVI. One that was written to a pipe counts 2^30 frames.
            "avi" => {
                let (numerator, denominator) = pair::<f64>(stream["time_base"].as_str()?, &['/'])?;
                Some(number(&stream["nb_frames"]).filter(|&count| count < 1e9)? * numerator / denominator)
            }
            format if STATING_LENGTH.contains(&format) => number(&stream["duration"]).or_else(|| {
                let whole = || number(&self.container["duration"]).filter(|_| self.container["nb_streams"] == 1);
                Some(number(&stream["tags"]["DURATION"]).or_else(whole)? - start)
            }),
            _ => None,
        }
    }
}

/// The `sections` of ffprobe's report on the first video stream, or null if it gives none.
fn ffprobe(sections: &[&str], input: &[OsString], stdin: Stdio) -> Result<Value> {
    let mut command = Command::new("ffprobe");
    command.args(["-v", "quiet", "-select_streams", "V:0", "-of", "json"]).args(sections).args(input);
    let output = spawn(command.stdin(stdin).stderr(Stdio::null()))?.wait_with_output()?;
    Ok(serde_json::from_str(&String::from_utf8_lossy(&output.stdout)).unwrap_or_default())
}

/// A number as ffprobe writes it, or the seconds of `HH:MM:SS.FFF`.
fn number(text: &Value) -> Option<f64> {
    text.as_str()?.split(':').try_fold(0.0, |sum, part| Some(60.0 * sum + part.parse::<f64>().ok()?))
}

/// Starts ffprobe or ffmpeg with its stdout piped.
pub fn spawn(command: &mut Command) -> Result<Child> {
    let program = command.get_program().display().to_string();
    match command.stdout(Stdio::piped()).spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(
            "it is compressed video, which needs ffmpeg and ffprobe, and {program} is missing: \
             install ffmpeg, which comes with both, or put them on the PATH"
        ),
        child => child.with_context(|| format!("cannot start {program}")),
    }
}
