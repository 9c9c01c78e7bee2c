//! The bits of significance flags and last positions, worked out when a CTU first needs them.

use std::cell::{Cell, OnceCell};

use crate::model::unit::BlockKind;
use crate::write::residual::last_position_prefix;
use crate::write::sink::BinCosts;

/// The bits of sig_coeff_flag in one kind of group.
pub(super) struct GroupCosts {
    /// Entry n is for the positions below n, were they all zero.
    pub zeros: [f32; 17],
    /// What a level adds to that, at each position.
    pub significance: [f32; 16],
}

pub(super) struct LevelCosts {
    /// By luma or chroma, size (4, 8 or more), scan order, first group or later, and pattern of neighbours.
    groups: [OnceCell<GroupCosts>; 2 * 3 * 3 * 2 * 4],
    /// By luma or chroma, size, axis and prefix. Zero until it is known.
    last: [Cell<f32>; 2 * 4 * 2 * 16],
}

impl LevelCosts {
    pub fn new() -> Self {
        Self { groups: [const { OnceCell::new() }; _], last: [const { Cell::new(0.0) }; _] }
    }

    /// To be called when the bin costs change.
    pub fn forget(&mut self) {
        self.groups.iter_mut().for_each(|costs| *costs = OnceCell::new());
        self.last.fill(Cell::new(0.0));
    }

    #[inline(always)]
    pub fn group(&self, bins: &BinCosts, kind: BlockKind, group: usize, pattern: usize) -> &GroupCosts {
        let size = usize::from(kind.is_luma) * 3 + (kind.scan.log2_size as usize - 2).min(2);
        let index = ((size * 3 + kind.scan.order as usize) * 2 + usize::from(group > 0)) * 4 + pattern;
        self.groups[index].get_or_init(|| {
            let mut costs = GroupCosts { zeros: [0.0; _], significance: [0.0; _] };
            for (position, context) in kind.significance_contexts(group, pattern).into_iter().enumerate() {
                let (zero, level) = (bins.of(context.into(), false), bins.of(context.into(), true));
                costs.zeros[position + 1] = costs.zeros[position] + zero;
                costs.significance[position] = level - zero;
            }
            costs
        })
    }

    /// The bits that name this place in the scan as the last.
    #[inline(always)]
    pub fn last_position(&self, bins: &BinCosts, kind: BlockKind, position: usize) -> f32 {
        let size = usize::from(kind.is_luma) * 4 + kind.scan.log2_size as usize - 2;
        let mut bits = 0.0;
        for (axis, coordinate) in kind.last_coordinates(position).into_iter().enumerate() {
            let (prefix, suffix_length) = last_position_prefix(coordinate);
            let known = &self.last[((size * 2 + axis) * 16 + prefix as usize) % self.last.len()];
            if known.get() == 0.0 {
                known.set(bins.count(|sink| kind.write_last_prefix(sink, axis, prefix)) + suffix_length as f32);
            }
            bits += known.get();
        }
        bits
    }
}
