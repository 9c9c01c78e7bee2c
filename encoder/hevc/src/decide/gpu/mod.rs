//! The GPU's coder, from the host's side: what a mini-GOP's B pictures send to the device, and what comes back.
//!
//! The references stay on the device. What comes back is each picture's decisions, and just enough samples to check them.

mod check;
mod unpack;

use std::sync::Arc;
use std::time::Duration;

use hevc_me_dsp::{Recycler, Sample};
use hevc_me_gpu::code::{self, CONTEXTS, Member, Reader, SliceParameters, Stage};
use hevc_me_gpu::{Error, Result};

use self::check::Spot;
use super::Picture;
use crate::model::planes::{Decoded, Planes, REFERENCE_PADDING};
use crate::model::unit::Decisions;
use crate::write::contexts::Contexts;
use crate::write::row::record_picture;
use crate::write::sink::Recording;

/// What is done with a mini-GOP's pictures and the device's time for them, or with the fault that lost them.
type Callback<S> = Box<dyn FnOnce(Result<(Vec<Decided<S>>, Duration)>) + Send>;

/// A mini-GOP on its way through the device. Its members are the given pictures, and then the wanted ones.
pub(crate) struct MiniGop<S: Sample> {
    given: Vec<Arc<Decoded<S>>>,
    wanted: Vec<Wanted<S>>,
    home: Recycler<S>,
    done: Callback<S>,
}

/// A picture in the kernel's terms.
struct Wanted<S: Sample> {
    picture: Picture<S>,
    qps: Vec<i32>,
    probabilities: [u32; CONTEXTS],
    /// Members: those of list 0, then those of list 1.
    references: Vec<usize>,
    parameters: SliceParameters,
}

/// A picture that the GPU has decided, and that has not been checked yet.
pub(crate) struct Decided<S: Sample> {
    /// Its references hold only the rows that the check reads.
    pub picture: Picture<S>,
    /// All of it if the picture is shown; else only the rows that are checked, or nothing if it was not filtered.
    pub decoded: Arc<Decoded<S>>,
    decisions: Decisions,
    spot: Spot,
    /// The rows around the spot, before deblocking.
    unfiltered: Planes<S>,
}

fn is_filtered<S: Sample>(picture: &Picture<S>) -> bool {
    picture.slice.plan.role.is_reference() || picture.is_shown()
}

impl<S: Sample> Wanted<S> {
    /// `numbers` are the frame numbers of the members, of which the first are `given`.
    fn new(mut picture: Picture<S>, numbers: &[u64], given: usize) -> Self {
        let (sequence, slice) = (&picture.sequence, &mut picture.slice);
        // The kernel has no SAO, and a further merge candidate costs it next to nothing.
        (slice.sao, slice.syntax.merge_candidates) = (false, 5);
        let lists = &slice.plan.lists;
        let entries = || (0..2).flat_map(|list| (0..lists[list].len()).map(move |index| (list, index)));
        let member = |number| numbers.iter().position(|&other| other == number).expect("a reference is a member");
        let mut distances = entries().map(|(list, index)| slice.distances[list][index]);
        let hints = picture.hints.as_ref().expect("the GPU is given only pictures with hints");
        let references: Vec<_> = entries().map(|(list, index)| member(lists[list][index])).collect();
        // A given picture is finished, so all of it is within reach.
        let is_wanted = |reference: usize| references.get(reference).is_some_and(|&member| member >= given);
        let reach = |reference| if is_wanted(reference) { code::reach_of(hints.packed(), reference) } else { i32::MAX };
        let parameters = SliceParameters {
            distances: std::array::from_fn(|_| distances.next().unwrap_or(0)),
            list_lengths: slice.syntax.list_lengths.map(|length| length as u32),
            reaches: std::array::from_fn(reach),
            merge_candidates: slice.syntax.merge_candidates as u32,
            slice_qp: slice.qp,
            excess_qp: (16.0 * picture.qps.excess) as i32,
            chroma_qp_offset: sequence.chroma_qp_offset,
            sign_hiding: slice.syntax.sign_hiding.into(),
            effort: sequence.tools.gpu_effort,
        };
        #[cfg(test)]
        let parameters = sequence.settings.injected_fault.map_or(parameters, |fault| fault.tamper(parameters));
        Self {
            qps: picture.qps.values().iter().map(|qp| (16.0 * qp).round() as i32).collect(),
            probabilities: Contexts::new(slice.plan.slice_type, slice.qp)
                .probabilities()
                .map(|one| (32768.0 * one).round() as u32),
            references,
            parameters,
            picture,
        }
    }
}

impl<S: Sample> MiniGop<S> {
    /// `given` are the base pictures that are referred to, by frame number. `pictures` are in coding order, with hints.
    pub fn new(
        given: impl IntoIterator<Item = (u64, Arc<Decoded<S>>)>,
        pictures: Vec<Picture<S>>,
        home: Recycler<S>,
        done: impl FnOnce(Result<(Vec<Decided<S>>, Duration)>) + Send + 'static,
    ) -> Self {
        let (mut numbers, given): (Vec<_>, Vec<_>) = given.into_iter().unzip();
        numbers.extend(pictures.iter().map(|picture| picture.slice.plan.number));
        let wanted = pictures.into_iter().map(|picture| Wanted::new(picture, &numbers, given.len())).collect();
        Self { given, wanted, home, done: Box::new(done) }
    }
}

