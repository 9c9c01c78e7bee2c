//! The table of plain definitions, which every processor runs.

use crate::deblock::{self, Direction, Strength};
use crate::gradients::{self, GradientSums};
use crate::inter::{self, CHROMA_FILTERS, LUMA_FILTERS, Phase, Weight, Weighting};
use crate::intra::{self, Edges};
use crate::quant::{self, Levels, Quantiser};
use crate::sao::{self, Offsets, Statistics};
use crate::scan::Scan;
use crate::transform::{self, Extent, Transform};
use crate::{Kernels, Sample, View, ViewMut, block, distortion};

pub(crate) struct Plain;

impl<S: Sample> Kernels<S> for Plain {
    fn copy(&self, target: ViewMut<S>, source: View<S>) {
        block::copy(target, source);
    }

    fn average(&self, target: ViewMut<S>, a: View<S>, b: View<S>) {
        block::average(target, a, b);
    }

    fn halve(&self, target: ViewMut<S>, source: View<S>) {
        block::halve(target, source);
    }

    fn sad(&self, a: View<S>, b: View<S>) -> u32 {
        distortion::sad(a, b)
    }

    fn sse(&self, a: View<S>, b: View<S>) -> u32 {
        distortion::sse(a, b)
    }

    fn satd(&self, a: View<S>, b: View<S>) -> u32 {
        distortion::satd(a, b)
    }

    fn satd_by_tiles(&self, a: View<S>, b: View<S>, tiles: ViewMut<u32>) -> u32 {
        distortion::satd_by_tiles(a, b, tiles)
    }

    fn roughness(&self, block: View<S>) -> u32 {
        distortion::roughness(block)
    }

    fn moments(&self, block: View<S>) -> (u32, u32) {
        distortion::moments(block)
    }

    fn gradient_sums(&self, bordered: View<S>, prediction: View<S>) -> GradientSums {
        gradients::sums(bordered, prediction)
    }

    fn predict_luma(&self, target: ViewMut<S>, window: View<S>, phase: Phase) {
        inter::predict(target, window, phase, &LUMA_FILTERS);
    }

    fn predict_chroma(&self, target: ViewMut<S>, window: View<S>, phase: Phase) {
        inter::predict(target, window, phase, &CHROMA_FILTERS);
    }

    fn interpolate_luma(&self, target: ViewMut<i16>, window: View<S>, phase: Phase) {
        inter::interpolate(target, window, phase, &LUMA_FILTERS);
    }

    fn interpolate_chroma(&self, target: ViewMut<i16>, window: View<S>, phase: Phase) {
        inter::interpolate(target, window, phase, &CHROMA_FILTERS);
    }

    fn blend(&self, target: ViewMut<S>, a: View<i16>, b: View<i16>) {
        inter::blend(target, a, b);
    }

    fn blend_weighted_two(&self, target: ViewMut<S>, a: View<i16>, b: View<i16>, weights: [Weight; 2]) {
        inter::blend_weighted(target, a, b, Weighting::new::<S>(weights));
    }

    fn smooth_edges(&self, edges: &mut Edges<S>, size: usize) {
        intra::smooth_edges(edges, size);
    }

    fn predict_intra_luma(&self, target: ViewMut<S>, edges: &Edges<S>, mode: u8) {
        intra::predict_luma(target, edges, mode);
    }

    fn predict_intra_chroma(&self, target: ViewMut<S>, edges: &Edges<S>, mode: u8) {
        intra::predict(target, &edges.plain, mode, false);
    }

    fn intra_costs(&self, source: View<S>, edges: &Edges<S>, modes: &[u8], costs: &mut [u32]) {
        intra::costs(source, edges, modes, costs);
    }

    fn forward_transform(&self, source: View<S>, prediction: View<S>, transform: Transform, coefficients: &mut [i16]) {
        transform::forward(source, prediction, transform, coefficients);
    }

    fn inverse_transform(&self, target: ViewMut<S>, coefficients: &[i16], transform: Transform, extent: Extent) {
        transform::inverse(target, coefficients, transform, extent);
    }

    fn quantise(&self, coefficients: &[i16], scan: &Scan, quantiser: Quantiser, levels: &mut Levels) {
        quant::quantise(coefficients, scan, quantiser, levels);
    }

    fn deblock_luma(&self, band: ViewMut<S>, direction: Direction, strengths: &[Strength]) {
        deblock::luma(band, direction, strengths);
    }

    fn deblock_chroma(&self, band: ViewMut<S>, direction: Direction, limits: &[i16]) {
        deblock::chroma(band, direction, limits);
    }

    fn sao_statistics(&self, source: View<S>, bordered: View<S>, bands: bool) -> Statistics {
        sao::statistics(source, bordered, bands)
    }

    fn sao_apply(&self, target: ViewMut<S>, bordered: View<S>, offsets: Offsets) {
        sao::apply(target, bordered, offsets);
    }
}
