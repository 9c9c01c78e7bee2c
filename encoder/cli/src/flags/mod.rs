//! Groups of flags that several subcommands take, and the parsers of their values.

pub mod coding;
pub mod colour;
mod input;
mod search;
pub mod values;

pub use input::InputFlags;
pub use search::SearchFlags;
