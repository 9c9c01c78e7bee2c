//! SIGINT and SIGTERM: the first asks for the output to be finished, and a second quits at once.
//! SIGHUP only ever asks, since one closed terminal can send it twice.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::failure::{self, Stopped};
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
        #[cfg(unix)]
        watch_unix_signals(&latest)?;
        std::thread::Builder::new().name("signals".into()).spawn(move || {
            wait_for(&pending);
            log::info("finishing the output; a second signal quits at once");
            // `timeout` and shells signal both the process and its group, which is one request.
            std::thread::sleep(POLL);
            pending.store(0, Relaxed);
            failure::quit(128 + wait_for(&pending));
        })?;
        Ok(Self(latest))
    }

    /// An error once a signal has come.
    pub fn check(&self) -> Result<()> {
        match self.0.load(Relaxed) {
            0 => Ok(()),
            signal => Err(Stopped(signal as u8).into()),
        }
    }
}

#[cfg(unix)]
fn watch_unix_signals(latest: &Arc<AtomicUsize>) -> Result<()> {
    use signal_hook::consts::{SIGHUP, SIGXFSZ};
    // A limit on the size of files then fails a write, as a full disk does, and does not kill the process.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    #[allow(unsafe_code)]
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills in the present one.
    let is_under_nohup = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    };
    if !is_under_nohup {
        signal_hook::flag::register_usize(SIGHUP, Arc::clone(latest), SIGHUP as usize)?;
    }
    Ok(())
}

fn wait_for(pending: &AtomicUsize) -> u8 {
    loop {
        match pending.load(Relaxed) {
            0 => std::thread::sleep(POLL),
            signal => return signal as u8,
        }
    }
}
