//! Groups of flags that several subcommands take, and the parsers of their values.

mod coding;
mod colour;
mod input;
mod search;
mod values;

pub use coding::{CodingFlags, DEFAULT_KEYINT, PRESETS, QUALITY};
pub use colour::ColourFlags;
pub use input::InputFlags;
pub use search::{SearchFlags, cache_path};
pub use values::{named, one_of};
