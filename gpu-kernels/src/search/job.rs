//! What a device is asked, and what it answers.

use std::ops::Range;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use hevc_me_dsp::{Mv, QpelMv, Recycled};

use super::PackedHint;
use super::partition::{PARTITIONS, SQUARES};

/// The most references that one job may have.
pub const MAX_REFERENCES: usize = 6;
/// The largest component of a centre, and of an offset from it. Their sum still fits a quarter-pel vector.
pub const MAX_OFFSET: i32 = 4095;

/// The caller's name for an uploaded picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PictureId(pub u64);

/// The offsets from each CTU's centre that are searched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    /// Horizontal offsets.
    pub columns: Range<i32>,
    /// Vertical offsets. The hybrid narrows these to its band.
    pub rows: Range<i32>,
}

impl Window {
    /// Offsets `-range..range` both ways: 128 by 128 for a range of 64. Multiples of 8 run fastest.
    pub const fn around(range: i32) -> Self {
        Self { columns: -range..range, rows: -range..range }
    }

    /// How many vectors it holds.
    pub fn candidates(&self) -> usize {
        self.columns.len() * self.rows.len()
    }
}

/// Which rows a whole-pel SAD reads: those whose number is a multiple of the step. The sum is scaled by the step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Subsample {
    /// Every row.
    #[default]
    One = 1,
    /// Every second row.
    Two = 2,
    /// Every fourth row.
    Four = 4,
    /// Every eighth row.
    Eight = 8,
}

impl Subsample {
    /// Every choice.
    pub const ALL: [Self; 4] = [Self::One, Self::Two, Self::Four, Self::Eight];

    /// Rows from one that is read to the next.
    pub const fn step(self) -> usize {
        self as usize
    }
}

/// The search of one picture against its references.
///
/// Reference samples outside the picture repeat its edge, as in H.265. Samples of a CTU outside the picture add nothing
/// to any distortion.
#[derive(Clone, Debug)]
pub struct BlockSearch {
    /// The picture whose blocks are matched.
    pub picture: PictureId,
    /// Up to [`MAX_REFERENCES`]. With none, refinement only ranks intra modes.
    pub references: Vec<Reference>,
    /// May be empty: the rivals then win.
    pub window: Window,
    /// The price of a bit in 256ths of a unit of SAD, up to [`crate::cost::MAX_LAMBDA_Q8`].
    pub lambda_q8: u32,
    /// Applies to the whole-pel search only.
    pub subsample: Subsample,
    /// Whether to go on to [`Outcome::hints`].
    pub refine: bool,
    /// Intra modes are ranked at angles this far apart: 1, 2 or 4.
    pub angle_step: u8,
    /// Whether [`Outcome::matches`] are left on the device.
    pub drops_matches: bool,
}

impl BlockSearch {
    /// Whether the two can run in the same launches.
    pub fn shares_launches_with(&self, other: &Self) -> bool {
        let kind = |job: &Self| (job.window.clone(), job.subsample, job.refine, job.angle_step, job.drops_matches);
        kind(self) == kind(other)
    }

    /// How many references come before this one in its list. Each adds a bit to its price.
    pub(crate) fn nearer_references(&self, reference: usize) -> u32 {
        self.references[..reference].iter().filter(|other| other.list == self.references[reference].list).count() as u32
    }
}

/// One reference of a [`BlockSearch`].
#[derive(Clone, Debug)]
pub struct Reference {
    /// The picture in which matches are sought.
    pub picture: PictureId,
    /// The centre of the window, for each CTU.
    pub centres: Vec<Mv>,
    /// 0 or 1. Within a list, earlier references are cheaper.
    pub list: u8,
    /// Matches found elsewhere, for each CTU, within twice [`MAX_OFFSET`]. They compete with the window's by
    /// [`crate::cost::rank`].
    pub rivals: Option<Vec<CtuMatches>>,
}

/// A whole-pel vector and its distortion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Match {
    /// From the block, not from the window's centre.
    pub mv: Mv,
    /// Without the vector's cost.
    pub sad: u32,
}

impl Match {
    /// No match, which loses to any other. Refinement starts from the centre instead.
    pub const NONE: Self = Self { mv: Mv::new(-1, -1), sad: u32::MAX };
}

/// The best match of each partition of a CTU, by its number in [`crate::partition`].
pub type CtuMatches = [Match; PARTITIONS];

/// The best quarter-pel prediction of a square from one list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MotionHint {
    /// The vector.
    pub mv: QpelMv,
    /// `u32::MAX` if the list is empty.
    pub satd: u32,
    /// An index into the job's references.
    pub reference: u8,
}

impl MotionHint {
    /// The hint of an empty list.
    pub const NONE: Self = Self { mv: QpelMv::ZERO, satd: u32::MAX, reference: 0 };
}

/// What is worth trying for one square. Distortions carry no rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SquareHint {
    /// The best of each list.
    pub motion: [MotionHint; 2],
    /// Of the rounded mean of those two predictions; `u32::MAX` if a list is empty.
    pub bi_satd: u32,
    /// Best first, predicted from source neighbours. The 64x64 square has its first child's.
    pub intra_modes: [u8; 3],
    /// Of the best mode, or for 64x64 the sum of its children's; `u32::MAX` if the square crosses the picture's edge.
    pub intra_satd: u32,
    /// Whether its four children cost less than it does. Always, if it crosses the picture's edge.
    pub split: bool,
}

impl SquareHint {
    /// The hint of a square outside the picture.
    pub const NONE: Self = Self {
        motion: [MotionHint::NONE; 2],
        bi_satd: u32::MAX,
        intra_modes: [0; 3],
        intra_satd: u32::MAX,
        split: false,
    };
}

/// The hint of each square of a CTU, by its number in [`crate::partition`].
pub type CtuHints = [PackedHint; SQUARES];

/// The answer to a [`BlockSearch`].
#[derive(Clone, Debug)]
pub struct Outcome {
    /// For each reference, for each CTU. A device gives none if the job drops them.
    pub matches: Vec<Vec<CtuMatches>>,
    /// For each CTU; empty unless the job asked to refine.
    pub hints: Recycled<CtuHints>,
    /// Device time in the whole-pel search. Jobs that ran together share theirs in proportion to their work.
    pub search_time: Duration,
    /// Device time in refinement, shared likewise.
    pub refine_time: Duration,
}
