//! `hevc-me bench`: measures the motion search and whole encodes on this machine, and writes a report.

use anyhow::Result;
use hevc_me_bench::{Benchmark, BenchmarkOptions};

use crate::flags::{InputFlags, PRESETS, cache_path, named};
use crate::signals::Signals;

#[derive(Debug, clap::Args)]
#[command(mut_arg("frames", |flag| flag.hide_default_value(true).help("The most frames of each clip [default: 150]")))]
pub struct BenchFlags {
    /// The presets of every encoder
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "ultrafast,medium")]
    #[arg(value_parser = named(PRESETS))]
    presets: Vec<hevc_me::Preset>,

    #[command(flatten)]
    options: BenchmarkOptions,

    #[command(flatten)]
    input: InputFlags,
}

/// Runs the subcommand.
pub fn run(flags: &BenchFlags) -> Result<()> {
    let benchmark = Benchmark::prepare(&flags.options, &flags.presets, &flags.input.options(), cache_path())?;
    let signals = Signals::watch()?;
    benchmark.run(&|| signals.check())
}
