//! Moves the hybrid's split, from measured times. It reads no clock of its own.
//!
//! A picture takes the longer of the device's time and the CPU's time per worker, or their sum if the two cannot
//! overlap. The balancer predicts that for each share and takes the best. At a share of 0 there are no hints: the
//! device rests, and the coder is slower. A GPU that cannot keep up at any share takes only some of the pictures.

use std::collections::VecDeque;
use std::time::Duration;

/// Shares are multiples of `1 / STEPS`: 8 rows of the default window, which is what the kernels do in one pass.
const STEPS: u32 = 16;
pub(crate) const LEAST_SHARE: f32 = 1.0 / STEPS as f32;
/// The weight of the newest search time.
const SMOOTHING: f64 = 0.35;
/// Feeding times differ by layer, so they are averaged over a whole pyramid.
const SAMPLES: usize = 16;
/// Pictures are coded side by side, and a pyramid's cheapest end together, so coding times need two pyramids.
const CODING_SAMPLES: usize = 2 * SAMPLES;
/// A smaller share must promise this much before the split moves down.
const HYSTERESIS: f64 = 0.02;
/// The least that the coder is taken to slow down without hints. A lower measurement only compares unlike layers.
const LEAST_SLOWDOWN: f64 = 1.25;
/// The most of its time that a GPU is given while it takes only some of the pictures, so that none of them queues.
const PART_TIME_LOAD: f64 = 0.9;
/// A GPU that would take fewer of the pictures than this rests instead: each would hold up too many others.
const LEAST_DUTY: f64 = 0.2;
/// The fewest pictures between trials of a resting device.
const TRIAL_INTERVAL: f64 = 12.0;
/// The most of the run's time that those trials take, if they use the CPU.
const TRIAL_BUDGET: f64 = 0.025;

/// Where the exhaustive search runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// On hardware of its own.
    Gpu,
    /// Likewise, but the workers have no other picture to code meanwhile.
    AwaitedGpu,
    /// In jobs among the coder's.
    Workers,
    /// On the threads of a software device. They compete with the workers, so while both run, both take twice as long.
    Software,
}

/// What the search of one picture took.
#[derive(Clone, Copy, Debug)]
pub struct SearchTimes {
    /// The exhaustive searcher's share of the window, above 0.
    pub share: f32,
    /// How many references were searched.
    pub references: usize,
    /// The device's time in its band.
    pub band: Duration,
    /// The device's time in refinement, which does not depend on the share.
    pub refinement: Duration,
    /// The time of the device's thread in copying and checking. It overlaps the device's own, and can exceed it.
    pub feeding: Duration,
    /// The CPU's time in the rest of the window, summed over the workers.
    pub rest: Duration,
}

/// An exponential moving average, 0 until it has a sample.
#[derive(Clone, Copy, Debug, Default)]
struct Smoothed(Option<f64>);

impl Smoothed {
    fn add(&mut self, sample: f64, weight: f64) {
        self.0 = Some(self.0.map_or(sample, |mean| mean + weight * (sample - mean)));
    }

    fn get(self) -> f64 {
        self.0.unwrap_or(0.0)
    }
}

/// Chooses each picture's share.
#[derive(Clone, Debug)]
pub struct Balancer {
    workers: f64,
    site: Site,
    /// The latest search by the clock, which for a software device includes waiting for a core.
    latest_search: f64,
    step: u32,
    /// The searches that have fallen due, less those begun.
    credit: f64,
    references: Smoothed,
    /// The latest feeding times. They come in bursts, since one picture of a batch bears the feeding of all.
    feeding: VecDeque<f64>,
    /// These three are seconds for one reference; the searches are scaled to the whole window.
    band: Smoothed,
    refinement: Smoothed,
    rest: Smoothed,
    /// The latest coding times, and whether each had hints.
    coding: VecDeque<(f64, bool)>,
    slowdown: f64,
    /// While the device also codes pictures: the seconds that it spends on one.
    device_coding: Option<f64>,
}

