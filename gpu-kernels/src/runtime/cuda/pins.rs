//! Pins the slabs that hold pictures and hints, so that the device copies those itself. A core copies a 1080p frame in about
//! the time that the device takes to code it.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use cust::context::{Context, CurrentContext};
use cust::stream::Stream;
use cust::sys::{self, CUmemorytype, CUresult};
use hevc_me_dsp::Slab;

use super::memory::part;
use crate::runtime::driver::Direction;
use crate::runtime::gpu::lock;
use crate::runtime::recording::InPlace;
use crate::runtime::{Error, Result};

/// A slab is unpinned when it is freed or when this is dropped, whichever comes first. No slab keeps the device open.
pub(super) struct Pins(Arc<Mutex<Option<Table>>>);

struct Table {
    context: Context,
    /// By their addresses: whether the driver agreed to pin each.
    slabs: HashMap<usize, bool>,
}

impl Pins {
    pub fn new(context: Context) -> Self {
        Self(Arc::new(Mutex::new(Some(Table { context, slabs: HashMap::new() }))))
    }

    pub fn pin(&self, slab: &Slab) -> bool {
        let (addresses, mut table) = (slab.addresses(), lock(&self.0));
        *table.as_mut().expect("it is there until the drop").slabs.entry(addresses.start).or_insert_with(|| {
            let table = Arc::clone(&self.0);
            slab.before_freeing(move || lock(&table).iter_mut().for_each(|table| table.unpin(addresses.start)));
            // SAFETY: the slab holds this memory, and has it unpinned before it is freed.
            unsafe { sys::cuMemHostRegister_v2(pointer(addresses.start), addresses.len(), 0) == CUresult::CUDA_SUCCESS }
        })
    }
}

impl Drop for Pins {
    fn drop(&mut self) {
        // The lock is held throughout, so no thread is inside the driver afterwards.
        let mut guard = lock(&self.0);
        if let Some(mut table) = guard.take() {
            Vec::from_iter(table.slabs.keys().copied()).into_iter().for_each(|address| table.unpin(address));
        }
    }
}

impl Table {
    fn unpin(&mut self, address: usize) {
        if self.slabs.remove(&address) == Some(true) && CurrentContext::set_current(&self.context).is_ok() {
            // SAFETY: it was pinned, and a recording that uses it would hold both the slab and the device.
            unsafe { sys::cuMemHostUnregister(pointer(address)) };
        }
    }
}

fn pointer(address: usize) -> *mut c_void {
    std::ptr::with_exposed_provenance_mut(address)
}

/// Starts those of the copies that go in one direction.
pub(super) fn start_copies(copies: &[InPlace], direction: Direction, stream: &Stream) -> Result<()> {
    for copy in copies.iter().filter(|copy| copy.direction == direction) {
        let mut sides =
            [(CUmemorytype::CU_MEMORYTYPE_HOST, copy.host_stride), (CUmemorytype::CU_MEMORYTYPE_DEVICE, copy.stride)];
        sides.rotate_left(usize::from(direction == Direction::Down));
        let [(from, from_stride), (to, to_stride)] = sides;
        // Each side reads only the address that is of its kind.
        let (host, device) = (pointer(copy.address), part(&copy.buffer, copy.offset, 0).as_device_ptr().as_raw());
        let rows = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: from,
            srcHost: host,
            srcDevice: device,
            srcArray: std::ptr::null_mut(),
            srcPitch: from_stride,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: to,
            dstHost: host,
            dstDevice: device,
            dstArray: std::ptr::null_mut(),
            dstPitch: to_stride,
            WidthInBytes: copy.size[0],
            Height: copy.size[1],
        };
        // SAFETY: both ranges were checked, and until it is done the recording keeps the buffer, the slab and whatever it fills.
        match unsafe { sys::cuMemcpy2DAsync_v2(&rows, stream.as_inner()) } {
            CUresult::CUDA_SUCCESS => {}
            failure => return Err(Error::Lost(format!("CUDA started no copy ({failure:?})"))),
        }
    }
    Ok(())
}
