//! Internal to hevc-me: runs jobs on rayon in order of urgency.
//!
//! A job is queued only when it can finish, so no worker ever waits.

mod clock;
mod gate;
mod spread;
mod workers;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

pub use self::clock::Clock;
pub use self::gate::{Gate, Promise};
pub use self::workers::Workers;

/// Why a job gave no result: its panic's message, or that the work was stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Failure(pub String);

type Result<T> = std::result::Result<T, Failure>;

/// A panic ends the encode with an error, so what it left behind a lock only has to be dropped.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work`, and turns its panic into an error.
pub fn guarded<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Failure(message.unwrap_or("a worker panicked").to_owned())
    })
}

/// Earlier variants run first, and within one the lower number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// The motion search, in order of arrival. Its jobs are short, and a GPU or a picture waits for each.
    Search,
    /// Base pictures are a chain, and everything else hangs from it.
    Base(u64),
    /// No picture is planned until the lookahead has passed it.
    Lookahead(u64),
    /// Any other picture, by its place in coding order.
    Other(u64),
}

impl Priority {
    /// Whether a long job that is already running makes way for it.
    fn is_urgent(self) -> bool {
        matches!(self, Self::Base(_) | Self::Lookahead(_))
    }
}

#[derive(Default)]
struct Queue {
    /// By priority, then by arrival.
    jobs: BTreeMap<(Priority, u64), Box<dyn FnOnce() + Send>>,
    arrivals: u64,
    /// Tasks handed to rayon that have not yet taken a job, and those that have.
    waiting_runners: usize,
    busy_runners: usize,
    stopped: bool,
}

/// One encode's queue of jobs, and the workers that take them.
pub struct Jobs {
    workers: Arc<Workers>,
    queue: Mutex<Queue>,
    urgent: AtomicUsize,
    on_panic: Box<dyn Fn(Failure) + Send + Sync>,
}

impl Jobs {
    /// Starts so many workers, or for 0 one for each core. After a job has panicked, `on_panic` is told and no other
    /// job starts.
    pub fn start(workers: usize, on_panic: impl Fn(Failure) + Send + Sync + 'static) -> Result<Arc<Self>> {
        Ok(Self::on(Workers::start(workers)?, on_panic))
    }

    /// The same on workers that other queues may have too.
    pub fn on(workers: Arc<Workers>, on_panic: impl Fn(Failure) + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { workers, queue: Mutex::default(), urgent: AtomicUsize::new(0), on_panic: Box::new(on_panic) })
    }

    /// How many workers there are.
    pub fn workers(&self) -> usize {
        self.workers.count()
    }

    /// Whether this thread is one of them, and so must not wait.
    pub fn is_on_worker(&self) -> bool {
        self.workers.pool.current_thread_index().is_some()
    }

    /// Queues a job.
    pub fn spawn(self: &Arc<Self>, priority: Priority, job: impl FnOnce() + Send + 'static) {
        let mut queue = lock(&self.queue);
        if !queue.stopped {
            queue.arrivals += 1;
            let key = (priority, queue.arrivals);
            queue.jobs.insert(key, Box::new(job));
            self.urgent.fetch_add(priority.is_urgent().into(), Ordering::Relaxed);
            self.start_runners(queue);
        }
    }

    /// Starts a job whose result a thread outside the pool will wait for.
    pub fn task<T: Send + 'static>(
        self: &Arc<Self>,
        priority: Priority,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Task<T> {
        let (reply, task) = Task::pending();
        self.spawn(priority, move || reply(guarded(job)));
        task
    }

    /// Whether a long job of this priority should make way.
    pub fn is_outranked(&self, priority: Priority) -> bool {
        !priority.is_urgent() && self.urgent.load(Ordering::Relaxed) > 0
    }

    /// Drops the queued jobs, and all that are spawned from now on.
    pub fn stop(&self) {
        let mut queue = lock(&self.queue);
        queue.stopped = true;
        let jobs = std::mem::take(&mut queue.jobs);
        drop(queue);
        drop(jobs);
    }

    fn start_runners(self: &Arc<Self>, mut queue: MutexGuard<Queue>) {
        let wanted = queue.jobs.len().min(self.workers().saturating_sub(queue.busy_runners));
        let missing = wanted.saturating_sub(queue.waiting_runners);
        queue.waiting_runners += missing;
        drop(queue);
        for _ in 0..missing {
            self.workers.run_one_of(Arc::clone(self));
        }
    }

    fn run_one(self: Arc<Self>) {
        let mut queue = lock(&self.queue);
        queue.waiting_runners -= 1;
        let Some(((priority, _), job)) = queue.jobs.pop_first() else { return };
        queue.busy_runners += 1;
        drop(queue);
        self.urgent.fetch_sub(priority.is_urgent().into(), Ordering::Relaxed);
        if let Err(error) = guarded(job) {
            (self.on_panic)(error);
            self.stop();
        }
        let mut queue = lock(&self.queue);
        queue.busy_runners -= 1;
        self.start_runners(queue);
    }
}

/// The result of a job.
pub struct Task<T>(mpsc::Receiver<Result<T>>);

impl<T> Task<T> {
    /// A task, and the call that ends it.
    pub fn pending() -> (impl FnOnce(Result<T>), Self) {
        let (sender, receiver) = mpsc::sync_channel(1);
        // Nobody listens once the encode has stopped.
        (move |result| drop(sender.send(result)), Self(receiver))
    }

    /// Sleeps until the job has ended. Not for a worker.
    pub fn wait(self) -> Result<T> {
        self.0.recv().unwrap_or_else(|_| Err(Failure("the encode was stopped".to_owned())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queued_jobs_run_by_priority() {
        let jobs = Jobs::start(1, drop).unwrap();
        let (release, held) = mpsc::channel();
        let (report, order) = mpsc::channel();
        jobs.spawn(Priority::Search, move || held.recv().unwrap());
        let priorities =
            [Priority::Other(1), Priority::Lookahead(9), Priority::Other(0), Priority::Base(5), Priority::Search];
        for priority in priorities {
            let report = report.clone();
            jobs.spawn(priority, move || report.send(priority).unwrap());
        }
        release.send(()).unwrap();
        assert!(order.iter().take(5).is_sorted());
    }

    #[test]
    fn a_panic_is_reported_and_releases_whoever_waits() {
        let (report, errors) = mpsc::channel();
        let jobs = Jobs::start(1, move |error| report.send(error).unwrap()).unwrap();
        jobs.spawn(Priority::Base(0), || panic!("broken"));
        let later = jobs.task(Priority::Other(0), || 1);
        assert!(errors.recv().unwrap().to_string().contains("broken"));
        assert!(later.wait().is_err());
    }
}
