//! How the two coders share an encode: which pictures get a turn on the GPU, and what is learnt from each.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use hevc_me_dsp::Sample;
use hevc_me_jobs::{Clock, lock};
use hevc_me_motion::Searcher;

use super::chain::{self, Chain, Machine};
use super::lead::Lead;
use super::{Coders, Rule, State, turns};
use crate::Coder;
use crate::lookahead::Analysed;
use crate::model::sequence::Sequence;
use crate::model::structure::{PicturePlan, Role};

/// Above this share of exactly copied blocks, pictures are taken to show a screen or a drawing. The CPU's coder makes
/// those smaller, and they take it little time.
const MOST_COPIED_SHARE: f32 = 0.7;
/// That share is averaged over about so many pictures.
const COPIED_PICTURES: f32 = 32.0;

/// What one encode has learnt.
pub(super) struct Experience {
    chain: Chain,
    lead: Lead,
    copied_share: Option<f32>,
    start: Instant,
    last_turn: Instant,
    /// How long a picture's coding keeps the search waiting, as last measured.
    picture_time: Duration,
}

pub(super) fn machine(Sequence { size, settings, .. }: &Sequence) -> Machine {
    let (columns, rows) = (size.ctu_columns() as f64, size.ctu_rows() as f64);
    Machine {
        threads: settings.threads as f64,
        ctus: columns * rows,
        diagonals: columns + 2.0 * (rows - 1.0),
        key_interval: settings.keyint.map_or(f64::INFINITY, f64::from),
    }
}

impl Experience {
    pub fn new(sequence: &Sequence) -> Self {
        let now = Instant::now();
        Self {
            chain: Chain::new(machine(sequence)),
            lead: Lead::new(sequence),
            copied_share: None,
            start: now,
            last_turn: now,
            picture_time: Duration::ZERO,
        }
    }

    fn shows_a_screen(&self) -> bool {
        self.copied_share.is_some_and(|share| share > MOST_COPIED_SHARE)
    }
}

/// The place on the GPU of a mini-GOP, or of its B pictures. It ends when it is dropped.
pub(crate) struct Turn<S: Sample> {
    coders: Arc<Coders<S>>,
    pictures: u64,
    /// The most pictures that can be in flight, if the base picture is among the pictures.
    whole_in_flight: Option<u64>,
    load: u64,
    start: Instant,
    pub device_time: Clock,
}

impl<S: Sample> Coders<S> {
    /// Learns what the workers together spent on a picture, and what they spend on any besides deciding it.
    pub fn record_cpu_time(&self, role: Role, coder: Coder, time: Duration, other_work: Duration) {
        if coder == Coder::Cpu
            && role.layer() == 0
            && (role == Role::Anchor || self.sequence.settings.keyint.is_some_and(|keyint| keyint <= 16))
        {
            lock(&self.state).experience.chain.record_base_time(time.as_secs_f64());
        }
        if !role.is_intra() {
            let for_a_worker = (time + other_work) / self.sequence.settings.threads as u32;
            lock(&self.station.turns).record_cpu_time(for_a_worker, coder == Coder::Cpu && role.layer() > 0);
        }
    }

    /// Learns what the device spent on searching a picture.
    pub fn record_search_time(&self, time: Duration) {
        lock(&self.state).experience.chain.record_search_time(time.as_secs_f64());
    }

    /// Learns that the caller will wait for the frames sent so far.
    pub fn record_flush(&self, frames_sent: u64) {
        lock(&self.state).experience.lead.record_flush(frames_sent);
    }

    /// Whether the GPU takes this mini-GOP whole. `first` is its first coding index, and `in_flight` the planner's limit.
    pub fn ask_for_whole_turn(
        self: &Arc<Self>,
        searcher: &Searcher,
        (group, first): (&[Analysed<S>], u64),
        in_flight: u64,
        other_work: Duration,
    ) -> Option<Arc<Turn<S>>> {
        let (has_gpu, pictures) = (self.has_gpu(), group.len() as u64);
        let state = &mut *lock(&self.state);
        let (others, experience) = (self.others_backlog(state), &mut state.experience);
        for picture in group.iter().filter(|picture| matches!(self.rule, Rule::Timed) && !picture.role.is_intra()) {
            let share = picture.forecast.copied_share();
            experience.copied_share =
                Some(experience.copied_share.map_or(share, |mean| mean + (share - mean) / COPIED_PICTURES));
        }
        let in_flight = in_flight.min(experience.lead.most(first + pictures));
        let request = chain::Request {
            pictures,
            in_flight: in_flight + others,
            remaining: self.remaining(first, others),
            other_work: other_work.as_secs_f64(),
            own_pace: lock(&self.station.turns).own_pace(),
            has_one_queue: !state.runs_side_by_side,
            now: experience.start.elapsed().as_secs_f64(),
        };
        let is_taken =
            has_gpu && (self.needs_gpu() || (!experience.shows_a_screen() && experience.chain.takes(request)));
        is_taken.then(|| self.begin_turn(state, searcher, pictures, Some(in_flight)))
    }

