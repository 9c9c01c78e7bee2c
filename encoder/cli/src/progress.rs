//! Progress on stderr: a bar on a terminal, and on a pipe the lines that x265's front ends parse.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::log;

const INTERVAL: Duration = Duration::from_millis(250);

/// How far the work has come.
pub struct Status {
    pub done: u64,
    pub details: String,
}

pub struct Progress {
    /// What is counted.
    unit: &'static str,
    display: Display,
    shown: Option<Instant>,
}

enum Display {
    Hidden,
    Bar(ProgressBar),
    Lines,
}

impl Progress {
    pub fn new(total: Option<u64>, unit: &'static str, is_wanted: bool) -> Self {
        let display = match (is_wanted, std::io::stderr().is_terminal()) {
            (false, _) => Display::Hidden,
            (true, false) => Display::Lines,
            (true, true) => Display::Bar(bar(total, unit)),
        };
        Self { unit, display, shown: None }
    }

    /// Shows the status, unless that was done a moment ago.
    pub fn show(&mut self, status: impl FnOnce() -> Status) {
        if self.shown.is_none_or(|shown| shown.elapsed() >= INTERVAL) {
            self.shown = Some(Instant::now());
            self.draw(status());
        }
    }

    /// Clears the bar, or writes the last line.
    pub fn finish(&self, status: Status) {
        if let Display::Bar(bar) = &self.display {
            bar.finish_and_clear();
            log::set_bar(None);
        } else if self.shown.is_some() {
            self.draw(status);
        }
    }

    fn draw(&self, Status { done, details }: Status) {
        match &self.display {
            Display::Hidden => {}
            Display::Lines => log::progress_line(format_args!("{done} {}: {details}", self.unit)),
            Display::Bar(bar) => {
                bar.set_position(done);
                bar.set_message(details);
                log::set_bar(Some(bar.clone()));
            }
        }
    }
}

fn bar(total: Option<u64>, unit: &'static str) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{wide_bar} {pos}/{len} {prefix}, {msg}, {eta} left"),
        None => (ProgressBar::no_length(), "{pos} {prefix}, {msg}, {elapsed}"),
    };
    bar.with_prefix(unit).with_style(ProgressStyle::with_template(template).expect("the template is well formed"))
}
