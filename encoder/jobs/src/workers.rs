//! The worker threads, which the queues of several encodes can share.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Failure, Jobs, Result, lock};

/// A pool of threads. They end when the last queue on them has gone.
pub struct Workers {
    pub(crate) pool: ThreadPool,
    /// A place for each job that may start. rayon alone prefers a worker's own tasks, so one queue could starve another.
    line: Mutex<VecDeque<Arc<Jobs>>>,
}

impl Workers {
    /// Starts so many, or for 0 one for each core.
    pub fn start(count: usize) -> Result<Arc<Self>> {
        let pool = ThreadPoolBuilder::new().num_threads(count).thread_name(|index| format!("worker-{index}")).build();
        Ok(Arc::new(Self { pool: pool.map_err(|error| Failure(error.to_string()))?, line: Mutex::default() }))
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// Runs one job of `jobs`, after those of any queue that asked earlier.
    pub(crate) fn run_one_of(self: &Arc<Self>, jobs: Arc<Jobs>) {
        lock(&self.line).push_back(jobs);
        let workers = Arc::clone(self);
        self.pool.spawn(move || {
            let next = lock(&workers.line).pop_front();
            next.into_iter().for_each(Jobs::run_one);
        });
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{self, Sender};

    use super::*;
    use crate::Priority;

    #[test]
    fn a_queue_that_never_empties_does_not_starve_another() {
        fn go_on(jobs: Arc<Jobs>, report: Sender<&'static str>) {
            if report.send("busy").is_ok() {
                Arc::clone(&jobs).spawn(Priority::Search, move || go_on(jobs, report));
            }
        }
        let workers = Workers::start(1).unwrap();
        let [busy, other] = [(); 2].map(|()| Jobs::on(Arc::clone(&workers), drop));
        let (report, reports) = mpsc::channel();
        go_on(busy, report.clone());
        reports.iter().nth(3);
        other.spawn(Priority::Other(9), move || report.send("other").unwrap());
        assert!(reports.iter().take(10_000_000).any(|name| name == "other"));
    }
}
