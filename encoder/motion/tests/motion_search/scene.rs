//! An endless textured scene, from which pictures are cut at any offset.

use std::sync::Arc;

use hevc_me_dsp::{Simd, View};
use hevc_me_motion::SearchPicture;

/// Smooth noise with detail at every scale of the pyramid.
pub fn texture(x: i32, y: i32) -> u8 {
    let lattice = |x: i32, y: i32, octave: i32| {
        let seed = (i64::from(x) << 32) ^ (i64::from(y) << 8) ^ i64::from(octave);
        i32::from(fastrand::Rng::with_seed(seed as u64).u8(..))
    };
    let octave = |shift: i32| {
        let (side, column, row) = (1 << shift, x >> shift, y >> shift);
        let (right, down) = (x & (side - 1), y & (side - 1));
        let across = |row| lattice(column, row, shift) * (side - right) + lattice(column + 1, row, shift) * right;
        (across(row) * (side - down) + across(row + 1) * down) >> (2 * shift)
    };
    ((octave(2) + octave(4) + octave(6)) / 3) as u8
}

/// A picture whose sample at each position is given.
pub fn picture(width: usize, height: usize, sample: impl Fn(i32, i32) -> u8) -> Arc<SearchPicture> {
    let samples: Vec<u8> = (0..width * height).map(|i| sample((i % width) as i32, (i / width) as i32)).collect();
    Arc::new(SearchPicture::new(Simd::Best, View::new(&samples, width, width, height)))
}

/// A picture whose blocks lie `(dx, dy)` away in the picture cut at `(0, 0)`.
pub fn shifted(width: usize, height: usize, dx: i32, dy: i32) -> Arc<SearchPicture> {
    picture(width, height, |x, y| texture(x + dx, y + dy))
}

/// Seeded white noise.
pub fn noise(width: usize, height: usize, seed: u64) -> Arc<SearchPicture> {
    picture(width, height, |x, y| fastrand::Rng::with_seed(seed << 32 ^ (y << 16 | x) as u64).u8(..))
}
