//! Finds a prediction block's own motion: from the exhaustive search's hints, or by searching the references here.

use hevc_me_dsp::inter::luma_window;
use hevc_me_dsp::{Mv, QpelMv, Rect, Sample};
use hevc_me_motion::{MotionHint, Probe, SquareHint, Window, pattern};

use super::CtuCoder;
use super::tiles::MotionKey;
use crate::model::geometry::Square;
use crate::model::planes::clamped_window;
use crate::model::structure::MAX_SEARCHED;
use crate::model::unit::Motion;
use crate::standard::vectors::Surroundings;
use crate::write::signalling::{InterPart, MotionCode};

/// About how much larger a residual's SATD is than its SAD.
const SATD_PER_SAD: f32 = 1.5;

/// Keeps every vector, and every difference of two, well within 16 bits of quarter samples.
const LONGEST_VECTOR: i16 = 2000;

/// A whole-pel vector for each searched reference, found for a block that overlaps this one.
pub(super) type Leads = [Option<Mv>; MAX_SEARCHED];

/// A motion, how it is signalled, and its SATD cost.
#[derive(Clone, Copy)]
pub(super) struct PricedPart {
    pub part: InterPart,
    pub cost: f32,
}

impl PricedPart {
    pub fn cheaper(self, other: Self) -> Self {
        if other.cost < self.cost { other } else { self }
    }
}

/// A vector to one reference.
#[derive(Clone, Copy)]
struct Vector {
    list: usize,
    reference: usize,
    mv: QpelMv,
    predictors: [QpelMv; 2],
    /// Its distortion and its own bits.
    cost: f32,
}

impl Vector {
    fn motion(&self) -> Motion {
        Motion::NONE.with(self.list, self.reference, self.mv)
    }
}

/// A step of the sub-pel search.
#[derive(Clone, Copy)]
struct Measured {
    mv: QpelMv,
    satd: u32,
    cost: f32,
}

impl Measured {
    #[inline]
    fn cheaper(self, other: Self) -> Self {
        if other.cost < self.cost { other } else { self }
    }
}

/// The block whose motion is sought.
pub(super) struct PredictionBlock<'a> {
    pub unit: Square,
    pub block: Rect,
    pub surroundings: Surroundings<'a>,
}

