//! Reads a frame in host memory, of any type and strides, as packed whole numbers.
//!
//! `shaders/convert/tensor.cu` does the same arithmetic on a CUDA device.

use bytemuck::Pod;
use hevc_me_dsp::{Sample, Simd};
use hevc_me_gpu::convert::{Element, Layout};

use crate::array::{Array, Place};

/// About what one more thread must read to repay its start, and the most threads that the memory's speed repays.
const BYTES_FOR_A_THREAD: usize = 3 << 20;
const MOST_THREADS: usize = 8;

/// Adding this leaves the nearest whole number in the low bits. Whatever is out of range, NaN too, leaves a large one.
const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// How the stored bits of one [`Element`] are read.
trait Reading {
    type Bits: Pod;

    fn value(bits: Self::Bits) -> f32;

    /// On a scale from 0 to `top`, or above that if it is out of range.
    #[inline(always)]
    fn level(bits: Self::Bits, top: u32) -> u32 {
        (Self::value(bits) * top as f32 + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits())
    }
}

macro_rules! readings {
    ($($name:ident($bits:ident: $type:ty) = $value:expr $(, level($top:pat_param) = $level:expr)?;)*) => {$(
        struct $name;

        impl Reading for $name {
            type Bits = $type;

            #[inline(always)]
            fn value($bits: $type) -> f32 {
                $value
            }

            $(#[inline(always)]
            fn level($bits: $type, $top: u32) -> u32 {
                $level
            })?
        }
    )*};
}

readings! {
    Bool(bits: u8) = bits.into(), level(top) = u32::from(bits != 0) * top;
    U8(bits: u8) = bits.into(), level(top) = if top == 255 { bits.into() } else { (u32::from(bits) * top + 127) / 255 };
    U16(bits: u16) = bits.into(), level(_) = bits.into();
    F16(bits: u16) = from_half(bits);
    Bf16(bits: u16) = f32::from_bits(u32::from(bits) << 16);
    F32(bits: f32) = bits;
    F64(bits: f64) = bits as f32;
}

/// Without a branch, so that it is vectorised.
#[inline(always)]
fn from_half(bits: u16) -> f32 {
    let (sign, magnitude) = (u32::from(bits >> 15) << 31, u32::from(bits & 0x7fff) << 13);
    let rebiased = (f32::from_bits(magnitude) * f32::from_bits((127 + 112) << 23)).to_bits();
    f32::from_bits(sign | if magnitude >= 0x0f80_0000 { magnitude | 0x7f80_0000 } else { rebiased })
}

/// One frame of a borrowed array in host memory.
#[derive(Clone, Copy)]
pub struct HostFrame<'a> {
    address: usize,
    layout: &'a Layout,
}

impl<'a> HostFrame<'a> {
    pub fn new(array: &'a Array, index: usize) -> Self {
        assert!(matches!(array.place(), Place::Host));
        Self { address: array.address(index), layout: array.layout() }
    }

    /// Fills rows of `width` pixels, with the source cut to them or its edge repeated. Fails with a value that is out of range.
    pub fn gather<S: Sample>(self, pixels: &mut [S], width: usize, threads: usize) -> Result<(), f32> {
        let (row_length, bytes) = (width * self.layout.channels, pixels.len() * self.layout.element.bytes());
        let threads = (bytes / BYTES_FOR_A_THREAD).clamp(1, threads.min(MOST_THREADS));
        let rows = (pixels.len() / row_length).div_ceil(threads);
        let gather = move |(index, band): (usize, &mut [S])| match self.layout.element {
            Element::Bool => self.gather_band::<Bool, S>(index * rows, band, width),
            Element::U8 => self.gather_band::<U8, S>(index * rows, band, width),
            Element::U16 => self.gather_band::<U16, S>(index * rows, band, width),
            Element::F16 => self.gather_band::<F16, S>(index * rows, band, width),
            Element::Bf16 => self.gather_band::<Bf16, S>(index * rows, band, width),
            Element::F32 => self.gather_band::<F32, S>(index * rows, band, width),
            Element::F64 => self.gather_band::<F64, S>(index * rows, band, width),
        };
        std::thread::scope(|scope| {
            let mut bands = pixels.chunks_mut(rows * row_length).enumerate();
            let own = bands.next();
            let others: Vec<_> = bands.map(|band| scope.spawn(move || gather(band))).collect();
            let own = own.map_or(Ok(()), gather);
            others.into_iter().map(|thread| thread.join().expect("reading does not panic")).fold(own, Result::and)
        })
    }

