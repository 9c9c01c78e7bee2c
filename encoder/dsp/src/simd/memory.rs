//! Loads and stores: all the raw memory access of the SIMD kernels.
//!
//! Every access is checked against its block's size. Kernels take parts of constant size, so that the checks within a
//! part fold away.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use bytemuck::Pod;

use super::register::V;
use crate::{Sample, View, ViewMut};

/// Elements that may be read: `width` of them in each of `height` rows, `stride` apart.
#[derive(Clone, Copy)]
pub(super) struct Block<'a, T, const WRITABLE: bool = false> {
    start: *mut T,
    stride: usize,
    width: usize,
    height: usize,
    borrow: PhantomData<&'a T>,
}

/// Elements that may also be written.
pub(super) type BlockMut<'a, T> = Block<'a, T, true>;

/// A value at any address. With debug assertions, `read_unaligned` would make the kernels three times slower.
#[repr(C, packed)]
struct Unaligned<R>(R);

#[cold]
#[inline(never)]
fn outside() -> ! {
    panic!("a kernel was given blocks whose sizes do not agree")
}

impl<'a, T: Pod> Block<'a, T> {
    /// The top-left part of a view.
    #[inline(always)]
    pub fn of(view: &View<'a, T>, width: usize, height: usize) -> Self {
        Self::new(view.samples().as_ptr().cast_mut(), view.stride(), view.width(), view.height())
            .part(0, 0, width, height)
    }

    /// A view with its rows lengthened to `width`, if its slice has room for that.
    #[inline(always)]
    pub fn overrunning(view: &View<'a, T>, width: u16) -> Option<Self> {
        let (width, last_row) = (usize::from(width), view.height().saturating_sub(1) * view.stride());
        let block = Self::new(view.samples().as_ptr().cast_mut(), view.stride(), width, view.height());
        if last_row + width <= view.samples().len() { Some(block) } else { None }
    }

    /// Rows that follow each other in a slice.
    #[inline(always)]
    pub fn packed(elements: &'a [T], width: usize) -> Self {
        Self::new(elements.as_ptr().cast_mut(), width, width, elements.len() / width)
    }

    /// A slice as one row.
    #[inline(always)]
    pub fn line(elements: &'a [T]) -> Self {
        Self::new(elements.as_ptr().cast_mut(), 0, elements.len(), 1)
    }
}

