//! The search table and its ablations: each method's time and match cost.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hevc_me_dsp::{Mv, Rect, median};
use hevc_me_gpu::cost::vector_cost;
use hevc_me_gpu::partition::SQUARES;
use hevc_me_gpu::{self as gpu, Limits};
use hevc_me_jobs::{Jobs, Priority};
use hevc_me_motion::devices::{cpu_description, measure_limits};
use hevc_me_motion::vectors::Pair;
use hevc_me_motion::{
    Backend, Hints, Purpose, Result, SadSubsample, SadThreads, SearchMethod, SearchOutcome, SearchPicture,
    SearchSettings, Searcher, Split, pattern,
};

use crate::report::{DeviceFact, Search, Spread};
use crate::search_rig::{AHEAD, Effort, GPU_BACKENDS, Measured, Pairs, pipeline};

const MOST_PICTURES: usize = 2000;
/// A hardware and a software device's kernel reach about this much of their ceiling: it foretells an overrun.
const EXPECTED_CEILING_SHARES: [f64; 2] = [0.5, 0.02];
/// About what the patterns take for the squares of a CTU.
const PATTERN_TIME: Duration = Duration::from_micros(50);

/// One row to measure.
struct Case {
    table: &'static str,
    name: String,
    settings: SearchSettings,
    /// Of its device, if it has one.
    limits: Option<Limits>,
}

impl Case {
    /// The name of the rows that are measured together.
    fn group(&self) -> String {
        format!("{} on {}", self.table, self.settings.backend())
    }

    /// What its exhaustive search would take at the device's ceiling.
    fn ideal_seconds(&self, pairs: &Pairs) -> Option<f64> {
        let candidates = gpu::Window::around(self.settings.range() as i32).candidates();
        let differences = pairs.samples() * candidates / self.settings.sad_subsample().for_kernels().step();
        Some(differences as f64 / self.limits.as_ref()?.sad_ceiling)
    }
}

/// Times TZ, star, exhaustive and hybrid search of consecutive `pictures`, each in the one before, on every backend.
///
/// The patterns search all 85 squares of a CTU; the exhaustive search also does their halves.
pub fn run(pictures: &[Arc<SearchPicture>], effort: &Effort, jobs: &Arc<Jobs>) -> Result<Measured> {
    let (pairs, mut measured) = (Pairs::new(pictures, jobs)?, Measured::default());
    let mut cases = cases(effort, Backend::Cpu, None);
    measured.facts.extend(effort.ablations.then(|| empty_cpu_job(jobs)));
    for backend in GPU_BACKENDS {
        match measure_limits(&effort.settings.clone().with_backend(backend)) {
            Ok(limits) => {
                measured.facts.extend(facts(&limits).into_iter().take(if effort.ablations { usize::MAX } else { 1 }));
                cases.extend(self::cases(effort, backend, Some(&limits)));
            }
            Err(error) => measured.not_run.push((backend.to_string(), error.to_string())),
        }
    }
    drop_the_slow(&mut cases, &pairs, effort, &mut measured);

    let (run_time, mut costs) = (effort.budget / (cases.len() * effort.runs) as u32, Vec::new());
    for group in cases.chunk_by(|a, b| a.group() == b.group()) {
        match measure_group(&pairs, group, effort.runs, run_time) {
            Ok(rows) => costs.extend(rows),
            Err(error) if group[0].limits.is_none() => return Err(error),
            Err(error) => measured.not_run.push((group[0].group(), error.to_string())),
        }
    }
    measured.rows = with_ratios(costs);
    measured.rows.sort_by_key(|row| cases.iter().position(|case| case.table == row.table));
    Ok(measured)
}

