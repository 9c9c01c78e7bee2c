//! One transform block, from its residual to its levels.
//!
//! Distortion is measured on the coefficients, so a trial needs no inverse transform.

use hevc_me_dsp::quant::{LEVEL_SCALE, Levels, Quantiser, RECIPROCALS};
use hevc_me_dsp::{Sample, View};

use super::level_costs::LevelCosts;
use super::levels::LevelChooser;
use super::texture::TextureLoss;
use crate::decide::Picture;
use crate::model::unit::{CodedBlock, Group, descending};
use crate::standard::residual::{BlockCoding, Coefficients};
use crate::write::sink::BinCosts;

/// The quantiser's rounding, in 512ths of a step. RDOQ only lowers levels, so it starts from about the nearest.
const ROUNDING: u32 = 225;
/// No block with a level takes fewer bits, so a smaller error is not worth a transform.
const CHEAPEST_BLOCK_BITS: f32 = 6.0;

/// A transform block to try, and the prices that it is judged by.
#[derive(Clone, Copy)]
pub(super) struct BlockTrial<'a, S> {
    pub coding: BlockCoding,
    pub source: View<'a, S>,
    pub prediction: View<'a, S>,
    /// Bits for a unit of squared error.
    pub price: f32,
    /// The context of its coded block flag.
    pub flag_context: usize,
}

/// The outcome of a [`BlockTrial`].
#[derive(Clone, Copy)]
pub(super) struct CodedTrial {
    pub block: CodedBlock,
    /// The cost of its distortion and levels, but not of its coded block flag.
    pub cost: f32,
    /// The cost of its distortion if it has no levels.
    pub uncoded_cost: f32,
}

/// The working memory of transform blocks.
pub(super) struct BlockCoder {
    coefficients: Coefficients,
    levels: Levels,
    pub level_costs: LevelCosts,
}

impl BlockCoder {
    pub fn new() -> Self {
        Self { coefficients: Coefficients([0; _]), levels: Levels::default(), level_costs: LevelCosts::new() }
    }

    /// Chooses a block's levels and appends them to `groups`.
    pub fn code<S: Sample>(
        &mut self,
        picture: &Picture<S>,
        costs: &BinCosts,
        trial: BlockTrial<S>,
        groups: &mut Vec<Group>,
    ) -> CodedTrial {
        picture.sequence.settings.simd.run(
            #[inline(always)]
            || self.code_inline(picture, costs, trial, groups),
        )
    }

    #[inline(always)]
    fn code_inline<S: Sample>(
        &mut self,
        picture: &Picture<S>,
        costs: &BinCosts,
        trial: BlockTrial<S>,
        groups: &mut Vec<Group>,
    ) -> CodedTrial {
        let (kernels, tools) = (picture.kernels, &picture.sequence.tools);
        let BlockTrial { coding, source, prediction, price, flag_context } = trial;
        let (kind, log2) = (coding.kind, coding.kind.scan.log2_size);
        let error_cost = price * kernels.sse(source, prediction) as f32;
        let texture =
            if kind.is_luma { TextureLoss::new(picture, source, prediction, price) } else { Default::default() };
        let (uncoded_cost, lean) = (error_cost + texture.cost, texture.lean(picture));
        let uncoded = CodedTrial { block: CodedBlock::default(), cost: uncoded_cost, uncoded_cost };
        if uncoded_cost < CHEAPEST_BLOCK_BITS + tools.zero_block * (1 << (2 * log2)) as f32 {
            return uncoded;
        }
        kernels.forward_transform(source, prediction, coding.transform(), &mut self.coefficients.0[..1 << (2 * log2)]);

        let (octave, within) = coding.step::<S>();
        let shift = 29 + octave - S::DEPTH - log2;
        let rounding = ROUNDING + (512.0 * lean) as u32;
        let quantiser = Quantiser { scale: RECIPROCALS[within], shift, rounding: rounding << (shift - 9) };
        kernels.quantise(&self.coefficients.0[..1 << (2 * log2)], kind.scan, quantiser, &mut self.levels);
        if self.levels.coded_groups == 0 {
            return uncoded;
        }

        let step = (LEVEL_SCALE[within] << octave) as f32 / 64.0;
        let chooser = LevelChooser {
            kind,
            costs,
            level_costs: &self.level_costs,
            coefficients: &self.coefficients.0,
            per_step: quantiser.scale as f32 / (1 << shift) as f32,
            // Levels are taken to bring back as large a share of the lost texture as they remove of the error.
            price: price * uncoded_cost / error_cost * step * step,
            lean,
        };
        let mut change = chooser.optimise(&mut self.levels);
        let flag = costs.of(flag_context, true) - costs.of(flag_context, false);
        if self.levels.coded_groups == 0 || change + flag >= 0.0 {
            return uncoded;
        }
        if lean > 0.0 {
            change += chooser.leaning(&self.levels);
        }
        if tools.sign_hiding {
            change += chooser.hide_signs(&mut self.levels);
        }
        CodedTrial { block: self.store(groups), cost: uncoded_cost + change, uncoded_cost }
    }

    #[inline(always)]
    fn store(&self, groups: &mut Vec<Group>) -> CodedBlock {
        let (levels, start) = (&self.levels, groups.len());
        let group = |index: usize| Group { levels: levels.values[index], significant: levels.significant[index] };
        for index in descending(levels.coded_groups) {
            groups.push(group(index));
        }
        CodedBlock { coded: levels.coded_groups, start: start as u32, end: groups.len() as u32 }
    }
}
