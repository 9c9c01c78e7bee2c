//! Steers the base QP by the sizes of coded pictures, to meet a bit rate or to keep to a buffer or a level.
//!
//! Sizes come back at a delay that depends on the settings, the picture's place and who coded earlier ones, not on timing.
//! Each picture also gets a size limit, and is coded again if it passes it. The limits of all pictures
//! in flight fit a buffer together, so a wrong prediction costs time and never an underflow.

use std::collections::VecDeque;

use super::Estimate;
use super::allowance::{Allowance, HIGHEST_QP};
use super::average::Average;
use super::buffer::{Buffer, Inflow};
use super::model::{Forecast, Model};
use super::pace::Pace;
use crate::Coder;
use crate::api::settings::{MeasuredFrame, RateControl, Tune};
use crate::model::cue::Cue;
use crate::model::sequence::Sequence;

/// The most pictures in flight with the CPU's coder, and the fewest near the start and at the end.
const LONGEST_DELAY: u64 = 40;
const OPENING_DELAY: u64 = 6;
const CLOSING_DELAY: u64 = 2;
/// The GPU's coder needs hundreds. A bit rate bears one for so many frames to the nearer end of the clip.
const FRAMES_PER_DELAY: u64 = 6;
/// So does a buffer that is far from its limit: the latest pictures need at most this share of its rate, and it is sure to
/// hold so many times the next one.
const LOOSE_SHARE: f64 = 0.4;
const LOOSE_ROOM: f64 = 3.0;
/// It then bears so many pictures in flight for each that the model has learnt from.
const DELAY_PER_REPORT: u64 = 4;
/// Sizes that come so late are of other scenes. For each picture of extra delay, the model remembers longer by this share.
const MEMORY_PER_DELAY: f64 = 0.2;
/// A picture's limit is at least this many times its expected size.
const MARGIN: f64 = 1.4;
/// With a longer delay the prediction is of other scenes. So it is this many times, up to a share of the buffer.
const LATE_MARGIN: f64 = 6.0;
const LATE_SHARE: f64 = 0.25;
/// The share of the buffer that the pictures in flight divide among them as a further margin.
const SHARED_MARGIN: f64 = 0.15;
/// Left for what a container or the end of the stream adds to a picture.
const FRAMING_BITS: f64 = 64.0;

/// A picture whose size has not come back.
struct InFlight {
    forecast: Forecast,
    qp: f32,
    limit: f64,
    /// What its bits count for in the average: less than 1 once the rate has fallen.
    weight: f64,
}

pub(super) struct Governor {
    model: Model,
    average: Option<Average>,
    /// The decoder's buffer, after the pictures whose sizes have come back.
    buffer: Option<Buffer>,
    /// With a buffer: what enters it before each picture in flight, and then before each upcoming one.
    inflows: Vec<Inflow>,
    /// The time before the decoding of each picture after those, which frames shown earlier have decided.
    decoding_intervals: VecDeque<f64>,
    fps: f64,
    /// The level's limit on the bits of the first picture and of any other, if the stream is to keep to it.
    largest_pictures: [f64; 2],
    has_whole_qps: bool,
    longest_delay: u64,
    planned: u64,
    in_flight: VecDeque<InFlight>,
    /// The rest of the mini-GOP.
    upcoming: Vec<Forecast>,
}

impl Governor {
    /// `None` if the settings need no feedback.
    pub fn new(sequence: &Sequence) -> Option<Self> {
        let (settings, model) = (&sequence.settings, Model::new(sequence));
        let average = match settings.rate_control {
            RateControl::Bitrate(rate) => Some(Average::new(rate, settings)),
            _ => None,
        };
        let buffer = settings.vbv.map(|vbv| Buffer::new(vbv, settings.fps()));
        // Each picture in flight reserves part of the buffer, so a small buffer allows few of them.
        // A picture rarely takes more than half a bit a sample.
        let large_picture = (sequence.size.width * sequence.size.height / 2) as f64;
        let affordable = buffer.map_or(f64::MAX, |buffer| buffer.size / (3.0 * buffer.refill).min(large_picture));
        let longest_delay =
            if settings.tune == Tune::ZeroLatency { 1 } else { (affordable as u64).clamp(1, LONGEST_DELAY) };
        let (in_flight, upcoming) = Default::default();
        let keeps_level = settings.level.is_some() || buffer.is_some();
        let largest_bytes = if keeps_level { sequence.level.largest_pictures(settings) } else { [f64::INFINITY; 2] };
        (average.is_some() || keeps_level).then_some(Self {
            model,
            average,
            buffer,
            inflows: Vec::new(),
            decoding_intervals: vec![1.0; sequence.structure.reordering() as usize].into(),
            fps: settings.fps(),
            largest_pictures: largest_bytes.map(|bytes| 8.0 * bytes),
            has_whole_qps: !sequence.varies_qp,
            longest_delay,
            planned: 0,
            in_flight,
            upcoming,
        })
    }

