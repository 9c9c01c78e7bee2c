//! What ffprobe says of a file, and how ffmpeg is told to open it.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;
use serde_json::Value;

use super::{is_described, spawn, url};
use crate::video::{Ratio, pair};

/// The score of a format that is known by its extension. Raw frames can earn a lower one by chance.
const CONVINCING_SCORE: u64 = 50;
/// ffprobe finds video in text and in lists of other files too.
const NOT_VIDEO_FILES: [&str; 7] = ["tty", "bin", "adf", "idf", "hls", "dash", "concat"];
/// The formats whose header gives the video's length. Of others ffprobe measures what is there, or guesses.
const STATING_LENGTH: [&str; 7] = ["mov", "avi", "matroska", "flv", "ivf", "mxf", "rm"];
/// The formats that are joined end to end, and so have clocks that jump.
const JUMPING: [&str; 4] = ["mpegts", "mpeg", "hls", "ogg"];
/// ffmpeg's own [`Probe::least_jump`].
const USUAL_JUMP: f64 = 10.0;
/// The codecs that are seldom more than a poster.
const STILL_CODECS: [&str; 4] = ["mjpeg", "png", "bmp", "webp"];

/// A file's streams and its container. All is null if ffprobe could not open it.
#[derive(Clone)]
pub struct Probe {
    /// The options that name the file to ffprobe and to ffmpeg.
    pub(super) input: Vec<OsString>,
    /// The stream that is encoded.
    pub video: Value,
    pub streams: Vec<Value>,
    pub container: Value,
    /// In seconds.
    pub chapters: Vec<Range<f64>>,
    /// The option that says how frames are timed. ffmpeg 5.1 has renamed it, and later versions lack the old name.
    pub timing_option: &'static str,
    /// The seconds from which ffmpeg takes a step forward for a jump of the clock.
    pub least_jump: f64,
    /// If only a part of the file is encoded, a time after its start by which that part has surely ended.
    pub wanted_seconds: Option<f64>,
}

/// A packet, in ticks of its stream.
pub struct Packet {
    pub stream: u64,
    pub pts: Option<i64>,
    pub dts: Option<i64>,
    pub duration: Option<i64>,
    /// Whether an edit list hides it.
    pub is_hidden: bool,
}

impl Probe {
    pub fn of(path: &Path) -> Result<Self> {
        let url = url(path);
        let named = |options: &[&str]| Self::with_options(options, url.clone());
        let probe = named(&[])?;
        if !url.as_encoded_bytes().contains(&b'%') || !matches!(probe.format(), "image2" | "") {
            return probe.with_late_video();
        }
        // The name was taken for the pattern of a series of stills, before the content was looked at.
        match Self::run(vec!["pipe:0".into()], File::open(path)?.into())?.format() {
            animation @ ("gif" | "apng") => named(&["-f", animation]),
            _ => named(&["-pattern_type", "none"]).map(|still| if still.format() == "image2" { still } else { probe }),
        }
    }

    /// `options` say how to open `url`.
    pub fn with_options(options: &[&str], url: OsString) -> Result<Self> {
        Self::run(options.iter().map(OsString::from).chain(["-i".into(), url]).collect(), Stdio::null())
    }

    pub(super) fn run(input: Vec<OsString>, stdin: Stdio) -> Result<Self> {
        let mut report = json(
            ffprobe(&["-show_streams", "-show_format", "-show_chapters", "-show_library_versions"], &input)
                .stdin(stdin),
        )?;
        let streams = report["streams"].as_array().cloned().unwrap_or_default();
        let libraries = report["library_versions"].as_array().into_iter().flatten();
        let mut formats = libraries.filter(|library| library["name"] == "libavformat");
        let is_before_5_1 =
            formats.any(|library| (library["major"].as_u64(), library["minor"].as_u64()) < (Some(59), Some(27)));
        let span = |chapter: &Value| {
            number(&chapter["start_time"]).unwrap_or(0.0)..number(&chapter["end_time"]).unwrap_or(0.0)
        };
        let mut probe = Self {
            input,
            video: Value::Null,
            streams,
            chapters: report["chapters"].as_array().into_iter().flatten().map(span).collect(),
            timing_option: if is_before_5_1 { "-vsync" } else { "-fps_mode" },
            least_jump: USUAL_JUMP,
            wanted_seconds: None,
            container: report.get_mut("format").map(Value::take).unwrap_or_default(),
        };
        let videos = probe.streams.iter().filter(|stream| stream["codec_type"] == "video" && !is_cover(stream));
        probe.video = videos.min_by_key(|stream| Reverse(probe.rank(stream))).cloned().unwrap_or_default();
        Ok(probe)
    }

