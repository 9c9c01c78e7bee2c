//! What a frame would cost against one or two references, block by block, at low resolution.

use std::sync::Arc;

use hevc_me_dsp::inter::Weight;
use hevc_me_motion::{CoarseField, Findings, MeasuredSatds, Satds, SearchPicture, scout};

use super::likeness::weighted;
use super::survey::{BLOCK, Grid, SCOUT_LEVEL, Survey};
use crate::model::geometry::Square;
use crate::model::sequence::Sequence;

/// The factor on a bi-prediction's cost. Averaging gains more at full size than here, since there is more noise.
const BI_DISCOUNT: f32 = 0.9;
/// What is left of an error when both references are half as far away.
const NEARER_DISCOUNT: f32 = 0.7;

/// How a frame is predicted from one reference: the scout's vectors, and the weights of a fade.
#[derive(Clone)]
pub(crate) struct Link {
    pub field: Arc<CoarseField>,
    pub weights: Option<[Weight; 3]>,
    /// The reference, with those weights applied.
    pub target: Arc<SearchPicture>,
}

/// A reference with the weights of a fade applied: a [`Link`] that has not been scouted yet.
pub(super) struct WeightedReference {
    weights: Option<[Weight; 3]>,
    pub picture: Arc<SearchPicture>,
}

impl WeightedReference {
    pub fn new(current: &Survey, reference: &Survey) -> Self {
        let weights = current.thumbnail.fade_from(&reference.thumbnail);
        let picture = weights
            .map_or_else(|| Arc::clone(&reference.search), |weights| Arc::new(weighted(&reference.search, weights[0])));
        Self { weights, picture }
    }

    /// Scouts here, unless the device has found the `field`.
    fn link(self, current: &Survey, field: Option<CoarseField>) -> Link {
        let field = field.unwrap_or_else(|| scout(&current.search, &self.picture, SCOUT_LEVEL));
        Link { field: Arc::new(field), weights: self.weights, target: self.picture }
    }
}

/// One block's best prediction.
#[derive(Clone, Copy)]
pub(super) struct BlockCost {
    /// Its SATD, which is at most the intra cost.
    pub satd: u16,
    pub intra_satd: u16,
    /// Whether it draws on the past and on the future reference.
    pub uses: [bool; 2],
}

/// A frame's costs in one role.
#[derive(Clone)]
pub(crate) struct Costs {
    /// To the past reference, then to the future one.
    pub links: Vec<Link>,
    pub(super) blocks: Vec<BlockCost>,
}

impl Costs {
    pub(super) fn intra(sequence: &Sequence, current: &Survey) -> Self {
        let block = |&satd| BlockCost { satd, intra_satd: satd, uses: [false; 2] };
        Self { links: Vec::new(), blocks: current.intra_costs(sequence).iter().map(block).collect() }
    }

    /// The costs against the first reference alone, and against all. `findings` are the device's, if it has scouted.
    pub(super) fn measure(
        sequence: &Sequence,
        current: &Survey,
        targets: Vec<WeightedReference>,
        findings: Option<Findings>,
    ) -> [Self; 2] {
        let (fields, satds) = findings.map_or_else(Default::default, |findings| (findings.fields, findings.satds));
        let mut fields = fields.into_iter();
        let links: Vec<Link> = targets.into_iter().map(|target| target.link(current, fields.next())).collect();
        let inter = if let Some(MeasuredSatds { intra, inter }) = satds {
            current.intra_costs.get_or_init(|| intra);
            inter
        } else {
            let references: Vec<_> = links.iter().map(|link| (&*link.target, &*link.field)).collect();
            let satds = Satds::new(&current.search, SCOUT_LEVEL);
            Grid::of(sequence).places().map(|place| satds.inter(place, &references)).collect()
        };
        let [mut forward, mut all] = [(); 2].map(|()| Self::intra(sequence, current));
        for (([past, future, mean], forward), best) in inter.into_iter().zip(&mut forward.blocks).zip(&mut all.blocks) {
            best.keep_cheaper(past, [true, false]);
            *forward = *best;
            if links.len() == 2 {
                best.keep_cheaper(future, [false, true]);
                best.keep_cheaper((f32::from(mean) * BI_DISCOUNT) as u16, [true; 2]);
            }
        }
        forward.links = links[..1].to_vec();
        all.links = links;
        [forward, all]
    }

    /// A guess at the costs of the frame halfway along the link on `side`, which is two frames long and has no fade.
    pub(super) fn nearer(&self, side: usize, references: [Arc<Survey>; 2]) -> Self {
        let link = |list: usize| {
            let field = self.links[side].field.stretched(if list == side { 128 } else { -128 });
            Link { field: Arc::new(field), weights: None, target: Arc::clone(&references[list].search) }
        };
        let nearer = |&block: &BlockCost| match block.uses {
            [false, false] => block,
            _ => BlockCost { satd: (f32::from(block.satd) * NEARER_DISCOUNT) as u16, uses: [true; 2], ..block },
        };
        Self { links: vec![link(0), link(1)], blocks: self.blocks.iter().map(nearer).collect() }
    }

