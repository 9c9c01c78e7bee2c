//! How the command was started, so that the benchmark can start it again.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

static INVOCATION: OnceLock<Vec<OsString>> = OnceLock::new();

/// Gives the command's path and arguments, where it is a script and the process's own are its interpreter's.
pub fn set_invocation(arguments: Vec<OsString>) {
    INVOCATION.get_or_init(|| arguments);
}

pub(crate) fn program() -> std::io::Result<PathBuf> {
    INVOCATION.get().and_then(|arguments| arguments.first()).map_or_else(std::env::current_exe, std::path::absolute)
}

/// They start with the program's name.
pub(crate) fn arguments() -> Vec<OsString> {
    INVOCATION.get().cloned().unwrap_or_else(|| std::env::args_os().collect())
}
