//! How the blocks of a CTU are numbered.
//!
//! Squares are 0 (64), 1..=4 (32), 5..=20 (16) and 21..=84 (8), in z-order within a size, so the children of `n` are
//! `4n + 1..=4n + 4`. The four halves of each of the first 21 squares follow. CTUs are numbered in raster order.

use std::ops::Range;

use hevc_me_dsp::Rect;

/// The side of a CTU.
pub const CTU_SIDE: usize = 64;
/// Squares in a CTU.
pub const SQUARES: usize = 85;
/// Squares that have children and halves. It is also the number of the first 8x8 square.
pub const PARENTS: usize = 21;
/// Squares and halves in a CTU.
pub const PARTITIONS: usize = SQUARES + 4 * PARENTS;

/// One half of a square.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    /// Children 0 and 1.
    Top,
    /// Children 2 and 3.
    Bottom,
    /// Children 0 and 2.
    Left,
    /// Children 1 and 3.
    Right,
}

impl Half {
    /// Every half, in the order of their numbers.
    pub const ALL: [Self; 4] = [Self::Top, Self::Bottom, Self::Left, Self::Right];

    /// The partition number of this half of `square`.
    pub const fn of(self, square: usize) -> usize {
        SQUARES + 4 * square + self as usize
    }
}

/// The four children of one of the first [`PARENTS`] squares.
pub const fn children(square: usize) -> Range<usize> {
    4 * square + 1..4 * square + 5
}

/// The square that holds this one.
pub fn parent(square: usize) -> Option<usize> {
    square.checked_sub(1).map(|index| index / 4)
}

/// Where a square or half lies within its CTU.
pub fn rect(partition: usize) -> Rect {
    if let Some(index) = partition.checked_sub(SQUARES) {
        let whole = rect(index / 4);
        let half = whole.width / 2;
        return match Half::ALL[index % 4] {
            Half::Top => Rect { height: half, ..whole },
            Half::Bottom => Rect { height: half, ..whole }.moved(0, half as i32),
            Half::Left => Rect { width: half, ..whole },
            Half::Right => Rect { width: half, ..whole }.moved(half as i32, 0),
        };
    }
    let Some(whole) = parent(partition).map(rect) else { return Rect::square(0, 0, CTU_SIDE) };
    let (child, side) = ((partition - 1) % 4, whole.width / 2);
    Rect::square(whole.x + (child % 2 * side) as i32, whole.y + (child / 2 * side) as i32, side)
}

/// The CTUs of a picture whose sides are multiples of 8.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Grid {
    /// In samples.
    pub width: usize,
    /// In samples.
    pub height: usize,
}

impl Grid {
    /// The grid over a picture of this size.
    pub const fn new(width: usize, height: usize) -> Self {
        Self { width, height }
    }

    /// CTUs in a row.
    pub const fn columns(self) -> usize {
        self.width.div_ceil(CTU_SIDE)
    }

    /// CTUs in the picture.
    pub const fn ctus(self) -> usize {
        self.columns() * self.height.div_ceil(CTU_SIDE)
    }

    /// Where a partition lies in the picture. It may reach outside.
    pub fn rect(self, ctu: usize, partition: usize) -> Rect {
        rect(partition).moved((ctu % self.columns() * CTU_SIDE) as i32, (ctu / self.columns() * CTU_SIDE) as i32)
    }

    /// The part of a partition that is inside the picture, if any.
    pub fn visible(self, ctu: usize, partition: usize) -> Option<Rect> {
        let whole = self.rect(ctu, partition);
        let width = whole.width.min(self.width.saturating_sub(whole.x as usize));
        let height = whole.height.min(self.height.saturating_sub(whole.y as usize));
        (width > 0 && height > 0).then_some(Rect { width, height, ..whole })
    }
}
