//! Everything that is written to a file.

mod file;
mod format;
mod level_check;
mod matroska;
mod mp4;
mod mp4_clock;
mod mp4_index;
mod recon;
mod stream;
pub mod y4m;

pub use file::{OutputFile, Outputs, remove_unwritten_files};
pub use format::Format;
pub use level_check::LevelCheck;
pub use recon::ReconWriter;
pub use stream::StreamWriter;
