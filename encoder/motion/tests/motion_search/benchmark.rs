//! The benchmark reports every row, or says why not. Its times are not judged here.

use std::time::Duration;

use hevc_me_motion::SearchSettings;
use hevc_me_motion::benchmark::{BenchmarkOptions, run, run_balancer};

use crate::rig::pool;
use crate::scene::shifted;

#[test]
fn with_no_time_the_cpu_is_measured_and_wgpu_is_listed_as_not_run() {
    let pictures = [0, 1, 2].map(|time| shifted(64, 64, 3 * time, time));
    let options = BenchmarkOptions {
        settings: SearchSettings::default().with_range(8),
        budget: Duration::ZERO,
        runs: 2,
        ablations: true,
    };
    let report = run(&pictures, &options, &pool(2)).unwrap();
    let methods: Vec<_> = report.rows.iter().filter(|row| row.table == "Methods").collect();
    let names: Vec<_> = methods.iter().map(|row| row.name.as_str()).collect();
    assert_eq!(names, ["TZ", "Star", "Exhaustive", "Hybrid, pinned at half", "Hybrid, timed"]);
    assert!(methods.iter().all(|row| row.seconds.len() == 2 && row.cost_ratio >= Some(1.0)), "{methods:?}");
    assert_eq!(report.rows.iter().filter(|row| row.table == "Subsampling").count(), 4);
    assert!(report.too_slow.iter().any(|(what, _)| what.starts_with("Methods on wgpu")));
    assert!(report.facts.iter().any(|fact| fact.name == "SAD ceiling" && fact.value > 0.0));

    let balancer = run_balancer(&pictures, &options, &pool(2)).unwrap();
    assert!(balancer.rows.is_empty() && balancer.not_run.len() + balancer.too_slow.len() == 2, "{balancer:?}");
    assert!(run(&pictures[..1], &options, &pool(1)).is_err());
}
