//! Progress on stderr: a bar on a terminal, and on a pipe the lines that x265's front ends parse.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::report::Tally;
use crate::log;

const INTERVAL: Duration = Duration::from_millis(250);

pub struct Progress {
    display: Display,
    shown: Option<Instant>,
}

enum Display {
    Hidden,
    Bar(ProgressBar),
    Lines,
}

impl Progress {
    pub fn new(frames: Option<u64>, is_wanted: bool) -> Self {
        let display = match (is_wanted, std::io::stderr().is_terminal()) {
            (false, _) => Display::Hidden,
            (true, false) => Display::Lines,
            (true, true) => Display::Bar(bar(frames)),
        };
        Self { display, shown: None }
    }

    /// Shows the totals, unless that was done a moment ago.
    pub fn show(&mut self, tally: &Tally) {
        if self.shown.is_none_or(|shown| shown.elapsed() >= INTERVAL) {
            self.shown = Some(Instant::now());
            self.draw(tally);
        }
    }

    /// Clears the bar, or writes the last line.
    pub fn finish(&self, tally: &Tally) {
        if let Display::Bar(bar) = &self.display {
            bar.finish_and_clear();
            log::set_bar(None);
        } else if self.shown.is_some() {
            self.draw(tally);
        }
    }

    fn draw(&self, tally: &Tally) {
        let rates = format!("{:.2} fps, {:.2} kb/s", tally.speed(), tally.kilobit_rate());
        match &self.display {
            Display::Hidden => {}
            Display::Lines => log::progress_line(format_args!("{} frames: {rates}", tally.frames())),
            Display::Bar(bar) => {
                bar.set_position(tally.frames());
                bar.set_message(rates);
                log::set_bar(Some(bar.clone()));
            }
        }
    }
}

fn bar(frames: Option<u64>) -> ProgressBar {
    let (bar, template) = match frames {
        Some(frames) => (ProgressBar::new(frames), "{wide_bar} {pos}/{len} frames, {msg}, {eta} left"),
        None => (ProgressBar::no_length(), "{pos} frames, {msg}, {elapsed}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the template is well formed"))
}
