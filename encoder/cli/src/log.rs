//! Messages on stderr, and the progress line that they must not run into.

use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::ProgressBar;

/// How much is said. The names and numbers are x265's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Level {
    #[value(alias = "-1")]
    None,
    #[value(alias = "0")]
    Error,
    #[value(alias = "1")]
    Warning,
    #[default]
    #[value(aliases = ["2", "3", "4", "debug", "full"])]
    Info,
}

struct Log {
    level: Level,
    bar: Option<ProgressBar>,
    /// Whether the last thing written ended in a carriage return.
    line_open: bool,
}

fn log() -> MutexGuard<'static, Log> {
    static LOG: Mutex<Log> = Mutex::new(Log { level: Level::Info, bar: None, line_open: false });
    LOG.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Drops later messages that matter less than `level`.
pub fn set_level(level: Level) {
    log().level = level;
}

/// Names the bar that messages are printed above.
pub fn set_bar(bar: Option<ProgressBar>) {
    log().bar = bar;
}

/// Says what was inferred, chosen or done.
pub fn info(message: impl Display) {
    say(Level::Info, "", message);
}

/// Says that the result may not be what the user wants.
pub fn warning(message: impl Display) {
    say(Level::Warning, "warning: ", message);
}

/// Says why the command failed.
pub fn error(message: impl Display) {
    say(Level::Error, "error: ", message);
}

/// Writes a line that the next one replaces, whatever the level.
pub fn progress_line(line: impl Display) {
    let mut log = log();
    log.line_open = true;
    write(&format!("{line}\r"));
}

fn say(level: Level, label: &str, message: impl Display) {
    let mut log = log();
    if level > log.level {
        return;
    }
    let opening = if std::mem::take(&mut log.line_open) { "\n" } else { "" };
    let line = format!("{opening}hevc-me: {label}{message}\n");
    match &log.bar {
        Some(bar) => bar.suspend(|| write(&line)),
        None => write(&line),
    }
}

/// A closed stderr is no reason to lose an encode, so its errors are dropped.
fn write(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}
