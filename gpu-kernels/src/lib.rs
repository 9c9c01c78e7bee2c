//! Internal to hevc-me: a [`runtime`] that runs recorded work on a GPU, and the motion [`search`] on top of it.

pub mod runtime;
pub mod search;

pub use runtime::{Backend, DeviceInfo, Error, Gpu, Result, list_devices};
pub use search::*;
