//! Compressed input, which the user's ffmpeg decodes into a Y4M pipe: each picture once, with its time.

use std::fs::File;
use std::sync::mpsc::Receiver;

use anyhow::{Context, Result, bail, ensure};

use super::cadence::{Cadence, allow_for_short_parts};
use super::container::Container;
use super::source::Source;
use super::times::{Clock, Line, read_lines};
use super::{Description, InputOptions, filters, meaning};
use crate::ffmpeg::{self, Complaints, Probe, Process};
use crate::front_end::FrontEnd;
use crate::video::Size;

/// What a picture's [`Line`] measures: a strip whose area follows the picture's size, or how transparent it is. That has
/// one more column, so that it too changes when the sides are swapped.
const STRIP: &str = "scale=iw*7/10+ih*11/10:2:flags=neighbor";
const TRANSPARENCY: &str = "scale,format=rgba|yuva420p|yuva444p,alphaextract,negate,scale=iw+1:ih:flags=neighbor";
/// A whole file that starts at an open keyframe can have this many frames that do not decode.
const LEADING_FRAMES: f64 = 16.0;

/// When a picture is shown and for how long, in ticks of the [`Clock`].
#[derive(Clone, Copy)]
pub struct Showing {
    pub pts: u64,
    pub duration: u64,
}

/// A running ffmpeg, which is stopped when this is dropped.
pub struct Decoder {
    process: Process,
    pub probe: Probe,
    /// A longer look at the file, for tracks that start late.
    pub further: Option<Probe>,
    /// Numbered images and playlists are in no one container.
    container: Option<Container<File>>,
    lines: Receiver<Line>,
    /// The next picture's line and time.
    next: Option<(Line, u64)>,
    /// Unless the pictures have no times of their own.
    pub timing: Option<(Cadence, Clock)>,
    /// When the latest picture is shown, in seconds.
    latest_seconds: f64,
    /// What of its pictures no output can hold.
    pub losses: Vec<&'static str>,
    watches_alpha: bool,
    /// Of the first picture, until another has differed from it.
    first_bytes: Option<u64>,
}

impl Decoder {
    /// Starts decoding.
    pub fn start(mut probe: Probe, file: Option<File>, options: &InputOptions) -> Result<(Self, Source)> {
        ensure!(!probe.lacks_video(), "it holds no video");
        allow_for_short_parts(&mut probe)?;
        let further = if options.video_only { None } else { look_at_other_tracks(&mut probe, options)? };
        let (container, watches_alpha) = (file.map(Container::new).transpose()?, meaning::has_alpha(&probe));
        let (lines, line_writer) = std::io::pipe()?;
        let (process, stdout) = Process::start(Self::command(&probe, watches_alpha, line_writer))?;
        let mut decoder = Self {
            process,
            probe,
            further,
            container,
            lines: read_lines(lines)?,
            next: None,
            timing: None,
            latest_seconds: 0.0,
            losses: Vec::new(),
            watches_alpha,
            first_bytes: None,
        };
        let (source, magic) = Source::pipe(stdout)?;
        if magic.is_empty() {
            decoder.check_end(0)?;
            bail!("ffmpeg found no frames in it");
        }
        Ok((decoder, source))
    }

