//! Hands the memory of dropped planes to new ones.
//!
//! An allocator keeps what a thread frees for that thread, and planes are made on every worker. Left to it, a quarter
//! of the memory lies unused, and fresh pages are faulted in all the time.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;
use bytes::BytesMut;

use crate::slab::{ALIGNMENT, Slab, zeros};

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
    slabs: Vec<Arc<Slab>>,
    /// What is left of the latest.
    uncut: BytesMut,
}

impl Stock {
    fn slab_around(&self, bytes: &[u8]) -> Option<&Arc<Slab>> {
        self.slabs.iter().find(|slab| slab.addresses().contains(&bytes.as_ptr().addr()))
    }
}

impl Recycler {
    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A spare buffer of at least so many bytes as it was left, or else a new one of zeros.
    pub(crate) fn take(&self, bytes: usize) -> BytesMut {
        let (mut stock, bytes) = (self.stock(), bytes.max(1).next_multiple_of(ALIGNMENT));
        if let Some(index) = stock.spares.iter().rposition(|spare| spare.len() == bytes) {
            return stock.spares.remove(index);
        }
        stock.made += bytes;
        if stock.made < SLAB || bytes > SLAB / 2 {
            drop(stock);
            return zeros(bytes);
        }
        if stock.uncut.len() < bytes {
            let (slab, memory) = Slab::new(SLAB);
            stock.slabs.push(Arc::new(slab));
            stock.uncut = memory;
        }
        stock.uncut.split_to(bytes)
    }

    pub(crate) fn give_back(&self, buffer: BytesMut) {
        let mut stock = self.stock();
        // Those in slabs are taken first, since a GPU can reach them in place.
        let is_second_choice = !stock.slabs.is_empty() && stock.slab_around(&buffer).is_none();
        if is_second_choice { stock.spares.insert(0, buffer) } else { stock.spares.push(buffer) }
    }

    /// The slab that holds these bytes, if they are of a buffer that was cut from one.
    pub fn slab_around(&self, bytes: &[u8]) -> Option<Arc<Slab>> {
        self.stock().slab_around(bytes).cloned()
    }
}

/// A list of a fixed length, whose memory goes back to a [`Recycler`].
#[derive(Debug)]
pub struct Recycled<T> {
    memory: BytesMut,
    bytes: usize,
    home: Recycler,
    item: PhantomData<T>,
}

impl<T: Pod> Recycled<T> {
    /// Its items are whatever an earlier list left there.
    pub fn new(home: &Recycler, length: usize) -> Self {
        let bytes = length * size_of::<T>();
        Self { memory: home.take(bytes), bytes, home: home.clone(), item: PhantomData }
    }

    /// Where its memory is from.
    pub fn home(&self) -> &Recycler {
        &self.home
    }

    /// The same memory as other items, which must fill it.
    pub fn cast<U: Pod>(mut self) -> Recycled<U> {
        let memory = std::mem::take(&mut self.memory);
        Recycled { memory, bytes: self.bytes, home: self.home.clone(), item: PhantomData }
    }
}

impl<T> Drop for Recycled<T> {
    fn drop(&mut self) {
        if !self.memory.is_empty() {
            self.home.give_back(std::mem::take(&mut self.memory));
        }
    }
}

impl<T: Pod> Deref for Recycled<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.memory[..self.bytes])
    }
}

impl<T: Pod> DerefMut for Recycled<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.memory[..self.bytes])
    }
}

impl<T: Pod> From<&[T]> for Recycled<T> {
    fn from(items: &[T]) -> Self {
        let mut list = Self::new(&Recycler::default(), items.len());
        list.copy_from_slice(items);
        list
    }
}

impl<T: Pod> Default for Recycled<T> {
    fn default() -> Self {
        Self::from(&[][..])
    }
}

impl<T: Pod> Clone for Recycled<T> {
    fn clone(&self) -> Self {
        Self::from(&self[..])
    }
}

impl<T: Pod + PartialEq> PartialEq for Recycled<T> {
    fn eq(&self, other: &Self) -> bool {
        self[..] == other[..]
    }
}

impl<T: Pod + Eq> Eq for Recycled<T> {}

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

    #[test]
    fn a_spare_in_a_slab_is_taken_before_one_that_came_back_later() {
        let recycler = Recycler::default();
        let [own, cut] = [(); 2].map(|()| recycler.take(SLAB / 2));
        [cut, own].into_iter().for_each(|buffer| recycler.give_back(buffer));
        assert_eq!([(); 2].map(|()| recycler.slab_around(&recycler.take(SLAB / 2)).is_some()), [true, false]);
    }

    #[test]
    fn a_slab_tells_of_its_end_once_its_lists_and_their_recycler_have_gone() {
        let (recycler, (sender, ends)) = (Recycler::default(), std::sync::mpsc::channel());
        let lists = [(); 2].map(|()| Recycled::<u32>::new(&recycler, SLAB / 8));
        let [first, second] = lists.each_ref().map(|list| recycler.slab_around(bytemuck::cast_slice(list)));
        assert!(first.is_none());
        second.unwrap().before_freeing(move || sender.send(()).unwrap());
        drop(recycler);
        assert!(ends.try_recv().is_err());
        drop(lists);
        assert!(ends.try_recv().is_ok());
    }
}
