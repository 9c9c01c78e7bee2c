//! When each sample of a finished MP4 is decoded and shown.
//!
//! The nth sample is decoded at the nth showing time, less one delay for the whole track. A reader seeks by decoding
//! times, and only so do they lead it to the right keyframe when the frame rate varies.

use anyhow::{Context, Result};
use mp4_atom::{Ctts, CttsEntry, Stts, SttsEntry};

use super::clock::{Clock, MAX_OFFSET};
use super::index::Sample;

pub struct Times {
    pub timescale: u32,
    /// In ticks.
    pub delay: u64,
    pub length: u64,
    pub durations: Stts,
    pub offsets: Ctts,
}

impl Times {
    pub fn new(samples: &[Sample], mut clock: Clock) -> Result<Self> {
        let mut shown: Vec<_> = samples.iter().map(|sample| sample.pts).collect();
        shown.sort_unstable();
        let lags = || shown.iter().zip(samples).map(|(&decoded, sample)| (decoded, sample.pts));
        let end = samples.iter().max_by_key(|sample| sample.pts).map_or(0, |last| last.pts + last.duration);
        let steps = || shown.iter().copied().zip(shown.iter().copied().skip(1).chain([end]));
        let longest = lags().chain(steps()).map(|(one, other)| one.abs_diff(other)).max().unwrap_or(0);
        while clock.ticks(longest) >= MAX_OFFSET / 2 {
            clock = clock.coarser().context("an MP4's clock cannot count so long a pause")?;
        }
        let difference = |(from, to): (u64, u64)| clock.ticks(to) as i64 - clock.ticks(from) as i64;
        let delay = lags().map(|lag| -difference(lag)).max().unwrap_or(0);
        let (durations, offsets): (Vec<_>, Vec<_>) =
            (steps().map(difference).collect(), lags().map(difference).collect());
        let duration_run = |run: &[i64]| SttsEntry { sample_count: run.len() as u32, sample_delta: run[0] as u32 };
        let offset_run = |run: &[i64]| CttsEntry { sample_count: run.len() as u32, sample_offset: run[0] + delay };
        Ok(Self {
            timescale: clock.timescale,
            delay: delay as u64,
            length: clock.ticks(end),
            durations: Stts { entries: durations.chunk_by(i64::eq).map(duration_run).collect() },
            offsets: Ctts { entries: offsets.chunk_by(i64::eq).map(offset_run).collect() },
        })
    }
}
