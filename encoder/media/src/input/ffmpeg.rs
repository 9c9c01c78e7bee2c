//! Compressed input, which the user's ffmpeg decodes into a Y4M pipe.

use std::fs::File;
use std::io::{BufReader, Seek};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use super::Description;
use super::complaints::{Complaints, LOG_LEVEL};
use super::container::Container;
use super::probe::{Probe, spawn};
use super::source::Source;

/// What ffmpeg may deliver: it converts anything else to the nearest of these.
const PIXEL_FORMATS: &str =
    "format=yuv420p|yuvj420p|yuv422p|yuvj422p|yuv444p|yuvj444p|gray|yuv420p10|yuv422p10|yuv444p10";
/// Left to itself ffmpeg converts RGB by BT.601, and players then guess BT.709.
pub const RGB_TO_BT709: &str = "scale=out_color_matrix=bt709:out_range=tv";
/// A whole file that starts at an open keyframe can have this many frames that do not decode.
const LEADING_FRAMES: u64 = 16;

/// A running ffmpeg, which is stopped when this is dropped.
pub struct Decoder {
    child: Child,
    /// Its stderr.
    log: File,
    probe: Probe,
    container: Container<File>,
    /// The frames that the file's header stands for.
    stated_frames: Option<u64>,
}

impl Decoder {
    /// Starts decoding a file.
    pub fn start(path: &Path, probe: Probe) -> Result<(Self, Source)> {
        ensure!(!probe.lacks_video(), "it holds no video");
        let container = Container::new(File::open(path)?)?;
        let log = tempfile::tempfile().context("cannot make a temporary file")?;
        let filters = if probe.is_rgb() { format!("{RGB_TO_BT709},{PIXEL_FORMATS}") } else { PIXEL_FORMATS.into() };
        let mut command = Command::new("ffmpeg");
        command.args(["-v", LOG_LEVEL, "-nostdin"]).args(&probe.input).env("AV_LOG_FORCE_NOCOLOR", "1");
        command.args(["-map", "0:V:0", "-vf", &filters, "-f", "yuv4mpegpipe", "-strict", "-1", "-"]);
        // Ctrl-C is for the encoder, which then finishes its file.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = spawn(command.stdin(Stdio::null()).stderr(log.try_clone()?))?;
        let mut decoder = Self { child, log, probe, container, stated_frames: None };
        let (source, magic) = Source::pipe(decoder.child.stdout.take().expect("stdout is piped"))?;
        if magic.is_empty() {
            decoder.check_end(0)?;
            bail!("ffmpeg found no frames in it");
        }
        Ok((decoder, source))
    }

    /// Adds what Y4M cannot carry.
    pub fn complete(&mut self, description: &mut Description) -> Result<()> {
        let length = self.probe.stated_seconds().zip(description.frame_rate);
        self.stated_frames = length.map(|(seconds, rate)| (seconds * rate.value()).round() as u64);
        self.probe.complete(description)
    }

    /// Once the pipe has ended after so many frames, tells the end of the video from a failure.
    pub fn check_end(&mut self, frames: u64) -> Result<()> {
        let (status, complaints) = (self.child.wait()?, self.complaints()?);
        if let Some(fault) = self.early_end(frames, &complaints)? {
            let count = match self.stated_frames.filter(|&stated| stated > frames) {
                Some(stated) => format!(": {frames} of its {stated} frames could be decoded"),
                None => String::new(),
            };
            bail!(
                "it is {fault}{count}{}",
                complaints.first.map_or(String::new(), |text| format!("; ffmpeg said: {text}"))
            );
        }
        ensure!(status.success(), "ffmpeg could not decode it ({status}): {}", complaints.summary());
        Ok(())
    }

    /// Stops ffmpeg, and returns its first complaint of what it has decoded.
    pub fn damage(mut self) -> Result<Option<String>> {
        self.child.kill().and_then(|()| self.child.wait())?;
        Ok(self.complaints()?.first)
    }

    /// Why frames are missing, if they are. Too few alone prove nothing: a last frame may be shown for long.
    fn early_end(&mut self, frames: u64, complaints: &Complaints) -> Result<Option<&'static str>> {
        let missing = self.stated_frames.map(|stated| stated.saturating_sub(frames));
        let has_complained = complaints.first.is_some();
        let has_short_packet = complaints.of_broken_packet && self.probe.format() != "mpegts";
        Ok(if complaints.of_early_end || has_short_packet || self.container.is_cut()? {
            Some("truncated")
        } else if missing.map_or(has_complained, |count| count > 1) && self.container.ends_blank()? {
            Some("truncated, and ends in zeros like an unfinished download")
        } else {
            (has_complained && missing > Some(LEADING_FRAMES)).then_some("truncated or damaged")
        })
    }

    /// Only for when ffmpeg has exited, since it shares the log's position.
    fn complaints(&mut self) -> Result<Complaints> {
        self.log.rewind()?;
        Ok(Complaints::read(BufReader::new(&self.log))?)
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
