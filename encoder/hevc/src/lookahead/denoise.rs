//! The temporal filter: averages a base picture with its motion-compensated neighbours.
//!
//! What a base picture alone has, its noise above all, is of no use to the pictures predicted from it, and costs bits
//! at the lowest QP of the mini-GOP.

use std::ops::Range;

use hevc_me_dsp::inter::{chroma_window, luma_window};
use hevc_me_dsp::{Kernels, QpelMv, Rect, Recycler, Sample, View, ViewMut};
use hevc_me_motion::{CoarseField, scout};

use super::perception::Perception;
use super::{SCOUT_LEVEL, Source};
use crate::model::geometry::{CodedSize, Square, in_plane};
use crate::model::planes::{Planes, SourcePlanes, clamped_window};
use crate::model::qp::{QpMap, quantiser_step};
use crate::model::sequence::Sequence;

const BLOCK_LOG2: u32 = 4;
const BLOCK: usize = 1 << BLOCK_LOG2;
/// Bands are filtered side by side, since a whole mini-GOP waits for its base picture.
const BAND_ROWS: usize = 128;
/// The most that the next frame counts against the picture itself, and the factor for each frame further away.
const NEAREST_WEIGHT: f32 = 1.4;
const WEIGHT_PER_FRAME: f32 = 0.8;
/// The difference, in quantiser steps, from which a luma or chroma sample is ignored.
const REACH: [f32; 2] = [2.0, 1.5];

/// The step is at most its geometric mean with the block's mean roughness times this.
const SOFTNESS: f32 = 0.7;
/// The most that a block's mean may move, in 8-bit steps. Averaging noise moves it less, and a fade more.
const MOST_DRIFT: f32 = 0.25;

type Samples<S> = [S; BLOCK * BLOCK];

/// One picture's filter.
pub(crate) struct Denoiser<S> {
    source: SourcePlanes<S>,
    /// The frames around it, with how far away each is and the scout's motion towards it.
    neighbours: Vec<(SourcePlanes<S>, u64, CoarseField)>,
    qps: QpMap,
    nominal_qp: f32,
}

/// How strongly a block is filtered.
#[derive(Clone, Copy)]
pub(crate) struct Strength {
    /// The difference between samples that others are judged by.
    pub step: f32,
    /// The factor on the neighbours' weights. At 0 the block stays as it is.
    pub reliance: f32,
}

/// A neighbouring frame while a band is filtered.
struct Neighbour<'a, S> {
    planes: &'a SourcePlanes<S>,
    distance: u64,
    coarse: &'a CoarseField,
    /// The latest vector in each column of blocks.
    latest: Vec<QpelMv>,
}

/// The rows of each band.
pub(crate) fn bands(size: CodedSize) -> impl Iterator<Item = Range<usize>> {
    (0..size.height).step_by(BAND_ROWS).map(move |top| top..(top + BAND_ROWS).min(size.height))
}

impl<S: Sample> Denoiser<S> {
    /// `source` is smoothed more where `qps` is higher, since more of the difference would be lost anyway.
    /// `fields` are the scout's towards each neighbour, if the device has found them.
    pub fn new(
        source: Source<S>,
        neighbours: Vec<(u64, Source<S>)>,
        fields: Option<Vec<CoarseField>>,
        qps: QpMap,
        nominal_qp: f32,
    ) -> Self {
        let mut fields = fields.into_iter().flatten();
        let scouted = neighbours.into_iter().map(|(distance, other)| {
            let field =
                fields.next().unwrap_or_else(|| scout(&source.survey.search, &other.survey.search, SCOUT_LEVEL));
            (other.planes, distance, field)
        });
        Self { neighbours: scouted.collect(), source: source.planes, qps, nominal_qp }
    }

    /// Each neighbour, the most that it counts, and the scout's motion towards it.
    pub fn neighbours(&self) -> impl Iterator<Item = (&SourcePlanes<S>, f32, &CoarseField)> {
        self.neighbours.iter().map(|(planes, distance, field)| {
            (planes, NEAREST_WEIGHT * WEIGHT_PER_FRAME.powi(*distance as i32 - 1), field)
        })
    }

    /// That of each quantisation group, in raster order.
    pub fn strengths(&self, sequence: &Sequence) -> impl Iterator<Item = Strength> {
        let factor = Perception::of(sequence.settings.tune).denoising;
        self.qps.values().iter().map(move |&qp| self.strength_at(qp, factor))
    }

