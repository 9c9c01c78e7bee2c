//! The table of kernels.

use crate::deblock::{Direction, Strength};
use crate::gradients::GradientSums;
use crate::inter::{Phase, Weight};
use crate::intra::Edges;
use crate::quant::{Levels, Quantiser};
use crate::sao::{Offsets, Statistics};
use crate::scan::Scan;
use crate::transform::{Extent, Transform};
use crate::{Sample, View, ViewMut};

/// Every kernel, for one sample type and instruction set.
///
/// The first block gives the size. Unless a kernel says otherwise, luma sides are 4 or a multiple of 8 up to 64, and
/// chroma sides a multiple of 4 up to 32. A kernel writes nothing outside its target.
///
/// Interpolation and SAO are fast only on views whose slices go on for 32 samples after their last row, as a plane's do.
pub trait Kernels<S: Sample>: Send + Sync {
    /// Copies a block of any size.
    fn copy(&self, target: ViewMut<S>, source: View<S>);

    /// The rounded mean of two blocks.
    fn average(&self, target: ViewMut<S>, a: View<S>, b: View<S>);

    /// Halves a block of any size: each target sample is the rounded mean of four.
    fn halve(&self, target: ViewMut<S>, source: View<S>);

    /// The sum of absolute differences.
    fn sad(&self, a: View<S>, b: View<S>) -> u32;

    /// The sum of squared differences.
    fn sse(&self, a: View<S>, b: View<S>) -> u32;

    /// The sum of absolute Hadamard-transformed differences: `(sum + 2) >> 2` for each 8x8 tile, or `sum >> 1` for
    /// each 4x4 tile when a side is no multiple of 8.
    fn satd(&self, a: View<S>, b: View<S>) -> u32;

    /// [`Kernels::satd`] of a block whose sides are multiples of 8, which also leaves each 8x8 tile's in `tiles`.
    fn satd_by_tiles(&self, a: View<S>, b: View<S>, tiles: ViewMut<u32>) -> u32;

    /// The sum of the samples and the sum of their squares.
    fn moments(&self, block: View<S>) -> (u32, u32);

    /// How much fine texture a block has: the absolute differences along both diagonals of each 2x2 cell, summed.
    fn roughness(&self, block: View<S>) -> u32;

    /// The sums for a block whose sides are multiples of 8. `bordered` is its source with one more sample on every side.
    fn gradient_sums(&self, bordered: View<S>, prediction: View<S>) -> GradientSums;

    /// Luma prediction from one reference (8.5.3.3.3.1, then the default weighting of 8.5.3.3.4.2).
    /// `window` is [`crate::inter::luma_window`].
    fn predict_luma(&self, target: ViewMut<S>, window: View<S>, phase: Phase);

    /// Chroma prediction from one reference (8.5.3.3.3.2). `window` is [`crate::inter::chroma_window`].
    fn predict_chroma(&self, target: ViewMut<S>, window: View<S>, phase: Phase);

    /// Luma interpolation at 14 bits, less [`crate::inter::WIDE_BIAS`], for the `blend` kernels.
    fn interpolate_luma(&self, target: ViewMut<i16>, window: View<S>, phase: Phase);

    /// Chroma interpolation at 14 bits, less [`crate::inter::WIDE_BIAS`], for the `blend` kernels.
    fn interpolate_chroma(&self, target: ViewMut<i16>, window: View<S>, phase: Phase);

    /// Default bi-prediction (8.5.3.3.4.2).
    fn blend(&self, target: ViewMut<S>, a: View<i16>, b: View<i16>);

    /// Explicitly weighted prediction from one reference (8.5.3.3.4.3).
    fn blend_weighted_one(&self, target: ViewMut<S>, a: View<i16>, weight: Weight) {
        // Doubling the sum and its divisor changes nothing.
        self.blend_weighted_two(target, a, a, [weight; 2]);
    }

    /// Explicitly weighted bi-prediction (8.5.3.3.4.3).
    fn blend_weighted_two(&self, target: ViewMut<S>, a: View<i16>, b: View<i16>, weights: [Weight; 2]);

    /// Fills `edges.smoothed` from `edges.plain` for a luma block (8.4.4.2.3), with strong smoothing enabled.
    fn smooth_edges(&self, edges: &mut Edges<S>, size: usize);

    /// Luma intra prediction, 4x4 to 32x32 (8.4.4.2.4 to 8.4.4.2.6), from the edge that the mode and size call for.
    fn predict_intra_luma(&self, target: ViewMut<S>, edges: &Edges<S>, mode: u8);

    /// Chroma intra prediction, 4x4 to 16x16, from `edges.plain` and without boundary filters.
    fn predict_intra_chroma(&self, target: ViewMut<S>, edges: &Edges<S>, mode: u8);

    /// Sets `costs[i]` to the SATD between `source` and its luma intra prediction in `modes[i]`.
    fn intra_costs(&self, source: View<S>, edges: &Edges<S>, modes: &[u8], costs: &mut [u32]);

    /// Transforms `source - prediction` into coefficients in raster order, scaled by `2^(15 - depth - log2 size)`.
    fn forward_transform(&self, source: View<S>, prediction: View<S>, transform: Transform, coefficients: &mut [i16]);

    /// Adds the inverse transform (8.6.4.2) of raster-order `coefficients`, all zero outside `extent`, to `target`.
    fn inverse_transform(&self, target: ViewMut<S>, coefficients: &[i16], transform: Transform, extent: Extent);

    /// Quantises raster-order `coefficients` into levels in scan order.
    fn quantise(&self, coefficients: &[i16], scan: &Scan, quantiser: Quantiser, levels: &mut Levels);

    /// Deblocks one luma edge of any length (8.7.2.5.3, 8.7.2.5.7), with a strength for each 4 samples along it.
    /// `band` has 4 samples on each side of the edge.
    fn deblock_luma(&self, band: ViewMut<S>, direction: Direction, strengths: &[Strength]);

    /// Deblocks one chroma edge of any length (8.7.2.5.5), with a tC for each 4 samples along it.
    /// `band` has 2 samples on each side of the edge.
    fn deblock_chroma(&self, band: ViewMut<S>, direction: Direction, limits: &[i16]);

    /// Gathers what each SAO offset would correct in a block of any size up to 64x64.
    /// `bordered` is the deblocked block with one more sample on every side. Bands are left zero unless `bands`.
    fn sao_statistics(&self, source: View<S>, bordered: View<S>, bands: bool) -> Statistics;

    /// Applies SAO (8.7.3.2) to a block of any size up to 64x64.
    /// `bordered` is the deblocked block with one more sample on every side.
    fn sao_apply(&self, target: ViewMut<S>, bordered: View<S>, offsets: Offsets);
}
