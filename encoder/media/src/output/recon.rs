//! Writes the reconstructed pictures in display order, raw or as Y4M.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use hevc_me::Packet;

use super::{Format, OutputFile, Outputs, y4m};
use crate::front_end::Usage;
use crate::video::Video;

/// Takes packets in coding order, and writes their frames.
pub struct ReconWriter {
    file: OutputFile,
    /// The stream's header, for Y4M.
    header: Option<String>,
    /// Pictures that wait for earlier ones, as the bytes to write.
    waiting: BTreeMap<u64, Vec<u8>>,
    next: u64,
}

impl ReconWriter {
    /// The extension chooses the format. `role` names the output in errors.
    pub fn open(outputs: &mut Outputs, path: &Path, role: &str, video: Video) -> Result<Self> {
        let header = match Format::of(path) {
            Some(Format::Y4m) => Some(y4m::header(video)),
            Some(Format::RawFrames) | None => None,
            Some(_) => bail!(Usage(format!("{role} cannot write {}: name it .yuv or .y4m", path.display()))),
        };
        Ok(Self { file: outputs.open(path, role)?, header, waiting: BTreeMap::new(), next: 0 })
    }

    /// The encoder must keep reconstructions.
    pub fn add(&mut self, packet: &Packet) -> Result<()> {
        let frame = packet.reconstruction().context("the encoder kept no reconstruction")?;
        let mut bytes = match &self.header {
            Some(header) if packet.frame_number() == 0 => [header.as_bytes(), y4m::FRAME_LINE].concat(),
            Some(_) => y4m::FRAME_LINE.into(),
            None => Vec::new(),
        };
        bytes.extend(y4m::raw_bytes(frame));
        self.waiting.insert(packet.frame_number(), bytes);
        while let Some(bytes) = self.waiting.remove(&self.next) {
            self.file.append(&bytes)?;
            self.next += 1;
        }
        Ok(())
    }
}
