//! The presets, as data. The rest of the encoder reads named settings and never the preset.

use crate::api::settings::Preset;

/// Which tools are used, and how hard each is tried. Costs are in bits, and samples are luma samples.
#[derive(Clone, Debug)]
pub(crate) struct Tools {
    /// About what one core takes for a luma sample of easy footage, with no GPU.
    pub cpu_seconds: f64,

    /// Frames analysed beyond the mini-GOP being coded.
    pub lookahead: u64,
    /// Whether the deepest B pictures go unscouted, and take their motion and costs from their parent in the pyramid.
    pub guesses_leaves: bool,
    /// Frames on each side that base pictures are denoised with.
    pub denoise_radius: u64,
    /// How many pyramid layers are denoised, from the base pictures on.
    pub denoise_layers: u32,
    /// The most references in the past and in the future.
    pub references: [usize; 2],
    /// Pictures of this pyramid layer and deeper have one reference on each side.
    pub plain_layer: u32,
    /// How many pyramid layers use SAO, from the base pictures on.
    pub sao_layers: u32,

    /// log2 of the bits that a trial must be expected to save in a microsecond.
    pub least_return: f32,
    pub merge_candidates: usize,
    /// With hints, merging gets a full trial if its SATD cost is within this factor of the hinted motion's.
    pub merge_margin: f32,
    /// Merge candidates that are tried with a residual.
    pub merge_trials: usize,
    /// A motion gets a full trial if its SATD cost is within this factor of the best so far.
    pub trial_margin: f32,
    /// A whole-pel match that costs more than this for each sample calls for TZ or star search.
    pub wide_search_from: f32,
    /// References within this factor of their list's best whole-pel cost are refined.
    pub reference_margin: f32,
    /// Moves at each sub-pel stride.
    pub subpel_steps: u32,
    /// Whether a predictor near the whole-pel match stands in for the half-pel search.
    pub trust_predictors: bool,
    /// How often one vector of a pair is refined against the other.
    pub bi_rounds: usize,
    /// A pair is refined if it is within this factor of the best single vector.
    pub bi_margin: f32,
    pub rectangles: bool,
    /// With hints, two parts are tried only if their SAD is lower than the whole's by this many bits' worth.
    pub halving_gain: f32,
    pub asymmetric: bool,

    /// The gap between the angles of the first intra pass: a power of two.
    pub intra_step: u8,
    /// Intra modes that get a full trial, if within `intra_margin` of the best SATD cost.
    pub intra_trials: usize,
    pub intra_margin: f32,
    /// In an inter picture, intra gets a trial if its SATD cost is within this factor of inter's.
    pub intra_limit: f32,
    /// Whether chroma may have an intra mode of its own.
    pub chroma_modes: bool,

    pub intra_tree_depth: u32,
    pub inter_tree_depth: u32,
    /// A residual that costs less than this for each sample is not transformed.
    pub zero_block: f32,
    pub sign_hiding: bool,
}

const ULTRAFAST: Tools = Tools {
    cpu_seconds: 18e-9,
    lookahead: 16,
    guesses_leaves: true,
    denoise_radius: 1,
    denoise_layers: 1,
    references: [1, 1],
    plain_layer: 1,
    sao_layers: 1,
    least_return: -1.8,
    merge_candidates: 2,
    merge_margin: 1.0,
    merge_trials: 1,
    trial_margin: 1.0,
    wide_search_from: 2.0,
    reference_margin: 1.0,
    subpel_steps: 1,
    trust_predictors: true,
    bi_rounds: 0,
    bi_margin: 1.1,
    rectangles: false,
    halving_gain: 16.0,
    asymmetric: false,
    intra_step: 8,
    intra_trials: 1,
    intra_margin: 1.15,
    intra_limit: 1.1,
    chroma_modes: false,
    intra_tree_depth: 0,
    inter_tree_depth: 0,
    zero_block: 0.1,
    sign_hiding: false,
};

const SUPERFAST: Tools = Tools {
    cpu_seconds: 20e-9,
    least_return: -2.3,
    merge_candidates: 3,
    sign_hiding: true,
    zero_block: 0.07,
    ..ULTRAFAST
};

const VERYFAST: Tools =
    Tools { cpu_seconds: 23e-9, least_return: -2.5, denoise_radius: 2, sao_layers: 2, chroma_modes: true, ..SUPERFAST };

const FASTER: Tools = Tools { least_return: -2.7, zero_block: 0.04, intra_limit: 1.25, ..VERYFAST };

const FAST: Tools = Tools {
    cpu_seconds: 27e-9,
    least_return: -2.85,
    intra_step: 4,
    intra_trials: 2,
    merge_margin: 1.1,
    trial_margin: 1.05,
    ..FASTER
};

const MEDIUM: Tools = Tools {
    cpu_seconds: 30e-9,
    least_return: -2.9,
    lookahead: 32,
    rectangles: true,
    references: [2, 1],
    plain_layer: 2,
    sao_layers: 3,
    merge_candidates: 4,
    zero_block: 0.02,
    wide_search_from: 1.0,
    subpel_steps: 2,
    bi_rounds: 1,
    ..FAST
};

const SLOW: Tools = Tools {
    cpu_seconds: 100e-9,
    least_return: -4.5,
    guesses_leaves: false,
    halving_gain: 3.0,
    denoise_radius: 3,
    denoise_layers: 2,
    plain_layer: 4,
    merge_candidates: 5,
    merge_trials: 2,
    inter_tree_depth: 1,
    zero_block: 0.01,
    ..MEDIUM
};

const SLOWER: Tools = Tools {
    least_return: -6.5,
    halving_gain: f32::NEG_INFINITY,
    lookahead: 48,
    denoise_radius: 4,
    sao_layers: 5,
    reference_margin: 1.15,
    bi_rounds: 2,
    intra_trials: 3,
    intra_tree_depth: 1,
    ..SLOW
};

const VERYSLOW: Tools = Tools {
    least_return: -9.0,
    references: [3, 2],
    plain_layer: 5,
    merge_margin: 1.3,
    merge_trials: 3,
    trial_margin: 1.2,
    wide_search_from: 0.3,
    trust_predictors: false,
    bi_margin: 1.25,
    asymmetric: true,
    intra_step: 2,
    intra_trials: 6,
    intra_margin: 1.3,
    intra_limit: 1.5,
    inter_tree_depth: 2,
    zero_block: 0.0,
    ..SLOWER
};

impl Tools {
    pub fn of(preset: Preset) -> Self {
        match preset {
            Preset::Ultrafast => ULTRAFAST,
            Preset::Superfast => SUPERFAST,
            Preset::Veryfast => VERYFAST,
            Preset::Faster => FASTER,
            Preset::Fast => FAST,
            Preset::Medium => MEDIUM,
            Preset::Slow => SLOW,
            Preset::Slower => SLOWER,
            Preset::Veryslow => VERYSLOW,
        }
    }
}
