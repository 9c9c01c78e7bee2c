//! The coded stream's file: bare, or in the container that its extension names.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Result, bail};
use hevc_me::Packet;

use super::matroska::Matroska;
use super::mp4::Mp4;
use super::{Format, OutputFile, Outputs};
use crate::bitstream::{AccessUnit, Description, END_OF_SEQUENCE, SignalledLevel, nal_units};
use crate::front_end::Usage;

/// Lays pictures out in a file. After a failed `write`, `finish` still makes a playable file of what came before.
pub(super) trait Container {
    fn write(&mut self, file: &mut OutputFile, picture: AccessUnit) -> Result<()>;

    /// Changes the level in a regular file, by the time that it is finished.
    fn signal_level(&mut self, file: &mut OutputFile, level: SignalledLevel) -> Result<()>;

    /// `is_complete` says that no frame is missing.
    fn finish(&mut self, file: &mut OutputFile, is_complete: bool) -> Result<()>;
}

/// Writes a stream. Its file is left as it was until the first picture.
pub struct StreamWriter {
    file: OutputFile,
    format: Format,
    container: Option<Box<dyn Container>>,
}

impl StreamWriter {
    /// Opens `path`, or stdout for `-`.
    pub fn open(outputs: &mut Outputs, path: &Path) -> Result<Self> {
        let format = Format::of(path).unwrap_or(Format::AnnexB);
        if !matches!(format, Format::AnnexB | Format::Mp4 | Format::Matroska) {
            let extension = path.extension().unwrap_or_default().display();
            bail!(Usage(format!("cannot write .{extension} files: name the output .hevc, .mp4 or .mkv")));
        }
        if path == "-" && std::io::stdout().is_terminal() {
            bail!(Usage("standard output is a terminal: redirect it, or name a file as the output".into()));
        }
        if format == Format::Mp4 && path.exists() && !path.is_file() && !path.is_dir() {
            bail!(Usage("an MP4 cannot go to a pipe or a device, since its index is written last".into()));
        }
        let open = if format == Format::Mp4 { Outputs::open_replaceable } else { Outputs::open };
        Ok(Self { file: open(outputs, path, "the output")?, format, container: None })
    }

    /// Adds the encoder's next packet.
    pub fn add(&mut self, packet: &Packet) -> Result<()> {
        self.write(AccessUnit { data: packet.data(), pts: packet.pts(), is_keyframe: packet.is_keyframe() })
    }

    /// Adds the next picture in coding order. The first must hold the parameter sets.
    pub(crate) fn write(&mut self, picture: AccessUnit) -> Result<()> {
        let container = match self.container.take() {
            Some(container) => container,
            None => self.start(picture)?,
        };
        self.container.insert(container).write(&mut self.file, picture)
    }

    fn start(&mut self, first: AccessUnit) -> Result<Box<dyn Container>> {
        Ok(match self.format {
            Format::Mp4 => Box::new(Mp4::start(&mut self.file, Description::parse(first.data)?)?),
            Format::Matroska => Box::new(Matroska::start(&mut self.file, Description::parse(first.data)?)?),
            _ => Box::new(AnnexB::default()),
        })
    }

    /// Whether [`Self::signal_level`] can work, as it cannot on a pipe.
    pub(super) fn can_change(&self) -> bool {
        self.file.is_regular()
    }

    /// Changes the level of all that has been written.
    pub(super) fn signal_level(&mut self, level: SignalledLevel) -> Result<()> {
        self.container.as_mut().map_or(Ok(()), |container| container.signal_level(&mut self.file, level))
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

#[derive(Default)]
struct AnnexB {
    /// The place and length of each access unit's start, up to the end of its parameter sets.
    headers: Vec<(u64, usize)>,
    has_ended: bool,
}

impl Container for AnnexB {
    fn write(&mut self, file: &mut OutputFile, picture: AccessUnit) -> Result<()> {
        let place = file.length();
        file.append(picture.data)?;
        let last_set = nal_units(picture.data).filter(|nal| nal.is_parameter_set() && file.is_regular()).last();
        self.headers.extend(last_set.map(|nal| (place, nal.range_in(picture.data).end)));
        self.has_ended = picture.data.ends_with(END_OF_SEQUENCE);
        Ok(())
    }

    fn signal_level(&mut self, file: &mut OutputFile, level: SignalledLevel) -> Result<()> {
        self.headers.iter().try_for_each(|&(place, length)| {
            let mut headers = vec![0; length];
            file.read_at(place, &mut headers)?;
            level.put_in_stream(&mut headers);
            file.write_at(place, &headers)
        })
    }

    fn finish(&mut self, file: &mut OutputFile, is_complete: bool) -> Result<()> {
        if is_complete && !self.has_ended { file.append(END_OF_SEQUENCE) } else { Ok(()) }
    }
}
