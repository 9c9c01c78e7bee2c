//! Reads frames from raw files, Y4M and, through ffmpeg, compressed video: from a file or a pipe, as a stream.

mod ahead;
mod cadence;
mod container;
mod content;
mod convert;
mod decoder;
mod filters;
mod format;
mod images;
mod meaning;
mod name;
pub mod playlist;
#[cfg(test)]
mod properties;
mod raw;
mod source;
mod stream;
mod times;
mod y4m;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hevc_me::Frame;

pub use self::convert::OddSize;
use self::convert::{Converter, Stored};
use self::decoder::Showing;
pub use self::format::Layout;
pub use self::images::common_stem;
use self::{format::Format, images::Images, stream::Stream};
use crate::film::Film;
use crate::front_end::FrontEnd;
use crate::video::{Ratio, Size, Tags, Timing, Video};

const DEFAULT_FRAME_RATE: Ratio = Ratio { numerator: 25, denominator: 1 };
/// The end of an ffmpeg command that feeds the encoder.
const INTO_PIPE: &str = "-f yuv4mpegpipe -strict -1 - | hevc-me encode - -o OUTPUT";

/// How to read an input. The default infers everything and reads every frame.
#[derive(Clone, Copy, Default)]
pub struct InputOptions {
    /// The picture size of raw frames.
    pub input_res: Option<Size>,
    /// Overrules the input's frame rate.
    pub fps: Option<Ratio>,
    /// The bits in a sample of raw frames, 8 to 16.
    pub input_depth: Option<u32>,
    /// The layout of raw frames.
    pub input_csp: Option<Layout>,
    /// Refuses anything but Y4M.
    pub y4m: bool,
    /// Frames to skip at the start.
    pub seek: u64,
    /// The most frames to read; 0 reads all.
    pub frames: u64,
    /// Without this an odd side is refused.
    pub odd_size: Option<OddSize>,
    /// Leaves out a film's other tracks, chapters and tags without a warning, and spares the passes that look for them.
    pub video_only: bool,
    /// Rules out the vector code, as the encoder's settings can.
    pub no_asm: bool,
    /// Is told what was inferred, converted or found damaged.
    pub front_end: &'static dyn FrontEnd,
}

/// An input as it is stored.
struct Description {
    format: Format,
    frame_rate: Option<Ratio>,
    interlaced: bool,
    frames: Option<u64>,
    tags: Tags,
}

/// An open input. As an iterator it gives at least one frame or an error, and nothing after an error.
pub struct Input {
    name: String,
    video: Video,
    stream: Stream,
    converter: Converter,
    /// The frames wanted, by their number in the input.
    wanted: std::ops::Range<u64>,
    /// The number of the next frame in the input.
    position: u64,
    /// Whether the frame rate was overruled, so that the input's own times mean nothing.
    is_retimed: bool,
    video_only: bool,
    times: TimesUse,
    front_end: &'static dyn FrontEnd,
}

/// What becomes of the times of a compressed input's pictures.
#[derive(Clone, Copy, PartialEq)]
enum TimesUse {
    Ignored,
    Kept,
    /// The output has a constant rate. The user is told if that moves a picture.
    Evened,
}

/// A frame before it is converted.
type Unconverted = (Stored, Option<Showing>);

impl Input {
    /// Opens a file, numbered images such as `take_%06d.png`, or stdin for `-`. Frames come at `depth` bits, by default
    /// the nearer of 8 and 10 to the input's.
    pub fn open(path: &Path, options: &InputOptions, depth: Option<u32>) -> Result<Self> {
        let name = if path == "-" { "standard input".into() } else { path.display().to_string() };
        let open = || Self::new(name.clone(), Stream::open(path, options)?, options, depth);
        open().with_context(|| format!("cannot read {name}"))
    }

