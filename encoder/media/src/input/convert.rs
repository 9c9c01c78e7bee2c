//! Turns stored frames of any layout and depth into the 4:2:0 frames of 8 or 10 bits that the encoder takes.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail};
use hevc_me::{Frame, FramePool};

use super::InputOptions;
use super::format::{Format, Layout};
use crate::front_end::FrontEnd;
use crate::video::Size;

/// Fractional bits of the factor between two depths.
const GAIN_BITS: u32 = 20;

/// How an odd side is made even.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OddSize {
    /// Repeats the last column or row.
    Pad,
    /// Drops the last column or row.
    Crop,
}

/// The samples of one frame, as they are stored.
pub enum Stored {
    Bytes(Vec<u8>),
    Words(Vec<u16>),
    /// These two need no conversion. One has been read, and the other is still in its file.
    Ready(Frame),
    Unread(Box<dyn Read + Send>),
}

/// The conversion of one input.
#[derive(Clone)]
pub struct Converter {
    from: Format,
    size: Size,
    depth: u32,
    pub full_range: bool,
    has_clamped: Arc<AtomicBool>,
    pool: FramePool,
    front_end: &'static dyn FrontEnd,
}

impl Converter {
    /// Plans a conversion to `depth` bits, and says so if it loses anything.
    pub fn new(from: Format, depth: u32, full_range: bool, options: &InputOptions) -> Result<Self> {
        let InputOptions { odd_size, front_end, .. } = *options;
        let even = |side: u32| if odd_size == Some(OddSize::Pad) { side + side % 2 } else { side - side % 2 };
        let size = Size { width: even(from.size.width), height: even(from.size.height) };
        if size != from.size && odd_size.is_none() {
            let option = front_end.option("odd_size");
            bail!("{} has an odd side, which 4:2:0 cannot hold; add {option} pad or {option} crop", from.size);
        }
        let is_420 = from.layout == Layout::I420 || from.layout.is_interleaved();
        if !is_420 || from.depth > depth || size != from.size {
            front_end.info(format!("converting {from} to {}", Format { size, layout: Layout::I420, depth }));
        }
        let pool = FramePool::new(size.width, size.height)?.simd(!options.no_asm);
        Ok(Self { from, size, depth, full_range, has_clamped: Arc::default(), pool, front_end })
    }

    /// The size of converted frames.
    pub fn size(&self) -> Size {
        self.size
    }

    /// Whether frames are stored as the encoder takes them.
    pub fn is_needless(&self) -> bool {
        self.from == Format { size: self.size, layout: Layout::I420, depth: self.depth }
    }

