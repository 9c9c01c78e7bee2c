//! The coded stream's file: bare, or in the container that its extension names.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Result, bail};

use super::matroska::Matroska;
use super::mp4::Mp4;
use super::{OutputFile, Outputs};
use crate::bitstream::{AccessUnit, Description, END_OF_SEQUENCE};
use crate::failure::Usage;

/// Lays pictures out in a file. After a failed `write`, `finish` still makes a playable file of what came before.
pub(super) trait Container {
    fn write(&mut self, file: &mut OutputFile, picture: AccessUnit) -> Result<()>;

    /// `is_complete` says that no frame is missing.
    fn finish(&mut self, file: &mut OutputFile, is_complete: bool) -> Result<()>;
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    AnnexB,
    Mp4,
    Matroska,
}

/// Writes a stream. Its file is left as it was until the first picture.
pub struct StreamWriter {
    file: OutputFile,
    kind: Kind,
    expected_frames: Option<u64>,
    container: Option<Box<dyn Container>>,
}

impl StreamWriter {
    /// `expected_frames` lets an MP4 keep room for its index.
    pub fn open(outputs: &mut Outputs, path: &Path, expected_frames: Option<u64>) -> Result<Self> {
        let kind = match path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase().as_str() {
            "mp4" | "m4v" | "mov" => Kind::Mp4,
            "mkv" => Kind::Matroska,
            other @ ("avi" | "flv" | "m2ts" | "ts" | "webm" | "y4m" | "yuv") => {
                bail!(Usage(format!("cannot write .{other} files: name the output .hevc, .mp4 or .mkv")))
            }
            _ => Kind::AnnexB,
        };
        if path == "-" && std::io::stdout().is_terminal() {
            bail!(Usage("standard output is a terminal: redirect it, or name a file with -o".into()));
        }
        if kind == Kind::Mp4 && path.exists() && !path.is_file() && !path.is_dir() {
            bail!(Usage("an MP4 cannot go to a pipe or a device, since its index is written last".into()));
        }
        let file = outputs.open(path, "the output")?;
        Ok(Self { file, kind, expected_frames, container: None })
    }

    /// Adds the next picture in coding order. The first must hold the parameter sets.
    pub fn write(&mut self, picture: AccessUnit) -> Result<()> {
        let container = match self.container.take() {
            Some(container) => container,
            None => self.start(picture)?,
        };
        self.container.insert(container).write(&mut self.file, picture)
    }

    fn start(&mut self, first: AccessUnit) -> Result<Box<dyn Container>> {
        Ok(match self.kind {
            Kind::AnnexB => Box::new(AnnexB { has_ended: false }),
            Kind::Mp4 => Box::new(Mp4::start(&mut self.file, Description::parse(first.data)?, self.expected_frames)?),
            Kind::Matroska => Box::new(Matroska::start(&mut self.file, Description::parse(first.data)?)?),
        })
    }

    /// Makes the file playable, even after an error. `is_complete` says that no frame is missing.
    pub fn finish(&mut self, is_complete: bool) -> Result<()> {
        self.container.take().map_or(Ok(()), |mut container| container.finish(&mut self.file, is_complete))
    }

    /// The file's length.
    pub fn length(&self) -> u64 {
        self.file.length()
    }
}

struct AnnexB {
    has_ended: bool,
}

impl Container for AnnexB {
    fn write(&mut self, file: &mut OutputFile, picture: AccessUnit) -> Result<()> {
        self.has_ended = picture.data.ends_with(END_OF_SEQUENCE);
        file.append(picture.data)
    }

    fn finish(&mut self, file: &mut OutputFile, is_complete: bool) -> Result<()> {
        if is_complete && !self.has_ended { file.append(END_OF_SEQUENCE) } else { Ok(()) }
    }
}
