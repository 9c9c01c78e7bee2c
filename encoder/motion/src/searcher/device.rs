//! The one thread that owns a device: it opens it, keeps pictures on it, feeds it, and handles its faults.

use std::collections::{HashMap, VecDeque};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use hevc_me_gpu::{self as gpu, Device, PictureId};

use super::choice::open_device;
use super::queue::{DeviceLink, Queue, Searched, Task};
use super::scouting::ScoutTask;
use super::spot_check::{spot_check, wrong_result};
use crate::error::contain_panic;
use crate::{Backend, Result, SearchError, SearchPicture};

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
    fn pictures(&self) -> Vec<&Arc<SearchPicture>> {
        match self {
            Self::Search(task) => task.plan.source.pictures().collect(),
            Self::Scout(task) => task.references.iter().chain([&task.current]).collect(),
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
    queue.open(choice.clone(), Some(DeviceLink { tasks, software: device.info().software }));

    let mut feeder = Feeder {
        device,
        resident: HashMap::new(),
        running: VecDeque::new(),
        feeding: Duration::ZERO,
        reading: Duration::ZERO,
    };
    // wgpu answers some faults of a driver with a panic.
    let served = contain_panic(|| feeder.serve(&arrivals)).map_err(|panic| SearchError::Device(panic.to_string()));
    if let Err(cause) = served.flatten() {
        if queue.settings.backend() == Backend::Auto {
            queue.fall_back(&choice, &cause);
        } else {
            queue.fail(cause);
        }
        // Either call closed the way here, so these go to the CPU or fail, and the arrivals end.
        for work in feeder.running.drain(..).chain(arrivals) {
            if let Work::Search(task) = work {
                task.search_band();
            }
        }
    }
}

struct Feeder {
    device: Box<dyn Device>,
    /// Each picture is uploaded once, and stays for as long as anyone holds it on the host.
    resident: HashMap<PictureId, Weak<SearchPicture>>,
    /// Oldest first. A task leaves only with a checked result, so that a fault loses none.
    running: VecDeque<Work>,
    /// This thread's time since the last search ended, less its waiting.
    feeding: Duration,
    /// What it last took to read a search's result that did not have to be waited for.
    reading: Duration,
}

impl Feeder {
    /// Returns when the searcher is gone and nothing runs.
    fn serve(&mut self, arrivals: &Receiver<Work>) -> Result<()> {
        loop {
            let submitted = self.running.len();
            if submitted == 0 {
                let Ok(work) = arrivals.recv() else { return Ok(()) };
                self.running.push_back(work);
            }
            self.running.extend(arrivals.try_iter());
            if self.running.len() > submitted {
                let start = Instant::now();
                self.submit_from(submitted)?;
                self.feeding += start.elapsed();
            }
            self.collect_oldest()?;
            // Taking all that are done lets their successors share a launch.
            while !self.running.is_empty() && self.device.is_ready()? {
                self.collect_oldest()?;
            }
        }
    }

    fn submit_from(&mut self, first: usize) -> Result<()> {
        for (id, _) in self.resident.extract_if(|_, picture| picture.strong_count() == 0) {
            self.device.release(id);
        }
        // The scouts go first, since they are short and everything else waits on them.
        let fresh = &mut self.running.make_contiguous()[first..];
        fresh.sort_by_key(|work| matches!(work, Work::Search(_)));
        let (mut scouts, mut searches) = (Vec::new(), Vec::new());
        for work in fresh.iter() {
            for picture in work.pictures() {
                let (id, luma) = (PictureId(picture.id()), picture.level(0));
                if self.resident.insert(id, Arc::downgrade(picture)).is_none() {
                    self.device.upload(id, luma.view(luma.bounds()))?;
                }
            }
            match work {
                Work::Scout(task) => scouts.extend(task.jobs()),
                Work::Search(task) => searches.push(task.plan.job.clone()),
            }
        }
        self.device.scout(&scouts)?;
        Ok(self.device.submit(&searches)?)
    }

    fn collect_oldest(&mut self) -> Result<()> {
        let (start, was_ready) = (Instant::now(), self.device.is_ready()?);
        match &mut self.running[0] {
            Work::Scout(task) => {
                let fields = task.collect(self.device.as_mut())?;
                task.answer(Some(fields));
                self.running.pop_front();
                self.feeding += if was_ready { start.elapsed() } else { Duration::ZERO };
            }
            Work::Search(task) => {
                let outcome = self.device.collect()?.ok_or_else(wrong_result)?;
                let collecting = start.elapsed();
                self.reading = if was_ready { collecting } else { self.reading.min(collecting) };
                spot_check(&task.plan, &outcome)?;
                let feeding = std::mem::take(&mut self.feeding) + self.reading + (start.elapsed() - collecting);
                if let Some(Work::Search(task)) = self.running.pop_front() {
                    task.ticket.succeed(outcome, Searched::OnDevice(feeding));
                }
            }
        }
        Ok(())
    }
}