    /// How many pictures may be in flight once the next is. A bit rate needs sizes back sooner at both ends of a clip.
    pub fn delay(&self, coder: Coder) -> u64 {
        let stretched =
            if coder == Coder::Gpu && self.longest_delay > 1 { self.delay_that_the_buffer_bears() } else { 0 };
        let Some(average) = &self.average else { return self.longest_delay.max(stretched) };
        let left = average.frames_after(self.planned);
        let opening = if self.planned < 2 { 1 } else { OPENING_DELAY + self.planned / 3 };
        let usual = self.longest_delay.min(opening).min(left.map_or(u64::MAX, |left| CLOSING_DELAY + left / 3));
        // A clip of unknown length may end at any time, and a second pass loses quality by late sizes.
        let left = left.filter(|_| self.model.first_pass.frames.is_empty());
        usual.max(left.map_or(0, |left| left.min(self.planned) / FRAMES_PER_DELAY).min(stretched))
    }

    /// Zero if the buffer may shape the coming pictures, since late sizes would then cost quality.
    fn delay_that_the_buffer_bears(&self) -> u64 {
        let Some(buffer) = self.buffer else { return u64::MAX };
        let Some(latest) = self.in_flight.back() else { return 0 };
        let recent = self.expected_in_flight().rev().take(LONGEST_DELAY as usize);
        let coming = self.upcoming.iter().map(|&picture| self.model.bits(picture, latest.qp));
        let (bits, count) =
            recent.chain(coming.clone()).fold((0.0, 0.0), |(sum, count), bits| (sum + bits, count + 1.0));
        let certain = self.after_limits(buffer);
        let has_room = coming.take(1).all(|next| LOOSE_ROOM * next <= certain.fullness + certain.refill);
        let reported = self.planned - self.in_flight.len() as u64;
        if bits <= LOOSE_SHARE * count * certain.refill && has_room { DELAY_PER_REPORT * reported } else { 0 }
    }

    /// Takes the frames of the next mini-GOP in display order, each with the time whose bits it earns.
    pub fn follow(&mut self, frames: &[(&Cue, f64)], pace: &Pace) {
        for (cue, vbv) in frames.iter().filter_map(|(cue, _)| Some((cue, cue.vbv?))) {
            self.decoding_intervals.push_back(cue.interval);
            let is_first = self.planned == 0 && self.inflows.is_empty();
            let interval = self.decoding_intervals.pop_front().filter(|_| !is_first).unwrap_or(0.0);
            self.inflows.push(Inflow::new(vbv, self.fps, interval, self.fps / pace.fps()));
        }
        if let Some(average) = &mut self.average {
            let weight = average.follow(frames, pace.coming());
            self.in_flight.iter_mut().for_each(|picture| picture.weight *= weight);
        }
    }

