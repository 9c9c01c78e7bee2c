//! Writes the reconstructed pictures in display order, raw or as Y4M.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use hevc_me::{Frame, Packet};

use crate::input::Video;
use crate::output::{OutputFile, Outputs};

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
        let is_y4m = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("y4m"));
        let header = is_y4m.then(|| y4m_header(video));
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

/// A frame as raw and Y4M files hold it.
pub fn raw_bytes(frame: &Frame) -> &[u8] {
    frame.as_i420().or(frame.as_i420_10().map(bytemuck::cast_slice)).unwrap_or_default()
}

/// The first line of a Y4M file.
pub fn y4m_header(Video { size, depth, frame_rate: rate, tags, .. }: Video) -> String {
    let shape = tags.sample_aspect_ratio.map_or((0, 0), |ratio| (ratio.numerator, ratio.denominator));
    let colour_space = match (depth, tags.chroma_location) {
        (8, Some(1)) => "420jpeg",
        (8, Some(2)) => "420paldv",
        (8, _) => "420mpeg2",
        _ => "420p10",
    };
    let range = if tags.full_range { "FULL" } else { "LIMITED" };
    format!(
        "YUV4MPEG2 W{} H{} F{}:{} Ip A{}:{} C{colour_space} XCOLORRANGE={range}\n",
        size.width, size.height, rate.numerator, rate.denominator, shape.0, shape.1
    )
}
