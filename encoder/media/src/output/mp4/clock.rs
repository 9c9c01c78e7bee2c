//! The clock of an MP4's track.

use anyhow::{Result, ensure};

use crate::video::Ratio;

/// Tools that add audio or cut the file work in the track's ticks, so a tick is kept well below a frame.
const MIN_TIMESCALE: u32 = 10_000;
/// Readers take the timescale as signed.
const MAX_TIMESCALE: u32 = i32::MAX as u32;
/// ffmpeg drops composition offsets from this many ticks, which the second keeps at 64 frames or more.
pub const MAX_OFFSET: u64 = 1 << 28;
/// With no more ticks in a second, an offset can span a pause of half an hour.
const FRAGMENT_TIMESCALE: u32 = 1 << 17;
const MAX_FRAME_TICKS: f64 = (1 << 22) as f64;

#[derive(Clone, Copy)]
pub struct Clock {
    /// Ticks in a second.
    pub timescale: u32,
    /// Ticks in one of the stream's.
    scale: f64,
}

impl Clock {
    /// The stream's time base: exact, or to one part in a million of a frame if its terms are too large.
    pub fn new(time_base: Ratio, rate: Ratio) -> Result<Self> {
        let frame_ticks = (f64::from(time_base.denominator) / rate.value()).round();
        if time_base.denominator <= MAX_TIMESCALE && frame_ticks <= MAX_FRAME_TICKS {
            let factor = MIN_TIMESCALE.div_ceil(time_base.denominator).min((MAX_FRAME_TICKS / frame_ticks) as u32);
            return Ok(Self {
                timescale: time_base.denominator * factor,
                scale: f64::from(time_base.numerator) * f64::from(factor),
            });
        }
        let timescale = (MAX_FRAME_TICKS.min((f64::from(MAX_TIMESCALE) / rate.value()).floor()) * rate.value()) as u32;
        ensure!(timescale > 0, "an MP4's clock cannot count {rate} frames a second");
        let (scale, counts_frames) =
            (f64::from(timescale) * time_base.value(), time_base.value() * rate.value() > 0.999);
        Ok(Self { timescale, scale: if counts_frames { scale.round() } else { scale } })
    }

    /// From the stream's ticks.
    pub fn ticks(self, time: u64) -> u64 {
        (time as f64 * self.scale).round() as u64
    }

    /// For fragments, which are written before the longest pause is known.
    pub fn for_fragments(self) -> Self {
        self.with_timescale(self.timescale.min(FRAGMENT_TIMESCALE))
    }

    /// One with ticks of about twice the length, for a stream with a very long pause.
    pub fn coarser(self) -> Option<Self> {
        (self.timescale > 1).then(|| self.with_timescale(self.timescale / 2))
    }

    fn with_timescale(self, timescale: u32) -> Self {
        Self { timescale, scale: self.scale * f64::from(timescale) / f64::from(self.timescale) }
    }
}