impl<'a, S: Sample> CtuCoder<'a, S> {
    pub(super) fn target(&self, unit: Square, block: Rect) -> PredictionBlock<'a> {
        let (picture, field) = (self.picture, self.picture.collocated_motion());
        let surroundings = Surroundings::new(picture.sequence.size, &picture.slice, field, &self.row.blocks, block);
        PredictionBlock { unit, block, surroundings }
    }

    fn reference_bits(&self, vector: &Vector) -> f32 {
        self.costs.count(|sink| self.picture.slice.syntax.write_reference_index(sink, vector.list, vector.reference))
    }

    /// Prices one or two vectors whose prediction has this SATD.
    fn explicit_part(&self, unit: Square, vectors: &[Vector], satd: u32) -> PricedPart {
        let (mut motion, mut difference, mut predictor) = (Motion::NONE, [QpelMv::ZERO; 2], [false; 2]);
        for &Vector { list, reference, mv, predictors, .. } in vectors {
            motion = motion.with(list, reference, mv);
            predictor[list] = self.mvd_costs.against_nearer(mv, predictors).1;
            difference[list] = mv - predictors[usize::from(predictor[list])];
        }
        self.priced_part(unit, InterPart { motion, code: MotionCode::Explicit { difference, predictor } }, satd)
    }

    pub(super) fn priced_part(&self, unit: Square, part: InterPart, satd: u32) -> PricedPart {
        let bits = self.costs.count(|sink| self.picture.slice.syntax.write_inter_part(sink, &part, unit.log2));
        PricedPart { part, cost: self.pricing.prices(unit).satd * satd as f32 + bits }
    }

    pub(super) fn prediction_satd(&mut self, motion: Motion, block: Rect) -> u32 {
        let predicted = self.scratch.predictions.luma(self.picture, motion, block);
        self.picture.kernels.satd(self.picture.source.view(0, block), predicted)
    }

    fn vector_to(&self, target: &PredictionBlock, searched: usize, mv: QpelMv) -> Vector {
        let (list, reference) = (self.picture.searched[searched].list, self.picture.searched[searched].index);
        Vector { list, reference, mv, predictors: target.surroundings.predictors(list, reference), cost: f32::INFINITY }
    }

    /// A hint's vector in each list, and its SATD against the reference's source.
    fn hinted_vectors(&self, target: &PredictionBlock, hint: &SquareHint) -> [Option<(Vector, u32)>; 2] {
        let limit = |component: i16| component.clamp(-4 * LONGEST_VECTOR, 4 * LONGEST_VECTOR);
        hint.motion.map(|MotionHint { mv, satd, reference }| {
            let mv = QpelMv::new(limit(mv.x), limit(mv.y));
            (satd != u32::MAX).then(|| (self.vector_to(target, reference.into(), mv), satd << (S::DEPTH - 8)))
        })
    }

    /// The motion that a hint proposes for a whole unit, picked by the hint's own distortions.
    pub(super) fn hinted_motion(&mut self, target: &PredictionBlock, hint: &SquareHint) -> PricedPart {
        let vectors = self.hinted_vectors(target, hint);
        let singles = vectors.iter().flatten().map(|&(vector, satd)| self.explicit_part(target.unit, &[vector], satd));
        let both = vectors[0]
            .zip(vectors[1])
            .map(|(a, b)| self.explicit_part(target.unit, &[a.0, b.0], hint.bi_satd << (S::DEPTH - 8)));
        let best = singles.chain(both).reduce(PricedPart::cheaper).expect("an inter picture has a reference");
        let satd = self.prediction_satd(best.part.motion, target.block);
        self.priced_part(target.unit, best.part, satd)
    }

    /// Fits a hint's vectors, which were found between source pictures, to the reconstructions and the predictors.
    pub(super) fn fitted_motion(&mut self, target: &PredictionBlock, hint: &SquareHint) -> PricedPart {
        let vectors = self.hinted_vectors(target, hint);
        let fitted = vectors.map(|vector| Some(self.refine(target, vector?.0, None, &[1], self.tools.subpel_steps)));
        self.combine(target, fitted)
    }

    /// Searches every reference, and updates `leads` with what it finds.
    pub(super) fn search_motion(&mut self, target: &PredictionBlock, leads: &mut Leads) -> PricedPart {
        let mut coarse = [None; MAX_SEARCHED];
        let mut lowest = [f32::INFINITY; 2];
        for (searched, found) in coarse.iter_mut().enumerate().take(self.picture.searched.len()) {
            let vector = self.search_whole_pel(target, searched, leads[searched]);
            leads[searched] = Some(vector.mv.round());
            lowest[vector.list] = lowest[vector.list].min(vector.cost);
            *found = Some(vector);
        }
        let mut best: [Option<(Vector, u32)>; 2] = [None; 2];
        for vector in coarse
            .into_iter()
            .flatten()
            .filter(|vector| vector.cost <= lowest[vector.list] * self.tools.reference_margin)
        {
            let refined = self.search_fractions(target, vector);
            let cost = |(vector, _): &(Vector, u32)| vector.cost + self.reference_bits(vector);
            if best[vector.list].is_none_or(|other| cost(&refined) < cost(&other)) {
                best[vector.list] = Some(refined);
            }
        }
        self.combine(target, best)
    }

    fn search_whole_pel(&self, target: &PredictionBlock, searched: usize, lead: Option<Mv>) -> Vector {
        let (picture, block) = (self.picture, target.block);
        let mut vector = self.vector_to(target, searched, QpelMv::ZERO);
        let plane = &picture.lists[vector.list][vector.reference].planes[0];
        let allowed = Window::inside(plane, block, 8).intersection(Window::around(Mv::ZERO, LONGEST_VECTOR));
        let allowed = allowed.expect("both windows hold the zero vector");
        let price = self.pricing.prices(target.unit).satd * SATD_PER_SAD;
        let start = lead.unwrap_or_else(|| picture.searched[searched].seeds.at(block).round());
        let predictor =
            vector.predictors[usize::from(self.mvd_costs.against_nearer(start.to_qpel(), vector.predictors).1)];
        let source = picture.source.view(0, block);
        let mut probe = Probe::new(picture.kernels, source, plane, block, allowed, predictor, (256.0 / price) as u32);
        let starts = [
            start,
            vector.predictors[0].round(),
            vector.predictors[1].round(),
            picture.searched[searched].seeds.at(block).round(),
        ];
        for (index, &mv) in starts.iter().enumerate() {
            if !starts[..index].contains(&mv) {
                probe.try_vector(mv);
            }
        }
        pattern::diamond(&mut probe, 8);
        let is_poor =
            price * probe.best_sad() as f32 > self.tools.wide_search_from * (block.width * block.height) as f32;
        if is_poor && picture.hints.is_none() {
            let (range, search) = (picture.sequence.search_range, &mut probe);
            if picture.sequence.test_zone_search { pattern::tz(search, range) } else { pattern::star(search, range) }
        }
        vector.mv = probe.best().0.to_qpel();
        vector.cost = price * probe.best().1 as f32 + self.reference_bits(&vector);
        vector
    }

    /// From a whole-pel vector to a quarter-pel one, and its SATD.
    fn search_fractions(&mut self, target: &PredictionBlock, vector: Vector) -> (Vector, u32) {
        // A predictor close by is most likely right to a quarter of a sample already.
        let is_close = |mv: &QpelMv| (*mv - vector.mv).x.unsigned_abs() <= 2 && (*mv - vector.mv).y.unsigned_abs() <= 2;
        match vector.predictors.into_iter().find(is_close).filter(|_| self.tools.trust_predictors) {
            Some(mv) => self.refine(target, Vector { mv, ..vector }, None, &[1], self.tools.subpel_steps + 1),
            None => self.refine(target, vector, None, &[2, 1], self.tools.subpel_steps),
        }
    }

    /// Descends by SATD at each stride, for at most `steps` moves each.
    /// With a `partner`, what is measured is the mean of both predictions.
    fn refine(
        &mut self,
        target: &PredictionBlock,
        vector: Vector,
        partner: Option<Motion>,
        strides: &[i16],
        steps: u32,
    ) -> (Vector, u32) {
        let (picture, block) = (self.picture, target.block);
        let (source, price) = (picture.source.view(0, block), self.pricing.prices(target.unit).satd);
        if let Some(motion) = partner {
            picture
                .kernels
                .copy(self.scratch.probes[1].view_mut(0, block), self.scratch.predictions.luma(picture, motion, block));
        }
        let (list, reference) = (vector.list, vector.reference);
        let (plane, is_weighted) =
            (&picture.lists[list][reference].planes[0], picture.slice.weights[list][reference].is_some());
        let (scratch, key) =
            (&mut *self.scratch, MotionKey::of(partner.unwrap_or(Motion::NONE).with(list, reference, QpelMv::ZERO)));
        let mut measure = |mv: QpelMv| {
            let satd = scratch.known_satds.of(key.with(list, mv), block, |tiles| {
                let [single, fixed, mean] = &mut scratch.probes;
                if is_weighted {
                    let motion = Vector { mv, ..vector }.motion();
                    picture.predict(&mut scratch.predictions.interpolator, motion, 0, block, single.view_mut(0, block));
                } else {
                    let (window, phase) = luma_window(block, mv);
                    picture.kernels.predict_luma(single.view_mut(0, block), clamped_window(plane, window), phase);
                }
                if partner.is_some() {
                    picture.kernels.average(mean.view_mut(0, block), single.view(0, block), fixed.view(0, block));
                }
                picture.kernels.satd_by_tiles(
                    source,
                    if partner.is_some() { mean } else { single }.view(0, block),
                    tiles,
                )
            });
            Measured { mv, satd, cost: price * satd as f32 + self.mvd_costs.against_nearer(mv, vector.predictors).0 }
        };
        let mut best = measure(vector.mv);
        for &stride in strides {
            let mut previous = best;
            for _ in 0..steps {
                let centre = best;
                let mut pair = |step: QpelMv| {
                    let mut side = |mv: QpelMv| if mv == previous.mv { previous } else { measure(mv) };
                    side(centre.mv - step).cheaper(side(centre.mv + step))
                };
                let (across, down) = (pair(QpelMv::new(stride, 0)), pair(QpelMv::new(0, stride)));
                best = best.cheaper(across).cheaper(down);
                // The corner is worth a look if neither side of it is clearly worse.
                if across.cost.max(down.cost) < centre.cost * 1.02 {
                    best = best.cheaper(measure(QpelMv::new(across.mv.x, down.mv.y)));
                }
                if best.mv == centre.mv {
                    break;
                }
                previous = centre;
            }
        }
        (Vector { mv: best.mv, cost: best.cost, ..vector }, best.satd)
    }

    /// The cheapest of each list's vector alone, and of both together.
    fn combine(&mut self, target: &PredictionBlock, vectors: [Option<(Vector, u32)>; 2]) -> PricedPart {
        let singles = vectors.iter().flatten().map(|&(vector, satd)| self.explicit_part(target.unit, &[vector], satd));
        let single = singles.reduce(PricedPart::cheaper).expect("an inter picture has a reference");
        let [Some((first, _)), Some((second, _))] = vectors else { return single };
        let mut pair = [first, second];
        let mut both = self.price_pair(target, pair);
        if both.cost < single.cost * self.tools.bi_margin {
            let weaker = usize::from(second.cost > first.cost);
            for round in 0..self.tools.bi_rounds {
                let list = weaker ^ (round % 2);
                pair[list] =
                    self.refine(target, pair[list], Some(pair[1 - list].motion()), &[1], self.tools.subpel_steps + 1).0;
            }
            if pair[0].mv != first.mv || pair[1].mv != second.mv {
                both = self.price_pair(target, pair);
            }
        }
        single.cheaper(both)
    }

    fn price_pair(&mut self, target: &PredictionBlock, pair: [Vector; 2]) -> PricedPart {
        let satd = self.prediction_satd(pair[0].motion().with(1, pair[1].reference, pair[1].mv), target.block);
        self.explicit_part(target.unit, &pair, satd)
    }
}
