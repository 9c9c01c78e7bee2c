//! One uncompressed picture, on its way into the encoder or back out as a reconstruction.

use std::any::Any;
use std::borrow::Cow;
use std::convert::Infallible;
use std::sync::{Arc, OnceLock};

use hevc_me_dsp::{Rect, Recycler, Sample, Simd, View};
use hevc_me_motion::SearchPicture;

use crate::api::error::{Error, Result};
use crate::api::level::MAX_SIDE;
use crate::api::rgb::{PixelLayout, to_planar};
use crate::api::settings::Colour;
use crate::model::planes::SourcePlanes;

/// An uncompressed picture: 4:2:0 of 8 or 10 bits, or RGB.
///
/// ```
/// let grey = hevc_me::Frame::from_i420(64, 48, vec![128; 64 * 48 * 3 / 2])?;
/// assert_eq!(grey.bit_depth(), 8);
/// # Ok::<(), hevc_me::Error>(())
/// ```
#[derive(Clone)]
pub struct Frame {
    width: u32,
    height: u32,
    samples: Samples,
    pts: Option<u64>,
    duration: Option<u64>,
}

#[derive(Clone)]
enum Samples {
    Eight(Planar<u8>),
    Ten(Planar<u16>),
    /// There are no gaps between rows.
    Pixels(PixelLayout, Vec<u8>),
}

/// Y, Cb and Cr.
#[derive(Clone)]
enum Planar<S> {
    /// One after another, with no gaps between rows.
    Packed(Vec<S>),
    /// As the encoder holds them, and packed once someone asks for that.
    Padded(SourcePlanes<S>, Arc<SearchPicture>, OnceLock<Vec<S>>),
}

impl Samples {
    fn of<S: Sample>(planar: Planar<S>) -> Self {
        match (Box::new(planar) as Box<dyn Any>).downcast() {
            Ok(eight) => Self::Eight(*eight),
            Err(ten) => Self::Ten(*ten.downcast().expect("there are two kinds of sample")),
        }
    }
}

impl Frame {
    fn new(width: u32, height: u32, samples: Samples) -> Self {
        Self { width, height, samples, pts: None, duration: None }
    }

    pub(super) fn from_padded<S: Sample>(
        [width, height]: [u32; 2],
        (planes, search): (SourcePlanes<S>, SearchPicture),
    ) -> Self {
        Self::new(width, height, Samples::of(Planar::Padded(planes, Arc::new(search), OnceLock::new())))
    }

    /// Takes over a packed 8-bit picture without copying it: Y, then Cb, then Cr, with no gaps between rows.
    pub fn from_i420(width: u32, height: u32, samples: Vec<u8>) -> Result<Self> {
        check_length(width, height, samples.len(), area(width, height)? * 3 / 2)?;
        Ok(Self::new(width, height, Samples::Eight(Planar::Packed(samples))))
    }

    /// As [`Frame::from_i420`], for 10-bit samples. A sample above 1023 is an error.
    pub fn from_i420_10(width: u32, height: u32, samples: Vec<u16>) -> Result<Self> {
        check_length(width, height, samples.len(), area(width, height)? * 3 / 2)?;
        check_ten_bits(&samples)?;
        Ok(Self::new(width, height, Samples::Ten(Planar::Packed(samples))))
    }

    /// Copies an 8-bit picture from its Y, Cb and Cr planes. A stride counts the samples from one row to the next.
    pub fn from_planes(width: u32, height: u32, planes: [&[u8]; 3], strides: [usize; 3]) -> Result<Self> {
        Self::from_i420(width, height, pack(width, height, planes, strides)?)
    }

    /// As [`Frame::from_planes`], for 10-bit samples. A sample above 1023 is an error.
    pub fn from_planes_10(width: u32, height: u32, planes: [&[u16]; 3], strides: [usize; 3]) -> Result<Self> {
        Self::from_i420_10(width, height, pack(width, height, planes, strides)?)
    }

    /// Copies an 8-bit picture from its Y plane and a plane in which Cb and Cr alternate, as cameras and decoders give it.
    pub fn from_nv12(width: u32, height: u32, planes: [&[u8]; 2], strides: [usize; 2]) -> Result<Self> {
        let (mut samples, [columns, lines]) =
            (Vec::with_capacity(area(width, height)? * 3 / 2), [width, height].map(|side| side as usize));
        rows(0, planes[0], strides[0], (columns, lines))?.for_each(|row| samples.extend_from_slice(row));
        for component in 0..2 {
            for row in rows(1, planes[1], strides[1], (columns, lines / 2))? {
                samples.extend(row.as_chunks::<2>().0.iter().map(|pair| pair[component]));
            }
        }
        Self::from_i420(width, height, samples)
    }

    /// Takes over RGB pixels of three bytes each, with no gaps between rows, without copying them.
    ///
    /// The encoder converts them on its own threads, to the matrix, range, chroma location and depth of its settings. If
    /// those name no matrix and the first frame is RGB, the stream is BT.709 and says so.
    pub fn from_rgb(width: u32, height: u32, pixels: Vec<u8>) -> Result<Self> {
        check_length(width, height, pixels.len(), area(width, height)? * 3)?;
        Ok(Self::new(width, height, Samples::Pixels(PixelLayout::Rgb, pixels)))
    }

