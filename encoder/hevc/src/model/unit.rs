//! What a coder decides: coding units, and their transform blocks and levels.
//!
//! Nothing here says how a decision is signalled. The writer derives that, so any decisions make a legal stream.

use std::ops::Range;

use hevc_me_dsp::intra::{DC, HORIZONTAL, PLANAR, VERTICAL};
use hevc_me_dsp::scan::{Order, Scan};
use hevc_me_dsp::{QpelMv, Rect};

use crate::model::geometry::{Shape, Square};

/// The motion of a prediction block. An unused list has no reference and a zero vector, so equal motion is equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Motion {
    pub mv: [QpelMv; 2],
    /// An index into each list, or -1.
    pub reference: [i8; 2],
}

impl Motion {
    pub const NONE: Self = Self { mv: [QpelMv::ZERO; 2], reference: [-1; 2] };

    /// This motion with one list replaced.
    #[inline]
    pub fn with(mut self, list: usize, reference: usize, mv: QpelMv) -> Self {
        (self.reference[list], self.mv[list]) = (reference as i8, mv);
        self
    }

    /// The reference index and vector of a list, if it is used.
    #[inline]
    pub fn get(&self, list: usize) -> Option<(usize, QpelMv)> {
        (self.reference[list] >= 0).then(|| (self.reference[list] as usize, self.mv[list]))
    }

    #[inline]
    pub fn is_bi(&self) -> bool {
        self.reference[0] | self.reference[1] >= 0
    }
}

/// intra_chroma_pred_mode when chroma follows luma.
pub(crate) const CHROMA_FROM_LUMA: u8 = 4;

#[derive(Clone, Copy, Debug)]
pub(crate) struct IntraModes {
    /// One for each quarter; all the same unless `quartered`.
    pub luma: [u8; 4],
    /// PART_NxN.
    pub quartered: bool,
    /// intra_chroma_pred_mode.
    pub chroma: u8,
}

impl IntraModes {
    /// Stands for pcm_flag, which only a lossless stream has. The unit's one leaf points into [`Residuals::pcm`].
    pub const PCM: Self = Self { luma: [DC; 4], quartered: false, chroma: u8::MAX };

    /// The mode of the transform block `square` in a plane (8.4.3).
    #[inline]
    pub fn mode(&self, square: Square, plane: usize) -> u8 {
        let first = self.luma[0];
        if plane == 0 {
            return self.luma[((square.x >> 2 & 1) + (square.y >> 1 & 2)) as usize];
        }
        match [PLANAR, VERTICAL, HORIZONTAL, DC].get(usize::from(self.chroma)) {
            None => first,
            Some(&mode) if mode == first => 34,
            Some(&mode) => mode,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Prediction {
    Intra(IntraModes),
    /// `merged` asks for a part to be merged. It is, if its motion is among its merge candidates.
    Inter {
        shape: Shape,
        motions: [Motion; 2],
        merged: [bool; 2],
    },
}

impl Prediction {
    #[inline]
    pub fn is_intra(&self) -> bool {
        matches!(self, Self::Intra(_))
    }

    /// The scan of the transform block `square` in a plane (7.4.9.11).
    #[inline]
    pub fn block_kind(&self, square: Square, plane: usize) -> BlockKind {
        let order = match self {
            Self::Intra(modes) if square.log2 <= 3 => match modes.mode(square, plane) {
                6..=14 => Order::Vertical,
                22..=30 => Order::Horizontal,
                _ => Order::Diagonal,
            },
            _ => Order::Diagonal,
        };
        BlockKind { scan: Scan::of(square.log2 - u32::from(plane > 0), order), is_luma: plane == 0 }
    }
}

/// The scan and the plane of a transform block, which its contexts depend on.
#[derive(Clone, Copy)]
pub(crate) struct BlockKind {
    pub scan: &'static Scan,
    pub is_luma: bool,
}

/// A coding unit.
#[derive(Clone, Debug)]
pub(crate) struct Unit {
    pub square: Square,
    pub prediction: Prediction,
    /// The QP that its levels were quantised with.
    pub qp: i32,
    /// Its transform blocks in [`Residuals`], in z-order. An inter unit with no levels has none.
    pub leaves: Range<usize>,
}

impl Unit {
    #[inline]
    pub fn is_skipped(&self) -> bool {
        self.leaves.is_empty()
            && matches!(self.prediction, Prediction::Inter { shape: Shape::Whole, merged: [true, _], .. })
    }

    /// Each prediction block of an inter unit, with its motion.
    #[inline]
    pub fn inter_parts(&self) -> impl Iterator<Item = (Rect, Motion)> {
        let (count, shape, motions) = match self.prediction {
            Prediction::Intra(_) => (0, Shape::Whole, [Motion::NONE; 2]),
            Prediction::Inter { shape, motions, .. } => (shape.part_count(), shape, motions),
        };
        (0..count).map(move |index| (shape.part(self.square, index), motions[index]))
    }
}

/// The levels of a 4x4 group that has some, in scan order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Group {
    pub levels: [i16; 16],
    pub significant: u16,
}

/// The levels of one plane of a transform block.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CodedBlock {
    /// Which groups have levels, by scan order.
    pub coded: u64,
    /// Where those groups are in [`Residuals`], from the last to the first.
    pub start: u32,
    pub end: u32,
}

impl CodedBlock {
    #[inline]
    pub fn is_coded(&self) -> bool {
        self.coded != 0
    }
}

/// A leaf of the transform tree.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Leaf {
    pub square: Square,
    pub blocks: [CodedBlock; 3],
}

impl Leaf {
    #[inline]
    pub fn is_coded(&self) -> bool {
        self.blocks.iter().any(CodedBlock::is_coded)
    }

    /// Each plane that has a block here, with the luma square that the block covers.
    #[inline]
    pub fn planes(square: Square) -> impl Iterator<Item = (usize, Square)> {
        let chroma = square.chroma_owner();
        (0..if chroma.is_some() { 3 } else { 1 })
            .map(move |plane| (plane, chroma.filter(|_| plane > 0).unwrap_or(square)))
    }
}

/// The transform blocks and levels that units point to. A coder's trials only append, so keeping a winner copies nothing.
#[derive(Default)]
pub(crate) struct Residuals {
    pub leaves: Vec<Leaf>,
    pub groups: Vec<Group>,
    /// Packed samples.
    pub pcm: Vec<u8>,
}

impl Residuals {
    pub fn clear(&mut self) {
        self.leaves.clear();
        self.groups.clear();
        self.pcm.clear();
    }

    #[inline]
    pub fn leaves_of(&self, unit: &Unit) -> &[Leaf] {
        &self.leaves[unit.leaves.clone()]
    }

    #[inline]
    pub fn groups_of(&self, block: CodedBlock) -> &[Group] {
        &self.groups[block.start as usize..block.end as usize]
    }

    #[inline]
    pub fn has_levels(&self, unit: &Unit) -> bool {
        self.leaves_of(unit).iter().any(Leaf::is_coded)
    }
}

/// The decisions for a run of CTUs in raster order: a single CTU, or a whole picture.
#[derive(Default)]
pub(crate) struct Decisions {
    /// CTU by CTU, and in z-order within each.
    pub units: Vec<Unit>,
    pub residuals: Residuals,
}

/// The set bits of a mask, from the highest.
#[inline]
pub(crate) fn descending(mask: impl Into<u64>) -> impl Iterator<Item = usize> {
    let mut mask = mask.into();
    std::iter::from_fn(move || {
        let highest = mask.checked_ilog2()?;
        mask ^= 1 << highest;
        Some(highest as usize)
    })
}
