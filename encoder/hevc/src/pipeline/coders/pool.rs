//! The GPU coders that encodes share. Those of one picture size have one between them, so their pictures run in the same
//! launches, and a short clip does not have to learn anew what the GPU is worth.

use std::any::Any;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use hevc_me_jobs::lock;

use super::turns::Turns;
use crate::model::sequence::Sequence;
use crate::{Backend, Preset};

/// What the encodes that share a coder know together.
#[derive(Default)]
pub(super) struct Station {
    pub turns: Mutex<Turns>,
    /// About how many pictures they have for the CPU to get on with.
    pub backlog: AtomicU64,
}

/// What encodes must have in common to share a station.
#[derive(PartialEq)]
struct Kind {
    size: (usize, usize),
    bit_depth: u32,
    preset: Preset,
    device: (Backend, Option<usize>),
}

struct Entry {
    kind: Kind,
    station: Arc<Station>,
    coder: Option<Arc<dyn Any + Send + Sync>>,
}

#[derive(Default)]
pub(crate) struct CoderPool {
    /// The encodes that may use a GPU, and have not ended.
    pub(super) encodes: AtomicUsize,
    entries: Mutex<Vec<Entry>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl CoderPool {
    /// The station for an encode. Idle coders of other kinds close, since each holds much of the device's memory.
    pub(super) fn station(&self, sequence: &Sequence) -> Arc<Station> {
        let Sequence { size, settings, .. } = sequence;
        let kind = Kind {
            size: (size.width, size.height),
            bit_depth: settings.bit_depth,
            preset: settings.preset,
            device: (settings.search.backend(), settings.search.device()),
        };
        let mut entries = lock(&self.entries);
        entries.retain(|entry| entry.kind == kind || Arc::strong_count(&entry.station) > 1);
        match entries.iter().find(|entry| entry.kind == kind) {
            Some(entry) => Arc::clone(&entry.station),
            None => Arc::clone(&entries.push_mut(Entry { kind, station: Arc::default(), coder: None }).station),
        }
    }

    /// A station's coder. If it has none, `start` may give it one, with its thread.
    pub(super) fn coder<C: Any + Send + Sync>(
        &self,
        station: &Arc<Station>,
        start: impl FnOnce() -> Option<(C, JoinHandle<()>)>,
    ) -> Option<Arc<C>> {
        let mut entries = lock(&self.entries);
        let entry = entries.iter_mut().find(|entry| Arc::ptr_eq(&entry.station, station))?;
        if entry.coder.is_none() {
            let ((coder, thread), mut threads) = (start()?, lock(&self.threads));
            threads.retain(|thread| !thread.is_finished());
            threads.push(thread);
            entry.coder = Some(Arc::new(coder));
        }
        entry.coder.clone()?.downcast().ok()
    }

    /// After a fault the next encode starts another coder.
    pub(super) fn forget(&self, station: &Arc<Station>) {
        lock(&self.entries)
            .iter_mut()
            .filter(|entry| Arc::ptr_eq(&entry.station, station))
            .for_each(|entry| entry.coder = None);
    }

    /// Sleeps until the coders' threads have ended. Every encode must have closed.
    pub fn close(&self) {
        lock(&self.entries).clear();
        // Their panics have gone to the pictures.
        lock(&self.threads).drain(..).for_each(|thread| drop(thread.join()));
    }
}
