//! Everything that is written to a file.

mod file;
mod format;
mod matroska;
mod mp4;
mod stream;
pub mod y4m;

pub use file::{OutputFile, Outputs, remove_unwritten_files};
pub use format::Format;
pub use stream::StreamWriter;
