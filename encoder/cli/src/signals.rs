//! SIGINT and SIGTERM: the first asks for the output to be finished, and a second quits at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::failure::Stopped;
use crate::log;

const POLL: Duration = Duration::from_millis(10);

/// The latest signal received.
pub struct Signals(Arc<AtomicUsize>);

impl Signals {
    /// Takes over the signals for the rest of the process.
    pub fn watch() -> Result<Self> {
        let [pending, latest] = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
        for signal in [SIGINT, SIGTERM] {
            for flag in [&pending, &latest] {
                signal_hook::flag::register_usize(signal, Arc::clone(flag), signal as usize)?;
            }
        }
        // A limit on the size of files then fails a write, as a full disk does, and does not kill the process.
        #[cfg(unix)]
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
        std::thread::Builder::new().name("signals".into()).spawn(move || {
            wait_for(&pending);
            log::info("finishing the output; a second signal quits at once");
            // `timeout` and shells signal both the process and its group, which is one request.
            std::thread::sleep(POLL);
            pending.store(0, Relaxed);
            signal_hook::low_level::exit(128 + i32::from(wait_for(&pending)));
        })?;
        Ok(Self(latest))
    }

    /// An error once a signal has come.
    pub fn check(&self) -> Result<(), Stopped> {
        match self.0.load(Relaxed) {
            0 => Ok(()),
            signal => Err(Stopped(signal as u8)),
        }
    }
}

fn wait_for(pending: &AtomicUsize) -> u8 {
    loop {
        match pending.load(Relaxed) {
            0 => std::thread::sleep(POLL),
            signal => return signal as u8,
        }
    }
}
