//! Where things are: quadtree squares, prediction shapes, and the size of the coded picture.

use hevc_me_dsp::Rect;

pub(crate) const CTU_LOG2: u32 = 6;
pub(crate) const CTU_SIZE: usize = 1 << CTU_LOG2;
pub(crate) const MIN_CU_LOG2: u32 = 3;
pub(crate) const MAX_TU_LOG2: u32 = 5;
/// The side of a quantisation group: the smallest area with a QP of its own.
pub(crate) const QP_GROUP_LOG2: u32 = 5;

/// A node of the coding or transform quadtree, in luma samples of the picture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Square {
    pub x: i32,
    pub y: i32,
    pub log2: u32,
}

impl Square {
    pub fn ctu(column: usize, row: usize) -> Self {
        Self { x: (column * CTU_SIZE) as i32, y: (row * CTU_SIZE) as i32, log2: CTU_LOG2 }
    }

    #[inline]
    pub fn size(self) -> i32 {
        1 << self.log2
    }

    #[inline]
    pub fn rect(self) -> Rect {
        Rect::square(self.x, self.y, 1 << self.log2)
    }

    /// The four quarters in z-order.
    #[inline]
    pub fn children(self) -> [Self; 4] {
        let half = self.size() / 2;
        [(0, 0), (half, 0), (0, half), (half, half)].map(|(x, y)| Self {
            x: self.x + x,
            y: self.y + y,
            log2: self.log2 - 1,
        })
    }

    /// The square of side `1 << log2` that holds this one's corner.
    #[inline]
    pub fn ancestor(self, log2: u32) -> Self {
        Self { x: self.x >> log2 << log2, y: self.y >> log2 << log2, log2 }
    }

    /// The square whose chroma goes with this transform block: four 4x4 blocks share theirs, and the last carries it.
    #[inline]
    pub fn chroma_owner(self) -> Option<Self> {
        (self.log2 > 2 || self.x & self.y & 4 != 0).then(|| self.ancestor(self.log2.max(3)))
    }

    /// The place of its first 8x8 block in the z-order of its CTU.
    #[inline]
    pub fn first_block(self) -> usize {
        z_order(self.x, self.y) as usize / 4
    }

    /// The number that the motion search gives this square within its CTU.
    #[inline]
    pub fn search_index(self) -> usize {
        [0, 1, 5, 21][(CTU_LOG2 - self.log2) as usize] + (z_order(self.x, self.y) >> (2 * (self.log2 - 2))) as usize
    }
}

/// The place of a sample's 4x4 block in the z-scan of its CTU (6.5.2).
#[inline]
fn z_order(x: i32, y: i32) -> u32 {
    const SPREAD: [u8; 16] = [0, 1, 4, 5, 16, 17, 20, 21, 64, 65, 68, 69, 80, 81, 84, 85];
    u32::from(SPREAD[(x >> 2) as usize % 16] | SPREAD[(y >> 2) as usize % 16] << 1)
}

/// `rect` in the coordinates of its CTU.
#[inline]
pub(crate) fn within_ctu(rect: Rect) -> Rect {
    Rect { x: rect.x & (CTU_SIZE as i32 - 1), y: rect.y & (CTU_SIZE as i32 - 1), ..rect }
}

/// A luma rectangle in the samples of a plane.
#[inline]
pub(crate) fn in_plane(rect: Rect, plane: usize) -> Rect {
    if plane == 0 { rect } else { rect.halved() }
}

/// PartMode of an inter coding unit. No part is narrower than 8 samples, so motion is kept for 8x8 blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Whole,
    /// An upper part of this many quarters of the height, and the rest.
    Stacked(u8),
    /// A left part of this many quarters of the width, and the rest.
    SideBySide(u8),
}

impl Shape {
    #[inline]
    pub fn part_count(self) -> usize {
        if self == Self::Whole { 1 } else { 2 }
    }

    #[inline]
    pub fn part(self, square: Square, index: usize) -> Rect {
        let whole = square.rect();
        let cut = |quarters: u8| {
            let first = whole.width / 4 * usize::from(quarters);
            if index == 0 { (0, first) } else { (first as i32, whole.width - first) }
        };
        match self {
            Self::Whole => whole,
            Self::Stacked(quarters) => Rect { y: whole.y + cut(quarters).0, height: cut(quarters).1, ..whole },
            Self::SideBySide(quarters) => Rect { x: whole.x + cut(quarters).0, width: cut(quarters).1, ..whole },
        }
    }
}

/// The size of the coded picture: the frame, rounded up to whole coding units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CodedSize {
    pub width: usize,
    pub height: usize,
}

impl CodedSize {
    pub fn of_frame(width: usize, height: usize) -> Self {
        Self { width: width.next_multiple_of(1 << MIN_CU_LOG2), height: height.next_multiple_of(1 << MIN_CU_LOG2) }
    }

    pub fn ctu_columns(self) -> usize {
        self.width.div_ceil(CTU_SIZE)
    }

    /// In raster order.
    pub fn ctus(self) -> impl Iterator<Item = Square> {
        (0..self.ctu_rows()).flat_map(move |row| (0..self.ctu_columns()).map(move |column| Square::ctu(column, row)))
    }

    pub fn ctu_rows(self) -> usize {
        self.height.div_ceil(CTU_SIZE)
    }

    /// The luma samples of a row of CTUs.
    pub fn ctu_row(self, row: usize) -> Rect {
        self.clip(Rect::new(0, (row * CTU_SIZE) as i32, self.width, CTU_SIZE))
    }

    #[inline]
    pub fn contains(self, x: i32, y: i32) -> bool {
        (x as usize) < self.width && (y as usize) < self.height
    }

    #[inline]
    pub fn holds(self, square: Square) -> bool {
        self.contains(square.x + square.size() - 1, square.y + square.size() - 1)
    }

    /// The part of `rect` that is in the picture; its corner must be.
    #[inline]
    pub fn clip(self, rect: Rect) -> Rect {
        let (width, height) = (self.width - rect.x as usize, self.height - rect.y as usize);
        Rect { width: rect.width.min(width), height: rect.height.min(height), ..rect }
    }

    /// Whether the neighbouring sample at (x, y) is coded before `block` (6.4.1).
    #[inline]
    pub fn is_available(self, block: Rect, x: i32, y: i32) -> bool {
        let ctu = |x: i32, y: i32| (y >> CTU_LOG2, x >> CTU_LOG2);
        let (theirs, ours) = (ctu(x, y), ctu(block.x, block.y));
        self.contains(x, y) && if theirs == ours { z_order(x, y) < z_order(block.x, block.y) } else { theirs < ours }
    }
}
