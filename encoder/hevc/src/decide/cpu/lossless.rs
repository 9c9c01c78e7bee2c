//! Decides a CTU of a lossless stream, whose units all bypass the transform and the quantiser (H.265 8.6.2).
//!
//! There is no distortion, so a cost is only bits. The reconstruction is the source, so no trial waits for another's.

use arrayvec::ArrayVec;
use hevc_me_dsp::intra::{DC, HORIZONTAL, MODES, PLANAR, VERTICAL};
use hevc_me_dsp::{QpelMv, Sample, View};

use super::search::Leads;
use super::{Choice, CtuCoder};
use crate::model::geometry::{MAX_TU_LOG2, MIN_CU_LOG2, Shape, Square};
use crate::model::unit::{
    BlockKind, CHROMA_FROM_LUMA, CodedBlock, Group, IntraModes, Leaf, Motion, Prediction, Residuals, Unit,
};
use crate::standard::intra::{self, probable_modes};
use crate::write::coding_unit::{cbf_context, pack_pcm, split_transform_context, write_chroma_mode};
use crate::write::contexts::SPLIT_CU;
use crate::write::residual::write_residual;
use crate::write::signalling::{InterPart, LumaMode, MotionCode};
use crate::write::sink::BinCosts;

/// A prediction gets a trial if the guess at its bits is within a factor of the best: intra's of inter's, a motion's of
/// another motion's, and an intra mode's of another mode's.
const INTRA_MARGIN: f32 = 1.05;
const MOTION_MARGIN: f32 = 1.1;
const MODE_MARGIN: f32 = 1.25;

/// Five merge candidates, the search's motion and eight neighbours, by the guess at their bits, best first.
type RankedMotions = ArrayVec<(f32, InterPart), 14>;

/// About the bits of a residual with this SAD, were it Laplacian. It only ranks predictions.
fn guess_bits(sad: u32, square: Square) -> f32 {
    let samples = (1 << (2 * square.log2)) as f32;
    samples * (1.0 + 5.0 * sad as f32 / samples).log2()
}

/// Appends the residual of a block as its levels, and returns them with their bits.
fn code_block<S: Sample>(
    [source, prediction]: [View<S>; 2],
    kind: BlockKind,
    costs: &BinCosts,
    residuals: &mut Residuals,
) -> (CodedBlock, f32) {
    let (start, mut coded) = (residuals.groups.len(), 0);
    for index in (0..kind.scan.group_count()).rev() {
        let (left, top) = <[u8; 2]>::from(kind.scan.groups[index]).map(|place| 4 * usize::from(place)).into();
        let differences: [[i16; 4]; 4] = std::array::from_fn(|y| {
            let [source, prediction] = [source, prediction].map(|view| &view.row(top + y)[left..left + 4]);
            std::array::from_fn(|x| (source[x].into() - prediction[x].into()) as i16)
        });
        if differences != [[0; 4]; 4] {
            let levels = kind.scan.within.map(|(x, y)| differences[usize::from(y % 4)][usize::from(x % 4)]);
            let significant = levels.iter().rfold(0, |mask, &level| mask << 1 | u16::from(level != 0));
            residuals.groups.push(Group { levels, significant });
            coded |= 1 << index;
        }
    }
    let groups = &residuals.groups[start..];
    let bits = if coded == 0 { 0.0 } else { costs.count(|sink| write_residual(sink, kind, coded, groups, false)) };
    (CodedBlock { coded, start: start as u32, end: residuals.groups.len() as u32 }, bits)
}

fn cheaper(best: Option<Choice>, other: Option<Choice>) -> Option<Choice> {
    best.into_iter().chain(other).min_by(|a, b| a.cost.total_cmp(&b.cost))
}

