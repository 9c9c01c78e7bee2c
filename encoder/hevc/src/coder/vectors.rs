//! Motion vector prediction: merge candidates (H.265 8.5.3.2.2) and vector predictors (8.5.3.2.6).

use arrayvec::ArrayVec;
use hevc_me_dsp::{QpelMv, Rect, Sample};

use crate::blocks::BlockMap;
use crate::geometry::{CTU_LOG2, Shape};
use crate::gop::SliceType;
use crate::picture::{Picture, StoredMotion};
use crate::unit::Motion;

pub(super) type MergeList = ArrayVec<Motion, 6>;

/// The motion around one prediction block.
pub(super) struct Surroundings<'a, S: Sample> {
    picture: &'a Picture<S>,
    /// A0 and A1.
    left: [Option<Motion>; 2],
    /// B0, B1 and B2.
    above: [Option<Motion>; 3],
    collocated: Option<StoredMotion>,
}

impl<'a, S: Sample> Surroundings<'a, S> {
    pub fn new(picture: &'a Picture<S>, blocks: &BlockMap, block: Rect) -> Self {
        let size = picture.sequence.size;
        let (left, top) = (block.x - 1, block.y - 1);
        let (right, bottom) = (block.x + block.width as i32, block.y + block.height as i32);
        let motion = |available: bool, x: i32, y: i32| {
            available.then(|| blocks.at(x, y)).filter(|block| !block.is_intra()).map(|block| block.motion)
        };
        Self {
            picture,
            left: [motion(size.is_available(block, left, bottom), left, bottom), motion(left >= 0, left, bottom - 1)],
            above: [
                motion(size.is_available(block, right, top), right, top),
                motion(top >= 0, right - 1, top),
                motion(left >= 0 && top >= 0, left, top),
            ],
            collocated: Self::find_collocated(picture, block),
        }
    }

    /// 8.5.3.2.8: the inter block below and to the right in the collocated picture, else the one at the centre.
    fn find_collocated(picture: &Picture<S>, block: Rect) -> Option<StoredMotion> {
        let size = picture.sequence.size;
        let field = &picture.lists[picture.slice.collocated_list?][0].decoded.motion;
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
        let (stored, slice) = (self.collocated?, &self.picture.slice);
        let from = match stored.distance {
            [0, _] => 1,
            [_, 0] => 0,
            _ if slice.plan.looks_back_only() => list,
            _ => 1 - slice.collocated_list?,
        };
        Some(scaled(stored.mv[from], stored.distance[from].into(), self.picture.lists[list][reference].distance))
    }

    /// The merge candidates of one part of a unit.
    pub fn merge_list(&self, shape: Shape, part: usize) -> MergeList {
        let syntax = &self.picture.slice.syntax;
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
        let lists = &self.picture.lists;
        for &(first, second) in PAIRS.iter().take(list.len() * list.len().saturating_sub(1)) {
            if list.len() >= wanted {
                break;
            }
            if let (Some((reference0, mv0)), Some((reference1, mv1))) = (list[first].get(0), list[second].get(1))
                && (mv0 != mv1 || lists[0][reference0].distance != lists[1][reference1].distance)
            {
                list.push(list[first].with(1, reference1, mv1));
            }
        }
    }

    /// The two predictors of a vector to one reference (8.5.3.2.6, 8.5.3.2.7).
    pub fn predictors(&self, list: usize, reference: usize) -> [QpelMv; 2] {
        let lists = &self.picture.lists;
        let target = lists[list][reference].distance;
        let find = |neighbours: &[Option<Motion>], any_reference: bool| {
            for motion in neighbours.iter().flatten() {
                for side in [list, 1 - list] {
                    if let Some((index, mv)) = motion.get(side)
                        && (any_reference || lists[side][index].distance == target)
                    {
                        return Some(scaled(mv, lists[side][index].distance, target));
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
