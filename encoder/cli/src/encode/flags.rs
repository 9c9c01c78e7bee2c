//! The command line of `encode`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use hevc_me::Coder;
use hevc_me_media::{Format, Usage};

use crate::flags::{CodingFlags, ColourFlags, InputFlags, QUALITY, SearchFlags, one_of};
use crate::log;

const DEFAULT_STATS: &str = "hevc-me_2pass.log";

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

    /// Who codes the B pictures; auto follows measured times, unless the flags ask for the same bytes on every run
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

    /// How much to say
    #[arg(long, value_name = "LEVEL", default_value = "info", allow_negative_numbers = true)]
    pub log_level: log::Verbosity,
}

impl EncodeFlags {
    /// The input and the output.
    pub fn paths(&self) -> Result<(&Path, PathBuf)> {
        let mut paths = [&self.input, &self.first_path, &self.second_path, &self.output].into_iter().flatten();
        match (paths.next(), paths.next(), paths.next()) {
            (Some(input), Some(output), None) => {
                self.check_unflagged(input, output).map(|()| (input.as_path(), output.clone()))
            }
            (Some(input), None, _) if input != Path::new("-") => Ok((input, input.with_extension("hevc"))),
            (_, None, _) => bail!(Usage("standard input has no name to give the output: add -o FILE".into())),
            _ => bail!(Usage("too many paths: give one input and one output".into())),
        }
    }

    /// An output without `-o` may be a second input, as in `*.mp4`, so it must be new. But x265's scripts write over
    /// their streams, and can read none.
    fn check_unflagged(&self, input: &Path, output: &Path) -> Result<()> {
        let is_stream = |path| Format::of(path) == Some(Format::AnnexB);
        let is_x265_output = self.is_x265_call && is_stream(output) && !is_stream(input);
        let is_safe = self.output.is_some() || is_x265_output || output == "-" || !has_content(output);
        let advice = "give one input at a time, or name the output with -o to replace it";
        ensure!(is_safe, Usage(format!("the second path, {}, exists: {advice}", output.display())));
        Ok(())
    }

    /// Names the outputs that the command line does not, and says which of them replace a file.
    pub fn announce_default_outputs(&self, output: &Path) {
        let is_named =
            [&self.first_path, &self.second_path, &self.output].iter().any(|path| path.as_deref() == Some(output));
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

fn has_content(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0)
}
