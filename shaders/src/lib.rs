//! Internal to hevc-me: the CUDA and WGSL kernel sources, by family.

pub mod search;
mod unroll;

use std::borrow::Cow;

/// The GPU coder's kernels, for eight bits and for ten: the files of `code/` in the order of their names, and one from each
/// of its folders. They code each unit whole, with its largest transform.
pub static CODE: [Family; 2] =
    [include!(concat!(env!("OUT_DIR"), "/code8.rs")), include!(concat!(env!("OUT_DIR"), "/code10.rs"))];

/// The same with halves and transform splits.
pub static RESHAPING_CODE: [Family; 2] =
    [include!(concat!(env!("OUT_DIR"), "/reshaping8.rs")), include!(concat!(env!("OUT_DIR"), "/reshaping10.rs"))];

/// The lookahead's kernel, which follows the scout.
pub static COSTS: Family = include!(concat!(env!("OUT_DIR"), "/costs.rs"));

/// The lookahead's kernel that passes importance on.
pub static IMPORTANCE: Family = include!(concat!(env!("OUT_DIR"), "/importance.rs"));

/// Kernels that use all that the CUDA generator translates, for its tests.
pub static SAMPLE: Family = include!(concat!(env!("OUT_DIR"), "/sample.rs"));

/// The CUDA C++ that was generated for [`SAMPLE`].
pub const SAMPLE_CUDA: &str = include_str!(concat!(env!("OUT_DIR"), "/sample.cu"));

/// The kernel that turns a CUDA tensor into 4:2:0. It has no WGSL, since wgpu cannot reach another library's memory.
pub static CONVERT: Family = Family {
    wgsl: "",
    fatbin: include_bytes!(concat!(env!("OUT_DIR"), "/convert.fatbin")),
    bindings: &[Binding::ReadWrite, Binding::ReadWrite],
    entries: &[("convert", 128)],
};

/// A WGSL module, and the CUDA module that was generated from it.
pub struct Family {
    wgsl: &'static str,
    fatbin: &'static [u8],
    bindings: &'static [Binding],
    /// Each entry point, and the threads in its workgroup.
    entries: &'static [(&'static str, u32)],
}

impl Family {
    /// An entry point, which must exist. It takes all of the module's bindings, whether or not it uses them.
    pub fn kernel(&self, entry: &str) -> Kernel {
        let Self { wgsl, fatbin, bindings, entries } = *self;
        let (_, threads) =
            *entries.iter().find(|(name, _)| *name == entry).unwrap_or_else(|| panic!("no kernel is called {entry}"));
        Kernel { wgsl: wgsl.into(), fatbin, entry: entry.into(), threads, bindings, bounded_loops: false }
    }
}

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
