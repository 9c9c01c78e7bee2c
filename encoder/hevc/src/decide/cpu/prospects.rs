//! Which trials are worth their time.
//!
//! Each trial has a log-linear estimate of the bits that it saves for the time it takes, from what is known of the
//! square by then. A preset is mostly one number: the least return that it accepts.

/// Defines an enum whose values can be listed.
macro_rules! listed {
    ($(#[$doc:meta])* $name:ident { $($(#[$value_doc:meta])* $value:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$value_doc])* $value,)* }

        impl $name {
            /// Every value, in order.
            pub const ALL: &[Self] = &[$(Self::$value),*];
        }
    };
}

listed! {
    /// A trial that may be left out.
    Trial {
        /// Coding the square as one unit at all.
        Whole,
        /// Anything beyond the best skip, splitting included.
        BeyondSkip,
        /// Searching for the square's own motion, or fitting its hint to the reconstruction.
        OwnMotion,
        /// Two prediction blocks.
        TwoParts,
        /// Smaller transform blocks in an inter unit.
        TransformSplit,
        /// An intra unit in an inter picture.
        Intra,
        /// Four quarters, or for an 8x8 intra unit four 4x4 blocks.
        Split,
    }
}

listed! {
    /// The situation that the coder is in. Each has other clues to go on, and so its own weights.
    Footing {
        /// An intra picture.
        IntraPicture,
        /// An inter picture with no hints.
        OwnSearch,
        /// An inter picture with the motion search's hints.
        Hinted,
    }
}

listed! {
    /// One thing that is known of a square. Costs enter as logarithms of bits.
    Clue {
        /// Always 1.
        Constant,
        /// The square is 64x64.
        Is64,
        /// It is 32x32.
        Is32,
        /// It is 8x8.
        Is8,
        /// The picture ends a mini-GOP.
        IsBasePicture,
        /// Nothing refers to the picture.
        IsLeafPicture,
        /// How much smaller the units to the left and above are.
        SmallerNeighbours,
        /// How many of those two are larger.
        LargerNeighbours,
        /// How many are skipped.
        SkippedNeighbours,
        /// How many are intra.
        IntraNeighbours,
        /// The enclosing square has been tried as one unit.
        HasParent,
        /// The cost of that unit.
        ParentCost,
        /// It is a skip.
        ParentIsSkipped,
        /// What the enclosing square's own motion saved over merging.
        ParentMotionSaving,
        /// The cost of the best unit so far.
        Cost,
        /// How far that is below 128 bits.
        Cheapness,
        /// The best unit is a skip.
        IsSkipped,
        /// It is intra.
        IsIntra,
        /// It has levels.
        HasLevels,
        /// What it saves over the best skip.
        Saving,
        /// How much more of the skip's error lies in its worst quarter than in the mean quarter.
        Imbalance,
        /// How much worse the second merge candidate is than the first.
        MergeGap,
        /// How far the best skip's vector is from the scout's, or from the hint's.
        Disagreement,
        /// What the square's own motion saves over merging, in SATD.
        MotionSaving,
        /// The square's own motion has been left unsought.
        IsUnsearched,
        /// How far the best cost is above the hint's or the lookahead's.
        Excess,
        /// The hint's cost or the lookahead's.
        HintedCost,
        /// What splitting would save by the hints. With none, how far the scout's vectors in the square differ.
        SplitPromise,
        /// The hints propose a split.
        HintedSplit,
        /// The intra estimate over the inter estimate, from the hint or from the lookahead.
        IntraRatio,
        /// The source's fine texture, priced as an error.
        Roughness,
        /// How many frames away the nearest past reference is.
        Distance,
    }
}

/// How many clues there are.
pub const CLUES: usize = Clue::ALL.len();

/// One trial's weights in hundredths. A clue that is not named has none.
pub type Estimator<'a> = (Footing, Trial, &'a [(Clue, i16)]);

/// The weight of each clue, for each trial on each footing.
#[derive(Clone, Debug)]
pub struct Weights([[[f32; CLUES]; Trial::ALL.len()]; Footing::ALL.len()]);

impl Weights {
    /// Spreads named weights over the table.
    pub const fn new(mut estimators: &[Estimator]) -> Self {
        let mut table = [[[0.0; _]; _]; _];
        while let [(footing, trial, terms), others @ ..] = estimators {
            let mut terms = *terms;
            while let [(clue, hundredths), rest @ ..] = terms {
                table[*footing as usize][*trial as usize][*clue as usize] = *hundredths as f32 / 100.0;
                terms = rest;
            }
            estimators = others;
        }
        Self(table)
    }

    /// log2 of the bits that a trial is expected to save in a microsecond.
    #[inline]
    pub(super) fn prospect(&self, evidence: &Evidence, trial: Trial) -> f32 {
        const LANES: usize = 8;
        const { assert!(CLUES.is_multiple_of(LANES)) };
        let weights = &self.0[evidence.footing as usize][trial as usize];
        // Separate sums let the products run side by side.
        let mut sums = [0.0; LANES];
        for (weights, clues) in weights.as_chunks::<LANES>().0.iter().zip(evidence.clues.as_chunks::<LANES>().0) {
            (0..LANES).for_each(|lane| sums[lane] += weights[lane] * clues[lane]);
        }
        sums.iter().sum()
    }
}

/// log2(1 + x) for x of 0 or more, piecewise linear, so that it is cheap and the same on every machine.
#[inline]
pub(super) fn log(x: f32) -> f32 {
    ((1.0 + x.max(0.0)).to_bits() - 1.0_f32.to_bits()) as f32 / (1 << 23) as f32
}

/// What is known of one square.
#[derive(Clone)]
pub(super) struct Evidence {
    pub footing: Footing,
    /// Of the square's side.
    pub log2: u32,
    pub clues: [f32; CLUES],
}

impl Evidence {
    pub fn new(footing: Footing, log2: u32) -> Self {
        let mut evidence = Self { footing, log2, clues: [0.0; CLUES] };
        evidence.note(Clue::Constant, true);
        for (clue, size) in [(Clue::Is64, 6), (Clue::Is32, 5), (Clue::Is8, 3)] {
            evidence.note(clue, log2 == size);
        }
        evidence
    }

    #[inline]
    pub fn note(&mut self, clue: Clue, value: impl Into<f32>) {
        self.clues[clue as usize] = value.into();
    }
}
