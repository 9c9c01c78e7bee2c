//! Each decoded picture's time. Y4M has none, so ffmpeg also writes a line for each picture, in its `framecrc` format.

use std::io::{BufRead, BufReader, PipeReader};
use std::sync::mpsc::{Receiver, channel};

use anyhow::{Context, Result};

use super::cadence::Cadence;
use crate::video::Ratio;

/// The fewest ticks in a second, so that a picture can be put just after another; and the most that are worth having.
const LEAST_TIMESCALE: u64 = 10_000;
const MOST_TIMESCALE: u64 = 1 << 22;
/// So many pictures in a row may share a time by accident. More mean that the clock has stopped.
const MOST_TWINS: u32 = 2;

/// What ffmpeg says of a picture.
#[derive(Clone, Copy)]
pub struct Line {
    /// In the source's ticks.
    pub pts: i64,
    /// Of the part of the picture that is measured.
    pub bytes: u64,
    pub is_all_zeros: bool,
}

impl Line {
    /// As `0,     171982,     171982,     3000,      472, 0xb58b1e39`.
    fn parse(text: &str) -> Option<Self> {
        let [_, _, pts, _, bytes, sum, ..] = text.split(',').map(str::trim).collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self { pts: pts.parse().ok()?, bytes: bytes.parse().ok()?, is_all_zeros: sum == "0x00000000" })
    }
}

/// Reads the lines on a thread of their own, so that neither of ffmpeg's pipes can block the other.
pub fn read_lines(pipe: PipeReader) -> Result<Receiver<Line>> {
    let (sender, lines) = channel();
    let texts = BufReader::new(pipe).lines().map_while(Result::ok);
    let send_all = move || texts.filter_map(|text| Line::parse(&text)).try_for_each(|line| sender.send(line));
    std::thread::Builder::new().name("times".into()).spawn(send_all)?;
    Ok(lines)
}

/// Turns the source's times into ones that start at 0 and always rise, in finer ticks.
pub struct Clock {
    /// Its own ticks: in a second, in one of the source's, and in a frame at the mean rate.
    pub timescale: u32,
    source_tick: u64,
    pub frame_ticks: f64,
    /// Whether times that are only rounded are put back on their frame rate.
    restores_rate: bool,
    first_pts: i64,
    latest: u64,
    /// How many pictures in a row have been no later than the one before.
    twins: u32,
    pub has_stopped: bool,
}

impl Clock {
    /// `first` gets the time 0.
    pub fn new(time_base: Ratio, cadence: Cadence, first: Line) -> Result<Self> {
        let [above, below, frames, seconds] =
            [time_base.numerator, time_base.denominator, cadence.rate.numerator, cadence.rate.denominator]
                .map(u64::from);
        let is_exact = |factor: &u64| (below * factor * seconds).is_multiple_of(frames);
        let least = LEAST_TIMESCALE.div_ceil(below);
        let exact = (least..=MOST_TIMESCALE / below).take(1000).find(is_exact).filter(|_| cadence.is_even);
        let factor = exact.unwrap_or(least);
        let timescale = u32::try_from(below * factor).context("its clock is too fine")?;
        let frame_ticks = f64::from(timescale) * seconds as f64 / frames as f64;
        let restores_rate = exact.is_some() && time_base.value() <= 1e-3;
        Ok(Self {
            timescale,
            source_tick: above * factor,
            frame_ticks,
            restores_rate,
            first_pts: first.pts,
            latest: 0,
            twins: 0,
            has_stopped: false,
        })
    }

    /// When the first picture is shown in the source, in seconds.
    pub fn first_seconds(&self) -> f64 {
        self.first_pts as f64 * self.source_tick as f64 / f64::from(self.timescale)
    }

    /// The time of the next picture.
    pub fn time_of(&mut self, line: Line) -> u64 {
        let mut time = (line.pts.saturating_sub(self.first_pts).max(0) as u64).saturating_mul(self.source_tick);
        let on_rate = ((time as f64 / self.frame_ticks).round() * self.frame_ticks) as u64;
        if self.restores_rate && time.abs_diff(on_rate) < self.source_tick {
            time = on_rate;
        }
        self.twins = if time > self.latest { 0 } else { self.twins + 1 };
        self.has_stopped |= self.twins > MOST_TWINS;
        let millisecond = f64::from(self.timescale) / 1e3;
        let step = if self.twins > MOST_TWINS { self.frame_ticks } else { millisecond.min(self.frame_ticks / 4.0) };
        self.latest = if self.twins == 0 { time } else { self.latest.saturating_add(step.ceil() as u64) };
        self.latest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(is_even: bool, milliseconds: &[i64]) -> (u32, Vec<u64>) {
        let line = |pts: i64| Line::parse(&format!("0, {pts}, {pts}, 33, 472, 0xb58b1e39")).unwrap();
        let cadence = Cadence { rate: Ratio::new(30_000, 1001).unwrap(), frames: None, last_duration: None, is_even };
        let mut clock = Clock::new(Ratio::new(1, 1000).unwrap(), cadence, line(milliseconds[0])).unwrap();
        (clock.timescale, milliseconds[1..].iter().map(|&pts| clock.time_of(line(pts))).collect())
    }

    #[test]
    fn rounded_times_go_back_on_their_rate_and_others_stay() {
        assert_eq!(times(true, &[-7, 26, 60, 93, 140]), (30_000, vec![1001, 2002, 3003, 4410]));
        assert_eq!(times(false, &[-7, 26, 60, 93, 140]), (10_000, vec![330, 670, 1000, 1470]));
    }

    #[test]
    fn times_rise_even_where_the_sources_do_not() {
        assert_eq!(times(false, &[0, 30, 30, 60, 60, 60, 60, 60]).1, [300, 310, 600, 610, 620, 954, 1288]);
    }
}
