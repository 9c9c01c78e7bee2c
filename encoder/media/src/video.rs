//! What describes a video, and the parsers of its sizes and ratios.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use hevc_me::MasteringDisplay;

/// The limits of level 6.2.
const MAX_SIDE: u32 = 16_888;
const MAX_AREA: u64 = 35_651_584;
const MIN_SIDE: u32 = 8;

/// What an input says about the meaning of its samples.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tags {
    /// A sample's width over its height.
    pub sample_aspect_ratio: Option<Ratio>,
    /// Whether black is 0, rather than 16 at 8 bits.
    pub full_range: bool,
    /// Whether the input says which range it has.
    pub states_range: bool,
    /// Whether the input is RGB, so that the matrix and the range are those of its conversion.
    pub is_from_rgb: bool,
    /// As in H.265 Figure E.1.
    pub chroma_location: Option<u8>,
    /// A code of [`crate::colour::PRIMARIES`].
    pub primaries: Option<u8>,
    /// A code of [`crate::colour::TRANSFERS`].
    pub transfer: Option<u8>,
    /// A code of [`crate::colour::MATRICES`].
    pub matrix: Option<u8>,
    /// Of HDR10.
    pub mastering_display: Option<MasteringDisplay>,
    /// HDR10's MaxCLL and MaxFALL.
    pub light_levels: Option<(u16, u16)>,
}

/// The frames that an [`crate::Input`] gives.
#[derive(Clone, Copy, Debug)]
pub struct Video {
    /// Even, in both directions.
    pub size: Size,
    /// 8 or 10.
    pub depth: u32,
    /// Frames in a second: the mean, where their times are uneven.
    pub frame_rate: Ratio,
    /// How many to expect, where that is known. It is an estimate: only reading tells.
    pub frames: Option<u64>,
    /// The same where a file's length vouches for it.
    pub exact_frames: Option<u64>,
    /// What the samples mean.
    pub tags: Tags,
}

/// The clock of frames that have times of their own.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// The seconds in a tick.
    pub time_base: Ratio,
    /// How long the frames last, if their times are uneven and that is known.
    pub duration: Option<Duration>,
}

/// A picture's size, within the encoder's limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// In luma samples.
    pub width: u32,
    /// In luma samples.
    pub height: u32,
}

impl Size {
    /// Refuses a size that cannot be encoded, before anything is allocated for it.
    pub fn new(width: u32, height: u32) -> Result<Self, String> {
        let sides = MIN_SIDE..=MAX_SIDE;
        if sides.contains(&width) && sides.contains(&height) && u64::from(width) * u64::from(height) <= MAX_AREA {
            return Ok(Self { width, height });
        }
        Err(format!(
            "the size {width}x{height} is past the limits: sides of {MIN_SIDE} to {MAX_SIDE}, and {MAX_AREA} samples in all"
        ))
    }

    /// Luma samples.
    pub fn area(self) -> usize {
        self.width as usize * self.height as usize
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (width, height) = pair(text, &['x', 'X', '×']).ok_or("expected WIDTHxHEIGHT, such as 1920x1080")?;
        Self::new(width, height)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}x{}", self.width, self.height)
    }
}

/// A fraction above zero: a frame rate, or the shape of a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ratio {
    /// Above the line.
    pub numerator: u32,
    /// Below it.
    pub denominator: u32,
}

impl Ratio {
    /// `None` if either term is zero, which is how formats say "unknown".
    pub fn new(numerator: u32, denominator: u32) -> Option<Self> {
        (numerator != 0 && denominator != 0).then_some(Self { numerator, denominator })
    }

    /// One with six digits of `value`.
    pub(crate) fn near(value: f64) -> Option<Self> {
        let denominator = 10_f64.powi((5.0 - value.log10().floor()).clamp(0.0, 9.0) as i32);
        Self::new((value * denominator).round() as u32, denominator as u32).filter(|_| value < 1e6)
    }

    /// The quotient.
    pub fn value(self) -> f64 {
        f64::from(self.numerator) / f64::from(self.denominator)
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.denominator {
            1 => write!(formatter, "{}", self.numerator),
            _ => write!(formatter, "{}/{}", self.numerator, self.denominator),
        }
    }
}

/// Two numbers with one of `separators` between them.
pub fn pair<T: FromStr>(text: &str, separators: &[char]) -> Option<(T, T)> {
    let (first, second) = text.split_once(separators)?;
    Some((first.trim().parse().ok()?, second.trim().parse().ok()?))
}

/// A fraction or a decimal number. A rounded NTSC rate, such as 29.97, stands for the exact one.
pub fn parse_frame_rate(text: &str) -> Result<Ratio, String> {
    let rate = match pair(text, &['/', ':']) {
        Some((numerator, denominator)) => Ratio::new(numerator, denominator),
        None => text.parse().ok().filter(|rate| (0.0..=1e6).contains(rate)).and_then(decimal_rate),
    };
    rate.ok_or_else(|| "expected a rate above 0, such as 25, 29.97 or 30000/1001".into())
}

fn decimal_rate(rate: f64) -> Option<Ratio> {
    let whole = rate.ceil() as u32;
    if rate.fract() == 0.0 {
        Ratio::new(whole, 1)
    } else if whole.is_multiple_of(6) && (rate - f64::from(whole) / 1.001).abs() < 0.005 {
        Ratio::new(whole * 1000, 1001)
    } else {
        Ratio::new((rate * 1000.0).round() as u32, 1000)
    }
}
