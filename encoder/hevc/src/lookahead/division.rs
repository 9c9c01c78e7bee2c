//! Divides a window into the mini-GOPs that cost least.

use std::collections::BTreeMap;

use super::costs::Costs;
use crate::model::structure::Span;

/// A mini-GOP of this length or less is never halved.
pub(super) const SHORT: u64 = 4;
/// Against a chain, a B picture's cost counts this much more. Much of what averaging two references takes off is noise,
/// which would not have been coded anyway.
const CHAIN_FAVOUR: f32 = 1.1;
/// A chain is measured only if base pictures [`SHORT`] frames apart leave more than this share of their intra cost.
const POOR_PREDICTION: f32 = 0.66;

/// What the frames of a window cost in each role that has been measured.
pub(super) struct Alternatives {
    /// The last frame of each span, as a base picture.
    pub anchors: BTreeMap<Span, Costs>,
    /// The middle frame of each span, as a B picture.
    pub between: BTreeMap<Span, Costs>,
    /// The window's last frame, if it is an intra picture.
    pub intra_end: Option<u64>,
}

impl Alternatives {
    pub fn as_base(&self, span: Span) -> Option<f32> {
        // An intra picture costs the same in any division.
        if Some(span.end) == self.intra_end { Some(0.0) } else { Some(self.anchors.get(&span)?.total() as f32) }
    }

    /// The cost of a mini-GOP, with its B pictures' blocks `weight` times as dear, but no dearer than intra ones.
    fn as_group(&self, span: Span, weight: f32) -> Option<f32> {
        let blocks = span.pyramid().into_iter().flat_map(|(inner, _)| &self.between[&inner].blocks);
        let weighted = blocks.map(|block| u64::from(((weight * f32::from(block.satd)) as u16).min(block.intra_satd)));
        Some(self.as_base(span)? + weighted.sum::<u64>() as f32)
    }

    /// Whether prediction is poor, and so much better from nearby that the window is worth measuring as a chain.
    pub fn may_favour_a_chain(&self, window: Span) -> bool {
        let [mut far, mut intra, mut middle, mut near] = [0.0; 4];
        for (span, _) in window.pyramid().into_iter().filter(|(span, _)| (3..=SHORT).contains(&span.length())) {
            let (Some(base), Some(half)) = (self.anchors.get(&span), self.as_base(span.halves()[0])) else { continue };
            far += base.total() as f32;
            intra += base.intra_total() as f32;
            middle += self.between[&span].total() as f32;
            near += half;
        }
        far > POOR_PREDICTION * intra && 2.0 * near < CHAIN_FAVOUR * (far + middle)
    }

    /// The window's mini-GOPs, in order.
    pub fn divide(&self, window: Span) -> Vec<Span> {
        let groups = self.cheapest_halving(window);
        let chain: Option<f32> = steps(window).map(|step| self.as_base(step)).sum();
        let pyramids = || groups.iter().filter_map(|&group| self.as_group(group, CHAIN_FAVOUR)).sum();
        if chain.is_some_and(|chain| chain < pyramids()) { steps(window).collect() } else { groups }
    }

    /// From the shortest spans up, so that a halving which pays only after another is found too.
    fn cheapest_halving(&self, span: Span) -> Vec<Span> {
        if span.length() <= SHORT {
            return vec![span];
        }
        let cost = |groups: &[Span]| groups.iter().map(|&group| self.as_group(group, 1.0)).sum::<Option<f32>>();
        let halved = span.halves().map(|half| self.cheapest_halving(half)).concat();
        if cost(&halved).zip(cost(&[span])).is_some_and(|(halved, whole)| halved < whole) { halved } else { vec![span] }
    }
}

/// A span as a chain: mini-GOPs of one picture each.
pub(super) fn steps(span: Span) -> impl Iterator<Item = Span> {
    (span.start..span.end).map(|start| Span { start, end: start + 1 })
}
