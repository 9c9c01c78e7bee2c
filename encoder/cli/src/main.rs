//! The `hevc-me` command.

mod bench;
mod chunks;
mod command;
mod devices;
mod encode;
mod failure;
mod flags;
#[cfg(target_os = "linux")]
mod headless;
mod join;
mod log;
mod memory;
mod motion;
mod signals;
mod text;
mod tune;
mod x265;

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(feature = "cuda")]
    ask_cuda_for_few_queues();
    #[cfg(target_os = "linux")]
    headless::restart_without_display_probe();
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

/// The driver sets up eight hardware queues unless its environment says otherwise, and our three streams need no more
/// than one each. With four it opens a quarter sooner.
#[cfg(feature = "cuda")]
#[allow(unsafe_code)]
fn ask_cuda_for_few_queues() {
    const QUEUES: &str = "CUDA_DEVICE_MAX_CONNECTIONS";
    if std::env::var_os(QUEUES).is_none() {
        // SAFETY: `main` calls this first, so there is no other thread to read the environment.
        unsafe { std::env::set_var(QUEUES, "4") };
    }
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(265);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
