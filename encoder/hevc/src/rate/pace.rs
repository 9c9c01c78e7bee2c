//! How long frames last, when their timestamps stray from the frame rate. Times are in frames at that rate.

use crate::api::settings::Settings;

/// The frames that the recent pace is a mean of, and the most that one of them counts for, as a multiple of it.
const MEMORY: u64 = 16;
const STEEPEST_RISE: f64 = 4.0;
/// A pause earns the bits of at most this many seconds, or frames at the recent pace. A network does not save up.
const LONGEST_PAUSE: (f64, f64) = (1.0, 4.0);

pub(super) struct Pace {
    fps: f64,
    /// The clip's frames and its length, if both are known.
    whole: Option<(u64, f64)>,
    frames: u64,
    elapsed: f64,
    recent: f64,
}

impl Pace {
    pub fn new(settings: &Settings) -> Self {
        let length = settings.duration.map(|duration| duration.as_secs_f64() * settings.fps());
        Self {
            fps: settings.fps(),
            whole: settings.expected_frames().zip(length),
            frames: 0,
            elapsed: 0.0,
            recent: 1.0,
        }
    }

    /// Takes the time from one frame to the next, and returns the time whose bits the frame earns.
    pub fn add(&mut self, interval: f64) -> f64 {
        let longest = (LONGEST_PAUSE.0 * self.fps).max(LONGEST_PAUSE.1 * self.recent);
        self.frames += 1;
        self.elapsed += interval;
        self.recent += (interval.min(STEEPEST_RISE * self.recent) - self.recent) / self.frames.min(MEMORY) as f64;
        match self.whole {
            // The last frame is shown until the end.
            Some((frames, length)) if frames == self.frames => interval + (length - self.elapsed).max(0.0),
            Some(_) => interval,
            None => interval.min(longest),
        }
    }

    /// The frames in a second, lately.
    pub fn fps(&self) -> f64 {
        self.fps / self.recent
    }

    /// What each frame still to come is expected to last.
    pub fn coming(&self) -> f64 {
        let rest = self.whole.filter(|&(frames, length)| frames > self.frames && length > self.elapsed);
        rest.map_or(self.recent, |(frames, length)| (length - self.elapsed) / (frames - self.frames) as f64)
    }
}