impl Balancer {
    /// Starts at half.
    pub fn new(workers: usize, site: Site) -> Self {
        Self {
            workers: workers as f64,
            site,
            latest_search: 0.0,
            step: STEPS / 2,
            credit: 0.0,
            references: Smoothed::default(),
            feeding: VecDeque::new(),
            band: Smoothed::default(),
            refinement: Smoothed::default(),
            rest: Smoothed::default(),
            coding: VecDeque::new(),
            slowdown: LEAST_SLOWDOWN,
            device_coding: None,
        }
    }

    /// The share of the next picture.
    pub fn next_share(&mut self) -> f32 {
        if self.band.0.is_some() {
            self.step = self.best_step();
        }
        self.credit += self.duty(self.step);
        if self.credit < 1.0 {
            return 0.0;
        }
        self.credit -= 1.0;
        self.step.max(1) as f32 / STEPS as f32
    }

    /// Says that the device also codes pictures, and how long it takes for one; or that it no longer does.
    /// It can code only pictures that have hints, so meanwhile no share is 0.
    pub fn set_device_coding(&mut self, time: Option<Duration>) {
        self.device_coding = time.map(|time| time.as_secs_f64());
        self.step = self.step.max(time.is_some().into());
    }

    /// Whether the device is worth giving other work: it is not the CPU, and keeps up with most of the pictures.
    pub fn device_helps(&self) -> bool {
        matches!(self.site, Site::Gpu | Site::AwaitedGpu) && self.duty(self.step) > 0.5
    }

    /// Learns from a finished search.
    pub fn record_search(&mut self, times: SearchTimes) {
        let (share, references) = (f64::from(times.share), times.references as f64);
        // A trial is all there is to know about a resting device.
        let weight = if self.step == 0 { 1.0 } else { SMOOTHING };
        self.latest_search = (times.band + times.refinement).as_secs_f64();
        // The workers are busy throughout a trial, and otherwise for as long as they code.
        let workers_busy = if self.step == 0 { f64::INFINITY } else { 2.0 * self.hinted_coding_time() / self.workers };
        let own = self.uncontended(self.latest_search, workers_busy) / references;
        self.references.add(references, 1.0 / SAMPLES as f64);
        self.feeding.push_front(times.feeding.as_secs_f64());
        self.feeding.truncate(if self.step == 0 { 2 } else { SAMPLES });
        self.band.add(times.band.as_secs_f64() * own / share, weight);
        self.refinement.add(times.refinement.as_secs_f64() * own, weight);
        if share < 1.0 {
            self.rest.add(times.rest.as_secs_f64() / references / (1.0 - share), weight);
        }
    }

    /// Learns what the coder spent on one inter picture, summed over the workers.
    pub fn record_coding(&mut self, time: Duration, hinted: bool) {
        // The device rests while a lone trial is coded.
        let follows_hints = self.coding.front().is_none_or(|sample| sample.1);
        let device_busy = if hinted && follows_hints { self.latest_search } else { 0.0 };
        let time = time.as_secs_f64();
        self.coding.push_front((time * self.uncontended(time / self.workers, device_busy), hinted));
        self.coding.truncate(CODING_SAMPLES);
        let recent_mean = |wanted: bool| {
            let times = self.coding.iter().filter(|sample| sample.1 == wanted).map(|sample| sample.0);
            let (sum, count) = times.fold((0.0, 0), |(sum, count), time| (sum + time, count + 1));
            (count >= SAMPLES * 3 / 8 && sum > 0.0).then(|| sum / count as f64)
        };
        if let (Some(with), Some(without)) = (recent_mean(true), recent_mean(false)) {
            self.slowdown = (without / with).max(LEAST_SLOWDOWN);
        }
    }

