//! The time spent in each stage, summed over threads.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use hevc_me_jobs::Clock;

#[derive(Default)]
pub(crate) struct Clocks {
    pub scout: Clock,
    pub denoise: Clock,
    pub device_search: Clock,
    pub cpu_search: Clock,
    pub code: Clock,
    pub device_code: Clock,
    /// Checking what the GPU has decided, and deriving its bins.
    pub write: Clock,
    pub filter: Clock,
    pub entropy: Clock,
    /// How many frames have come in.
    pub frames: AtomicU32,
}

/// Where an encode's time has gone so far.
#[derive(Clone, Debug)]
pub struct Statistics {
    stages: [(&'static str, Duration); 9],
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
            ("code_device", &self.device_code),
            ("write", &self.write),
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
