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

/// Where an encode's time has gone so far.
#[derive(Clone, Debug)]
pub struct Statistics {
    stages: [(&'static str, Duration); 7],
}

impl Statistics {
    /// The name of each stage and its time, summed over threads. The stages may change between versions.
    pub fn stages(&self) -> impl Iterator<Item = (&'static str, Duration)> + use<> {
        self.stages.into_iter()
    }
}

impl Clocks {
    pub fn statistics(&self) -> Statistics {
        let clocks = [
            ("scout", &self.scout),
            ("denoise", &self.denoise),
            ("search_device", &self.device_search),
            ("search_cpu", &self.cpu_search),
            ("code", &self.code),
            ("filter", &self.filter),
            ("entropy", &self.entropy),
        ];
        Statistics { stages: clocks.map(|(name, clock)| (name, clock.total())) }
    }

    /// The mean time of the stages other than searching and coding.
    pub fn other_work_for_a_frame(&self) -> Duration {
        let total: Duration =
            [&self.scout, &self.denoise, &self.filter, &self.entropy].into_iter().map(Clock::total).sum();
        total / self.frames.load(Ordering::Relaxed).max(1)
    }
}
