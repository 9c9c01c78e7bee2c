//! Borrowed rectangles of samples: what every kernel reads and writes.

/// A rectangle of samples. The position may be negative, in a plane's padding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    /// The left column.
    pub x: i32,
    /// The top row.
    pub y: i32,
    /// Columns.
    pub width: usize,
    /// Rows.
    pub height: usize,
}

impl Rect {
    /// A rectangle from its top-left corner and size.
    #[inline]
    pub const fn new(x: i32, y: i32, width: usize, height: usize) -> Self {
        Self { x, y, width, height }
    }

    /// A square from its top-left corner and side.
    #[inline]
    pub const fn square(x: i32, y: i32, side: usize) -> Self {
        Self::new(x, y, side, side)
    }

    /// The same size, displaced.
    #[inline]
    pub const fn moved(self, dx: i32, dy: i32) -> Self {
        Self { x: self.x + dx, y: self.y + dy, ..self }
    }

    /// With so many more columns on the left and right, and rows above and below.
    #[inline]
    pub const fn grown(self, [columns, rows]: [usize; 2]) -> Self {
        Self::new(self.x - columns as i32, self.y - rows as i32, self.width + 2 * columns, self.height + 2 * rows)
    }

    /// The 4:2:0 chroma rectangle of this luma rectangle.
    #[inline]
    pub const fn halved(self) -> Self {
        Self::new(self.x >> 1, self.y >> 1, self.width / 2, self.height / 2)
    }
}

/// Whether `height` rows of `width` samples, `stride` apart, lie within `len` samples.
#[inline]
fn fits(len: usize, stride: usize, width: usize, height: usize) -> bool {
    // The bound keeps the product from overflowing.
    (stride | width | height) <= u16::MAX as usize && height.saturating_sub(1) * stride + width <= len
}

/// A block to read. Its rows always lie within its slice, which may go on past the last one.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, S> {
    samples: &'a [S],
    stride: usize,
    width: usize,
    height: usize,
}

impl<'a, S: Copy> View<'a, S> {
    /// A block whose top-left sample is the first of `samples`. Panics if it does not fit.
    #[inline]
    pub fn new(samples: &'a [S], stride: usize, width: usize, height: usize) -> Self {
        assert!(fits(samples.len(), stride, width, height));
        Self { samples, stride, width, height }
    }

    /// Columns.
    #[inline]
    pub fn width(&self) -> usize {
        self.width
    }

    /// Rows.
    #[inline]
    pub fn height(&self) -> usize {
        self.height
    }

    /// Samples from one row to the next.
    #[inline]
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// Everything from the top-left sample on.
    #[inline]
    pub fn samples(&self) -> &'a [S] {
        self.samples
    }

    /// One row.
    #[inline]
    pub fn row(&self, y: usize) -> &'a [S] {
        &self.samples[y * self.stride..][..self.width]
    }

    /// The rows, from the top.
    #[inline]
    pub fn rows(self) -> impl Iterator<Item = &'a [S]> {
        (0..self.height).map(move |y| self.row(y))
    }

    /// A part of this block.
    #[inline]
    pub fn part(&self, rect: Rect) -> Self {
        Self::new(
            &self.samples[rect.y as usize * self.stride + rect.x as usize..],
            self.stride,
            rect.width,
            rect.height,
        )
    }
}

/// A block to write. Its rows always lie within its slice, which may go on past the last one.
#[derive(Debug)]
pub struct ViewMut<'a, S> {
    samples: &'a mut [S],
    stride: usize,
    width: usize,
    height: usize,
}

impl<'a, S: Copy> ViewMut<'a, S> {
    /// A block whose top-left sample is the first of `samples`. Panics if it does not fit.
    #[inline]
    pub fn new(samples: &'a mut [S], stride: usize, width: usize, height: usize) -> Self {
        assert!(fits(samples.len(), stride, width, height));
        Self { samples, stride, width, height }
    }

    /// Columns.
    #[inline]
    pub fn width(&self) -> usize {
        self.width
    }

    /// Rows.
    #[inline]
    pub fn height(&self) -> usize {
        self.height
    }

    /// Samples from one row to the next.
    #[inline]
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// Everything from the top-left sample on.
    #[inline]
    pub fn samples(&mut self) -> &mut [S] {
        self.samples
    }

    /// One row.
    #[inline]
    pub fn row(&mut self, y: usize) -> &mut [S] {
        &mut self.samples[y * self.stride..][..self.width]
    }

    /// A part of this block.
    #[inline]
    pub fn part(&mut self, rect: Rect) -> ViewMut<'_, S> {
        let start = rect.y as usize * self.stride + rect.x as usize;
        ViewMut::new(&mut self.samples[start..], self.stride, rect.width, rect.height)
    }

    /// The same block, borrowed for a shorter time.
    #[inline]
    pub fn whole(&mut self) -> ViewMut<'_, S> {
        ViewMut { samples: self.samples, stride: self.stride, width: self.width, height: self.height }
    }

    /// The same block, to read.
    #[inline]
    pub fn as_view(&self) -> View<'_, S> {
        View { samples: self.samples, stride: self.stride, width: self.width, height: self.height }
    }
}
