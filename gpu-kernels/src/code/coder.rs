//! The coder's two threads: one keeps the device busy, and one fetches the results of each finished mini-GOP.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use hevc_me_jobs::guarded;

use super::engine::{Engine, Resident};
use super::layout::Layout;
use super::{MiniGop, Reader};
use crate::partition::Grid;
use crate::runtime::{Buffer, Lane};
use crate::{Error, Gpu, Result};

enum Event<G> {
    Arrived(G),
    /// The results of the mini-GOP that starts at this word have been read.
    Read(usize),
    Closed,
}

/// Codes mini-GOPs of one picture size. After a fault it fails every mini-GOP with that fault.
///
/// Dropping it lets its threads end, once they have finished what was submitted.
pub struct Coder<G> {
    events: Sender<Event<G>>,
    opening: Arc<OnceLock<Result<()>>>,
}

impl<G: MiniGop> Coder<G> {
    /// Returns at once, with the thread that gets the kernel ready. A process must not exit before that thread has ended.
    /// `pictures` are the most that one mini-GOP has to code, and the most that can be waiting at once.
    pub fn start(gpu: Gpu, grid: Grid, pictures: [usize; 2]) -> std::io::Result<(Self, JoinHandle<()>)> {
        let (events, inbox) = mpsc::channel();
        let (opening, returns) = (Arc::<OnceLock<_>>::default(), events.clone());
        let coder = Self { events, opening: Arc::clone(&opening) };
        let thread = thread::Builder::new().name("hevc-me coder".to_owned()).spawn(move || {
            let mut feeder = Feeder { inbox, waiting: VecDeque::new(), residents: Vec::new(), is_closed: false };
            // wgpu answers some faults of a driver with a panic.
            let served = guarded(|| {
                let (mut engine, lane) = (Engine::new(&gpu, Layout(grid), pictures)?, gpu.lane(true)?);
                opening.get_or_init(|| Ok(()));
                let ((finished, collected), memory) = (mpsc::channel(), engine.memory.clone());
                thread::scope(|scope| {
                    scope.spawn(move || collect(collected, (lane, memory), Layout(grid), returns));
                    feeder.serve(&mut engine, finished)
                })
            });
            if let Err(fault) = served.map_err(|panic| Error::Lost(panic.0)).flatten() {
                opening.get_or_init(|| Err(fault.clone()));
                feeder.fail_all(&fault);
            }
        })?;
        Ok((coder, thread))
    }

    /// `None` while the kernel is compiled and the memory is allocated; mini-GOPs wait meanwhile.
    pub fn opening(&self) -> Option<&Result<()>> {
        self.opening.get()
    }

    /// Queues a mini-GOP, without waiting.
    pub fn submit(&self, mini_gop: G) {
        // The thread listens until this handle is dropped.
        drop(self.events.send(Event::Arrived(mini_gop)));
    }
}

impl<G> Drop for Coder<G> {
    fn drop(&mut self) {
        drop(self.events.send(Event::Closed));
    }
}

struct Feeder<G> {
    inbox: Receiver<Event<G>>,
    /// Those that have no memory yet.
    waiting: VecDeque<G>,
    /// Oldest first.
    residents: Vec<Resident<G>>,
    is_closed: bool,
}

impl<G: MiniGop> Feeder<G> {
    fn serve(&mut self, engine: &mut Engine, finished: Sender<Resident<G>>) -> Result<()> {
        while !(self.is_closed && self.waiting.is_empty() && self.residents.is_empty()) {
            let awaited = if self.residents.is_empty() { self.inbox.recv().ok() } else { None };
            for event in awaited.into_iter().chain(self.inbox.try_iter()) {
                match event {
                    Event::Arrived(mini_gop) => self.waiting.push_back(mini_gop),
                    Event::Read(start) => engine.arena.give_back(start),
                    Event::Closed => self.is_closed = true,
                }
            }
            while let Some(mini_gop) = self.waiting.pop_front() {
                match engine.admit(mini_gop) {
                    Ok(resident) => self.residents.push(resident),
                    Err(mini_gop) => {
                        self.waiting.push_front(mini_gop);
                        break;
                    }
                }
            }
            engine.work(&mut self.residents)?;
            for resident in self.residents.extract_if(.., |resident| engine.has_finished(resident)) {
                drop(finished.send(resident));
            }
        }
        Ok(())
    }

    fn fail_all(self, fault: &Error) {
        let held = self.residents.into_iter().map(|resident| resident.mini_gop).chain(self.waiting);
        let events = self.inbox.iter().take(if self.is_closed { 0 } else { usize::MAX });
        let later = events.take_while(|event| !matches!(event, Event::Closed));
        let arrivals =
            later.filter_map(|event| if let Event::Arrived(mini_gop) = event { Some(mini_gop) } else { None });
        held.chain(arrivals).for_each(|mini_gop| mini_gop.finish(Err(fault.clone())));
    }
}

fn collect<G: MiniGop>(
    finished: Receiver<Resident<G>>,
    (mut lane, memory): (Lane, Buffer),
    layout: Layout,
    returns: Sender<Event<G>>,
) {
    for Resident { mini_gop, start, places, device_time, .. } in finished {
        mini_gop.finish(Ok(Reader { lane: &mut lane, memory: &memory, layout, places: &places, device_time }));
        drop(returns.send(Event::Read(start)));
    }
}
