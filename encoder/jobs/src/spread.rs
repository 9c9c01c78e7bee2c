//! Spreads independent items over the workers, without any thread waiting for another.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::{Gate, Jobs, Priority, Result, guarded};

/// Several times what the benchmark measures for an empty job: a shorter one gains little from running elsewhere.
const SHORTEST_JOB: Duration = Duration::from_micros(200);
/// Enough jobs to even out their lengths.
const JOBS_PER_WORKER: usize = 4;

impl Jobs {
    /// Runs `work` on `0..count`, each of which takes about `item_time`. The job that ends last calls `then`, with the
    /// results in order and their time summed over the workers, or with an item's panic.
    pub fn spread<T: Send + 'static>(
        self: &Arc<Self>,
        priority: Priority,
        count: usize,
        item_time: Duration,
        work: impl Fn(usize) -> T + Send + Sync + 'static,
        then: impl FnOnce(Result<(Vec<T>, Duration)>) + Send + 'static,
    ) {
        let (jobs, work) = (job_count(count, item_time, self.workers()), Arc::new(work));
        let parts: Vec<Result<Vec<T>>> = (0..jobs).map(|_| Ok(Vec::new())).collect();
        let mut gates = vec![Gate::new((parts, Duration::ZERO), move |(parts, busy)| {
            let mut items = Vec::with_capacity(count);
            let joined = parts.into_iter().try_for_each(|part| part.map(|part| items.extend(part)));
            then(joined.map(|()| (items, busy)));
        })];
        (1..jobs).for_each(|_| gates.push(gates[0].another()));
        for (job, gate) in gates.into_iter().enumerate() {
            let work = Arc::clone(&work);
            self.spawn(priority, move || {
                let start = Instant::now();
                let part = guarded(|| (job * count / jobs..(job + 1) * count / jobs).map(&*work).collect());
                gate.contribute(|(parts, busy)| (parts[job], *busy) = (part, *busy + start.elapsed()));
            });
        }
    }
}

fn job_count(count: usize, item_time: Duration, workers: usize) -> usize {
    let worthwhile = (item_time.as_nanos() * count as u128 / SHORTEST_JOB.as_nanos()) as usize;
    worthwhile.min(count).clamp(1, JOBS_PER_WORKER * workers)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Failure, Task};

    #[test]
    fn small_work_is_one_job_however_many_workers_there_are() {
        assert_eq!(job_count(0, SHORTEST_JOB, 64), 1);
        assert_eq!(job_count(10, SHORTEST_JOB / 20, 64), 1);
        assert_eq!(job_count(10, SHORTEST_JOB / 2, 64), 5);
        assert_eq!(job_count(10, SHORTEST_JOB * 100, 64), 10);
    }

    #[test]
    fn a_panicking_item_is_reported_and_later_work_comes_back_in_order() {
        let jobs = Jobs::start(2, drop).unwrap();
        let spread = |work: fn(usize) -> usize| {
            let (reply, task) = Task::pending();
            jobs.spread(Priority::Search, 11, SHORTEST_JOB, work, reply);
            task.wait().map(|(items, _)| items)
        };
        assert_eq!(spread(|item| if item == 5 { panic!("five") } else { item }), Err(Failure("five".to_owned())));
        assert_eq!(spread(|item| item), Ok((0..11).collect()));
    }
}
