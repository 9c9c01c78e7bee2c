//! Internal to hevc-me: planes, block views and sample kernels.
//!
//! Every kernel has a plain definition, and SIMD versions that must equal it. [`Sample::kernels`] picks the table.

mod block;
pub mod deblock;
mod distortion;
pub mod gradients;
pub mod inter;
pub mod intra;
#[allow(unsafe_code)]
mod isa;
mod kernels;
pub mod matching;
mod median;
mod plain;
mod plane;
pub mod quant;
mod recycler;
mod sample;
pub mod sao;
pub mod scan;
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
#[allow(unsafe_code)]
mod simd;
mod slab;
#[allow(unsafe_code)]
mod streaming;
pub mod transform;
mod vector;
mod view;

pub use isa::Simd;
pub use kernels::Kernels;
pub use median::median;
pub use plane::{Filler, Plane};
pub use recycler::{Recycled, Recycler};
pub use sample::Sample;
pub use slab::Slab;
pub use streaming::PastCache;
pub use vector::{Mv, QpelMv};
pub use view::{Rect, View, ViewMut};
