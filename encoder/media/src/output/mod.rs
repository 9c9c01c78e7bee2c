//! Everything that is written to a file.

mod annex_b;
mod file;
mod format;
mod intake;
mod level_check;
mod matroska;
mod mp4;
mod outputs;
mod recon;
mod stream;
mod transport;
pub mod y4m;

pub use file::{OutputFile, remove_unwritten_files};
pub use format::Format;
pub use outputs::Outputs;
pub use recon::ReconWriter;
pub use stream::{StreamOptions, StreamWriter};
