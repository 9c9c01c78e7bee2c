//! Turns the kernel's output into decisions. A faulty device may write anything, so all of it is checked.

use hevc_me_dsp::QpelMv;
use hevc_me_dsp::intra::MODES;
use hevc_me_dsp::sao::{Classifier, Offsets};
use hevc_me_gpu::code::{CtuHeader, PackedOffsets, PackedUnit};

use crate::model::geometry::{CodedSize, MAX_TU_LOG2, MIN_CU_LOG2, QP_GROUP_LOG2, Shape, Square};
use crate::model::planes::StoredMotion;
use crate::model::qp::MAX_QP;
use crate::model::sao::{CtuSao, SaoSource, largest_offset};
use crate::model::slice::Slice;
use crate::model::unit::{
    CHROMA_FROM_LUMA, CodedBlock, Decisions, Group, IntraModes, Leaf, Motion, Prediction, Residuals, Unit,
};
use crate::write::residual::hides_sign;

/// `LONGEST_VECTOR` in the kernel.
const LONGEST_VECTOR: u16 = 8000;

/// The decisions in each row's words, or `None` unless they make a picture that the writer can write as it is.
pub(super) fn decisions(size: CodedSize, slice: &Slice, rows: &[&[u32]]) -> Option<Decisions> {
    let decisions = room_for(rows.iter().map(|words| size_of_val(*words)).sum());
    let mut unpacker = Unpacker { size, slice, words: &[], decisions, asks_for_split: [false; 64] };
    for (row, words) in rows.iter().enumerate() {
        unpacker.words = words;
        (0..size.ctu_columns()).try_for_each(|column| unpacker.read_ctu(Square::ctu(column, row)))?;
        unpacker.words.is_empty().then_some(())?;
    }
    Some(unpacker.decisions)
}

/// About what so many bytes of output make. Lists that had to grow would be copied again and again.
fn room_for(bytes: usize) -> Decisions {
    let groups = bytes / size_of::<[i16; 16]>();
    let residuals =
        Residuals { leaves: Vec::with_capacity(groups), groups: Vec::with_capacity(groups), pcm: Vec::new() };
    Decisions { units: Vec::with_capacity(bytes / size_of::<PackedUnit>()), residuals }
}

/// Each CTU's SAO parameters, merged with a neighbour's where they are equal, or `None` unless they can be written.
pub(super) fn offsets(size: CodedSize, depth: u32, packed: &[[PackedOffsets; 3]]) -> Option<Vec<CtuSao>> {
    let is_legal = |&Offsets { classifier, values }: &Offsets| {
        values.iter().all(|value| u32::from(value.unsigned_abs()) <= largest_offset(depth))
            && match classifier {
                Classifier::Bands(position) => position < 32,
                Classifier::Edges(class) => class < 4 && values[0].min(values[1]) >= 0 && values[2].max(values[3]) <= 0,
            }
    };
    let kind = |offsets: Option<Offsets>| {
        offsets.map(|offsets| if let Classifier::Edges(class) = offsets.classifier { Some(class) } else { None })
    };
    let columns = size.ctu_columns();
    let unpack = |(index, own): (usize, &[PackedOffsets; 3])| {
        let source = match index {
            _ if index % columns > 0 && packed[index - 1] == *own => SaoSource::Left,
            _ if index >= columns && packed[index - columns] == *own => SaoSource::Above,
            _ => SaoSource::Own,
        };
        let planes = own.map(PackedOffsets::unpack);
        (planes.iter().flatten().all(is_legal) && kind(planes[1]) == kind(planes[2]))
            .then_some(CtuSao { source, planes })
    };
    packed.iter().enumerate().map(unpack).collect()
}

/// What a picture leaves for temporal vector prediction: the motion at the corner of each 16x16 block.
pub(super) fn stored_motion(size: CodedSize, slice: &Slice, decisions: &Decisions) -> Vec<StoredMotion> {
    let columns = size.width.div_ceil(16);
    let mut field = vec![StoredMotion::default(); columns * size.height.div_ceil(16)];
    for (part, motion) in
        decisions.units.iter().flat_map(Unit::inter_parts).filter(|(part, _)| (part.x | part.y) % 16 == 0)
    {
        for row in (part.y as usize / 16..).take(part.height.div_ceil(16)) {
            field[row * columns + part.x as usize / 16..][..part.width.div_ceil(16)]
                .fill(StoredMotion::new(slice, motion));
        }
    }
    field
}

