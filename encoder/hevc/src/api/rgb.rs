//! RGB pixels, and their conversion to 4:2:0 (ITU-T H.273 8.3).

use hevc_me_dsp::Sample;
use hevc_me_gpu::convert;

use crate::api::error::{Error, Result};
use crate::api::settings::Colour;

/// Fractional bits of a matrix's weights.
const WEIGHT_BITS: u32 = 14;
/// A chroma sample is a sum of pixels whose taps add up to 4 in each direction.
const TAP_BITS: u32 = 4;

/// The bytes of a pixel, in their order in memory. Alpha is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PixelLayout {
    /// Red, green, blue.
    Rgb,
    /// Blue, green, red, as OpenCV has them.
    Bgr,
    /// Red, green, blue and a fourth byte.
    Rgba,
    /// Blue, green, red and a fourth byte, as most screen captures have them.
    Bgra,
}

impl PixelLayout {
    pub(crate) fn bytes(self) -> usize {
        if matches!(self, Self::Rgb | Self::Bgr) { 3 } else { 4 }
    }

    /// Puts one row of pixels into a row each of red, green and blue.
    #[inline(always)]
    fn split(self, pixels: &[u8], [red, green, blue]: &mut [Vec<i16>; 3]) {
        #[inline(always)]
        fn split<const BYTES: usize>(pixels: &[u8], [first, second, third]: [&mut [i16]; 3]) {
            for (((pixel, first), second), third) in
                pixels.as_chunks::<BYTES>().0.iter().zip(first).zip(second).zip(third)
            {
                (*first, *second, *third) = (pixel[0].into(), pixel[1].into(), pixel[2].into());
            }
        }
        match self {
            Self::Rgb => split::<3>(pixels, [red, green, blue]),
            Self::Bgr => split::<3>(pixels, [blue, green, red]),
            Self::Rgba => split::<4>(pixels, [red, green, blue]),
            Self::Bgra => split::<4>(pixels, [blue, green, red]),
        }
    }
}

/// One of Y, Cb and Cr, from red, green and blue.
#[derive(Clone, Copy)]
struct Component {
    weights: [i32; 3],
    zero: i32,
}

impl Component {
    /// The weights keep their sum when they are rounded, so grey stays grey.
    fn new(weights: [f64; 3], span: i32, zero: i32) -> Self {
        let fixed = |weight: f64| (weight * f64::from(span << WEIGHT_BITS) / 255.0).round() as i32;
        let [red, _, blue] = weights.map(fixed);
        Self { weights: [red, fixed(weights.iter().sum()) - red - blue, blue], zero }
    }

    /// What is added to a sum of colours that have `extra_bits` more than eight, and the shift that follows.
    #[inline(always)]
    fn rounding(self, extra_bits: u32) -> (i32, u32) {
        let shift = WEIGHT_BITS + extra_bits;
        ((self.zero << shift) + (1 << (shift - 1)), shift)
    }

    #[inline(always)]
    fn fill_row<S: Sample>(self, [red, green, blue]: &[Vec<i16>; 3], extra_bits: u32, row: &mut [S]) {
        let ((offset, shift), [of_red, of_green, of_blue]) = (self.rounding(extra_bits), self.weights);
        for (((sample, &red), &green), &blue) in row.iter_mut().zip(red).zip(green).zip(blue) {
            let sum = of_red * i32::from(red) + of_green * i32::from(green) + of_blue * i32::from(blue);
            *sample = S::clip((sum + offset) >> shift);
        }
    }
}

/// The shares of red and of blue in luma, for the matrices that are plain weighted sums.
pub(crate) fn luma_shares(matrix: u8) -> Result<(f64, f64)> {
    match matrix {
        1 => Ok((0.2126, 0.0722)),
        4 => Ok((0.30, 0.11)),
        5 | 6 => Ok((0.299, 0.114)),
        7 => Ok((0.212, 0.087)),
        9 => Ok((0.2627, 0.0593)),
        _ => Err(Error::InvalidFrame(format!(
            "it is RGB, which needs a colour matrix of 1, 4 to 7, or 9, but the stream's is {matrix}"
        ))),
    }
}

/// All the numbers of one conversion.
#[derive(Clone, Copy)]
pub(crate) struct Recipe {
    luma: Component,
    chroma: [Component; 2],
    siting: Siting,
}

impl Recipe {
    pub fn new(colour: Colour, depth: u32) -> Result<Self> {
        let (red, blue) = luma_shares(colour.matrix)?;
        let (green, scale) = (1.0 - red - blue, 1 << (depth - 8));
        let ([luma_span, chroma_span], black) =
            if colour.full_range { ([(1 << depth) - 1; 2], 0) } else { ([219 * scale, 224 * scale], 16 * scale) };
        let luma = Component::new([red, green, blue], luma_span, black);
        let chroma = [([-red, -green, 1.0 - blue], blue), ([1.0 - red, -green, -blue], red)].map(|(weights, own)| {
            Component::new(weights.map(|weight| weight / (2.0 - 2.0 * own)), chroma_span, 128 * scale)
        });
        Ok(Self { luma, chroma, siting: Siting::of(colour.chroma_location.unwrap_or(0)) })
    }

