//! The ffmpeg commands that put a film's other tracks beside the new pictures, in time with them.

use std::io::Write;
use std::path::Path;
use std::process::{ChildStdout, Command};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::cargo::{Cargo, Kind, Track, describe};
use super::tags;
use super::window::{Span, Window};
use crate::ffmpeg::{self, Process, tag};
use crate::output::Format;

const NULL_DEVICE: &str = if cfg!(windows) { "NUL" } else { "/dev/null" };

/// The numbers of a command's inputs. The film is number 0.
struct Inputs {
    subtitles: usize,
    late: Option<usize>,
    /// With the index of the stream that each stands for.
    clipped: Vec<(Value, usize)>,
    count: usize,
}

impl Inputs {
    fn next(&mut self) -> usize {
        self.count += 1;
        self.count - 1
    }

    fn of(&self, track: &Track) -> usize {
        let early = if track.kind == Kind::Subtitles { self.subtitles } else { 0 };
        self.late.filter(|_| track.is_late).unwrap_or(early)
    }
}

/// ffmpeg at work on the other tracks, which it writes to a pipe as MPEG-TS.
pub struct Feed {
    pub process: Process,
    pub pipe: ChildStdout,
    /// The seconds from the start of the output to the first picture.
    pub lead: f64,
}

impl Cargo {
    pub(super) fn is_mp4(&self) -> bool {
        matches!(self.format, Format::Mp4 | Format::QuickTime)
    }

    /// Writes the file `pictures` and the cargo to `output`.
    pub fn merge(&mut self, pictures: &Path, output: &Path, span: Span) -> Result<()> {
        let window = self.window(span)?;
        self.fit_cues(window)?;
        self.warn_of_chapter_gaps(window);
        let mut outcome = self.run_merge(pictures, output, window);
        if outcome.is_err()
            && self.unload_failures(|cargo| cargo.run_merge(pictures, Path::new(NULL_DEVICE), window.trial()))
        {
            outcome = self.run_merge(pictures, output, window);
        }
        self.pass_on(outcome?);
        Ok(())
    }

    /// The languages of a merged QuickTime file's tracks, whose identifiers count from 1. Other formats need none added.
    pub fn quicktime_languages(&self) -> Vec<Option<String>> {
        let streams = [&self.film.probe.video].into_iter().chain(self.tracks.iter().map(|track| &track.stream));
        let streams = streams.filter(|_| self.format == Format::QuickTime);
        streams.map(|stream| tags::language_code(self.format, stream)).collect()
    }

    fn run_merge(&self, pictures: &Path, output: &Path, window: Window) -> Result<Option<String>> {
        let (probe, mut command) = (&self.film.probe, ffmpeg::command());
        let covers =
            self.tracks.iter().filter(|track| track.kind == Kind::Cover).map(|track| Ok((track, self.extract(track)?)));
        let covers = covers.collect::<Result<Vec<_>>>()?;
        probe.add_input(&mut command, window.start);
        command.args([
            "-itsoffset",
            &format!("{:.6}", window.lead),
            "-f",
            if self.is_mp4() { "mov" } else { "matroska" },
        ]);
        command.arg("-i").arg(ffmpeg::url(pictures));
        let inputs = self.add_inputs(&mut command, window, 2);
        for (_, file) in covers.iter().filter(|_| self.is_mp4()) {
            command.arg("-i").arg(ffmpeg::url(file.path()));
        }
        command.args(["-y", "-map", "1:0", "-c", "copy", "-disposition:0", "default"]);
        self.add_tags(&mut command);
        let count = self.add_tracks(&mut command, window, 1, &inputs);
        for (place, (track, file)) in covers.iter().enumerate() {
            let index = count + place;
            if self.is_mp4() {
                let input = inputs.count + place;
                command.args(["-map", &format!("{input}:0"), &format!("-disposition:{index}"), "attached_pic"]);
            } else {
                let kind = track.stream["codec_name"].as_str().unwrap_or_default().replace("mjpeg", "jpeg");
                let name =
                    tag(&track.stream, "filename").map_or(format!("cover.{}", kind.replace("jpeg", "jpg")), Into::into);
                command.arg("-attach").arg(ffmpeg::url(file.path()));
                for tag in [format!("mimetype=image/{kind}"), format!("filename={name}")] {
                    command.arg(format!("-metadata:s:{index}")).arg(tag);
                }
            }
        }
        command.args(["-map_chapters", if self.has_chapters { "0" } else { "-1" }]);
        if self.is_mp4() {
            // Before ffmpeg 6, FLAC in MP4 counts as an experiment.
            command.args(["-tag:0", "hvc1", "-strict", "-2"]);
            command.args(self.has_unusual_tags.then_some(["-movflags", "use_metadata_tags"]).iter().flatten());
        } else {
            // The head may yet be changed.
            command.args(["-write_crc32", "0"]);
        }
        if self.format == Format::QuickTime {
            // A track with no packets is not written, so only its identifier tells which it is.
            command.args(["-use_stream_ids_as_track_ids", "1"]);
            command.args((0..count).flat_map(|index| ["-streamid".into(), format!("{index}:{}", index + 1)]));
        }
        let muxer = if self.format == Format::QuickTime {
            "mov"
        } else if self.is_mp4() {
            "mp4"
        } else {
            "matroska"
        };
        command.args(["-f", muxer]).arg(ffmpeg::url(output));
        self.add_clock_outputs(&mut command, window, &inputs);
        Self::outcome(&mut Process::start(command)?.0)
    }

