//! The scout's three ways of matching an 8x8 block, and their plain definitions.

use super::BLOCK;
use crate::picture::row_sad;

/// Candidates across in one [`Matcher::best_of_tile`].
pub(super) const TILE_WIDTH: usize = 8;
/// Candidates down in one [`Matcher::best_of_tile`].
pub(super) const TILE_HEIGHT: usize = 2;

/// A source block, ready to be matched. Each `reference` starts at the candidate's top-left sample, and has the
/// source's stride.
pub(super) trait Matcher {
    fn new(source: &[u8], stride: usize) -> Self;

    fn sad(&self, reference: &[u8]) -> u32;

    /// The SAD against the bilinear prediction `x` and `y` quarters further on.
    fn fractional_sad(&self, reference: &[u8], x: u8, y: u8) -> u32;

    /// The least SAD plus column and row penalty in a tile of candidates, as `cost << 4 | row << 3 | column`.
    fn best_of_tile(&self, reference: &[u8], columns: &[u16; TILE_WIDTH], rows: &[u16; TILE_HEIGHT]) -> u32;
}

/// Where `samples` start, once it is certain that 16 bytes can be read from each of rows 0 to 8.
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), expect(dead_code))]
#[inline(always)]
pub(super) fn readable(samples: &[u8], stride: usize) -> *const u8 {
    samples[..BLOCK * stride + 16].as_ptr()
}

pub(super) struct Plain {
    rows: [[u8; BLOCK]; BLOCK],
    stride: usize,
}

#[inline]
fn row_at<const N: usize>(samples: &[u8], start: usize) -> &[u8; N] {
    samples[start..].first_chunk().expect("the plane is padded")
}

impl Matcher for Plain {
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

    fn best_of_tile(&self, reference: &[u8], columns: &[u16; TILE_WIDTH], rows: &[u16; TILE_HEIGHT]) -> u32 {
        let key = |index: usize| {
            let (x, y) = (index % TILE_WIDTH, index / TILE_WIDTH);
            (self.sad(&reference[y * self.stride + x..]) + u32::from(columns[x] + rows[y])) << 4 | index as u32
        };
        (0..TILE_WIDTH * TILE_HEIGHT).map(key).fold(u32::MAX, u32::min)
    }
}