    /// The same for a GPU, which gives the same samples.
    pub fn for_device(self) -> convert::Recipe {
        let Self { luma, chroma: [blue, red], siting } = self;
        let components = [(luma, 0), (blue, TAP_BITS), (red, TAP_BITS)].map(|(component, extra_bits)| {
            let (offset, shift) = component.rounding(extra_bits);
            convert::Component { weights: component.weights, offset, shift }
        });
        convert::Recipe { components, across: siting.across.map(i32::from), down: siting.down.map(i32::from) }
    }
}

/// Packed pixels of an even size as Y, Cb and Cr, one after another. The matrix must have [`luma_shares`].
#[inline(always)]
pub(crate) fn to_planar<S: Sample>(pixels: &[u8], layout: PixelLayout, width: usize, colour: Colour) -> Vec<S> {
    let Recipe { luma, chroma, siting } = Recipe::new(colour, S::DEPTH).expect("the matrix has been checked");
    let rows: Vec<_> = pixels.chunks(width * layout.bytes()).collect();
    let area = width * rows.len();
    let mut samples = vec![S::default(); area * 3 / 2];
    let (luma_plane, chroma_planes) = samples.split_at_mut(area);
    let colour_rows = |length| [(); 3].map(|()| vec![0_i16; length]);
    // The row above a pair, the pair, and the row below it.
    let (mut window, mut halved) = ([(); 4].map(|()| colour_rows(width)), colour_rows(width / 2));
    let mut column_sums = vec![0; width + 1];
    window[2..].iter_mut().for_each(|colours| layout.split(rows[0], colours));
    for top in (0..rows.len()).step_by(2) {
        window.rotate_left(2);
        layout.split(rows[top + 1], &mut window[2]);
        layout.split(rows[(top + 2).min(rows.len() - 1)], &mut window[3]);
        for (colours, row) in window[1..3].iter().zip(top..) {
            luma.fill_row(colours, 0, &mut luma_plane[row * width..]);
        }
        for (index, halved) in halved.iter_mut().enumerate() {
            siting.halve(window.each_ref().map(|colours| &colours[index][..]), &mut column_sums, halved);
        }
        for (component, plane) in chroma.iter().zip(chroma_planes.chunks_mut(area / 4)) {
            component.fill_row(&halved, TAP_BITS, &mut plane[top * width / 4..]);
        }
    }
    samples
}

/// The taps that put chroma where H.265 Figure E.1 says that it is. Each list starts one before a pair of pixels.
#[derive(Clone, Copy)]
struct Siting {
    across: [i16; 3],
    down: [i16; 4],
}

impl Siting {
    fn of(location: u8) -> Self {
        Self {
            across: [[1, 2, 1], [0, 2, 2]][usize::from(location % 2)],
            down: [[0, 2, 2, 0], [1, 2, 1, 0], [0, 1, 2, 1]][usize::from(location / 2)],
        }
    }

    /// `sums` has room for one column more than a row, since the left edge is repeated.
    #[inline(always)]
    fn halve(&self, [above, upper, lower, below]: [&[i16]; 4], sums: &mut [i16], halved: &mut [i16]) {
        let Self { across, down } = *self;
        for ((((sum, above), upper), lower), below) in sums[1..].iter_mut().zip(above).zip(upper).zip(lower).zip(below)
        {
            *sum = down[0] * above + down[1] * upper + down[2] * lower + down[3] * below;
        }
        sums[0] = sums[1];
        let pairs = sums.as_chunks::<2>().0.iter().zip(sums[1..].as_chunks::<2>().0);
        for (half, (&[before, _], &[left, right])) in halved.iter_mut().zip(pairs) {
            *half = across[0] * before + across[1] * left + across[2] * right;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flat<S: Sample>(pixel: &[u8], layout: PixelLayout, matrix: u8, full_range: bool) -> Vec<S> {
        to_planar(&pixel.repeat(4), layout, 2, Colour { matrix, full_range, ..Colour::default() })[3..].to_vec()
    }

    #[test]
    fn primaries_get_their_well_known_values() {
        assert_eq!(flat::<u8>(&[255, 0, 0], PixelLayout::Rgb, 1, false), [63, 102, 240]);
        assert_eq!(flat::<u8>(&[255, 0, 0], PixelLayout::Bgr, 1, false), [32, 240, 118]);
        assert_eq!(flat::<u8>(&[0, 255, 0, 7], PixelLayout::Rgba, 6, false), [145, 54, 34]);
        assert_eq!(flat::<u8>(&[0, 0, 255, 7], PixelLayout::Bgra, 6, true), [76, 85, 255]);
        assert_eq!(flat::<u16>(&[255; 3], PixelLayout::Rgb, 9, false), [940, 512, 512]);
        assert_eq!(flat::<u16>(&[255; 3], PixelLayout::Rgb, 1, true), [1023, 512, 512]);
    }

    #[test]
    fn chroma_is_taken_from_where_it_is_sited() {
        // Blue rises by 8 a column and by 16 a row, and in full range Cb is half of it.
        let pixels: Vec<u8> = (0..36).flat_map(|index| [0, 0, 8 * (index % 6) + 16 * (index / 6)]).collect();
        for (location, blue) in
            [48, 48 + 4, 48 - 8, 48 - 4, 48 + 8, 48 + 12].map(|blue| blue + 8).into_iter().enumerate()
        {
            let colour =
                Colour { matrix: 1, full_range: true, chroma_location: Some(location as u8), ..Colour::default() };
            assert_eq!(to_planar::<u8>(&pixels, PixelLayout::Rgb, 6, colour)[36 + 4], 128 + blue / 2, "{location}");
        }
    }
}
