//! Importance: how much a block's error counts, given the blocks that are predicted from it.
//!
//! An error is copied into all of those blocks, so the more important a block is, the lower its QP.
//! [`hevc_me_gpu::importance`] has the arithmetic, for the CPU and the GPU alike.

use std::collections::VecDeque;
use std::sync::Arc;

use hevc_me_dsp::QpelMv;
use hevc_me_gpu::importance::{Block, Inherited, Kinship, Lineage, UNIT};

use super::perception::Perception;
use super::survey::{BLOCK, Grid, SCOUT_LEVEL, Survey};
use super::window::{Member, MiniGop};
use crate::model::geometry::QP_GROUP_LOG2;
use crate::model::qp::{QpMap, quantiser_step};
use crate::model::sequence::Sequence;

const _: () = assert!(BLOCK << SCOUT_LEVEL == 16 && BLOCK == 8, "a lineage's arithmetic is for blocks of this size");

/// Does what [`Lineage::pass_on`] does, on a GPU if one will.
pub(crate) trait PassOn: Fn(&mut Arc<Lineage>) {}
impl<F: Fn(&mut Arc<Lineage>)> PassOn for F {}

/// A block's importance before it inherits any: one, or less where texture hides error and so raises its QP.
pub(super) fn own_importance(perceptual_offset: f32) -> u16 {
    if perceptual_offset == 0.0 { UNIT as u16 } else { (UNIT as f32 * (-perceptual_offset / 3.0).exp2() + 0.5) as u16 }
}

/// With no lookahead, a fixed guess. Every fourth picture gets a lower QP, for the next three to be predicted from.
pub(super) fn assumed(Member { survey, number, role, .. }: &Member) -> Vec<Inherited> {
    let halves = if role.is_intra() { 18 } else { [12, 3, 5, 3][*number as usize % 4] };
    survey.own_importances.iter().map(|&own| [0, halves * u32::from(own) / 2]).collect()
}

/// Works out the importance of the waiting pictures. Its lists take megabytes, so it uses them again.
pub(super) struct Importance(Arc<Lineage>);

impl Importance {
    pub fn new(grid: Grid) -> Self {
        Self(Arc::new(Lineage { size: [grid.columns, grid.rows], ..Lineage::default() }))
    }

    /// For when more mini-GOPs have joined the waiting ones. The B pictures of the earlier ones have passed their
    /// importance on already, so of those only the base pictures take part.
    pub fn update(&mut self, groups: &mut VecDeque<MiniGop>, nominal_qp: f32, pass_on: impl PassOn) {
        let takes_part = |member: &&mut Member| member.inherited.is_empty() || member.role.layer() == 0;
        let mut members: Vec<_> = groups.iter_mut().flat_map(|group| &mut group.members).filter(takes_part).collect();
        let lineage = Arc::make_mut(&mut self.0);
        lineage.step = quantiser_step(nominal_qp);
        lineage.pictures = (0..members.len()).map(|index| kinship(members[index], &members[..index])).collect();
        let count = lineage.size[0] * lineage.size[1];
        // Intra pictures alone pass nothing on, and each of them is a window of its own.
        if lineage.pictures.iter().all(|kinship| kinship.heirs == [None; 2]) {
            return members.iter_mut().for_each(|member| member.inherited.resize(count, [0; 2]));
        }
        lineage.blocks.clear();
        lineage.inherited.clear();
        for member in &members {
            lineage.blocks.extend(blocks(member));
            lineage.inherited.extend(member.inherited.iter().map(|&[from_between, _]| [from_between, 0]));
            lineage.inherited.resize(lineage.blocks.len(), [0; 2]);
        }
        pass_on(&mut self.0);
        for (member, inherited) in members.iter_mut().zip(self.0.inherited.chunks(count)) {
            inherited.clone_into(&mut member.inherited);
        }
    }
}

/// A picture's references are the nearest on each side of those that are coded `earlier`.
fn kinship(member: &Member, earlier: &[&mut Member]) -> Kinship {
    let heirs = [0, 1].map(|list| {
        let side = earlier.iter().enumerate().filter(|(_, other)| (other.number > member.number) == (list == 1));
        let nearest = side.min_by_key(|(_, other)| other.number.abs_diff(member.number));
        nearest.filter(|_| list < member.costs.links.len()).map(|(index, _)| index)
    });
    Kinship { heirs, is_base: member.role.layer() == 0 }
}

fn blocks(Member { survey, costs, .. }: &Member) -> impl Iterator<Item = Block> {
    let fields = [0, 1].map(|list| costs.links.get(list).map_or(&[][..], |link| link.field.vectors()));
    costs.blocks.iter().zip(&survey.own_importances).enumerate().map(move |(index, (cost, &own))| Block {
        satd: cost.satd,
        intra_satd: cost.intra_satd,
        own,
        uses: cost.uses.map(u8::from),
        vectors: fields.map(|field| field.get(index).copied().unwrap_or(QpelMv::ZERO)),
    })
}

/// Each quantisation group's QP offset: that of its texture, less an amount for the importance that it inherits.
pub(super) fn qp_offsets(inherited: &[Inherited], grid: Grid, sequence: &Sequence, survey: &Survey) -> QpMap {
    let side = (1 << QP_GROUP_LOG2) / (BLOCK << SCOUT_LEVEL);
    let strength = Perception::of(sequence.settings.tune).importance;
    QpMap::from_fn(sequence.size, |column, row| {
        let (mut perceptual, mut ratio, mut count) = (0.0, 0.0, 0.0);
        for y in side * row..(side * (row + 1)).min(grid.rows) {
            for index in (side * column..(side * (column + 1)).min(grid.columns)).map(|x| y * grid.columns + x) {
                let [from_between, from_base] = inherited[index].map(|amount| amount as f32);
                perceptual += survey.perceptual_offsets[index];
                ratio += (from_between + from_base) / f32::from(survey.own_importances[index]);
                count += 1.0;
            }
        }
        perceptual / count - strength * (1.0 + ratio / count).log2()
    })
}
