//! The time spent in each stage, summed over threads.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, Instant};

#[derive(Default)]
pub(crate) struct Clock(AtomicU64);

impl Clock {
    pub fn add(&self, time: Duration) {
        self.0.fetch_add(time.as_nanos() as u64, Ordering::Relaxed);
    }

    pub fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.add(start.elapsed());
        result
    }

    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.0.load(Ordering::Relaxed))
    }
}

#[derive(Default)]
pub(crate) struct Clocks {
    pub scout: Clock,
    pub denoise: Clock,
    pub device_search: Clock,
    pub cpu_search: Clock,
    pub code: Clock,
    pub filter: Clock,
    pub entropy: Clock,
    /// How many frames have come in.
    pub frames: AtomicU32,
}

impl Clocks {
    /// The mean time of the stages other than searching and coding.
    pub fn other_work_for_a_frame(&self) -> Duration {
        let total: Duration =
            [&self.scout, &self.denoise, &self.filter, &self.entropy].into_iter().map(Clock::total).sum();
        total / self.frames.load(Ordering::Relaxed).max(1)
    }
}
