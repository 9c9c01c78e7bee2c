//! The command line of `encode`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::failure::Usage;
use crate::flags::coding::{CodingFlags, QUALITY};
use crate::flags::colour::ColourFlags;
use crate::flags::{InputFlags, SearchFlags};
use crate::log;

#[derive(Debug, clap::Args)]
pub struct EncodeFlags {
    /// Raw .yuv, .y4m, compressed video (through ffmpeg), or - for stdin
    #[arg(value_name = "INPUT", required_unless_present_any = ["input", "fullhelp"])]
    first_path: Option<PathBuf>,

    /// x265 also takes the output without its flag.
    #[arg(hide = true, conflicts_with_all = ["input", "output"], value_name = "OUTPUT")]
    second_path: Option<PathBuf>,

    /// The input, as x265 names it
    #[arg(long, value_name = "INPUT")]
    input: Option<PathBuf>,

    /// A .hevc, .mp4 or .mkv file, or - for stdout [default: INPUT with .hevc]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Print this help and every x265 flag that is taken
    #[arg(long)]
    pub fullhelp: bool,

    #[command(flatten)]
    pub coding: CodingFlags,

    /// 1 writes --stats; 2 reads it, to meet --bitrate closely; 3 does both
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=3), help_heading = QUALITY)]
    pub pass: Option<u8>,

    /// What one pass tells the next
    #[arg(long, value_name = "FILE", default_value = "hevc-me_2pass.log", help_heading = QUALITY)]
    pub stats: PathBuf,

    #[command(flatten)]
    pub reading: InputFlags,

    #[command(flatten)]
    pub search: SearchFlags,

    #[command(flatten)]
    pub colour: ColourFlags,

    #[command(flatten)]
    pub reports: ReportFlags,
}

/// What is said and written besides the stream.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Reports", about = None, long_about = None)]
pub struct ReportFlags {
    /// Write the decoded pictures, as raw frames or, for a .y4m name, as Y4M
    #[arg(short, long, value_name = "FILE")]
    pub recon: Option<PathBuf>,

    /// Write a CSV row for each picture
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,

    /// Write the totals, the search and the time of each stage as JSON
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,

    /// Write each picture's share of the search window, for --split-replay
    #[arg(long, value_name = "FILE")]
    pub split_log: Option<PathBuf>,

    /// Measure PSNR
    #[arg(long)]
    pub psnr: bool,

    /// Measure SSIM
    #[arg(long)]
    pub ssim: bool,

    /// Show no progress
    #[arg(long)]
    pub no_progress: bool,

    /// How much to say
    #[arg(long, value_name = "LEVEL", default_value = "info", allow_negative_numbers = true)]
    pub log_level: log::Level,
}

impl EncodeFlags {
    /// The input and the output.
    pub fn paths(&self) -> Result<(&Path, PathBuf)> {
        let mut paths = [&self.input, &self.first_path, &self.second_path, &self.output].into_iter().flatten();
        match (paths.next(), paths.next(), paths.next()) {
            (Some(input), Some(output), None) => Ok((input, output.clone())),
            (Some(input), None, _) if input != Path::new("-") => Ok((input, input.with_extension("hevc"))),
            (_, None, _) => bail!(Usage("standard input has no name to give the output: add -o FILE".into())),
            _ => bail!(Usage("too many paths: give one input and one output".into())),
        }
    }
}