    fn strength_at(&self, qp: f32, factor: f32) -> Strength {
        let step = factor * quantiser_step(qp + 0.4 * (self.nominal_qp - qp)) * (1 << (S::DEPTH - 8)) as f32;
        // A block that little is predicted from has a high QP. It is smoothed less, to stay like its source.
        let reliance = 1.0 - ((qp - self.nominal_qp) / 6.0).exp2().min(1.0);
        Strength { step, reliance: if reliance > 0.05 { reliance } else { 0.0 } }
    }

    /// Filters one of the [`bands`], into the top of new planes.
    pub fn filter_band(&self, sequence: &Sequence, home: &Recycler, rows: Range<usize>) -> Planes<S> {
        let (width, kernels) = (sequence.size.width.next_multiple_of(BLOCK), S::kernels(sequence.settings.simd));
        let latest = vec![QpelMv::ZERO; width / BLOCK];
        let mut neighbours: Vec<_> = (self.neighbours.iter())
            .map(|&(ref planes, distance, ref coarse)| Neighbour { planes, distance, coarse, latest: latest.clone() })
            .collect();
        let strength = Perception::of(sequence.settings.tune).denoising;
        let mut band = Planes::new(home, CodedSize { width, height: BAND_ROWS }, 0);
        sequence.settings.simd.run(
            #[inline(always)]
            || {
                for y in rows.clone().step_by(BLOCK) {
                    for x in (0..width as i32).step_by(BLOCK) {
                        let square = Square { x, y: y as i32, log2: BLOCK_LOG2 };
                        let blends = self.blend(kernels, &mut neighbours, square, strength);
                        let place = Rect::square(x, (y - rows.start) as i32, BLOCK);
                        for (plane, blend) in blends.iter().enumerate() {
                            blend.write(band[plane].view_mut(in_plane(place, plane)));
                        }
                    }
                }
            },
        );
        band
    }

    /// The Y, Cb and Cr of one block.
    #[inline(always)]
    fn blend(
        &self,
        kernels: &dyn Kernels<S>,
        neighbours: &mut [Neighbour<S>],
        square: Square,
        strength: f32,
    ) -> [Blend<'_, S>; 3] {
        let Strength { step, reliance } = self.strength_at(self.qps.at(square), strength);
        let [y, cb, cr] = [0, 1, 2].map(|plane| self.source.view(plane, square.rect()));
        // A soft block is coded with far less error than its step suggests, and what differs in it is seldom noise.
        let roughness = (kernels.roughness(y) + 1) as f32 / (BLOCK * BLOCK / 2) as f32;
        let step = step.min((step * SOFTNESS * roughness).sqrt());
        let mut blends = [Blend::new(y), Blend::new(cb), Blend::new(cr)];
        for neighbour in neighbours.iter_mut().filter(|_| reliance > 0.0) {
            neighbour.add_to(kernels, &mut blends, square.rect(), step, reliance);
        }
        blends
    }
}