struct Unpacker<'a> {
    size: CodedSize,
    slice: &'a Slice,
    /// The rest of the row.
    words: &'a [u32],
    decisions: Decisions,
    /// For the unit that starts at each block of the CTU: whether it splits its transform, if it has the choice.
    asks_for_split: [bool; 64],
}

impl<'a> Unpacker<'a> {
    fn take<T: bytemuck::Pod>(&mut self, count: usize) -> Option<&'a [T]> {
        self.words.split_off(..count * size_of::<T>() / 4).map(bytemuck::cast_slice)
    }

    fn read_ctu(&mut self, ctu: Square) -> Option<()> {
        let (header, first) = (self.take::<CtuHeader>(1)?[0], self.decisions.units.len());
        self.read_node(ctu)?;
        let [luma, cb, cr] = header.group_counts().map(|count| self.take::<[i16; 16]>(count));
        let mut levels = [luma?, cb?, cr?];
        (first..self.decisions.units.len()).try_for_each(|index| self.read_leaves(index, &header, &mut levels))?;
        // A quantisation group signals one QP.
        let group = |unit: &Unit| unit.square.ancestor(QP_GROUP_LOG2);
        let is_steady =
            self.decisions.units[first..].array_windows().all(|[a, b]| a.qp == b.qp || group(a) != group(b));
        (is_steady && levels.iter().all(|rest| rest.is_empty())).then_some(())
    }

    fn read_node(&mut self, square: Square) -> Option<()> {
        if !self.size.contains(square.x, square.y) {
            return Some(());
        }
        let packed: PackedUnit = *bytemuck::cast_slice(self.words.get(..3)?).first()?;
        if packed.log2() < square.log2 && square.log2 > MIN_CU_LOG2 {
            return square.children().into_iter().try_for_each(|child| self.read_node(child));
        }
        let shape = match packed.halvings() {
            [false, false] => Shape::Whole,
            [true, _] => Shape::Stacked(2),
            [_, true] => Shape::SideBySide(2),
        };
        let parts = self.take::<PackedUnit>(shape.part_count())?;
        let (prediction, qp) = (self.prediction(shape, [&packed, parts.last()?])?, i32::from(packed.qp));
        self.decisions.units.push(Unit { square, prediction, qp, leaves: 0..0 });
        self.asks_for_split[square.first_block()] = packed.has_split_transform() && !prediction.is_intra();
        (packed.log2() == square.log2 && self.size.holds(square) && qp <= MAX_QP).then_some(())
    }

    fn motion(&self, packed: &PackedUnit) -> Option<Motion> {
        let (lengths, mut motion) = (self.slice.syntax.list_lengths, Motion::NONE);
        for list in 0..2 {
            if let Some(number) = packed.reference(list) {
                let index = number.checked_sub(list * lengths[0]).filter(|&index| index < lengths[list])?;
                let is_short = |mv: &QpelMv| mv.x.unsigned_abs().max(mv.y.unsigned_abs()) <= LONGEST_VECTOR;
                motion = motion.with(list, index, Some(packed.mv[list]).filter(is_short)?);
            }
        }
        Some(motion)
    }

    /// `second` is the unit's second half, or else the unit again.
    fn prediction(&self, shape: Shape, [packed, second]: [&PackedUnit; 2]) -> Option<Prediction> {
        let first = self.motion(packed)?;
        if first != Motion::NONE {
            let motions = [first, if shape == Shape::Whole { first } else { self.motion(second)? }];
            let is_legal = motions[1] != Motion::NONE && (shape == Shape::Whole || packed.log2() > MIN_CU_LOG2);
            return is_legal.then_some(Prediction::Inter {
                shape,
                motions,
                merged: [packed, second].map(PackedUnit::is_merged),
            });
        }
        let (luma, quartered) = (packed.intra_modes(), packed.is_quartered());
        let fits =
            if quartered { packed.log2() == MIN_CU_LOG2 } else { packed.log2() <= MAX_TU_LOG2 && luma == [luma[0]; 4] };
        let modes = IntraModes { luma, quartered, chroma: CHROMA_FROM_LUMA };
        (fits && luma.iter().all(|&mode| usize::from(mode) < MODES)).then_some(Prediction::Intra(modes))
    }

    /// Gives a unit its transform blocks. `levels` are what is left of each plane's.
    fn read_leaves(&mut self, index: usize, header: &CtuHeader, levels: &mut [&[[i16; 16]]; 3]) -> Option<()> {
        let Unit { square, prediction, .. } = self.decisions.units[index];
        let start = self.decisions.residuals.leaves.len();
        let is_asked = self.asks_for_split[square.first_block()];
        let is_split = self.slice.syntax.implied_transform_split(&prediction, square.log2, 0).unwrap_or(is_asked);
        let squares = if is_split { &square.children()[..] } else { &[square] };
        for (quarter, &square) in squares.iter().enumerate() {
            let mut leaf = Leaf { square, blocks: [CodedBlock::default(); 3] };
            for (plane, covered) in Leaf::planes(square) {
                // A quarter's luma is one of the four groups of its 8x8 block.
                let whole = covered.ancestor(covered.log2.max(MIN_CU_LOG2));
                let coded = header.coded_groups(plane, whole.first_block(), 1 << (2 * (whole.log2 - MIN_CU_LOG2)));
                let coded = if whole.log2 > covered.log2 { coded >> quarter & 1 } else { coded };
                leaf.blocks[plane] = self.read_block(coded, levels[plane].split_off(..coded.count_ones() as usize)?)?;
            }
            self.decisions.residuals.leaves.push(leaf);
        }
        let leaves = &mut self.decisions.residuals.leaves;
        if !prediction.is_intra() && !leaves[start..].iter().any(Leaf::is_coded) {
            leaves.truncate(start);
        }
        self.decisions.units[index].leaves = start..leaves.len();
        Some(())
    }

    #[inline]
    fn read_block(&mut self, coded: u64, levels: &[[i16; 16]]) -> Option<CodedBlock> {
        let groups = &mut self.decisions.residuals.groups;
        let start = groups.len() as u32;
        for &levels in levels.iter().rev() {
            let significant = (0..16).fold(0_u16, |bits, position| bits | u16::from(levels[position] != 0) << position);
            let first = levels.get(significant.trailing_zeros() as usize)?;
            let is_odd = levels.iter().fold(0, |parity, level| parity ^ level) & 1 == 1;
            if self.slice.syntax.sign_hiding && hides_sign(significant) && is_odd != (*first < 0) {
                return None;
            }
            groups.push(Group { levels, significant });
        }
        Some(CodedBlock { coded, start, end: groups.len() as u32 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::sequence::Sequence;
    use crate::model::structure::{ReferencePlanner, Role};
    use crate::write::access_unit::write_access_unit;
    use crate::write::row::{SliceData, picture_writer};
    use crate::{Preset, Settings};

    #[test]
    fn any_words_are_refused_or_can_be_written() {
        let sequence = Sequence::new(Settings::builder(32, 16).preset(Preset::Slow).build().unwrap()).unwrap();
        let mut planner = ReferencePlanner::new(sequence.structure);
        let roles = [(0, Role::ClosedKey), (2, Role::Anchor), (1, Role::Between { layer: 1, is_reference: false })];
        let [.., plan] = roles.map(|(number, role)| planner.plan(number, role));
        let slice = Slice::new(&sequence, plan, 30, [vec![None], vec![None]]);
        // At QP 30, four 8x8 units, of which the first is intra and has one level, and the rest are bi-predicted. Then a
        // 16x16 unit of two stacked halves.
        let (header, intra, inter) =
            ([1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], [0x1a1a_1a1a, 0, 0x1e00_0300], [5, 7, 0x1e00_0b21]);
        let halves = [5, 7, 0x1e01_8c21, 9, 0, 0x1e01_8401];
        let sound = [&header[..], &intra, &inter, &inter, &inter, &halves, &[3, 0, 0, 0, 0, 0, 0, 0]].concat();
        assert_eq!(decisions(sequence.size, &slice, &[&sound]).map(|decisions| decisions.units.len()), Some(5));

        let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..2000 {
            let mut words = sound.clone();
            (0..random.u32(1..4)).for_each(|_| words[random.usize(..sound.len())] ^= 1 << random.u32(..32));
            match decisions(sequence.size, &slice, &[&words]) {
                None => refused += 1,
                Some(Decisions { units, residuals }) => {
                    let data = SliceData { sequence: &sequence, slice: &slice, collocated: &[], residuals: &residuals };
                    let writer = picture_writer(data, &units, |_, _| {});
                    assert!(!write_access_unit::<u8>(&sequence, &slice, writer, &[], None).has_oversized_ctu);
                }
            }
        }
        assert!((500..1900).contains(&refused), "{refused}");
    }
}
