//! Where finished pictures are put back into coding order, and where a failure is posted.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use hevc_me_jobs::lock;

use crate::Coder;
use crate::api::error::{Error, Result};
use crate::api::packet::Packet;
use crate::api::settings::MeasuredFrame;

#[derive(Default)]
struct State {
    /// Those that wait for an earlier one, by coding index.
    early: BTreeMap<u64, Packet>,
    ready: VecDeque<Packet>,
    /// How many have become ready.
    completed: u64,
    /// The sizes and coders of ready packets that the planner has not asked for.
    sizes: VecDeque<(MeasuredFrame, Coder)>,
    failure: Option<Error>,
}

#[derive(Default)]
pub(crate) struct Outbox {
    state: Mutex<State>,
    changed: Condvar,
}

impl Outbox {
    pub fn deliver(&self, coding_index: u64, packet: Packet) {
        let state = &mut *lock(&self.state);
        state.early.insert(coding_index, packet);
        while let Some(packet) = state.early.remove(&state.completed) {
            state.sizes.push_back((packet.measured(), packet.coder()));
            state.ready.push_back(packet);
            state.completed += 1;
        }
        self.changed.notify_all();
    }

    /// The first failure is the cause, and is kept.
    pub fn fail(&self, error: Error) {
        lock(&self.state).failure.get_or_insert(error);
        self.changed.notify_all();
    }

    pub fn failure(&self) -> Option<Error> {
        lock(&self.state).failure.clone()
    }

    fn wait_until(&self, is_done: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waiting = self.changed.wait_while(lock(&self.state), |state| state.failure.is_none() && !is_done(state));
        waiting.unwrap_or_else(PoisonError::into_inner)
    }

    /// Sleeps until so many pictures are complete.
    pub fn await_pictures(&self, count: u64) -> Result<()> {
        self.wait_until(|state| state.completed >= count).failure.clone().map_or(Ok(()), Err)
    }

    /// That of the oldest picture whose size has not been taken, which must be complete.
    pub fn next_size(&self) -> (MeasuredFrame, Coder) {
        lock(&self.state).sizes.pop_front().expect("it has been waited for")
    }

    /// The next packet, waiting for it while fewer than `expected` are complete. Packets go out before a failure does.
    pub fn next_packet(&self, expected: u64) -> Result<Option<Packet>> {
        let mut state = self.wait_until(|state| !state.ready.is_empty() || state.completed >= expected);
        match state.ready.pop_front() {
            None => state.failure.clone().map_or(Ok(None), Err),
            packet => Ok(packet),
        }
    }
}
