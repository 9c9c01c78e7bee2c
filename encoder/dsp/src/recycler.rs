//! Hands the memory of dropped planes to new ones.
//!
//! An allocator keeps what a thread frees for that thread, and planes are made on every worker. Left to it, a quarter
//! of the memory lies unused, and fresh pages are faulted in all the time.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::{Buf, Bytes, BytesMut};

/// Buffers start on a cache line.
const ALIGNMENT: usize = 64;
/// Once a recycler has made this much, it cuts buffers from slabs of huge pages. The GPU's coder keeps hundreds of pictures
/// in flight, and faulting their small pages in would take longer than reading the frames.
const SLAB: usize = 64 << 20;

/// Spare buffers, which go when the last clone and the last of its planes do.
#[derive(Clone, Debug, Default)]
pub struct Recycler(Arc<Mutex<Stock>>);

#[derive(Debug, Default)]
struct Stock {
    spares: Vec<BytesMut>,
    made: usize,
    /// What is left of the latest.
    slab: BytesMut,
}

impl Recycler {
    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A spare buffer of at least so many bytes as it was left, or else a new one of zeros.
    pub(crate) fn take(&self, bytes: usize) -> BytesMut {
        let (mut stock, bytes) = (self.stock(), bytes.next_multiple_of(ALIGNMENT));
        if let Some(index) = stock.spares.iter().rposition(|spare| spare.len() == bytes) {
            return stock.spares.remove(index);
        }
        stock.made += bytes;
        if stock.made < SLAB || bytes > SLAB / 2 {
            drop(stock);
            return zeros(bytes);
        }
        if stock.slab.len() < bytes {
            stock.slab = zeros(SLAB);
            #[cfg(target_os = "linux")]
            ask_for_huge_pages(&mut stock.slab);
        }
        stock.slab.split_to(bytes)
    }

    pub(crate) fn give_back(&self, buffer: BytesMut) {
        self.stock().spares.push(buffer);
    }
}

fn zeros(bytes: usize) -> BytesMut {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Plane, Rect, View};

    #[test]
    fn a_plane_takes_the_memory_of_a_dropped_one() {
        let recycler = Recycler::default();
        let first = Plane::extending(&recycler, View::new(&[1_u8, 2, 3, 4], 2, 2, 2), 3, 3, 1);
        let whole = Rect::square(-1, -1, 5);
        let rows: Vec<_> = first.view(whole).rows().collect();
        assert_eq!(rows, [[1, 1, 2, 2, 2], [1, 1, 2, 2, 2], [3, 3, 4, 4, 4], [3, 3, 4, 4, 4], [3, 3, 4, 4, 4]]);
        drop(first);
        assert_eq!(recycler.stock().spares.len(), 1);
        let second = Plane::extending(&recycler, View::new(&[0_u8], 1, 1, 1), 3, 3, 1);
        assert!(recycler.stock().spares.is_empty() && second.view(whole).rows().flatten().all(|&sample| sample == 0));
    }

    #[test]
    fn buffers_from_a_slab_are_aligned_zeros_that_do_not_overlap() {
        let recycler = Recycler::default();
        let mut buffers: Vec<_> = (0..9).map(|_| recycler.take(SLAB / 3 - 1)).collect();
        assert!(buffers.iter().all(|buffer| buffer.as_ptr().addr() % ALIGNMENT == 0 && buffer[0] == 0));
        buffers.sort_by_key(|buffer| buffer.as_ptr());
        assert!(buffers.windows(2).all(|pair| pair[0].as_ptr_range().end <= pair[1].as_ptr()));
    }
}