/// Compares each row, and its match cost, with the CPU's TZ and exhaustive search.
fn with_ratios(rows: Vec<(Search, u64)>) -> Vec<Search> {
    let [tz, exhaustive] = ["TZ", "Exhaustive"].map(|name| {
        let found = rows.iter().find(|(row, _)| row.name == name && row.backend == "cpu");
        found.map(|(row, cost)| (row.milliseconds.median, *cost))
    });
    let compared = |(row, cost): (Search, u64)| Search {
        speed_over_tz: tz.map(|(time, _)| time / row.milliseconds.median),
        speed_over_cpu_exhaustive: exhaustive.map(|(time, _)| time / row.milliseconds.median),
        cost_ratio: exhaustive.map(|(_, optimum)| cost as f64 / optimum.max(1) as f64),
        ..row
    };
    rows.into_iter().map(compared).collect()
}

fn cases(effort: &Effort, backend: Backend, limits: Option<&Limits>) -> Vec<Case> {
    let base = match backend {
        Backend::Cpu => SearchSettings::default().with_range(effort.settings.range()),
        _ => effort.settings.clone(),
    };
    let by = |method| base.clone().with_backend(backend).with_method(method);
    let mut cases = Vec::new();
    let mut add = |table, name: &dyn ToString, settings| {
        cases.push(Case { table, name: name.to_string(), settings, limits: limits.cloned() });
    };
    if backend == Backend::Cpu {
        add("Methods", &"TZ", by(SearchMethod::Tz));
        add("Methods", &"Star", by(SearchMethod::Star));
    }
    add("Methods", &"Exhaustive", by(SearchMethod::Full));
    add("Methods", &"Hybrid, pinned at half", by(SearchMethod::Hybrid).with_split(Split::Pinned(0.5)));
    add("Methods", &"Hybrid, timed", by(SearchMethod::Hybrid));
    if !effort.ablations {
        return cases;
    }
    for threads in [SadThreads::One, SadThreads::Two, SadThreads::Four].into_iter().filter(|_| limits.is_some()) {
        add("SAD threads", &threads, by(SearchMethod::Full).with_sad_threads(threads));
    }
    for step in [SadSubsample::One, SadSubsample::Two, SadSubsample::Four, SadSubsample::Eight] {
        add("Subsampling", &step, by(SearchMethod::Full).with_sad_subsample(step));
    }
    for range in [16, 32, 64, 128].into_iter().filter(|&range| range <= 64 || limits.is_some()) {
        add("Window", &format!("±{range}"), by(SearchMethod::Full).with_range(range));
    }
    cases
}

fn facts(limits: &Limits) -> [DeviceFact; 4] {
    let microseconds = |time: Duration| time.as_secs_f64() * 1e6;
    let facts = [
        ("SAD ceiling", limits.sad_ceiling / 1e12, "T differences/s"),
        ("Empty launch and wait", microseconds(limits.empty_launch), "µs"),
        ("1080p upload, pinned", microseconds(limits.pinned_upload), "µs"),
        ("1080p upload, pageable", microseconds(limits.pageable_upload), "µs"),
    ];
    let (backend, device) = (|| limits.device.backend.to_string(), || limits.device.name.clone());
    facts.map(|(name, value, unit)| DeviceFact { backend: backend(), device: device(), name, value, unit })
}

/// What it costs to give work to another thread, which sets the size of the shortest job.
fn empty_cpu_job(jobs: &Arc<Jobs>) -> DeviceFact {
    let mut times: [Duration; 101] = std::array::from_fn(|_| {
        let start = Instant::now();
        drop(jobs.task(Priority::Search, || ()).wait());
        start.elapsed()
    });
    let value = median(&mut times).as_secs_f64() * 1e6;
    let name = "Empty launch and wait";
    DeviceFact { backend: Backend::Cpu.to_string(), device: cpu_description(), name, value, unit: "µs" }
}

