//! The intra trials of a square: its modes are ranked by SATD, and the leaders are coded.

use arrayvec::ArrayVec;
use hevc_me_dsp::Sample;
use hevc_me_dsp::intra::{DC, HORIZONTAL, MODES, PLANAR, VERTICAL};

use super::quantise::{BlockTrial, CodedTrial};
use super::{Choice, CtuCoder};
use crate::model::geometry::Square;
use crate::model::unit::{CHROMA_FROM_LUMA, CodedBlock, IntraModes, Leaf, Prediction, Unit};
use crate::standard::intra::{self, probable_modes};
use crate::standard::residual::BlockCoding;
use crate::write::coding_unit::{cbf_context, write_chroma_mode, write_luma_mode_flag, write_luma_mode_index};
use crate::write::signalling::{LumaMode, Signalling};

/// The full search rarely improves on the first look by more than this factor.
const SEARCH_GAIN: f32 = 1.15;

/// The most modes that get a full trial.
const LEADERS: usize = 8;

/// A mode and its SATD cost in one number that sorts by cost: the mode takes the last bits of the float.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RankedMode(u32);

impl RankedMode {
    const NONE: Self = Self(f32::MAX.to_bits());

    fn new(mode: u8, cost: f32) -> Self {
        Self(cost.to_bits() & !63 | u32::from(mode))
    }

    fn mode(self) -> u8 {
        self.0 as u8 & 63
    }

    fn cost(self) -> f32 {
        f32::from_bits(self.0)
    }
}

/// The luma modes measured so far.
struct Ranking {
    probable: [u8; 3],
    /// The bits of each probable mode, and of any other.
    bits: [f32; 4],
    tried: u64,
    /// The best first.
    leaders: [RankedMode; LEADERS],
    best_angle: RankedMode,
}

impl Ranking {
    fn enter(&mut self, mode: u8, distortion_cost: f32) {
        let place = (0..3).fold(3, |place, index| if self.probable[index] == mode { index } else { place });
        let mut entry = RankedMode::new(mode, distortion_cost + self.bits[place]);
        self.best_angle = self.best_angle.min(if mode > DC { entry } else { RankedMode::NONE });
        for leader in &mut self.leaders {
            (*leader, entry) = (entry.min(*leader), entry.max(*leader));
        }
    }
}

