//! Choosing levels by rate and distortion, and adjusting them so that signs can be hidden.

use std::hint::select_unpredictable;

use hevc_me_dsp::quant::Levels;

use super::level_costs::{GroupCosts, LevelCosts};
use crate::model::unit::{BlockKind, descending};
use crate::write::residual::{CodedGroups, LevelState, hides_sign};
use crate::write::sink::BinCosts;

/// The coefficients of one block, and what errors in them cost. Costs are changes from coding nothing.
pub(super) struct LevelChooser<'a> {
    pub kind: BlockKind,
    pub costs: &'a BinCosts,
    pub level_costs: &'a LevelCosts,
    /// In raster order.
    pub coefficients: &'a [i16; 1024],
    /// Turns a coefficient into quantiser steps.
    pub per_step: f32,
    /// Bits for an error of one step.
    pub price: f32,
    /// Steps that are added to every coefficient but the first, to keep texture.
    pub lean: f32,
}

/// The best place so far to end the block.
#[derive(Clone, Copy)]
struct Ending {
    position: usize,
    /// What ending there adds to the cost of all the levels.
    cost: f32,
    /// Whether an earlier place may still be better. Dropping a large level never is.
    open: bool,
}

impl LevelChooser<'_> {
    #[inline]
    fn coefficient(&self, group: usize, position: usize) -> i16 {
        self.coefficients[usize::from(self.kind.scan.raster[(16 * group + position) % 1024]) % 1024]
    }

    #[inline]
    fn steps(&self, group: usize, position: usize) -> f32 {
        f32::from(self.coefficient(group, position).unsigned_abs()) * self.per_step
            + if group + position > 0 { self.lean } else { 0.0 }
    }

    /// What the lean has taken off the cost of these levels. It chooses them, but must not favour their mode.
    pub fn leaning(&self, levels: &Levels) -> f32 {
        let magnitudes =
            |group: usize| levels.values[group][usize::from(group == 0)..].iter().map(|level| level.unsigned_abs());
        2.0 * self.lean
            * self.price
            * descending(levels.coded_groups).flat_map(magnitudes).map(u32::from).sum::<u32>() as f32
    }

    /// The change in distortion from coding `magnitude` for a coefficient of `steps`.
    #[inline]
    fn gain(&self, steps: f32, magnitude: u32) -> f32 {
        self.price * magnitude as f32 * (magnitude as f32 - 2.0 * steps)
    }

    /// Lowers levels, empties groups and moves the last position where that pays. Returns the block's cost.
    #[inline(always)]
    pub fn optimise(&self, levels: &mut Levels) -> f32 {
        let last_group = levels.coded_groups.ilog2() as usize;
        let mut ending = Ending { position: 0, cost: f32::INFINITY, open: true };
        let (mut neighbours, mut after_greater1, mut total) = (CodedGroups::default(), false, 0.0);
        for group in (0..=last_group).rev() {
            let place = self.kind.scan.groups[group];
            let pattern = neighbours.pattern(place);
            let flag =
                |coded| if group == 0 { 0.0 } else { self.costs.of(self.kind.coded_group_context(pattern), coded) };
            let had_levels = levels.coded_groups >> group & 1 == 1;
            if !had_levels && group > 0 {
                total += flag(false);
                continue;
            }
            let significant = if had_levels { levels.significant[group] } else { 0 };
            let mut trial = GroupTrial {
                index: group,
                flags: self.level_costs.group(self.costs, self.kind, group, pattern),
                state: LevelState::new(self.kind.level_contexts(group, after_greater1)),
                significant,
                ending,
            };
            let cost = self.optimise_group(&mut trial, &mut levels.values[group], total) + flag(true);
            levels.significant[group] = trial.significant;
            // The last group stays even if it would not pay as an inner one: the choice of ending judges it.
            let is_worthwhile = group == 0 || cost < flag(false) || ending.cost.is_infinite();
            if trial.significant != 0 && is_worthwhile {
                neighbours.insert(place);
                (after_greater1, ending) = (trial.state.saw_greater1(), trial.ending);
            } else {
                levels.coded_groups &= !(1 << group);
            }
            total += if levels.coded_groups >> group & 1 == 1 || group == 0 { cost } else { flag(false) };
        }
        if ending.cost.is_finite() {
            let (group, position) = (ending.position / 16, ending.position % 16);
            levels.coded_groups &= u64::MAX >> (63 - group);
            levels.significant[group] &= u16::MAX >> (15 - position);
            levels.values[group][position + 1..].fill(0);
        }
        total + ending.cost
    }

    /// Returns the group's cost without its flag. `after` is the cost of the groups that follow it in the scan.
    #[inline(always)]
    fn optimise_group(&self, trial: &mut GroupTrial, values: &mut [i16; 16], after: f32) -> f32 {
        let GroupCosts { zeros, significance } = trial.flags;
        let mut change = 0.0;
        for position in descending(trial.significant) {
            let position = position % 16;
            let (steps, largest) = (self.steps(trial.index, position), u32::from(values[position].unsigned_abs()));
            let (mut magnitude, mut cost) = (1, self.level_cost(trial.state, steps, 1));
            if largest > 1 {
                let lower = if largest == 2 { cost } else { self.level_cost(trial.state, steps, largest - 1) };
                let upper = self.level_cost(trial.state, steps, largest);
                (magnitude, cost) = (largest - u32::from(lower < upper), if lower < upper { lower } else { upper });
                values[position] = values[position].signum() * magnitude as i16;
            }
            cost += significance[position];
            if cost >= 0.0 {
                values[position] = 0;
                trial.significant &= !(1 << position);
                continue;
            }
            if trial.ending.open {
                // The last level has no flag of its own, nor has its group.
                let unflagged = significance[position] + if trial.index == 0 { 0.0 } else { 1.0 };
                let (place, dropped) =
                    (16 * trial.index + position, after + change + zeros[16] - zeros[position] + unflagged);
                let ending = self.level_costs.last_position(self.costs, self.kind, place) - dropped;
                let is_better = ending < trial.ending.cost;
                trial.ending = Ending {
                    position: select_unpredictable(is_better, place, trial.ending.position),
                    cost: if is_better { ending } else { trial.ending.cost },
                    open: magnitude == 1,
                };
            }
            trial.state.advance(magnitude);
            change += cost;
        }
        zeros[16] + change
    }

    /// A level's change in distortion, its magnitude and its sign.
    #[inline(always)]
    fn level_cost(&self, state: LevelState, steps: f32, magnitude: u32) -> f32 {
        self.gain(steps, magnitude) + 1.0 + self.costs.count(|sink| state.write_magnitude(sink, magnitude))
    }

    /// Gives each group that hides a sign the parity of that sign, by its cheapest change. Returns the change in cost.
    #[inline(always)]
    pub fn hide_signs(&self, levels: &mut Levels) -> f32 {
        let last_group = levels.coded_groups.ilog2() as usize;
        let mut total = 0.0;
        for group in descending(levels.coded_groups) {
            let (significant, values) = (levels.significant[group], &mut levels.values[group]);
            if !hides_sign(significant) {
                continue;
            }
            total -= 1.0;
            let first = significant.trailing_zeros() as usize;
            if (values.iter().fold(0, |parity, value| parity ^ value) & 1 == 1) != (values[first] < 0) {
                let last = if group == last_group { significant.ilog2() as usize } else { 15 };
                let (position, cost) = self.change_parity(group, values, first, last);
                levels.significant[group] =
                    significant & !(1 << position) | u16::from(values[position] != 0) << position;
                total += cost;
            }
        }
        total
    }

    /// Moves one level up to `last` by a step, keeping the first sign. Returns its position and the cost.
    /// It has no branches, so that the compiler does all positions at once.
    #[inline(always)]
    fn change_parity(&self, group: usize, values: &mut [i16; 16], first: usize, last: usize) -> (usize, f32) {
        // About what raising a level from 0, from 1, and from more adds.
        let rates = [3.2, 2.0, 1.0];
        let rate = |from: f32| {
            if from < 0.5 {
                rates[0]
            } else if from < 1.5 {
                rates[1]
            } else {
                rates[2]
            }
        };
        let mut coefficients = [0; 16];
        (0..16).for_each(|position| coefficients[position] = self.coefficient(group, position));
        let (is_negative, first, last) = (values[first] < 0, first as i32, last as i32);
        // The cost in 64ths, then whether the level goes down, then the position.
        let mut best = i32::MAX;
        for ((position, &coefficient), &value) in (0..16).zip(&coefficients).zip(&*values) {
            let magnitude = f32::from(value).abs();
            let excess = 2.0 * (f32::from(coefficient).abs() * self.per_step - magnitude);
            let may_rise =
                (position <= last) & ((position >= first) | ((coefficient < 0) == is_negative)) & (magnitude < 32767.0);
            let may_fall = magnitude > if position == first { 1.0 } else { 0.0 };
            let up = if may_rise { self.price * (1.0 - excess) + rate(magnitude) } else { FORBIDDEN };
            let down = if may_fall { self.price * (1.0 + excess) - rate(magnitude - 1.0) } else { FORBIDDEN };
            best = best.min(in_64ths(if down < up { down } else { up }) << 5 | i32::from(down < up) << 4 | position);
        }
        let position = best as usize % 16;
        values[position] += if (coefficients[position] < 0) == (best & 16 == 0) { -1 } else { 1 };
        (position, (best >> 5) as f32 / 64.0)
    }
}

/// Dearer than any change of a level by one step, and within the range of [`in_64ths`].
const FORBIDDEN: f32 = 30000.0;

/// Rounds by adding a number whose last place is a 64th, which unlike a cast can be vectorised.
#[inline(always)]
fn in_64ths(cost: f32) -> i32 {
    const ROUNDER: f32 = 196_608.0;
    ((if cost > -FORBIDDEN { cost } else { -FORBIDDEN }) + ROUNDER).to_bits() as i32 - ROUNDER.to_bits() as i32
}

/// One group while its levels are chosen.
struct GroupTrial<'a> {
    index: usize,
    flags: &'a GroupCosts,
    state: LevelState,
    significant: u16,
    ending: Ending,
}
