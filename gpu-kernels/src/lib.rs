//! Internal to hevc-me: a [`runtime`] that runs recorded work on a GPU, and its clients: the motion
//! [`search`], the lookahead's [`importance`], the kernels that [`code`] pictures, and the one that can [`convert`] another
//! library's tensors.

pub mod code;
pub mod convert;
pub mod importance;
pub mod runtime;
pub mod search;

pub use runtime::{Backend, DeviceInfo, Error, Gpu, Result, list_devices};
pub use search::*;
