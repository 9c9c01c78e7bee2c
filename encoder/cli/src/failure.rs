//! The failures that have an exit status of their own. Any other error exits with 1.

/// Wrong or contradictory flags: exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

impl Usage {
    /// Blames the flags for an error.
    pub fn caused_by(error: impl std::fmt::Display) -> Self {
        Self(error.to_string())
    }
}

/// Stopped by this signal, with the output finished: exit status 128 plus its number.
#[derive(Debug, thiserror::Error)]
#[error("stopped by signal {0}")]
pub struct Stopped(pub u8);

/// The exit status for an error.
pub fn exit_status(error: &anyhow::Error) -> u8 {
    match error.downcast_ref() {
        Some(Stopped(signal)) => 128 + signal,
        None if error.is::<Usage>() => 2,
        None => 1,
    }
}

/// Ends the process now, from any thread, without exit handlers.
pub fn quit(status: u8) -> ! {
    crate::output::remove_unwritten_files();
    signal_hook::low_level::exit(status.into())
}