impl<S: Sample> Neighbour<'_, S> {
    fn predict<'a>(
        &self,
        kernels: &dyn Kernels<S>,
        plane: usize,
        block: Rect,
        mv: QpelMv,
        samples: &'a mut Samples<S>,
    ) -> View<'a, S> {
        let side = in_plane(block, plane).width;
        let target = ViewMut::new(samples, side, side, side);
        if plane == 0 {
            let (window, phase) = luma_window(block, mv);
            kernels.predict_luma(target, clamped_window(self.planes.plane(0), window), phase);
        } else {
            let (window, phase) = chroma_window(block.halved(), mv);
            kernels.predict_chroma(target, clamped_window(self.planes.plane(plane), window), phase);
        }
        View::new(samples, side, side, side)
    }

    /// The block's quarter-pel vector and its squared error, within one step of the best of the scout's and the
    /// neighbours' vectors. There is no step from an error of `hopeless` or more. Its luma is left in `predicted`.
    fn search(
        &mut self,
        kernels: &dyn Kernels<S>,
        source: View<S>,
        block: Rect,
        hopeless: u32,
        predicted: &mut Samples<S>,
    ) -> (u32, QpelMv) {
        let (column, mut samples) = (block.x as usize / BLOCK, [S::default(); _]);
        let mut tried = arrayvec::ArrayVec::<QpelMv, 7>::new();
        let mut best = (u32::MAX, QpelMv::ZERO);
        let mut measure = |best: &mut (u32, QpelMv), mv: QpelMv| {
            if !tried.contains(&mv) && tried.try_push(mv).is_ok() {
                let error = kernels.sse(source, self.predict(kernels, 0, block, mv, &mut samples));
                if error < best.0 {
                    (*best, *predicted) = ((error, mv), samples);
                }
            }
        };
        for mv in [
            self.coarse.at(block.x as usize, block.y as usize),
            self.latest[column],
            self.latest[column.saturating_sub(1)],
        ] {
            measure(&mut best, mv);
        }
        let (error, centre) = best;
        if error < hopeless {
            for (x, y) in [(-1, 0), (1, 0), (0, -1), (0, 1)] {
                measure(&mut best, centre + QpelMv::new(x, y));
            }
        }
        self.latest[column] = best.1;
        best
    }

    #[inline(always)]
    fn add_to(&mut self, kernels: &dyn Kernels<S>, blends: &mut [Blend<S>; 3], block: Rect, step: f32, reliance: f32) {
        let one_step = (BLOCK * BLOCK) as f32 * step * step;
        let ([luma, chroma @ ..], mut samples) = (blends, [S::default(); _]);
        let (error, mv) = self.search(kernels, luma.source, block, (4.0 * one_step) as u32, &mut samples);
        let mismatch = error as f32 / one_step;
        let weight =
            reliance * NEAREST_WEIGHT * WEIGHT_PER_FRAME.powi(self.distance as i32 - 1) / (1.0 + mismatch * mismatch);
        if weight < 0.02 {
            return;
        }
        luma.add(&samples, weight, step * REACH[0]);
        for (plane, blend) in (1..).zip(chroma) {
            blend.add(self.predict(kernels, plane, block, mv, &mut samples).samples(), weight, step * REACH[1]);
        }
    }
}

/// A weighted mean of one block of one plane, in the making.
struct Blend<'a, S> {
    source: View<'a, S>,
    own: Samples<f32>,
    differences: Samples<f32>,
    weights: Samples<f32>,
}

impl<'a, S: Sample> Blend<'a, S> {
    #[inline(always)]
    fn new(source: View<'a, S>) -> Self {
        let mut own = [0.0; _];
        for (target, row) in own.chunks_exact_mut(source.width()).zip(source.rows()) {
            target.iter_mut().zip(row).for_each(|(target, &sample)| *target = sample.into() as f32);
        }
        Self { source, own, differences: [0.0; _], weights: [1.0; _] }
    }

    /// A sample counts for less the more it differs, and for nothing from `reach` on.
    #[inline(always)]
    fn add(&mut self, predicted: &[S], weight: f32, reach: f32) {
        let (falloff, count) = ((reach * reach).recip(), self.source.width().pow(2));
        let sums = self.differences.iter_mut().zip(&mut self.weights);
        for ((differences, weights), (&sample, own)) in sums.zip(predicted[..count].iter().zip(&self.own)) {
            let difference = sample.into() as f32 - own;
            let closeness = 1.0 - difference * difference * falloff;
            let weight = if closeness > 0.0 { weight * closeness * closeness } else { 0.0 };
            *differences += weight * difference;
            *weights += weight;
        }
    }

    /// How far the block's mean would move beyond what it may.
    #[inline(always)]
    fn excess_drift(&self) -> f32 {
        let (count, mut lanes) = (self.source.width().pow(2), [0.0; 8]);
        let sums = self.differences[..count].as_chunks::<8>().0.iter().zip(self.weights.as_chunks::<8>().0);
        for (differences, weights) in sums {
            (0..8).for_each(|lane| lanes[lane] += differences[lane] / weights[lane]);
        }
        let (drift, most) = (lanes.iter().sum::<f32>() / count as f32, MOST_DRIFT * (1 << (S::DEPTH - 8)) as f32);
        drift - drift.clamp(-most, most)
    }

    #[inline(always)]
    fn write(&self, mut target: ViewMut<S>) {
        // Adding this leaves the rounded value in the low bits, and unlike a cast it vectorises.
        const ROUNDER: f32 = 12_582_912.0;
        let (side, drift) = (target.width(), self.excess_drift());
        for y in 0..side {
            let sums = self.differences[y * side..].iter().zip(&self.weights[y * side..]);
            for ((sample, own), (differences, weights)) in target.row(y).iter_mut().zip(&self.own[y * side..]).zip(sums)
            {
                *sample = S::clip(
                    ((own + differences / weights - drift + ROUNDER).to_bits() as i32) - ROUNDER.to_bits() as i32,
                );
            }
        }
    }
}
