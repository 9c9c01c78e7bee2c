//! The `hevc-me` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    #[allow(unsafe_code)]
    for (name, value) in hevc_me_cli::for_drivers() {
        // SAFETY: nothing has run yet, so there is no other thread to read the environment.
        unsafe { std::env::set_var(name, value) };
    }
    hevc_me_cli::run(std::env::args_os().collect()).into()
}
