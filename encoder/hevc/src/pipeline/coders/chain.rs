//! Whether the GPU codes the base pictures too, from measured times. It reads no clock of its own.
//!
//! Base pictures are a chain, and each change of their coder stalls it. So the GPU takes whole mini-GOPs for as long as
//! its pace beats the one that the CPU would set with the base pictures. All times are in seconds.

/// What a diagonal of a base picture is taken to add to a mini-GOP's time on the GPU, until there is a measurement.
const DIAGONAL_TIME: f64 = 4e-3;
/// Likewise, for a picture that has the device to itself.
const LONE_DIAGONAL_TIME: f64 = 0.7e-3;
/// Likewise, from one base picture to the next.
const LINK_TIME: f64 = 12e-3;
/// Likewise, what a CTU of a base picture takes one of the CPU's threads.
const CTU_TIME: f64 = 300e-6;
/// Likewise, a low estimate of a B picture's time on the CPU, as a share of a base picture's.
const B_SHARE: f64 = 0.3;
/// The share of the CTUs on a mean diagonal that the CPU's wavefront codes at once.
const WAVEFRONT_EFFICIENCY: f64 = 0.57;
/// A change of coder must promise this factor.
const CLEAR_GAIN: f64 = 1.1;
/// With a GPU that codes B pictures only between searches, a picture takes about this share of the CPU's time alone.
const HELPED_SHARE: f64 = 0.7;
/// A GPU that has lost is tried again after this many times the length of the measurement, in case its load has changed.
const REST: f64 = 30.0;
/// So many threads finish an intra picture well before a GPU does, which can code only a few of its CTUs at once.
const THREADS_FOR_INTRA: f64 = 8.0;
/// One thread can afford an intra picture in so many pictures.
const PICTURES_PER_INTRA: f64 = 1800.0;
const SMOOTHING: f64 = 0.25;

/// What stays the same through an encode.
#[derive(Clone, Copy)]
pub(super) struct Machine {
    pub threads: f64,
    pub ctus: f64,
    pub diagonals: f64,
    /// The most pictures from one intra picture to the next.
    pub key_interval: f64,
}

impl Machine {
    /// How many workers one picture keeps busy, if there are enough.
    pub fn wavefront_width(self) -> f64 {
        WAVEFRONT_EFFICIENCY * self.ctus / self.diagonals
    }
}

/// A mini-GOP that asks for the GPU.
#[derive(Clone, Copy, Default)]
pub(super) struct Request {
    pub pictures: u64,
    /// The most pictures that can be in flight.
    pub in_flight: u64,
    /// The pictures from this mini-GOP to the end of the stream, if that is known.
    pub remaining: Option<u64>,
    /// What all the workers spend on a picture besides deciding it.
    pub other_work: f64,
    /// The pace of the B pictures that the CPU has coded, if it has coded any.
    pub own_pace: Option<f64>,
    /// Whether the device runs one launch at a time.
    pub has_one_queue: bool,
    pub now: f64,
}

/// The mini-GOPs that have come back since a time.
#[derive(Clone, Copy)]
struct Sample {
    start: f64,
    pictures: u64,
    /// Summed over those pictures, from their turn to their decisions.
    waits: f64,
}

pub(super) struct Chain {
    machine: Machine,
    is_on_gpu: bool,
    /// The mean length of a mini-GOP.
    length: Option<f64>,
    /// What all the workers spend on deciding a base picture, and what the device spends on searching any picture.
    base_time: Option<f64>,
    search_time: Option<f64>,
    sample: Option<Sample>,
    /// What a picture took while the GPU had the chain, and until when that is believed.
    measured: Option<(f64, f64)>,
    /// The first coding index at which the CPU can afford another intra picture.
    next_intra: u64,
}

fn learn(mean: &mut Option<f64>, value: f64) {
    *mean = Some(mean.map_or(value, |mean| mean + SMOOTHING * (value - mean)));
}

impl Chain {
    pub fn new(machine: Machine) -> Self {
        Self {
            machine,
            is_on_gpu: false,
            length: None,
            base_time: None,
            search_time: None,
            sample: None,
            measured: None,
            next_intra: 0,
        }
    }

    pub fn record_base_time(&mut self, time: f64) {
        learn(&mut self.base_time, time);
    }

    pub fn record_search_time(&mut self, time: f64) {
        learn(&mut self.search_time, time);
    }

    pub fn search_time(&self) -> f64 {
        self.search_time.unwrap_or(0.0)
    }

    /// Learns that a whole mini-GOP has come back, `wait` after its turn began.
    pub fn record_return(&mut self, pictures: u64, wait: f64, in_flight: u64, now: f64) {
        let fresh = Sample { start: now, pictures: 0, waits: 0.0 };
        let Some(sample) = self.sample.as_mut().filter(|_| self.is_on_gpu) else { return self.sample = Some(fresh) };
        sample.pictures += pictures;
        sample.waits += pictures as f64 * wait;
        if sample.pictures >= in_flight {
            // A slow input stretches the first, and a wait for the CPU's base pictures the second.
            let pace = (now - sample.start).min(sample.waits / in_flight as f64) / sample.pictures as f64;
            (self.measured, *sample) = (Some((pace, now + REST * (now - sample.start))), fresh);
        }
    }

