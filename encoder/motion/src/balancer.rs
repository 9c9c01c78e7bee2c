//! Moves the hybrid's split, from measured times. It reads no clock of its own.
//!
//! A picture takes the longer of the device's time and the CPU's time per worker, or their sum if the device is itself
//! the CPU. The balancer predicts that for each share and takes the best. At a share of 0 there are no hints: the
//! device rests, and the coder is slower.

use std::collections::VecDeque;
use std::time::Duration;

/// Shares are multiples of `1 / STEPS`: 8 rows of the default window, which is what the kernels do in one pass.
const STEPS: u32 = 16;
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
/// The fewest pictures between trials of a resting device.
const TRIAL_INTERVAL: f64 = 12.0;
/// The most of the run's time that those trials take, if they use the CPU.
const TRIAL_BUDGET: f64 = 0.025;

/// Where the exhaustive search runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// On hardware of its own.
    Gpu,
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
    pictures_since_trial: u32,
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
}

impl Balancer {
    /// Starts at half.
    pub fn new(workers: usize, site: Site) -> Self {
        Self {
            workers: workers as f64,
            site,
            latest_search: 0.0,
            step: STEPS / 2,
            pictures_since_trial: 0,
            references: Smoothed::default(),
            feeding: VecDeque::new(),
            band: Smoothed::default(),
            refinement: Smoothed::default(),
            rest: Smoothed::default(),
            coding: VecDeque::new(),
            slowdown: LEAST_SLOWDOWN,
        }
    }

    /// The share of the next picture.
    pub fn next_share(&mut self) -> f32 {
        if self.band.0.is_some() {
            self.step = self.best_step();
        }
        self.pictures_since_trial += 1;
        if self.step == 0 && f64::from(self.pictures_since_trial) < self.trial_interval() {
            return 0.0;
        }
        self.pictures_since_trial = 0;
        self.step.max(1) as f32 / STEPS as f32
    }

    /// Whether the device is worth giving other work: it is neither the CPU nor too slow for any share.
    pub fn device_helps(&self) -> bool {
        self.site == Site::Gpu && self.step > 0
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

    /// Of equally fast shares the largest wins, since it searches best and leaves the CPU most.
    fn best_step(&self) -> u32 {
        // Until the coder has reported, nothing says what giving up the hints would cost.
        let lowest = if self.coding.len() < SAMPLES / 4 { 1 } else { 0 };
        let steps = (lowest..=STEPS).rev();
        let best = steps.min_by(|&a, &b| self.picture_time(a).total_cmp(&self.picture_time(b))).unwrap_or(self.step);
        let clear_gain = self.picture_time(best) < self.picture_time(self.step) * (1.0 - HYSTERESIS);
        if clear_gain || (best > self.step && self.step > 0) { best } else { self.step }
    }

    fn picture_time(&self, step: u32) -> f64 {
        if step == 0 {
            return self.hinted_coding_time() * self.slowdown / self.workers;
        }
        let rest = self.references.get() * self.rest.get() * f64::from(STEPS - step) / f64::from(STEPS);
        let (device, cpu) = (self.device_time(step), (rest + self.hinted_coding_time()) / self.workers);
        if self.site == Site::Gpu { device.max(cpu) } else { device + cpu }
    }

    fn device_time(&self, step: u32) -> f64 {
        let for_reference = self.refinement.get() + self.band.get() * f64::from(step) / f64::from(STEPS);
        // A software device runs inside the calls that feed it.
        let feeding = if self.site == Site::Gpu { self.feeding_time() } else { 0.0 };
        feeding.max(self.references.get() * for_reference)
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
        let pictures = self.device_time(1) / self.picture_time(0);
        TRIAL_INTERVAL.max(if self.site == Site::Gpu { 2.0 * pictures } else { pictures / TRIAL_BUDGET })
    }
}