    /// The SATD of the whole frame.
    pub fn total(&self) -> u64 {
        self.blocks.iter().map(|block| u64::from(block.satd)).sum()
    }

    /// The same, were it an intra picture.
    pub(super) fn intra_total(&self) -> u64 {
        self.blocks.iter().map(|block| u64::from(block.intra_satd)).sum()
    }
}

impl BlockCost {
    fn keep_cheaper(&mut self, satd: u16, uses: [bool; 2]) {
        if satd <= self.satd {
            (self.satd, self.uses) = (satd, uses);
        }
    }
}

/// What the lookahead expects each part of a picture to cost.
#[derive(Clone)]
pub(crate) struct Forecast {
    pub(super) grid: Grid,
    /// Each block's best SATD and its intra SATD.
    pub(super) blocks: Vec<[u16; 2]>,
    pub scene: Scene,
}

/// What holds for the footage around a mini-GOP.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scene {
    /// A rough log2 of the bit rate: the mean block's SATD over the nominal quantiser step.
    pub activity: f32,
    /// From 0 for clean footage to 1.
    pub graininess: f32,
}

impl Forecast {
    /// The share of the blocks with any detail that a reference holds all but exactly. Camera noise keeps it low; on a
    /// screen or in a drawing it is near one.
    pub fn copied_share(&self) -> f32 {
        let detailed = self.blocks.iter().filter(|[_, intra]| *intra > 64);
        let (copied, all) = detailed.fold((0, 0), |(copied, all), [best, _]| (copied + u32::from(*best <= 8), all + 1));
        copied as f32 / all.max(1) as f32
    }

    /// The SATD of the best prediction and of intra prediction, scaled to a square that is in the picture.
    #[inline]
    pub fn satds(&self, square: Square) -> [u32; 2] {
        let block_log2 = BLOCK.ilog2() + SCOUT_LEVEL;
        let (column, row) = (square.x as usize >> block_log2, square.y as usize >> block_log2);
        let side = 1 << square.log2.saturating_sub(block_log2);
        let (mut best, mut intra) = (0, 0);
        for index in (row..row + side).flat_map(|y| (column..column + side).map(move |x| y * self.grid.columns + x)) {
            best += u32::from(self.blocks[index][0]);
            intra += u32::from(self.blocks[index][1]);
        }
        let scale = 2 * (square.log2.min(block_log2) - BLOCK.ilog2());
        [best << scale, intra << scale]
    }
}

#[cfg(test)]
mod tests {
    use hevc_me_dsp::{QpelMv, Recycler};

    use super::*;
    use crate::lookahead::Source;
    use crate::{Frame, Settings};

    #[test]
    fn flat_blocks_do_not_count_as_copied() {
        let share = |blocks: &[[u16; 2]]| {
            Forecast { grid: Grid { columns: 4, rows: 1 }, blocks: blocks.to_vec(), scene: Scene::default() }
                .copied_share()
        };
        let (black_bar, text, noisy) = ([0, 0], [0, 900], [40, 900]);
        assert_eq!(share(&[black_bar, black_bar, text, noisy]), 0.5);
        assert_eq!(share(&[black_bar; 4]), 0.0);
    }

    #[test]
    fn guessed_motion_is_the_scouted_motion_of_a_steady_pan() {
        let sequence = Sequence::new(Settings::builder(128, 128).build().unwrap()).unwrap();
        let survey = |time: usize| {
            let sample = |i: usize| fastrand::Rng::with_seed((i / 512 * 64 + (i % 128 + 4 * time) / 4) as u64).u8(..);
            let frame = Frame::from_i420(128, 128, (0..128 * 192).map(sample).collect()).unwrap();
            Source::<u8>::new(&sequence, &frame, &Recycler::default()).survey
        };
        let measure = |time, references: [usize; 2]| {
            let target = |time| WeightedReference { weights: None, picture: Arc::clone(&survey(time).search) };
            let [_, both] = Costs::measure(&sequence, &survey(time), references.map(target).into(), None);
            both
        };
        let vectors = |costs: Costs| [0, 1].map(|list| costs.links[list].field.vector(4, 4));
        let above = measure(2, [0, 4]);
        for (side, references) in [[0, 2], [2, 4]].into_iter().enumerate() {
            let scouted = vectors(measure(references[0] + 1, references));
            assert_eq!(scouted, [QpelMv::new(16, 0), QpelMv::new(-16, 0)]);
            assert_eq!(vectors(above.nearer(side, references.map(survey))), scouted);
        }
    }
}
