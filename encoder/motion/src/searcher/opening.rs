//! Puts off opening a GPU for an input of unknown length, until enough of it has come to repay that.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use hevc_me_jobs::lock;

/// No packet leaves before the choice is made, so a slow input is not waited for.
const LONGEST_WAIT: Duration = Duration::from_millis(1500);

/// What has been seen of the input.
#[derive(Default)]
struct Seen {
    frames: u64,
    is_all: bool,
    is_choice_needed: bool,
}

#[derive(Default)]
pub(super) struct Opening {
    seen: Mutex<Seen>,
    changed: Condvar,
}

impl Opening {
    pub fn count_frames(&self, frames: u64, is_all: bool) {
        let mut seen = lock(&self.seen);
        (seen.frames, seen.is_all) = (frames, is_all);
        self.changed.notify_all();
    }

    pub fn stop_waiting(&self) {
        lock(&self.seen).is_choice_needed = true;
        self.changed.notify_all();
    }

    /// Sleeps until it can tell whether to open a GPU. It does unless the input has ended, and is too short.
    pub fn is_worthwhile(&self, is_repaid_by: impl Fn(u64) -> bool) -> bool {
        let is_open = |seen: &mut Seen| !(seen.is_all || seen.is_choice_needed || is_repaid_by(seen.frames));
        let waited = self.changed.wait_timeout_while(lock(&self.seen), LONGEST_WAIT, is_open);
        let (seen, _) = waited.unwrap_or_else(PoisonError::into_inner);
        !seen.is_all || is_repaid_by(seen.frames)
    }
}