    fn gather_band<R: Reading, S: Sample>(self, top: usize, band: &mut [S], width: usize) -> Result<(), f32> {
        let Layout { size: [columns, rows], channels, .. } = *self.layout;
        let (read, mut planar) = (columns.min(width) * channels, vec![S::default(); 3 * width]);
        for (row, y) in band.chunks_mut(width * channels).zip(top..) {
            Simd::Best.run(
                #[inline(always)]
                || self.read_row::<R, S>(y.min(rows - 1), &mut row[..read], &mut planar[..read]),
            )?;
            for place in read..row.len() {
                row[place] = row[place - channels];
            }
        }
        Ok(())
    }

    /// Reads the first pixels of a row that the frame has. `planar` is room for as many.
    #[inline(always)]
    fn read_row<R: Reading, S: Sample>(self, y: usize, pixels: &mut [S], planar: &mut [S]) -> Result<(), f32> {
        let Layout { size: [columns, rows], channels, strides: [row_stride, column_stride, channel_stride], .. } =
            *self.layout;
        let (start, width) = (self.address.wrapping_add_signed(y as isize * row_stride), pixels.len() / channels);
        assert!(y < rows && width <= columns);
        if channels == 1 || column_stride == 3 * channel_stride {
            // SAFETY: these are the row's numbers, which are evenly spaced.
            return unsafe {
                read_run::<R, S>(start, if channels == 1 { column_stride } else { channel_stride }, pixels)
            };
        }
        for (run, channel) in planar.chunks_mut(width).zip(0..3) {
            // SAFETY: these are the row's numbers in one channel.
            unsafe { read_run::<R, S>(start.wrapping_add_signed(channel * channel_stride), column_stride, run) }?;
        }
        let [red, green, blue] = [0, 1, 2].map(|channel| &planar[channel * width..]);
        for (((pixel, &red), &green), &blue) in pixels.as_chunks_mut::<3>().0.iter_mut().zip(red).zip(green).zip(blue) {
            *pixel = [red, green, blue];
        }
        Ok(())
    }
}

/// # Safety
///
/// There must be a number to read at `start`, and at each `stride` from there, for every one of `levels`.
#[inline(always)]
unsafe fn read_run<R: Reading, S: Sample>(start: usize, stride: isize, levels: &mut [S]) -> Result<(), f32> {
    #[inline(always)]
    fn fill<R: Reading, S: Sample>(levels: &mut [S], bits_at: impl Fn(isize) -> R::Bits) -> u32 {
        let mut all_bits = 0;
        for (index, target) in levels.iter_mut().enumerate() {
            let level = R::level(bits_at(index as isize), S::MAX as u32);
            all_bits |= level;
            *target = S::clip(level as i32 & S::MAX);
        }
        all_bits
    }
    let (start, top) = (std::ptr::with_exposed_provenance::<R::Bits>(start), S::MAX as u32);
    // SAFETY: the caller vouches for each offset that is used below, and any bits are a number.
    let at = move |offset: isize| unsafe { start.byte_offset(offset).read_unaligned() };
    // A constant stride lets the usual case be vectorised.
    let all_bits = match stride == size_of::<R::Bits>() as isize {
        true => fill::<R, S>(levels, |index| at(index * size_of::<R::Bits>() as isize)),
        false => fill::<R, S>(levels, |index| at(index * stride)),
    };
    let mut numbers = (0..levels.len() as isize).map(|index| at(index * stride));
    let wrong = (all_bits > top).then(|| numbers.find(|&bits| R::level(bits, top) > top));
    wrong.flatten().map_or(Ok(()), |bits| Err(R::value(bits)))
}
