//! Hands the memory of dropped planes to new ones.
//!
//! An allocator keeps what a thread frees for that thread, and planes are made on every worker. Left to it, a quarter
//! of the memory lies unused, and fresh pages are faulted in all the time.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::Zeroable;

/// Spare buffers, which go when the last clone and the last of its planes do.
#[derive(Clone, Debug, Default)]
pub struct Recycler<S>(Arc<Mutex<Vec<Vec<S>>>>);

impl<S> Recycler<S> {
    fn spares(&self) -> MutexGuard<'_, Vec<Vec<S>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A spare buffer of this length as it was left, or else a new one of zeros.
    pub(crate) fn take(&self, length: usize) -> Vec<S>
    where
        S: Zeroable,
    {
        let mut spares = self.spares();
        let spare = spares.iter().rposition(|spare| spare.len() == length).map(|index| spares.remove(index));
        drop(spares);
        spare.unwrap_or_else(|| {
            bytemuck::allocation::try_zeroed_vec(length).unwrap_or_else(|()| panic!("memory ran out"))
        })
    }

    pub(crate) fn give_back(&self, buffer: Vec<S>) {
        self.spares().push(buffer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Plane, Rect, View};

    #[test]
    fn a_plane_takes_the_memory_of_a_dropped_one() {
        let recycler = Recycler::<u8>::default();
        let first = Plane::extending(&recycler, View::new(&[1, 2, 3, 4], 2, 2, 2), 3, 3, 1);
        let whole = Rect::square(-1, -1, 5);
        let rows: Vec<_> = first.view(whole).rows().collect();
        assert_eq!(rows, [[1, 1, 2, 2, 2], [1, 1, 2, 2, 2], [3, 3, 4, 4, 4], [3, 3, 4, 4, 4], [3, 3, 4, 4, 4]]);
        drop(first);
        assert_eq!(recycler.spares().len(), 1);
        let second = Plane::extending(&recycler, View::new(&[0], 1, 1, 1), 3, 3, 1);
        assert!(recycler.spares().is_empty() && second.view(whole).rows().flatten().all(|&sample| sample == 0));
    }
}
