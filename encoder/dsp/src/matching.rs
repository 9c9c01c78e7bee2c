//! The motion search's kernels: the SADs of one 8x8 block of 8-bit samples at many places in a reference.
//!
//! A single SAD takes less time than a call through [`crate::Kernels`]. So a whole search is written as a
//! [`BlockMatching`], and [`crate::Simd::match_blocks`] compiles it once for each [`Matcher`].

use crate::View;

/// The side of a matched block.
pub const BLOCK: usize = 8;
/// Candidates across in one [`Matcher::best_of_strip`].
pub const STRIP_WIDTH: usize = 8;
/// Candidates down in one [`Matcher::best_of_strip`].
pub const STRIP_HEIGHT: usize = 2;

/// A search that needs a [`Matcher`].
pub trait BlockMatching {
    /// What it finds.
    type Output;

    /// Mark this and all that it calls `#[inline(always)]`: only then is it compiled for the matcher's instruction set.
    fn run<M: Matcher>(self) -> Self::Output;
}

/// A source block, ready to be matched. Each slice starts at a block's top-left sample, has the source's stride, and
/// must hold 9 rows of 16 samples.
pub trait Matcher {
    /// Takes the block at the start of `source`.
    fn new(source: &[u8], stride: usize) -> Self;

    /// The sum of absolute differences.
    fn sad(&self, reference: &[u8]) -> u32;

    /// The SAD against the bilinear prediction `x` and `y` quarters further on.
    fn fractional_sad(&self, reference: &[u8], x: u8, y: u8) -> u32;

    /// The least SAD plus column and row penalty in a strip of candidates, as `cost << 4 | row << 3 | column`.
    fn best_of_strip(&self, reference: &[u8], columns: &[u16; STRIP_WIDTH], rows: &[u16; STRIP_HEIGHT]) -> u32;

    /// The SAD of `block` at each candidate in `area`, which is a block larger than a tile each way. Every `STEP`th row
    /// stands for `STEP` rows, and each SAD is shifted left by [`Tile::POSITION_BITS`].
    fn score_tile<const STEP: usize>(block: View<u8>, area: View<u8>, sads: &mut Tile);
}

/// A word for each of 32 by 8 candidates, in the order of [`Tile::position`].
#[repr(align(32))]
pub struct Tile(pub [u32; Tile::WIDTH * Tile::HEIGHT]);

impl Tile {
    /// Candidates across.
    pub const WIDTH: usize = 32;
    /// Candidates down.
    pub const HEIGHT: usize = 8;
    /// Room for a candidate's number below its cost, so that one minimum finds both.
    pub const POSITION_BITS: u32 = (Self::WIDTH * Self::HEIGHT).ilog2();
    /// All zeros.
    pub const ZERO: Self = Self([0; _]);

    /// The column and row of a word. Eight words are what SAD instructions yield together: two rows of four candidates
    /// that lie 8 apart.
    #[inline(always)]
    pub const fn position(index: usize) -> (usize, usize) {
        let (row_pair, phase, lane) = (index / 64, index / 8 % 8, index % 8);
        (phase + 8 * (lane / 2), 2 * row_pair + lane % 2)
    }
}

/// The SAD of eight samples.
#[inline]
pub fn row_sad(a: &[u8], b: &[u8]) -> u32 {
    a[..BLOCK].iter().zip(&b[..BLOCK]).map(|(&a, &b)| u32::from(a.abs_diff(b))).sum()
}

/// The plain definitions.
pub struct PlainMatcher {
    rows: [[u8; BLOCK]; BLOCK],
    stride: usize,
}

#[inline]
fn row_at<const N: usize>(samples: &[u8], start: usize) -> &[u8; N] {
    samples[start..].first_chunk().expect("the plane is padded")
}

impl Matcher for PlainMatcher {
    fn new(source: &[u8], stride: usize) -> Self {
        Self { rows: std::array::from_fn(|y| *row_at(source, y * stride)), stride }
    }

    fn sad(&self, reference: &[u8]) -> u32 {
        self.rows.iter().enumerate().map(|(y, row)| row_sad(row, &reference[y * self.stride..])).sum()
    }

    fn fractional_sad(&self, reference: &[u8], x: u8, y: u8) -> u32 {
        let mix = |a: u16, b: u16, quarters: u8| a * u16::from(4 - quarters) + b * u16::from(quarters);
        let across = |row: usize| -> [u16; BLOCK] {
            let samples: &[u8; BLOCK + 1] = row_at(reference, row * self.stride);
            std::array::from_fn(|i| mix(samples[i].into(), samples[i + 1].into(), x))
        };
        let predicted = |row: usize| -> [u8; BLOCK] {
            let (upper, lower) = (across(row), across(row + 1));
            std::array::from_fn(|i| ((mix(upper[i], lower[i], y) + 8) >> 4) as u8)
        };
        self.rows.iter().enumerate().map(|(row, source)| row_sad(source, &predicted(row))).sum()
    }

    fn best_of_strip(&self, reference: &[u8], columns: &[u16; STRIP_WIDTH], rows: &[u16; STRIP_HEIGHT]) -> u32 {
        let key = |index: usize| {
            let (x, y) = (index % STRIP_WIDTH, index / STRIP_WIDTH);
            (self.sad(&reference[y * self.stride + x..]) + u32::from(columns[x] + rows[y])) << 4 | index as u32
        };
        (0..STRIP_WIDTH * STRIP_HEIGHT).map(key).fold(u32::MAX, u32::min)
    }

    fn score_tile<const STEP: usize>(block: View<u8>, area: View<u8>, sads: &mut Tile) {
        for (index, sad) in sads.0.iter_mut().enumerate() {
            let (x, y) = Tile::position(index);
            let sum: u32 = (0..BLOCK).step_by(STEP).map(|row| row_sad(block.row(row), &area.row(y + row)[x..])).sum();
            *sad = (sum * STEP as u32) << Tile::POSITION_BITS;
        }
    }
}
