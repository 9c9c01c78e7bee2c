//! How this crate speaks to the user of the program that calls it.

/// Receives notices as they arise, from any thread. `()` is the front end that drops them.
pub trait FrontEnd: Sync {
    /// What was inferred, chosen or done.
    fn info(&self, _notice: String) {}

    /// The result may not be what the user wants.
    fn warning(&self, _notice: String) {}

    /// What the user calls a field of [`crate::InputOptions`], for messages that advise setting it.
    fn option(&self, field: &str) -> String {
        field.into()
    }
}

impl FrontEnd for () {}

impl Default for &dyn FrontEnd {
    fn default() -> Self {
        &()
    }
}

/// The error for a wrong or contradictory request, as opposed to bad data or a failure.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

impl Usage {
    /// Blames the request for an error.
    pub fn caused_by(error: impl std::fmt::Display) -> Self {
        Self(error.to_string())
    }
}
