//! The command line of `encode`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use hevc_me::Coder;
use hevc_me_media::{Format, Usage};

use crate::flags::{CodingFlags, ColourFlags, InputFlags, QUALITY, SearchFlags, one_of};
use crate::log::{self, LogFlags, Verbosity};

const DEFAULT_STATS: &str = "hevc-me_2pass.log";

#[derive(Debug, clap::Args)]
pub struct EncodeFlags {
    /// Raw .yuv, .y4m, compressed video or images such as take_%04d.png (through ffmpeg), or - for stdin
    #[arg(value_name = "INPUT", required_unless_present_any = ["input", "fullhelp"])]
    paths: Vec<PathBuf>,

    /// The input, as x265 names it
    #[arg(long, value_name = "INPUT")]
    input: Option<PathBuf>,

    /// A .mp4, .mkv, .mov, .ts, .m3u8 or .hevc file, or - for stdout [default: INPUT with .hevc]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Encode every INPUT into this folder, skipping those that an earlier run has finished
    #[arg(long, value_name = "DIR")]
    #[arg(conflicts_with_all = ["output", "pass", "recon", "csv", "summary", "split_log", "split_replay"])]
    pub out_dir: Option<PathBuf>,

    /// The format of the files in --out-dir [default: mkv for Matroska and WebM, else mp4]
    #[arg(long, value_name = "FORMAT", requires = "out_dir", value_parser = ["mp4", "mkv", "mov", "ts", "m3u8", "hevc"])]
    pub out_format: Option<String>,

    /// Leave out the input's sound, subtitles, chapters and tags
    #[arg(long)]
    pub video_only: bool,

    /// Print this help and every x265 flag that is taken
    #[arg(long)]
    pub fullhelp: bool,

    /// Whether the program was called as x265 is.
    #[arg(skip)]
    pub is_x265_call: bool,

    #[command(flatten)]
    pub coding: CodingFlags,

    /// 1 writes --stats; 2 reads it, to meet --bitrate closely; 3 does both
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=3), help_heading = QUALITY)]
    pub pass: Option<u8>,

    /// What one pass tells the next
    #[arg(long, value_name = "FILE", default_value = DEFAULT_STATS, help_heading = QUALITY)]
    pub stats: PathBuf,

    #[command(flatten)]
    pub reading: InputFlags,

    #[command(flatten)]
    pub search: SearchFlags,

    /// Who codes the pictures; auto follows measured times, unless the flags ask for the same bytes on every run
    #[arg(long, default_value = "auto", value_parser = one_of::<Coder>(Coder::NAMES), help_heading = QUALITY)]
    pub coder: Coder,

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

    /// Write each picture's share of the search window and its coder, for --split-replay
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

    #[command(flatten)]
    pub log: LogFlags,
}

impl EncodeFlags {
    /// The inputs of a batch.
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.input.iter().chain(&self.paths)
    }

    /// x265 shows its progress at any level, and its front ends ask for errors alone.
    pub fn shows_progress(&self) -> bool {
        let least = if self.is_x265_call { Verbosity::Error } else { Verbosity::Info };
        !self.reports.no_progress && self.reports.log.log_level >= least
    }

    /// The input and the output. x265 also takes the output without its flag.
    pub fn paths(&self) -> Result<(&Path, PathBuf)> {
        let mut paths = self.inputs().chain(&self.output);
        match (paths.next(), paths.next(), paths.next()) {
            (Some(input), Some(output), None) => {
                self.check_unflagged(input, output).map(|()| (input.as_path(), output.clone()))
            }
            (Some(input), None, _) if input != Path::new("-") => Ok((input, input.with_extension("hevc"))),
            (_, None, _) => bail!(Usage("standard input has no name to give the output: add -o FILE".into())),
            _ => bail!(Usage(
                "too many paths: give one input and one output, or --out-dir DIR for several inputs".into()
            )),
        }
    }

    /// An output without `-o` may be a second input, as in `*.mp4`, so it must be new. But x265's scripts write over
    /// their streams, and can read none.
    fn check_unflagged(&self, input: &Path, output: &Path) -> Result<()> {
        let is_stream = |path| Format::of(path) == Some(Format::AnnexB);
        let is_x265_output = self.is_x265_call && is_stream(output) && !is_stream(input);
        let is_safe = self.output.is_some() || is_x265_output || output == "-" || !has_content(output);
        let advice = "give --out-dir DIR for several inputs, or name the output with -o to replace it";
        ensure!(is_safe, Usage(format!("the second path, {}, exists: {advice}", output.display())));
        Ok(())
    }

    /// Names the outputs that the command line does not, and says which of them replace a file.
    pub fn announce_default_outputs(&self, output: &Path) {
        let is_named = self.paths.iter().chain(&self.output).any(|path| path == output);
        let has_default_stats = self.pass == Some(1) && self.stats == Path::new(DEFAULT_STATS);
        for (path, flag, is_default) in [(output, "-o", !is_named), (&self.stats, "--stats", has_default_stats)] {
            match (is_default, has_content(path)) {
                (false, _) => {}
                (true, false) => log::info(format_args!("writing {}", path.display())),
                (true, true) => log::info(format_args!("replacing {}; {flag} gives another name", path.display())),
            }
        }
    }
}

pub fn has_content(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0)
}
