//! Which trials are worth their time.
//!
//! Each trial has a log-linear estimate of the bits that it saves for the time it takes, from what is known of the
//! square by then. A preset is mostly one number: the least return that it accepts.

use super::weights::WEIGHTS;

/// A trial that may be left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trial {
    /// Coding the square as one unit at all.
    Whole,
    /// Anything beyond the best skip, splitting included.
    BeyondSkip,
    /// Searching for the square's own motion, or fitting its hint to the reconstruction.
    OwnMotion,
    TwoParts,
    TransformSplit,
    Intra,
    /// Four quarters, or for an 8x8 intra unit four 4x4 blocks.
    Split,
}

pub(super) const TRIALS: usize = 7;

/// The situation that the coder is in. Each has other clues to go on, and so its own weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Footing {
    IntraPicture,
    OwnSearch,
    Hinted,
}

/// One thing that is known of a square. Costs enter as logarithms of bits.
#[derive(Clone, Copy)]
pub(super) enum Clue {
    Is64,
    Is32,
    Is16,
    Is8,
    IsBasePicture,
    IsLeafPicture,
    SmallerNeighbours,
    LargerNeighbours,
    SkippedNeighbours,
    IntraNeighbours,
    /// The enclosing square's best unit: whether there is one, its cost, and whether it is a skip.
    HasParent,
    ParentCost,
    ParentIsSkipped,
    /// The best unit so far: its cost, how far that is below 128 bits, its kind, and what it saves over the best skip.
    Cost,
    Cheapness,
    IsSkipped,
    IsIntra,
    HasLevels,
    Saving,
    /// How much more of the skip's error lies in its worst quarter than in the mean quarter.
    Imbalance,
    /// How far the best skip's vector is from the scout's, or from the hint's.
    Disagreement,
    /// What the square's own motion saves over merging, in SATD.
    MotionSaving,
    /// Whether the square's own motion has been left unsought.
    IsUnsearched,
    /// How far the best cost is above the hint's or the lookahead's.
    Excess,
    /// How far the best unit's SATD cost is above the hinted intra cost.
    IntraSaving,
    /// The hint's cost or the lookahead's, what splitting would save or lose by the hints, and the proposed tree's verdict.
    HintedCost,
    HintedSaving,
    HintedLoss,
    HintedSplit,
    /// The intra estimate over the inter estimate, from the hint or from the lookahead.
    IntraRatio,
}

pub(super) const CLUES: usize = 30;

/// log2(1 + x) for x of 0 or more, piecewise linear, so that it is cheap and the same on every machine.
#[inline]
pub(super) fn log(x: f32) -> f32 {
    ((1.0 + x.max(0.0)).to_bits() - 1.0_f32.to_bits()) as f32 / (1 << 23) as f32
}

/// What is known of one square.
#[derive(Clone)]
pub(super) struct Evidence {
    pub footing: Footing,
    pub clues: [f32; CLUES],
}

impl Evidence {
    pub fn new(footing: Footing) -> Self {
        Self { footing, clues: [0.0; CLUES] }
    }

    #[inline]
    pub fn note(&mut self, clue: Clue, value: impl Into<f32>) {
        self.clues[clue as usize] = value.into();
    }

    /// log2 of the bits that a trial is expected to save in a microsecond.
    #[inline]
    pub fn prospect(&self, trial: Trial) -> f32 {
        let weights = &WEIGHTS[self.footing as usize][trial as usize];
        // Separate sums let the products run side by side.
        let mut sums = [0.0; 5];
        for (weights, clues) in weights.as_chunks::<5>().0.iter().zip(self.clues.as_chunks::<5>().0) {
            (0..5).for_each(|lane| sums[lane] += weights[lane] * clues[lane]);
        }
        sums.iter().sum()
    }
}
