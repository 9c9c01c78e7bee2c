//! Everything that is written to a file.

mod file;

pub use file::{OutputFile, Outputs};
