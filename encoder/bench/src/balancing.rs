//! The balancer on a real device and a real clock, against the best pinned split.
//!
//! A stand-in for the coder does a fixed amount of real work on each picture, and twice that without hints. The work is
//! sized from the device's own time, so that the best share lies inside the window. It triples, and
//! drops again, for each run.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use hevc_me_dsp::{QpelMv, Rect};
use hevc_me_jobs::{Jobs, Priority};
use hevc_me_motion::devices::measure_limits;
use hevc_me_motion::vectors::Pair;
use hevc_me_motion::{Result, SearchMethod, SearchOutcome, SearchPicture, SearchSettings, Searcher, Split};

use crate::report::{Search, Spread};
use crate::search_rig::{AHEAD, Effort, GPU_BACKENDS, Measured, Pairs, pipeline};

/// The name of the table.
pub const BALANCER: &str = "Balancer";
const PINNED: [f32; 6] = [0.0, 0.0625, 0.25, 0.5, 0.75, 1.0];
/// The coder's time on each worker, over the device's time for the whole window.
const LOADS: [(&str, f64); 2] = [("light load", 0.6), ("tripled load", 1.8)];
/// The pictures that the balancer has to settle in, before it is timed.
const SETTLING: usize = 30;
/// Pictures end in batches, so fewer would time little but that.
const FEWEST_TIMED: usize = 32;
const MOST_TIMED: usize = 96;

/// Times the hybrid at pinned splits and with the balancer, on each GPU backend, before and after the load changes.
///
/// Each backend and run has the whole budget. A software device searches a corner of the pictures at a range of 16.
pub fn run(pictures: &[Arc<SearchPicture>], effort: &Effort, jobs: &Arc<Jobs>) -> Result<Measured> {
    let (whole, miniature) = (Pairs::new(pictures, jobs)?, Pairs::miniature(pictures, jobs)?);
    let mut measured = Measured::default();
    for backend in GPU_BACKENDS {
        let settings = effort.settings.clone().with_backend(backend).with_method(SearchMethod::Hybrid);
        let rows = measure_limits(&settings).and_then(|limits| match limits.device.software {
            true => measure(&miniature, &settings.with_range(16), effort),
            false => measure(&whole, &settings, effort),
        });
        match rows {
            Ok(Ok(rows)) => measured.rows.extend(rows),
            Ok(Err(needed)) => {
                let needs = format!("it needs {:.0} s", needed.as_secs_f64().ceil());
                measured.too_slow.push((format!("Balancer on {backend}"), needs));
            }
            Err(error) => measured.not_run.push((format!("Balancer on {backend}"), error.to_string())),
        }
    }
    Ok(measured)
}

/// The rows, or the time that they would need.
fn measure(
    pairs: &Pairs,
    settings: &SearchSettings,
    effort: &Effort,
) -> Result<std::result::Result<Vec<Search>, Duration>> {
    let (runs, budget) = (effort.runs, effort.budget);
    let start = |split| pairs.start(&settings.clone().with_split(split)).map(Arc::new);
    let device_time = sustained_time(pairs, &start(Split::Pinned(1.0))?, budget)?;
    // A picture takes up to its coding time and most of the device's, at each split and load.
    let round_time =
        device_time.mul_f64(LOADS.iter().map(|(_, load)| load + 0.7).sum::<f64>() * (PINNED.len() + 1) as f64);
    let count = (budget.div_duration_f64(round_time) as usize).saturating_sub(2 * AHEAD).min(MOST_TIMED);
    if count < FEWEST_TIMED {
        return Ok(Err(round_time * (FEWEST_TIMED + 2 * AHEAD) as u32));
    }
    let splits = PINNED.into_iter().map(Split::Pinned).chain([Split::Auto]);
    let searchers = splits.map(start).collect::<Result<Vec<_>>>()?;
    searchers.iter().try_for_each(|searcher| searcher.wait_for_choice().map(drop))?;

    let coders = LOADS.map(|(_, load)| Coder::taking(pairs, device_time.mul_f64(load)));
    let mut tables = LOADS.map(|_| Timings::default());
    for _ in 0..runs {
        for (coder, timings) in coders.into_iter().zip(&mut tables) {
            for (place, searcher) in searchers.iter().enumerate() {
                let is_timed = place == PINNED.len();
                let (seconds, splits) = coder.drive(pairs, searcher, if is_timed { SETTLING } else { AHEAD }, count)?;
                timings.milliseconds[place].push(1e3 * seconds);
                timings.splits.extend(splits.into_iter().filter(|_| is_timed));
            }
        }
    }
    Ok(Ok(tables.into_iter().zip(LOADS).flat_map(|(timings, (load, _))| timings.rows(load, settings)).collect()))
}

