//! Internal to hevc-me: the GPU backends and each kernel's plain twin.
//!
//! [`twin`] defines every result. A [`Device`] must return exactly the same, whatever its launch shape.

mod cache;
pub mod cost;
#[cfg_attr(feature = "cuda", allow(unsafe_code))]
#[cfg_attr(not(feature = "cuda"), path = "cuda/absent.rs")]
mod cuda;
mod device;
mod engine;
mod error;
mod job;
mod measure;
pub mod partition;
mod plan;
pub mod scout;
mod shape;
pub mod twin;
mod webgpu;
mod wire;

pub use device::{Backend, Device, DeviceInfo, Options, SadThreads, list_devices, open};
pub use engine::SLOTS as LAUNCHES_IN_FLIGHT;
pub use error::{Error, Result};
pub use job::{
    BlockSearch, CtuHints, CtuMatches, MAX_OFFSET, MAX_REFERENCES, Match, MotionHint, Outcome, PictureId, Reference,
    SquareHint, Subsample, Window,
};
pub use measure::{Limits, Trial, TuningReport, WARM_UP, measure_limits, tune};
pub use scout::{ScoutBlock, ScoutJob};
pub use shape::{Shape, Tuning};
pub use wire::Hint as PackedHint;