    /// Opens the film again for tracks with long pauses, as the inputs from number `first` on. ffmpeg reads an input as
    /// far as such a track's next packet, and would write all the sound on the way ahead of its pictures.
    fn add_inputs(&self, command: &mut Command, window: Window, first: usize) -> Inputs {
        let mut inputs = Inputs { subtitles: 0, late: None, clipped: Vec::new(), count: first };
        if self.is_mp4() && self.tracks.iter().any(|track| track.kind == Kind::Subtitles && track.clipped.is_none()) {
            self.film.probe.add_input(command, window.start);
            inputs.subtitles = inputs.next();
        }
        if let Some(further) = self.film.further.as_ref().filter(|_| self.tracks.iter().any(|track| track.is_late)) {
            further.add_input(command, window.start + self.film.probe.origin() - further.origin());
            inputs.late = Some(inputs.next());
        }
        for (track, file) in self.tracks.iter().filter_map(|track| Some((track, track.clipped.as_ref()?))) {
            command.arg("-i").arg(ffmpeg::url(file.path()));
            let input = inputs.next();
            inputs.clipped.push((track.stream["index"].clone(), input));
        }
        inputs
    }

    fn add_clock_outputs(&self, command: &mut Command, window: Window, inputs: &Inputs) {
        self.film.probe.add_clock_output(command, 0, window.length);
        if let Some((further, input)) = self.film.further.as_ref().zip(inputs.late) {
            further.add_clock_output(command, input, window.length);
        }
    }

    fn add_tags(&self, command: &mut Command) {
        let probe = &self.film.probe;
        command.args(["-map_metadata", "0", "-map_metadata:s:0", &format!("0:s:{}", probe.video_specifier())]);
        for (flag, section) in [("-metadata", &probe.container), ("-metadata:s:0", &probe.video)] {
            let stale = tags::of_the_file(section)
                .filter(|&name| name != "rotate")
                .chain((!self.keeps_timecode).then_some("timecode"));
            command.args(stale.flat_map(|name| [flag.to_owned(), format!("{name}=")]));
        }
        // The pictures have been turned. Older versions take this tag for an order.
        if tag(&probe.video, "rotate").is_some() {
            command.args(["-metadata:s:0", "rotate=0"]);
        }
        self.add_language(command, 0, &probe.video);
    }

    fn add_language(&self, command: &mut Command, index: usize, stream: &Value) {
        if let Some(code) = tags::language_code(self.format, stream) {
            command.arg(format!("-metadata:s:{index}")).arg(format!("language={code}"));
        }
    }

    /// Maps all but the covers, as the output's streams from `first` on. Returns how many streams it then has.
    fn add_tracks(&self, command: &mut Command, window: Window, first: usize, inputs: &Inputs) -> usize {
        let mut tracks: Vec<_> = self.tracks.iter().filter(|track| track.kind != Kind::Cover).collect();
        tracks.sort_by_key(|track| track.kind == Kind::Attachment);
        for (index, track) in (first..).zip(&tracks) {
            let (input, source) = (inputs.of(track), &track.stream["index"]);
            let clipped = inputs.clipped.iter().find(|(stream, _)| stream == source);
            command.arg("-map").arg(clipped.map_or(format!("{input}:{source}"), |(_, input)| format!("{input}:0")));
            command.arg(format!("-map_metadata:s:{index}")).arg(format!("{input}:s:{source}"));
            self.add_language(command, index, &track.stream);
            let flags = clipped.map(|_| ("disposition", track.flags()));
            for (option, value) in track.coding(window.is_cut).into_iter().chain(flags) {
                command.arg(format!("-{option}:{index}")).arg(value);
            }
        }
        command.args(window.length.iter().flat_map(|length| ["-t".into(), format!("{length:.6}")]));
        first + tracks.len()
    }