impl<S: Sample> CtuCoder<'_, S> {
    pub(super) fn decide_lossless_ctu(&mut self, ctu: Square) {
        let (picture, rect) = (self.picture, self.picture.sequence.size.clip(ctu.rect()));
        for plane in 0..3 {
            picture.kernels.copy(self.row.stripe.view_mut(plane, rect), picture.source.view(plane, rect));
        }
        self.decide_lossless(ctu, Leads::default());
    }

    /// Decides a node of the coding quadtree, and returns its bits.
    fn decide_lossless(&mut self, square: Square, mut leads: Leads) -> f32 {
        let size = self.picture.sequence.size;
        if !size.contains(square.x, square.y) {
            return 0.0;
        }
        let context = SPLIT_CU + self.row.blocks.smaller_neighbours(square);
        let has_flag = size.holds(square) && square.log2 > MIN_CU_LOG2;
        let [whole_flag, split_flag] =
            [false, true].map(|split| if has_flag { self.costs.of(context, split) } else { 0.0 });
        let whole = size.holds(square).then(|| self.best_lossless_unit(square, &mut leads)).flatten();
        let bound = whole.as_ref().map_or(f32::INFINITY, |whole| whole.cost + whole_flag);
        let mark = self.scratch.decided.units.len();
        if square.log2 > MIN_CU_LOG2 && whole.as_ref().is_none_or(|whole| !whole.unit.is_skipped()) {
            let quarters = square.children().into_iter().try_fold(split_flag, |bits, child| {
                Some(bits + self.decide_lossless(child, leads)).filter(|&bits| bits < bound)
            });
            if let Some(bits) = quarters {
                return bits;
            }
        }
        let (unit, decided) = (whole.expect("only a whole unit bounds its quarters").unit, &mut self.scratch.decided);
        self.row.blocks.enter(&unit, &decided.residuals);
        decided.units.truncate(mark);
        decided.units.push(unit);
        bound
    }

    /// `None` for a CTU of an intra picture, which is always split.
    fn best_lossless_unit(&mut self, square: Square, leads: &mut Leads) -> Option<Choice> {
        let inter = (!self.picture.searched.is_empty()).then(|| self.best_lossless_inter(square, leads));
        if square.log2 > MAX_TU_LOG2 || inter.as_ref().is_some_and(|(choice, _)| choice.unit.is_skipped()) {
            return inter.map(|(choice, _)| choice);
        }
        let (mut best, limit) =
            inter.map_or((None, f32::INFINITY), |(choice, guess)| (Some(choice), guess * INTRA_MARGIN));
        best = cheaper(best, self.try_lossless_intra(square, false, limit));
        if square.log2 == MIN_CU_LOG2 && best.as_ref().is_none_or(|best| best.has_levels) {
            best = cheaper(best, self.try_lossless_intra(square, true, limit));
        }
        // Noise can take more bits than its samples have, and at ten bits more than A.3.2 allows.
        let raw_bits = ((3 * S::DEPTH) << (2 * square.log2 - 1)) as f32;
        let pcm = best.as_ref().is_none_or(|best| best.cost > raw_bits).then(|| self.try_pcm(square));
        cheaper(best, pcm)
    }

    fn try_pcm(&mut self, square: Square) -> Choice {
        let (residuals, source) = (&mut self.scratch.decided.residuals, &self.picture.source);
        let (first_leaf, start) = (residuals.leaves.len(), residuals.pcm.len() as u32);
        pack_pcm([0, 1, 2].map(|plane| source.view(plane, square.rect())), &mut residuals.pcm);
        residuals
            .leaves
            .push(Leaf { square, blocks: [CodedBlock { coded: 0, start, end: residuals.pcm.len() as u32 }; 3] });
        self.intra_choice(square, IntraModes::PCM, first_leaf, 0.0)
    }

    /// The best inter unit, and the lowest guess at the bits of its luma and its motion.
    fn best_lossless_inter(&mut self, square: Square, leads: &mut Leads) -> (Choice, f32) {
        let target = self.target(square, square.rect());
        let mut ranked = RankedMotions::new();
        let merges = Self::merge_parts(&target, Shape::Whole, 0);
        if merges.into_iter().map(|part| self.rank_motion(square, part, &mut ranked)).min() != Some(0) {
            let own = match self.hint(square) {
                Some(hint) => self.fitted_motion(&target, &hint),
                None => self.search_motion(&target, leads),
            };
            self.rank_motion(square, own.part, &mut ranked);
            // The search went by SATD, which suits a transform.
            for list in 0..2 {
                let best = ranked[0].1.motion;
                let Some((reference, mv)) = best.get(list) else { continue };
                for (x, y) in [(-1, 0), (1, 0), (0, -1), (0, 1)] {
                    let motion = best.with(list, reference, mv + QpelMv::new(x, y));
                    let code = MotionCode::explicit(motion, &target.surroundings, &self.mvd_costs);
                    self.rank_motion(square, InterPart { motion, code }, &mut ranked);
                }
            }
        }
        let (least, trials) = (ranked[0].0, self.tools.merge_trials + 1);
        let leaders = ranked.into_iter().take(trials).take_while(|&(guess, _)| guess <= least * MOTION_MARGIN);
        let best = leaders.map(|(_, part)| Some(self.try_lossless_motion(square, part))).fold(None, cheaper);
        (best.expect("there is always a merge candidate"), least)
    }

    /// Enters a motion unless it is there already, and returns its luma SAD.
    fn rank_motion(&mut self, square: Square, part: InterPart, ranked: &mut RankedMotions) -> u32 {
        let (picture, rect) = (self.picture, square.rect());
        let predicted = self.scratch.predictions.luma(picture, part.motion, rect);
        let sad = picture.kernels.sad(picture.source.view(0, rect), predicted);
        if ranked.iter().all(|(_, other)| other.motion != part.motion) {
            let guess = guess_bits(sad, square) + self.priced_part(square, part, 0).cost;
            ranked.insert(ranked.partition_point(|&(other, _)| other <= guess), (guess, part));
        }
        sad
    }

    fn try_lossless_motion(&mut self, square: Square, part: InterPart) -> Choice {
        let (mut unit, signalling) = self.bare_unit(square, Shape::Whole, [part; 2]);
        let first_leaf = self.scratch.decided.residuals.leaves.len();
        let (bits, _) = self.code_lossless_tree(&unit, part.motion, square);
        if bits > 0.0 {
            unit.leaves = first_leaf..self.scratch.decided.residuals.leaves.len();
        }
        self.choice(unit, signalling, bits)
    }

    /// Appends the leaves of a node of an inter unit's transform tree. Returns the bits of its levels, and of its flags.
    fn code_lossless_tree(&mut self, unit: &Unit, motion: Motion, square: Square) -> (f32, f32) {
        let (picture, depth) = (self.picture, unit.square.log2 - square.log2);
        let implied = picture.slice.syntax.implied_transform_split(&unit.prediction, square.log2, depth);
        let split_flag = |coder: &Self, split| {
            implied.map_or(coder.costs.of(split_transform_context(square.log2.min(MAX_TU_LOG2)), split), |_| 0.0)
        };
        let mut leaf = Leaf { square, blocks: [CodedBlock::default(); 3] };
        let mut whole = (if implied == Some(true) { f32::INFINITY } else { 0.0 }, split_flag(self, false));
        for (plane, covered) in Leaf::planes(square).filter(|_| implied != Some(true)) {
            let predicted = self.scratch.predictions.unit(picture, unit.square, Shape::Whole, [motion; 2]);
            let views = [picture.source.view(plane, covered.rect()), predicted.view(plane, covered.rect())];
            let kind = unit.prediction.block_kind(covered, plane);
            let (block, bits) = code_block(views, kind, &self.costs, &mut self.scratch.decided.residuals);
            leaf.blocks[plane] = block;
            whole = (
                whole.0 + bits,
                whole.1 + self.costs.of(cbf_context(plane, unit.square.log2 - covered.log2), block.is_coded()),
            );
        }
        let mark = self.scratch.decided.residuals.leaves.len();
        if implied != Some(false) && whole.0 > 0.0 {
            let split = square.children().into_iter().fold((0.0, split_flag(self, true)), |sum, child| {
                let (levels, flags) = self.code_lossless_tree(unit, motion, child);
                (sum.0 + levels, sum.1 + flags)
            });
            if split.0 + split.1 < whole.0 + whole.1 {
                return split;
            }
        }
        self.scratch.decided.residuals.leaves.truncate(mark);
        self.scratch.decided.residuals.leaves.push(leaf);
        whole
    }

    /// Predicts one plane of a square from the gathered edges, beside the stripe, and returns its SAD.
    fn predict_aside(&mut self, square: Square, plane: usize, mode: u8) -> u32 {
        let (picture, probe) = (self.picture, &mut self.scratch.probes[0]);
        intra::predict(
            picture.kernels,
            &self.scratch.reconstructor.edges,
            plane,
            mode,
            probe.view_mut(plane, square.rect()),
        );
        picture.kernels.sad(picture.source.view(plane, square.rect()), probe.view(plane, square.rect()))
    }

    fn code_lossless_intra_block(&mut self, modes: IntraModes, square: Square, plane: usize) -> (CodedBlock, f32) {
        self.predict_aside(square, plane, modes.mode(square, plane));
        let views = [self.picture.source.view(plane, square.rect()), self.scratch.probes[0].view(plane, square.rect())];
        code_block(
            views,
            Prediction::Intra(modes).block_kind(square, plane),
            &self.costs,
            &mut self.scratch.decided.residuals,
        )
    }

    /// The luma modes of a block by the guess at their bits, best first. Angles are searched from coarse to fine.
    fn rank_lossless_modes(&mut self, square: Square, probable: [u8; 3]) -> ArrayVec<(f32, u8), MODES> {
        let mut ranked = ArrayVec::<(f32, u8), MODES>::new();
        let mut tried = 0_u64;
        let mut rank = |coder: &mut Self, ranked: &mut ArrayVec<(f32, u8), MODES>, mode: u8| {
            if usize::from(mode) < MODES && tried >> mode & 1 == 0 {
                tried |= 1 << mode;
                let guess = guess_bits(coder.predict_aside(square, 0, mode), square)
                    + coder.mode_bits(LumaMode { mode, probable });
                ranked.insert(ranked.partition_point(|&(other, _)| other <= guess), (guess, mode));
            }
        };
        probable.into_iter().chain([PLANAR, DC, HORIZONTAL, VERTICAL]).for_each(|mode| rank(self, &mut ranked, mode));
        // A larger block is so far from its edges that only a flat one gains from intra prediction.
        if square.log2 > MIN_CU_LOG2 {
            return ranked;
        }
        let mut step = self.tools.intra_step;
        (2..MODES as u8).step_by(step.into()).for_each(|mode| rank(self, &mut ranked, mode));
        while step > 1 {
            step /= 2;
            let angle = ranked.iter().map(|&(_, mode)| mode).find(|&mode| mode > DC).unwrap_or(VERTICAL);
            [angle.saturating_sub(step), angle + step].into_iter().for_each(|mode| rank(self, &mut ranked, mode));
        }
        ranked
    }

    /// The best intra unit, whole or with a mode for each quarter, unless the guess at its luma passes `limit`.
    fn try_lossless_intra(&mut self, square: Square, quartered: bool, limit: f32) -> Option<Choice> {
        let mut modes = IntraModes { luma: [DC; 4], quartered, chroma: CHROMA_FROM_LUMA };
        let blocks = if quartered { &square.children()[..] } else { &[square] };
        let (first_leaf, mut bits, mut guess) = (self.scratch.decided.residuals.leaves.len(), 0.0, 0.0);
        for (index, &block) in blocks.iter().enumerate() {
            self.gather_edges(block, 0);
            let probable = probable_modes(&self.row.blocks, block, modes.luma);
            let ranked = self.rank_lossless_modes(block, probable);
            guess += ranked[0].0;
            if guess > limit {
                return None;
            }
            let leaders = ranked
                .iter()
                .take(self.tools.intra_trials + 1)
                .take_while(|leader| leader.0 <= ranked[0].0 * MODE_MARGIN);
            let trials = leaders.map(|&(_, mode)| {
                let (coded, bits) = self.code_lossless_intra_block(IntraModes { luma: [mode; 4], ..modes }, block, 0);
                let flag = self.costs.of(cbf_context(0, quartered.into()), coded.is_coded());
                (bits + flag + self.mode_bits(LumaMode { mode, probable }), mode, coded, bits)
            });
            let (_, mode, coded, block_bits) = trials.min_by(|a, b| a.0.total_cmp(&b.0))?;
            modes.luma[index..].fill(mode);
            bits += block_bits;
            self.push_luma_leaf(block, coded);
        }
        modes.chroma = self.choose_lossless_chroma_mode(square, modes);
        for plane in 1..3 {
            self.gather_edges(square, plane);
            let (coded, block_bits) = self.code_lossless_intra_block(modes, square, plane);
            self.scratch.decided.residuals.leaves.last_mut()?.blocks[plane] = coded;
            bits += block_bits;
        }
        Some(self.intra_choice(square, modes, first_leaf, bits))
    }

    fn choose_lossless_chroma_mode(&mut self, square: Square, modes: IntraModes) -> u8 {
        let mut guesses =
            [0, 1, 2, 3, CHROMA_FROM_LUMA].map(|chroma| self.costs.count(|sink| write_chroma_mode(sink, chroma)));
        for plane in 1..3 {
            self.gather_edges(square, plane);
            for (chroma, guess) in (0..).zip(&mut guesses) {
                let sad = self.predict_aside(square, plane, IntraModes { chroma, ..modes }.mode(square, plane));
                *guess += guess_bits(sad, square.children()[0]);
            }
        }
        (0..).zip(guesses).min_by(|a, b| a.1.total_cmp(&b.1)).map_or(CHROMA_FROM_LUMA, |(chroma, _)| chroma)
    }
}
