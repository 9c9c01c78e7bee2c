//! Everything that can go wrong in the library.

use std::fmt::Display;
use std::ops::RangeInclusive;

use hevc_me_motion::SearchError;

/// The result of a call into the library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting has a value that is not allowed.
    #[error("{setting} is {value}, but must be {allowed}")]
    #[non_exhaustive]
    InvalidSetting {
        /// The setting's name.
        setting: &'static str,
        /// The value given.
        value: String,
        /// The values allowed.
        allowed: String,
    },
    /// Settings that are each allowed contradict one another.
    #[error("{0}")]
    #[non_exhaustive]
    ConflictingSettings(String),
    /// A setting of the motion search is not allowed.
    #[error(transparent)]
    InvalidSearchSetting(#[from] hevc_me_motion::InvalidSearchSetting),
    /// The stream would break a limit of its level.
    #[error("{limit} is {value}, but level {level} allows at most {allowed}")]
    #[non_exhaustive]
    LevelExceeded {
        /// The level asked for, or else the highest.
        level: String,
        /// The limit broken.
        limit: &'static str,
        /// What the stream needs.
        value: u64,
        /// What the level allows.
        allowed: u64,
    },
    /// A frame is malformed, or does not match the settings.
    #[error("invalid frame: {0}")]
    #[non_exhaustive]
    InvalidFrame(String),
    /// A frame was sent after `finish`.
    #[error("the encoder has been told that no more frames follow")]
    Finished,
    /// A [`Stopper`](crate::Stopper) has ended the encode.
    #[error("the encode was stopped")]
    Stopped,
    /// The GPU that was asked for by name is missing, or has failed. [`Backend::Cpu`](crate::Backend::Cpu) needs none.
    #[error("{0}")]
    #[non_exhaustive]
    Device(String),
    /// The motion search failed for another reason, such as a replayed split log that ends too soon.
    #[error("{0}")]
    #[non_exhaustive]
    Search(String),
    /// A worker could not be started, or panicked.
    #[error("the encoder failed: {0}")]
    #[non_exhaustive]
    Worker(String),
}

impl From<hevc_me_jobs::Failure> for Error {
    fn from(failure: hevc_me_jobs::Failure) -> Self {
        Self::Worker(failure.0)
    }
}

impl Error {
    pub(crate) fn from_search(error: SearchError) -> Self {
        match error {
            SearchError::Settings(invalid) => invalid.into(),
            SearchError::Unavailable { .. } | SearchError::Device(_) => Self::Device(error.to_string()),
            other => Self::Search(other.to_string()),
        }
    }

    pub(crate) fn invalid(setting: &'static str, value: impl Display, allowed: impl Display) -> Self {
        Self::InvalidSetting { setting, value: value.to_string(), allowed: allowed.to_string() }
    }
}

/// Refuses a value outside `allowed`, and so any NaN.
pub(crate) fn check_range<T: PartialOrd + Display>(
    setting: &'static str,
    value: T,
    allowed: RangeInclusive<T>,
) -> Result<()> {
    if allowed.contains(&value) {
        return Ok(());
    }
    Err(Error::invalid(setting, value, format_args!("from {} to {}", allowed.start(), allowed.end())))
}
