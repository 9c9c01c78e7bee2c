//! One transform block, from residual to levels and back (H.265 8.6).
//!
//! Distortion is measured on the coefficients, so a trial needs no inverse transform.

use hevc_me_dsp::quant::{Levels, Quantiser};
use hevc_me_dsp::transform::{Extent, Transform};
use hevc_me_dsp::{Kernels, Sample, View, ViewMut};

use super::level_costs::LevelCosts;
use super::levels::LevelChooser;
use crate::picture::Picture;
use crate::syntax::residual::{BlockKind, descending};
use crate::syntax::sink::BinCosts;
use crate::unit::{CodedBlock, Group};

/// In 512ths of a step. RDOQ only lowers levels, so it starts from nearly the nearest.
const ROUNDING: u32 = 225;
/// No block with a level takes fewer bits, so a smaller error is not worth a transform.
const CHEAPEST_BLOCK_BITS: f32 = 6.0;

/// levelScale of 8.6.4.2.
const LEVEL_SCALE: [i32; 6] = [40, 45, 51, 57, 64, 72];
/// 2^20 over each of those.
const RECIPROCALS: [u32; 6] = [26214, 23302, 20560, 18396, 16384, 14564];

/// How one transform block is coded.
#[derive(Clone, Copy)]
pub(super) struct BlockCoding {
    pub kind: BlockKind,
    pub is_intra: bool,
    /// Of this plane, without the offset for the sample depth.
    pub qp: i32,
}

impl BlockCoding {
    fn transform(&self) -> Transform {
        if self.is_intra && self.kind.is_luma && self.kind.scan.log2_size == 2 {
            Transform::Dst
        } else {
            Transform::Dct
        }
    }

    /// The step's octave, and its place within the octave.
    fn step<S: Sample>(&self) -> (u32, usize) {
        let qp = (self.qp + 6 * (S::DEPTH as i32 - 8)) as u32;
        (qp / 6, qp as usize % 6)
    }
}

/// What a transform block is worth coding against.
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
    /// Of its distortion and levels, but not its flag.
    pub cost: f32,
    /// Of the prediction's distortion.
    pub uncoded_cost: f32,
}

#[repr(align(64))]
struct Coefficients([i16; 1024]);

/// The working memory of transform blocks.
pub(super) struct BlockCoder {
    coefficients: Coefficients,
    /// All zero between blocks.
    scaled: Coefficients,
    levels: Levels,
    pub level_costs: LevelCosts,
}

impl BlockCoder {
    pub fn new() -> Self {
        Self {
            coefficients: Coefficients([0; _]),
            scaled: Coefficients([0; _]),
            levels: Levels::default(),
            level_costs: LevelCosts::new(),
        }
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
        let uncoded_cost = price * kernels.sse(source, prediction) as f32;
        let uncoded = CodedTrial { block: CodedBlock::default(), cost: uncoded_cost, uncoded_cost };
        if uncoded_cost < CHEAPEST_BLOCK_BITS + tools.zero_block * (1 << (2 * log2)) as f32 {
            return uncoded;
        }
        kernels.forward_transform(source, prediction, coding.transform(), &mut self.coefficients.0[..1 << (2 * log2)]);

        let (octave, within) = coding.step::<S>();
        let shift = 29 + octave - S::DEPTH - log2;
        let quantiser = Quantiser { scale: RECIPROCALS[within], shift, rounding: ROUNDING << (shift - 9) };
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
            price: price * step * step,
        };
        let mut change = chooser.optimise(&mut self.levels);
        let flag = costs.of(flag_context, true) - costs.of(flag_context, false);
        if self.levels.coded_groups == 0 || change + flag >= 0.0 {
            return uncoded;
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

    /// Scales a block's levels (8.6.3) and adds their inverse transform to the prediction in `target`.
    pub fn add_residual<S: Sample>(
        &mut self,
        kernels: &dyn Kernels<S>,
        coding: BlockCoding,
        (coded, groups): (u64, &[Group]),
        target: ViewMut<S>,
    ) {
        let scan = coding.kind.scan;
        let (octave, within) = coding.step::<S>();
        let (scale, shift) = (i64::from(LEVEL_SCALE[within]) << (octave + 4), S::DEPTH + scan.log2_size - 5);
        let mut extent = Extent::default();
        for (index, group) in descending(coded).zip(groups) {
            for position in descending(group.significant) {
                let raster = usize::from(scan.raster[16 * index + position]);
                let value = (i64::from(group.levels[position]) * scale + (1 << (shift - 1))) >> shift;
                self.scaled.0[raster] = value.clamp(-32768, 32767) as i16;
                extent.columns = extent.columns.max((raster & ((1 << scan.log2_size) - 1)) + 1);
                extent.rows = extent.rows.max((raster >> scan.log2_size) + 1);
            }
        }
        kernels.inverse_transform(target, &self.scaled.0[..1 << (2 * scan.log2_size)], coding.transform(), extent);
        self.scaled.0[..extent.rows << scan.log2_size].fill(0);
    }
}