    /// The film comes before a poster, and then what a player would show.
    fn rank(&self, stream: &Value) -> (bool, bool, bool, u64) {
        let seconds = number(&stream["duration"]).or_else(|| seconds(tag(stream, "duration")?));
        let frames = seconds.zip(ratio(&stream["avg_frame_rate"])).map(|(seconds, rate)| seconds * rate.value());
        let is_moving = number(&stream["nb_frames"]).or(frames).is_none_or(|frames| frames > 1.5);
        let is_film_codec = !STILL_CODECS.iter().any(|codec| stream["codec_name"] == *codec);
        let height = stream["height"].as_u64().unwrap_or(0);
        // A playlist's streams are one film at several sizes.
        (
            is_moving,
            stream["disposition"]["default"] == 1,
            is_film_codec,
            if self.format() == "hls" { height } else { height.min(1) },
        )
    }

    /// ffmpeg's first name for the container.
    pub fn format(&self) -> &str {
        self.container["format_name"].as_str().and_then(|names| names.split(',').next()).unwrap_or_default()
    }

    /// Whether the file opens, but has only sound or the like.
    pub fn lacks_video(&self) -> bool {
        self.video.is_null() && !self.container.is_null()
    }

    fn sounds(&self) -> impl Iterator<Item = &Value> {
        self.streams.iter().filter(|stream| stream["codec_type"] == "audio")
    }

    pub fn has_sound(&self) -> bool {
        self.sounds().next().is_some()
    }

    /// Whether a file that could be raw frames is compressed video instead.
    pub fn is_convincing(&self) -> bool {
        self.container["probe_score"].as_u64() >= Some(CONVINCING_SCORE)
            && self.video["width"].as_u64() > Some(0)
            && !NOT_VIDEO_FILES.contains(&self.format())
    }

    /// The video stream, as ffmpeg's options name it within an input.
    pub fn video_specifier(&self) -> String {
        self.video["index"].as_u64().map_or("V:0".into(), |index| index.to_string())
    }

    /// The seconds in a tick of the video's timestamps.
    pub fn time_base(&self) -> Option<Ratio> {
        ratio(&self.video["time_base"])
    }

    /// The seconds in a tick of a packet's times.
    pub fn tick_of(&self, packet: &Packet) -> Option<f64> {
        ratio(&self.streams.get(packet.stream as usize)?["time_base"]).map(Ratio::value)
    }

    /// The frame rate that the container gives as the mean.
    pub fn average_rate(&self) -> Option<Ratio> {
        ratio(&self.video["avg_frame_rate"])
    }

    /// Whether its clock may jump. ffmpeg then mends the times, and counts them from the file's start.
    pub fn may_jump(&self) -> bool {
        JUMPING.contains(&self.format())
    }

    /// Adds the file as an input of ffmpeg, with so many seconds taken from its times.
    pub fn add_input(&self, command: &mut Command, shift: f64) {
        // With no offset at all, some versions count a jumping clock from another start.
        let microseconds = match (-1e6 * shift).round() as i64 {
            0 if self.may_jump() => 1,
            microseconds => microseconds,
        };
        match self.may_jump() {
            true => command.arg("-dts_delta_threshold").arg(self.least_jump.to_string()),
            false => command.arg("-copyts"),
        };
        command.arg("-itsoffset").arg(format!("{microseconds}us")).args(&self.input);
    }

    /// How ffmpeg mends a clock depends on the streams that it reads. So each run on such a file has an output, which
    /// this adds, that takes them all from input number `input`, for `length` seconds.
    pub fn add_clock_output(&self, command: &mut Command, input: usize, length: Option<f64>) {
        if self.may_jump() {
            for stream in self.sounds().chain([&self.video]).filter(|stream| is_described(stream)) {
                command.arg("-map").arg(format!("{input}:{}", stream["index"]));
            }
            command.args(length.iter().flat_map(|length| ["-t".into(), format!("{length:.6}")]));
            command.args(["-c", "copy", "-f", "null", "-"]);
        }
    }

    /// The seconds that [`Self::add_input`] takes from the file's times when it is given no shift.
    pub fn origin(&self) -> f64 {
        number(&self.container["start_time"]).filter(|_| self.may_jump()).unwrap_or(0.0)
    }

    /// When a stream starts, on the clock of [`Self::add_input`].
    pub fn start_of(&self, stream: &Value) -> Option<f64> {
        Some(number(&stream["start_time"])? - self.origin())
    }

    /// The side data of the first frame, and then the stream's. It takes a run of its own, since that frame must be decoded.
    pub fn side_data(&self) -> Result<Vec<Value>> {
        let has_messages =
            ["h264", "hevc", "av1", "vp9", "mpeg2video"].iter().any(|codec| self.video["codec_name"] == *codec);
        let mut report = Value::Null;
        if has_messages || self.video["color_transfer"] == "smpte2084" {
            let sections = ["-select_streams", &self.video_specifier(), "-read_intervals", "%+#1", "-show_frames"];
            report = json(&mut ffprobe(&sections, &self.input))?;
        }
        let lists = [&report["frames"][0], &self.video].map(|section| section["side_data_list"].as_array());
        Ok(lists.into_iter().flatten().flatten().cloned().collect())
    }