    /// Reads such a frame straight into the memory that it is coded from.
    pub fn read(&self, source: impl Read) -> Result<Frame> {
        let mut rest = source.take(self.from.frame_bytes());
        let mut fill = |rows: &mut [u8]| match rest.read_exact(rows) {
            Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
                self.from.check_whole(self.from.frame_bytes() - rest.limit())
            }
            outcome => Ok(outcome?),
        };
        match self.depth {
            8 => self.pool.fill(fill),
            _ => self.pool.fill_10(|rows| fill(bytemuck::cast_slice_mut(rows)).and_then(|()| self.clamp(rows))),
        }
    }

    pub fn convert(&self, stored: Stored) -> Result<Frame> {
        match stored {
            Stored::Bytes(samples) => self.bytes(samples),
            Stored::Words(samples) => self.words(samples),
            Stored::Ready(frame) => Ok(frame),
            Stored::Unread(source) => self.read(source),
        }
    }

    fn bytes(&self, samples: Vec<u8>) -> Result<Frame> {
        let samples = self.reshape(samples);
        match self.depth {
            8 => Ok(Frame::from_i420(self.size.width, self.size.height, samples)?),
            _ => self.rescaled(&samples),
        }
    }

    fn words(&self, mut samples: Vec<u16>) -> Result<Frame> {
        if self.from.layout == Layout::P010 {
            samples.iter_mut().for_each(|sample| *sample >>= 6);
        }
        self.clamp(&mut samples)?;
        let samples = self.reshape(samples);
        match (self.from.depth, self.depth) {
            (10, 10) => Ok(Frame::from_i420_10(self.size.width, self.size.height, samples)?),
            _ => self.rescaled(&samples),
        }
    }

    /// Filters overshoot a little. Samples far out of range mean that the input is not what it is said to be.
    fn clamp(&self, samples: &mut [u16]) -> Result<()> {
        let (depth, limit) = (self.from.depth, u16::MAX >> (16 - self.from.depth));
        let largest = samples.iter().fold(0, |largest, &sample| sample.max(largest));
        if largest <= limit {
            return Ok(());
        }
        if largest / 2 > limit {
            let suspects = ["input_depth", "input_csp"].map(|field| self.front_end.option(field)).join(" and ");
            bail!("a sample is {largest}, but {depth} bits hold at most {limit}; check {suspects}");
        }
        if !self.has_clamped.swap(true, Ordering::Relaxed) {
            self.front_end.warning(format!("samples above {limit} do not fit in {depth} bits, and are clamped"));
        }
        samples.iter_mut().for_each(|sample| *sample = limit.min(*sample));
        Ok(())
    }

    /// To planar 4:2:0 at the even size, keeping the depth.
    fn reshape<S: Sample>(&self, samples: Vec<S>) -> Vec<S> {
        let (from, size) = (self.from, self.size);
        if from.layout == Layout::I420 && size == from.size {
            return samples;
        }
        let (luma, chroma) = samples.split_at(from.size.area());
        let (stride, width) = (from.size.width as usize, size.width as usize);
        let mut planes = Vec::with_capacity(size.area() * 3 / 2);
        for y in 0..size.height {
            let row = &luma[y.min(from.size.height - 1) as usize * stride..][..stride.min(width)];
            planes.extend_from_slice(row);
            planes.extend(row.last().filter(|_| width > stride));
        }
        if from.layout == Layout::I400 {
            planes.resize(size.area() * 3 / 2, S::narrow(1 << (from.depth - 1)));
        } else {
            (0..2).for_each(|component| self.push_chroma(chroma, component, &mut planes));
        }
        planes
    }

    /// Averages two rows, and filters 4:4:4 columns by 1, 2, 1, which sites chroma on the left as HEVC assumes.
    fn push_chroma<S: Sample>(&self, chroma: &[S], component: usize, planes: &mut Vec<S>) {
        let (columns, rows) = self.from.chroma_size();
        let (across, down) = self.from.layout.subsampling();
        let (start, step) =
            if self.from.layout.is_interleaved() { (component, 2) } else { (component * columns * rows, 1) };
        let row = |luma_y: usize| &chroma[start + (luma_y / down).min(rows - 1) * columns * step..];
        let width = self.size.width as usize / 2;
        for y in (0..self.size.height as usize).step_by(2) {
            let (upper, lower) = (row(y), row(y + 1));
            let sum = |x: usize| upper[x.min(columns - 1) * step].into() + lower[x.min(columns - 1) * step].into();
            match (across, down) {
                (2, 2) => planes.extend(upper.iter().step_by(step).take(width)),
                (1, _) => planes.extend(
                    (0..2 * width)
                        .step_by(2)
                        .map(|x| S::narrow((sum(x.saturating_sub(1)) + 2 * sum(x) + sum(x + 1) + 4) >> 3)),
                ),
                _ => planes.extend((0..width).map(|x| S::narrow((sum(2 * x / across) + 1) >> 1))),
            }
        }
    }

    fn rescaled<S: Sample>(&self, samples: &[S]) -> Result<Frame> {
        let Size { width, height } = self.size;
        Ok(match self.depth {
            8 => Frame::from_i420(width, height, self.rescale(samples))?,
            _ => Frame::from_i420_10(width, height, self.rescale(samples))?,
        })
    }

    /// Limited range scales by a power of two; full range maps white to white (H.273 8.3).
    fn rescale<S: Sample, T: Sample>(&self, samples: &[S]) -> Vec<T> {
        let span = |depth: u32| (1_i64 << depth) - i64::from(self.full_range);
        let gain = ((span(self.depth) << GAIN_BITS) / span(self.from.depth)) as i32;
        let largest = (1 << self.depth) - 1;
        let (luma, chroma) = samples.split_at(self.size.area());
        let mut scaled = Vec::with_capacity(samples.len());
        for (plane, from_zero, zero) in [(luma, 0, 0), (chroma, 1 << (self.from.depth - 1), 1 << (self.depth - 1))] {
            scaled.extend(plane.iter().map(|&sample| {
                let offset = ((sample.into() - from_zero) * gain + (1 << (GAIN_BITS - 1))) >> GAIN_BITS;
                T::narrow((zero + offset).clamp(0, largest))
            }));
        }
        scaled
    }
}

/// A stored sample of one byte or two.
trait Sample: Copy + Into<i32> {
    fn narrow(value: i32) -> Self;
}

impl Sample for u8 {
    fn narrow(value: i32) -> Self {
        value as Self
    }
}

impl Sample for u16 {
    fn narrow(value: i32) -> Self {
        value as Self
    }
}
