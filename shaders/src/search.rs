//! The motion search's kernels, which are written by hand in both languages.

use crate::{Binding, Kernel, unroll};

static FATBIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/search.fatbin"));

/// The pictures, the input, the matches, the scratch and the hints.
const BINDINGS: &[Binding] =
    &[Binding::Layers, Binding::Read, Binding::ReadWrite, Binding::ReadWrite, Binding::ReadWrite];

/// A CUDA kernel, to be launched in blocks of `threads`.
pub fn cuda_kernel(entry: String, threads: u32) -> Kernel {
    Kernel { wgsl: "".into(), fatbin: FATBIN, entry, threads, bindings: BINDINGS, bounded_loops: true }
}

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
    /// The shader as a wgpu device takes it.
    pub fn kernel(self) -> Kernel {
        Kernel { wgsl: self.wgsl().into(), ..cuda_kernel("main".into(), 0) }
    }

    /// The complete source, with its marked loops unrolled.
    pub fn wgsl(self) -> String {
        let arithmetic = |float| match float {
            Float::Half => include_str!("../search/wgsl/sad_f16.wgsl"),
            Float::Single => include_str!("../search/wgsl/sad_f32.wgsl"),
        };
        let (tile, lists) = (include_str!("../search/wgsl/tile.wgsl"), include_str!("../search/wgsl/lists.wgsl"));
        let pyramid = include_str!("../search/wgsl/pyramid.wgsl");
        let files: &[&str] = match self {
            Self::Search { float, .. } => &[arithmetic(float), include_str!("../search/wgsl/search.wgsl")],
            Self::Ceiling(float) => &[arithmetic(float), include_str!("../search/wgsl/ceiling.wgsl")],
            Self::Refine => &[tile, include_str!("../search/wgsl/refine.wgsl")],
            Self::Intra => &[tile, include_str!("../search/wgsl/intra.wgsl")],
            Self::Bi => &[tile, lists, include_str!("../search/wgsl/bi.wgsl")],
            Self::Halve => &[pyramid, include_str!("../search/wgsl/halve.wgsl")],
            Self::Scout => &[pyramid, include_str!("../search/wgsl/scout.wgsl")],
            Self::Decide => &[lists, include_str!("../search/wgsl/decide.wgsl")],
        };
        let constants = self.constants();
        let declarations: String =
            constants.iter().map(|(name, value)| format!("const {name} = {value}u;\n")).collect();
        let source = files.concat() + include_str!("../search/wgsl/common.wgsl") + &declarations;
        let mut value = |bound: &str| constants.iter().find(|(name, _)| *name == bound).map(|&(_, value)| value as i32);
        unroll::unroll(&source, &mut value).expect("the tests unroll every variant")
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