/// Leaves out a device's rows that would take over twice their part of the budget.
fn drop_the_slow(cases: &mut Vec<Case>, pairs: &Pairs, effort: &Effort, measured: &mut Measured) {
    let allowed = 2.0 * effort.budget.as_secs_f64() / (cases.len() * (effort.runs + 1)) as f64;
    let seconds = |case: &Case| {
        let is_software = case.limits.as_ref().is_some_and(|limits| limits.device.software);
        case.ideal_seconds(pairs).unwrap_or(0.0) / EXPECTED_CEILING_SHARES[usize::from(is_software)]
    };
    let slow: Vec<_> = cases.extract_if(.., |case| seconds(case) > allowed).collect();
    for group in slow.chunk_by(|a, b| a.group() == b.group()) {
        let names: Vec<_> = group.iter().map(|case| case.name.as_str()).collect();
        let what = format!("{} ({})", group[0].group(), names.join("; "));
        let least = group.iter().map(seconds).fold(f64::INFINITY, f64::min);
        measured.too_slow.push((what, format!("{least:.2} s or more for a picture")));
    }
}

/// The rows of cases whose runs are interleaved, each with its match cost.
fn measure_group(pairs: &Pairs, cases: &[Case], runs: usize, run_time: Duration) -> Result<Vec<(Search, u64)>> {
    let searchers = cases.iter().map(|case| pairs.start(&case.settings)).collect::<Result<Vec<_>>>()?;
    searchers.iter().try_for_each(|searcher| searcher.wait_for_choice().map(drop))?;
    let begin = |(case, searcher)| Trial::begin(pairs, case, searcher);
    let mut trials = cases.iter().zip(searchers).map(begin).collect::<Result<Vec<_>>>()?;
    if cases[0].limits.as_ref().is_some_and(|limits| !limits.device.software) {
        warm_up(&mut trials)?;
    }
    for _ in 0..runs {
        trials.iter_mut().try_for_each(|trial| trial.time_one_run(run_time))?;
    }
    Ok(trials.into_iter().map(Trial::into_row).collect())
}

/// Lets each searcher allocate its buffers, and an idle GPU reach its full clock.
fn warm_up(trials: &mut [Trial]) -> Result<()> {
    let start = Instant::now();
    while start.elapsed() < gpu::WARM_UP {
        for trial in &mut *trials {
            let mut total = Duration::ZERO;
            trial.search(AHEAD, |_, time| total = time)?;
            trial.picture_time = total / AHEAD as u32;
        }
    }
    Ok(())
}

/// One picture's search, by a searcher or a pattern.
enum Searched {
    Whole(SearchOutcome),
    ByPattern(Vec<[Mv; SQUARES]>),
}

/// One case being measured.
struct Trial<'a> {
    pairs: &'a Pairs,
    case: &'a Case,
    searcher: Searcher,
    cost: u64,
    /// The latest estimate, which sizes the next run.
    picture_time: Duration,
    seconds: Vec<f64>,
    device_times: Vec<Duration>,
    splits: Vec<f32>,
}

impl<'a> Trial<'a> {
    /// Warms up on the first pair, and prices its vectors. A timed split is priced again once it has moved.
    fn begin(pairs: &'a Pairs, case: &'a Case, searcher: Searcher) -> Result<Self> {
        let (seconds, device_times, splits) = Default::default();
        let mut trial =
            Self { pairs, case, searcher, cost: 0, picture_time: Duration::ZERO, seconds, device_times, splits };
        trial.price()?;
        Ok(trial)
    }

    fn is_timed(&self) -> bool {
        self.case.settings.method() == SearchMethod::Hybrid && *self.case.settings.split() == Split::Auto
    }

    fn price(&mut self) -> Result<()> {
        let (pair, mut measured) = (self.pairs.pair(0), (0, Duration::ZERO));
        self.search(1, |searched, time| measured = (match_cost(pair, &searched), time))?;
        (self.cost, self.picture_time) = measured;
        Ok(())
    }

