//! The search tables of one clip, from the motion crate's measurements.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Result, bail};
use hevc_me::SearchSettings;
use hevc_me_jobs::Jobs;
use hevc_me_motion::SearchPicture;
use hevc_me_motion::benchmark::{self, BenchmarkOptions, Row};

use super::clip::Clip;
use super::report::{DeviceFact, Report, Search, Spread};
use crate::chunks::survey::search_picture;
use crate::log;
use crate::signals::Signals;

/// So many consecutive frames are searched round and round.
const PICTURES: usize = 6;
/// The ablations, and each run of the balancer, have this many times the time of the methods.
const LONGER: u32 = 3;
/// How often signals are looked at.
const POLL: Duration = Duration::from_millis(100);

/// The table whose times include a stand-in for the coder.
pub const BALANCER: &str = "Balancer";

type Measurement =
    fn(&[Arc<SearchPicture>], &BenchmarkOptions, &Arc<Jobs>) -> hevc_me_motion::Result<benchmark::Report>;

/// What to measure on one clip.
pub struct Plan {
    pub methods: bool,
    pub ablations: bool,
    pub balancer: bool,
    pub runs: u32,
    pub time: Duration,
    pub device: Option<usize>,
}

/// Hands `keep` each table as it is measured.
pub fn measure(clip: &Clip, plan: &Plan, signals: &Signals, mut keep: impl FnMut(benchmark::Report)) -> Result<()> {
    let pictures = clip.frames()?.take(PICTURES).map(|frame| Ok(Arc::new(search_picture(&frame?))));
    let (pictures, jobs) = (pictures.collect::<Result<Vec<_>>>()?, Jobs::start(0, drop)?);
    let settings = plan.device.into_iter().fold(SearchSettings::default(), SearchSettings::with_device);
    let settings = crate::tune::cache_path().into_iter().fold(settings, SearchSettings::with_tuning_cache);
    let mut time = |what: &str, run: Measurement, budget: Duration| {
        log::info(format_args!("{}: timing {what}", clip.name));
        let (runs, ablations) = (plan.runs as usize, plan.ablations);
        let table = BenchmarkOptions { settings: settings.clone(), budget, runs, ablations };
        let (pictures, jobs) = (pictures.clone(), Arc::clone(&jobs));
        keep(until_signal(signals, move || run(&pictures, &table, &jobs))??);
        anyhow::Ok(())
    };
    if plan.methods || plan.ablations {
        time("the motion search", benchmark::run, plan.time * if plan.ablations { LONGER } else { 1 })?;
    }
    if plan.balancer {
        time("the balancer", benchmark::run_balancer, plan.time * LONGER)?;
    }
    Ok(())
}

/// Runs `work` on a thread that a signal leaves behind, since a GPU's driver may never come back.
fn until_signal<T: Send + 'static>(signals: &Signals, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().name("search tables".into()).spawn(move || drop(sender.send(work())))?;
    loop {
        signals.check()?;
        match receiver.recv_timeout(POLL) {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => bail!("the thread that times the search panicked"),
        }
    }
}

/// Adds the rows to the report's clip at `index`.
pub fn add(measured: benchmark::Report, index: usize, report: &mut Report) {
    // A missing backend is listed once, and a row that is too slow for each clip.
    for (what, why) in measured.not_run {
        report.skip(format!("search, {what}"), why);
    }
    for (what, needs) in measured.too_slow {
        let what = format!("search of {}, {what}", report.clips[index].name);
        report.skip(what, format_args!("too slow for the time allowed: {needs}"));
    }
    let results = &mut report.clips[index];
    for benchmark::Fact { backend, device, name, value, unit } in measured.facts {
        report.host.devices.insert(backend.clone(), device);
        results.device_facts.push(DeviceFact { backend, name, value, unit: unit.into() });
    }
    let milliseconds = |row: &Row| Spread::of(row.seconds.iter().map(|seconds| 1e3 * seconds));
    let speed_over = |name: &str, row: &Row| {
        let baseline = measured.rows.iter().find(|other| other.name == name && other.backend == "cpu")?;
        Some(milliseconds(baseline).median / milliseconds(row).median)
    };
    results.searches.extend(measured.rows.iter().map(|row| Search {
        table: row.table.clone(),
        name: row.name.clone(),
        backend: row.backend.clone(),
        milliseconds: milliseconds(row),
        kernel_milliseconds: row.kernel_seconds.map(|seconds| 1e3 * seconds),
        speed_over_tz: speed_over("TZ", row),
        speed_over_cpu_exhaustive: speed_over("Exhaustive", row),
        ceiling_share: row.ceiling_share,
        cost_ratio: row.cost_ratio,
        time_over_best_pinned: row.time_over_best_pinned,
        splits: row.splits.clone(),
    }));
}
