//! Runs a program to its end, and measures the whole process.

use std::io::{Read, Seek, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

pub struct Finished {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_memory_bytes: u64,
    /// Its stdout and stderr.
    pub messages: String,
}

/// Runs a command with `input` on a pipe. An exit status other than 0 is an error that quotes the cause.
pub fn run(mut command: Command, input: &[u8]) -> Result<Finished> {
    let mut log = tempfile::tempfile()?;
    command.stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let start = Instant::now();
    let mut child = command.spawn().context("it cannot be started")?;
    if let Some(mut stdin) = child.stdin.take() {
        // A program that stops reading says why by its exit status.
        let _ = stdin.write_all(input);
    }
    let usage = child.wait4()?;
    let seconds = start.elapsed().as_secs_f64();

    let mut messages = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut messages))?;
    let messages = String::from_utf8_lossy(&messages).into_owned();
    ensure!(usage.status.success(), "{}: {}", usage.status, cause(&messages));
    let cpu_seconds = (usage.rusage.utime + usage.rusage.stime).as_secs_f64();
    Ok(Finished { seconds, cpu_seconds, peak_memory_bytes: usage.rusage.maxrss, messages })
}

/// The last line that names an error, since the program's usage may follow it, or else the last line.
fn cause(messages: &str) -> &str {
    let names_error = |line: &&str| line.contains("error") || line.starts_with("invalid");
    messages.lines().rfind(names_error).or(messages.trim_end().lines().last()).unwrap_or("no message")
}

#[cfg(test)]
mod tests {
    use super::cause;

    #[test]
    fn the_cause_is_neither_an_earlier_warning_nor_the_usage() {
        assert_eq!(cause("warning: a driver error\nerror: the disk is full\n"), "error: the disk is full");
        assert_eq!(cause("invalid argument: depth\nsee --help\n"), "invalid argument: depth");
        assert_eq!(cause("starting\nout of order\n\n"), "out of order");
    }
}
