//! Large pieces of memory that many buffers are cut from. A GPU's driver can pin one, and then reach its buffers in place.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bytes::{Buf, Bytes, BytesMut};

/// Buffers start on a cache line.
pub(crate) const ALIGNMENT: usize = 64;

/// Keeps the memory at its addresses from being freed.
pub struct Slab {
    addresses: Range<usize>,
    farewells: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
    /// An allocation lasts as long as any piece of it.
    _piece: BytesMut,
}

impl Slab {
    /// Also returns its memory, which is zeros.
    pub(crate) fn new(bytes: usize) -> (Self, BytesMut) {
        let mut memory = zeros(bytes + ALIGNMENT);
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(&mut memory);
        let (piece, start) = (memory.split_off(bytes), memory.as_ptr().expose_provenance());
        (Self { addresses: start..start + bytes, farewells: Mutex::default(), _piece: piece }, memory)
    }

    /// Where it is.
    pub fn addresses(&self) -> Range<usize> {
        self.addresses.clone()
    }

    /// Has `farewell` called when the slab is dropped, while its memory is still there.
    pub fn before_freeing(&self, farewell: impl FnOnce() + Send + 'static) {
        self.farewells.lock().unwrap_or_else(PoisonError::into_inner).push(Box::new(farewell));
    }
}

impl Drop for Slab {
    fn drop(&mut self) {
        let farewells = self.farewells.get_mut().unwrap_or_else(PoisonError::into_inner);
        farewells.drain(..).for_each(|farewell| farewell());
    }
}

impl std::fmt::Debug for Slab {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Slab({:x?})", self.addresses)
    }
}

pub(crate) fn zeros(bytes: usize) -> BytesMut {
    let memory: Vec<u8> = bytemuck::try_zeroed_vec(bytes + ALIGNMENT).unwrap_or_else(|()| panic!("memory ran out"));
    let mut buffer = BytesMut::from(Bytes::from(memory));
    buffer.advance(buffer.as_ptr().addr().wrapping_neg() % ALIGNMENT);
    buffer.truncate(bytes);
    buffer
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn ask_for_huge_pages(memory: &mut [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = memory.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
    let pages = &mut memory[start..];
    // SAFETY: the memory is ours, and this advice does not change its contents. A refusal only costs time.
    unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len() / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE) };
}