    /// The share of `time` that would have been needed, had the other side not been busy for `other` of it.
    fn uncontended(&self, time: f64, other: f64) -> f64 {
        if self.site == Site::Software && time > 0.0 { 1.0 - 0.5 * other.min(time) / time } else { 1.0 }
    }

    /// Until the coder has reported, nothing says what giving up the hints would cost.
    fn may_drop_hints(&self) -> bool {
        self.coding.len() >= SAMPLES / 4 && self.device_coding.is_none()
    }

    /// Of equally fast shares the largest wins, since it searches best and leaves the CPU most.
    fn best_step(&self) -> u32 {
        let lowest = if self.may_drop_hints() { 0 } else { 1 };
        let steps = (lowest..=STEPS).rev();
        let best = steps.min_by(|&a, &b| self.picture_time(a).total_cmp(&self.picture_time(b))).unwrap_or(self.step);
        let clear_gain = self.picture_time(best) < self.picture_time(self.step) * (1.0 - HYSTERESIS);
        if clear_gain || (best > self.step && self.step > 0) { best } else { self.step }
    }

    /// The part of the pictures that is searched at this step. The coder does the rest without hints.
    fn duty(&self, step: u32) -> f64 {
        if step == 0 {
            return self.trial_interval().recip();
        }
        let (device, hinted, unhinted) = (self.device_time(step), self.cpu_time(step), self.cpu_time(0));
        let falls_short = self.site == Site::Gpu && self.may_drop_hints() && self.device_time(1) > self.cpu_time(1);
        let duty = unhinted / (device / PART_TIME_LOAD + unhinted - hinted);
        if falls_short && hinted < unhinted && duty >= LEAST_DUTY { duty } else { 1.0 }
    }

    fn picture_time(&self, step: u32) -> f64 {
        let (device, cpu) = (self.device_time(step), self.cpu_time(step));
        match self.site {
            _ if step == 0 => cpu,
            Site::Gpu => {
                let duty = self.duty(step);
                (duty * device).max(duty * cpu + (1.0 - duty) * self.cpu_time(0))
            }
            Site::AwaitedGpu | Site::Workers | Site::Software => device + cpu,
        }
    }

    /// For each worker.
    fn cpu_time(&self, step: u32) -> f64 {
        let rest = self.references.get() * self.rest.get() * f64::from(STEPS - step) / f64::from(STEPS);
        let coding = self.hinted_coding_time();
        (if step == 0 { coding * self.slowdown } else { coding + rest }) / self.workers
    }

    fn device_time(&self, step: u32) -> f64 {
        let for_reference = self.refinement.get() + self.band.get() * f64::from(step) / f64::from(STEPS);
        let own = self.references.get() * for_reference + self.device_coding.unwrap_or(0.0);
        match self.site {
            Site::Gpu => own.max(self.feeding_time()),
            Site::AwaitedGpu => own + self.feeding_time(),
            // A software device runs inside the calls that feed it.
            Site::Workers | Site::Software => own,
        }
    }

    /// The mean without the longest, which may be a shader's compilation or the upload of the whole lookahead.
    fn feeding_time(&self) -> f64 {
        let longest = self.feeding.iter().copied().fold(0.0, f64::max);
        (self.feeding.iter().sum::<f64>() - longest) / (self.feeding.len().max(2) - 1) as f64
    }

    fn hinted_coding_time(&self) -> f64 {
        let times = self.coding.iter().map(|&(time, hinted)| if hinted { time } else { time / self.slowdown });
        times.sum::<f64>() / self.coding.len().max(1) as f64
    }

    /// A separate device runs its trial beside the other pictures, and only has to end before the next.
    fn trial_interval(&self) -> f64 {
        let pictures = self.device_time(1) / self.cpu_time(0);
        TRIAL_INTERVAL.max(if self.site == Site::Gpu { 2.0 * pictures } else { pictures / TRIAL_BUDGET })
    }
}
