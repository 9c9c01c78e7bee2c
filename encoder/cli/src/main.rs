//! The `hevc-me` command.

mod batch;
mod bench;
mod chunks;
mod command;
mod devices;
mod encode;
mod environment;
mod failure;
mod flags;
mod join;
mod log;
mod memory;
mod motion;
mod progress;
mod signals;
mod text;
mod tune;
mod x265;

use std::process::ExitCode;

fn main() -> ExitCode {
    #[allow(unsafe_code)]
    for (name, value) in environment::for_drivers() {
        // SAFETY: nothing has run yet, so there is no other thread to read the environment.
        unsafe { std::env::set_var(name, value) };
    }
    memory::watch_panics();
    match command::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            #[cfg(unix)]
            let error = memory::explain(error);
            log::error(format_args!("{error:#}"));
            let status = failure::exit_status(&error);
            if error.is::<failure::Stopped>() {
                // A thread may have been left inside a GPU's driver, whose exit handlers would then crash or hang.
                failure::quit(status);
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
