//! Internal to hevc-me: the `hevc-me` command, for its binary and for the Python package.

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
pub mod keywords;
mod log;
mod memory;
mod motion;
mod progress;
mod signals;
mod text;
mod tune;
mod x265;

use std::ffi::OsString;

pub use environment::for_drivers;
pub use log::{Notice, Stderr, collect_notices};

/// Does what the arguments say, as all that the process does, and returns its exit status.
pub fn run(arguments: Vec<OsString>) -> u8 {
    memory::watch_panics();
    let Err(error) = command::run(arguments) else { return 0 };
    #[cfg(unix)]
    let error = memory::explain(error);
    log::error(format_args!("{error:#}"));
    let status = failure::exit_status(&error);
    if error.is::<failure::Stopped>() {
        // A thread may have been left inside a GPU's driver, whose exit handlers would then crash or hang.
        failure::quit(status);
    }
    status
}

/// [`run`] in an interpreter, whose own program and arguments are not the command's.
pub fn run_as_script(arguments: Vec<OsString>) -> u8 {
    hevc_me_bench::set_invocation(arguments.clone());
    run(arguments)
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(265);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
