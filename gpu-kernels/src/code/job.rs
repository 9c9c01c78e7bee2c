//! What the coder is asked.

use std::any::Any;
use std::sync::Arc;

use hevc_me_dsp::{Plane, QpelMv, Recycled, Sample};

use super::{CONTEXTS, Coded, Kept, SliceParameters};
use crate::partition::Grid;
use crate::{CtuHints, Result};

/// What holds for all the pictures of a coder.
#[derive(Clone, Copy, Debug)]
pub struct Demands {
    /// Their size.
    pub grid: Grid,
    /// The most that will be coded.
    pub pictures: usize,
    /// Whether any has an effort that [reshapes](super::Effort::reshapes). If not, a faster kernel serves.
    pub reshapes: bool,
}

/// One picture's way through the coder.
pub trait Job: Send + 'static {
    /// The samples of every picture that one coder is given.
    type Sample: Sample;

    /// What is to be coded.
    fn wanted(&self) -> Wanted<'_, Self::Sample>;

    /// Planes for its filtered samples, if those are to come back. It is asked only once the picture is coded.
    fn room_for_samples(&self) -> Option<[Plane<Self::Sample>; 3]>;

    /// Called once, on a thread of the coder's, with the results or with why there are none. Keep it short.
    fn finish(self, results: Result<Coded>);
}

/// A picture that the host has. It goes up once, and stays for as long as there is room.
pub struct Given<'a, S> {
    /// What holds its samples, which never change. This tells pictures apart.
    pub owner: Arc<dyn Any + Send + Sync>,
    /// They have at least 16 samples of padding.
    pub planes: [&'a Plane<S>; 3],
    /// Of a reference: for each 16x16 block, its two vectors and then their distances as 16-bit numbers. It is empty
    /// for an intra picture.
    pub motion: Option<&'a [[u32; 3]]>,
}

/// An entry of a reference list.
pub enum Reference<'a, S> {
    /// As a decoder holds it.
    Given(Given<'a, S>),
    /// That of a job that was submitted earlier.
    Kept(&'a Kept),
}

/// The loop filters that a picture goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filters {
    /// Nothing reads its filtered samples.
    None,
    /// Deblocking alone.
    Deblocking,
    /// Deblocking, and then sample adaptive offsets.
    Offsets,
}

/// A frame that a picture is denoised with.
pub struct Neighbour<'a, S> {
    /// Its samples.
    pub source: Given<'a, S>,
    /// The most that it counts against the picture itself, in 256ths.
    pub weight: u32,
    /// The scout's vector to it from each 16x16 block.
    pub vectors: &'a [QpelMv],
}

/// How a picture is averaged with its neighbours before it is coded.
pub struct Denoising<'a, S> {
    /// Up to [`super::MOST_NEIGHBOURS`].
    pub neighbours: Vec<Neighbour<'a, S>>,
    /// For each 32x32 block: the step that differences are judged by, in sixteenths of a sample, and a factor on the
    /// neighbours' weights, in 256ths.
    pub strengths: &'a [[i16; 2]],
}

/// A picture to code.
pub struct Wanted<'a, S> {
    /// What it is to look like.
    pub source: Given<'a, S>,
    /// What the device does to the source first.
    pub denoising: Option<Denoising<'a, S>>,
    /// If it has been searched.
    pub hints: Option<&'a Recycled<CtuHints>>,
    /// For each list, the scout's vector of each 16x16 block to the first reference that is searched in it.
    pub seeds: &'a [QpelMv],
    /// For each 32x32 block, in sixteenths.
    pub qps: &'a [i32],
    /// The probability of a one in each context at the start of the slice, in 32768ths.
    pub probabilities: &'a [u32; CONTEXTS],
    /// Those of list 0, then those of list 1.
    pub references: Vec<Reference<'a, S>>,
    /// How later jobs name it. Each job has a new one.
    pub kept: &'a Kept,
    /// What follows its reconstruction.
    pub filters: Filters,
    /// How it is coded.
    pub slice: &'a SliceParameters,
}
