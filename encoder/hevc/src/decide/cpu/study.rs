//! Measures what trials are worth, for the fitter of their weights.
//!
//! A sampled square is decided as usual, and again with one answer about a trial reversed. The differences in cost and
//! in time include all that follows from that answer within the square, such as a split that it makes needless.

use std::sync::Mutex;
use std::time::Instant;

use arrayvec::ArrayVec;
use hevc_me_dsp::Sample;

use super::CtuCoder;
use super::clues::Parent;
use super::prospects::{CLUES, Evidence, Footing, Trial, Weights};
use super::search::Leads;
use crate::model::geometry::{CTU_LOG2, Square};

/// One square in this many is sampled, from 64x64 down.
const SPACINGS: [u64; 4] = [2, 5, 12, 24];
/// A square that takes longer than this has been interrupted.
const LONGEST_MICROSECONDS: f32 = 2000.0;

/// What making one trial did, against leaving it out.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The coder's situation.
    pub footing: Footing,
    /// The trial.
    pub trial: Trial,
    /// What was known before it, in the order of `Clue::ALL`.
    pub clues: [f32; CLUES],
    /// The bits saved, distortion included.
    pub bits: f32,
    /// The time taken, which is negative if the trial spared more.
    pub microseconds: f32,
    /// log2 of the bits that a microsecond was worth in that picture.
    pub least_return: f32,
    /// How many squares this one stands for.
    pub squares: f32,
}

/// Weights for an encode to use in place of the built-in ones, and what it finds.
#[derive(Debug)]
pub struct Study {
    pub(super) weights: Weights,
    seed: Option<u64>,
    outcomes: Mutex<Vec<Outcome>>,
}

impl Study {
    /// The `seed` chooses the squares to sample. With none, the encode only uses the weights.
    pub fn new(weights: Weights, seed: Option<u64>) -> Self {
        Self { weights, seed, outcomes: Mutex::default() }
    }

    /// Takes what has been found so far.
    pub fn take_outcomes(&self) -> Vec<Outcome> {
        std::mem::take(&mut self.outcomes.lock().expect("no thread panics while it adds outcomes"))
    }

    pub(super) fn samples(&self, picture: u64, square: Square) -> bool {
        let mix = |hash: u64, word: u64| (hash ^ hash >> 29 ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = |seed| [picture, square.x as u64, square.y as u64, square.log2.into()].into_iter().fold(seed, mix);
        self.seed.is_some_and(|seed| (hash(seed) >> 32).is_multiple_of(spacing(square)))
    }
}

fn spacing(square: Square) -> u64 {
    SPACINGS[(CTU_LOG2 - square.log2) as usize]
}

/// One run over a sampled square.
pub(super) struct Experiment {
    /// Of its side, which tells it from the squares within it.
    log2: u32,
    reversed: Option<Trial>,
    /// The trials considered, and whether each was made.
    answers: ArrayVec<(Trial, Evidence, bool), { Trial::ALL.len() }>,
}

impl Experiment {
    /// Whether to make a trial, given the `usual` answer.
    #[cold]
    pub fn answer(&mut self, evidence: &Evidence, trial: Trial, usual: bool) -> bool {
        if evidence.log2 != self.log2 {
            return usual;
        }
        self.answers.push((trial, evidence.clone(), usual));
        usual != (self.reversed == Some(trial))
    }
}

impl<S: Sample> CtuCoder<'_, S> {
    /// Decides a square once for each trial that it considers, and last as usual. Returns that cost.
    #[cold]
    pub(super) fn study_square(&mut self, study: &Study, square: Square, leads: Leads, parent: Parent) -> f32 {
        let (mark, least_return) = (self.scratch.decided.units.len(), self.least_return);
        let mut run = |reversed| {
            self.scratch.decided.units.truncate(mark);
            self.scratch.predictions.forget();
            self.experiment = Some(Box::new(Experiment { log2: square.log2, reversed, answers: ArrayVec::new() }));
            let start = Instant::now();
            let cost = self.decide_square(square, leads, parent);
            (cost, 1e6 * start.elapsed().as_secs_f32(), self.experiment.take())
        };
        // The first run also warms the processor's caches for the timed ones.
        let answers = run(None).2.into_iter().flat_map(|experiment| experiment.answers);
        let reversals: Vec<_> = answers.map(|answer| (run(Some(answer.0)), answer)).collect();
        let (usual_cost, usual_time, _) = run(None);
        let timed = reversals.into_iter().filter(|((_, time, _), _)| time.max(usual_time) < LONGEST_MICROSECONDS);
        let outcomes = timed.map(|((cost, time, _), (trial, evidence, is_usual))| {
            let sign = if is_usual { 1.0 } else { -1.0 };
            Outcome {
                footing: evidence.footing,
                trial,
                clues: evidence.clues,
                bits: sign * (cost - usual_cost),
                microseconds: sign * (usual_time - time),
                least_return,
                squares: spacing(square) as f32,
            }
        });
        study.outcomes.lock().expect("no thread panics while it adds outcomes").extend(outcomes);
        usual_cost
    }
}
