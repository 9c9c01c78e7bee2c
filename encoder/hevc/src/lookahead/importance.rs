//! Importance: how much a block's error counts, given the blocks that are predicted from it.
//!
//! An error is copied into all of those blocks, so the more important a block is, the lower its QP.

use super::costs::Costs;
use super::perception::Perception;
use super::survey::{BLOCK, Grid, SCOUT_LEVEL, Survey};
use super::window::Member;
use crate::model::geometry::QP_GROUP_LOG2;
use crate::model::qp::{QpMap, quantiser_step};
use crate::model::sequence::Sequence;
use crate::model::structure::Role;

/// Keeps flat blocks, where every prediction is good, from counting as unpredicted.
const INTRA_HEADER_SATD: f32 = 16.0;

/// For each block, the importance that it inherits from later pictures.
#[derive(Clone)]
pub(super) struct Inherited(Vec<f32>);

/// A block's importance before it inherits any: 1, or less where texture hides error and so raises its QP.
fn own_importance(perceptual_offset: f32) -> f32 {
    if perceptual_offset == 0.0 { 1.0 } else { (-perceptual_offset / 3.0).exp2() }
}

impl Inherited {
    pub fn nothing(grid: Grid) -> Self {
        Self(vec![0.0; grid.columns * grid.rows])
    }

    /// With no lookahead, a fixed guess. Every fourth picture gets a lower QP, for the next three to be predicted from.
    pub fn assumed(survey: &Survey, number: u64, role: Role) -> Self {
        let multiple = if role.is_intra() { 9.0 } else { [6.0, 1.5, 2.5, 1.5][number as usize % 4] };
        Self(survey.perceptual_offsets.iter().map(|&offset| multiple * own_importance(offset)).collect())
    }

    pub fn plus(mut self, other: &Self) -> Self {
        self.0.iter_mut().zip(&other.0).for_each(|(sum, more)| *sum += more);
        self
    }

    /// What each block of a picture with this importance passes on to each reference that it uses.
    ///
    /// A block passes on most if it copies its reference, errors included. It does so when its residual is small next
    /// to its intra cost, and next to the quantiser's step, which is finer the more important the block is.
    pub fn bequest(&self, Member { survey, costs, .. }: &Member, nominal_qp: f32) -> Vec<f32> {
        let per_step = ((BLOCK * BLOCK) as f32 * quantiser_step(nominal_qp)).recip();
        // The call in here would keep the second loop from using vectors.
        let mut amounts: Vec<_> = survey.perceptual_offsets.iter().map(|&offset| own_importance(offset)).collect();
        for ((amount, inherited), block) in amounts.iter_mut().zip(&self.0).zip(&costs.blocks) {
            let (importance, satd) = (*amount + inherited, f32::from(block.satd));
            let unpredicted = satd / (f32::from(block.intra_satd) + INTRA_HEADER_SATD);
            let residual = satd * per_step;
            let kept = (1.0 - 0.5 * unpredicted * (1.0 + unpredicted)) / (1.0 + 0.4 * importance * residual * residual);
            *amount = importance * kept.max(0.0) * if block.uses[0] & block.uses[1] { 0.5 } else { 1.0 };
        }
        amounts
    }

    /// Takes the [bequest](Self::bequest) of a picture that has this one as its reference in `list`, along its vectors.
    pub fn inherit(&mut self, grid: Grid, bequest: &[f32], costs: &Costs, list: usize) {
        let Some(link) = costs.links.get(list) else { return };
        let rows = bequest.chunks(grid.columns).zip(costs.blocks.chunks(grid.columns));
        for (row, ((amounts, blocks), vectors)) in rows.zip(link.field.vectors().chunks(grid.columns)).enumerate() {
            for (column, ((&amount, block), mv)) in amounts.iter().zip(blocks).zip(vectors).enumerate() {
                self.spread(grid, (column, row), [mv.x, mv.y], amount * f32::from(u8::from(block.uses[list])));
            }
        }
    }

    /// Shares `amount` among the four blocks that the block at `place` overlaps when it is moved by `mv`.
    #[inline]
    fn spread(&mut self, grid: Grid, (column, row): (usize, usize), mv: [i16; 2], amount: f32) {
        let shift = BLOCK.ilog2() + SCOUT_LEVEL + 2;
        let overlaps = |start: usize, quarters: i16| {
            let first = start.wrapping_add_signed((quarters >> shift).into());
            let second_share = f32::from(quarters & ((1 << shift) - 1)) / (1 << shift) as f32;
            [(first, 1.0 - second_share), (first.wrapping_add(1), second_share)]
        };
        for (y, down) in overlaps(row, mv[1]) {
            for (x, across) in overlaps(column, mv[0]) {
                if x < grid.columns && y < grid.rows {
                    self.0[y * grid.columns + x] += amount * down * across;
                }
            }
        }
    }

    /// Each quantisation group's QP offset: that of its texture, less an amount for the importance that it inherits.
    pub fn qp_offsets(&self, grid: Grid, sequence: &Sequence, survey: &Survey) -> QpMap {
        let side = (1 << QP_GROUP_LOG2) / (BLOCK << SCOUT_LEVEL);
        let strength = Perception::of(sequence.settings.tune).importance;
        QpMap::from_fn(sequence.size, |column, row| {
            let (mut perceptual, mut ratio, mut count) = (0.0, 0.0, 0.0);
            for y in side * row..(side * (row + 1)).min(grid.rows) {
                for index in (side * column..(side * (column + 1)).min(grid.columns)).map(|x| y * grid.columns + x) {
                    perceptual += survey.perceptual_offsets[index];
                    ratio += self.0[index] / own_importance(survey.perceptual_offsets[index]);
                    count += 1.0;
                }
            }
            perceptual / count - strength * (1.0 + ratio / count).log2()
        })
    }
}
