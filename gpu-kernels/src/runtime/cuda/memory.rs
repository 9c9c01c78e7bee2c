//! Pinned and device memory.

use std::any::Any;
use std::ops::Range;

use cust::memory::{DeviceBuffer, DeviceSlice, LockedBuffer};
use hevc_me_dsp::PastCache;

use crate::runtime::driver::{Pinned, own};
use crate::runtime::recording::{Chunk, Piece};
use crate::runtime::{Buffer, Result, Staging};

pub(super) fn part(buffer: &Buffer, start: usize, bytes: usize) -> DeviceSlice<u8> {
    let memory: &DeviceBuffer<u8> = own(&buffer.memory.value);
    assert!(start + bytes <= memory.len());
    // SAFETY: the range has just been checked, and each caller drops the slice before the buffer.
    unsafe { DeviceSlice::from_raw_parts(memory.as_device_ptr().add(start), bytes) }
}

pub(super) fn host<'a>(chunks: &'a mut [Chunk], (chunk, range): &Piece) -> &'a mut [u8] {
    let memory: &mut dyn Any = &mut *chunks[*chunk].memory;
    &mut memory.downcast_mut::<LockedBuffer<u8>>().expect("it was pinned by this device")[range.clone()]
}

impl Pinned for LockedBuffer<u8> {
    fn staging(&mut self, range: Range<usize>) -> Result<Staging<'_>> {
        let mut target = PastCache::new(&mut self[range]);
        Ok(Staging(Box::new(move |offset, bytes| target.put(offset, bytes))))
    }

    fn bytes(&self) -> &[u8] {
        self
    }
}
