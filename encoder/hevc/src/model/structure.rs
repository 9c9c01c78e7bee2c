//! The reference structure: coding order within a mini-GOP, and what each picture refers to and keeps (H.265 8.3.2).

use std::sync::Arc;

use arrayvec::ArrayVec;

/// Every level holds six pictures, the current one included.
pub(crate) const MAX_STORED: usize = crate::api::level::ALWAYS_STORED_PICTURES as usize - 1;
/// Each stored picture is searched at most once.
pub(crate) const MAX_SEARCHED: usize = MAX_STORED;

/// slice_type of Table 7-7.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SliceType {
    B = 0,
    P = 1,
    I = 2,
}

/// What a picture is to the structure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A keyframe that nothing reaches across.
    ClosedKey,
    /// A keyframe whose leading pictures refer to both sides of it.
    OpenKey,
    /// An intra picture at a cut too soon after a keyframe.
    Intra,
    /// The last picture of a mini-GOP, predicted from the past.
    Anchor,
    /// A picture between two that are coded already.
    Between { layer: u32, is_reference: bool },
}

impl Role {
    pub fn is_intra(self) -> bool {
        matches!(self, Self::ClosedKey | Self::OpenKey | Self::Intra)
    }

    pub fn is_key(self) -> bool {
        matches!(self, Self::ClosedKey | Self::OpenKey)
    }

    /// The depth in the pyramid; 0 for the base layer.
    pub fn layer(self) -> u32 {
        if let Self::Between { layer, .. } = self { layer } else { 0 }
    }

    pub fn is_reference(self) -> bool {
        !matches!(self, Self::Between { is_reference: false, .. })
    }
}

/// The frames after `start`, up to and including `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub start: u64,
    pub end: u64,
}

impl Span {
    pub fn length(self) -> u64 {
        self.end - self.start
    }

    pub fn middle(self) -> u64 {
        self.start + self.length() / 2
    }

    pub fn halves(self) -> [Self; 2] {
        [Self { end: self.middle(), ..self }, Self { start: self.middle(), ..self }]
    }

    /// The spans whose middles are the B pictures of this one, in coding order, with their roles.
    pub fn pyramid(self) -> Vec<(Self, Role)> {
        let (mut order, mut stack) = (Vec::new(), vec![(self, 1)]);
        while let Some((span, layer)) = stack.pop() {
            if span.length() > 1 {
                order.push((span, Role::Between { layer, is_reference: span.length() > 2 }));
                stack.extend(span.halves().into_iter().rev().map(|half| (half, layer + 1)));
            }
        }
        order
    }
}

/// The limits of the structure.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Structure {
    /// The longest mini-GOP, 1 to 16.
    pub longest: u64,
    /// The most references in the past and in the future.
    pub references: [usize; 2],
    /// Pictures of this layer and deeper have one reference on each side.
    pub plain_layer: u32,
    /// Whether anchors may be bi-predicted from two past pictures.
    pub bi_anchors: bool,
}

impl Structure {
    /// The most pictures that precede one in coding order and follow it in display order.
    pub fn reordering(self) -> u32 {
        self.longest.next_power_of_two().ilog2()
    }

    /// The most reference pictures held.
    pub fn stored(self) -> usize {
        (self.reordering() as usize + self.references[0]).min(MAX_STORED)
    }
}

type Numbers = ArrayVec<u64, MAX_STORED>;

/// One picture's place in the stream. Pictures are named by their frame numbers.
#[derive(Clone, Debug)]
pub(crate) struct PicturePlan {
    pub number: u64,
    pub coding_index: u64,
    pub order_count: u64,
    pub role: Role,
    /// Whether it follows an open keyframe in coding order, but is shown before it.
    pub is_leading: bool,
    pub slice_type: SliceType,
    /// The reference picture set, in display order.
    pub stored: Numbers,
    pub lists: [Numbers; 2],
    /// The parameter sets that its access unit opens with.
    pub headers: Option<Arc<[u8]>>,
}

impl PicturePlan {
    /// NoBackwardPredFlag.
    #[inline]
    pub fn looks_back_only(&self) -> bool {
        self.role.layer() == 0
    }

    /// Each different reference once, as its list and index. A bi-predicted anchor looks for the nearest picture in
    /// the first list and for the others in the second.
    pub fn distinct_references(&self) -> impl Iterator<Item = (usize, usize)> {
        let shared = self.lists[0] == self.lists[1];
        let places = (0..2).flat_map(|list| (0..self.lists[list].len()).map(move |index| (list, index)));
        places.filter(move |&(list, index)| !shared || list == index.min(1))
    }
}

