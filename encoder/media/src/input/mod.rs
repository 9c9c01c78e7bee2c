//! Reads frames from raw files, Y4M and, through ffmpeg, compressed video: from a file or a pipe, as a stream.

mod ahead;
mod complaints;
mod container;
mod content;
mod convert;
mod ffmpeg;
mod format;
mod hdr10;
mod name;
mod probe;
#[cfg(test)]
mod properties;
mod raw;
mod source;
mod y4m;

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hevc_me::Frame;

pub use self::convert::OddSize;
use self::convert::{Converter, Stored};
pub use self::format::Layout;
use self::{format::Format, probe::Probe, source::Source};
use crate::front_end::FrontEnd;
use crate::output::y4m::FRAME_LINE;
use crate::video::{Ratio, Size, Tags, Video};

const DEFAULT_FRAME_RATE: Ratio = Ratio { numerator: 25, denominator: 1 };
const NOT_Y4M: &str = "it is not Y4M, which starts with YUV4MPEG2";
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
    front_end: &'static dyn FrontEnd,
}

/// Stored frames, one after another.
struct Stream {
    /// Dropped before its pipe is, so that it has no broken pipe to complain of.
    decoder: Option<ffmpeg::Decoder>,
    source: Source,
    format: Format,
    is_y4m: bool,
    /// The frames that a Y4M header promises.
    announced: Option<u64>,
}

impl Input {
    /// Opens a file, or stdin for `-`. Frames come at `depth` bits, by default the nearer of 8 and 10 to the input's.
    pub fn open(path: &Path, options: &InputOptions, depth: Option<u32>) -> Result<Self> {
        let name = if path == "-" { "standard input".into() } else { path.display().to_string() };
        let open = || Self::new(name.clone(), Stream::open(path, Source::open(path)?, options)?, options, depth);
        open().with_context(|| format!("cannot read {name}"))
    }

    fn new(name: String, opened: (Stream, Description), options: &InputOptions, depth: Option<u32>) -> Result<Self> {
        let (mut stream, Description { format, frame_rate, interlaced, frames, tags }) = opened;
        let front_end = options.front_end;
        if interlaced {
            front_end
                .warning("the input is interlaced, and is coded as progressive frames; deinterlace it first".into());
        }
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
        Ok(Self { name, video, stream, converter, wanted, position: 0, front_end })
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

    fn read(&mut self) -> Result<Option<Stored>> {
        if self.position >= self.wanted.end {
            return Ok(None);
        }
        while self.stream.start_frame()? {
            let stored = match self.position < self.wanted.start {
                true => self.stream.skip_samples().map(|()| None)?,
                false if self.stream.format.depth == 8 => Some(Stored::Bytes(self.stream.samples()?)),
                false => Some(Stored::Words(self.stream.samples()?)),
            };
            self.position += 1;
            if stored.is_some() {
                return Ok(stored);
            }
        }
        self.stream.check_end(self.position)?;
        ensure!(self.position > 0, "the input is empty: it holds no frames");
        let (seek, start) = (self.front_end.option("seek"), self.wanted.start);
        ensure!(self.position > start, "{seek} {start} passes the input's last frame");
        Ok(None)
    }

    /// The next frame before it is converted, and its number.
    fn next_stored(&mut self) -> Option<(u64, Result<Stored>)> {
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
        Some(convert(&mut self.converter, &self.name, stored).inspect_err(|_| self.wanted.end = 0))
    }
}

fn convert(converter: &mut Converter, name: &str, (number, stored): (u64, Result<Stored>)) -> Result<Frame> {
    stored.and_then(|stored| converter.convert(stored)).with_context(|| format!("cannot read frame {number} of {name}"))
}

impl Stream {
    fn open(
        path: &Path,
        (mut source, magic): (Source, Vec<u8>),
        options: &InputOptions,
    ) -> Result<(Self, Description)> {
        ensure!(!magic.is_empty(), "it is empty");
        let mut decoder = None;
        ensure!(!options.y4m || magic.starts_with(y4m::MAGIC), NOT_Y4M);
        if let Some(probe) = probe_if_compressed(path, &source, &magic)? {
            let started = ffmpeg::Decoder::start(path, probe)?;
            (decoder, source) = (Some(started.0), started.1);
        }
        let is_y4m = decoder.is_some() || magic.starts_with(y4m::MAGIC);
        ensure!(is_y4m || !path.extension().unwrap_or_default().eq_ignore_ascii_case("y4m"), NOT_Y4M);
        let mut description =
            if is_y4m { y4m::read_header(source.reader())? } else { raw::describe(path, &mut source, options)? };
        let announced = description.frames;
        if let Some(decoder) = &mut decoder {
            decoder.complete(&mut description)?;
        }
        let format = description.format;
        warn_of_overruled_options(format, options);
        let mut stream = Self { source, format, is_y4m, decoder, announced };
        description.frames = stream.source.remaining()?.map(|bytes| bytes / stream.stride()).or(description.frames);
        Ok((stream, description))
    }

