//! `hevc-me tune`: times each launch shape on the user's GPU, and remembers the winners.

use std::io::Write;

use anyhow::{Context, Result};
use hevc_me::devices::{TuningReport, tune};
use hevc_me::{Backend, SearchSettings};

use crate::flags::{cache_path, one_of};

/// The arguments of `hevc-me tune`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Whose device to tune; auto takes the one that a search would use
    #[arg(long, default_value = "auto", value_parser = one_of::<Backend>(&["auto", "cuda", "wgpu"]))]
    backend: Backend,

    /// Which of the backend's devices, as `hevc-me devices` numbers them
    #[arg(long, value_name = "N")]
    device: Option<usize>,
}

/// Runs the subcommand.
pub fn run(arguments: &Arguments) -> Result<()> {
    let path = cache_path().context("there is no home folder to keep the result in")?;
    let settings = SearchSettings::default().with_backend(arguments.backend);
    let report = tune(&arguments.device.into_iter().fold(settings, SearchSettings::with_device))?;
    report.save(&path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(writeln!(std::io::stdout(), "{}\nsaved in {}", table(&report), path.display())?)
}

fn table(TuningReport { device, trials, best }: &TuningReport) -> String {
    let mut lines = vec![
        crate::devices::describe(device),
        format!("{:<36}{:>16}{:>16}", "launch shape (* is fastest)", "large work", "small work"),
    ];
    for trial in trials {
        let [large, small] = [(trial.large, best.large), (trial.small, best.small)].map(|(time, winner)| {
            format!("{}{:.3} ms", if trial.shape == winner { "* " } else { "" }, time.as_secs_f64() * 1e3)
        });
        lines.push(format!("{:<36}{large:>16}{small:>16}", trial.shape.to_string()));
    }
    lines.join("\n")
}