/// Follows the decoded picture buffer, in coding order.
pub(crate) struct ReferencePlanner {
    structure: Structure,
    /// Frame numbers and layers, in display order.
    stored: Vec<(u64, u32)>,
    last_closed_key: u64,
    last_key: u64,
    coding_index: u64,
}

impl ReferencePlanner {
    pub fn new(structure: Structure) -> Self {
        Self { structure, stored: Vec::new(), last_closed_key: 0, last_key: 0, coding_index: 0 }
    }

    pub fn plan(&mut self, number: u64, role: Role) -> PicturePlan {
        if role == Role::ClosedKey {
            self.stored.clear();
            self.last_closed_key = number;
        }
        // 8.3.2: an open keyframe, too, may keep nothing from before the previous keyframe.
        self.evict(number, role);
        if role.is_key() {
            self.last_key = number;
        }
        let stored: Numbers = self.stored.iter().map(|&(number, _)| number).collect();
        let (slice_type, lists) = self.lists(number, role, &stored);
        if role.is_reference() {
            self.stored.insert(stored.partition_point(|&other| other < number), (number, role.layer()));
        }
        self.coding_index += 1;
        let (coding_index, order_count) = (self.coding_index - 1, number - self.last_closed_key);
        PicturePlan {
            number,
            coding_index,
            order_count,
            role,
            is_leading: number < self.last_key,
            slice_type,
            stored,
            lists,
            headers: None,
        }
    }

    /// Keeps only lower layers, so that the branches of a pyramid can be coded at once.
    fn evict(&mut self, number: u64, role: Role) {
        let earliest = if number > self.last_key { self.last_key } else { 0 };
        self.stored.retain(|&(other, layer)| other > number || (other >= earliest && layer < role.layer().max(1)));
        self.stored.drain(..self.stored.len().saturating_sub(self.structure.stored()));
    }

    fn lists(&self, number: u64, role: Role, stored: &[u64]) -> (SliceType, [Numbers; 2]) {
        let (past, future) = stored.split_at(stored.partition_point(|&other| other < number));
        let counts = if role.layer() < self.structure.plain_layer { self.structure.references } else { [1; 2] };
        let past: Numbers = past.iter().rev().take(counts[0]).copied().collect();
        match role {
            _ if role.is_intra() => (SliceType::I, Default::default()),
            Role::Anchor if self.structure.bi_anchors && past.len() > 1 => (SliceType::B, [past.clone(), past]),
            Role::Anchor => (SliceType::P, [past, Numbers::new()]),
            _ => (SliceType::B, [past, future.iter().take(counts[1]).copied().collect()]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_open_keyframe_keeps_nothing_from_before_the_previous_keyframe() {
        let structure = Structure { longest: 16, references: [5, 2], plain_layer: 5, bi_anchors: true };
        let mut planner = ReferencePlanner::new(structure);
        planner.plan(0, Role::ClosedKey);
        for key in [12, 24, 36] {
            assert_eq!(planner.plan(key, Role::OpenKey).stored[..], [key - 12]);
        }
    }

    #[test]
    fn every_pyramid_keeps_its_neighbours_within_the_stated_limits() {
        for (longest, references) in (1..=16).flat_map(|longest| (1..=5).map(move |count| (longest, count))) {
            let structure = Structure { longest, references: [references, 2], plain_layer: 5, bi_anchors: true };
            let mut planner = ReferencePlanner::new(structure);
            planner.plan(0, Role::ClosedKey);
            for start in (0..6).map(|index| index * longest) {
                let whole = Span { start, end: start + longest };
                let anchor = planner.plan(whole.end, Role::Anchor);
                assert_eq!(anchor.lists[0][0], start);
                assert_eq!(anchor.lists[0].len() > 1, references > 1 && start > 0, "the anchor before is kept too");
                for (span, role) in whole.pyramid() {
                    let plan = planner.plan(span.middle(), role);
                    assert_eq!([plan.lists[0][0], plan.lists[1][0]], [span.start, span.end]);
                    assert!(plan.stored.len() <= structure.stored());
                    assert!(plan.coding_index <= plan.number + u64::from(structure.reordering()));
                }
            }
        }
    }
}
