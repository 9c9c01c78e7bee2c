//! Reads an input ahead of its user, on threads of its own.

use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use anyhow::Result;
use hevc_me::Frame;

use super::{Input, convert};

/// Frames that wait after each of the two threads.
const QUEUED: usize = 1;

impl Input {
    /// Gives the frames, and then `None`. The first error is the last thing to take.
    ///
    /// One thread reads and another converts, since together they can take as long as sixteen workers. Neither is
    /// ever joined: a read may wait on a pipe for ever.
    pub fn read_ahead(mut self) -> Result<Receiver<Option<Result<Frame>>>> {
        let (mut converter, name) = (self.converter.clone(), self.name.clone());
        let ((stored_sender, stored), (frame_sender, frames)) = (sync_channel(QUEUED), sync_channel(QUEUED));
        thread::Builder::new().name("input".into()).spawn(move || {
            let all = std::iter::from_fn(|| self.next_stored());
            all.map(Some).chain([None]).try_for_each(|next| stored_sender.send(next))
        })?;
        thread::Builder::new().name("converter".into()).spawn(move || {
            let mut converted = stored.iter().map(|next| next.map(|stored| convert(&mut converter, &name, stored)));
            converted.try_for_each(|frame| frame_sender.send(frame))
        })?;
        Ok(frames)
    }
}
