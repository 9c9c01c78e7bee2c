//! Internal to hevc-me: motion search on the CPU and the GPU. It knows nothing of the bitstream.
//!
//! [`scout`] finds coarse motion. A [`Searcher`] searches whole pictures around it and returns [`Hints`].
//! A [`Probe`] and a [`pattern`] search one block.

#![forbid(unsafe_code)]

mod balancer;
mod device_pool;
pub mod devices;
mod error;
pub mod exhaustive;
mod hints;
mod hybrid;
mod job;
pub mod pattern;
mod picture;
mod probe;
mod scout;
mod searcher;
mod settings;
mod split_log;
pub mod vectors;

pub use balancer::{Balancer, SearchTimes, Site};
pub use error::{Result, SearchError};
pub use hevc_me_gpu::partition::{self, Half};
pub use hevc_me_gpu::{MotionHint, SquareHint};
pub use hints::Hints;
pub use job::{SearchJob, SearchOutcome, SearchReference};
pub use picture::SearchPicture;
pub use probe::{Probe, Window, vector_bits};
pub use scout::{CoarseField, MeasuredSatds, Satds, scout};
pub use searcher::{Findings, Purpose, ScoutOffer, SearchChoice, Searcher, Workload};
pub use settings::{
    Backend, Coder, InvalidSearchSetting, SadSubsample, SadThreads, SearchMethod, SearchSettings, Split,
};
pub use split_log::SplitLog;
