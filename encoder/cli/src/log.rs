//! What the user reads: results on stdout, messages on stderr, and the progress line that they must not run into.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hevc_me_media::FrontEnd;
use indicatif::ProgressBar;

/// How much is said. The names and numbers are x265's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Verbosity {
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

/// The flag of each subcommand that has messages.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct LogFlags {
    /// How much to say
    #[arg(long, value_name = "LEVEL", default_value = "info", allow_negative_numbers = true)]
    pub log_level: Verbosity,
}

struct Log {
    level: Verbosity,
    bar: Option<ProgressBar>,
    /// Whether the last thing written ended in a carriage return.
    line_open: bool,
    /// What has been said that is not to be said again.
    said: BTreeSet<String>,
}

fn log() -> MutexGuard<'static, Log> {
    static LOG: Mutex<Log> =
        Mutex::new(Log { level: Verbosity::Info, bar: None, line_open: false, said: BTreeSet::new() });
    LOG.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Says the libraries' notices, and spells their options as flags.
pub struct Stderr;

impl FrontEnd for Stderr {
    fn info(&self, notice: String) {
        info(notice);
    }

    fn warning(&self, notice: String) {
        warning(notice);
    }

    fn option(&self, field: &str) -> String {
        format!("--{}", field.replace('_', "-"))
    }
}

/// A message that was collected, and not printed.
pub struct Notice {
    /// Whether the result may not be what the user wants.
    pub is_warning: bool,
    /// What it says.
    pub text: String,
}

thread_local! {
    static COLLECTED: RefCell<Option<Vec<Notice>>> = const { RefCell::new(None) };
}

/// Runs `work`, and returns what this thread would have said meanwhile.
pub fn collect_notices<T>(work: impl FnOnce() -> T) -> (T, Vec<Notice>) {
    COLLECTED.set(Some(Vec::new()));
    (work(), COLLECTED.take().unwrap_or_default())
}

fn is_collected(is_warning: bool, message: &impl Display) -> bool {
    let collect = |notices: &mut Vec<_>| notices.push(Notice { is_warning, text: message.to_string() });
    COLLECTED.with_borrow_mut(|notices| notices.as_mut().map(collect).is_some())
}

/// Drops later messages that matter less than `level`.
pub fn set_level(level: Verbosity) {
    log().level = level;
}

/// Names the bar that messages are printed above.
pub fn set_bar(bar: Option<ProgressBar>) {
    log().bar = bar;
}

/// Says what was inferred, chosen or done.
pub fn info(message: impl Display) {
    if !is_collected(false, &message) {
        say(Verbosity::Info, "", message);
    }
}

/// The same, unless it has been said already.
pub fn info_once(message: impl Display) {
    if log().said.insert(message.to_string()) {
        info(message);
    }
}

/// Says that the result may not be what the user wants. A batch would repeat what its flags call for, so it is said once.
pub fn warning(message: impl Display) {
    if !is_collected(true, &message) && log().said.insert(message.to_string()) {
        say(Verbosity::Warning, "warning: ", message);
    }
}

/// Says why the command failed.
pub fn error(message: impl Display) {
    say(Verbosity::Error, "error: ", message);
}

/// Writes a line that the next one replaces.
pub fn progress_line(line: impl Display) {
    let mut log = log();
    log.line_open = true;
    write(&format!("{line}\r"));
}

fn say(level: Verbosity, label: &str, message: impl Display) {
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

/// Writes to stdout. A reader that has seen enough, as `head` does, is no error.
pub fn print(text: &[u8]) -> anyhow::Result<()> {
    match std::io::stdout().write_all(text) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}
