//! Tells what kind of input a path is, and reads its frames as they are stored.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};

use super::decoder::Decoder;
use super::format::Format;
use super::images::Images;
use super::source::Source;
use super::{Description, INTO_PIPE, InputOptions, container, name, playlist, raw, y4m};
use crate::ffmpeg::Probe;
use crate::front_end::FrontEnd;
use crate::output::y4m::FRAME_LINE;

const NOT_Y4M: &str = "it is not Y4M, which starts with YUV4MPEG2";

/// Stored frames, one after another.
pub struct Stream {
    /// Dropped before its pipe is, so that it has no broken pipe to complain of.
    pub decoder: Option<Decoder>,
    pub source: Source,
    pub format: Format,
    is_y4m: bool,
    /// The frames that a Y4M header promises.
    announced: Option<u64>,
    images: Option<Images>,
}

impl Stream {
    pub fn open(path: &Path, options: &InputOptions) -> Result<(Self, Description)> {
        if let Some(images) = Images::find(path)? {
            ensure!(!options.y4m, NOT_Y4M);
            return Self::decode(Decoder::start(images.probe()?, None, options)?, Some(images), options);
        }
        Self::of_source(path, Source::open(path)?, options)
    }

    pub fn of_source(
        path: &Path,
        (mut source, magic): (Source, Vec<u8>),
        options: &InputOptions,
    ) -> Result<(Self, Description)> {
        ensure!(!magic.is_empty(), "it is empty");
        let is_y4m = magic.starts_with(y4m::MAGIC);
        ensure!(is_y4m || !options.y4m, NOT_Y4M);
        let is_playlist = magic.starts_with(playlist::MAGIC) && path.is_file();
        if is_playlist {
            playlist::add_files(path, true, &mut BTreeSet::new())?;
        }
        if let Some(probe) = probe_if_compressed(path, &source, &magic)? {
            let file = (!is_playlist).then(|| File::open(path)).transpose()?;
            return Self::decode(Decoder::start(probe, file, options)?, None, options);
        }
        ensure!(is_y4m || !path.extension().unwrap_or_default().eq_ignore_ascii_case("y4m"), NOT_Y4M);
        let description =
            if is_y4m { y4m::read_header(source.reader())? } else { raw::describe(path, &mut source, options)? };
        let (format, announced) = (description.format, description.frames);
        Self { source, format, is_y4m, decoder: None, announced, images: None }.described(description, options)
    }

    fn decode(
        started: (Decoder, Source),
        images: Option<Images>,
        options: &InputOptions,
    ) -> Result<(Self, Description)> {
        let (mut decoder, mut source) = started;
        let mut description = y4m::read_header(source.reader())?;
        decoder.complete(&mut description, images.is_none())?;
        description.frames = images.as_ref().map(Images::count).or(description.frames);
        let stream =
            Self { source, format: description.format, is_y4m: true, decoder: Some(decoder), announced: None, images };
        stream.described(description, options)
    }

    fn described(mut self, mut description: Description, options: &InputOptions) -> Result<(Self, Description)> {
        warn_of_overruled_options(self.format, options);
        description.frames = self.source.remaining()?.map(|bytes| bytes / self.stride()).or(description.frames);
        Ok((self, description))
    }

    /// The bytes from one frame to the next, unless frames have parameters.
    pub fn stride(&self) -> u64 {
        self.format.frame_bytes() + if self.is_y4m { FRAME_LINE.len() as u64 } else { 0 }
    }

    /// Moves to the samples of the next frame. Returns false at the end.
    pub fn start_frame(&mut self) -> Result<bool> {
        let reader = self.source.reader();
        if self.is_y4m { y4m::read_frame_line(reader) } else { Ok(!reader.fill_buf()?.is_empty()) }
    }

    /// The number of the frame that has been started, if it was `expected`. Only images before `first_wanted` may be missing.
    pub fn number_of_frame(&mut self, expected: u64, first_wanted: u64) -> Result<u64> {
        let found = self.images.as_ref().and(self.decoder.as_ref()).and_then(Decoder::next_image);
        match found.filter(|&found| found > expected) {
            Some(found) if found > first_wanted => self.check_images_end(expected.max(first_wanted)).map(|()| found),
            found => Ok(found.unwrap_or(expected)),
        }
    }

    /// Fails if there is an image with this number, from 0, which ffmpeg should have given.
    fn check_images_end(&mut self, number: u64) -> Result<()> {
        let Some(name) = self.images.as_ref().and_then(|images| images.name(number)) else { return Ok(()) };
        let complaint = self.decoder.take().map_or(Ok(None), Decoder::damage)?;
        bail!("{name} does not decode{}", complaint.map_or(String::new(), |text| format!("; ffmpeg said: {text}")))
    }

    /// Fails unless the input was meant to end after so many frames.
    pub fn check_end(&mut self, frames: u64) -> Result<()> {
        self.check_images_end(frames)?;
        if let Some(announced) = self.announced.filter(|&announced| announced > frames) {
            bail!("it is truncated: it ends after {frames} of the {announced} frames that its header announces");
        }
        self.decoder.as_mut().map_or(Ok(()), |decoder| decoder.check_end(frames))
    }

    /// Follows the last frame that is wanted, which need not be the input's last.
    pub fn close(&mut self, front_end: &dyn FrontEnd) -> Result<()> {
        if let Some(complaint) = self.decoder.take().map_or(Ok(None), Decoder::damage)? {
            front_end.warning(format!("the input is damaged in places; ffmpeg said: {complaint}"));
        }
        Ok(())
    }

    pub fn samples<S: bytemuck::Pod>(&mut self) -> Result<Vec<S>> {
        let mut samples =
            bytemuck::try_zeroed_vec(self.format.frame_samples()).map_err(|()| anyhow!("memory ran out"))?;
        let count = self.source.fill(bytemuck::cast_slice_mut(&mut samples))?;
        self.format.check_whole(count as u64).map(|()| samples)
    }

    pub fn skip_samples(&mut self) -> Result<()> {
        let count = self.source.skip(self.format.frame_bytes())?;
        self.format.check_whole(count)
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
