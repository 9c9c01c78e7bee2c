//! `hevc-me chunks`: frame ranges to encode apart, which start at scene cuts and take about equal work.

mod plan;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use hevc_me::CutFinder;
use hevc_me_media::Input;

use self::plan::Chunk;
use crate::flags::InputFlags;
use crate::log::LogFlags;

const LIST_VERSION: u32 = 1;

#[derive(Debug, clap::Args)]
pub struct ChunksFlags {
    /// Raw .yuv, .y4m, compressed video (through ffmpeg), or - for stdin
    input: PathBuf,

    /// Make as many chunks as it takes for a mean length of at most this many frames
    #[arg(long, value_name = "N", default_value = "250")]
    length: NonZeroUsize,

    /// Make this many chunks instead
    #[arg(long, value_name = "N", conflicts_with = "length")]
    count: Option<NonZeroUsize>,

    #[command(flatten)]
    pub log: LogFlags,

    #[command(flatten)]
    reading: InputFlags,
}

#[derive(serde::Serialize)]
struct ChunkList {
    version: u32,
    frames: usize,
    chunks: Vec<Chunk>,
}

/// Runs the subcommand.
pub fn run(flags: &ChunksFlags) -> Result<()> {
    let input = Input::open(&flags.input, &flags.reading.options(), None)?.read_ahead()?;
    let mut finder = CutFinder::default();
    while let Some(frame) = input.recv()? {
        finder.send(&frame?);
    }
    let frames: Vec<_> = finder.finish().into_iter().map(Into::into).collect();
    let count = flags.count.map_or(frames.len().div_ceil(flags.length.get()), usize::from);
    let chunks = plan::divide(&frames, count, flags.reading.seek);
    let list = serde_json::to_string_pretty(&ChunkList { version: LIST_VERSION, frames: frames.len(), chunks })?;
    crate::log::print((list + "\n").as_bytes())
}
