//! A transcode gives back the same film. ffmpeg makes the sources, and ffprobe compares.

mod broadcast;
mod delivery;
mod images;
mod pictures;
mod text;
mod timing;
mod tracks;

use serde_json::Value;

use crate::common::{Scratch, run};

/// Two seconds of pictures, and of sound.
const CLIP: &str = "-f lavfi -i testsrc2=s=64x48:r=24:d=2";
const TONE: &str = "-f lavfi -i sine=d=2:r=48000";
const SUBTITLES: &str = "1\n00:00:00,500 --> 00:00:01,500\nGood evening\n";

fn ffmpeg(scratch: &Scratch, arguments: &str) {
    scratch.tool("ffmpeg", &format!("-v error -y {arguments}"));
}

/// Encodes, and returns the warnings.
#[track_caller]
fn transcode(scratch: &Scratch, arguments: &str) -> String {
    scratch.encode(&format!("{arguments} --log-level warning")).succeeds().stderr
}

/// The same where nothing is lost.
#[track_caller]
fn transcode_quietly(scratch: &Scratch, arguments: &str) {
    assert_eq!(transcode(scratch, arguments), "", "{arguments}");
}

/// All that ffprobe says of a file.
struct Report(Value);

impl Report {
    fn of(scratch: &Scratch, name: &str) -> Self {
        let arguments = "-v quiet -of json -show_streams -show_format -show_chapters -show_packets -show_data_hash md5";
        Self(run(scratch.command("ffprobe", arguments).arg(name), &[]).succeeds().json())
    }

    fn codecs(&self) -> String {
        let streams = self.0["streams"].as_array().unwrap();
        streams.iter().map(|stream| stream["codec_name"].as_str().unwrap_or("?")).collect::<Vec<_>>().join(" ")
    }

    fn packets(&self, stream: usize) -> impl Iterator<Item = &Value> {
        self.0["packets"].as_array().unwrap().iter().filter(move |packet| packet["stream_index"] == stream)
    }

    /// When a stream's packets are shown, but for those that an edit list hides.
    fn times(&self, stream: usize) -> Vec<f64> {
        let shown = self.packets(stream).filter(|packet| !packet["flags"].as_str().unwrap().contains('D'));
        let mut times: Vec<_> =
            shown.map(|packet| number(packet.get("pts_time").unwrap_or(&packet["dts_time"]))).collect();
        times.sort_by(f64::total_cmp);
        times
    }

    fn hashes(&self, stream: usize) -> Vec<&Value> {
        self.packets(stream).map(|packet| &packet["data_hash"]).collect()
    }

    fn seconds(&self) -> f64 {
        number(&self.0["format"]["duration"])
    }

    /// Of the file or of its first stream, in any case.
    fn tag(&self, name: &str) -> Option<&str> {
        let tags = [&self.0["format"], &self.0["streams"][0]].map(|section| section["tags"].as_object());
        tags.into_iter().flatten().flatten().find(|(key, _)| key.eq_ignore_ascii_case(name))?.1.as_str()
    }
}

fn number(text: &Value) -> f64 {
    text.as_str().unwrap().parse().unwrap()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}

#[track_caller]
fn assert_names(warnings: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| warnings.contains(part)) && warnings.lines().count() == parts.len(), "{warnings}");
}