    /// Whether a picture of a mini-GOP that has a whole turn goes to the GPU.
    pub fn is_for_gpu(&self, &PicturePlan { coding_index, role, .. }: &PicturePlan) -> bool {
        match &self.rule {
            Rule::Replayed(log) => {
                log.lines().get(coding_index as usize).is_some_and(|&(_, coder)| coder == Coder::Gpu)
            }
            Rule::Timed if role.is_intra() => !lock(&self.state).experience.chain.leaves_intra_to_cpu(coding_index),
            _ => true,
        }
    }

    /// Whether the B pictures up to this coding index should go to the CPU without asking for a turn.
    pub fn passes_over(&self, last: u64) -> bool {
        let settings = &self.sequence.settings;
        // Closing the device takes a tenth of a second, which the CPU can spend on the last pictures.
        let ending = |frames: u64| frames - (3 * settings.threads as u64).min(frames / 8)..frames;
        let is_ending =
            self.pool.is_none() && settings.frame_count.is_some_and(|frames| ending(frames).contains(&last));
        is_ending || lock(&self.state).experience.shows_a_screen()
    }

    /// Whether the GPU takes the B pictures with these coding indices.
    pub fn ask_for_turn(
        self: &Arc<Self>,
        searcher: &Searcher,
        indices: Range<u64>,
        in_flight: u64,
    ) -> Option<Arc<Turn<S>>> {
        let (has_gpu, pictures) = (self.has_gpu() && self.has_time_to_code(), indices.end - indices.start);
        let state = &mut *lock(&self.state);
        let others = self.others_backlog(state);
        let request = turns::Request {
            pictures,
            in_flight: in_flight.min(state.experience.lead.most(indices.end)) + others,
            remaining: self.remaining(indices.end, others),
            idle_time: state.experience.last_turn.elapsed(),
        };
        let turns = lock(&self.station.turns);
        let (is_taken, is_idle) = (has_gpu && turns.is_worthwhile(request), turns.is_idle());
        drop(turns);
        if is_idle && !is_taken {
            searcher.set_device_coding(None);
        }
        is_taken.then(|| self.begin_turn(state, searcher, pictures, None))
    }

    /// A device that runs one launch at a time would code B pictures at the expense of the search for the CPU's.
    fn has_time_to_code(&self) -> bool {
        let state = lock(&self.state);
        let search_time = state.experience.chain.search_time();
        self.needs_gpu() || state.runs_side_by_side || lock(&self.station.turns).outlasts_search(search_time)
    }

    /// While this encode waits for the GPU, the CPU has the pictures of the others at its station too.
    fn others_backlog(&self, state: &State<S>) -> u64 {
        self.station.backlog.load(Relaxed).saturating_sub(state.backlog)
    }

    /// The pictures from a coding index on, with those of the others.
    fn remaining(&self, coding_index: u64, others: u64) -> Option<u64> {
        Some(self.sequence.settings.frame_count?.checked_sub(coding_index)?.saturating_add(others))
    }

    fn begin_turn(
        self: &Arc<Self>,
        state: &mut State<S>,
        searcher: &Searcher,
        pictures: u64,
        whole_in_flight: Option<u64>,
    ) -> Arc<Turn<S>> {
        searcher.set_device_coding(Some(state.experience.picture_time));
        state.load += pictures;
        let load = lock(&self.station.turns).begin(pictures);
        Arc::new(Turn {
            coders: Arc::clone(self),
            pictures,
            whole_in_flight,
            load,
            start: Instant::now(),
            device_time: Clock::default(),
        })
    }
}

impl<S: Sample> Drop for Turn<S> {
    fn drop(&mut self) {
        let (state, wait) = (&mut *lock(&self.coders.state), self.start.elapsed());
        let (pictures, experience) = (self.pictures.min(state.load), &mut state.experience);
        state.load -= pictures;
        // The wait of a whole mini-GOP says little of what B pictures alone would take.
        lock(&self.coders.station.turns).end(pictures, self.load, self.whole_in_flight.is_none().then_some(wait));
        if let Some(in_flight) = self.whole_in_flight {
            let now = experience.start.elapsed().as_secs_f64();
            experience.chain.record_return(self.pictures, wait.as_secs_f64(), in_flight, now);
        }
        // CUDA runs the search beside the coder, so the search's own times already show what the coder costs it.
        if !state.runs_side_by_side {
            experience.picture_time = self.device_time.total() / self.pictures as u32;
        }
        experience.last_turn = Instant::now();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Settings, Tune};

    /// Whether the GPU is tried at 1080p, where a base picture takes one core 114 ms.
    fn is_tried(tune: Tune, threads: usize) -> bool {
        let settings = Settings::builder(1920, 1080).tune(tune).bframes(0).threads(threads).build().unwrap();
        let Experience { mut chain, lead, .. } = Experience::new(&Sequence::new(settings).unwrap());
        chain.record_base_time(0.114);
        let in_flight = lead.most(1).min(455);
        chain.takes(chain::Request { pictures: 1, in_flight, ..Default::default() })
    }

    #[test]
    fn with_zero_latency_the_gpu_is_tried_only_beside_very_few_cores() {
        assert_eq!([1, 2, 4, 16].map(|threads| is_tried(Tune::ZeroLatency, threads)), [true, true, false, false]);
        assert!(is_tried(Tune::Psnr, 4));
    }
}
