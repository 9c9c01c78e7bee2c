//! The `hevc-me` command.

mod bench;
mod bitstream;
mod chunks;
mod command;
mod devices;
mod encode;
mod failure;
mod flags;
#[cfg(target_os = "linux")]
mod headless;
mod input;
mod join;
mod log;
mod motion;
mod output;
mod quality;
mod signals;
mod tune;
mod x265;

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    headless::restart_without_display_probe();
    match command::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log::error(format_args!("{error:#}"));
            let status = failure::exit_status(&error);
            if error.is::<failure::Stopped>() {
                // A thread may have been left inside a GPU's driver, whose exit handlers would then crash or hang.
                signal_hook::low_level::exit(status.into());
            }
            ExitCode::from(status)
        }
    }
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(265);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
