//! The balancer against modelled machines, whose times are injected with noise and arrive late.

use std::collections::VecDeque;
use std::time::Duration;

use hevc_me_motion::{Balancer, SearchTimes, Site};

const WORKERS: usize = 16;
const IN_FLIGHT: usize = 6;

/// Milliseconds for one picture.
#[derive(Clone, Copy, Debug)]
struct Machine {
    whole_band: f64,
    refinement: f64,
    feeding: f64,
    whole_rest: f64,
    hinted_coding: f64,
    unhinted_coding: f64,
    site: Site,
}

const FAST: Machine = Machine {
    whole_band: 3.0,
    refinement: 2.0,
    feeding: 1.0,
    whole_rest: 40.0,
    hinted_coding: 150.0,
    unhinted_coding: 350.0,
    site: Site::Gpu,
};
const MIDDLING: Machine = Machine { whole_band: 20.0, refinement: 3.0, ..FAST };
const SLOW: Machine = Machine { whole_band: 300.0, refinement: 40.0, ..FAST };
const NO_GPU: Machine = Machine { site: Site::Workers, ..SLOW };
const SOFTWARE: Machine = Machine { site: Site::Software, ..SLOW };
/// Its hints pay only under a load.
const FAIR_SOFTWARE: Machine = Machine { whole_band: 8.0, refinement: 16.0, whole_rest: 4.0, ..SOFTWARE };
const LOADED_SOFTWARE: Machine = Machine { hinted_coding: 450.0, unhinted_coding: 1050.0, ..FAIR_SOFTWARE };
/// Beside the coder it would help, but a coder that waits for it is faster alone.
const AWAITED: Machine = Machine { site: Site::AwaitedGpu, refinement: 15.0, feeding: 0.0, ..FAST };
const AWAITED_FAST: Machine = Machine { refinement: 1.0, ..AWAITED };
const SLOW_HOST: Machine = Machine { feeding: 40.0, ..FAST };
const BUSY_CPU: Machine = Machine { whole_rest: 120.0, hinted_coding: 450.0, unhinted_coding: 1050.0, ..MIDDLING };

impl Machine {
    /// The CPU skips more blocks as the band grows, which the balancer's straight line does not know.
    fn rest(&self, share: f64) -> f64 {
        self.whole_rest * (1.0 - share).powf(1.5)
    }

    /// The device's time and the CPU's.
    fn times(&self, share: f64) -> (f64, f64) {
        if share == 0.0 {
            return (0.0, self.unhinted_coding / WORKERS as f64);
        }
        (
            self.feeding.max(self.refinement + self.whole_band * share),
            (self.rest(share) + self.hinted_coding) / WORKERS as f64,
        )
    }

    /// How many times longer the device and the coder take by the clock, for sharing cores.
    fn contention(&self, share: f64, is_resting: bool) -> [f64; 2] {
        let (device, cpu) = self.times(share);
        match self.site {
            Site::Software if share > 0.0 && is_resting => [2.0, 1.0],
            Site::Software if share > 0.0 => [device, cpu].map(|time| 1.0 + device.min(cpu) / time),
            _ => [1.0; 2],
        }
    }

    /// The mean time of a picture, when the device and the CPU overlap as far as they can.
    fn picture_time(&self, shares: &[f64]) -> f64 {
        let times = shares.iter().map(|&share| self.times(share));
        let (device, cpu) = times.fold((0.0, 0.0), |sum, time| (sum.0 + time.0, sum.1 + time.1));
        (if self.site == Site::Gpu { f64::max(device, cpu) } else { device + cpu }) / shares.len() as f64
    }
}

