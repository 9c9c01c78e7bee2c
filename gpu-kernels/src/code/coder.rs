//! The coder's two threads: one keeps the device busy, and one fetches the results of finished pictures.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hevc_me_jobs::guarded;

use super::admission::Lease;
use super::engine::{Engine, Resident};
use super::layout::Layout;
use super::{Demands, Job, coded};
use crate::importance::Lineage;
use crate::runtime::{Buffer, Lane, Submission};
use crate::{Error, Gpu, Result};

/// How often the lanes are looked at. No driver can wait for the first of several, and each has work for longer.
const POLLING: Duration = Duration::from_micros(700);
/// Pictures may wait on an idle device for so many looks, for the host to let go of references.
const MOST_IDLE_LOOKS: u32 = 30_000;

enum Event<J> {
    Arrived(J),
    /// The results of this picture have been read.
    Read(Arc<Lease>),
    /// Importance is to be passed on. The sender waits for that itself.
    Lineage(Arc<Lineage>, Sender<Result<Submission>>),
    Closed,
}

/// Codes pictures of one size. After a fault it fails every job with that fault.
///
/// Dropping it lets its threads end, once they have finished what was submitted.
pub struct Coder<J> {
    events: Sender<Event<J>>,
    opening: Arc<OnceLock<Result<()>>>,
}

impl<J: Job> Coder<J> {
    /// Returns at once, with the thread that gets the kernel ready. A process must not exit before that thread has ended.
    pub fn start(gpu: Gpu, demands: Demands) -> std::io::Result<(Self, JoinHandle<()>)> {
        let (events, inbox) = mpsc::channel();
        let (opening, returns) = (Arc::<OnceLock<_>>::default(), events.clone());
        let coder = Self { events, opening: Arc::clone(&opening) };
        let layout = Layout { grid: demands.grid, sample_bytes: size_of::<J::Sample>() };
        let thread = thread::Builder::new().name("hevc-me coder".to_owned()).spawn(move || {
            let (mut feeder, mut engine) = (Feeder { inbox, unread: 0, is_closed: false }, None);
            let served = unless_lost(|| {
                let (engine, lane) = (engine.insert(Engine::new(&gpu, layout, demands)?), gpu.serial_lane(true)?);
                opening.get_or_init(|| Ok(()));
                let ((finished, collected), memory) = (mpsc::channel(), engine.memory.buffers.memory.clone());
                thread::scope(|scope| {
                    scope.spawn(move || collect(collected, (lane, memory), layout, returns));
                    feeder.serve(engine, finished)
                })
            });
            if let Err(fault) = served {
                opening.get_or_init(|| Err(fault.clone()));
                let held = engine.iter_mut().flat_map(Engine::abandon);
                held.chain(feeder.later_jobs()).for_each(|job| job.finish(Err(fault.clone())));
            }
        })?;
        Ok((coder, thread))
    }

    /// `None` while the kernel is compiled and the memory is allocated; jobs wait meanwhile.
    pub fn opening(&self) -> Option<&Result<()>> {
        self.opening.get()
    }

    /// Queues a job, without waiting. Those of its kept references must have been submitted.
    pub fn submit(&self, job: J) {
        // The thread listens until this handle is dropped.
        drop(self.events.send(Event::Arrived(job)));
    }

    /// Has the device do what [`Lineage::pass_on`] does, ahead of the coding, and sleeps until it has.
    pub fn pass_on(&self, lineage: &mut Arc<Lineage>) -> Result<()> {
        let (reply, started) = mpsc::channel();
        drop(self.events.send(Event::Lineage(Arc::clone(lineage), reply)));
        let submission = started.recv().map_err(|_| Error::Unavailable("the GPU's coder has failed".into()))??;
        unless_lost(|| lineage.take_results(submission))
    }
}

impl<J> Drop for Coder<J> {
    fn drop(&mut self) {
        drop(self.events.send(Event::Closed));
    }
}

/// wgpu answers some faults of a driver with a panic.
fn unless_lost<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    guarded(work).map_err(|panic| Error::Lost(panic.0)).flatten()
}

struct Feeder<J> {
    inbox: Receiver<Event<J>>,
    /// The jobs that have arrived, and whose results have not been read.
    unread: usize,
    is_closed: bool,
}

impl<J: Job> Feeder<J> {
    fn serve(&mut self, engine: &mut Engine<J>, finished: Sender<Resident<J>>) -> Result<()> {
        let (mut is_busy, mut idle_looks) = (false, 0);
        while !(self.is_closed && self.unread == 0) {
            if self.unread == 0 {
                self.inbox.recv().into_iter().for_each(|event| self.handle(event, engine));
            } else if !is_busy {
                thread::sleep(POLLING);
            }
            while let Ok(event) = self.inbox.try_recv() {
                self.handle(event, engine);
            }
            is_busy = engine.work()?;
            engine.take_finished().for_each(|resident| drop(finished.send(resident)));
            idle_looks = if engine.is_stuck() { idle_looks + 1 } else { 0 };
            if idle_looks > MOST_IDLE_LOOKS {
                return Err(Error::OutOfMemory("the coder's memory is full of references".into()));
            }
        }
        Ok(())
    }

    fn handle(&mut self, event: Event<J>, engine: &mut Engine<J>) {
        match event {
            Event::Arrived(job) => {
                self.unread += 1;
                engine.add(job);
            }
            Event::Read(lease) => {
                self.unread -= 1;
                engine.memory.give_back(lease);
            }
            Event::Lineage(lineage, reply) => drop(reply.send(engine.pass_on(&lineage))),
            Event::Closed => self.is_closed = true,
        }
    }

    /// Those that arrive until the coder is dropped.
    fn later_jobs(&self) -> impl Iterator<Item = J> {
        let events = self.inbox.iter().take(if self.is_closed { 0 } else { usize::MAX });
        let later = events.take_while(|event| !matches!(event, Event::Closed));
        later.filter_map(|event| if let Event::Arrived(job) = event { Some(job) } else { None })
    }
}

fn collect<J: Job>(
    finished: Receiver<Resident<J>>,
    (mut lane, memory): (Lane, Buffer),
    layout: Layout,
    returns: Sender<Event<J>>,
) {
    for first in &finished {
        let pictures: Vec<_> = [first].into_iter().chain(finished.try_iter()).collect();
        let mut results = unless_lost(|| coded::fetch(&mut lane, &memory, layout, &pictures)).map(Vec::into_iter);
        for Resident { job, lease, .. } in pictures {
            job.finish(
                results.as_mut().map(|all| all.next().expect("each has its results")).map_err(|fault| fault.clone()),
            );
            drop(returns.send(Event::Read(lease)));
        }
    }
}
