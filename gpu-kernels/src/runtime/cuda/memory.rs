//! Pinned and device memory.

use std::any::Any;
use std::ops::Range;

use cust::memory::{DeviceBuffer, DeviceSlice, LockedBuffer};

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
        let mut target = PastCache(&mut self[range]);
        Ok(Staging(Box::new(move |offset, bytes| target.put(offset, bytes))))
    }

    fn bytes(&self) -> &[u8] {
        self
    }
}

/// Memory that only the device will read. An ordinary store first fetches the line that it overwrites, and on a busy
/// host that takes as long as the copy. So x86-64 uses non-temporal stores, which are fenced when this is dropped.
struct PastCache<'a>(&'a mut [u8]);

impl PastCache<'_> {
    fn put(&mut self, offset: usize, source: &[u8]) {
        let target = &mut self.0[offset..][..source.len()];
        #[cfg(not(target_arch = "x86_64"))]
        target.copy_from_slice(source);
        #[cfg(target_arch = "x86_64")]
        {
            let (head, registers, tail) = bytemuck::pod_align_to_mut::<u8, std::arch::x86_64::__m128i>(target);
            head.copy_from_slice(&source[..head.len()]);
            for (register, bytes) in registers.iter_mut().zip(source[head.len()..].as_chunks::<16>().0) {
                // SAFETY: x86-64 has SSE2, a reference is aligned, and nothing reads the memory before the fence.
                unsafe { std::arch::x86_64::_mm_stream_si128(register, bytemuck::cast(*bytes)) };
            }
            tail.copy_from_slice(&source[source.len() - tail.len()..]);
        }
    }
}

#[cfg(target_arch = "x86_64")]
impl Drop for PastCache<'_> {
    fn drop(&mut self) {
        // SAFETY: x86-64 has SSE.
        unsafe { std::arch::x86_64::_mm_sfence() };
    }
}
