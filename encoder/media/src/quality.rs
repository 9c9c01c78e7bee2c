//! PSNR and SSIM of decoded frames against their source.

use hevc_me::Frame;

/// PSNR stays finite for a perfect copy.
const SMALLEST_ERROR: f64 = 1e-10;

/// How close some frames are to their source. Adding two gives the quality of all their frames.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quality {
    frames: u64,
    /// Summed over frames: each plane's mean squared error, as a share of the squared peak.
    errors: [f64; 3],
    /// Summed over frames.
    ssim: f64,
}

impl Quality {
    /// Measures one frame. Panics unless both have the same size and depth.
    pub fn between(source: &Frame, decoded: &Frame) -> Self {
        let shape = |frame: &Frame| (frame.width() as usize, frame.height(), frame.bit_depth());
        assert_eq!(shape(source), shape(decoded));
        let (width, _, depth) = shape(source);
        let peak = f64::from((1 << depth) - 1);
        match source.as_i420().zip(decoded.as_i420()) {
            Some((a, b)) => Self::of(a, b, width, peak),
            None => {
                let [a, b] = [source, decoded].map(|frame| frame.as_i420_10().unwrap_or_default());
                Self::of(a, b, width, peak)
            }
        }
    }

    fn of<S: Copy + Into<u32>>(a: &[S], b: &[S], width: usize, peak: f64) -> Self {
        let luma = a.len() / 3 * 2;
        let planes = [0..luma, luma..luma / 4 * 5, luma / 4 * 5..a.len()];
        let errors = planes.map(|plane| mean_squared_error(&a[plane.clone()], &b[plane]) / (peak * peak));
        Self { frames: 1, errors, ssim: ssim(&a[..luma], &b[..luma], width, peak) }
    }

    /// The PSNR of Y, Cb and Cr, each from its error over all the frames.
    pub fn psnr(&self) -> [f64; 3] {
        self.errors.map(|error| decibels(error / self.frames as f64))
    }

    /// `(6Y + Cb + Cr) / 8`.
    pub fn psnr_yuv(&self) -> f64 {
        let [y, cb, cr] = self.psnr();
        (6.0 * y + cb + cr) / 8.0
    }

    /// The mean SSIM of luma.
    pub fn ssim(&self) -> f64 {
        self.ssim / self.frames as f64
    }

    /// The same in decibels.
    pub fn ssim_decibels(&self) -> f64 {
        decibels(1.0 - self.ssim())
    }
}

impl std::ops::AddAssign for Quality {
    fn add_assign(&mut self, other: Self) {
        self.frames += other.frames;
        self.errors = std::array::from_fn(|plane| self.errors[plane] + other.errors[plane]);
        self.ssim += other.ssim;
    }
}

fn decibels(error: f64) -> f64 {
    -10.0 * error.max(SMALLEST_ERROR).log10()
}

fn mean_squared_error<S: Copy + Into<u32>>(a: &[S], b: &[S]) -> f64 {
    // So many squares of 10 bits fit 32.
    const RUN: usize = 4096;
    let squares =
        |(a, b): (&[S], &[S])| a.iter().zip(b).map(|(&a, &b)| a.into().abs_diff(b.into()).pow(2)).sum::<u32>();
    a.chunks(RUN).zip(b.chunks(RUN)).map(|runs| f64::from(squares(runs))).sum::<f64>() / a.len() as f64
}

/// The sums of `a`, of `b`, of both their squares and of their product.
type Moments = [u32; 4];

fn total(parts: impl IntoIterator<Item = Moments>) -> Moments {
    parts.into_iter().fold([0; 4], |sum, part| std::array::from_fn(|index| sum[index] + part[index]))
}

/// The mean over 8x8 windows that lie 4 samples apart, as ffmpeg and x265 measure it.
fn ssim<S: Copy + Into<u32>>(a: &[S], b: &[S], width: usize, peak: f64) -> f64 {
    let (mut sum, mut windows, mut above) = (0.0, 0, Vec::new());
    for (a, b) in a.chunks_exact(4 * width).zip(b.chunks_exact(4 * width)) {
        let below = block_moments(a, b, width);
        for (upper, lower) in above.windows(2).zip(below.windows(2)) {
            sum += window_ssim(total([upper[0], upper[1], lower[0], lower[1]]), peak);
            windows += 1;
        }
        above = below;
    }
    sum / f64::from(windows.max(1))
}

/// The moments of each 4x4 block of four rows.
fn block_moments<S: Copy + Into<u32>>(a: &[S], b: &[S], width: usize) -> Vec<Moments> {
    let mut columns = vec![[0; 4]; width];
    for (a, b) in a.chunks_exact(width).zip(b.chunks_exact(width)) {
        for ((column, &a), &b) in columns.iter_mut().zip(a).zip(b) {
            let (a, b) = (a.into(), b.into());
            *column = total([*column, [a, b, a * a + b * b, a * b]]);
        }
    }
    columns.as_chunks::<4>().0.iter().map(|&four| total(four)).collect()
}

fn window_ssim(moments: Moments, peak: f64) -> f64 {
    let [a, b, squares, product] = moments.map(f64::from);
    let (luminance_floor, contrast_floor) = ((0.01 * peak).powi(2) * 64.0, (0.03 * peak).powi(2) * 64.0 * 63.0);
    let (variances, covariance) = (64.0 * squares - a * a - b * b, 64.0 * product - a * b);
    (2.0 * a * b + luminance_floor) * (2.0 * covariance + contrast_floor)
        / ((a * a + b * b + luminance_floor) * (variances + contrast_floor))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn psnr_comes_from_the_error_over_all_frames() {
        let flat = |value| Frame::from_i420_10(16, 16, vec![value; 384]).unwrap();
        let mut quality = Quality::between(&flat(500), &flat(500));
        assert_eq!((quality.psnr_yuv(), quality.ssim()), (100.0, 1.0));
        quality += Quality::between(&flat(500), &flat(504));
        assert!((quality.psnr_yuv() - 10.0 * (1023.0_f64.powi(2) / 8.0).log10()).abs() < 1e-9);
    }
}
