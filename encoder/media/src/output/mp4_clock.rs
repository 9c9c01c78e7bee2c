//! The clock of an MP4's track.

use anyhow::{Result, ensure};

use crate::bitstream::Sps;

/// Tools that add audio or cut the file work in the track's ticks, so a tick is kept well below a frame.
const MIN_TIMESCALE: u32 = 10_000;
/// Readers take the timescale as signed.
const MAX_TIMESCALE: u32 = i32::MAX as u32;
/// ffmpeg drops composition offsets from 2^28 ticks, which this keeps at 64 frames or more.
const MAX_FRAME_TICKS: u32 = 1 << 22;

#[derive(Clone, Copy)]
pub struct Clock {
    /// Ticks in a second.
    pub timescale: u32,
    pub frame_ticks: u32,
    /// The frames by which decoding runs ahead of showing.
    pub delay: u64,
}

impl Clock {
    /// The stream's frame rate: exact, or to one part in a million if its terms are too large.
    pub fn new(sps: &Sps) -> Result<Self> {
        let (rate, delay) = (sps.frame_rate, sps.reordering.into());
        if rate.numerator <= MAX_TIMESCALE && rate.denominator <= MAX_FRAME_TICKS {
            let factor = MIN_TIMESCALE.div_ceil(rate.numerator).min(MAX_FRAME_TICKS / rate.denominator);
            return Ok(Self { timescale: rate.numerator * factor, frame_ticks: rate.denominator * factor, delay });
        }
        let most_ticks = f64::from(MAX_FRAME_TICKS).min((f64::from(MAX_TIMESCALE) / rate.value()).floor());
        let timescale = (most_ticks * rate.value()) as u32;
        ensure!(timescale > 0, "an MP4's clock cannot count {rate} frames a second");
        Ok(Self { timescale, frame_ticks: (f64::from(timescale) / rate.value()).round() as u32, delay })
    }

    pub fn ticks(self, frames: u64) -> u64 {
        frames * u64::from(self.frame_ticks)
    }

    /// From decoding to showing the picture that is `order`th in coding order.
    pub fn composition_offset(self, order: u64, pts: u64) -> i64 {
        self.ticks(pts + self.delay) as i64 - self.ticks(order) as i64
    }
}
