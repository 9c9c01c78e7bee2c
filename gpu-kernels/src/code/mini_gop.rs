//! What the coder is asked.

use hevc_me_dsp::{Plane, Sample};

use super::{CONTEXTS, Reader, SliceParameters};
use crate::partition::CTU_SIDE;
use crate::{CtuHints, Result};

/// The B pictures between two base pictures, and the pictures that they refer to.
pub trait MiniGop: Send + 'static {
    /// It must have eight bits.
    type Sample: Sample;

    /// Every picture, each after those that it refers to.
    fn members(&self) -> Vec<Member<'_, Self::Sample>>;

    /// Called once, on a thread of the coder's, with the results or with why there are none.
    fn finish(self, results: Result<Reader>);
}

/// One picture of a [`MiniGop`]. Its planes have at least 16 samples of padding.
pub enum Member<'a, S> {
    /// A reference that is coded already.
    Given {
        /// As a decoder holds them.
        planes: [&'a Plane<S>; 3],
        /// For each 16x16 block, its two vectors and then their distances as 16-bit numbers. Empty for an intra picture.
        motion: &'a [[u32; 3]],
    },
    /// A picture to code.
    Wanted(Wanted<'a, S>),
}

/// A picture to code.
pub struct Wanted<'a, S> {
    /// What it is to look like.
    pub source: [&'a Plane<S>; 3],
    /// Their references are numbered as [`Wanted::references`] are.
    pub hints: &'a [CtuHints],
    /// For each 32x32 block, in sixteenths.
    pub qps: &'a [i32],
    /// The probability of a one in each context at the start of the slice, in 32768ths.
    pub probabilities: &'a [u32; CONTEXTS],
    /// The members that it refers to: those of list 0, then those of list 1.
    pub references: &'a [usize],
    /// Whether anything reads its deblocked samples.
    pub is_filtered: bool,
    /// How it is coded.
    pub slice: &'a SliceParameters,
}

/// How many diagonals beyond its own a CTU must be allowed to read of a reference, for nearly all hints to be usable.
///
/// It depends on the hints alone, so the stream does not depend on how far ahead the reference really was.
pub fn reach_of(hints: &[CtuHints], reference: usize) -> i32 {
    /// `READ_MARGIN` in the kernel, and a little for the vectors near a hint.
    const MARGIN: i32 = 16 + 8;
    /// One CTU in so many may want more. Its hints are likely to be strays in a flat area, and would hold up the picture.
    const OUTLIERS: usize = 50;
    let reach_from = |hints: &CtuHints| {
        // The CTU and its quarters.
        let motions = hints[..5].iter().flat_map(|hint| hint.unpack().motion);
        let vectors = motions.filter(|motion| usize::from(motion.reference) == reference).map(|motion| motion.mv);
        let (right, down) = vectors.fold((0, 0), |(right, down), mv| (mv.x.max(right), mv.y.max(down)));
        let ahead = |quarters: i16| 1 + (i32::from(quarters >> 2) + MARGIN) / CTU_SIDE as i32;
        ahead(right) + 2 * ahead(down)
    };
    let mut reaches: Vec<_> = hints.iter().map(reach_from).collect();
    *reaches.select_nth_unstable(hints.len() - 1 - hints.len() / OUTLIERS).1
}
