//! Internal to hevc-me: motion search on the CPU and the GPU. It knows nothing of the bitstream.

pub mod pattern;
mod picture;
mod probe;
mod scout;
mod settings;
mod split_log;

pub use picture::SearchPicture;
pub use probe::{Probe, Window, vector_bits};
pub use scout::{CoarseField, scout, scout_with};
pub use settings::{Backend, InvalidSearchSetting, SadSubsample, SadThreads, SearchMethod, SearchSettings, Split};
pub use split_log::SplitLog;
