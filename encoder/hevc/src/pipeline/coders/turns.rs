//! Which mini-GOPs' B pictures the GPU codes while the CPU has the base pictures, from measured times. It reads no clock
//! of its own.
//!
//! The planner keeps only so many pictures in flight. The GPU gets a mini-GOP if it is likely to be done before the CPU
//! has worked through most of those, since the CPU then never waits for it. So a fast GPU takes them all, a weak one takes
//! one now and then, and one that would hold the CPU up rests.

use std::time::Duration;

/// The share of the pictures in flight that the CPU may finish while it waits for a mini-GOP.
const PATIENCE: f64 = 0.7;
/// The CPU's times are averaged over about three pyramids.
const SMOOTHING: f64 = 1.0 / 48.0;
/// A device has time to spare if the CPU codes a picture so many times as slowly as the device searches one.
const SLACK: f64 = 1.5;
/// A resting GPU is tried again after this many times its last wait, in case its load has changed.
const REST: u32 = 30;

/// How many pictures the GPU had, and how long the last of them took from their turn to their decisions.
#[derive(Clone, Copy)]
struct Wait {
    load: u64,
    time: Duration,
}

/// A mini-GOP that asks for a turn.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub pictures: u64,
    /// The most pictures that can be in flight.
    pub in_flight: u64,
    /// The pictures that follow it in the stream, if that is known.
    pub remaining: Option<u64>,
    /// Since a turn last ended.
    pub idle_time: Duration,
}

#[derive(Default)]
pub(super) struct Turns {
    /// The pictures that have their turn now.
    load: u64,
    latest: Option<Wait>,
    /// The seconds of each worker that a picture takes: any picture, and a B picture that the CPU codes.
    any_picture: Option<f64>,
    own_picture: Option<f64>,
}

impl Turns {
    /// Learns what the CPU spent on a picture, divided by the workers.
    pub fn record_cpu_time(&mut self, time: Duration, is_own_b_picture: bool) {
        let learn = |mean: &mut Option<f64>| {
            *mean = Some(mean.map_or(time.as_secs_f64(), |mean| mean + SMOOTHING * (time.as_secs_f64() - mean)))
        };
        learn(&mut self.any_picture);
        if is_own_b_picture {
            learn(&mut self.own_picture);
        }
    }

    /// The seconds of each worker that a B picture takes, once the CPU has coded one.
    pub fn own_pace(&self) -> Option<f64> {
        self.own_picture
    }

    /// Whether the workers take clearly longer to code a picture than the `seconds` of its search.
    pub fn outlasts_search(&self, seconds: f64) -> bool {
        self.own_picture.or(self.any_picture).is_none_or(|own| own > SLACK * seconds)
    }

    pub fn is_worthwhile(&self, Request { pictures, in_flight, remaining, idle_time }: Request) -> bool {
        let (Some(latest), Some(any_picture)) = (self.latest, self.any_picture) else { return self.load <= pictures };
        let by_load = (self.load + pictures) as f64 / latest.load as f64;
        // A large GPU takes no longer for a whole mini-GOP than for one picture, and only a trial can show that.
        // For the same reason, more load is taken to add only half of its share.
        let expected = latest.time.as_secs_f64()
            * if self.load == 0 { by_load.min(1.0) } else { by_load.min(by_load.midpoint(1.0)) };
        // Near the end the CPU runs out of other work, and may as well code these pictures itself.
        let own_time = pictures as f64 * self.own_picture.unwrap_or(any_picture);
        let to_the_end = remaining.map_or(f64::INFINITY, |remaining| remaining as f64 * any_picture + own_time);
        let is_rested = self.load == 0 && idle_time > REST * latest.time && expected < to_the_end;
        is_rested || expected < to_the_end.min(PATIENCE * in_flight as f64 * any_picture)
    }

    /// Returns the load, these pictures included.
    pub fn begin(&mut self, pictures: u64) -> u64 {
        self.load += pictures;
        self.load
    }

    /// `load` is what [`Turns::begin`] returned. There is no `time` if the GPU did not code the pictures after all.
    pub fn end(&mut self, pictures: u64, load: u64, time: Option<Duration>) {
        self.load -= pictures;
        self.latest = time.map(|time| Wait { load, time }).or(self.latest);
    }

    pub fn is_idle(&self) -> bool {
        self.load == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 100 mini-GOPs a GPU gets that needs `delay` and then `each` for a picture, and the whole time in
    /// milliseconds. The CPU needs 2 for any picture, and 4 more to code one. It waits once it is six mini-GOPs ahead.
    fn simulate(delay: u64, each: u64) -> (usize, u64) {
        let (mut turns, mut now, mut last_end, mut taken) = (Turns::default(), 0, 0, 0);
        // The number, load, start and end of each mini-GOP on the GPU.
        let mut running = std::collections::VecDeque::<[u64; 4]>::new();
        for number in 0..100 {
            while let Some([_, load, start, end]) =
                running.pop_front_if(|&mut [old, .., end]| end <= now || old + 6 <= number)
            {
                (now, last_end) = (now.max(end), end);
                turns.end(16, load, Some(Duration::from_millis(end - start)));
            }
            let idle_time = Duration::from_millis(now - last_end);
            let is_taken = turns.is_worthwhile(Request {
                pictures: 16,
                in_flight: 96,
                remaining: Some(16 * (99 - number)),
                idle_time,
            });
            if is_taken {
                let end = (now + delay).max(running.back().map_or(0, |last| last[3])) + 16 * each;
                running.push_back([number, turns.begin(16), now, end]);
                taken += 1;
            }
            let time = if is_taken { 2 } else { 6 };
            (0..16).for_each(|_| turns.record_cpu_time(Duration::from_millis(time), !is_taken));
            now += 16 * time;
        }
        (taken, running.back().map_or(now, |last| now.max(last[3])))
    }

    #[test]
    fn a_fast_gpu_takes_nearly_all_and_a_weak_one_helps_a_little() {
        let alone = 100 * 16 * 6;
        let (taken, time) = simulate(40, 1);
        assert!(taken >= 95 && time < alone * 2 / 5, "{taken} {time}");
        let (taken, time) = simulate(40, 15);
        assert!((15..50).contains(&taken) && time < alone * 9 / 10, "{taken} {time}");
    }

    #[test]
    fn pictures_that_the_gpu_has_coded_do_not_hide_that_it_has_time_to_spare() {
        let mut turns = Turns::default();
        turns.record_cpu_time(Duration::from_millis(12), true);
        (0..500).for_each(|_| turns.record_cpu_time(Duration::from_millis(1), false));
        assert_eq!([4e-3, 10e-3].map(|search| turns.outlasts_search(search)), [true, false]);
    }

    #[test]
    fn a_gpu_that_holds_the_cpu_up_rests() {
        let (taken, time) = simulate(40, 50);
        assert!(taken <= 2 && time < 100 * 16 * 6 * 111 / 100, "{taken} {time}");
    }
}
