//! Everything that is written to a file.

mod file;
mod matroska;
mod mp4;
mod stream;
pub mod y4m;

pub use file::{OutputFile, Outputs};
pub use stream::StreamWriter;