    /// A cover as a file: ffmpeg would make a track of it in Matroska, and would cut it with the rest.
    fn extract(&self, cover: &Track) -> Result<NamedTempFile> {
        let (mut command, mut file) =
            (ffmpeg::command(), NamedTempFile::new().context("cannot make a temporary file")?);
        self.film.probe.add_input(&mut command, 0.0);
        command.args([
            "-map",
            &format!("0:{}", cover.stream["index"]),
            "-c",
            "copy",
            "-frames",
            "1",
            "-f",
            "image2pipe",
            "pipe:1",
        ]);
        let (mut process, mut pipe) = Process::start(command)?;
        std::io::copy(&mut pipe, &mut file).and_then(|_| file.flush())?;
        Self::outcome(&mut process).map(|_| file)
    }

    /// Starts on the tracks for pictures from `start` on. Their times begin at `base` seconds, and their PIDs at `pid`.
    pub fn feed(&mut self, start: f64, base: f64, pid: u16) -> Result<Option<Feed>> {
        let window = self.window(Span { start, length: f64::INFINITY, is_complete: true })?;
        let start = |cargo: &Self, window: Window| {
            let mut command = ffmpeg::command();
            cargo.film.probe.add_input(&mut command, window.start);
            let inputs = cargo.add_inputs(&mut command, window, 1);
            cargo.add_tracks(&mut command, window, 0, &inputs);
            command.args(["-output_ts_offset", &format!("{base:.6}"), "-mpegts_start_pid", &pid.to_string()]);
            // Sound is passed on in whole PES packets, which must be short if it is to end with the pictures.
            command.args(cargo.film.ends_early.then_some(["-pes_payload_size", "0"]).iter().flatten());
            command.args(["-mpegts_copyts", "1", "-f", "mpegts", "pipe:1"]);
            cargo.add_clock_outputs(&mut command, window, &inputs);
            Process::start(command)
        };
        // What is written cannot be taken back, so the trial comes first.
        let trial = |cargo: &Self| {
            if cargo.tracks.is_empty() {
                return Ok(None);
            }
            let (mut process, mut pipe) = start(cargo, window.trial())?;
            std::io::copy(&mut pipe, &mut std::io::sink())?;
            Self::outcome(&mut process)
        };
        if trial(self).is_err() {
            self.unload_failures(trial);
        }
        let started = (!self.tracks.is_empty()).then(|| start(self, window)).transpose()?;
        Ok(started.map(|(process, pipe)| Feed { process, pipe, lead: window.lead }))
    }

    /// One track that ffmpeg cannot write fails them all. This leaves out those that fail alone, and says if there were any.
    fn unload_failures(&mut self, trial: impl Fn(&Self) -> Result<Option<String>>) -> bool {
        let with = |tracks: &[Track]| Self { tracks: tracks.into(), ..self.clone() };
        if trial(&with(&[])).is_err() {
            return false;
        }
        let passes = |track: &&Track| {
            let warn =
                |error: &_| self.front_end.warning(format!("left out: {}, since {error:#}", describe(&track.stream)));
            trial(&with(std::slice::from_ref(track))).inspect_err(warn).is_ok()
        };
        let passed: Vec<_> = self.tracks.iter().filter(passes).cloned().collect();
        std::mem::replace(&mut self.tracks, passed).len() > self.tracks.len()
    }

    /// Waits for ffmpeg, and returns any complaint that did not stop it.
    pub fn outcome(process: &mut Process) -> Result<Option<String>> {
        let (status, complaints) = process.wait()?;
        ensure!(status.success(), "ffmpeg failed ({status}): {}", complaints.summary());
        if complaints.of_failed_write {
            bail!("ffmpeg failed: {}", complaints.summary());
        }
        Ok(complaints.first.filter(|_| complaints.has_error))
    }

    /// Tells the user of such a complaint.
    pub fn pass_on(&self, complaint: Option<String>) {
        if let Some(complaint) = complaint {
            self.front_end.warning(format!("the other tracks may be damaged in places; ffmpeg said: {complaint}"));
        }
    }
}
