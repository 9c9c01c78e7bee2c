//! The GPU's coder, from the host's side: what a picture sends to the device, and what comes back.
//!
//! What comes back is its decisions, just enough samples to check them, and the whole picture if it is a reference.

mod check;
mod job;
mod unpack;

use std::sync::Arc;

use hevc_me_dsp::{Recycler, Sample};
use hevc_me_gpu::code::Coded;
use hevc_me_gpu::{Error, Result};

use self::check::Spot;
pub(crate) use self::job::{Basis, Job, track_of};
use super::Picture;
use crate::model::planes::{Decoded, Planes, REFERENCE_PADDING};
use crate::model::sao::CtuSao;
use crate::model::unit::Decisions;
use crate::write::access_unit::{AccessUnit, write_access_unit};
use crate::write::row::picture_writer;

/// A picture that the GPU has decided, and that has not been checked yet.
pub(crate) struct Decided<S: Sample> {
    pub picture: Picture<S>,
    /// If it is a reference, or is shown.
    pub decoded: Option<Arc<Decoded<S>>>,
    /// Empty if the slice has no SAO.
    sao: Vec<CtuSao>,
    decisions: Decisions,
    /// The rows around its spot, before deblocking.
    unfiltered: Planes<S>,
}

fn wrong(what: &str) -> Error {
    Error::Wrong(what.to_owned())
}

impl<S: Sample> Decided<S> {
    /// Copies the results, unless they are not legal.
    pub fn new(picture: Picture<S>, coded: &Coded, home: &Recycler) -> Result<Self> {
        let (size, slice) = (picture.sequence.size, &picture.slice);
        let illegal = || wrong("decisions that are not legal");
        let decisions = unpack::decisions(size, slice, &Vec::from_iter(coded.rows())).ok_or_else(illegal)?;
        let sao = unpack::offsets(size, S::DEPTH, coded.offsets()).ok_or_else(illegal)?;
        let mut unfiltered = Planes::new(home, size, REFERENCE_PADDING);
        coded.copy_spot(Spot::of(&picture).top(), unfiltered.0.each_mut());
        let decoded = coded.take_samples().map(|planes| {
            Arc::new(Decoded { planes: Planes(planes), motion: unpack::stored_motion(size, slice, &decisions) })
        });
        Ok(Self { picture, decoded, sao, decisions, unfiltered })
    }

    /// Writes the picture, unless its spot is not what a decoder would make of the decisions. The picture must
    /// have its references.
    pub fn check_and_write(&mut self) -> Result<AccessUnit> {
        let (picture, Decisions { units, residuals }) = (&self.picture, &self.decisions);
        let spot = Spot::of(picture);
        if !spot.is_reconstructed(picture, &self.decisions, &self.unfiltered) {
            return Err(wrong("a block that a decoder would reconstruct otherwise"));
        }
        let mut is_filtered = true;
        let writer = picture_writer(picture.slice_data(residuals), units, |row, blocks| {
            if let Some(decoded) = self.decoded.as_ref().filter(|_| row == spot.row) {
                is_filtered = spot.is_filtered(picture, (blocks, &self.sao), &mut self.unfiltered, &decoded.planes);
            }
        });
        let planes = self.decoded.as_ref().map(|decoded| &decoded.planes);
        let unit = write_access_unit(&picture.sequence, &picture.slice, writer, &self.sao, planes);
        if is_filtered { Ok(unit) } else { Err(wrong("a row that a decoder would filter otherwise")) }
    }
}
