//! Everything that is written to a file.

mod file;
mod matroska;
mod mp4;
mod stream;

pub use file::{OutputFile, Outputs};
pub use stream::StreamWriter;
