//! The caller's timestamps: checked as frames come in, and given back with decoding times as packets go out.

use std::collections::VecDeque;

use crate::api::error::{Error, Result};
use crate::api::frame::Frame;
use crate::api::packet::Packet;
use crate::api::settings::{Ratio, Settings};

/// Decoding times are signed, and containers add to them.
const LATEST_PTS: u64 = 1 << 62;

#[derive(Clone, Copy)]
struct Times {
    pts: u64,
    duration: u64,
}

pub(crate) struct Timeline {
    time_base: Ratio,
    /// How long a frame lasts at the frame rate.
    frame_ticks: f64,
    /// The frames by which decoding runs ahead of showing.
    reordering: u64,
    /// Of the frames from number `first` on, until no packet needs them.
    times: VecDeque<Times>,
    first: u64,
    packets: u64,
    /// The latest timestamp that was off the frame rate's grid, and the frames since.
    grid: Option<(u64, u64)>,
    latest: Option<Times>,
}

impl Timeline {
    pub fn new(settings: &Settings, reordering: u32) -> Self {
        Self {
            time_base: settings.time_base(),
            frame_ticks: settings.frame_ticks(),
            reordering: reordering.into(),
            times: VecDeque::new(),
            first: 0,
            packets: 0,
            grid: None,
            latest: None,
        }
    }

    /// Takes the next frame, and returns the time since the one before, in frames at the frame rate. That is exactly 1
    /// for the first, and for timestamps that are only rounded. After an error nothing has changed.
    pub fn add(&mut self, frame: &Frame) -> Result<f64> {
        let (origin, frames) = self.grid.map_or((0, 0), |(origin, frames)| (origin, frames + 1));
        let due = frames as f64 * self.frame_ticks;
        let earliest = self.latest.map_or(0, |latest| latest.pts + 1);
        let pts = frame.pts().unwrap_or(origin.saturating_add(due.round() as u64).max(earliest));
        if pts < earliest {
            let latest = earliest - 1;
            return Err(Error::InvalidFrame(format!("its timestamp is {pts}, but must be later than {latest}")));
        }
        let duration = frame.duration().unwrap_or(self.frame_ticks.round() as u64).max(1);
        if pts.saturating_add(duration) > LATEST_PTS {
            return Err(Error::InvalidFrame(format!("it lasts from {pts} for {duration}, but must end by 2^62")));
        }
        let lateness = (pts - origin) as f64 - due;
        let is_on_grid = frame.pts().is_none() || lateness.abs() <= (self.frame_ticks / 8.0).min(1.0);
        self.grid = Some(if is_on_grid && frames > 0 { (origin, frames) } else { (pts, 0) });
        self.times.push_back(*self.latest.insert(Times { pts, duration }));
        Ok(if is_on_grid || frames == 0 { 1.0 } else { 1.0 + lateness / self.frame_ticks })
    }

    /// Gives the next packet in coding order its times. It is decoded when the frame `reordering` places earlier is shown.
    pub fn stamp(&mut self, packet: Packet) -> Packet {
        let Times { pts, duration } = self.times[(packet.number - self.first) as usize];
        let lead = self.reordering.saturating_sub(self.packets) as f64 * self.frame_ticks.round().max(1.0);
        let dts = self.times[0].pts as i64 - lead.min(LATEST_PTS as f64) as i64;
        self.packets += 1;
        if self.packets > self.reordering {
            self.times.pop_front();
            self.first += 1;
        }
        Packet { pts, dts, duration, time_base: (self.time_base.numerator, self.time_base.denominator), ..packet }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn intervals(timestamps: &[Option<u64>]) -> Result<Vec<f64>> {
        let mut timeline = Timeline::new(&Settings::builder(8, 8).frame_rate(30, 1).time_base(1, 1000).build()?, 0);
        let frame = Frame::from_i420(8, 8, vec![0; 96])?;
        timestamps.iter().map(|pts| timeline.add(&pts.iter().copied().fold(frame.clone(), Frame::with_pts))).collect()
    }

    #[test]
    fn rounding_is_no_change_of_rate_and_a_gap_is() {
        assert_eq!(intervals(&[500, 533, 567, 600, 633].map(Some)).unwrap(), [1.0; 5]);
        let gapped = intervals(&[Some(0), None, Some(200), None, Some(250)]).unwrap();
        assert_eq!(
            gapped.iter().map(|frames| (frames * 10.0).round()).collect::<Vec<_>>(),
            [10.0, 10.0, 50.0, 10.0, 5.0]
        );
    }

    #[test]
    fn time_must_move_on() {
        let message = intervals(&[Some(0), None, Some(33)]).unwrap_err().to_string();
        assert!(message.contains("its timestamp is 33, but must be later than 33"), "{message}");
        assert!(intervals(&[Some(u64::MAX)]).is_err());
    }
}
