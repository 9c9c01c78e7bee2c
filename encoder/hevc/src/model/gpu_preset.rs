//! How hard the GPU's coder tries at each preset. [`super::preset::Tools`] gives it its references and sign hiding.

use hevc_me_gpu::code::Effort;

use crate::api::settings::Preset;

#[derive(Clone, Debug)]
pub(crate) struct GpuTools {
    /// For intra pictures, for the other base pictures, and for the pictures between those.
    pub efforts: [Effort; 3],
    /// How many pyramid layers use SAO, from the base pictures on.
    pub sao_layers: u32,
    /// How many frames on each side the denoiser takes, and how many layers it filters.
    pub denoise_radius: u64,
    pub denoise_layers: u32,
    /// A picture whose nearest references are closer than this is not searched. It has the scout's vectors for hints.
    pub searched_from: u32,
    /// Nor is a B picture of which the scout's vectors predict all but this share well.
    pub settled_share: f32,
    /// How far the search's window reaches, and how much further for each frame to the nearest reference, up to a limit.
    pub range_per_frame: u32,
    pub longest_range: u32,
    /// In how many layers the search ranks every intra angle. In the others, where intra is rare, it takes one in four.
    pub all_angles_layers: u32,
    /// Whether `auto` may use the GPU's coder, which must then compress each kind of footage about as well as the CPU's.
    pub serves_auto: bool,
}

/// One bit, in the unit of an [`Effort`]'s costs.
const BIT: i32 = 256;
const NEVER: i32 = i32::MAX;

const QUICK: Effort = Effort {
    split_from: [32 * BIT, 24 * BIT, 20 * BIT, 0],
    mix_from: [16 * BIT, 16 * BIT, 24 * BIT, NEVER],
    nudge_from: [16 * BIT, 8 * BIT, 24 * BIT, NEVER],
    intra_from: [0, 40 * BIT, 24 * BIT, 16 * BIT],
    halve_from: [NEVER; 4],
    transform_split_from: [NEVER; 4],
    quartered_from: NEVER,
    whole_share: 24,
    coded_split_share: 48,
    skipped_split_share: 16,
    quarter_share: 18,
    motion_share: 24,
    intra_share: 320,
    vector_cost: 10 * BIT,
    nudges: 1,
    luma_weight: 640,
    chroma_weight: 850,
    screened_depths: 2,
    finalist_share: 16,
    knee: 64,
    trial_rounding: 36,
    wave_budget: 128,
};

/// It spends little on a 16x16 square, and splits one only where the hints rule it out as a unit.
const HASTY: Effort = Effort {
    split_from: [32 * BIT, 24 * BIT, NEVER, 0],
    mix_from: [16 * BIT, 16 * BIT, NEVER, NEVER],
    nudge_from: [16 * BIT, 8 * BIT, NEVER, NEVER],
    wave_budget: 70,
    ..QUICK
};

const CAREFUL: Effort = Effort { nudge_from: [4 * BIT; 4], coded_split_share: 80, wave_budget: 200, ..QUICK };

const THOROUGH: Effort = Effort {
    mix_from: [4 * BIT; 4],
    quartered_from: 48 * BIT,
    nudges: 3,
    screened_depths: 0,
    quarter_share: 8,
    wave_budget: 400,
    ..CAREFUL
};

/// Halves take many waves, and gain less than the 8x8 units that a tight budget would then leave out.
const RESHAPING: Effort = Effort {
    halve_from: [32 * BIT, 32 * BIT, 32 * BIT, NEVER],
    transform_split_from: [NEVER, 64 * BIT, 64 * BIT, 24 * BIT],
    wave_budget: 3000,
    ..THOROUGH
};

const EXHAUSTIVE: Effort = Effort {
    split_from: [8 * BIT, 8 * BIT, 8 * BIT, 0],
    intra_from: [0, 8 * BIT, 8 * BIT, 4 * BIT],
    halve_from: [16 * BIT, 16 * BIT, 16 * BIT, NEVER],
    transform_split_from: [NEVER, 32 * BIT, 32 * BIT, 12 * BIT],
    quartered_from: 16 * BIT,
    whole_share: 64,
    coded_split_share: 128,
    skipped_split_share: 48,
    quarter_share: 0,
    intra_share: 512,
    ..RESHAPING
};

const INTRA: Effort = Effort { split_from: [0, 8 * BIT, 8 * BIT, 0], ..THOROUGH };

const ULTRAFAST: GpuTools = GpuTools {
    efforts: [
        Effort { quartered_from: NEVER, ..INTRA },
        HASTY,
        Effort { nudge_from: [NEVER; 4], wave_budget: 40, ..HASTY },
    ],
    sao_layers: 1,
    denoise_radius: 2,
    denoise_layers: 1,
    searched_from: u32::MAX,
    settled_share: 0.002,
    range_per_frame: 8,
    longest_range: 32,
    all_angles_layers: 1,
    serves_auto: true,
};

const SUPERFAST: GpuTools =
    GpuTools { efforts: [INTRA, QUICK, Effort { wave_budget: 80, ..QUICK }], searched_from: 4, ..ULTRAFAST };

const VERYFAST: GpuTools = GpuTools { efforts: [INTRA, QUICK, QUICK], sao_layers: 3, searched_from: 2, ..SUPERFAST };

const FASTER: GpuTools = GpuTools { efforts: [INTRA, CAREFUL, QUICK], denoise_radius: 3, ..VERYFAST };

const FAST: GpuTools = GpuTools { searched_from: 1, ..FASTER };

const MEDIUM: GpuTools = GpuTools {
    efforts: [
        INTRA,
        Effort { mix_from: [4 * BIT; 4], nudges: 3, ..CAREFUL },
        Effort { nudge_from: [4 * BIT; 4], wave_budget: 150, ..QUICK },
    ],
    denoise_radius: 4,
    ..FAST
};

const SLOW: GpuTools = GpuTools {
    efforts: [INTRA, RESHAPING, RESHAPING],
    denoise_layers: 2,
    settled_share: 0.0,
    range_per_frame: 16,
    all_angles_layers: u32::MAX,
    ..MEDIUM
};

const SLOWER: GpuTools = GpuTools {
    efforts: [Effort { split_from: [0; 4], ..EXHAUSTIVE }, EXHAUSTIVE, EXHAUSTIVE],
    sao_layers: 5,
    range_per_frame: 32,
    longest_range: u32::MAX,
    serves_auto: false,
    ..SLOW
};

impl GpuTools {
    pub fn of(preset: Preset) -> Self {
        match preset {
            Preset::Ultrafast => ULTRAFAST,
            Preset::Superfast => SUPERFAST,
            Preset::Veryfast => VERYFAST,
            Preset::Faster => FASTER,
            Preset::Fast => FAST,
            Preset::Medium => MEDIUM,
            Preset::Slow => SLOW,
            Preset::Slower | Preset::Veryslow => SLOWER,
        }
    }
}
