//! Choosing levels by rate and distortion, and adjusting them so that signs can be hidden.

use hevc_me_dsp::quant::Levels;

use crate::knob::knob;
use crate::syntax::residual::{BlockKind, CodedGroups, LevelState, descending, hides_sign};
use crate::syntax::sink::BinCosts;

/// The coefficients of one block, and what errors in them cost. Costs are changes from coding nothing.
pub(super) struct LevelChooser<'a> {
    pub kind: BlockKind,
    pub costs: &'a BinCosts,
    /// In raster order.
    pub coefficients: &'a [i16; 1024],
    /// Turns a coefficient into quantiser steps.
    pub per_step: f32,
    /// Bits for an error of one step.
    pub price: f32,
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
    }

    /// The change in distortion from coding `magnitude` for a coefficient of `steps`.
    #[inline]
    fn gain(&self, steps: f32, magnitude: u32) -> f32 {
        self.price * magnitude as f32 * (magnitude as f32 - 2.0 * steps)
    }

    pub fn distortion_change(&self, levels: &Levels) -> f32 {
        let mut change = 0.0;
        for group in descending(levels.coded_groups) {
            for position in descending(levels.significant[group]) {
                change += self.gain(self.steps(group, position), levels.values[group][position].unsigned_abs().into());
            }
        }
        change
    }

    /// Lowers levels, empties groups and moves the last position where that pays. Returns the block's cost.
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
                contexts: self.kind.significance_contexts(group, pattern),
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
    #[inline]
    fn optimise_group(&self, trial: &mut GroupTrial, values: &mut [i16; 16], after: f32) -> f32 {
        let flag = |position: usize, bin| self.costs.of(trial.contexts[position % 16].into(), bin);
        // zeros[n]: the flags of the positions below n, were they all zero.
        let mut zeros = [0.0; 17];
        for position in 0..16 {
            zeros[position + 1] = zeros[position] + flag(position, false);
        }
        let mut change = 0.0;
        for position in descending(trial.significant) {
            let position = position % 16;
            let (steps, largest) = (self.steps(trial.index, position), u32::from(values[position].unsigned_abs()));
            let cost_of = |magnitude: u32| {
                self.gain(steps, magnitude)
                    + 1.0
                    + self.costs.count(|sink| trial.state.write_magnitude(sink, magnitude))
            };
            let (mut magnitude, mut cost) = (largest, cost_of(largest));
            if largest > 1 && steps < largest as f32 && cost_of(largest - 1) < cost {
                (magnitude, cost) = (largest - 1, cost_of(largest - 1));
            }
            let significance = flag(position, true) - flag(position, false);
            if largest <= 2 && cost + significance >= 0.0 {
                values[position] = 0;
                trial.significant &= !(1 << position);
                continue;
            }
            if trial.ending.open {
                let place = 16 * trial.index + position;
                let own_flag = if trial.index == 0 { 0.0 } else { knob!("LASTFLAG", 1.0) };
                let dropped = after + change + zeros[16] - zeros[position + 1] + flag(position, true) + own_flag;
                let ending = self.costs.count(|sink| self.kind.write_last_position(sink, place)) - dropped;
                if ending < trial.ending.cost {
                    (trial.ending.position, trial.ending.cost) = (place, ending);
                }
                trial.ending.open = magnitude == 1;
            }
            values[position] = values[position].signum() * magnitude as i16;
            trial.state.advance(magnitude);
            change += cost + significance;
        }
        zeros[16] + change
    }

    /// Gives each group that hides a sign the parity of that sign, by its cheapest change. Returns the change in cost.
    pub fn hide_signs(&self, levels: &mut Levels) -> f32 {
        let last_group = levels.coded_groups.ilog2() as usize;
        let mut total = 0.0;
        for group in descending(levels.coded_groups) {
            let (significant, values) = (levels.significant[group], &mut levels.values[group]);
            if !hides_sign(significant) {
                continue;
            }
            total -= knob!("SDH_CREDIT", 0.5);
            let first = significant.trailing_zeros() as usize;
            let is_negative = values[first] < 0;
            if (values.iter().fold(0, |parity, value| parity ^ value) & 1 == 1) == is_negative {
                continue;
            }
            let end = if group == last_group { significant.ilog2() as usize + 1 } else { 16 };
            let (mut best_cost, mut best) = (f32::INFINITY, (first, 0));
            for (position, &value) in values[..end].iter().enumerate() {
                let coefficient = self.coefficient(group, position);
                let magnitude = value.unsigned_abs();
                let excess = 2.0 * (f32::from(coefficient.unsigned_abs()) * self.per_step - f32::from(magnitude));
                let rates = [knob!("SDH_R0", 3.5), knob!("SDH_R1", 2.0), 1.0];
                let up = self.price * (1.0 - excess) + rates[usize::from(magnitude.min(2))];
                let direction = if coefficient < 0 { -1 } else { 1 };
                // A new first level would have to carry the same sign.
                if up < best_cost && (position >= first || (coefficient < 0) == is_negative) && magnitude < 32767 {
                    (best_cost, best) = (up, (position, direction));
                }
                if magnitude > u16::from(position == first) {
                    let down = self.price * (1.0 + excess) - rates[usize::from((magnitude - 1).min(2))];
                    if down < best_cost {
                        (best_cost, best) = (down, (position, -direction));
                    }
                }
            }
            let (position, change) = best;
            values[position] += change;
            levels.significant[group] = significant & !(1 << position) | u16::from(values[position] != 0) << position;
            total += best_cost * knob!("SDH_CHARGE", 0.5);
        }
        total
    }
}

/// One group while its levels are chosen.
struct GroupTrial {
    index: usize,
    contexts: [u8; 16],
    state: LevelState,
    significant: u16,
    ending: Ending,
}
