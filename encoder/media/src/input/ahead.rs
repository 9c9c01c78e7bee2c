//! Reads an input ahead of its user, on threads of its own.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use anyhow::Result;
use hevc_me::Frame;

use super::{Input, convert};

/// Frames that wait before and after each converter.
const QUEUED: usize = 1;
/// One thread cannot copy frames as fast as a GPU codes them. There is one more for so many bytes of a frame.
const BYTES_PER_CONVERTER: u64 = 1 << 20;
const MOST_CONVERTERS: u64 = 4;

impl Input {
    /// Gives the frames, and then `None`. The first error is the last thing to take.
    ///
    /// One thread finds the frames, and others take turns to convert them. None is ever joined: a read may wait on a
    /// pipe for ever.
    pub fn read_ahead(mut self) -> Result<Receiver<Option<Result<Frame>>>> {
        let count = self.stream.format.frame_bytes().div_ceil(BYTES_PER_CONVERTER).min(MOST_CONVERTERS);
        let (frame_sender, frames) = sync_channel(QUEUED);
        // The way out is handed round, which keeps the frames in order.
        let (mut passes, turns): (Vec<_>, Vec<_>) = (0..count).map(|_| sync_channel::<SyncSender<_>>(1)).unzip();
        drop(passes[0].send(frame_sender));
        passes.rotate_left(1);
        let mut converters = Vec::new();
        for (turn, pass) in turns.into_iter().zip(passes) {
            let (converter, name, (sender, stored)) = (self.converter.clone(), self.name.clone(), sync_channel(QUEUED));
            converters.push(sender);
            thread::Builder::new().name("converter".into()).spawn(move || {
                stored.iter().try_for_each(|next: Option<_>| {
                    let (frame, way_out) = (next.map(|stored| convert(&converter, &name, stored)), turn.recv().ok()?);
                    way_out.send(frame).ok()?;
                    pass.send(way_out).ok()
                })
            })?;
        }
        thread::Builder::new().name("input".into()).spawn(move || {
            let all = std::iter::from_fn(|| self.next_stored()).map(Some).chain([None]);
            all.zip(converters.iter().cycle()).try_for_each(|(next, converter)| converter.send(next).ok())
        })?;
        Ok(frames)
    }
}
