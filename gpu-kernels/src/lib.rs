//! Internal to hevc-me: a [`runtime`] that runs recorded work on a GPU, and its clients: the motion
//! [`search`], and the kernels that [`code`] pictures.

pub mod code;
pub mod runtime;
pub mod search;

pub use runtime::{Backend, DeviceInfo, Error, Gpu, Result, list_devices};
pub use search::*;
