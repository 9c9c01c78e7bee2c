//! The motion search on a GPU. [`twin`] defines every result, and a [`Device`] must return exactly the same.

mod cache;
pub mod cost;
mod device;
mod engine;
mod job;
mod measure;
pub mod partition;
mod plan;
pub mod scout;
mod shape;
pub mod twin;
mod wire;

pub use device::{Device, Options};
pub use engine::{GpuSearch, LAUNCHES_IN_FLIGHT, open};
pub use job::*;
pub use measure::{Limits, Trial, TuningReport, WARM_UP, measure_limits, tune};
pub use scout::{BlockSatds, Costing, ScoutBlock, ScoutJob, Scouted};
pub use shape::{SadThreads, Shape, Tuning};
pub use wire::Hint as PackedHint;
