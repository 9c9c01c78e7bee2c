//! Holds jobs until there is room, gives each its share, and sees that every callback is called exactly once.

use std::collections::VecDeque;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hevc_me_gpu as gpu;
use hevc_me_gpu::partition::Grid;
use hevc_me_jobs::{Failure, Jobs, Priority, guarded, lock};

use super::device::Work;
use super::opening::Opening;
use super::scouting::ScoutTask;
use super::{Purpose, SearchChoice, Workload, cpu};
use crate::balancer::LEAST_SHARE;
use crate::job::PreparedSearch;
use crate::{
    Balancer, Hints, Result, SearchError, SearchJob, SearchMethod, SearchOutcome, SearchSettings, SearchTimes, Site,
    Split,
};

/// Jobs in flight: enough to overlap the CPU's part, transfers and kernels, and few enough that shares are fresh.
const IN_FLIGHT: usize = 6;
/// Smaller pictures run in thrice the number, since it takes about 18 of them in a launch to fill a device.
const CTUS_THAT_FILL_A_DEVICE: usize = 128;
/// So do those of the GPU's coder, so that pictures with the same window can share a launch.
const MORE_IN_FLIGHT: usize = 3 * IN_FLIGHT;
/// A device that codes a picture takes far less time for all of a window this small, and the CPU has none to spare.
const UNDIVIDED_RANGE: u32 = 64;
/// With so many jobs waiting, more are held back, though each only for so long.
const MOST_WAITING: usize = 16;
const LONGEST_HOLD: Duration = Duration::from_millis(20);

type Callback = Box<dyn FnOnce(Result<SearchOutcome>) + Send>;

pub(super) struct Request {
    pub purpose: Purpose,
    pub job: SearchJob,
    pub done: Callback,
}

/// A job on its way.
pub(super) struct Task {
    pub prepared: Arc<PreparedSearch>,
    pub ticket: Ticket,
}

/// The way to an open device's thread.
pub(super) struct DeviceLink {
    pub tasks: Sender<Work>,
    pub site: Site,
}

pub(super) struct Queue {
    pub settings: SearchSettings,
    pub jobs: Arc<Jobs>,
    pub opening: Opening,
    grid: Grid,
    lockstep_workers: Option<usize>,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    choice: Option<SearchChoice>,
    failure: Option<SearchError>,
    device: Option<Sender<Work>>,
    balancer: Balancer,
    waiting: VecDeque<Request>,
    in_flight: usize,
    has_input_ended: bool,
    notices: Vec<String>,
}

