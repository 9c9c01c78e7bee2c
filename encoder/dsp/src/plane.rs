//! An owned plane of samples, padded so that inner loops have no edge cases.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::ops::Range;

use bytes::BytesMut;

use crate::{PastCache, Rect, Recycler, Sample, View, ViewMut};

/// Samples past the last row, so that a vector load may run over the end of any block.
const SLACK: usize = 64;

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
        let mut rows = block.rows();
        let Ok(()) = self.fill([block.width(), block.height()], |row| {
            row.copy_from_slice(rows.next().expect("they are counted"));
            Ok::<_, Infallible>(())
        });
    }

    /// Has `write` set each row of the part that is `shown`, and then repeats its edges as [`Plane::extending`] does.
    ///
    /// A row is put together in the cache and stored past it, so the memory that it replaces is never fetched.
    pub fn fill<E>(&mut self, shown: [usize; 2], mut write: impl FnMut(&mut [S]) -> Result<(), E>) -> Result<(), E> {
        let (mut row, mut target) = (vec![S::default(); self.stride], PastCache::new(&mut self.memory));
        for y in 0..self.height + 2 * self.padding {
            if y == 0 || (self.padding + 1..self.padding + shown[1]).contains(&y) {
                let (left, rest) = row.split_at_mut(self.padding);
                let (samples, right) = rest.split_at_mut(shown[0]);
                write(samples)?;
                left.fill(samples[0]);
                right.fill(samples[samples.len() - 1]);
            }
            target.put(y * size_of_val(&row[..]), bytemuck::cast_slice(&row));
        }
        Ok(())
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

#[inline]
fn samples_of<S: Sample>(memory: &mut BytesMut) -> &mut [S] {
    bytemuck::cast_slice_mut(memory)
}