    /// Copies pixels that are converted as those of [`Frame::from_rgb`] are. The stride counts bytes.
    pub fn from_pixels(width: u32, height: u32, layout: PixelLayout, pixels: &[u8], stride: usize) -> Result<Self> {
        let mut packed = Vec::with_capacity(area(width, height)? * layout.bytes());
        let rows = rows(0, pixels, stride, (width as usize * layout.bytes(), height as usize))?;
        rows.for_each(|row| packed.extend_from_slice(row));
        Ok(Self::new(width, height, Samples::Pixels(layout, packed)))
    }

    /// Says when the frame is shown, in ticks of the [time base](crate::SettingsBuilder::time_base). Each frame must be
    /// later than the one before. Without this, it follows that one at the frame rate.
    #[must_use]
    pub fn with_pts(self, pts: u64) -> Self {
        Self { pts: Some(pts), ..self }
    }

    /// Says for how many ticks the frame is shown if none follows. Without this, it lasts one frame at the frame rate.
    #[must_use]
    pub fn with_duration(self, ticks: u64) -> Self {
        Self { duration: Some(ticks), ..self }
    }

    /// What [`Frame::with_pts`] was given.
    pub fn pts(&self) -> Option<u64> {
        self.pts
    }

    /// What [`Frame::with_duration`] was given.
    pub fn duration(&self) -> Option<u64> {
        self.duration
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
            Samples::Eight(_) | Samples::Pixels(..) => 8,
            Samples::Ten(_) => 10,
        }
    }

    /// The samples of an 8-bit 4:2:0 frame, laid out as for [`Frame::from_i420`].
    pub fn as_i420(&self) -> Option<&[u8]> {
        self.packed()
    }

    /// The samples of a 10-bit frame, laid out as for [`Frame::from_i420`].
    pub fn as_i420_10(&self) -> Option<&[u16]> {
        self.packed()
    }

    fn planes<S: Sample>(&self) -> Option<&Planar<S>> {
        match &self.samples {
            Samples::Eight(planar) => (planar as &dyn Any).downcast_ref(),
            Samples::Ten(planar) => (planar as &dyn Any).downcast_ref(),
            Samples::Pixels(..) => None,
        }
    }

    fn packed<S: Sample>(&self) -> Option<&[S]> {
        Some(match self.planes()? {
            Planar::Packed(samples) => samples,
            Planar::Padded(.., packed) => packed.get_or_init(|| joined(self.views())),
        })
    }

    fn pixels(&self) -> Option<(PixelLayout, &[u8])> {
        if let Samples::Pixels(layout, pixels) = &self.samples { Some((*layout, pixels)) } else { None }
    }

    pub(crate) fn is_rgb(&self) -> bool {
        matches!(self.samples, Samples::Pixels(..))
    }

    /// The frame as 4:2:0. Only RGB is converted, to `depth` bits.
    pub(crate) fn planar(&self, colour: Colour, depth: u32, simd: Simd) -> Cow<'_, Self> {
        let Samples::Pixels(layout, pixels) = &self.samples else { return Cow::Borrowed(self) };
        let samples = simd.run(
            #[inline(always)]
            || match depth {
                8 => Samples::Eight(Planar::Packed(to_planar(pixels, *layout, self.width as usize, colour))),
                _ => Samples::Ten(Planar::Packed(to_planar(pixels, *layout, self.width as usize, colour))),
            },
        );
        Cow::Owned(Self { samples, ..*self })
    }

    /// Copies Y, Cb and Cr, already cropped to the displayed size.
    pub(crate) fn from_views<S: Sample>(planes: [View<S>; 3]) -> Self {
        Self::new(planes[0].width() as u32, planes[0].height() as u32, Samples::of(Planar::Packed(joined(planes))))
    }

    /// Y, Cb and Cr of a [planar](Self::planar) frame. `S` must be its sample type, as `Settings::check_frame` ensures.
    pub(crate) fn views<S: Sample>(&self) -> [View<'_, S>; 3] {
        let mut rest = match self.planes().expect("it is planar, and has this depth") {
            Planar::Packed(samples) => &samples[..],
            Planar::Padded(planes, ..) => {
                let shown = Rect::new(0, 0, self.width as usize, self.height as usize);
                return [0, 1, 2].map(|plane| planes.view(plane, shown));
            }
        };
        plane_sizes(self.width, self.height).map(|(width, height)| {
            let view = View::new(rest, width, width, height);
            rest = &rest[width * height..];
            view
        })
    }

    /// The same as the encoder and its search hold them. Only a packed frame is copied.
    pub(crate) fn source_planes<S: Sample>(&self, simd: Simd, home: &Recycler) -> (SourcePlanes<S>, SearchPicture) {
        if let Some(Planar::Padded(planes, search, _)) = self.planes() {
            return (planes.clone(), search.unseen_copy(simd));
        }
        let mut rows = self.views().into_iter().flat_map(View::rows).peekable();
        let Ok(both) = SourcePlanes::filled(simd, home, [self.width as usize, self.height as usize], |mut strip| {
            while let Some(row) = rows.next_if(|_| !strip.is_empty()) {
                strip.split_off_mut(..row.len()).expect("a strip has whole rows").copy_from_slice(row);
            }
            Ok::<_, Infallible>(())
        });
        both
    }
}

