//! Writes the reconstructed pictures in display order, raw or as Y4M.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use hevc_me::Packet;

use crate::failure::Usage;
use crate::input::Video;
use crate::output::y4m::{raw_bytes, y4m_header};
use crate::output::{Format, OutputFile, Outputs};

pub struct ReconWriter {
    file: OutputFile,
    /// The stream's header, for Y4M.
    header: Option<String>,
    /// Pictures that wait for earlier ones, as the bytes to write.
    waiting: BTreeMap<u64, Vec<u8>>,
    next: u64,
}

impl ReconWriter {
    pub fn open(outputs: &mut Outputs, path: &Path, video: Video) -> Result<Self> {
        let header = match Format::of(path) {
            Some(Format::Y4m) => Some(y4m_header(video)),
            Some(Format::RawFrames) | None => None,
            Some(_) => bail!(Usage(format!("--recon cannot write {}: name it .yuv or .y4m", path.display()))),
        };
        Ok(Self { file: outputs.open(path, "--recon")?, header, waiting: BTreeMap::new(), next: 0 })
    }

    pub fn add(&mut self, packet: &Packet) -> Result<()> {
        let frame = packet.reconstruction().context("the encoder kept no reconstruction")?;
        let mut bytes = match &self.header {
            Some(header) if packet.pts() == 0 => format!("{header}FRAME\n").into_bytes(),
            Some(_) => b"FRAME\n".into(),
            None => Vec::new(),
        };
        bytes.extend(raw_bytes(frame));
        self.waiting.insert(packet.pts(), bytes);
        while let Some(bytes) = self.waiting.remove(&self.next) {
            self.file.append(&bytes)?;
            self.next += 1;
        }
        Ok(())
    }
}