impl<S: Sample> code::MiniGop for MiniGop<S> {
    type Sample = S;

    fn members(&self) -> Vec<Member<'_, S>> {
        let given = self.given.iter().map(|decoded| Member::Given {
            planes: decoded.planes.0.each_ref(),
            motion: bytemuck::cast_slice(&decoded.motion),
        });
        let wanted = self.wanted.iter().map(|Wanted { picture, qps, probabilities, references, parameters }| {
            Member::Wanted(code::Wanted {
                source: [0, 1, 2].map(|plane| &**picture.source.plane(plane)),
                hints: picture.hints.as_ref().map_or(&[], |hints| hints.packed()),
                qps,
                probabilities,
                references,
                is_filtered: is_filtered(picture),
                slice: parameters,
            })
        });
        given.chain(wanted).collect()
    }

    fn finish(self, results: Result<Reader>) {
        let Self { given, wanted, home, done } = self;
        #[cfg(test)]
        let results =
            wanted[0].picture.sequence.settings.injected_fault.and_then(|fault| fault.error()).map_or(results, Err);
        // wgpu answers some faults of a driver with a panic.
        let read = hevc_me_jobs::guarded(|| {
            results.and_then(|mut reader| Ok((read(given, wanted, &home, &mut reader)?, reader.device_time)))
        });
        done(read.map_err(|panic| Error::Lost(panic.0)).flatten());
    }
}

/// Fetches the decisions, and then the rows that their checks need.
fn read<S: Sample>(
    mut members: Vec<Arc<Decoded<S>>>,
    wanted: Vec<Wanted<S>>,
    home: &Recycler<S>,
    reader: &mut Reader,
) -> Result<Vec<Decided<S>>> {
    let (first, size) = (members.len(), wanted[0].picture.sequence.size);
    let decisions = reader.decisions(first..first + wanted.len(), |member, rows| {
        unpack::unpack(size, &wanted[member - first].picture.slice, rows)
            .ok_or_else(|| wrong("decisions that are not legal"))
    })?;
    let decisions: Vec<_> = decisions.into_iter().collect::<Result<_>>()?;

    let spots = Spot::choose(size, wanted.iter().map(|wanted| wanted.picture.slice.plan.coding_index));
    let shown = |wanted: &Wanted<S>| wanted.picture.is_shown().then_some(0..size.height);
    let mut rows = vec![spots[0].rows(size); first];
    rows.extend(wanted.iter().map(|wanted| shown(wanted).unwrap_or(spots[0].rows(size))));
    for ((wanted, decisions), spot) in wanted.iter().zip(&decisions).zip(&spots) {
        for (reference, read) in spot.reference_rows(size, &wanted.picture.slice, decisions) {
            let rows = &mut rows[wanted.references[reference]];
            *rows = rows.start.min(read.start)..rows.end.max(read.end);
        }
    }

    let blank = |is_needed: bool| if is_needed { Planes::new(home, size, REFERENCE_PADDING) } else { Planes::empty() };
    let mut planes: Vec<_> = wanted.iter().map(|wanted| [blank(true), blank(is_filtered(&wanted.picture))]).collect();
    let mut requests = Vec::new();
    for (((member, wanted), [unfiltered, filtered]), spot) in (first..).zip(&wanted).zip(&mut planes).zip(&spots) {
        requests.push((member, Stage::Unfiltered, spot.rows(size), unfiltered.0.each_mut()));
        if is_filtered(&wanted.picture) {
            requests.push((member, Stage::Filtered, rows[member].clone(), filtered.0.each_mut()));
        }
    }
    reader.samples(requests)?;

    let pictures = wanted.into_iter().zip(decisions).zip(spots).zip(planes);
    let decided =
        pictures.map(|(((Wanted { mut picture, references, .. }, decisions), spot), [unfiltered, planes])| {
            let (past, future) = references.split_at(picture.slice.syntax.list_lengths[0]);
            picture.lists =
                [past, future].map(|list| list.iter().map(|&member| Arc::clone(&members[member])).collect());
            let decoded = Arc::new(Decoded { planes, motion: unpack::stored_motion(size, &picture.slice, &decisions) });
            members.push(Arc::clone(&decoded));
            Decided { picture, decoded, decisions, spot, unfiltered }
        });
    Ok(decided.collect())
}

fn wrong(what: &str) -> Error {
    Error::Wrong(what.to_owned())
}

impl<S: Sample> Decided<S> {
    /// Records the picture's bins, unless its spot is not what a decoder would make of the decisions.
    pub fn check_and_record(&mut self) -> Result<Vec<Recording>> {
        let (picture, Decisions { units, residuals }) = (&self.picture, &self.decisions);
        if !self.spot.is_reconstructed(picture, &self.decisions, &self.unfiltered) {
            return Err(wrong("a block that a decoder would reconstruct otherwise"));
        }
        let mut is_deblocked = true;
        let recordings = record_picture(picture.slice_data(residuals), units, |row, blocks| {
            if row == self.spot.row && is_filtered(picture) {
                is_deblocked = self.spot.is_deblocked(picture, blocks, &mut self.unfiltered, &self.decoded.planes);
            }
        });
        if is_deblocked { Ok(recordings) } else { Err(wrong("a row that a decoder would deblock otherwise")) }
    }
}
