//! The search tables of one clip, from the motion crate's measurements.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use hevc_me::SearchSettings;
use hevc_me_motion::benchmark::{self, Row};

use super::clip::Clip;
use super::report::{DeviceFact, Report, Search, Spread};
use crate::chunks::survey::search_picture;

/// So many consecutive frames are searched round and round.
const PICTURES: usize = 6;
/// The ablations and the balancer each have this many times the time of the methods.
const LONGER: u32 = 3;

/// The table whose times include a stand-in for the coder.
pub const BALANCER: &str = "Balancer";

/// What to measure on one clip.
pub struct Plan {
    pub methods: bool,
    pub ablations: bool,
    pub balancer: bool,
    pub runs: u32,
    pub time: Duration,
    pub device: Option<usize>,
}

/// Adds the rows to the report's clip at `index`.
pub fn measure(clip: &Clip, plan: &Plan, index: usize, report: &mut Report) -> Result<()> {
    let pictures = clip.frames()?.take(PICTURES).map(|frame| Ok(Arc::new(search_picture(&frame?))));
    let (pictures, pool) = (pictures.collect::<Result<Vec<_>>>()?, Arc::new(rayon::ThreadPoolBuilder::new().build()?));
    let settings = plan.device.into_iter().fold(SearchSettings::default(), SearchSettings::with_device);
    let settings = crate::tune::cache_path().into_iter().fold(settings, SearchSettings::with_tuning_cache);
    let lasting = |is_longer| benchmark::Plan {
        settings: settings.clone(),
        budget: plan.time * if is_longer { LONGER } else { 1 },
        runs: plan.runs as usize,
        ablations: plan.ablations,
    };
    if plan.methods || plan.ablations {
        add(benchmark::run(&pictures, &lasting(plan.ablations), &pool)?, index, report);
    }
    if plan.balancer {
        add(benchmark::run_balancer(&pictures, &lasting(true), &pool)?, index, report);
    }
    Ok(())
}

fn add(measured: benchmark::Report, index: usize, report: &mut Report) {
    for (what, why) in measured.not_run {
        report.skip(format!("search, {what}"), why);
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
