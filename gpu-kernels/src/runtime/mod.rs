//! A GPU that runs recorded work over named buffers, through CUDA or wgpu, for any number of clients.
//!
//! A client makes [`Buffer`]s and [`Kernel`]s on a [`Gpu`], fills a [`Recording`], and submits it to its [`Lane`].

#[cfg_attr(feature = "cuda", allow(unsafe_code))]
#[cfg_attr(not(feature = "cuda"), path = "cuda/absent.rs")]
mod cuda;
mod driver;
mod error;
mod gpu;
mod lane;
mod listing;
mod recording;
mod webgpu;

pub use driver::Staging;
pub use error::{Error, Result};
pub use gpu::{Buffer, Gpu, Kernel, list_devices};
pub use hevc_me_shaders::Kernel as KernelSource;
pub use lane::{Finished, Lane, Submission};
pub use listing::{Backend, DeviceChoice, DeviceInfo};
pub use recording::Recording;
