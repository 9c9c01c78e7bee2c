//! The coded stream's file: bare, or in the container that its extension names.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hevc_me::Packet;

use super::annex_b::AnnexB;
use super::intake::Intake;
use super::level_check::LevelCheck;
use super::matroska::Matroska;
use super::mp4::Mp4;
use super::transport::{Playlist, Transport};
use super::{Format, OutputFile, Outputs};
use crate::bitstream::{AccessUnit, Description, SignalledLevel};
use crate::film::{Cargo, Film, Span};
use crate::front_end::{FrontEnd, Usage};
use crate::video::Ratio;

/// Lays pictures out in a file. After a failed `write`, `finish` still makes a playable file of what came before.
pub(super) trait Container: Send {
    fn write(&mut self, file: &mut OutputFile, picture: AccessUnit) -> Result<()>;

    /// Changes the level in a regular file, by the time that it is finished.
    fn signal_level(&mut self, file: &mut OutputFile, level: SignalledLevel) -> Result<()>;

    /// `is_complete` says that no frame is missing.
    fn finish(&mut self, file: &mut OutputFile, is_complete: bool) -> Result<()>;

    /// Follows up on a finished file that ffmpeg has written from `pictures` and `cargo`. It does not have its name yet.
    fn adopt(&mut self, _file: &mut OutputFile, _pictures: &Path, _cargo: &Cargo) -> Result<()> {
        Ok(())
    }

    fn bytes_in_other_files(&self) -> u64 {
        0
    }
}

/// What is known of a stream once it has a picture.
pub(super) struct Opening {
    pub description: Description,
    /// The seconds in a tick of the stream.
    pub time_base: Ratio,
    /// The first picture's timestamp, from which the file counts.
    pub first_seconds: f64,
}

/// Changes the level in the parameter sets that some bytes of a file hold.
pub(super) fn put_level_at(file: &mut OutputFile, place: u64, length: usize, level: SignalledLevel) -> Result<()> {
    let mut headers = vec![0; length];
    file.read_at(place, &mut headers)?;
    level.put_in_stream(&mut headers);
    file.write_at(place, &headers)
}

/// How to write a stream.
#[derive(Clone, Default)]
pub struct StreamOptions {
    /// The source whose sound, subtitles, chapters and tags are carried over. Its frames must keep their times.
    pub film: Option<Film>,
    /// Keeps the level even if the stream passes it. By default the file gets one that holds the stream.
    pub keeps_level: bool,
    /// Keeps to the main tier when the level is raised.
    pub no_high_tier: bool,
    /// Is told what is converted or left out, and of the level.
    pub front_end: &'static dyn FrontEnd,
}

/// Writes packets to a `.hevc`, `.mp4`, `.mov`, `.mkv`, `.ts` or `.m3u8` file, at their times. The first is shown at 0.
///
/// The file is left as it was until the first picture. From then on it plays, even if it is never finished.
///
/// ```
/// use hevc_me::{Encoder, Frame, Settings};
/// use hevc_me_media::StreamWriter;
///
/// # let folder = tempfile::tempdir()?;
/// let mut encoder = Encoder::new(Settings::builder(64, 48).time_base(1, 1000).frame_count(3).build()?)?;
/// let mut file = StreamWriter::create(folder.path().join("grey.mp4"))?;
/// for milliseconds in [0, 40, 500] {
///     encoder.send(Frame::from_rgb(64, 48, vec![128; 64 * 48 * 3])?.with_pts(milliseconds))?;
/// }
/// encoder.finish();
/// while let Some(packet) = encoder.receive()? {
///     file.add(&packet)?;
/// }
/// file.finish()?;
/// # anyhow::Ok(())
/// ```
pub struct StreamWriter {
    file: OutputFile,
    format: Format,
    container: Option<Box<dyn Container>>,
    /// Until the container takes them, or needs them.
    playlist: Option<Playlist>,
    cargo: Option<Cargo>,
    level: LevelCheck,
    intake: Option<Intake>,
    /// The time and the duration of the picture that is shown last.
    last_shown: Option<(u64, u64)>,
    bytes_in_other_files: u64,
    is_finished: bool,
    front_end: &'static dyn FrontEnd,
}

