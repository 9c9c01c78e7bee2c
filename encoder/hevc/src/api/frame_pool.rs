//! Frames that are written straight into the memory that they are coded from.

use hevc_me_dsp::{Recycler, Sample, Simd};

use super::error::{Error, Result};
use super::frame::{Frame, area, check_ten_bits};
use crate::model::planes::SourcePlanes;

/// Makes 4:2:0 frames of one size that an encoder need not copy, and uses their memory again. Threads can share it.
///
/// At hundreds of frames a second, that copy is a good part of the CPU's work.
///
/// ```
/// use std::io::Read;
///
/// let (pool, mut file) = (hevc_me::FramePool::new(64, 48)?, std::io::repeat(128));
/// let frame = pool.fill::<Box<dyn std::error::Error>>(|rows| Ok(file.read_exact(rows)?))?;
/// assert_eq!(frame, hevc_me::Frame::from_i420(64, 48, vec![128; 64 * 48 * 3 / 2])?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct FramePool {
    size: [u32; 2],
    home: Recycler,
    simd: Simd,
}

impl FramePool {
    /// Refuses a size that no frame can have.
    pub fn new(width: u32, height: u32) -> Result<Self> {
        area(width, height)?;
        Ok(Self { size: [width, height], home: Recycler::default(), simd: Simd::Best })
    }

    /// As [`crate::SettingsBuilder::simd`]. A frame's smaller copies for the search are made while it is filled.
    pub fn simd(self, simd: bool) -> Self {
        Self { simd: Simd::best_if(simd), ..self }
    }

    /// An 8-bit frame. `write` is given some whole rows at a time, with no gaps, and must set them all: those of Y, then
    /// of Cb, then of Cr.
    pub fn fill<E>(&self, write: impl FnMut(&mut [u8]) -> Result<(), E>) -> Result<Frame, E> {
        self.filled(write)
    }

    /// As [`FramePool::fill`], for 10-bit samples. A sample above 1023 is an error.
    pub fn fill_10<E: From<Error>>(&self, mut write: impl FnMut(&mut [u16]) -> Result<(), E>) -> Result<Frame, E> {
        self.filled(|rows| write(rows).and_then(|()| Ok(check_ten_bits(rows)?)))
    }

    fn filled<S: Sample, E>(&self, write: impl FnMut(&mut [S]) -> Result<(), E>) -> Result<Frame, E> {
        let planes = SourcePlanes::filled(self.simd, &self.home, self.size.map(|side| side as usize), write)?;
        Ok(Frame::from_padded(self.size, planes))
    }
}

impl std::fmt::Debug for FramePool {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "FramePool({}x{})", self.size[0], self.size[1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filled_frame_is_padded_as_a_packed_one_even_in_used_memory() {
        let (pool, samples) = (FramePool::new(10, 6).unwrap(), Vec::from_iter(0..90_u16));
        let fill_from = |mut rest: &[u16]| {
            pool.fill_10(|row| {
                row.copy_from_slice(rest.split_off(..row.len()).unwrap());
                Ok::<_, Error>(())
            })
        };
        assert!(fill_from(&[1024; 90]).is_err());
        let filled = fill_from(&samples);
        let frames = [filled.unwrap(), Frame::from_i420_10(10, 6, samples).unwrap()];
        assert_eq!(frames[0], frames[1]);
        let [filled, packed] = frames.map(|frame| frame.source_planes::<u16>(Simd::Best, &Recycler::default()).0);
        let around = hevc_me_dsp::Rect::new(-32, -32, 80, 72);
        assert!((0..3).all(|plane| filled.view(plane, around).rows().eq(packed.view(plane, around).rows())));
    }
}