    /// Takes in the next mini-GOP, and returns its QP if that follows a bit rate.
    pub fn preview<'a>(&mut self, group: impl Iterator<Item = Estimate<'a>>) -> Option<f32> {
        self.upcoming = group.map(|estimate| self.model.forecast(&estimate)).collect();
        self.model.first_pass.pass(self.upcoming.len());
        let in_flight = self.owed_in_flight();
        let was_inter = self.in_flight.back().is_some_and(|picture| !picture.forecast.is_intra());
        if was_inter && self.upcoming.len() == 1 && self.upcoming[0].is_intra() && self.extra_delay() == 0.0 {
            self.model.doubt();
        }
        Some(self.average.as_mut()?.choose(&self.model, &self.upcoming, in_flight))
    }

    /// Plans the next picture of the mini-GOP, at the `wanted` QP or as near above it as the buffer allows.
    pub fn plan(&mut self, wanted: f32, is_base: bool) -> Allowance {
        let in_flight = self.owed_in_flight();
        let wanted = self
            .average
            .as_ref()
            .map_or(wanted, |average| average.revise(&self.model, &self.upcoming, in_flight, wanted));
        let (qp, mut limit) = self.buffer.map_or((wanted, f64::INFINITY), |buffer| self.fit(buffer, wanted, is_base));
        let forecast = self.upcoming.remove(0);
        limit = limit.min(self.largest_pictures[usize::from(self.planned > 0)]);
        let mut least = 0.0_f64;
        if let Some(average) = &self.average {
            let bits = self.model.bits(forecast, qp).min(limit);
            let rest = average.foreseen(&self.model, &self.upcoming, qp);
            let bounds = average.bounds(forecast, bits, is_base, in_flight, rest);
            (least, limit) = (bounds[0], limit.min(bounds[1]));
        }
        self.in_flight.push_back(InFlight { forecast, qp, limit, weight: 1.0 });
        self.planned += 1;
        let [least, limit] = [least.min(0.9 * limit), limit - FRAMING_BITS].map(|bits| (bits / 8.0) as usize);
        Allowance::between(qp, least, limit, self.has_whole_qps)
    }

    /// The oldest picture in flight came back, with the base QP of its last attempt.
    pub fn record(&mut self, MeasuredFrame { bytes, base_qp }: MeasuredFrame) {
        let picture = self.in_flight.pop_front().expect("the picture was planned");
        self.model.learn(picture.forecast, base_qp, bytes, 1.0 + MEMORY_PER_DELAY * self.extra_delay());
        self.buffer = self.buffer.map(|buffer| buffer.after((self.inflows.remove(0), 8.0 * bytes as f64)));
        if let Some(average) = &mut self.average {
            average.record(picture.weight * 8.0 * bytes as f64);
        }
    }

    /// The pictures that are in flight only for the GPU's sake.
    fn extra_delay(&self) -> f64 {
        self.in_flight.len().saturating_sub(LONGEST_DELAY as usize) as f64
    }

    fn expected_in_flight(&self) -> impl DoubleEndedIterator<Item = f64> {
        self.in_flight.iter().map(|picture| self.model.bits(picture.forecast, picture.qp).min(picture.limit))
    }

    /// What those are expected to take from the average.
    fn owed_in_flight(&self) -> f64 {
        self.expected_in_flight().zip(&self.in_flight).map(|(bits, picture)| picture.weight * bits).sum()
    }

    /// The buffer if every picture in flight takes all that it may.
    fn after_limits(&self, buffer: Buffer) -> Buffer {
        let limits = self.in_flight.iter().map(|picture| picture.limit);
        self.inflows.iter().copied().zip(limits).fold(buffer, Buffer::after)
    }

    /// The next picture's QP and its limit in bits.
    fn fit(&self, buffer: Buffer, wanted: f32, is_base: bool) -> (f32, f64) {
        let (earlier, coming) = self.inflows.split_at(self.in_flight.len());
        let expected = earlier.iter().copied().zip(self.expected_in_flight()).fold(buffer, Buffer::after);
        let buffer = self.after_limits(buffer).filled(coming[0]);
        let certain = buffer.fullness;
        let next = self.upcoming[0];
        let fits = |qp| {
            let sizes = self.upcoming.iter().map(|&picture| self.model.bits(picture, qp));
            self.model.bits(next, qp) * MARGIN.sqrt() <= certain && expected.sustains(coming, sizes, next.is_intra())
        };
        let qp = if fits(wanted) { wanted } else { lowest_qp(fits) };
        let bits = self.model.bits(next, qp);
        let is_late = self.in_flight.len() as u64 >= self.longest_delay;
        let limits = [
            MARGIN * bits + SHARED_MARGIN * buffer.size / self.longest_delay as f64,
            // Bits that a full buffer would turn away can be spent at no cost to later pictures.
            certain + buffer.refill - buffer.size,
            if is_base { (bits + certain) / 2.0 } else { 0.0 },
            if is_late { (LATE_MARGIN * bits).min(LATE_SHARE * certain) } else { 0.0 },
        ];
        (qp, limits.into_iter().fold(0.0, f64::max).min(certain))
    }
}

