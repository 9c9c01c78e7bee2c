//! How many files are encoded at once: small ones together, and a large one alone.

use std::sync::{Condvar, Mutex, PoisonError};

/// The luma samples of a picture that keep one worker busy. Memory grows with the same measure.
const SAMPLES_FOR_A_THREAD: usize = 350_000;
const MOST_FILES: usize = 64;

pub struct Room {
    size: usize,
    /// Even the smallest file takes this much.
    least: usize,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    used: usize,
    /// Places are given in the order of asking, or a large file would wait for all the small ones.
    asked: u64,
    served: u64,
    latest: Option<usize>,
}

/// It is given back when dropped.
pub struct Place<'a> {
    room: &'a Room,
    size: usize,
}

impl Room {
    pub fn new(threads: usize) -> Self {
        let size = threads * SAMPLES_FOR_A_THREAD;
        // A file leaves its share idle while it is opened and closed.
        let files = (threads + threads.div_ceil(2)).min(MOST_FILES);
        Self { size, least: size / files, state: Mutex::default(), changed: Condvar::new() }
    }

    pub fn most_files(&self) -> usize {
        self.size / self.least
    }

    /// Waits for room for pictures of so many samples. A file that is not yet open is taken to be like the last one.
    pub fn enter(&self, samples: Option<usize>) -> Place<'_> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let (ticket, size) = (state.asked, |state: &State| self.fitted(samples.or(state.latest).unwrap_or(self.size)));
        state.asked += 1;
        let waiting =
            self.changed.wait_while(state, |state| state.served < ticket || state.used + size(state) > self.size);
        let mut state = waiting.unwrap_or_else(PoisonError::into_inner);
        let size = size(&state);
        (state.used, state.served) = (state.used + size, ticket + 1);
        self.changed.notify_all();
        Place { room: self, size }
    }

    fn fitted(&self, samples: usize) -> usize {
        samples.clamp(self.least, self.size)
    }
}

impl Place<'_> {
    /// Trades a guess for what the file needs, which may mean waiting again.
    pub fn fit(mut self, samples: usize) -> Self {
        let (room, size) = (self.room, self.room.fitted(samples));
        room.state.lock().unwrap_or_else(PoisonError::into_inner).latest = Some(samples);
        if size > self.size {
            drop(self);
            return room.enter(Some(samples));
        }
        drop(Place { room, size: std::mem::replace(&mut self.size, size) - size });
        self
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.room.state.lock().unwrap_or_else(PoisonError::into_inner).used -= self.size;
        self.room.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn small_files_share_the_room_and_a_large_one_has_it_alone() {
        let (room, inside) = (Room::new(2), AtomicUsize::new(0));
        let small: Vec<_> = (0..room.most_files())
            .map(|_| room.enter(None).fit(640 * 360))
            .inspect(|_| _ = inside.fetch_add(1, SeqCst))
            .collect();
        assert_eq!(small.len(), 3);
        std::thread::scope(|scope| {
            let large = scope.spawn(|| (room.enter(None).fit(1920 * 1080), inside.load(SeqCst)).1);
            small.into_iter().for_each(|_place| _ = inside.fetch_sub(1, SeqCst));
            assert_eq!(large.join().unwrap(), 0);
        });
    }
}
