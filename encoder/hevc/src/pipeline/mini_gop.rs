//! The B pictures of a mini-GOP that the GPU may take: from the choice of their coder to their packets.
//!
//! No picture outside a mini-GOP refers to its B pictures, and none of their packets leaves until all are checked. So
//! after any fault the CPU can code them all afresh, and the stream shows nothing of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hevc_me_dsp::Sample;
use hevc_me_gpu::Result;
use hevc_me_jobs::{Gate, Priority};
use hevc_me_motion::Purpose;

use super::Shared;
use super::coders::Turn;
use super::planned::{ByNumber, Planned, Prepared, when_all};
use crate::decide::gpu::{Decided, MiniGop};
use crate::model::planes::Decoded;
use crate::write::access_unit::{AccessUnit, write_access_unit};
use crate::{Coder, Packet};

/// A mini-GOP that has its turn on the GPU.
struct Attempt<S: Sample> {
    shared: Arc<Shared<S>>,
    pictures: Vec<Planned<S>>,
    turn: Turn,
}

/// Chooses a coder once the base pictures are coded, which is the last moment. `in_flight` is the planner's limit.
pub(super) fn start<S: Sample>(shared: Arc<Shared<S>>, pictures: Vec<Planned<S>>, in_flight: u64) {
    if shared.coders.passes_over(&pictures.iter().map(|planned| &planned.picture).collect::<Vec<_>>()) {
        return pictures.into_iter().for_each(|planned| planned.code_on_cpu(&shared));
    }
    let mut bases: ByNumber<_> = pictures.iter().flat_map(|planned| planned.references.clone()).collect();
    pictures.iter().for_each(|planned| drop(bases.remove(&planned.picture.slice.plan.number)));
    shared.coders.enter();
    when_all(bases, move |bases| {
        let first = pictures[0].picture.slice.plan.coding_index;
        match shared.coders.ask_for_turn(&shared.searcher, first..first + pictures.len() as u64, in_flight) {
            Some(turn) => Attempt { shared, pictures, turn }.search(bases),
            None => {
                pictures.into_iter().for_each(|planned| planned.code_on_cpu(&shared));
                shared.coders.leave(&shared.searcher);
            }
        }
    });
}

impl<S: Sample> Attempt<S> {
    fn priority(&self) -> Priority {
        // Writing is brief, and frees the room of a whole mini-GOP.
        Priority::Base(self.pictures[0].picture.slice.plan.coding_index)
    }

    fn search(self, bases: ByNumber<Arc<Decoded<S>>>) {
        let hinted = self
            .pictures
            .iter()
            .map(|planned| (planned.search.coding_index, planned.prepare(&self.shared, Purpose::GpuCoding)));
        when_all(hinted.collect(), move |prepared| {
            Arc::clone(&self.shared.jobs)
                .spawn(self.priority(), move || self.submit(bases, prepared.into_values().collect()));
        });
    }

    fn submit(self, bases: ByNumber<Arc<Decoded<S>>>, prepared: Vec<Prepared<S>>) {
        let (shared, pictures) =
            (Arc::clone(&self.shared), prepared.iter().map(|prepared| prepared.picture.clone()).collect());
        let done = move |outcome| self.write(prepared, outcome);
        shared.coders.submit(MiniGop::new(bases, pictures, shared.planes.clone(), done));
    }

    /// Checks and writes each picture in a job of its own.
    fn write(self, prepared: Vec<Prepared<S>>, outcome: Result<(Vec<Decided<S>>, Duration)>) {
        let (shared, priority) = (Arc::clone(&self.shared), self.priority());
        shared.coders.end_turn(&self.turn, outcome.as_ref().ok().map(|&(_, time)| time));
        let decided = match outcome {
            Ok((decided, time)) => {
                shared.clocks.device_code.add(time);
                decided
            }
            Err(fault) => return self.deliver(Err(fault)),
        };
        let all = Gate::new(ByNumber::new(), move |packets| self.deliver(packets.into_values().collect()));
        for (prepared, decided) in prepared.into_iter().zip(decided) {
            let (one, own) = (all.another(), Arc::clone(&shared));
            shared.jobs.spawn(priority, move || {
                let packet = write_picture(&own, &prepared, decided);
                one.contribute(|packets| drop(packets.insert(prepared.picture.slice.plan.coding_index, packet)));
            });
        }
        all.contribute(|_| {});
    }

    fn deliver(self, packets: Result<Option<Vec<Packet>>>) {
        let Self { shared, pictures, .. } = self;
        match packets.inspect_err(|fault| shared.coders.give_up(&shared.searcher, fault)) {
            // Once one check has failed, passing a sampled one proves too little.
            Ok(Some(packets)) if !shared.coders.has_failed() => {
                pictures
                    .iter()
                    .zip(packets)
                    .for_each(|(planned, packet)| shared.outbox.deliver(planned.search.coding_index, packet));
            }
            // Only the CPU codes a picture again at another QP.
            _ => pictures.into_iter().for_each(|planned| planned.code_on_cpu(&shared)),
        }
        shared.coders.leave(&shared.searcher);
    }
}

/// `None` if the picture is not of a size that rate control and the standard allow.
fn write_picture<S: Sample>(
    shared: &Shared<S>,
    prepared: &Prepared<S>,
    mut decided: Decided<S>,
) -> Result<Option<Packet>> {
    let start = Instant::now();
    let recordings = decided.check_and_record()?;
    let (picture, planes) = (&decided.picture, Some(&decided.decoded.planes));
    shared.clocks.write.add(start.elapsed());
    shared.record_coding_time(picture, Coder::Gpu, start.elapsed());
    let AccessUnit { data, has_oversized_ctu } =
        shared.clocks.entropy.time(|| write_access_unit(&picture.sequence, &picture.slice, &recordings, &[], planes));
    Ok(prepared
        .allowance
        .rise_for(data.len(), has_oversized_ctu)
        .is_none()
        .then(|| prepared.packet(Coder::Gpu, data, planes)))
}