impl Queue {
    pub fn new(settings: SearchSettings, workload: Workload, jobs: Arc<Jobs>) -> Self {
        let state = State {
            choice: None,
            failure: None,
            device: None,
            balancer: Balancer::new(jobs.workers(), Site::Workers),
            waiting: VecDeque::new(),
            in_flight: 0,
            has_input_ended: false,
            notices: Vec::new(),
        };
        Self {
            settings,
            jobs,
            opening: Opening::default(),
            grid: Grid::new(workload.width, workload.height),
            lockstep_workers: workload.lockstep_workers,
            state: Mutex::new(state),
            changed: Condvar::new(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Changes the state, then starts whatever that allows.
    fn update(self: &Arc<Self>, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        while let Some((request, share)) = self.admit() {
            self.begin(request, share);
        }
        let state = &mut *self.state();
        if state.has_input_ended && state.in_flight == 0 && state.waiting.is_empty() {
            state.device = None;
        }
        self.changed.notify_all();
    }

    pub fn wait_for_room(&self) {
        let is_full = |state: &mut State| state.device.is_some() && state.waiting.len() >= MOST_WAITING;
        drop(self.changed.wait_timeout_while(self.state(), LONGEST_HOLD, is_full));
    }

    pub fn push(self: &Arc<Self>, request: Request) {
        self.update(|state| state.waiting.push_back(request));
    }

    /// Whether the settings let the coder start while no device is open.
    pub fn may_go_without_hints(&self) -> bool {
        self.settings.method() == SearchMethod::Auto && matches!(self.settings.split(), Split::Auto)
    }

    pub fn hurry(self: &Arc<Self>, coding_index: u64) {
        let mut state = self.state();
        let is_free = self.may_go_without_hints();
        let place = state.waiting.iter().position(|request| request.job.coding_index == coding_index);
        if let Some(request) =
            place.filter(|_| is_free && state.choice.is_none()).and_then(|at| state.waiting.remove(at))
        {
            drop(state);
            self.begin(request, Ok(Some(0.0)));
        }
    }

    pub fn end_input(self: &Arc<Self>) {
        self.update(|state| state.has_input_ended = true);
    }

    /// A task that is not taken says so as it is dropped, which is outside the lock.
    pub fn offer_scout(&self, task: ScoutTask) {
        let state = self.state();
        let device =
            state.device.clone().filter(|_| state.balancer.device_helps() && !task.offer.references.is_empty());
        drop(state);
        if let Some(device) = device {
            drop(device.send(Work::Scout(task)));
        }
    }

    /// Lets jobs start, on `device` or else on the CPU.
    pub fn open(self: &Arc<Self>, choice: SearchChoice, device: Option<DeviceLink>) {
        self.update(|state| {
            let site = match device.as_ref().map_or(Site::Workers, |device| device.site) {
                Site::Gpu if self.lockstep_workers.is_some() => Site::AwaitedGpu,
                site => site,
            };
            state.balancer = Balancer::new(self.lockstep_workers.unwrap_or(self.jobs.workers()), site);
            state.device = device.map(|device| device.tasks).filter(|_| state.failure.is_none());
            state.choice = Some(choice);
        });
    }

    /// Carries on without the device.
    pub fn fall_back(self: &Arc<Self>, choice: &SearchChoice, cause: &SearchError) {
        self.state().notices.push(format!("{cause}; the search goes on on the CPU"));
        self.open(choice.after_fault(cause), None);
    }

    /// Fails every job that has not reached its searcher, now and later.
    pub fn fail(self: &Arc<Self>, error: SearchError) {
        self.update(|state| {
            state.failure.get_or_insert(error);
            state.device = None;
        });
    }

    pub fn choice(&self) -> Option<SearchChoice> {
        self.state().choice.clone()
    }

    pub fn wait_for_choice(&self) -> Result<SearchChoice> {
        let mut state = self.state();
        loop {
            match (&state.failure, &state.choice) {
                (Some(error), _) => return Err(error.clone()),
                (None, Some(choice)) => return Ok(choice.clone()),
                (None, None) => state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner),
            }
        }
    }

    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.state().notices)
    }

    pub fn record_coding_time(&self, time: Duration, hinted: bool) {
        self.state().balancer.record_coding(time, hinted);
    }

    pub fn set_device_coding(&self, time: Option<Duration>) {
        self.state().balancer.set_device_coding(time);
    }

    /// The next job that may start, with its share: `None` if there is no exhaustive search.
    fn admit(&self) -> Option<(Request, Result<Option<f32>>)> {
        let mut state = self.state();
        if let Some(error) = state.failure.clone() {
            return Some((state.waiting.pop_front()?, Err(error)));
        }
        let method = state.choice.as_ref()?.method();
        let gathers =
            self.grid.ctus() < CTUS_THAT_FILL_A_DEVICE || state.waiting.front()?.purpose == Purpose::GpuCoding;
        if state.in_flight >= if gathers { MORE_IN_FLIGHT } else { IN_FLIGHT } {
            return None;
        }
        let request = state.waiting.pop_front()?;
        let share = request.job.check(self.grid).and_then(|()| match method {
            SearchMethod::Full => Ok(Some(1.0)),
            SearchMethod::Hybrid => hybrid_share(&self.settings, &request, &mut state.balancer),
            _ => Ok(None),
        });
        let least_for_gpu = |share: Option<f32>| Some(share.filter(|&share| share > 0.0).unwrap_or(LEAST_SHARE));
        let share = if request.purpose == Purpose::GpuCoding { share.map(least_for_gpu) } else { share };
        state.in_flight += usize::from(share.as_ref().is_ok_and(|&share| request.is_searched(share)));
        Some((request, share))
    }