    fn command(probe: &Probe, watches_alpha: bool, lines: std::io::PipeWriter) -> std::process::Command {
        let convert = filters::to_planes(probe);
        let branches = match watches_alpha {
            true => {
                format!("split[all][colours];[all]{TRANSPARENCY}[lines];[colours]{convert}[pictures]")
            }
            false => format!("{convert},split[all][pictures];[all]{STRIP}[lines]"),
        };
        let mut command = ffmpeg::command();
        probe.add_input(&mut command, 0.0);
        command.arg("-filter_complex").arg(format!("[0:{}]{branches}", probe.video_specifier()));
        // The lines are the first output, so each is written before its picture. On stderr they would run into messages,
        // and stdin is the only other descriptor that a child can be given everywhere.
        command.args([
            "-map",
            "[lines]",
            probe.timing_option,
            "passthrough",
            "-noautoscale",
            "-c:v",
            "rawvideo",
            "-threads",
            "1",
        ]);
        command.args(probe.time_base().iter().flat_map(|tick| ["-enc_time_base".into(), tick.to_string()]));
        command.args(["-flush_packets", "1", "-f", "framecrc", "pipe:0"]).stdin(lines);
        command.args([
            "-map",
            "[pictures]",
            probe.timing_option,
            "passthrough",
            "-f",
            "yuv4mpegpipe",
            "-strict",
            "-1",
            "pipe:1",
        ]);
        probe.add_clock_output(&mut command, 0, None);
        command
    }

    /// Adds what Y4M cannot carry. Numbered images have no times.
    pub fn complete(&mut self, description: &mut Description, has_times: bool) -> Result<()> {
        let (probe, guess) = (&self.probe, description.frame_rate.filter(|_| has_times));
        let (side_data, cadence) = std::thread::scope(|scope| {
            let side_data = std::thread::Builder::new().spawn_scoped(scope, || probe.side_data())?;
            let cadence = guess.map_or(Ok(None), |guess| Cadence::measure(probe, guess));
            anyhow::Ok((side_data.join().ok().context("a thread that runs ffprobe panicked")??, cadence?))
        })?;
        meaning::complete_tags(probe, &side_data, description);
        self.losses = meaning::losses(probe, &side_data)?;
        let first = self.lines.recv().ok().context("ffmpeg gave its first picture no time")?;
        (self.next, self.first_bytes) = (Some((first, 0)), Some(first.bytes));
        (description.frame_rate, description.frames) =
            cadence.map_or((guess, None), |cadence| (Some(cadence.rate), cadence.frames));
        let clock = |(cadence, time_base)| anyhow::Ok((cadence, Clock::new(time_base, cadence, first)?));
        self.timing = cadence.zip(probe.time_base()).map(clock).transpose()?;
        Ok(())
    }

    /// Of numbered images, the one that comes next, from 0. ffmpeg passes over one that does not decode.
    pub fn next_image(&self) -> Option<u64> {
        self.next.and_then(|(line, _)| line.pts.try_into().ok())
    }

    /// Follows the reading of a picture. One that is wanted has its `number` and the `size` that it was given.
    pub fn pass_picture(&mut self, wanted: Option<(u64, Size)>, front_end: &dyn FrontEnd) -> Result<Option<Showing>> {
        let (line, pts) = self.next.take().context("ffmpeg gave it no time")?;
        if let Some((number, size)) = wanted {
            if self.first_bytes.take_if(|&mut bytes| bytes != line.bytes).is_some() {
                front_end.warning(format!(
                    "the picture size changes: from frame {number} on, pictures are rescaled to {size}"
                ));
            }
            if !line.is_all_zeros && std::mem::take(&mut self.watches_alpha) {
                front_end.warning(meaning::ALPHA.to_owned() + " is left out: HEVC's Main profiles cannot hold it");
            }
        }
        let next = self.lines.recv().ok();
        let Some((_, clock)) = &mut self.timing else {
            self.next = next.map(|line| (line, 0));
            return Ok(None);
        };
        let (had_stopped, timescale) = (clock.has_stopped, f64::from(clock.timescale));
        self.next = next.map(|line| (line, clock.time_of(line)));
        if clock.has_stopped && !had_stopped {
            front_end
                .warning("the input's clock stops or goes back, so pictures are given times at its frame rate".into());
        }
        self.latest_seconds = pts as f64 / timescale;
        let usual = clock.frame_ticks;
        let duration = match self.next {
            Some((_, next)) => next - pts,
            None => {
                let stated = self.stated_last_duration()?.map(|seconds| seconds * timescale);
                // A stated length is rounded.
                stated.filter(|ticks| (ticks - usual).abs() > 0.002 * timescale).unwrap_or(usual).round() as u64
            }
        };
        Ok(Some(Showing { pts, duration }))
    }