/// Runs each machine in turn for 150 pictures, and checks all but the first 30 of each.
fn assert_converges(machines: &[Machine]) {
    let mut balancer = Balancer::new(WORKERS, machines[0].site);
    let mut random = fastrand::Rng::with_seed(3);
    let mut noisy = |milliseconds: f64| Duration::from_secs_f64(milliseconds * (0.9 + 0.2 * random.f64()) / 1e3);
    let mut in_flight = VecDeque::new();
    for machine in machines {
        let mut shares = Vec::new();
        for picture in 0..150 {
            let share = balancer.next_share();
            shares.push(f64::from(share));
            in_flight.push_front(share);
            let Some(&share) = in_flight.get(IN_FLIGHT) else { continue };
            let layer = [1.6, 0.7, 1.0, 0.7][picture % 4];
            let coding = if share > 0.0 { machine.hinted_coding } else { machine.unhinted_coding };
            let is_resting = in_flight.iter().skip(IN_FLIGHT).take(2).filter(|&&share| share > 0.0).count() < 2;
            let [device_delay, coder_delay] = machine.contention(share.into(), is_resting);
            balancer.record_coding(noisy(coding * layer * coder_delay), share > 0.0);
            if share > 0.0 {
                let band = noisy(machine.whole_band * f64::from(share) * device_delay);
                let (refinement, feeding) = (noisy(machine.refinement * device_delay), noisy(machine.feeding));
                let rest = noisy(machine.rest(share.into()));
                balancer.record_search(SearchTimes { share, references: 2, band, refinement, feeding, rest });
            }
        }
        let best = (0..=16).map(|step| machine.picture_time(&[f64::from(step) / 16.0])).fold(f64::MAX, f64::min);
        let ratio = machine.picture_time(&shares[30..]) / best;
        assert!(ratio <= 1.05, "{ratio} on {machine:?}: {shares:?}");
    }
}

#[test]
fn it_starts_at_half() {
    assert_eq!(Balancer::new(WORKERS, Site::Gpu).next_share(), 0.5);
}

#[test]
fn it_comes_within_five_percent_of_the_best_pinned_split_in_30_pictures() {
    for machine in [FAST, MIDDLING, SLOW, NO_GPU, SOFTWARE, SLOW_HOST, BUSY_CPU, AWAITED, AWAITED_FAST] {
        assert_converges(&[machine]);
    }
}

#[test]
fn it_follows_the_load_to_either_end_and_back() {
    assert_converges(&[FAST, MIDDLING, BUSY_CPU, MIDDLING, SLOW, FAST, SLOW, MIDDLING]);
}

#[test]
fn a_software_device_comes_back_when_the_load_makes_its_hints_pay() {
    assert_converges(&[FAIR_SOFTWARE, LOADED_SOFTWARE, FAIR_SOFTWARE]);
}

#[test]
fn a_gpu_that_falls_just_short_takes_most_of_the_pictures() {
    let (mut balancer, millisecond) = (Balancer::new(WORKERS, Site::Gpu), Duration::from_millis(1));
    (0..8).for_each(|_| balancer.record_coding(48 * millisecond, true));
    let (band, refinement, feeding, rest) = (millisecond / 4, millisecond / 4, 4 * millisecond, millisecond);
    (0..8).for_each(|_| {
        balancer.record_search(SearchTimes { share: 0.5, references: 2, band, refinement, feeding, rest })
    });
    let shares: Vec<_> = (0..100).map(|_| balancer.next_share()).collect();
    let [whole, none] = [1.0, 0.0].map(|wanted| shares.iter().filter(|&&share| share == wanted).count());
    assert!((65..80).contains(&whole) && whole + none == 100 && balancer.device_helps(), "{shares:?}");
}

#[test]
fn a_slow_start_does_not_rest_a_fast_device() {
    let (mut balancer, millisecond) = (Balancer::new(WORKERS, Site::Gpu), Duration::from_millis(1));
    (0..8).for_each(|_| balancer.record_coding(150 * millisecond, true));
    for feeding in [2500 * millisecond, millisecond, millisecond] {
        let (band, refinement, rest) = (millisecond, millisecond, millisecond);
        balancer.record_search(SearchTimes { share: 0.5, references: 2, band, refinement, feeding, rest });
        assert_eq!(balancer.next_share(), 1.0);
    }
}
