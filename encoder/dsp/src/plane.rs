//! An owned plane of samples, padded so that inner loops have no edge cases.

use std::marker::PhantomData;
use std::ops::Range;

use bytes::BytesMut;

use crate::{PastCache, Rect, Recycler, Sample, View, ViewMut};

/// Samples past the last row, so that a vector load may run over the end of any block.
const SLACK: usize = 64;
/// A strip of so many rows stays in a core's own cache.
const STRIP_ROWS: usize = 64;

/// One colour component of a picture, with `padding` samples on every side.
#[derive(Debug)]
pub struct Plane<S> {
    memory: BytesMut,
    sample: PhantomData<S>,
    origin: usize,
    stride: usize,
    width: usize,
    height: usize,
    padding: usize,
    home: Recycler,
}

impl<S> Drop for Plane<S> {
    fn drop(&mut self) {
        self.home.give_back(std::mem::take(&mut self.memory));
    }
}

impl<S: Sample> Plane<S> {
    /// A plane of zeros.
    pub fn new(width: usize, height: usize, padding: usize) -> Self {
        Self::new_in(&Recycler::default(), width, height, padding)
    }

    /// A plane in memory that goes back to `home`. Its samples are whatever an earlier plane left there.
    pub fn new_in(home: &Recycler, width: usize, height: usize, padding: usize) -> Self {
        let stride = (width + 2 * padding).next_multiple_of(32);
        let memory = home.take((stride * (height + 2 * padding) + SLACK) * size_of::<S>());
        let origin = padding * stride + padding;
        Self { memory, sample: PhantomData, origin, stride, width, height, padding, home: home.clone() }
    }

    #[inline]
    fn samples(&self) -> &[S] {
        bytemuck::cast_slice(&self.memory)
    }

    /// A copy of `block`, whose last column and row repeat up to this size, and whose edges repeat into the padding.
    pub fn extending(home: &Recycler, block: View<S>, width: usize, height: usize, padding: usize) -> Self {
        let mut plane = Self::new_in(home, width, height, padding);
        plane.copy_and_pad(block);
        plane
    }

    /// [`Plane::extending`], in place.
    pub fn copy_and_pad(&mut self, block: View<S>) {
        self.filler(block.height()).put(block);
    }

    /// Has `write` set the part that is `shown`, a strip of packed rows at a time, and repeats its edges as
    /// [`Plane::extending`] does. `see` gets each strip, out to the plane's edges, while it is in the cache.
    pub fn fill<E>(
        &mut self,
        [columns, rows]: [usize; 2],
        mut write: impl FnMut(&mut [S]) -> Result<(), E>,
        mut see: impl FnMut(View<S>),
    ) -> Result<(), E> {
        let (width, height) = (self.width, self.height);
        let (mut strip, mut filler) = (vec![S::default(); width * STRIP_ROWS + SLACK], self.filler(height));
        for top in (0..height).step_by(STRIP_ROWS) {
            let [shown, all] = [rows, height].map(|rows| STRIP_ROWS.min(rows - top));
            write(&mut strip[..shown * columns])?;
            for y in (if columns < width { 0 } else { shown }..all).rev() {
                let packed = y.min(shown - 1) * columns;
                let last = strip[packed + columns - 1];
                strip.copy_within(packed..packed + columns, y * width);
                strip[y * width..][columns..width].fill(last);
            }
            let view = View::new(&strip, width, width, all);
            filler.put(view);
            see(view);
        }
        Ok(())
    }

