//! `hevc-me join`: chunks that were encoded apart become one stream.

use std::path::PathBuf;

use anyhow::Result;
use hevc_me_media::Join;

use crate::log::{LogFlags, Stderr};
use crate::signals::Signals;

#[derive(Debug, clap::Args)]
pub struct JoinFlags {
    /// The chunks in order: .hevc files that `hevc-me encode` finished with the same settings
    #[arg(required = true, value_name = "CHUNK")]
    chunks: Vec<PathBuf>,

    /// A .hevc, .mp4, .mkv, .ts or .m3u8 file, or - for stdout
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    pub log: LogFlags,
}

/// Runs the subcommand. Every chunk is checked before the output is touched.
pub fn run(flags: &JoinFlags) -> Result<()> {
    let join = Join::check(&flags.chunks, &Stderr)?;
    let signals = Signals::watch()?;
    join.write(&flags.output, || signals.check())
}
