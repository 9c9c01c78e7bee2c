//! Compressed input, which the user's ffmpeg decodes into a Y4M pipe.

use std::ffi::OsString;
use std::fs::File;
use std::io::{ErrorKind, Read, Seek};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::source::Source;
use super::{Description, Layout};
use crate::flags::colour::{MATRICES, Names, PRIMARIES, TRANSFERS, code_point};
use crate::log;

/// The first bytes of ISO media and QuickTime, Matroska, AVI, FLV, Ogg, IVF, MPEG-PS, MXF, ASF, GIF and PNG.
const MAGICS: [(usize, &[u8]); 14] = [
    (4, b"ftyp"),
    (4, b"moov"),
    (4, b"mdat"),
    (4, b"wide"),
    (0, b"\x1a\x45\xdf\xa3"),
    (8, b"AVI LIST"),
    (0, b"FLV\x01"),
    (0, b"OggS\0"),
    (0, b"DKIF\0"),
    (0, b"\0\0\x01\xba"),
    (0, b"\x06\x0e\x2b\x34"),
    (0, b"\x30\x26\xb2\x75"),
    (0, b"GIF89a"),
    (0, b"\x89PNG"),
];
/// Formats whose first bytes could be samples, and those that a damaged start must not turn into raw video.
const EXTENSIONS: [&str; 16] = [
    "mp4", "mkv", "mov", "webm", "ts", "m2ts", "mts", "m2v", "264", "h264", "265", "h265", "hevc", "obu", "jpg", "jpeg",
];
/// What ffmpeg may deliver: it converts anything else to the nearest of these.
const PIXEL_FORMATS: &str =
    "format=yuv420p|yuvj420p|yuv422p|yuvj422p|yuv444p|yuvj444p|gray|yuv420p10|yuv422p10|yuv444p10";
/// What ffmpeg says of an MP4 and of a Matroska file that ends before its index does.
const SIGNS_OF_TRUNCATION: [&str; 2] = ["partial file", "File ended prematurely"];
/// ffprobe's names for H.265 Figure E.1.
const CHROMA_LOCATIONS: Names =
    &[("left", 0), ("center", 1), ("topleft", 2), ("top", 3), ("bottomleft", 4), ("bottom", 5)];
const BT709: u8 = 1;

/// Whether an input holds compressed video.
pub fn is_compressed(path: &Path, magic: &[u8]) -> bool {
    let extension = path.extension().unwrap_or_default();
    MAGICS.iter().any(|(offset, bytes)| magic.get(*offset..).is_some_and(|rest| rest.starts_with(bytes)))
        || EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// The error for compressed input that cannot be decoded here, with the command that does it.
pub fn refusal(reason: &str) -> anyhow::Error {
    anyhow!(
        "it is compressed video, {reason}. Decode it into a pipe:\n  \
         ffmpeg -i INPUT -f yuv4mpegpipe -strict -1 - | hevc-me encode - -o OUTPUT"
    )
}

/// A running ffmpeg, which is stopped when this is dropped.
pub struct Decoder {
    child: Child,
    /// Its stderr.
    complaints: File,
    /// What ffprobe says of the video stream; null if it is not there to ask.
    stream: Value,
}

impl Decoder {
    /// Starts decoding a file.
    pub fn start(path: &Path) -> Result<(Self, Source)> {
        let (stream, complaints) = (probe(path), tempfile::tempfile().context("cannot make a temporary file")?);
        // Left to itself ffmpeg takes BT.601, and players then guess BT.709.
        let filters = [if is_rgb(&stream) { "scale=out_color_matrix=bt709:out_range=tv," } else { "" }, PIXEL_FORMATS];
        let mut command = Command::new("ffmpeg");
        command.args(["-v", "error", "-nostdin", "-i"]).arg(file_url(path));
        command.args(["-map", "0:V:0", "-vf", &filters.concat(), "-f", "yuv4mpegpipe", "-strict", "-1", "-"]);
        // Ctrl-C is for the encoder, which then finishes its file.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = match command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(complaints.try_clone()?).spawn() {
            Err(error) if error.kind() == ErrorKind::NotFound => bail!(refusal("and ffmpeg is not installed")),
            child => child.context("cannot start ffmpeg")?,
        };
        let mut decoder = Self { child, complaints, stream };
        let (source, magic) = Source::pipe(decoder.child.stdout.take().expect("stdout is piped"))?;
        if magic.is_empty() {
            decoder.check_exit()?;
            bail!("ffmpeg found no frames in it");
        }
        Ok((decoder, source))
    }

    /// Adds what Y4M cannot carry: the colour description and the length.
    pub fn complete(&self, description: &mut Description) {
        let (stream, tags) = (&self.stream, &mut description.tags);
        let code = |key: &str, names| code_point(names, stream[key].as_str()?).ok();
        tags.primaries = code("color_primaries", PRIMARIES);
        tags.transfer = code("color_transfer", TRANSFERS);
        tags.matrix = if is_rgb(stream) { Some(BT709) } else { code("color_space", MATRICES) };
        if description.format.layout == Layout::I420 {
            tags.chroma_location = code("chroma_location", CHROMA_LOCATIONS).or(tags.chroma_location);
        }
        // Frames are repeated or dropped to make the rate constant, so the duration says more than their number does.
        let seconds = stream["duration"].as_str().and_then(|text| text.parse::<f64>().ok());
        description.frames =
            seconds.zip(description.frame_rate).map(|(seconds, rate)| (seconds * rate.value()).round() as u64);
    }

    /// Once the pipe has ended, tells the end of the video from a failure. ffmpeg itself exits with 0 on a damaged file.
    pub fn check_exit(&mut self) -> Result<()> {
        let (status, mut bytes) = (self.child.wait()?, Vec::new());
        self.complaints.rewind().and_then(|()| self.complaints.read_to_end(&mut bytes))?;
        let text = String::from_utf8_lossy(&bytes);
        let last = text.trim_end().lines().last().map(|line| line.replace(char::is_control, " "));
        ensure!(status.success(), "ffmpeg could not decode it ({status}): {}", last.as_deref().unwrap_or("no message"));
        ensure!(!SIGNS_OF_TRUNCATION.iter().any(|sign| text.contains(sign)), "it is truncated");
        if let Some(line) = last {
            log::warning(format_args!("the input is damaged in places; ffmpeg last said: {line}"));
        }
        Ok(())
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn probe(path: &Path) -> Value {
    let mut command = Command::new("ffprobe");
    command.args(["-v", "quiet", "-select_streams", "V:0", "-of", "json", "-show_streams"]).arg(file_url(path));
    let output = command.stdin(Stdio::null()).output().map(|output| output.stdout).unwrap_or_default();
    serde_json::from_slice::<Value>(&output).unwrap_or_default()["streams"][0].clone()
}

fn is_rgb(stream: &Value) -> bool {
    let format = stream["pix_fmt"].as_str().unwrap_or_default();
    ["rgb", "bgr", "gbr", "pal"].iter().any(|part| format.contains(part))
}

/// Keeps a name with a colon or a leading dash from being read as a protocol or an option.
fn file_url(path: &Path) -> OsString {
    let mut url = OsString::from("file:");
    url.push(path);
    url
}