    /// Whether the GPU takes this mini-GOP whole.
    pub fn takes(&mut self, request: Request) -> bool {
        learn(&mut self.length, request.pictures as f64);
        self.measured = self.measured.filter(|&(_, until)| request.now < until);
        let diagonal_time = DIAGONAL_TIME.min(LONE_DIAGONAL_TIME * request.in_flight as f64);
        // A trial is long, so it must beat the CPU's best case. A measured pace need only beat the likely one.
        let likely = if self.measured.is_some() && request.has_one_queue { self.helped_pace(request) } else { 0.0 };
        let (cpu, wait) = (self.cpu_pace(request).max(likely), self.machine.diagonals * diagonal_time);
        let gpu = self.measured.map_or_else(|| self.assumed_pace(wait / request.in_flight as f64), |(pace, _)| pace);
        if self.is_on_gpu {
            self.is_on_gpu = self.measured.is_none() || gpu < CLEAR_GAIN * cpu;
        } else {
            // The last mini-GOP's wait has to be made up for.
            let repays = request.remaining.is_none_or(|remaining| remaining as f64 * (cpu - gpu) > wait);
            (self.is_on_gpu, self.sample) = (CLEAR_GAIN * gpu < cpu && repays, None);
        }
        self.is_on_gpu
    }

    /// Whether the CPU codes the intra picture of a mini-GOP that the GPU has taken. All that follow wait for it.
    pub fn leaves_intra_to_cpu(&mut self, coding_index: u64) -> bool {
        let is_left = self.machine.threads >= THREADS_FOR_INTRA && coding_index >= self.next_intra;
        if is_left {
            self.next_intra = coding_index + (PICTURES_PER_INTRA / self.machine.threads) as u64;
        }
        is_left
    }

    /// The time of a picture if the CPU codes the base pictures, and the GPU keeps up with the rest.
    fn cpu_pace(&self, request: Request) -> f64 {
        let Machine { threads, key_interval, .. } = self.machine;
        let base = self.base_time() / self.length.unwrap_or(1.0);
        // Each intra picture starts another chain. One that is only partly in flight soon waits for the one before it.
        let chains = (request.in_flight as f64 / key_interval).floor().max(1.0);
        ((request.other_work + base) / threads).max(base / (chains * self.machine.wavefront_width()).max(1.0))
    }

    /// The same beside a GPU with one queue, which cannot keep up: it must also search for the CPU's pictures.
    fn helped_pace(&self, request: Request) -> f64 {
        HELPED_SHARE * request.own_pace.unwrap_or(B_SHARE * self.base_time() / self.machine.threads)
    }

    fn base_time(&self) -> f64 {
        self.base_time.unwrap_or(self.machine.ctus * CTU_TIME)
    }

    /// It errs in the GPU's favour, since only a trial can show more.
    fn assumed_pace(&self, by_wait: f64) -> f64 {
        let links = if self.machine.key_interval > 2.0 { LINK_TIME / self.length.unwrap_or(1.0) } else { 0.0 };
        by_wait.max(links).max(self.search_time() / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FULL_HD: Machine = Machine { threads: 4.0, ctus: 510.0, diagonals: 62.0, key_interval: 250.0 };
    const REQUEST: Request = Request {
        pictures: 16,
        in_flight: 96,
        remaining: None,
        other_work: 8e-3,
        own_pace: None,
        has_one_queue: false,
        now: 0.0,
    };

    /// How many of 200 mini-GOPs go to a GPU with this pace. With the base pictures, the CPU's is 6 ms.
    fn taken(pace: f64, request: Request) -> usize {
        let (mut chain, mut now) = (Chain::new(FULL_HD), 0.0);
        chain.record_base_time(0.256);
        let mut step = || {
            let is_taken = chain.takes(Request { now, ..request });
            now += 16.0 * if is_taken { pace } else { 6e-3 };
            if is_taken {
                chain.record_return(16, 96.0 * pace, 96, now);
            }
            is_taken
        };
        (0..200).filter(|_| step()).count()
    }

    #[test]
    fn a_fast_gpu_keeps_the_chain_and_a_slow_one_loses_it_after_a_trial() {
        assert_eq!([2e-3, 6.3e-3, 15e-3].map(|pace| taken(pace, REQUEST)), [200, 200, 7]);
    }

    #[test]
    fn a_gpu_with_one_queue_keeps_the_chain_while_it_is_clearly_faster_than_the_cpu_alone() {
        let taken = |(pace, own_pace)| taken(pace, Request { own_pace, has_one_queue: true, ..REQUEST });
        assert_eq!([(15e-3, Some(25e-3)), (15e-3, Some(16e-3))].map(taken), [200, 7]);
        assert_eq!([(12e-3, None), (16e-3, None)].map(taken), [200, 7]);
    }

    #[test]
    fn many_threads_are_not_expected_to_run_more_chains_than_are_wholly_in_flight() {
        let chain = Chain::new(Machine { threads: 64.0, ..FULL_HD });
        let [one, nearly_two, two] = [250, 455, 500].map(|in_flight| chain.cpu_pace(Request { in_flight, ..REQUEST }));
        assert_eq!([nearly_two, 2.0 * two], [one; 2]);
    }

    #[test]
    fn many_threads_take_an_intra_picture_now_and_then() {
        let left = |threads| {
            let mut chain = Chain::new(Machine { threads, ..FULL_HD });
            [0, 30, 250, 500].map(|coding_index| chain.leaves_intra_to_cpu(coding_index))
        };
        assert_eq!([4.0, 16.0].map(left), [[false; 4], [true, false, true, true]]);
    }

    #[test]
    fn there_is_no_trial_with_few_pictures_in_flight_or_left_or_after_a_slow_search() {
        let takes = |request, search_time| {
            let mut chain = Chain::new(FULL_HD);
            chain.record_search_time(search_time);
            chain.takes(request)
        };
        assert!(takes(REQUEST, 2e-3));
        assert!(!takes(REQUEST, 30e-3));
        assert!(!takes(Request { remaining: Some(40), ..REQUEST }, 2e-3));
        assert!(!takes(Request { pictures: 1, in_flight: 1, ..REQUEST }, 2e-3));
    }
}
