//! Being a guest in the interpreter's process: its forks, its signals, and its threads' CUDA state.

use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// How long Ctrl-C may go unnoticed. Looking takes the GIL, which a busy thread gives up only every 5 ms.
pub const POLL: Duration = Duration::from_millis(50);

/// Runs `work` on another thread. Using a CUDA device makes it the thread's current one, and so would change PyTorch's.
pub fn aside<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Something with threads or a device. A forked child has neither, so there it is never dropped.
pub struct ProcessBound<T: Send> {
    value: Option<T>,
    owner: u32,
}

impl<T: Send> ProcessBound<T> {
    pub fn new(value: T) -> Self {
        Self { value: Some(value), owner: std::process::id() }
    }
}

impl<T: Send> std::ops::Deref for ProcessBound<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("it is held until the drop")
    }
}

impl<T: Send> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        let value = self.value.take();
        if self.owner == std::process::id() { aside(|| drop(value)) } else { std::mem::forget(value) }
    }
}

/// Runs Python's signal handlers now and then, from work that has released the GIL.
pub struct Signals(Instant);

impl Signals {
    pub fn watch() -> Self {
        Self(Instant::now())
    }

    /// Fails with what a handler raises, such as `KeyboardInterrupt`.
    pub fn check(&mut self) -> PyResult<()> {
        if self.0.elapsed() < POLL {
            return Ok(());
        }
        let handled = Python::try_attach(|py| py.check_signals());
        self.0 = Instant::now();
        handled.unwrap_or(Ok(()))
    }
}