    /// The bytes from one frame to the next, unless frames have parameters.
    fn stride(&self) -> u64 {
        self.format.frame_bytes() + if self.is_y4m { FRAME_LINE.len() as u64 } else { 0 }
    }

    /// Moves to the samples of the next frame. Returns false at the end.
    fn start_frame(&mut self) -> Result<bool> {
        let reader = self.source.reader();
        if self.is_y4m { y4m::read_frame_line(reader) } else { Ok(!reader.fill_buf()?.is_empty()) }
    }

    /// Fails unless the input was meant to end after so many frames.
    fn check_end(&mut self, frames: u64) -> Result<()> {
        if let Some(announced) = self.announced.filter(|&announced| announced > frames) {
            bail!("it is truncated: it ends after {frames} of the {announced} frames that its header announces");
        }
        self.decoder.as_mut().map_or(Ok(()), |decoder| decoder.check_end(frames))
    }

    /// Follows the last frame that is wanted, which need not be the input's last.
    fn close(&mut self, front_end: &dyn FrontEnd) -> Result<()> {
        if let Some(complaint) = self.decoder.take().map_or(Ok(None), ffmpeg::Decoder::damage)? {
            front_end.warning(format!("the input is damaged in places; ffmpeg said: {complaint}"));
        }
        Ok(())
    }

    fn samples<S: bytemuck::Pod>(&mut self) -> Result<Vec<S>> {
        let mut samples =
            bytemuck::try_zeroed_vec(self.format.frame_samples()).map_err(|()| anyhow!("memory ran out"))?;
        let count = self.source.fill(bytemuck::cast_slice_mut(&mut samples))?;
        self.check_whole(count as u64).map(|()| samples)
    }

    fn skip_samples(&mut self) -> Result<()> {
        let count = self.source.skip(self.format.frame_bytes())?;
        self.check_whole(count)
    }

    fn check_whole(&self, bytes: u64) -> Result<()> {
        let expected = self.format.frame_bytes();
        ensure!(bytes == expected, "it is truncated: the input ends after {bytes} of the frame's {expected} bytes");
        Ok(())
    }
}

/// What ffprobe says of compressed video; `None` for Y4M and raw frames, which need no other program.
fn probe_if_compressed(path: &Path, source: &Source, magic: &[u8]) -> Result<Option<Probe>> {
    match (source, container::is_well_known(path, magic)) {
        _ if magic.starts_with(y4m::MAGIC) => Ok(None),
        (Source::File { .. }, true) => Probe::of(path).map(Some),
        (Source::File { .. }, false) if !name::has_raw_extension(path) => {
            Ok(Probe::of(path).ok().filter(Probe::is_convincing))
        }
        (Source::Pipe(_), true) => bail!(
            "it is compressed video, which is decoded only from a file. Decode it into a pipe:\n  \
             ffmpeg -i INPUT {INTO_PIPE}"
        ),
        _ => Ok(None),
    }
}

fn warn_of_overruled_options(format: Format, options: &InputOptions) {
    let differences = [
        ("input_res", options.input_res.is_some_and(|size| size != format.size)),
        ("input_depth", options.input_depth.is_some_and(|depth| depth != format.depth)),
        ("input_csp", options.input_csp.is_some_and(|layout| layout != format.layout)),
    ];
    for (field, _) in differences.iter().filter(|(_, differs)| *differs) {
        let option = options.front_end.option(field);
        options.front_end.warning(format!("{option} is ignored: the input's header says {format}"));
    }
}