    fn time_one_run(&mut self, run_time: Duration) -> Result<()> {
        let count = (run_time.div_duration_f64(self.picture_time) as usize).clamp(1, MOST_PICTURES);
        let (mut outcomes, mut total) = (Vec::new(), Duration::ZERO);
        self.search(count, |searched, time| {
            total = time;
            if let Searched::Whole(outcome) = searched {
                outcomes.push((outcome.device_time, outcome.split));
            }
        })?;
        self.seconds.push(total.as_secs_f64() / count as f64);
        self.device_times.extend(outcomes.iter().map(|outcome| outcome.0));
        if self.is_timed() {
            self.splits.extend(outcomes.iter().filter_map(|outcome| outcome.1));
            self.price()?;
        }
        self.picture_time = total / count as u32;
        Ok(())
    }

    fn search(&self, count: usize, ended: impl FnMut(Searched, Duration)) -> Result<()> {
        let (range, method) = (self.case.settings.range(), self.case.settings.method());
        let start = |index, sender: std::sync::mpsc::Sender<_>| {
            if let SearchMethod::Tz | SearchMethod::Star = method {
                let (pair, ctus) = (Arc::clone(self.pairs.pair(index)), self.pairs.all[0].centres.len());
                let search = move |ctu| search_squares(&pair, pattern::for_method(method), range, ctu);
                self.pairs.jobs.spread(Priority::Search, ctus, PATTERN_TIME, search, move |gathered| {
                    drop(sender.send(gathered.map(|(vectors, _)| Searched::ByPattern(vectors)).map_err(Into::into)));
                });
            } else {
                let done = move |outcome: Result<_>| drop(sender.send(outcome.map(Searched::Whole)));
                self.searcher.submit_for(Purpose::WholePelVectors, self.pairs.job(index), done);
            }
        };
        pipeline(count, start, ended)
    }

    fn into_row(mut self) -> (Search, u64) {
        let kernel_seconds = (!self.device_times.is_empty()).then(|| median(&mut self.device_times).as_secs_f64());
        let kernel_seconds = kernel_seconds.filter(|&seconds| seconds > 0.0);
        let ideal = self.case.ideal_seconds(self.pairs).filter(|_| self.case.settings.method() == SearchMethod::Full);
        let row = Search {
            table: self.case.table,
            name: self.case.name.clone(),
            backend: self.case.settings.backend().to_string(),
            milliseconds: Spread::of(self.seconds.iter().map(|seconds| 1e3 * seconds)),
            kernel_milliseconds: kernel_seconds.map(|seconds| 1e3 * seconds),
            ceiling_share: ideal.zip(kernel_seconds).map(|(ideal, taken)| ideal / taken),
            splits: self.splits,
            ..Search::default()
        };
        (row, self.cost)
    }
}

fn search_squares(pair: &Pair, pattern: pattern::Pattern<u8>, range: u32, ctu: usize) -> [Mv; SQUARES] {
    let search = |block| pair.search(pattern, range, ctu, block).mv;
    std::array::from_fn(|square| pair.current.grid().visible(ctu, square).map_or(Mv::ZERO, search))
}

/// Each vector is priced afresh from all its samples, so that a subsampled search is judged like the others.
fn match_cost(pair: &Pair, searched: &Searched) -> u64 {
    let whole_pel = |hints: &Hints, ctu, square| hints.whole_pel(ctu, 0, square).0;
    let vector = |ctu: usize, square: usize| match searched {
        Searched::Whole(outcome) => outcome.hints.as_ref().map_or(Mv::ZERO, |hints| whole_pel(hints, ctu, square)),
        Searched::ByPattern(vectors) => vectors[ctu][square],
    };
    let cost = |ctu: usize, square: usize, block: Rect| {
        let mv = vector(ctu, square).to_qpel();
        u64::from(pair.sad(block, mv) + vector_cost(pair.lambda_q8, mv, pair.centres[ctu].to_qpel()))
    };
    let grid = pair.current.grid();
    let squares = (0..grid.ctus()).flat_map(|ctu| (0..SQUARES).map(move |square| (ctu, square)));
    squares.filter_map(|(ctu, square)| Some(cost(ctu, square, grid.visible(ctu, square)?))).sum()
}
