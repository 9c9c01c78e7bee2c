//! Why a search can fail.

use hevc_me_jobs::Failure;

use crate::{Backend, InvalidSearchSetting};

/// The result of a search.
pub type Result<T> = std::result::Result<T, SearchError>;

/// Why a search failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SearchError {
    /// The settings are wrong.
    #[error(transparent)]
    Settings(#[from] InvalidSearchSetting),
    /// The backend or device that was asked for cannot be opened.
    #[error("{}: {cause}", unavailable(*.backend))]
    Unavailable {
        /// What was asked for.
        backend: Backend,
        /// What is missing.
        cause: String,
    },
    /// The device was lost, ran out of memory or gave a wrong result.
    #[error("{0}")]
    Device(String),
    /// The replayed split log ends before this picture.
    #[error("the split log ends after {0} pictures, so it is from another run")]
    SplitLogEnded(usize),
    /// A job broke a rule of the interface.
    #[error("invalid search job: {0}")]
    InvalidJob(&'static str),
    /// A bug.
    #[error("a search thread panicked: {0}")]
    Panicked(#[from] Failure),
    /// The searcher was dropped first.
    #[error("the search was cancelled")]
    Cancelled,
}

fn unavailable(backend: Backend) -> String {
    match backend {
        Backend::Auto => "no GPU is usable".to_owned(),
        named => format!("the {named} backend is unavailable"),
    }
}
