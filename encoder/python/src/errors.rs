//! The encoder's errors and notices, as Python's exceptions, warnings and log records.

use hevc_me::Error;
use hevc_me_cli::Notice;
use hevc_me_cli::keywords::UnknownKeyword;
use hevc_me_media::Usage;
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;

/// The exception that a Python programmer would expect of an error.
pub fn exception(error: anyhow::Error) -> PyErr {
    let error = match error.downcast::<PyErr>() {
        Ok(exception) => return exception,
        Err(other) => other,
    };
    let message = format!("{error:#}");
    let is_invalid = matches!(
        error.downcast_ref(),
        Some(
            Error::InvalidSetting { .. }
                | Error::ConflictingSettings { .. }
                | Error::InvalidSearchSetting { .. }
                | Error::LevelExceeded { .. }
                | Error::InvalidFrame { .. }
        )
    );
    if is_invalid || error.is::<Usage>() {
        PyValueError::new_err(message)
    } else if error.is::<UnknownKeyword>() {
        PyTypeError::new_err(message)
    } else if let Some(cause) = error.downcast_ref::<std::io::Error>() {
        // Python picks the subclass by the number.
        match cause.raw_os_error() {
            Some(number) => PyOSError::new_err((number, message)),
            None => PyOSError::new_err(message),
        }
    } else {
        PyRuntimeError::new_err(message)
    }
}

/// Whether each notice is a warning, and its text.
pub type Notices = Vec<(bool, String)>;

pub fn for_python(notices: Vec<Notice>) -> Notices {
    notices.into_iter().map(|Notice { is_warning, text }| (is_warning, text)).collect()
}
