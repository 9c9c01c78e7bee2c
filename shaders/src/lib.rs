//! Internal to hevc-me: the CUDA and WGSL kernel sources.

mod unroll;

/// Every CUDA kernel, compiled.
#[cfg(feature = "cuda")]
pub const CUDA_FATBIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/kernels.fatbin"));

/// The arithmetic in which WGSL takes differences. Both are exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    /// Needs the adapter's `shader-f16` feature.
    Half,
    /// Runs anywhere.
    Single,
}

/// A WGSL compute shader. Its entry point is `main`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shader {
    /// The exhaustive whole-pel search.
    Search {
        /// The arithmetic.
        float: Float,
        /// Threads for each 16x16 block: 1, 2 or 4.
        sad_threads: u32,
        /// Rows from one that is read to the next: 1, 2, 4 or 8.
        row_step: u32,
        /// How much of the window is in workgroup memory at once: 32 (under 32 KiB) or 64 (under 48 KiB).
        unit_side: u32,
    },
    /// Quarter-pel refinement.
    Refine,
    /// Intra mode ranking.
    Intra,
    /// Bi-prediction.
    Bi,
    /// The proposed tree.
    Decide,
    /// One level of the scout's pyramids.
    Halve,
    /// One pass of the scout.
    Scout,
    /// Differences alone, to measure the device.
    Ceiling(Float),
}

impl Shader {
    /// The complete source, with its marked loops unrolled.
    pub fn wgsl(self) -> String {
        let arithmetic = |float| match float {
            Float::Half => include_str!("../wgsl/sad_f16.wgsl"),
            Float::Single => include_str!("../wgsl/sad_f32.wgsl"),
        };
        let (tile, lists) = (include_str!("../wgsl/tile.wgsl"), include_str!("../wgsl/lists.wgsl"));
        let pyramid = include_str!("../wgsl/pyramid.wgsl");
        let files: &[&str] = match self {
            Self::Search { float, .. } => &[arithmetic(float), include_str!("../wgsl/search.wgsl")],
            Self::Ceiling(float) => &[arithmetic(float), include_str!("../wgsl/ceiling.wgsl")],
            Self::Refine => &[tile, include_str!("../wgsl/refine.wgsl")],
            Self::Intra => &[tile, include_str!("../wgsl/intra.wgsl")],
            Self::Bi => &[tile, lists, include_str!("../wgsl/bi.wgsl")],
            Self::Halve => &[pyramid, include_str!("../wgsl/halve.wgsl")],
            Self::Scout => &[pyramid, include_str!("../wgsl/scout.wgsl")],
            Self::Decide => &[lists, include_str!("../wgsl/decide.wgsl")],
        };
        let constants = self.constants();
        let declarations: String =
            constants.iter().map(|(name, value)| format!("const {name} = {value}u;\n")).collect();
        unroll::unroll(&(files.concat() + include_str!("../wgsl/common.wgsl") + &declarations), &constants)
    }

    fn constants(self) -> Vec<(&'static str, u32)> {
        let Self::Search { sad_threads, row_step, unit_side, .. } = self else { return Vec::new() };
        let rows = 8 / row_step;
        vec![
            ("CELLS", 4 / sad_threads),
            ("FOLDS", 169_u32.div_ceil(64 * sad_threads)),
            ("STEP", row_step),
            ("SUMS", rows.div_ceil(4)),
            ("SUM_ROWS", rows.min(4)),
            ("UNIT_SIDE", unit_side),
        ]
    }
}
