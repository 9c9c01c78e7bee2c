//! Internal to hevc-me: the CUDA and WGSL kernel sources, by family.

pub mod search;
mod unroll;

use std::borrow::Cow;

/// All that a device must know to compile and launch a kernel.
///
/// In WGSL a kernel has one `var<immediate>` and its bindings, numbered from 0 in group 0. In CUDA its parameters are
/// the same struct, and then a pointer for each binding (or one struct of those pointers).
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The module that wgpu compiles. Its workgroup memory does not start as zeros.
    pub wgsl: Cow<'static, str>,
    /// The module that CUDA loads. It is empty without the `cuda` feature.
    pub fatbin: &'static [u8],
    /// The kernel's name in the module.
    pub entry: String,
    /// The threads in a CUDA block. WGSL states its own.
    pub threads: u32,
    /// What it binds, in order.
    pub bindings: &'static [Binding],
    /// Whether wgpu adds a counter to each loop, so that it is sure to end.
    pub bounded_loops: bool,
}

/// How a kernel uses one of its buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// `var<storage>`.
    Read,
    /// `var<storage, read_write>`.
    ReadWrite,
    /// `texture_2d_array<u32>`, which CUDA reads as rows of words.
    Layers,
}
