//! Searches whole pictures, many at once, on whichever backend the settings resolve to.
//!
//! A job waits in the [`queue`] until there is room. Its share is chosen only then, from the freshest times. The CPU
//! searches outside the band ([`cpu`]); then the device's thread ([`device`]) or the CPU does the band and the hints.

mod choice;
mod cpu;
mod device;
mod launches;
mod opening;
mod queue;
mod residents;
mod scouting;
mod spot_check;

use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use choice::SearchChoice;
use hevc_me_gpu::{self as gpu, Device};
use hevc_me_jobs::Jobs;
use queue::{Queue, Request};
use scouting::ScoutTask;
pub use scouting::{Findings, ScoutOffer};

use crate::{Result, SearchError, SearchJob, SearchOutcome, SearchSettings};

/// The video that will be searched.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// The coded width, a multiple of 8.
    pub width: usize,
    /// The coded height, a multiple of 8.
    pub height: usize,
    /// How many pictures are expected, if that is known. `auto` opens no GPU for very few. Without it, see
    /// [`Searcher::count_frames`].
    pub frames: Option<u64>,
    /// The seconds by which a GPU is expected to shorten the whole task, for each luma sample.
    pub saving: f64,
    /// Whether that is to be had through wgpu too, which takes longer to start.
    pub repays_wgpu: bool,
    /// If each picture is finished before the next one comes: how many workers one picture keeps busy.
    pub lockstep_workers: Option<usize>,
}

/// What a job's results are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A coder, which searches for itself when the share is 0.
    Coding,
    /// The GPU's coder. It needs hints, so its share is never 0, but no whole-pel vectors.
    GpuCoding,
    /// [`crate::Hints::whole_pel`] and [`crate::Hints::half`] alone, at any share.
    WholePelVectors,
}

/// The whole-picture search. Dropping it cancels the jobs that have not started and waits for the device to close,
/// so do not hold a lock then that a callback takes.
pub struct Searcher {
    queue: Arc<Queue>,
    device_thread: Mutex<Option<JoinHandle<()>>>,
}

impl Searcher {
    /// Returns at once: a device opens on its own thread.
    pub fn start(settings: &SearchSettings, workload: Workload, jobs: Arc<Jobs>) -> Result<Self> {
        Self::start_with(settings, workload, jobs, gpu::open)
    }

    /// [`Searcher::start`] with another way to open devices, through which faults and load can be injected.
    pub fn start_with(
        settings: &SearchSettings,
        workload: Workload,
        jobs: Arc<Jobs>,
        open: impl Fn(gpu::Backend, &gpu::Options) -> gpu::Result<Box<dyn Device>> + Send + 'static,
    ) -> Result<Self> {
        settings.validate()?;
        let decided = choice::without_device(settings, workload, jobs.workers());
        let open = choice::unless_wgpu_would_not_repay(settings, workload, jobs.workers(), open);
        let queue = Arc::new(Queue::new(settings.clone(), workload, jobs));
        if let Some(choice) = decided {
            queue.open(choice, None);
            return Ok(Self { queue, device_thread: Mutex::new(None) });
        }
        let served = Arc::clone(&queue);
        let serve = move || match choice::once_frames_have_come(&served, workload) {
            Some(choice) => served.open(choice, None),
            None => device::run(&served, open),
        };
        let thread = thread::Builder::new().name("hevc-me device".to_owned()).spawn(serve);
        let thread = thread.map_err(|error| SearchError::Device(format!("cannot start the GPU's thread: {error}")))?;
        Ok(Self { queue, device_thread: Mutex::new(Some(thread)) })
    }

    /// Says how many frames have come, and whether those are all. If their number was not known, `auto` waits for enough of
    /// them before it opens a GPU, unless someone waits for the choice.
    pub fn count_frames(&self, frames: u64, is_all: bool) {
        self.queue.opening.count_frames(frames, is_all);
    }

    /// Starts a job for the coder, from any thread, without waiting.
    ///
    /// `done` is called exactly once and never inside this call. It may run on the device's thread, so keep it short.
    /// Once the [`Jobs`] are stopped, it gets an error at any time, or is dropped.
    pub fn submit(&self, job: SearchJob, done: impl FnOnce(Result<SearchOutcome>) + Send + 'static) {
        self.submit_for(Purpose::Coding, job, done);
    }

    /// [`Searcher::submit`] for any purpose.
    pub fn submit_for(
        &self,
        purpose: Purpose,
        job: SearchJob,
        done: impl FnOnce(Result<SearchOutcome>) + Send + 'static,
    ) {
        if purpose != Purpose::Coding {
            self.queue.opening.stop_waiting();
        }
        self.queue.push(Request { purpose, job, done: Box::new(done) });
    }

    /// Says that the coder now waits for this job alone. If the device is still opening and the settings leave the
    /// choice open, the job ends with a share of 0, so that the coder searches for itself rather than idle.
    pub fn hurry(&self, coding_index: u64) {
        self.queue.hurry(coding_index);
    }

    /// Sleeps for a moment if many jobs wait for the device, which would have to hold the pictures of any more.
    pub fn wait_for_room(&self) {
        self.queue.wait_for_room();
    }

    /// Says that nothing more will be submitted. The device then closes as soon as it is done, beside the coder's
    /// last pictures: that takes a GPU's driver a tenth of a second.
    pub fn end_input(&self) {
        self.queue.opening.stop_waiting();
        self.queue.end_input();
    }

    /// Offers the device some scouting, without waiting.
    ///
    /// `done` is called exactly once, on the device's thread or inside this call, so keep it short. It gets `None` if no
    /// fast device is open, or if it fails: the caller then scouts for itself, with the same result.
    pub fn submit_scout(&self, offer: ScoutOffer, done: impl FnOnce(Option<Findings>) + Send + 'static) {
        self.queue.offer_scout(ScoutTask { offer, done: Some(Box::new(done)) });
    }

    /// Tells the balancer the CPU time that the coder spent on one inter picture, and whether it had hints.
    pub fn record_coding_time(&self, time: Duration, hinted: bool) {
        self.queue.record_coding_time(time, hinted);
    }

    /// See [`crate::Balancer::set_device_coding`].
    pub fn set_device_coding(&self, time: Option<Duration>) {
        self.queue.set_device_coding(time);
    }

    /// What is in use now. `None` while the device opens, or if it could not be opened.
    pub fn choice(&self) -> Option<SearchChoice> {
        self.queue.choice()
    }

    /// Sleeps until the device is open, or has failed to. Not for a worker.
    pub fn wait_for_choice(&self) -> Result<SearchChoice> {
        self.queue.opening.stop_waiting();
        self.queue.wait_for_choice()
    }

    /// What the user should be told since the last call: that the device failed and the CPU took over.
    pub fn take_notices(&self) -> Vec<String> {
        self.queue.take_notices()
    }

    /// Does what dropping does, for a searcher that its own callbacks keep alive.
    pub fn close(&self) {
        self.queue.fail(SearchError::Cancelled);
        self.wait_until_closed();
    }

    /// [`Searcher::end_input`], and then sleeps until the device has closed.
    ///
    /// A process that exits while a thread is inside a GPU driver can crash.
    pub fn wait_until_closed(&self) {
        self.end_input();
        if let Some(thread) = self.device_thread.lock().ok().and_then(|mut thread| thread.take())
            && thread.thread().id() != thread::current().id()
            && !self.queue.jobs.is_on_worker()
        {
            // Its panics have already gone to the callbacks.
            let _ = thread.join();
        }
    }
}

impl Drop for Searcher {
    fn drop(&mut self) {
        self.close();
    }
}