impl StreamWriter {
    /// Opens `path`, whose extension chooses the format.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::open(&mut Outputs::default(), path.as_ref(), StreamOptions::default())
    }

    /// The same as one of several `outputs`. `-` is stdout.
    pub fn open(outputs: &mut Outputs, path: &Path, options: StreamOptions) -> Result<Self> {
        let format = Format::of_stream(path)?;
        if path == "-" && std::io::stdout().is_terminal() {
            bail!(Usage("standard output is a terminal: redirect it, or name a file as the output".into()));
        }
        let is_rewritten = matches!(format, Format::Mp4 | Format::QuickTime | Format::Hls);
        if is_rewritten && path.exists() && !path.is_file() && !path.is_dir() {
            bail!(Usage(format!("{format} cannot go to a pipe or a device, since its index is written last")));
        }
        let (file, front_end) = (outputs.open(path, "the output")?, options.front_end);
        let obstacle =
            (format == Format::Matroska && !file.is_regular()).then_some("Matroska gets that only in a file");
        let cargo = options.film.and_then(|film| {
            let is_carried = |loss: &str| {
                loss.contains("3D") && !film.video_only && film.keeps_stereo_in(format) && obstacle.is_none()
            };
            for loss in film.picture_losses.iter().filter(|loss| !is_carried(loss)) {
                front_end.warning(format!("left out: {loss}, since hevc-me cannot carry that"));
            }
            if film.video_only { None } else { Cargo::choose(film, format, obstacle, front_end) }
        });
        if is_rewritten || (format == Format::Matroska && cargo.is_some()) {
            file.check_replaceable()?;
        }
        Ok(Self {
            file,
            format,
            container: None,
            playlist: (format == Format::Hls).then(|| Playlist::new(path, outputs)),
            cargo,
            level: LevelCheck::new(!options.keeps_level, !options.no_high_tier),
            intake: None,
            last_shown: None,
            bytes_in_other_files: 0,
            is_finished: false,
            front_end,
        })
    }

    /// Adds the encoder's next packet. The first must be a keyframe with the parameter sets: the encoder's own first, or
    /// [a forced one](hevc_me::Encoder::force_keyframe).
    pub fn add(&mut self, packet: &Packet) -> Result<()> {
        let intake = match &mut self.intake {
            Some(intake) => intake,
            None => self.intake.insert(Intake::new(packet)?),
        };
        let picture = intake.take(packet)?;
        self.level.add(&intake.description, packet);
        self.write(picture)
    }

    /// The first packet's timestamp and time base.
    fn origin(&self) -> Option<(u64, Ratio)> {
        self.intake.as_ref().map(|intake| (intake.origin, intake.time_base))
    }

    /// Adds the next picture in coding order. The first must hold the parameter sets. Unless [`Self::add`] has said
    /// otherwise, times count frames.
    pub(crate) fn write(&mut self, picture: AccessUnit) -> Result<()> {
        ensure!(!self.is_finished, "the file has been finished");
        let container = match self.container.take() {
            Some(container) => container,
            None => self.start(picture)?,
        };
        self.container.insert(container).write(&mut self.file, picture)?;
        self.last_shown = self.last_shown.max(Some((picture.pts, picture.duration)));
        Ok(())
    }

    fn start(&mut self, first: AccessUnit) -> Result<Box<dyn Container>> {
        if self.format == Format::AnnexB {
            return Ok(Box::new(AnnexB::default()));
        }
        let description = Description::parse(first.data)?;
        let Ratio { numerator, denominator } = description.sps.frame_rate;
        let (origin, time_base) =
            self.origin().unwrap_or((0, Ratio { numerator: denominator, denominator: numerator }));
        let opening = Opening { description, time_base, first_seconds: origin as f64 * time_base.value() };
        Ok(match self.format {
            Format::Matroska => Box::new(Matroska::start(&mut self.file, opening)?),
            Format::Transport | Format::Hls => {
                Box::new(Transport::start(opening, first, self.cargo.take(), self.playlist.take())?)
            }
            _ => Box::new(Mp4::start(&mut self.file, opening, first)?),
        })
    }

    /// Completes the file: its index, its level, and the other tracks of its film.
    pub fn finish(&mut self) -> Result<()> {
        self.close(true)
    }

    /// The same after an error or an interruption. The other tracks end with the pictures.
    pub fn finish_early(&mut self) -> Result<()> {
        self.close(false)
    }

    fn close(&mut self, is_complete: bool) -> Result<()> {
        self.is_finished = true;
        let Some(mut container) = self.container.take() else { return Ok(()) };
        let level = self.level.settle(self.file.is_regular(), self.front_end);
        let signalled = level.map_or(Ok(()), |level| container.signal_level(&mut self.file, level));
        let finished = container.finish(&mut self.file, is_complete);
        self.bytes_in_other_files = container.bytes_in_other_files();
        signalled.and(finished)?;
        let (Some(mut cargo), Some((origin, tick)), Some(_)) = (self.cargo.take(), self.origin(), self.last_shown)
        else {
            return Ok(());
        };
        let span = Span { start: origin as f64 * tick.value(), length: self.seconds(), is_complete };
        let merged = self.file.replace_with(|pictures, film| {
            cargo.merge(pictures.path()?, film.path()?, span)?;
            film.measure()?;
            container.adopt(film, pictures.path()?, &cargo)
        });
        merged.context("the output has its pictures, but not the other tracks or the tags")
    }

    /// How long the pictures so far last.
    pub fn seconds(&self) -> f64 {
        self.origin()
            .zip(self.last_shown)
            .map_or(0.0, |((_, tick), (pts, duration))| (pts + duration) as f64 * tick.value())
    }

    /// The file's length, with that of a finished playlist's segments.
    pub fn length(&self) -> u64 {
        self.file.length() + self.bytes_in_other_files
    }
}