/// The runs under one load.
#[derive(Default)]
struct Timings {
    /// Of each pinned split, and then of the timed one.
    milliseconds: [Vec<f64>; PINNED.len() + 1],
    splits: Vec<f32>,
}

impl Timings {
    fn rows(self, load: &str, settings: &SearchSettings) -> Vec<Search> {
        let [pinned @ .., timed] = self.milliseconds.map(Spread::of);
        let row = |name: &str, milliseconds| {
            let (name, backend) = (format!("{name}, {load}"), settings.backend().to_string());
            Search { table: BALANCER, name, backend, milliseconds, ..Search::default() }
        };
        let best = pinned.iter().map(|time| time.median).fold(f64::INFINITY, f64::min);
        let timed =
            Search { time_over_best_pinned: Some(timed.median / best), splits: self.splits, ..row("Timed", timed) };
        PINNED.iter().zip(pinned).map(|(share, time)| row(&format!("Pinned at {share}"), time)).chain([timed]).collect()
    }
}

/// The device's time for a picture with no coder. A device that is far too slow is timed on one picture only.
fn sustained_time(pairs: &Pairs, searcher: &Arc<Searcher>, budget: Duration) -> Result<Duration> {
    let mut alone = Duration::ZERO;
    for _warm_up_then_measure in 0..2 {
        let start =
            |index, sender: Sender<_>| searcher.submit(pairs.job(index), move |outcome| drop(sender.send(outcome)));
        pipeline(1, start, |_, time| alone = time)?;
    }
    let pictures = SETTLING + FEWEST_TIMED + AHEAD;
    if alone * pictures as u32 > budget / 4 {
        return Ok(alone);
    }
    Ok(Duration::from_secs_f64(Coder::IDLE.drive(pairs, searcher, SETTLING, FEWEST_TIMED)?.0))
}

/// The stand-in for the coder: it interpolates and compares blocks.
#[derive(Clone, Copy)]
struct Coder {
    blocks: usize,
    block_time: Duration,
}

impl Coder {
    const IDLE: Self = Self { blocks: 0, block_time: Duration::ZERO };

    /// One that keeps every worker busy for about `time` on a picture with hints.
    fn taking(pairs: &Pairs, time: Duration) -> Self {
        let time_a_hundred = |_| {
            let start = Instant::now();
            (0..100).for_each(|_| Self::code_block(pairs.pair(0)));
            start.elapsed()
        };
        let block_time = (0..9).map(time_a_hundred).min().unwrap_or_default() / 100;
        Self { blocks: time.div_duration_f64(block_time) as usize * pairs.jobs.workers(), block_time }
    }

    fn code_block(pair: &Pair) {
        let block = pair.current.grid().visible(0, 0).unwrap_or(Rect::square(0, 0, 8));
        black_box(pair.sad(block, black_box(QpelMv::new(1, 1))));
    }

    /// The seconds for each of `count` pictures after the first `skipped`, and every picture's share.
    fn drive(self, pairs: &Pairs, searcher: &Arc<Searcher>, skipped: usize, count: usize) -> Result<(f64, Vec<f32>)> {
        let start = |index, sender: Sender<Result<f32>>| {
            let (pair, jobs, shared) = (Arc::clone(pairs.pair(index)), Arc::clone(&pairs.jobs), Arc::clone(searcher));
            searcher.submit(pairs.job(index), move |outcome| match outcome {
                Ok(outcome) => self.code(&jobs, pair, shared, &outcome, sender),
                Err(error) => drop(sender.send(Err(error))),
            });
        };
        // More pictures follow the timed ones, so that these run with the pipeline full.
        let mut ends = Vec::new();
        pipeline(skipped + count + AHEAD, start, |share, time| ends.push((share, time)))?;
        let seconds = (ends[skipped + count - 1].1 - ends[skipped - 1].1).as_secs_f64() / count as f64;
        Ok((seconds, ends.into_iter().map(|(share, _)| share).collect()))
    }

    fn code(
        self,
        jobs: &Arc<Jobs>,
        pair: Arc<Pair>,
        searcher: Arc<Searcher>,
        outcome: &SearchOutcome,
        sender: Sender<Result<f32>>,
    ) {
        let (hinted, share) = (outcome.hints.is_some(), outcome.split.unwrap_or(0.0));
        let blocks = if hinted { self.blocks } else { 2 * self.blocks };
        let work = move |_| Self::code_block(&pair);
        jobs.spread(Priority::Other(0), blocks, self.block_time, work, move |gathered| {
            let recorded = gathered.map(|(_, time)| searcher.record_coding_time(time, hinted));
            // The measuring thread must be the last to hold the searcher, since only it may wait for the device.
            drop(searcher);
            drop(sender.send(recorded.map(|()| share).map_err(Into::into)));
        });
    }
}