impl PartialEq for Frame {
    fn eq(&self, other: &Self) -> bool {
        let header = |frame: &Self| (frame.width, frame.height, frame.pts, frame.duration);
        header(self) == header(other)
            && (self.as_i420(), self.as_i420_10(), self.pixels())
                == (other.as_i420(), other.as_i420_10(), other.pixels())
    }
}

impl Eq for Frame {}

impl std::fmt::Debug for Frame {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Frame({}x{}, {} bits)", self.width, self.height, self.bit_depth())
    }
}

fn plane_sizes(width: u32, height: u32) -> [(usize, usize); 3] {
    [0, 1, 1].map(|shift| (width as usize >> shift, height as usize >> shift))
}

fn joined<S: Sample>(planes: [View<S>; 3]) -> Vec<S> {
    let mut samples = Vec::with_capacity(planes[0].width() * planes[0].height() * 3 / 2);
    planes.into_iter().flat_map(View::rows).for_each(|row| samples.extend_from_slice(row));
    samples
}

pub(super) fn check_ten_bits(samples: &[u16]) -> Result<()> {
    let largest = samples.iter().fold(0, |largest, &sample| sample.max(largest));
    if i32::from(largest) > <u16 as Sample>::MAX {
        return Err(Error::InvalidFrame(format!("a sample is {largest}, but 10 bits hold at most 1023")));
    }
    Ok(())
}

/// The luma samples in a picture of a legal size.
pub(super) fn area(width: u32, height: u32) -> Result<usize> {
    if [width, height].iter().any(|side| side % 2 == 1 || !(2..=MAX_SIDE).contains(side)) {
        return Err(Error::InvalidFrame(format!("it is {width}x{height}, but sides must be even and 2 to {MAX_SIDE}")));
    }
    Ok(width as usize * height as usize)
}

fn check_length(width: u32, height: u32, length: usize, expected: usize) -> Result<()> {
    if length != expected {
        return Err(Error::InvalidFrame(format!("it has {length} samples, but {width}x{height} takes {expected}")));
    }
    Ok(())
}

/// The rows of the plane with this index, which must hold them all.
fn rows<S>(
    index: usize,
    plane: &[S],
    stride: usize,
    (width, height): (usize, usize),
) -> Result<impl Iterator<Item = &[S]>> {
    if stride < width || stride.saturating_mul(height - 1).saturating_add(width) > plane.len() {
        return Err(Error::InvalidFrame(format!(
            "plane {index} has {} samples at a stride of {stride}, which do not hold {width}x{height}",
            plane.len()
        )));
    }
    Ok(plane.chunks(stride).take(height).map(move |row| &row[..width]))
}

fn pack<S: Copy>(width: u32, height: u32, planes: [&[S]; 3], strides: [usize; 3]) -> Result<Vec<S>> {
    let mut samples = Vec::with_capacity(area(width, height)? * 3 / 2);
    for (index, size) in plane_sizes(width, height).into_iter().enumerate() {
        rows(index, planes[index], strides[index], size)?.for_each(|row| samples.extend_from_slice(row));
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
    fn nv12_and_strided_pixels_are_packed() {
        let frame = Frame::from_nv12(4, 2, [&[1, 2, 3, 4, 0, 5, 6, 7, 8], &[10, 20, 11, 21]], [5, 4]).unwrap();
        assert_eq!(frame.as_i420().unwrap(), [1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 20, 21]);
        let strided = [[1; 6].as_slice(), &[0; 2], &[2; 6]].concat();
        let packed = Frame::from_rgb(2, 2, [[1; 6], [2; 6]].concat()).unwrap();
        assert_eq!(Frame::from_pixels(2, 2, PixelLayout::Rgb, &strided, 8).unwrap(), packed);
    }

    #[test]
    fn malformed_frames_are_refused() {
        assert!(Frame::from_i420(2, 2, vec![0; 5]).is_err());
        assert!(Frame::from_i420(3, 2, vec![0; 9]).is_err());
        assert!(Frame::from_i420_10(2, 2, vec![1024; 6]).is_err());
        assert!(Frame::from_planes(2, 2, [&[0; 4], &[0], &[0]], [usize::MAX, 1, 1]).is_err());
        assert!(Frame::from_nv12(2, 2, [&[0; 4], &[0]], [2, 2]).is_err());
        assert!(Frame::from_rgb(2, 2, vec![0; 16]).is_err());
        assert!(Frame::from_pixels(2, 2, PixelLayout::Bgra, &[0; 16], 6).is_err());
    }
}
