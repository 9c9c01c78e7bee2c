//! `fit-weights`: fits the weights by which the CPU coder chooses its trials.

use clap::Parser;
use hevc_me_bench::fit::Fit;

fn main() -> anyhow::Result<()> {
    Fit::parse().run(&mut std::io::stdout())
}
