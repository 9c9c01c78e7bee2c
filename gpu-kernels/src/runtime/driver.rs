//! What a backend does for the runtime.

use std::any::Any;
use std::ops::Range;
use std::time::Duration;

use hevc_me_dsp::Slab;

use super::{KernelSource, Recording, Result};

/// A backend's own buffer, kernel, lane or running work.
pub(super) type Handle = Box<dyn Any + Send + Sync>;

/// What a backend put in one of its handles.
pub(super) fn own<T: Any>(handle: &Handle) -> &T {
    handle.downcast_ref().expect("it was made on this device")
}

/// What clients fit their work to.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Abilities {
    pub largest_buffer: usize,
    /// The rows of [`super::Gpu::layers`] are a multiple of this apart.
    pub row_alignment: usize,
    /// CUDA's major compute capability, and how many multiprocessors it has.
    pub generation: u32,
    pub multiprocessors: usize,
    /// Whether a workgroup can see what others of its launch have written to a `@coherent` buffer.
    pub is_coherent: bool,
    /// Whether WGSL has half floats, and its bytes of workgroup memory.
    pub half_floats: bool,
    pub workgroup_bytes: u32,
}

/// Which way a transfer goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Up,
    Down,
}

pub(super) trait Driver: Any + Send + Sync {
    /// Makes this the calling thread's device. It comes before every other call, and before any handle is dropped.
    fn make_current(&self) {}

    /// `layers` is the bytes in a row, the rows in a layer and the number of layers, if it has them.
    fn buffer(&self, bytes: usize, layers: Option<[usize; 3]>) -> Result<Handle>;

    fn pinned(&self, bytes: usize, direction: Direction) -> Result<Box<dyn Pinned>>;

    /// Lets the device reach a slab for as long as both last, if it can.
    fn pin(&self, _slab: &Slab) -> bool {
        false
    }

    fn kernel(&self, source: &KernelSource) -> Result<Handle>;

    fn lane(&self, urgent: bool, overlaps: bool) -> Result<Handle>;

    /// The `CUstream` of a lane's dispatches.
    fn cuda_stream(&self, _lane: &Handle) -> Option<usize> {
        None
    }

    /// Starts a recording, which the caller then keeps, untouched, until [`Driver::wait`] has returned.
    fn submit(&self, lane: &mut Handle, recording: &mut Recording) -> Result<Handle>;

    fn is_done(&self, run: &Handle) -> Result<bool>;

    /// Sleeps until a run is done. Returns the time from each mark to the next, or none without timestamps.
    fn wait(&self, run: &Handle, recording: &Recording) -> Result<Vec<Duration>>;

    fn close(self: Box<Self>) {}
}

/// Host memory that the device reaches directly.
pub(super) trait Pinned: Any + Send + Sync {
    fn staging(&mut self, range: Range<usize>) -> Result<Staging<'_>>;

    /// What came down, once its run has been waited for.
    fn bytes(&self) -> &[u8];

    /// Readies it for another recording.
    fn recycle(&mut self) {}
}

/// The pinned memory of one write. Bytes that are not put are unspecified.
pub struct Staging<'a>(pub(super) Box<Put<'a>>);

type Put<'a> = dyn FnMut(usize, &[u8]) + 'a;

impl Staging<'_> {
    /// Stores bytes at an offset from the write's start. They bypass the cache, so pieces of whole cache lines are fast.
    pub fn put(&mut self, offset: usize, bytes: &[u8]) {
        self.0(offset, bytes);
    }
}
