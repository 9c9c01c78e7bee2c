//! The choices that name a way of encoding: speed, aim and rate control.

/// The trade of speed against compression, from the fastest to the one that compresses best. The names are x265's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Preset {
    /// The fastest.
    Ultrafast,
    /// The second fastest.
    Superfast,
    /// Three steps faster than the default.
    Veryfast,
    /// Two steps faster than the default.
    Faster,
    /// One step faster than the default.
    Fast,
    /// The default.
    #[default]
    Medium,
    /// One step slower than the default.
    Slow,
    /// Two steps slower than the default.
    Slower,
    /// The slowest, which compresses best.
    Veryslow,
}

/// What the encoder aims for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tune {
    /// Pictures that look best to the eye.
    #[default]
    Visual,
    /// The highest PSNR.
    Psnr,
    /// The highest SSIM.
    Ssim,
    /// One packet out for each frame in: no B pictures and no lookahead.
    ZeroLatency,
    /// Keeps film grain and noise, at a cost in bits: no denoising, and a stronger psycho-visual search.
    Grain,
}

impl Tune {
    /// The default `psy_rd` and `psy_rdoq`.
    pub(super) fn psy(self) -> [f32; 2] {
        match self {
            Self::Psnr | Self::Ssim => [0.0, 0.0],
            Self::Visual | Self::ZeroLatency => [2.0, 0.0],
            Self::Grain => [5.0, 10.0],
        }
    }
}

/// How the encoder decides on the bits to spend.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum RateControl {
    /// Constant quality, from 0 (best) to 51. The default is 28.
    Crf(f32),
    /// A fixed quantiser for P pictures, from 0 (best) to 51; other pictures keep a fixed distance from it.
    Qp(u32),
    /// An average rate, in kilobits a second.
    Bitrate(u32),
    /// Whatever it takes for the decoded planes to equal the frames'. RGB is converted to planes first, which is not exact.
    /// The CPU codes every picture.
    Lossless,
}

impl Default for RateControl {
    fn default() -> Self {
        Self::Crf(28.0)
    }
}