    /// For how many seconds the last picture is shown: by the header if no damage could explain that, or by its packet.
    fn stated_last_duration(&mut self) -> Result<Option<f64>> {
        let (status, complaints) = self.process.wait()?;
        let is_sound = status.success() && complaints.first.is_none() && self.early_end(&complaints)?.is_none();
        let first = self.timing.as_ref().map(|(_, clock)| clock.first_seconds());
        // Pictures at the start may not have decoded.
        let skipped = first.zip(self.probe.start_of(&self.probe.video)).map_or(0.0, |(first, start)| first - start);
        let stated = self
            .probe
            .stated_seconds()
            .filter(|_| is_sound && ["mov", "matroska", "avi"].contains(&self.probe.format()));
        let own = self.timing.as_ref().and_then(|(cadence, _)| cadence.last_duration);
        Ok(stated.map(|seconds| seconds - skipped - self.latest_seconds).or(own).filter(|&seconds| seconds > 0.0))
    }

    /// Once the pipe has ended after so many frames, tells the end of the video from a failure.
    pub fn check_end(&mut self, frames: u64) -> Result<()> {
        let (status, complaints) = self.process.wait()?;
        if let Some(fault) = self.early_end(&complaints)? {
            let stated = self.timing.as_ref().zip(self.probe.stated_seconds());
            let stated = stated.map(|((cadence, _), seconds)| (seconds * cadence.rate.value()).round() as u64);
            let count = match stated.filter(|&stated| stated > frames) {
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
        Ok(self.process.stop()?.first)
    }

    /// Why frames are missing, if they are. Too few alone prove nothing: a last frame may be shown for long.
    fn early_end(&mut self, complaints: &Complaints) -> Result<Option<&'static str>> {
        let stated = self.timing.as_ref().zip(self.probe.stated_seconds());
        let missing =
            stated.map(|((cadence, _), seconds)| (seconds - self.latest_seconds) * cadence.rate.value() - 1.0);
        let has_complained = complaints.first.is_some();
        let has_short_packet = complaints.of_broken_packet && !["mpegts", "hls"].contains(&self.probe.format());
        let mut shows = |sign: fn(&mut Container<File>) -> _| self.container.as_mut().map_or(Ok(false), sign);
        Ok(if complaints.of_early_end || has_short_packet || shows(Container::is_cut)? {
            Some("truncated")
        } else if missing.map_or(has_complained, |count| count > 1.5) && shows(Container::ends_blank)? {
            Some("truncated, and ends in zeros like an unfinished download")
        } else {
            (has_complained && missing > Some(LEADING_FRAMES)).then_some("truncated or damaged")
        })
    }
}

/// Finds the tracks that start late, and settles which steps of the clock ffmpeg closes. That must be the same for the
/// pictures as for the other tracks, so it comes before any decoding.
fn look_at_other_tracks(probe: &mut Probe, options: &InputOptions) -> Result<Option<Probe>> {
    let video_start = probe.start_of(&probe.video).unwrap_or(0.0);
    probe.wanted_seconds = probe.average_rate().filter(|_| options.frames > 0).map(|rate| {
        // The margin is for an uneven rate, and for first pictures that do not decode.
        video_start + 2.0 * options.seek.saturating_add(options.frames) as f64 / rate.value() + 10.0
    });
    let mut further = probe.look_further()?;
    let fullest = further.as_ref().unwrap_or(probe);
    if probe.may_jump() && fullest.has_sound() {
        let least_jump = fullest.least_jump_beyond_pauses(options.front_end)?;
        further.iter_mut().chain([probe]).for_each(|probe| probe.least_jump = least_jump);
    }
    Ok(further)
}
