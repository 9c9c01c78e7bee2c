//! The thread that owns an encoder and its file. It does all the blocking, so that Python's can attend to Ctrl-C.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};

use anyhow::{Result, anyhow};
use hevc_me::{Encoder, Frame, SearchChoice, Stopper};
use hevc_me_cli::{Notice, Stderr, collect_notices};
use hevc_me_media::{FrontEnd, StreamWriter};

use crate::process::POLL;

/// Frames that may wait for the encoder to take them.
const MOST_WAITING: usize = 4;

/// The search that a finished encode used, and what it had to say.
pub type Report = (Option<SearchChoice>, Vec<Notice>);

/// Dropping it abandons the encode.
pub struct Feeder {
    frames: Option<Sender<Frame>>,
    /// One for each frame that the encoder has taken. It closes when the thread ends.
    receipts: Receiver<()>,
    waiting: usize,
    stopper: Stopper,
    thread: Option<JoinHandle<Result<Report>>>,
}

impl Feeder {
    pub fn start(encoder: Encoder, file: StreamWriter) -> Result<Self> {
        let ((frames, arrivals), (acknowledge, receipts)) = (mpsc::channel(), mpsc::channel());
        let stopper = encoder.stopper();
        let thread = thread::Builder::new().name("feeder".into()).spawn(move || {
            let (choice, notices) = collect_notices(|| feed(encoder, file, arrivals, &acknowledge));
            Ok((choice?, notices))
        })?;
        Ok(Self { frames: Some(frames), receipts, waiting: 0, stopper, thread: Some(thread) })
    }

    /// Whether [`Feeder::send`] may be called. It waits for that only for a moment.
    pub fn has_room(&mut self) -> bool {
        if self.waiting >= MOST_WAITING && self.receipts.recv_timeout(POLL) != Err(RecvTimeoutError::Timeout) {
            self.waiting -= 1;
        }
        self.waiting < MOST_WAITING
    }

    pub fn send(&mut self, frame: Frame) -> Result<()> {
        let frames = self.frames.as_ref().ok_or(hevc_me::Error::Finished)?;
        if frames.send(frame).is_err() {
            return self.join().and(Err(hevc_me::Error::Finished.into()));
        }
        self.waiting += 1;
        Ok(())
    }

    /// Ends the input, and waits for a moment. `None` means that the file is not complete yet.
    pub fn finish(&mut self) -> Result<Option<Report>> {
        self.frames = None;
        (self.receipts.recv_timeout(POLL) == Err(RecvTimeoutError::Disconnected)).then(|| self.join()).transpose()
    }

    fn join(&mut self) -> Result<Report> {
        let thread = self.thread.take().ok_or_else(|| anyhow!("the encode has failed already"))?;
        thread.join().map_err(|_| anyhow!("the encoder's thread panicked"))?
    }
}

impl Drop for Feeder {
    fn drop(&mut self) {
        self.stopper.stop();
        self.frames = None;
        drop(self.join());
    }
}

fn feed(
    mut encoder: Encoder,
    mut file: StreamWriter,
    frames: Receiver<Frame>,
    receipts: &Sender<()>,
) -> Result<Option<SearchChoice>> {
    let mut drain = |encoder: &mut Encoder| {
        while let Some(packet) = encoder.receive()? {
            file.add(&packet)?;
        }
        anyhow::Ok(())
    };
    for frame in frames {
        encoder.send(frame)?;
        receipts.send(())?;
        drain(&mut encoder)?;
    }
    encoder.finish();
    drain(&mut encoder)?;
    encoder.notices().into_iter().for_each(|notice| Stderr.warning(notice));
    file.finish().map(|()| encoder.search_choice())
}
