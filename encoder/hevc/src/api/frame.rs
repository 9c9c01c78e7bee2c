//! One uncompressed 4:2:0 picture, on its way into the encoder or back out as a reconstruction.

use hevc_me_dsp::{Sample, View};

use crate::api::error::{Error, Result};
use crate::api::level::MAX_SIDE;

/// An uncompressed 4:2:0 picture of 8 or 10 bits.
///
/// ```
/// let grey = hevc_me::Frame::from_i420(64, 48, vec![128; 64 * 48 * 3 / 2])?;
/// assert_eq!(grey.bit_depth(), 8);
/// # Ok::<(), hevc_me::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Frame {
    width: u32,
    height: u32,
    samples: Samples,
}

/// Y, Cb and Cr, one after another, with no gaps between rows.
#[derive(Clone, PartialEq, Eq)]
enum Samples {
    Eight(Vec<u8>),
    Ten(Vec<u16>),
}

impl Frame {
    /// Takes over a packed 8-bit picture without copying it: Y, then Cb, then Cr, with no gaps between rows.
    pub fn from_i420(width: u32, height: u32, samples: Vec<u8>) -> Result<Self> {
        check_length(width, height, samples.len())?;
        Ok(Self { width, height, samples: Samples::Eight(samples) })
    }

    /// As [`Frame::from_i420`], for 10-bit samples. A sample above 1023 is an error.
    pub fn from_i420_10(width: u32, height: u32, samples: Vec<u16>) -> Result<Self> {
        check_length(width, height, samples.len())?;
        let largest = samples.iter().fold(0, |largest, &sample| sample.max(largest));
        if i32::from(largest) > <u16 as Sample>::MAX {
            return Err(Error::InvalidFrame(format!("a sample is {largest}, but 10 bits hold at most 1023")));
        }
        Ok(Self { width, height, samples: Samples::Ten(samples) })
    }

    /// Copies an 8-bit picture from its Y, Cb and Cr planes. A stride counts the samples from one row to the next.
    pub fn from_planes(width: u32, height: u32, planes: [&[u8]; 3], strides: [usize; 3]) -> Result<Self> {
        Self::from_i420(width, height, pack(width, height, planes, strides)?)
    }

    /// As [`Frame::from_planes`], for 10-bit samples. A sample above 1023 is an error.
    pub fn from_planes_10(width: u32, height: u32, planes: [&[u16]; 3], strides: [usize; 3]) -> Result<Self> {
        Self::from_i420_10(width, height, pack(width, height, planes, strides)?)
    }

    /// Luma columns.
    pub fn width(&self) -> u32 {
        self.width
    }

    /// Luma rows.
    pub fn height(&self) -> u32 {
        self.height
    }

    /// Bits in a sample: 8 or 10.
    pub fn bit_depth(&self) -> u32 {
        match self.samples {
            Samples::Eight(_) => 8,
            Samples::Ten(_) => 10,
        }
    }

    /// The samples of an 8-bit frame, laid out as for [`Frame::from_i420`].
    pub fn as_i420(&self) -> Option<&[u8]> {
        match &self.samples {
            Samples::Eight(samples) => Some(samples),
            Samples::Ten(_) => None,
        }
    }

    /// The samples of a 10-bit frame, laid out as for [`Frame::from_i420`].
    pub fn as_i420_10(&self) -> Option<&[u16]> {
        match &self.samples {
            Samples::Eight(_) => None,
            Samples::Ten(samples) => Some(samples),
        }
    }

    /// Copies Y, Cb and Cr, already cropped to the displayed size.
    pub(crate) fn from_views<S: Sample>(planes: [View<S>; 3]) -> Self {
        fn packed<S: Sample, T: Sample>(planes: [View<S>; 3]) -> Vec<T> {
            let mut samples = Vec::with_capacity(planes[0].width() * planes[0].height() * 3 / 2);
            for row in planes.into_iter().flat_map(View::rows) {
                samples.extend_from_slice(bytemuck::cast_slice(row));
            }
            samples
        }
        let samples = if S::DEPTH == 8 { Samples::Eight(packed(planes)) } else { Samples::Ten(packed(planes)) };
        Self { width: planes[0].width() as u32, height: planes[0].height() as u32, samples }
    }

    /// Y, Cb and Cr. `S` must be the frame's sample type, as `Settings::check_frame` ensures.
    pub(crate) fn views<S: Sample>(&self) -> [View<'_, S>; 3] {
        assert_eq!(S::DEPTH, self.bit_depth());
        let mut rest: &[S] = match &self.samples {
            Samples::Eight(samples) => bytemuck::cast_slice(samples),
            Samples::Ten(samples) => bytemuck::cast_slice(samples),
        };
        plane_sizes(self.width, self.height).map(|(width, height)| {
            let view = View::new(rest, width, width, height);
            rest = &rest[width * height..];
            view
        })
    }
}

impl std::fmt::Debug for Frame {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Frame({}x{}, {} bits)", self.width, self.height, self.bit_depth())
    }
}

fn plane_sizes(width: u32, height: u32) -> [(usize, usize); 3] {
    [0, 1, 1].map(|shift| (width as usize >> shift, height as usize >> shift))
}

/// The samples in a picture of a legal size.
fn sample_count(width: u32, height: u32) -> Result<usize> {
    if [width, height].iter().any(|side| side % 2 == 1 || !(2..=MAX_SIDE).contains(side)) {
        return Err(Error::InvalidFrame(format!("it is {width}x{height}, but sides must be even and 2 to {MAX_SIDE}")));
    }
    Ok(width as usize * height as usize * 3 / 2)
}

fn check_length(width: u32, height: u32, length: usize) -> Result<()> {
    let expected = sample_count(width, height)?;
    if length != expected {
        return Err(Error::InvalidFrame(format!("it has {length} samples, but {width}x{height} takes {expected}")));
    }
    Ok(())
}

fn pack<S: Copy>(width: u32, height: u32, planes: [&[S]; 3], strides: [usize; 3]) -> Result<Vec<S>> {
    let mut samples = Vec::with_capacity(sample_count(width, height)?);
    for (index, (width, height)) in plane_sizes(width, height).into_iter().enumerate() {
        let (plane, stride) = (planes[index], strides[index]);
        if stride < width || stride.saturating_mul(height - 1).saturating_add(width) > plane.len() {
            return Err(Error::InvalidFrame(format!(
                "plane {index} has {} samples at a stride of {stride}, which do not hold {width}x{height}",
                plane.len()
            )));
        }
        plane.chunks(stride).take(height).for_each(|row| samples.extend_from_slice(&row[..width]));
    }
    Ok(samples)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strided_planes_are_packed_and_survive_views() {
        let frame = Frame::from_planes(2, 2, [&[1, 2, 0, 3, 4], &[5], &[6]], [3, 1, 9]).unwrap();
        assert_eq!(frame.as_i420().unwrap(), [1, 2, 3, 4, 5, 6]);
        assert_eq!(Frame::from_views(frame.views::<u8>()), frame);
    }

    #[test]
    fn malformed_frames_are_refused() {
        assert!(Frame::from_i420(2, 2, vec![0; 5]).is_err());
        assert!(Frame::from_i420(3, 2, vec![0; 9]).is_err());
        assert!(Frame::from_i420_10(2, 2, vec![1024; 6]).is_err());
        assert!(Frame::from_planes(2, 2, [&[0; 4], &[0], &[0]], [usize::MAX, 1, 1]).is_err());
    }
}