    /// Hands over the packets of some streams, or the first so many, without decoding them.
    pub fn read_packets(&self, streams: &str, most: Option<usize>, take: impl FnMut(Packet)) -> Result<()> {
        self.read_interval(streams, most.map(|count| format!("%+#{count}")), take)
    }

    /// Each subtitle's stream and its seconds on screen, at least as far as the time `until`.
    pub fn cues(&self, until: Option<f64>) -> Result<Vec<(u64, Range<f64>)>> {
        let mut cues = Vec::new();
        self.read_interval("s", until.map(|seconds| format!("%{seconds:.6}")), |packet| {
            if let Some((pts, tick)) = packet.pts.zip(self.tick_of(&packet)) {
                let start = pts as f64 * tick;
                cues.push((packet.stream, start..start + packet.duration.unwrap_or(0) as f64 * tick));
            }
        })?;
        Ok(cues)
    }

    /// An empty `streams` stands for all.
    fn read_interval(&self, streams: &str, interval: Option<String>, mut take: impl FnMut(Packet)) -> Result<()> {
        let entries = ["-select_streams", streams, "-show_entries", "packet=stream_index,pts,dts,duration,flags"];
        let mut command = ffprobe(&entries, &self.input);
        command.args(interval.iter().flat_map(|interval| ["-read_intervals", interval]));
        let mut child = spawn(command.args(["-of", "compact"]))?;
        for line in BufReader::new(child.stdout.take().expect("stdout is piped")).lines().map_while(Result::ok) {
            let field = |name| line.split('|').find_map(|field| field.strip_prefix(name));
            let ticks = |name| field(name)?.parse().ok();
            if let Some(stream) = field("stream_index=").and_then(|index| index.parse().ok()) {
                let is_hidden = field("flags=").is_some_and(|flags| flags.contains('D'));
                take(Packet {
                    stream,
                    pts: ticks("pts="),
                    dts: ticks("dts="),
                    duration: ticks("duration="),
                    is_hidden,
                });
            }
        }
        Ok(child.wait().map(drop)?)
    }

    /// The video's length in seconds, if the file states it apart from that of its other streams.
    pub fn stated_seconds(&self) -> Option<f64> {
        let (stream, start) = (&self.video, number(&self.video["start_time"]).unwrap_or(0.0));
        match self.format() {
            // ffprobe shortens the duration of a truncated AVI. One that was written to a pipe counts 2^30 frames.
            "avi" => Some(number(&stream["nb_frames"]).filter(|&count| count < 1e9)? * self.time_base()?.value()),
            format if STATING_LENGTH.contains(&format) => number(&stream["duration"]).or_else(|| {
                let whole = || number(&self.container["duration"]).filter(|_| self.container["nb_streams"] == 1);
                Some(number(&stream["tags"]["DURATION"]).or_else(whole)? - start)
            }),
            _ => None,
        }
    }
}

fn ffprobe(sections: &[&str], input: &[OsString]) -> Command {
    let mut command = Command::new("ffprobe");
    command.args(["-v", "quiet"]).args(sections).args(input).stdin(Stdio::null()).stderr(Stdio::null());
    // Ctrl-C must not turn its report into an empty one.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command
}

/// ffprobe's report, or null if it gives none.
fn json(command: &mut Command) -> Result<Value> {
    let output = spawn(command.args(["-of", "json"]))?.wait_with_output()?;
    Ok(serde_json::from_str(&String::from_utf8_lossy(&output.stdout)).unwrap_or_default())
}

/// Whether a stream is a picture that stands for the file.
pub fn is_cover(stream: &Value) -> bool {
    stream["disposition"]["attached_pic"] == 1
}

/// A tag of a stream or a container. Formats differ in the case of their names.
pub fn tag<'a>(section: &'a Value, name: &str) -> Option<&'a str> {
    section["tags"].as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?.1.as_str()
}

/// A number as ffprobe writes it.
pub fn number(text: &Value) -> Option<f64> {
    seconds(text.as_str()?)
}

/// A number, or the seconds of `HH:MM:SS.FFF`.
fn seconds(text: &str) -> Option<f64> {
    text.split(':')
        .try_fold(0.0, |sum, part| Some(60.0 * sum + part.parse::<f64>().ok()?))
        .filter(|value| value.is_finite())
}

fn ratio(text: &Value) -> Option<Ratio> {
    pair(text.as_str()?, &['/']).and_then(|(numerator, denominator)| Ratio::new(numerator, denominator))
}
