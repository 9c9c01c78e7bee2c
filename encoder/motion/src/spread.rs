//! Spreads independent items over the rayon pool, without any thread waiting for another.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rayon::ThreadPool;

use crate::Result;
use crate::error::contain_panic;

/// Several times what the benchmark measures for an empty job: a shorter one gains little from running elsewhere.
const SHORTEST_JOB: Duration = Duration::from_micros(200);
/// Enough jobs to even out their lengths.
const JOBS_PER_WORKER: usize = 4;

/// The items' results in order, and the time they took, summed over the workers.
pub(crate) type Gathered<T> = Result<(Vec<T>, Duration)>;

struct Gathering<T, Then> {
    parts: Vec<Result<Vec<T>>>,
    missing: usize,
    busy: Duration,
    then: Option<Then>,
}

/// Runs `work` on `0..count`, each of which takes about `item_time`. The job that ends last calls `then`.
pub(crate) fn spread<T: Send + 'static>(
    pool: &ThreadPool,
    count: usize,
    item_time: Duration,
    work: impl Fn(usize) -> T + Send + Sync + 'static,
    then: impl FnOnce(Gathered<T>) + Send + 'static,
) {
    let jobs = job_count(count, item_time, pool.current_num_threads());
    let parts = (0..jobs).map(|_| Ok(Vec::new())).collect();
    let shared =
        Arc::new((work, Mutex::new(Gathering { parts, missing: jobs, busy: Duration::ZERO, then: Some(then) })));
    for job in 0..jobs {
        let shared = Arc::clone(&shared);
        pool.spawn(move || {
            let (work, gathering) = &*shared;
            let start = Instant::now();
            let part = contain_panic(|| (job * count / jobs..(job + 1) * count / jobs).map(work).collect());
            let mut gathering = gathering.lock().expect("nothing panics under this lock");
            gathering.parts[job] = part;
            gathering.busy += start.elapsed();
            gathering.missing -= 1;
            if gathering.missing == 0
                && let Some(then) = gathering.then.take()
            {
                let (parts, busy) = (std::mem::take(&mut gathering.parts), gathering.busy);
                drop(gathering);
                // rayon would abort the process. Whatever `then` owns reports the failure as it is dropped.
                let _ = contain_panic(|| then(join(parts, count).map(|items| (items, busy))));
            }
        });
    }
}

fn job_count(count: usize, item_time: Duration, workers: usize) -> usize {
    let worthwhile = (item_time.as_nanos() * count as u128 / SHORTEST_JOB.as_nanos()) as usize;
    worthwhile.min(count).clamp(1, JOBS_PER_WORKER * workers)
}

fn join<T>(parts: Vec<Result<Vec<T>>>, count: usize) -> Result<Vec<T>> {
    let mut items = Vec::with_capacity(count);
    for part in parts {
        items.append(&mut part?);
    }
    Ok(items)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SearchError;

    #[test]
    fn small_work_is_one_job_however_many_workers_there_are() {
        assert_eq!(job_count(0, SHORTEST_JOB, 64), 1);
        assert_eq!(job_count(10, SHORTEST_JOB / 20, 64), 1);
        assert_eq!(job_count(10, SHORTEST_JOB / 2, 64), 5);
        assert_eq!(job_count(10, SHORTEST_JOB * 100, 64), 10);
    }

    #[test]
    fn a_panicking_item_is_reported() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        let (sender, receiver) = std::sync::mpsc::channel();
        spread(&pool, 8, SHORTEST_JOB, |item| assert!(item != 5, "five"), move |all| sender.send(all).unwrap());
        assert_eq!(receiver.recv().unwrap(), Err(SearchError::Panicked("five".to_owned())));
    }
}
