//! Motion vector prediction: merge candidates (H.265 8.5.3.2.2) and vector predictors (8.5.3.2.6).

use arrayvec::ArrayVec;
use hevc_me_dsp::{QpelMv, Rect};

use crate::model::blocks::BlockMap;
use crate::model::geometry::{CTU_LOG2, CodedSize, Shape};
use crate::model::planes::StoredMotion;
use crate::model::slice::Slice;
use crate::model::structure::SliceType;
use crate::model::unit::Motion;

pub(crate) type MergeList = ArrayVec<Motion, 6>;

/// The motion around one prediction block.
pub(crate) struct Surroundings<'a> {
    slice: &'a Slice,
    /// A0 and A1.
    left: [Option<Motion>; 2],
    /// B0, B1 and B2.
    above: [Option<Motion>; 3],
    collocated: Option<StoredMotion>,
}

impl<'a> Surroundings<'a> {
    /// `field` is the motion of the collocated picture.
    #[inline]
    pub fn new(size: CodedSize, slice: &'a Slice, field: &[StoredMotion], blocks: &BlockMap, block: Rect) -> Self {
        let (left, top) = (block.x - 1, block.y - 1);
        let (right, bottom) = (block.x + block.width as i32, block.y + block.height as i32);
        let motion = |available: bool, x: i32, y: i32| {
            available.then(|| blocks.at(x, y)).filter(|block| !block.is_intra()).map(|block| block.motion)
        };
        Self {
            slice,
            left: [motion(size.is_available(block, left, bottom), left, bottom), motion(left >= 0, left, bottom - 1)],
            above: [
                motion(size.is_available(block, right, top), right, top),
                motion(top >= 0, right - 1, top),
                motion(left >= 0 && top >= 0, left, top),
            ],
            collocated: Self::find_collocated(size, field, block),
        }
    }

    /// 8.5.3.2.8: the inter block below and to the right in the collocated picture, else the one at the centre.
    fn find_collocated(size: CodedSize, field: &[StoredMotion], block: Rect) -> Option<StoredMotion> {
        let at = |x: i32, y: i32| {
            let stored = field.get((y as usize >> 4) * size.width.div_ceil(16) + (x as usize >> 4));
            stored.copied().filter(|stored| stored.distance != [0; 2])
        };
        let (right, bottom) = (block.x + block.width as i32, block.y + block.height as i32);
        let corner_counts = size.contains(right, bottom) && bottom >> CTU_LOG2 == block.y >> CTU_LOG2;
        corner_counts.then(|| at(right, bottom)).flatten().or_else(|| at((block.x + right) / 2, (block.y + bottom) / 2))
    }

    /// 8.5.3.2.9.
    fn temporal(&self, list: usize, reference: usize) -> Option<QpelMv> {
        let (stored, slice) = (self.collocated?, self.slice);
        let from = match stored.distance {
            [0, _] => 1,
            [_, 0] => 0,
            _ if slice.plan.looks_back_only() => list,
            _ => 1 - slice.collocated_list?,
        };
        Some(scaled(stored.mv[from], stored.distance[from].into(), slice.distances[list][reference]))
    }

    /// The merge candidates of one part of a unit.
    pub fn merge_list(&self, shape: Shape, part: usize) -> MergeList {
        let syntax = &self.slice.syntax;
        let is_b = syntax.slice_type == SliceType::B;
        let ([a0, mut a1], [b0, mut b1, b2]) = (self.left, self.above);
        match (shape, part) {
            (Shape::SideBySide(_), 1) => a1 = None,
            (Shape::Stacked(_), 1) => b1 = None,
            _ => {}
        }
        let mut list = MergeList::new();
        list.extend(
            [a1, b1.filter(|_| b1 != a1), b0.filter(|_| b0 != b1), a0.filter(|_| a0 != a1)].into_iter().flatten(),
        );
        if list.len() < 4 && b2 != a1 && b2 != b1 {
            list.extend(b2);
        }
        if list.len() < syntax.merge_candidates && self.collocated.is_some() {
            let lists = 0..1 + usize::from(is_b);
            list.push(
                lists.fold(Motion::NONE, |motion, side| {
                    motion.with(side, 0, self.temporal(side, 0).unwrap_or_default())
                }),
            );
        }
        if is_b {
            self.add_combined(&mut list, syntax.merge_candidates);
        }
        let references = if is_b { syntax.list_lengths[0].min(syntax.list_lengths[1]) } else { syntax.list_lengths[0] };
        for count in 0..syntax.merge_candidates.saturating_sub(list.len()) {
            let reference = if count < references { count } else { 0 };
            let zero = Motion::NONE.with(0, reference, QpelMv::ZERO);
            list.push(if is_b { zero.with(1, reference, QpelMv::ZERO) } else { zero });
        }
        list.truncate(syntax.merge_candidates);
        list
    }

    /// 8.5.3.2.4.
    fn add_combined(&self, list: &mut MergeList, wanted: usize) {
        const PAIRS: [(usize, usize); 12] =
            [(0, 1), (1, 0), (0, 2), (2, 0), (1, 2), (2, 1), (0, 3), (3, 0), (1, 3), (3, 1), (2, 3), (3, 2)];
        let distances = &self.slice.distances;
        for &(first, second) in PAIRS.iter().take(list.len() * list.len().saturating_sub(1)) {
            if list.len() >= wanted {
                break;
            }
            if let (Some((reference0, mv0)), Some((reference1, mv1))) = (list[first].get(0), list[second].get(1))
                && (mv0 != mv1 || distances[0][reference0] != distances[1][reference1])
            {
                list.push(list[first].with(1, reference1, mv1));
            }
        }
    }

    /// The two predictors of a vector to one reference (8.5.3.2.6, 8.5.3.2.7).
    pub fn predictors(&self, list: usize, reference: usize) -> [QpelMv; 2] {
        let distances = &self.slice.distances;
        let target = distances[list][reference];
        let find = |neighbours: &[Option<Motion>], any_reference: bool| {
            for motion in neighbours.iter().flatten() {
                for side in [list, 1 - list] {
                    if let Some((index, mv)) = motion.get(side)
                        && (any_reference || distances[side][index] == target)
                    {
                        return Some(scaled(mv, distances[side][index], target));
                    }
                }
            }
            None
        };
        let (a, b) = if self.left == [None; 2] {
            (find(&self.above, false), find(&self.above, true))
        } else {
            (find(&self.left, false).or_else(|| find(&self.left, true)), find(&self.above, false))
        };
        let temporal = || self.temporal(list, reference).unwrap_or_default();
        match (a, b) {
            (Some(a), Some(b)) if a != b => [a, b],
            (Some(only), _) | (_, Some(only)) => [only, temporal()],
            (None, None) => [temporal(), QpelMv::ZERO],
        }
    }
}

/// A vector over one distance in picture order, scaled to another (8-179 to 8-183).
#[inline]
fn scaled(mv: QpelMv, from: i32, to: i32) -> QpelMv {
    if from == to {
        return mv;
    }
    let (from, to) = (from.clamp(-128, 127), to.clamp(-128, 127));
    let factor = ((to * ((16384 + from.abs() / 2) / from) + 32) >> 6).clamp(-4096, 4095);
    let scale = |component: i16| {
        let product = factor * i32::from(component);
        (product.signum() * ((product.abs() + 127) >> 8)).clamp(-32768, 32767) as i16
    };
    QpelMv::new(scale(mv.x), scale(mv.y))
}
