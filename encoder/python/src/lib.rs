//! `hevc_me._native`: the half of the Python package that reads arrays and runs the encoder.
//!
//! The Python half chooses how an array is handed over, names the files, and knows of threads, forks and the exit.

#[allow(unsafe_code)]
mod array;
mod context;
#[allow(unsafe_code)]
mod dlpack;
mod errors;
mod feeder;
mod flow;
mod frames;
#[allow(unsafe_code)]
mod gather;
mod options;
mod process;
mod stream;

#[pyo3::pymodule(name = "_native", gil_used = true)]
mod native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{context::Context, flow::Flow, options::Options, stream::Stream};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `hevc-me` command, and returns its exit status.
    #[pyfunction]
    fn command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| hevc_me_cli::run_as_script(arguments))
    }

    /// The environment variables to set before a GPU's driver is loaded.
    #[pyfunction]
    fn driver_environment() -> Vec<(&'static str, &'static str)> {
        hevc_me_cli::for_drivers().collect()
    }
}
