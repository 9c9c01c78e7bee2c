//! A compressed video's real frame rate and length, from the times of its packets. A header's rate is only a guess: a
//! browser's recording says 1000.

use anyhow::Result;

use crate::ffmpeg::{Probe, number};
use crate::video::Ratio;

/// If so many packets keep to the header's rate, the rest of the file is not read.
const SAMPLE: usize = 600;
/// The last packets of a sample may be shown after some that it lacks.
const MOST_REORDERED: usize = 32;
const COMMON_RATES: [(u32, u32); 8] =
    [(24_000, 1001), (24, 1), (25, 1), (30_000, 1001), (30, 1), (50, 1), (60_000, 1001), (60, 1)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cadence {
    /// The mean.
    pub rate: Ratio,
    /// An estimate.
    pub frames: Option<u64>,
    /// Whether the times are those of that rate, but for their rounding.
    pub is_even: bool,
    /// The seconds that the last picture's packet lasts, if it was read.
    pub last_duration: Option<f64>,
}

/// Packets between two jumps of the clock, in coding order.
#[derive(Default)]
struct Run {
    /// In ticks. Some containers give a time for only some packets, or only decoding times.
    shown: Vec<i64>,
    first_decoded: Option<(usize, i64)>,
    last_decoded: Option<(usize, i64)>,
    packets: usize,
}

impl Run {
    /// Times in rising order, each with the number of its frame.
    fn points(mut self, is_whole: bool) -> Vec<(usize, i64)> {
        if self.shown.len() < self.packets {
            return self.first_decoded.into_iter().chain(self.last_decoded).collect();
        }
        self.shown.sort_unstable();
        self.shown.truncate(self.packets.saturating_sub(if is_whole { 0 } else { MOST_REORDERED }));
        self.shown.into_iter().enumerate().collect()
    }
}

struct Scan {
    runs: Vec<Vec<(usize, i64)>>,
    /// The packets that are shown, if all were read.
    count: Option<u64>,
    /// In seconds.
    tick: f64,
    last_duration: Option<f64>,
    shortest_jump: f64,
}

impl Scan {
    fn of(probe: &Probe, tick: f64, most: Option<usize>) -> Result<Self> {
        let (mut runs, mut read, mut latest) = (vec![Run::default()], 0, None);
        let (mut last, mut shortest_jump) = (None, f64::INFINITY);
        probe.read_packets(&probe.video_specifier(), most, |packet| {
            read += 1;
            let step = packet.dts.zip(latest).map(|(dts, latest): (i64, i64)| dts.saturating_sub(latest) as f64 * tick);
            latest = packet.dts.or(latest);
            if step.is_some_and(|step| probe.is_jump(step)) {
                shortest_jump = step.map_or(shortest_jump, |step| step.abs().min(shortest_jump));
                runs.push(Run::default());
            }
            if let Some(run) = runs.last_mut().filter(|_| !packet.is_hidden) {
                last = last.max(packet.pts.zip(packet.duration));
                run.shown.extend(packet.pts);
                run.last_decoded = packet.dts.map(|dts| (run.packets, dts)).or(run.last_decoded);
                run.first_decoded = run.first_decoded.or(run.last_decoded);
                run.packets += 1;
            }
        })?;
        let is_whole = most.is_none_or(|most| read < most);
        let count = is_whole.then(|| runs.iter().map(|run| run.packets as u64).sum());
        let last_duration = last.filter(|_| is_whole).map(|(_, ticks)| ticks as f64 * tick);
        Ok(Self {
            last_duration,
            shortest_jump,
            runs: runs.into_iter().map(|run| run.points(is_whole)).collect(),
            count,
            tick,
        })
    }

    /// The frames and the seconds from the start of each run to its end, or to every one of its points.
    fn steps(&self, ends_only: bool) -> impl Iterator<Item = (f64, f64)> {
        self.runs.iter().filter(|run| run.len() > 1).flat_map(move |run| {
            let points = &run[if ends_only { run.len() - 1 } else { 1 }..];
            points
                .iter()
                .map(|(frame, time)| ((frame - run[0].0) as f64, time.saturating_sub(run[0].1) as f64 * self.tick))
        })
    }

    /// The furthest that a time is from where `rate` puts it, in seconds.
    fn error(&self, rate: f64, ends_only: bool) -> f64 {
        self.steps(ends_only).map(|(frames, seconds)| (seconds - frames / rate).abs()).fold(0.0, f64::max)
    }

    fn keeps_to(&self, rate: f64) -> bool {
        self.error(rate, false) <= self.tick.max(1e-3).min(0.25 / rate)
    }
}

/// At a join, some sound of one part comes after the first pictures of the next. ffmpeg sees the clock go back, forward and
/// back again, and must mend all three steps or leave a hole. So this lowers its threshold if the first part is short.
pub fn allow_for_short_parts(probe: &mut Probe) -> Result<()> {
    if let Some(tick) = probe.time_base().filter(|_| probe.may_jump() && probe.streams.len() > 1) {
        let shortest = Scan::of(probe, tick.value(), Some(SAMPLE))?.shortest_jump;
        probe.least_jump = probe.least_jump.min((0.7 * shortest).max(0.5));
    }
    Ok(())
}

impl Cadence {
    /// `None` if the packets have no times. `guess` is ffmpeg's.
    pub fn measure(probe: &Probe, guess: Ratio) -> Result<Option<Self>> {
        let Some(tick) = probe.time_base().map(Ratio::value) else { return Ok(None) };
        let mut scan = Scan::of(probe, tick, Some(SAMPLE))?;
        if scan.runs.iter().all(Vec::is_empty) {
            return Ok(None);
        }
        let stated = || [guess].into_iter().chain(probe.average_rate());
        // An interlaced stream may have a packet for each field.
        let has_fields = ["tt", "bb", "tb", "bt"].iter().any(|order| probe.video["field_order"] == *order);
        let of_fields = stated().find(|rate| has_fields && scan.error(2.0 * rate.value(), true) < 0.5 / rate.value());
        let estimate = |rate: Ratio| {
            let seconds = number(&probe.video["duration"]).or(probe.stated_seconds())?;
            Some((seconds * rate.value()).round() as u64)
        };
        if let Some(rate) = of_fields {
            return Ok(Some(Self { rate, frames: estimate(rate), is_even: true, last_duration: None }));
        }
        if let Some(rate) = stated().find(|rate| scan.keeps_to(rate.value())) {
            return Ok(Some(Self {
                rate,
                frames: scan.count.or(estimate(rate)),
                is_even: true,
                last_duration: scan.last_duration,
            }));
        }
        if scan.count.is_none() {
            scan = Scan::of(probe, tick, None)?;
        }
        let (frames, seconds) = scan.steps(true).fold((0.0, 0.0), |sum, step| (sum.0 + step.0, sum.1 + step.1));
        let mut round_rates =
            stated().chain(COMMON_RATES.into_iter().filter_map(|(above, below)| Ratio::new(above, below)));
        let rate = round_rates
            .find(|rate| (seconds * rate.value() - frames).abs() < 0.5)
            .or_else(|| Ratio::near(frames / seconds));
        let rate = rate.unwrap_or(guess);
        Ok(Some(Self {
            rate,
            frames: scan.count,
            is_even: scan.keeps_to(rate.value()),
            last_duration: scan.last_duration,
        }))
    }
}
