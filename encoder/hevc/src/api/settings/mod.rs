//! The settings of an encode: what was asked ([`SettingsBuilder`]) and what was resolved ([`Settings`]).

mod builder;
mod colour;
mod modes;
mod validate;

use std::sync::Arc;
use std::time::Duration;

pub use builder::SettingsBuilder;
pub use colour::MasteringDisplay;
pub(crate) use colour::{Colour, ContentLight};
use hevc_me_dsp::Simd;
use hevc_me_motion::{Coder, SearchSettings};
pub use modes::{Preset, RateControl, Tune};
pub(crate) use validate::{check_sides, check_threads};

use crate::Frame;
use crate::api::error::{Error, Result};
use crate::api::rgb::{Recipe, luma_shares};

/// A fraction in lowest terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ratio {
    pub numerator: u32,
    pub denominator: u32,
}

/// The decoder's buffer, which the stream must never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Vbv {
    /// Kilobits that enter it each second.
    pub max_rate: u32,
    /// Kilobits that it holds.
    pub buffer_size: u32,
}

/// What a picture took when it was coded: what one pass tells the next.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct MeasuredFrame {
    /// The length of its packet.
    pub bytes: usize,
    /// The quantiser that rate control chose, before each block's own offset.
    pub base_qp: f32,
}

impl MeasuredFrame {
    /// From figures that were stored between the passes.
    pub fn new(bytes: usize, base_qp: f32) -> Self {
        Self { bytes, base_qp }
    }
}

/// Validated settings for an `Encoder`.
///
/// ```
/// use hevc_me::{Preset, RateControl, Settings};
///
/// let settings = Settings::builder(1920, 1080)
///     .frame_rate(30000, 1001)
///     .preset(Preset::Slow)
///     .rate_control(RateControl::Crf(22.0))
///     .build()?;
/// # Ok::<(), hevc_me::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Settings {
    /// The displayed size, which is even.
    pub(crate) width: u32,
    pub(crate) height: u32,
    pub(crate) frame_rate: Ratio,
    /// The seconds in a tick of the timestamps, if it is not one frame.
    pub(crate) time_base: Option<Ratio>,
    /// The frames expected and how long they last, which is only advice.
    pub(crate) frame_count: Option<u64>,
    pub(crate) duration: Option<Duration>,
    /// 8 or 10.
    pub(crate) bit_depth: u32,
    pub(crate) preset: Preset,
    pub(crate) tune: Tune,
    /// How much lost texture counts in the choice of modes, and in that of levels, on x265's scales.
    pub(crate) psy_rd: f32,
    pub(crate) psy_rdoq: f32,
    pub(crate) rate_control: RateControl,
    pub(crate) vbv: Option<Vbv>,
    /// In display order; empty unless this is a second pass.
    pub(crate) first_pass: Arc<[MeasuredFrame]>,
    /// The longest distance between keyframes.
    pub(crate) keyint: Option<u32>,
    /// The shortest distance from a keyframe to one at a scene cut: at least 1, and at most `keyint`.
    pub(crate) min_keyint: u32,
    /// 0 (off) to 100.
    pub(crate) scenecut: u32,
    pub(crate) open_gop: bool,
    /// The most B pictures in a row, up to 15, which `None` stands for. Zero latency makes it 0.
    pub(crate) bframes: Option<u32>,
    /// 1 to 5. `None` leaves it to the preset.
    pub(crate) references: Option<u32>,
    /// At least 1.
    pub(crate) threads: usize,
    pub(crate) search: SearchSettings,
    pub(crate) coder: Coder,
    #[cfg(test)]
    pub(crate) injected_fault: Option<crate::device_faults::CoderFault>,
    pub(crate) study: Option<Arc<crate::fitting::Study>>,
    pub(crate) picture_hash: bool,
    pub(crate) keep_reconstruction: bool,
    pub(crate) simd: Simd,
    /// Whether every keyframe repeats the parameter sets.
    pub(crate) repeat_headers: bool,
    /// Whether every access unit opens with a delimiter.
    pub(crate) aud: bool,
    /// Both terms fit in 16 bits.
    pub(crate) sample_aspect_ratio: Option<Ratio>,
    pub(crate) colour: Colour,
    pub(crate) mastering_display: Option<MasteringDisplay>,
    pub(crate) content_light: Option<ContentLight>,
    /// Ten times the level asked for.
    pub(crate) level: Option<u32>,
    /// Whether the high tier may be used.
    pub(crate) high_tier: bool,
}

impl Settings {
    /// Starts from the defaults, for pictures of this size. Each side must be even and at least 8.
    pub fn builder(width: u32, height: u32) -> SettingsBuilder {
        SettingsBuilder::new(width, height)
    }

    /// How a GPU converts RGB to the samples that the encoder would make of it.
    #[doc(hidden)]
    pub fn rgb_recipe(&self) -> Result<hevc_me_gpu::convert::Recipe> {
        Recipe::new(self.colour.for_rgb(), self.bit_depth).map(Recipe::for_device)
    }

    pub(crate) fn is_lossless(&self) -> bool {
        self.rate_control == RateControl::Lossless
    }

    /// Frames a second.
    pub(crate) fn fps(&self) -> f64 {
        f64::from(self.frame_rate.numerator) / f64::from(self.frame_rate.denominator)
    }

    /// The seconds in a tick of the timestamps.
    pub(crate) fn time_base(&self) -> Ratio {
        self.time_base
            .unwrap_or(Ratio { numerator: self.frame_rate.denominator, denominator: self.frame_rate.numerator })
    }

    /// The ticks in a frame at the frame rate.
    pub(crate) fn frame_ticks(&self) -> f64 {
        let (tick, rate) = (self.time_base(), self.frame_rate);
        f64::from(tick.denominator) * f64::from(rate.denominator)
            / (f64::from(tick.numerator) * f64::from(rate.numerator))
    }

    /// The frames that a first pass counted, or else those that the caller expects.
    pub(crate) fn expected_frames(&self) -> Option<u64> {
        Some(self.first_pass.len() as u64).filter(|&count| count > 0).or(self.frame_count)
    }

    /// Refuses a frame of another size or depth, and RGB that cannot be converted to `colour`.
    pub(crate) fn check_frame(&self, frame: &Frame, colour: Colour) -> Result<()> {
        let (width, height, depth) = (frame.width(), frame.height(), frame.bit_depth());
        if (width, height) == (self.width, self.height) && (depth == self.bit_depth || frame.is_rgb()) {
            return if frame.is_rgb() { luma_shares(colour.matrix).map(drop) } else { Ok(()) };
        }
        Err(Error::InvalidFrame(format!(
            "it is {width}x{height} at {depth} bits, but the settings say {}x{} at {} bits",
            self.width, self.height, self.bit_depth
        )))
    }
}
