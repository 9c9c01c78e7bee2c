//! The subcommands, and the way from the arguments to one of them.

use std::io::Write;

use anyhow::Result;
use clap::{CommandFactory, Parser};

/// An HEVC encoder whose motion search runs on the GPU
#[derive(Parser)]
#[command(name = "hevc-me", version, args_override_self = true)]
enum Command {
    /// Find motion vectors without encoding
    Motion(crate::motion::Arguments),
    /// List the devices that can run the search, and why any backend is unavailable
    Devices,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// Parses the process's arguments and does what they say.
pub fn run() -> Result<()> {
    match Command::parse() {
        Command::Motion(arguments) => crate::motion::run(&arguments),
        Command::Devices => crate::devices::run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "hevc-me", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
    }
}