impl<T: Pod, const WRITABLE: bool> Block<'_, T, WRITABLE> {
    #[inline(always)]
    fn new(start: *mut T, stride: usize, width: usize, height: usize) -> Self {
        Self { start, stride, width, height, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn height(self) -> usize {
        self.height
    }

    #[inline(always)]
    pub fn part(self, x: usize, y: usize, width: usize, height: usize) -> Self {
        if width > self.width || x > self.width - width || height > self.height || y > self.height - height {
            outside();
        }
        let offset = y.wrapping_mul(self.stride).wrapping_add(x);
        Self::new(self.start.wrapping_add(offset), self.stride, width, height)
    }

    #[inline(always)]
    pub fn rows(self, y: usize, height: usize) -> Self {
        self.part(0, y, self.width, height)
    }

    #[inline(always)]
    pub fn read<R: Pod>(self, x: usize, y: usize) -> R {
        let run = self.part(x, y, size_of::<R>().div_ceil(size_of::<T>()), 1);
        // SAFETY: `part` has checked that these bytes lie in the block, and any bytes make a `Pod`.
        unsafe { (*run.start.cast::<Unaligned<R>>()).0 }
    }

    /// A run of 4, 8, 16 or 32 bytes, and then zeros.
    #[inline(always)]
    pub fn run(self, count: usize, x: usize, y: usize) -> V {
        match count * size_of::<T>() {
            4 => V::from32(self.read(x, y)),
            8 => V::from64(self.read(x, y)),
            16 => V::from128(self.read(x, y)),
            _ => self.read(x, y),
        }
    }

    /// A run of up to 16 bytes from each of two rows, one to a lane.
    #[inline(always)]
    pub fn lanes(self, count: usize, x: usize, rows: [usize; 2]) -> V {
        self.run(count, x, rows[0]).join(self.run(count, x, rows[1]))
    }

    /// The runs at these (x, y), end to end: the first [`tile_height`] of them.
    #[inline(always)]
    pub fn gather(self, count: usize, [a, b, c, d]: [(usize, usize); 4]) -> V {
        let first = self.run(count, a.0, a.1);
        let bits = 8 * count * size_of::<T>();
        if bits >= 256 {
            return first;
        }
        let upper = first.zip(self.run(count, b.0, b.1), bits)[0];
        if bits == 128 {
            return upper;
        }
        upper.zip(self.run(count, c.0, c.1).zip(self.run(count, d.0, d.1), bits)[0], 2 * bits)[0]
    }

    /// A run from each of [`tile_height`] rows, end to end.
    #[inline(always)]
    pub fn tile(self, count: usize, x: usize, y: usize) -> V {
        self.gather(count, [(x, y), (x, y + 1), (x, y + 2), (x, y + 3)])
    }

    /// Sixteen elements as words, `count` from each row.
    #[inline(always)]
    pub fn words(self, count: usize, x: usize, y: usize) -> V {
        match (size_of::<T>(), count) {
            (1, 16) => self.run(16, x, y).widen_u8(),
            (1, 8) => self.run(8, x, y).zip(self.run(8, x, y + 1), 64)[0].widen_u8(),
            (1, _) => self.tile(4, x, y).widen_u8(),
            _ => self.tile(count, x, y),
        }
    }

    /// Eight elements from each of two rows as words, one row to a lane.
    #[inline(always)]
    pub fn word_lanes(self, x: usize, rows: [usize; 2]) -> V {
        if size_of::<T>() == 1 {
            self.run(8, x, rows[0]).zip(self.run(8, x, rows[1]), 64)[0].widen_u8()
        } else {
            self.lanes(8, x, rows)
        }
    }

    /// Up to sixteen elements of one row as words, and then zeros.
    #[inline(always)]
    pub fn word_run(self, count: usize, x: usize, y: usize) -> V {
        if size_of::<T>() == 1 { self.run(count, x, y).widen_u8() } else { self.run(count, x, y) }
    }
}

impl<'a, T: Pod> BlockMut<'a, T> {
    /// The top-left part of a view.
    #[inline(always)]
    pub fn of_mut(view: &'a mut ViewMut<T>, width: usize, height: usize) -> Self {
        Self::new(view.samples().as_mut_ptr(), view.stride(), view.width(), view.height()).part(0, 0, width, height)
    }

    /// Rows that follow each other in a slice.
    #[inline(always)]
    pub fn packed_mut(elements: &'a mut [T], width: usize) -> Self {
        Self::new(elements.as_mut_ptr(), width, width, elements.len() / width)
    }

    #[inline(always)]
    pub fn read_only(self) -> Block<'a, T> {
        Block::new(self.start, self.stride, self.width, self.height)
    }

    #[inline(always)]
    pub fn write<R: Pod>(self, x: usize, y: usize, value: R) {
        let run = self.part(x, y, size_of::<R>().div_ceil(size_of::<T>()), 1);
        // SAFETY: `part` has checked that these bytes lie in the block, which was borrowed mutably.
        unsafe { (*run.start.cast::<Unaligned<R>>()).0 = value }
    }

    /// Stores the run at `index` among the runs of `count` elements that make up a register.
    #[inline(always)]
    fn put_nth(self, count: usize, x: usize, y: usize, runs: V, index: usize) {
        match count * size_of::<T>() {
            4 => self.write(x, y, bytemuck::cast::<V, [u32; 8]>(runs)[index]),
            8 => self.write(x, y, bytemuck::cast::<V, [u64; 4]>(runs)[index]),
            16 => self.write(x, y, if index == 0 { runs } else { runs.swap_lanes() }.low()),
            _ => self.write(x, y, runs),
        }
    }

    #[inline(always)]
    pub fn put_run(self, count: usize, x: usize, y: usize, run: V) {
        self.put_nth(count, x, y, run, 0);
    }

    #[inline(always)]
    pub fn put_tile(self, count: usize, x: usize, y: usize, tile: V) {
        for row in 0..tile_height::<T>(count) {
            self.put_nth(count, x, y + row, tile, row);
        }
    }

    /// The reverse of [`Self::words`]. Bytes saturate.
    #[inline(always)]
    pub fn put_words(self, count: usize, x: usize, y: usize, words: V) {
        let narrowed = narrow::<T>(words);
        for row in 0..16 / count {
            self.put_nth(count, x, y + row, narrowed, row);
        }
    }

    /// Stores the first `count` words of each lane in a row of their own. Bytes saturate.
    #[inline(always)]
    pub fn put_word_lanes(self, count: usize, x: usize, rows: [usize; 2], words: V) {
        let narrowed = narrow::<T>(words);
        self.put_nth(count, x, rows[0], narrowed, 0);
        self.put_nth(count, x, rows[1], narrowed, 8 / count);
    }
}

/// Sixteen words as elements of `T`.
#[inline(always)]
pub(super) fn narrow<T>(words: V) -> V {
    if size_of::<T>() == 1 { words.pack_u8(words.swap_lanes()) } else { words }
}

/// How many runs of `count` elements a tile has: as many as fit a register, up to four.
#[inline(always)]
pub(super) fn tile_height<T>(count: usize) -> usize {
    (32 / (count * size_of::<T>())).min(4)
}

/// Makes words legal samples, unless storing them as bytes will.
#[inline(always)]
pub(super) fn clip<S: Sample>(words: V) -> V {
    if S::DEPTH == 8 { words } else { words.max16(V::ZERO).min16(V::splat16(S::MAX as i16)) }
}

/// Aligned stack space for `H` rows of `W` elements, which costs nothing to set up.
#[repr(align(32))]
pub(super) struct Scratch<T, const W: usize, const H: usize>(MaybeUninit<[[T; W]; H]>);

impl<T: Pod, const W: usize, const H: usize> Scratch<T, W, H> {
    #[inline(always)]
    pub fn new() -> Self {
        Self(MaybeUninit::uninit())
    }

    /// # Safety
    /// No element may be read before it has been written.
    #[inline(always)]
    pub unsafe fn block(&mut self) -> BlockMut<'_, T> {
        Block::new(self.0.as_mut_ptr().cast(), W, W, H)
    }
}
