//! The failures that have an exit status of their own. [`Usage`] has 2, and any other error 1.

use hevc_me_media::Usage;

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
    hevc_me_media::remove_unwritten_files();
    signal_hook::low_level::exit(status.into())
}
