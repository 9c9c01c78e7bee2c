//! Inter prediction: fractional sample interpolation and weighting (H.265 8.5.3.3).

use crate::block::combine;
use crate::{QpelMv, Rect, Sample, View, ViewMut};

/// Taken from each 14-bit interpolated sample, so that the largest still fits an `i16`.
pub const WIDE_BIAS: i32 = 1 << 13;
/// log2 of the denominator of [`Weight::scale`].
pub const WEIGHT_SHIFT: u32 = 6;

/// The fractional part of a vector: quarters for luma, eighths for chroma.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Phase {
    /// Horizontal.
    pub x: u8,
    /// Vertical.
    pub y: u8,
}

/// An explicit prediction weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Weight {
    /// The gain in 64ths, 0 to 127.
    pub scale: i16,
    /// The offset in 8-bit units, -128 to 127; kernels scale it to the sample depth.
    pub offset: i16,
}

impl Weight {
    /// The weight that changes nothing.
    pub const IDENTITY: Self = Self { scale: 1 << WEIGHT_SHIFT, offset: 0 };
}

/// The reference samples that the 8-tap filter reads to predict the luma `block`, and the filter's phase.
#[inline]
pub fn luma_window(block: Rect, mv: QpelMv) -> (Rect, Phase) {
    let (x, y) = (block.x + i32::from(mv.x >> 2), block.y + i32::from(mv.y >> 2));
    (Rect::new(x - 3, y - 3, block.width + 7, block.height + 7), Phase { x: mv.x as u8 & 3, y: mv.y as u8 & 3 })
}

/// The reference samples that the 4-tap filter reads to predict the chroma `block`, and the filter's phase.
#[inline]
pub fn chroma_window(block: Rect, mv: QpelMv) -> (Rect, Phase) {
    let (x, y) = (block.x + i32::from(mv.x >> 3), block.y + i32::from(mv.y >> 3));
    (Rect::new(x - 1, y - 1, block.width + 3, block.height + 3), Phase { x: mv.x as u8 & 7, y: mv.y as u8 & 7 })
}

/// fL of table 8-8, by phase.
pub const LUMA_FILTERS: [[i8; 8]; 4] = [
    [0, 0, 0, 64, 0, 0, 0, 0],
    [-1, 4, -10, 58, 17, -5, 1, 0],
    [-1, 4, -11, 40, 40, -11, 4, -1],
    [0, 1, -5, 17, 58, -10, 4, -1],
];

/// fC of table 8-9, by phase.
pub const CHROMA_FILTERS: [[i8; 4]; 8] = [
    [0, 64, 0, 0],
    [-2, 58, 10, -2],
    [-4, 54, 16, -2],
    [-6, 46, 28, -4],
    [-4, 36, 36, -4],
    [-4, 28, 46, -6],
    [-2, 16, 54, -4],
    [-2, 10, 58, -2],
];

/// The longest side of a prediction block.
pub(crate) const MAX_SIDE: usize = 64;

/// Prediction from one reference with the default weight.
pub(crate) fn predict<S: Sample, const TAPS: usize>(
    target: ViewMut<S>,
    window: View<S>,
    phase: Phase,
    filters: &[[i8; TAPS]],
) {
    let shift = 14 - S::DEPTH;
    filter_block(target, window, phase, filters, |wide| S::clip((wide + (1 << (shift - 1))) >> shift));
}

pub(crate) fn interpolate<S: Sample, const TAPS: usize>(
    target: ViewMut<i16>,
    window: View<S>,
    phase: Phase,
    filters: &[[i8; TAPS]],
) {
    filter_block(target, window, phase, filters, |wide| (wide - WIDE_BIAS) as i16);
}

/// Interpolates at 14 bits and stores each sample through `finish`.
#[inline]
fn filter_block<S: Sample, T: Copy, const TAPS: usize>(
    target: ViewMut<T>,
    window: View<S>,
    phase: Phase,
    filters: &[[i8; TAPS]],
    finish: impl Fn(i32) -> T,
) {
    let (width, height, margin, shift) = (target.width(), target.height(), TAPS / 2 - 1, S::DEPTH - 8);
    let (across, down) = (filters[usize::from(phase.x)], filters[usize::from(phase.y)]);
    let from = |x: usize, y: usize| window.part(Rect::new(x as i32, y as i32, width, height));
    match (phase.x, phase.y) {
        (0, 0) => convolve(target, from(margin, margin), 0, [64], |sum| finish(sum >> shift)),
        (_, 0) => convolve(target, from(0, margin), 1, across, |sum| finish(sum >> shift)),
        (0, _) => convolve(target, from(margin, 0), window.stride(), down, |sum| finish(sum >> shift)),
        _ => {
            let mut between = [0; MAX_SIDE * (MAX_SIDE + 7)];
            let tall = ViewMut::new(&mut between, width, width, height + TAPS - 1);
            convolve(tall, window, 1, across, |sum| (sum >> shift) as i16);
            convolve(target, View::new(&between, width, width, height), width, down, |sum| finish(sum >> 6));
        }
    }
}

/// Filters in one dimension. The first tap lies on `source`, and the others follow `step` samples apart.
#[inline]
fn convolve<I: Copy + Into<i32>, T: Copy, const TAPS: usize>(
    mut target: ViewMut<T>,
    source: View<I>,
    step: usize,
    taps: [i8; TAPS],
    finish: impl Fn(i32) -> T,
) {
    let mut sums = [0; MAX_SIDE];
    let sums = &mut sums[..target.width()];
    for y in 0..target.height() {
        sums.fill(0);
        for (index, tap) in taps.into_iter().enumerate() {
            for (sum, &input) in sums.iter_mut().zip(&source.samples()[y * source.stride() + index * step..]) {
                // Every input fits a word, and a product of words is one instruction.
                *sum += i32::from(input.into() as i16) * i32::from(tap);
            }
        }
        target.row(y).iter_mut().zip(&*sums).for_each(|(output, &sum)| *output = finish(sum));
    }
}

pub(crate) fn blend<S: Sample>(target: ViewMut<S>, a: View<i16>, b: View<i16>) {
    let shift = 15 - S::DEPTH;
    let offset = 2 * WIDE_BIAS + (1 << (shift - 1));
    combine(target, a, b, |a, b| S::clip((i32::from(a) + i32::from(b) + offset) >> shift));
}

/// Explicit weighting (8.5.3.3.4.3) of biased values, as `(a * scales[0] + b * scales[1] + offset) >> shift`.
#[derive(Clone, Copy)]
pub(crate) struct Weighting {
    pub scales: [i16; 2],
    pub offset: i32,
    pub shift: u32,
}

impl Weighting {
    #[inline]
    pub fn new<S: Sample>([a, b]: [Weight; 2]) -> Self {
        let shift = WEIGHT_SHIFT + 14 - S::DEPTH;
        let offset = ((i32::from(a.offset + b.offset) << (S::DEPTH - 8)) + 1) << shift;
        Self { scales: [a.scale, b.scale], offset: offset + WIDE_BIAS * i32::from(a.scale + b.scale), shift: shift + 1 }
    }
}

pub(crate) fn blend_weighted<S: Sample>(target: ViewMut<S>, a: View<i16>, b: View<i16>, weighting: Weighting) {
    let Weighting { scales, offset, shift } = weighting;
    let [scale_a, scale_b] = scales.map(i32::from);
    combine(target, a, b, |a, b| S::clip((i32::from(a) * scale_a + i32::from(b) * scale_b + offset) >> shift));
}