    fn begin(self: &Arc<Self>, request: Request, share: Result<Option<f32>>) {
        match share {
            Ok(Some(share)) if request.is_searched(Some(share)) => {
                let Request { purpose, job, done } = request;
                let ticket = Ticket {
                    queue: Arc::clone(self),
                    done: Some(done),
                    share,
                    references: job.references.len(),
                    rectangles: job.rectangles,
                    rest_time: Duration::ZERO,
                };
                let prepared = PreparedSearch::new(job, &self.settings, share, purpose);
                cpu::search_outside_band(Task { prepared: Arc::new(prepared), ticket });
            }
            _ => {
                let outcome = share.map(|split| SearchOutcome { split, ..SearchOutcome::default() });
                self.jobs.spawn(Priority::Search, move || call(request.done, outcome));
            }
        }
    }
}

impl Request {
    fn is_searched(&self, share: Option<f32>) -> bool {
        share.is_some_and(|share| share > 0.0 || self.purpose != Purpose::Coding)
    }
}

fn hybrid_share(settings: &SearchSettings, request: &Request, balancer: &mut Balancer) -> Result<Option<f32>> {
    let Request { purpose, job, .. } = request;
    let is_undivided = *purpose == Purpose::GpuCoding && settings.range().min(job.longest_range) <= UNDIVIDED_RANGE;
    match settings.split() {
        Split::Pinned(share) => Ok(Some(*share)),
        Split::Auto if is_undivided => Ok(Some(1.0)),
        Split::Auto => Ok(Some(balancer.next_share())),
        Split::Replay(log) => {
            let share = log.lines().get(job.coding_index as usize).map(|&(share, _)| share);
            share.ok_or(SearchError::SplitLogEnded(log.lines().len()))
        }
    }
}

/// A callback's panic is its owner's to report; it must not take the other jobs along.
fn call(done: Callback, outcome: Result<SearchOutcome>) {
    let _ = guarded(|| done(outcome));
}

impl Task {
    /// Hands the task to the exhaustive searcher.
    pub fn search_band(self) {
        let state = self.ticket.queue.state();
        let (failure, device) = (state.failure.clone(), state.device.clone());
        drop(state);
        match (failure, device) {
            (Some(error), _) => self.ticket.fail(error),
            // If the thread is gone, the task's ticket reports that as it is dropped.
            (None, Some(device)) => drop(device.send(Work::Search(self))),
            (None, None) => cpu::search_band(self),
        }
    }
}

/// A job's place in flight and its callback. Dropped unused, it reports a failure.
pub(super) struct Ticket {
    pub queue: Arc<Queue>,
    done: Option<Callback>,
    share: f32,
    references: usize,
    rectangles: bool,
    /// The CPU's time outside the band.
    pub rest_time: Duration,
}

/// Who searched a band. The times in the CPU's outcome are summed over its workers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Searched {
    /// With the time that the device's thread took.
    OnDevice(Duration),
    OnCpu,
}

impl Ticket {
    pub fn succeed(mut self, outcome: gpu::Outcome, searched: Searched) {
        let gpu::Outcome { matches, hints, search_time, refine_time } = outcome;
        let (device_time, band_cpu_time, feeding, workers) = match searched {
            Searched::OnDevice(feeding) => (search_time + refine_time, feeding, feeding, 1),
            Searched::OnCpu => {
                let workers = self.queue.jobs.workers() as u32;
                (Duration::ZERO, search_time + refine_time, Duration::ZERO, workers)
            }
        };
        let Self { share, references, .. } = self;
        if share > 0.0 && references > 0 {
            let (band, refinement) = (search_time / workers, refine_time / workers);
            let times = SearchTimes { share, references, band, refinement, feeding, rest: self.rest_time };
            self.queue.state().balancer.record_search(times);
        }
        let cpu_time = self.rest_time + band_cpu_time;
        let hints = Some(Hints { matches, squares: hints, rectangles: self.rectangles });
        self.finish(Ok(SearchOutcome { hints, split: Some(share), device_time, cpu_time }));
    }

    pub fn fail(mut self, error: SearchError) {
        self.finish(Err(error));
    }

    fn finish(&mut self, outcome: Result<SearchOutcome>) {
        if let Some(done) = self.done.take() {
            self.queue.update(|state| state.in_flight -= 1);
            call(done, outcome);
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if self.done.is_some() {
            self.finish(Err(SearchError::Panicked(Failure("its job was abandoned".to_owned()))));
        }
    }
}