impl<S: Sample> CtuCoder<'_, S> {
    /// Loads the neighbours of one plane of `square` into the scratch edges.
    pub(super) fn gather_edges(&mut self, square: Square, plane: usize) {
        let (kernels, size) = (self.picture.kernels, self.picture.sequence.size);
        intra::gather_edges(kernels, size, &self.row.stripe, (square, plane), &mut self.scratch.reconstructor.edges);
    }

    /// Predicts into the stripe, from the gathered edges.
    pub(super) fn predict_intra(&mut self, square: Square, plane: usize, mode: u8) {
        let target = self.row.stripe.view_mut(plane, square.rect());
        intra::predict(self.picture.kernels, &self.scratch.reconstructor.edges, plane, mode, target);
    }

    pub(super) fn mode_bits(&self, luma: LumaMode) -> f32 {
        self.costs.count(|sink| {
            write_luma_mode_flag(sink, luma);
            write_luma_mode_index(sink, luma);
        })
    }

    fn measure_modes(&self, square: Square, ranking: &mut Ranking, modes: impl IntoIterator<Item = u8>) {
        let mut fresh = ArrayVec::<u8, MODES>::new();
        for mode in modes {
            if usize::from(mode) < MODES && ranking.tried >> mode & 1 == 0 {
                ranking.tried |= 1 << mode;
                fresh.push(mode);
            }
        }
        let (source, mut satds) = (self.picture.source.view(0, square.rect()), [0; MODES]);
        self.picture.kernels.intra_costs(source, &self.scratch.reconstructor.edges, &fresh, &mut satds[..fresh.len()]);
        let price = self.pricing.prices(square).satd;
        for (&mode, satd) in fresh.iter().zip(satds) {
            ranking.enter(mode, price * satd as f32);
        }
    }

    /// Ranks the luma modes by SATD, best first, unless a first look shows that none will cost less than `limit`.
    fn rank_modes(&self, square: Square, probable: [u8; 3], leads: &[u8], limit: f32) -> Option<Ranking> {
        let bits = |mode| self.mode_bits(LumaMode { mode, probable });
        let bits = [bits(probable[0]), bits(probable[1]), bits(probable[2]), bits(MODES as u8)];
        let mut ranking =
            Ranking { probable, bits, tried: 0, leaders: [RankedMode::NONE; _], best_angle: RankedMode::NONE };
        self.measure_modes(square, &mut ranking, probable.into_iter().chain([PLANAR]).chain(leads.iter().copied()));
        if leads.is_empty() {
            if limit.is_finite() {
                self.measure_modes(square, &mut ranking, [HORIZONTAL, VERTICAL]);
                if ranking.leaders[0].cost() > limit * SEARCH_GAIN {
                    return None;
                }
            }
            let mut step = self.tools.intra_step;
            self.measure_modes(square, &mut ranking, (2..MODES as u8).step_by(step.into()).chain([DC]));
            while step > 1 {
                step /= 2;
                let angle = ranking.best_angle.mode();
                self.measure_modes(square, &mut ranking, [angle.saturating_sub(step), angle + step]);
            }
        }

        (ranking.leaders[0].cost() <= limit).then_some(ranking)
    }

    /// Predicts and codes one block from the gathered edges. The stripe is left with the prediction alone.
    fn code_intra_block(&mut self, modes: &IntraModes, square: Square, plane: usize, depth: u32) -> CodedTrial {
        self.predict_intra(square, plane, modes.mode(square, plane));
        let trial = BlockTrial {
            coding: BlockCoding::new(
                &self.picture.sequence,
                &Prediction::Intra(*modes),
                self.pricing.qp(square),
                (square, plane),
            ),
            source: self.picture.source.view(plane, square.rect()),
            prediction: self.row.stripe.view(plane, square.rect()),
            price: self.pricing.prices(square).of_plane(plane),
            flag_context: cbf_context(plane, depth),
        };
        self.scratch.block_coder.code(self.picture, &self.costs, trial, &mut self.scratch.decided.residuals.groups)
    }

    /// Codes the leading modes of a ranking, and returns the cheapest.
    fn choose_luma(&mut self, square: Square, ranking: &Ranking, depth: u32) -> (LumaMode, CodedTrial) {
        let bar = ranking.leaders[0].cost() * self.tools.intra_margin;
        let mut best: Option<(f32, LumaMode, CodedTrial)> = None;
        for leader in ranking.leaders.iter().take(self.tools.intra_trials).take_while(|leader| leader.cost() <= bar) {
            let luma = LumaMode { mode: leader.mode(), probable: ranking.probable };
            let modes = IntraModes { luma: [luma.mode; 4], quartered: false, chroma: CHROMA_FROM_LUMA };
            let coded = self.code_intra_block(&modes, square, 0, depth);
            let cost = coded.cost + self.mode_bits(luma) + self.costs.of(cbf_context(0, depth), coded.block.is_coded());
            if best.is_none_or(|best| cost < best.0) {
                best = Some((cost, luma, coded));
            }
        }
        let (_, luma, coded) = best.expect("the first mode is always tried");
        (luma, coded)
    }

    /// The intra_chroma_pred_mode with the lowest SATD cost.
    fn choose_chroma_mode(&mut self, square: Square, modes: IntraModes) -> u8 {
        let (picture, rect) = (self.picture, square.rect());
        let price = self.pricing.prices(square).sse[1].sqrt();
        let mut costs =
            [0, 1, 2, 3, CHROMA_FROM_LUMA].map(|chroma| self.costs.count(|sink| write_chroma_mode(sink, chroma)));
        for plane in 1..3 {
            self.gather_edges(square, plane);
            for (chroma, cost) in (0..).zip(&mut costs) {
                self.predict_intra(square, plane, IntraModes { chroma, ..modes }.mode(square, plane));
                *cost += price
                    * picture.kernels.satd(picture.source.view(plane, rect), self.row.stripe.view(plane, rect)) as f32;
            }
        }
        (0..).zip(costs).min_by(|a, b| a.1.total_cmp(&b.1)).map_or(CHROMA_FROM_LUMA, |(chroma, _)| chroma)
    }

    /// Completes a unit whose luma leaves were appended from `start`, by coding its chroma into the last of them.
    fn finish_intra(&mut self, square: Square, mut modes: IntraModes, start: usize, mut cost: f32) -> Choice {
        if self.tools.chroma_modes {
            modes.chroma = self.choose_chroma_mode(square, modes);
        }
        let end = self.scratch.decided.residuals.leaves.len();
        for plane in 1..3 {
            self.gather_edges(square, plane);
            let coded = self.code_intra_block(&modes, square, plane, 0);
            self.scratch.decided.residuals.leaves[end - 1].blocks[plane] = coded.block;
            cost += coded.cost;
        }
        self.intra_choice(square, modes, start, cost)
    }

    pub(super) fn intra_choice(&self, square: Square, modes: IntraModes, start: usize, cost: f32) -> Choice {
        let leaves = start..self.scratch.decided.residuals.leaves.len();
        let unit = Unit { square, prediction: Prediction::Intra(modes), qp: self.pricing.qp(square), leaves };
        self.choice(unit, Signalling::of_intra(&self.row.blocks, square, modes), cost)
    }

    pub(super) fn push_luma_leaf(&mut self, square: Square, luma: CodedBlock) {
        self.scratch
            .decided
            .residuals
            .leaves
            .push(Leaf { square, blocks: [luma, CodedBlock::default(), CodedBlock::default()] });
    }

    /// The best intra coding of a square of up to 32x32, if its SATD cost is within `limit`.
    /// `leads` are modes known to be good, which spare the search.
    pub(super) fn try_intra(&mut self, square: Square, leads: &[u8], limit: f32) -> Option<Choice> {
        self.gather_edges(square, 0);
        let ranking = self.rank_modes(square, probable_modes(&self.row.blocks, square, [DC; 4]), leads, limit)?;
        let (luma, coded) = self.choose_luma(square, &ranking, 0);
        let start = self.scratch.decided.residuals.leaves.len();
        self.push_luma_leaf(square, coded.block);
        let modes = IntraModes { luma: [luma.mode; 4], quartered: false, chroma: CHROMA_FROM_LUMA };
        Some(self.finish_intra(square, modes, start, coded.cost))
    }

    /// The same modes over four transform blocks, each predicted from the one before.
    pub(super) fn try_split_transform(&mut self, square: Square, modes: IntraModes) -> Choice {
        let (start, mut cost) = (self.scratch.decided.residuals.leaves.len(), 0.0);
        for child in square.children() {
            let mut leaf = Leaf { square: child, blocks: [CodedBlock::default(); 3] };
            for (plane, covered) in Leaf::planes(child) {
                self.gather_edges(covered, plane);
                let coded = self.code_intra_block(&modes, covered, plane, square.log2 - covered.log2);
                self.add_residual(&Prediction::Intra(modes), self.pricing.qp(square), (covered, plane), coded.block);
                leaf.blocks[plane] = coded.block;
                cost += coded.cost;
            }
            self.scratch.decided.residuals.leaves.push(leaf);
        }
        self.intra_choice(square, modes, start, cost)
    }

    /// PART_NxN: a mode for each 4x4 quarter. Gives up once it costs `bound`.
    pub(super) fn try_quartered(&mut self, square: Square, bound: f32) -> Option<Choice> {
        let mut modes = IntraModes { luma: [DC; 4], quartered: true, chroma: CHROMA_FROM_LUMA };
        let (start, mut cost, mut bits) = (self.scratch.decided.residuals.leaves.len(), 0.0, 0.0);
        for (index, quarter) in square.children().into_iter().enumerate() {
            self.gather_edges(quarter, 0);
            let ranking =
                self.rank_modes(quarter, probable_modes(&self.row.blocks, quarter, modes.luma), &[], f32::INFINITY)?;
            let (luma, coded) = self.choose_luma(quarter, &ranking, 1);
            modes.luma[index] = luma.mode;
            cost += coded.cost;
            bits += self.mode_bits(luma);
            if cost + bits > bound {
                return None;
            }
            self.predict_intra(quarter, 0, luma.mode);
            self.add_residual(&Prediction::Intra(modes), self.pricing.qp(square), (quarter, 0), coded.block);
            self.push_luma_leaf(quarter, coded.block);
        }
        Some(self.finish_intra(square, modes, start, cost))
    }
}