    /// Every file that [`Input::open`] would read.
    pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
        let list = || {
            let mut files = BTreeSet::new();
            match Images::find(path)? {
                Some(images) => return Ok(images.paths().collect()),
                None if path.is_file() => playlist::add_files(path, true, &mut files)?,
                None => {}
            }
            anyhow::Ok([path.to_owned()].into_iter().chain(files).collect())
        };
        list().with_context(|| format!("cannot read {}", path.display()))
    }

    fn new(name: String, opened: (Stream, Description), options: &InputOptions, depth: Option<u32>) -> Result<Self> {
        let (mut stream, Description { format, frame_rate, interlaced, frames, tags }) = opened;
        let front_end = options.front_end;
        if interlaced {
            front_end
                .warning("the input is interlaced, and is coded as progressive frames; deinterlace it first".into());
        }
        let is_other = |(asked, own): (Ratio, Ratio)| (asked.value() / own.value() - 1.0).abs() > 1e-5;
        let is_retimed = options.fps.zip(frame_rate).is_some_and(is_other);
        let frame_rate = options.fps.or(frame_rate).unwrap_or_else(|| {
            let fps = front_end.option("fps");
            front_end.info(format!("the input gives no frame rate: assuming {DEFAULT_FRAME_RATE} fps (see {fps})"));
            DEFAULT_FRAME_RATE
        });
        let depth = depth.unwrap_or(if format.depth == 8 { 8 } else { 10 });
        let converter = Converter::new(format, depth, tags.full_range, options)?;
        let limit = (options.frames > 0).then_some(options.frames);
        let frames = frames.map(|count| count.saturating_sub(options.seek)).into_iter().chain(limit).min();
        let is_exact = stream.source.remaining()?.is_some_and(|bytes| bytes.is_multiple_of(stream.stride()));
        let exact_frames = frames.filter(|_| is_exact);
        let video = Video { size: converter.size(), depth, frame_rate, frames, exact_frames, tags };
        let wanted = options.seek..options.seek.saturating_add(limit.unwrap_or(u64::MAX));
        Ok(Self {
            name,
            video,
            stream,
            converter,
            wanted,
            position: 0,
            is_retimed,
            video_only: options.video_only,
            times: TimesUse::Ignored,
            front_end,
        })
    }

    /// What the frames are like.
    pub fn video(&self) -> Video {
        self.video
    }

    /// Overrules the input's own tags. The range decides how samples are scaled to another depth.
    pub fn set_tags(&mut self, tags: Tags) {
        self.video.tags = tags;
        self.converter.full_range = tags.full_range;
    }

    /// Has each frame carry its time in the source from now on, if it has one. Give the encoder this time base.
    pub fn keep_times(&mut self) -> Option<Timing> {
        let decoder = self.stream.decoder.as_ref()?;
        let (cadence, clock) = decoder.timing.as_ref().filter(|_| !self.is_retimed)?;
        let frames = cadence.frames.filter(|&frames| !cadence.is_even && self.video.frames == Some(frames));
        let seconds =
            frames.map(|frames| decoder.probe.stated_seconds().unwrap_or(frames as f64 / cadence.rate.value()));
        let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        self.times = TimesUse::Kept;
        Some(Timing { time_base: Ratio::new(1, clock.timescale)?, duration })
    }

    /// Says instead that the frames go where their times cannot, so that uneven ones get a warning.
    pub fn lose_times(&mut self) {
        self.times = if self.is_retimed { TimesUse::Ignored } else { TimesUse::Evened };
    }

    /// All that a compressed input holds besides its samples. Ask before reading, and [keep the times](Self::keep_times).
    pub fn film(&self) -> Option<Film> {
        let decoder = self.stream.decoder.as_ref()?;
        let timing = decoder.timing.as_ref().filter(|_| !self.is_retimed);
        let frames = timing.and_then(|(cadence, _)| cadence.frames);
        Some(Film {
            probe: decoder.probe.clone(),
            further: decoder.further.clone(),
            video_only: self.video_only,
            picture_losses: decoder.losses.clone(),
            first_seconds: timing.map(|(_, clock)| clock.first_seconds()),
            starts_late: self.wanted.start > 0,
            ends_early: self.wanted.end < frames.unwrap_or(u64::MAX),
        })
    }

    /// The time that the frame just read is to carry.
    fn showing(&mut self) -> Result<Option<Showing>> {
        let Some(decoder) = &mut self.stream.decoder else { return Ok(None) };
        let wanted = self.wanted.contains(&self.position).then_some((self.position, self.stream.format.size));
        let showing = decoder.pass_picture(wanted, self.front_end)?;
        if let (TimesUse::Evened, Some(Showing { pts, .. }), Some((_, clock))) = (self.times, showing, &decoder.timing)
            && wanted.is_some()
            && (pts as f64 / clock.frame_ticks - self.position as f64).abs() > 0.75
        {
            self.times = TimesUse::Ignored;
            self.front_end.warning(format!(
                "the input's variable frame rate is lost: a bare stream shows each picture once, at {:.3} fps; \
                 .mp4, .mkv and .ts keep their times",
                self.video.frame_rate.value()
            ));
        }
        Ok(showing.filter(|_| self.times == TimesUse::Kept))
    }

    fn samples(&mut self) -> Result<Stored> {
        let Self { stream, converter, .. } = self;
        Ok(if converter.is_needless() {
            match stream.source.detach(stream.format.frame_bytes())? {
                Some(unread) => Stored::Unread(unread),
                None => Stored::Ready(converter.read(stream.source.reader())?),
            }
        } else if stream.format.depth == 8 {
            Stored::Bytes(stream.samples()?)
        } else {
            Stored::Words(stream.samples()?)
        })
    }

    fn read(&mut self) -> Result<Option<Unconverted>> {
        if self.position >= self.wanted.end {
            return Ok(None);
        }
        while self.stream.start_frame()? {
            self.position = self.stream.number_of_frame(self.position, self.wanted.start)?;
            let stored = match self.position < self.wanted.start {
                true => self.stream.skip_samples().map(|()| None)?,
                false => Some(self.samples()?),
            };
            let showing = self.showing()?;
            self.position += 1;
            if let Some(stored) = stored {
                return Ok(Some((stored, showing)));
            }
        }
        self.stream.check_end(self.position)?;
        ensure!(self.position > 0, "the input is empty: it holds no frames");
        let (seek, start) = (self.front_end.option("seek"), self.wanted.start);
        ensure!(self.position > start, "{seek} {start} passes the input's last frame");
        Ok(None)
    }

    /// The next frame before it is converted, and its number.
    fn next_stored(&mut self) -> Option<(u64, Result<Unconverted>)> {
        let stored = match self.read() {
            Ok(None) => self.stream.close(self.front_end).err().map(Err),
            read => read.transpose(),
        };
        if matches!(stored, Some(Ok(_))) {
            return Some((self.position - 1, stored?));
        }
        (self.wanted.end, self.stream.decoder) = (0, None);
        Some((self.position, stored?))
    }
}

impl Iterator for Input {
    type Item = Result<Frame>;

    fn next(&mut self) -> Option<Self::Item> {
        let stored = self.next_stored()?;
        Some(convert(&self.converter, &self.name, stored).inspect_err(|_| self.wanted.end = 0))
    }
}

fn convert(converter: &Converter, name: &str, (number, stored): (u64, Result<Unconverted>)) -> Result<Frame> {
    let timed = |(stored, showing): Unconverted| {
        let frame = converter.convert(stored)?;
        Ok(showing
            .into_iter()
            .fold(frame, |frame, showing| frame.with_pts(showing.pts).with_duration(showing.duration)))
    };
    stored.and_then(timed).with_context(|| format!("cannot read frame {number} of {name}"))
}