/// The lowest base QP from which on `fits` holds, or the highest if it never does.
pub(super) fn lowest_qp(fits: impl Fn(f32) -> bool) -> f32 {
    let (mut low, mut high) = (0.0, HIGHEST_QP);
    while high - low > 0.01 {
        let middle = (low + high) / 2.0;
        if fits(middle) { high = middle } else { low = middle }
    }
    high
}

#[cfg(test)]
mod tests {
    use hevc_me_dsp::{Simd, View};
    use hevc_me_motion::SearchPicture;

    use super::*;
    use crate::model::structure::Role;
    use crate::{Settings, SettingsBuilder};

    /// For the CPU's coder and the GPU's.
    fn delays(settings: SettingsBuilder, planned: u64) -> [u64; 2] {
        let governor = Governor::new(&Sequence::new(settings.build().unwrap()).unwrap()).unwrap();
        let governor = Governor { planned, ..governor };
        [Coder::Cpu, Coder::Gpu].map(|coder| governor.delay(coder))
    }

    #[test]
    fn the_gpu_gets_a_long_delay_for_a_bit_rate_only_in_one_pass_and_far_from_both_ends() {
        let open = || Settings::builder(64, 64).rate_control(RateControl::Bitrate(100));
        let known = || open().frame_count(6000);
        assert_eq!([30, 1200, 5400, 5997].map(|at| delays(known(), at)), [[16, 16], [40, 200], [40, 100], [3, 3]]);
        let first_pass = vec![MeasuredFrame { bytes: 500, base_qp: 30.0 }; 6000];
        let others = [open(), known().first_pass(first_pass)];
        assert_eq!(others.map(|settings| delays(settings, 3000)), [[40, 40]; 2]);
        assert_eq!(delays(known().tune(Tune::ZeroLatency), 3000), [1, 1]);
    }

    /// Plans 2,000 pictures of 200 kb/s for the GPU, under a buffer of one second. From the 1,000th, each takes all that it
    /// may, and the buffer must not run dry. Returns the most that were in flight.
    fn longest_flight(max_rate: u32) -> usize {
        let settings = Settings::builder(256, 256).vbv(max_rate, max_rate).build().unwrap();
        let (mut governor, pace) =
            (Governor::new(&Sequence::new(settings.clone()).unwrap()).unwrap(), Pace::new(&settings));
        let Settings { rate_control, vbv, .. } = settings;
        let cue =
            Cue { is_entry_point: false, starts_mini_gop: false, headers: [].into(), interval: 1.0, rate_control, vbv };
        let pyramid = &SearchPicture::new(Simd::Best, View::new(&[0_u8; 256 * 256], 256, 256, 256));
        let (size, mut sizes, mut longest) = (1000.0 * f64::from(max_rate), VecDeque::new(), 0);
        let mut fullness = 0.9 * size;
        for number in 0..2000 {
            let is_base = number % 8 == 0;
            let role = if is_base { Role::Anchor } else { Role::Between { layer: 1, is_reference: false } };
            governor.follow(&[(&cue, 1.0)], &pace);
            governor.preview([Estimate { number, role, pyramid, cost: 100_000, qp_offset: 0.0 }].into_iter());
            while sizes.len() as u64 >= governor.delay(Coder::Gpu).min(455) {
                governor.record(sizes.pop_front().unwrap());
            }
            let Allowance { base_qp, limit, .. } = governor.plan(30.0, is_base);
            let bytes = if number < 1000 { limit.unwrap().min(1000) } else { limit.unwrap() };
            assert!(8.0 * bytes as f64 <= fullness, "picture {number}");
            fullness = (fullness - 8.0 * bytes as f64 + size / 25.0).min(size);
            sizes.push_back(MeasuredFrame { bytes, base_qp });
            longest = longest.max(sizes.len());
        }
        longest
    }

    #[test]
    fn only_a_loose_buffer_bears_a_long_delay_and_it_holds_if_every_picture_reaches_its_limit() {
        assert_eq!([250, 2000].map(longest_flight), [8, 455]);
    }
}
