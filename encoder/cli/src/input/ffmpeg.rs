//! Compressed input, which the user's ffmpeg decodes into a Y4M pipe.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Description;
use super::source::Source;
use crate::flags::colour::{MATRICES, PRIMARIES, TRANSFERS, code_point};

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
pub struct Decoder(Child);

impl Decoder {
    /// Starts decoding a file.
    pub fn start(path: &Path) -> Result<(Self, Source)> {
        let mut command = Command::new("ffmpeg");
        command.args(["-v", "error", "-nostdin", "-i"]).arg(file_url(path));
        command.args(["-map", "0:V:0", "-vf", PIXEL_FORMATS, "-f", "yuv4mpegpipe", "-strict", "-1", "-"]);
        // Ctrl-C is for the encoder, which then finishes its file.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut decoder = match command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn() {
            Err(error) if error.kind() == ErrorKind::NotFound => bail!(refusal("and ffmpeg is not installed")),
            child => Self(child.context("cannot start ffmpeg")?),
        };
        let (source, magic) = Source::pipe(decoder.0.stdout.take().expect("stdout is piped"))?;
        if magic.is_empty() {
            decoder.check_exit()?;
            bail!("ffmpeg found no frames in it");
        }
        Ok((decoder, source))
    }

    /// Once the pipe has ended, tells the end of the video from a failure.
    pub fn check_exit(&mut self) -> Result<()> {
        let status = self.0.wait()?;
        ensure!(status.success(), "ffmpeg could not decode it ({status})");
        Ok(())
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Adds what Y4M cannot carry, the colour description and the length, if ffprobe is there to read them.
pub fn complete(path: &Path, description: &mut Description) {
    let mut command = Command::new("ffprobe");
    command.args(["-v", "quiet", "-select_streams", "V:0", "-of", "json", "-show_streams"]).arg(file_url(path));
    let Ok(output) = command.stdin(Stdio::null()).output() else { return };
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let (stream, tags) = (&report["streams"][0], &mut description.tags);
    let code = |key: &str, names| code_point(names, stream[key].as_str()?).ok();
    tags.primaries = code("color_primaries", PRIMARIES);
    tags.transfer = code("color_transfer", TRANSFERS);
    tags.matrix = code("color_space", MATRICES);
    // Frames are repeated or dropped to make the rate constant, so the duration says more than their number does.
    let seconds = stream["duration"].as_str().and_then(|text| text.parse::<f64>().ok());
    description.frames =
        seconds.zip(description.frame_rate).map(|(seconds, rate)| (seconds * rate.value()).round() as u64);
}

/// Keeps a name with a colon or a leading dash from being read as a protocol or an option.
fn file_url(path: &Path) -> OsString {
    let mut url = OsString::from("file:");
    url.push(path);
    url
}
