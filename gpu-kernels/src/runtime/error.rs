//! What can go wrong with a device.

/// A result from a device.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a device cannot do its work. After any but `Invalid`, drop the device.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// There is no such device, or no driver for it.
    #[error("{0}")]
    Unavailable(String),
    /// The work does not fit the device's memory or limits.
    #[error("the GPU is out of memory: {0}")]
    OutOfMemory(String),
    /// The device stopped working.
    #[error("the GPU was lost: {0}")]
    Lost(String),
    /// A result failed its check.
    #[error("the GPU returned {0}")]
    Wrong(String),
    /// The caller broke a rule of the interface.
    #[error("invalid GPU job: {0}")]
    Invalid(String),
}
