//! Internal to hevc-me: the GPU backends and each kernel's plain twin.
//!
//! [`twin`] defines every result. A [`Device`] must return exactly the same, whatever its launch shape.

pub mod cost;
mod device;
mod error;
mod job;
pub mod partition;
pub mod twin;

pub use device::{Backend, Device, DeviceInfo, Options, SadThreads, list_devices, open};
pub use error::{Error, Result};
pub use job::{
    CtuHints, CtuMatches, Job, MAX_OFFSET, MAX_REFERENCES, Match, MotionHint, Outcome, PictureId, Reference,
    SquareHint, Subsample, Window,
};
