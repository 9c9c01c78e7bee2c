//! The one thread that owns a device: it opens it, keeps pictures on it, feeds it, and handles its faults.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use hevc_me_gpu::{self as gpu, Device};
use hevc_me_jobs::guarded;

use super::choice::open_device;
use super::launches::{Load, next_launch};
use super::queue::{DeviceLink, Queue, Searched, Task};
use super::residents::Residents;
use super::scouting::ScoutTask;
use super::spot_check::{spot_check, wrong_result};
use crate::{Backend, Result, SearchError, SearchPicture, Site};

impl From<gpu::Error> for SearchError {
    fn from(error: gpu::Error) -> Self {
        Self::Device(error.to_string())
    }
}

/// What a device is given.
pub(super) enum Work {
    Search(Task),
    Scout(ScoutTask),
}

impl Work {
    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Search(task), Self::Search(other)) => task.prepared.job.shares_launches_with(&other.prepared.job),
            _ => matches!((self, other), (Self::Scout(_), Self::Scout(_))),
        }
    }

    fn load(&self, first: &Self) -> Load {
        let (is_scout, is_beside_coder, ctus) = match self {
            Self::Search(task) => (false, task.prepared.job.drops_matches, task.prepared.searches()),
            Self::Scout(ScoutTask { offer, .. }) => (true, false, offer.references.len() * offer.current.grid().ctus()),
        };
        Load { is_scout, is_beside_coder, is_like_first: self.is_like(first), ctus }
    }

    fn pictures(&self) -> Vec<&Arc<SearchPicture>> {
        match self {
            Self::Search(task) => task.prepared.source.pictures().collect(),
            Self::Scout(ScoutTask { offer, .. }) => offer.references.iter().chain([&offer.current]).collect(),
        }
    }
}

/// The thread's whole life.
pub(super) fn run(queue: &Arc<Queue>, open: impl Fn(gpu::Backend, &gpu::Options) -> gpu::Result<Box<dyn Device>>) {
    let (choice, device) = match open_device(&queue.settings, open) {
        Ok((choice, Some(device))) => (choice, device),
        Ok((choice, None)) => return queue.open(choice, None),
        Err(error) => return queue.fail(error),
    };
    let (tasks, arrivals) = mpsc::channel();
    let site = if device.info().software { Site::Software } else { Site::Gpu };
    queue.open(choice.clone(), Some(DeviceLink { tasks, site }));

    let mut feeder = Feeder {
        device,
        residents: Residents::default(),
        waiting: VecDeque::new(),
        running: VecDeque::new(),
        launches: VecDeque::new(),
        feeding: Duration::ZERO,
        reading: Duration::ZERO,
    };
    // wgpu answers some faults of a driver with a panic.
    let served =
        guarded(|| feeder.serve(&arrivals)).map_err(|panic| SearchError::Device(SearchError::from(panic).to_string()));
    if let Err(cause) = served.flatten() {
        if queue.settings.backend() == Backend::Auto {
            queue.fall_back(&choice, &cause);
        } else {
            queue.fail(cause);
        }
        // Either call closed the way here, so these go to the CPU or fail, and the arrivals end.
        for work in feeder.running.drain(..).chain(feeder.waiting.drain(..)).chain(arrivals) {
            if let Work::Search(task) = work {
                task.search_band();
            }
        }
    }
}

struct Feeder {
    device: Box<dyn Device>,
    residents: Residents,
    /// The scouts are first, since they are short and everything else waits on them.
    waiting: VecDeque<Work>,
    /// Oldest first. A task leaves only with a checked result, so that a fault loses none.
    running: VecDeque<Work>,
    /// How many of those each launch has.
    launches: VecDeque<usize>,
    /// This thread's time since the last search ended, less its waiting.
    feeding: Duration,
    /// What it last took to read a search's result that did not have to be waited for.
    reading: Duration,
}

impl Feeder {
    /// Returns when the searcher is gone and nothing runs.
    fn serve(&mut self, arrivals: &Receiver<Work>) -> Result<()> {
        loop {
            if self.running.is_empty() && self.waiting.is_empty() {
                let Ok(work) = arrivals.recv() else { return Ok(()) };
                self.enqueue(work);
            }
            arrivals.try_iter().for_each(|work| self.enqueue(work));
            match next_launch(self.waiting.iter().map(|work| work.load(&self.waiting[0])), self.launches.len()) {
                0 => (0..self.launches.pop_front().unwrap_or(0)).try_for_each(|_| self.collect_oldest())?,
                count => {
                    let start = Instant::now();
                    self.launch(count)?;
                    self.feeding += start.elapsed();
                }
            }
        }
    }

    fn enqueue(&mut self, work: Work) {
        let Load { is_scout, is_beside_coder, .. } = work.load(&work);
        let after_its_like = self.waiting.iter().rposition(|other| other.is_like(&work)).map(|last| last + 1);
        let place = after_its_like.filter(|_| is_scout || is_beside_coder);
        self.waiting.insert(place.unwrap_or(if is_scout { 0 } else { self.waiting.len() }), work);
    }

    fn launch(&mut self, count: usize) -> Result<()> {
        let first = self.running.len();
        self.running.extend(self.waiting.drain(..count));
        self.launches.push_back(count);
        let (mut scouts, mut searches) = (Vec::new(), Vec::new());
        let pictures: Vec<_> = self.running.range(first..).flat_map(Work::pictures).collect();
        self.residents.provide(self.device.as_mut(), &pictures)?;
        for work in self.running.range(first..) {
            match work {
                Work::Scout(task) => scouts.extend(task.jobs()),
                Work::Search(task) => searches.push(task.prepared.job.clone()),
            }
        }
        self.device.scout(&scouts)?;
        Ok(self.device.submit(&searches)?)
    }

    fn collect_oldest(&mut self) -> Result<()> {
        let (start, was_ready) = (Instant::now(), self.device.is_ready()?);
        match &mut self.running[0] {
            Work::Scout(task) => {
                let findings = task.collect(self.device.as_mut())?;
                task.answer(Some(findings));
                self.running.pop_front();
                self.feeding += if was_ready { start.elapsed() } else { Duration::ZERO };
            }
            Work::Search(task) => {
                let outcome = self.device.collect()?.ok_or_else(wrong_result)?;
                let collecting = start.elapsed();
                self.reading = if was_ready { collecting } else { self.reading.min(collecting) };
                spot_check(&task.prepared, &outcome)?;
                let feeding = std::mem::take(&mut self.feeding) + self.reading + (start.elapsed() - collecting);
                if let Some(Work::Search(task)) = self.running.pop_front() {
                    task.ticket.succeed(outcome, Searched::OnDevice(feeding));
                }
            }
        }
        Ok(())
    }
}