    /// For setting so many `rows` from the top. Their edges repeat as in [`Plane::extending`].
    pub fn filler(&mut self, rows: usize) -> Filler<'_, S> {
        let Self { stride, padding, height, .. } = *self;
        let (target, padded) = (PastCache::new(&mut self.memory), vec![S::default(); stride]);
        Filler { target, padded, padding, stored: 0, last: padding + rows - 1, end: height + 2 * padding }
    }

    /// Columns, without the padding.
    #[inline]
    pub fn width(&self) -> usize {
        self.width
    }

    /// Rows, without the padding.
    #[inline]
    pub fn height(&self) -> usize {
        self.height
    }

    /// Samples of padding on each side.
    #[inline]
    pub fn padding(&self) -> usize {
        self.padding
    }

    /// Where its memory is from.
    pub fn home(&self) -> &Recycler {
        &self.home
    }

    /// The plane without its padding.
    #[inline]
    pub fn bounds(&self) -> Rect {
        Rect::new(0, 0, self.width, self.height)
    }

    #[inline]
    fn offset(&self, rect: Rect) -> usize {
        let padding = self.padding as i32;
        debug_assert!(rect.x >= -padding && rect.x + rect.width as i32 <= self.width as i32 + padding, "{rect:?}");
        debug_assert!(rect.y >= -padding && rect.y + rect.height as i32 <= self.height as i32 + padding, "{rect:?}");
        self.origin.wrapping_add_signed(rect.y as isize * self.stride as isize + rect.x as isize)
    }

    /// A block, which may reach into the padding.
    #[inline]
    pub fn view(&self, rect: Rect) -> View<'_, S> {
        View::new(&self.samples()[self.offset(rect)..], self.stride, rect.width, rect.height)
    }

    /// A block to write, which may reach into the padding.
    #[inline]
    pub fn view_mut(&mut self, rect: Rect) -> ViewMut<'_, S> {
        let offset = self.offset(rect);
        ViewMut::new(&mut samples_of(&mut self.memory)[offset..], self.stride, rect.width, rect.height)
    }

    /// One row, without its padding.
    #[inline]
    pub fn row(&self, y: usize) -> &[S] {
        &self.samples()[self.origin + y * self.stride..][..self.width]
    }

    /// One row to write, without its padding.
    #[inline]
    pub fn row_mut(&mut self, y: usize) -> &mut [S] {
        &mut samples_of(&mut self.memory)[self.origin + y * self.stride..][..self.width]
    }

    /// Repeats the edge samples of `rows` into the padding beside them, and above or below for the first or last row.
    pub fn pad_rows(&mut self, rows: Range<usize>) {
        let (padding, width) = (self.padding, self.width);
        let start_of = |y: usize| self.origin + y * self.stride - padding;
        for y in rows.clone() {
            let row = &mut samples_of::<S>(&mut self.memory)[start_of(y)..][..width + 2 * padding];
            let (first, last) = (row[padding], row[padding + width - 1]);
            row[..padding].fill(first);
            row[padding + width..].fill(last);
        }
        let (top, bottom) = (start_of(0), start_of(self.height - 1));
        for distance in (1..=padding).map(|rows| rows * self.stride) {
            if rows.start == 0 {
                samples_of::<S>(&mut self.memory).copy_within(top..top + width + 2 * padding, top - distance);
            }
            if rows.end == self.height {
                samples_of::<S>(&mut self.memory).copy_within(bottom..bottom + width + 2 * padding, bottom + distance);
            }
        }
    }

    /// Repeats the edge samples into all of the padding.
    pub fn pad(&mut self) {
        self.pad_rows(0..self.height);
    }
}

/// Stores a plane's rows past the cache, so the memory that they replace is never fetched.
pub struct Filler<'a, S> {
    target: PastCache<'a>,
    /// Room for a row with its padding.
    padded: Vec<S>,
    padding: usize,
    /// The rows stored so far, the last that is to be given, and all of them. Each counts the padding's.
    stored: usize,
    last: usize,
    end: usize,
}

impl<S: Sample> Filler<'_, S> {
    /// Stores the next rows, and any that repeat them.
    pub fn put(&mut self, rows: View<S>) {
        let own_samples = self.padding..self.padding + rows.width();
        // A part that ends inside a register would mix two kinds of store in one cache line, which is slow.
        let goes_in_parts = ((own_samples.start | own_samples.end) * size_of::<S>()).is_multiple_of(16);
        for row in rows.rows() {
            self.padded[..own_samples.start].fill(row[0]);
            self.padded[own_samples.end..].fill(row[row.len() - 1]);
            let parts = if goes_in_parts {
                &[&self.padded[..own_samples.start], row, &self.padded[own_samples.end..]][..]
            } else {
                self.padded[own_samples.clone()].copy_from_slice(row);
                &[&self.padded[..]]
            };
            let own = self.stored.max(self.padding);
            let end = if own == self.last { self.end } else { own + 1 };
            let mut offset = self.stored * size_of_val(&self.padded[..]);
            for &part in (std::mem::replace(&mut self.stored, end)..end).flat_map(|_| parts) {
                self.target.put(offset, bytemuck::cast_slice(part));
                offset += size_of_val(part);
            }
        }
    }
}

#[inline]
fn samples_of<S: Sample>(memory: &mut BytesMut) -> &mut [S] {
    bytemuck::cast_slice_mut(memory)
}
