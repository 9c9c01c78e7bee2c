//! A picture's way through the GPU's coder, from its search to its packet.
//!
//! It goes to the device as soon as its references have, long before anyone knows whether those will stand. So what the
//! device makes of it is a draft. The draft is accepted once it has passed its check, has an allowed size, and rests on
//! references that were accepted. Else the picture is coded again: by the GPU, or after a fault by the CPU.

use std::sync::Arc;
use std::time::Instant;

use hevc_me_dsp::Sample;
use hevc_me_gpu::code::{Coded, Kept};
use hevc_me_gpu::{Error, Result};
use hevc_me_jobs::{Gate, Priority, Promise};

use super::Shared;
use super::awaited::{ByNumber, Draft, Offer, when_all};
use super::coders::Turn;
use super::planned::{Planned, Prepared};
use crate::Coder;
use crate::decide::Picture;
use crate::decide::gpu::{Decided, Job, track_of};
use crate::model::planes::Decoded;
use crate::write::access_unit::AccessUnit;

/// A picture that the GPU is to code.
struct Assignment<S: Sample> {
    shared: Arc<Shared<S>>,
    planned: Planned<S>,
    prepared: Prepared<S>,
    /// It ends when all its pictures have come back for the first time.
    turn: Option<Arc<Turn<S>>>,
}

/// One draft of a picture, and the references that it rests on.
struct Attempt<S: Sample> {
    assignment: Assignment<S>,
    draft: Draft<S>,
    references: ByNumber<Offer<S>>,
}

impl<S: Sample> Planned<S> {
    /// Starts the GPU's coder once the picture has all that it needs.
    pub fn code_on_gpu(self, shared: &Arc<Shared<S>>, turn: &Arc<Turn<S>>) {
        let (shared, turn) = (Arc::clone(shared), Some(Arc::clone(turn)));
        shared.coders.enter();
        self.prepare(&shared, Coder::Gpu)
            .then(move |prepared| Assignment { shared, planned: self, prepared, turn }.start(None));
    }
}

impl<S: Sample> Assignment<S> {
    /// Each step is brief, and the device or the planner waits for it.
    fn spawn(self, step: impl FnOnce(Self) + Send + 'static) {
        Arc::clone(&self.shared.jobs).spawn(Priority::Base(self.planned.search.coding_index), move || step(self));
    }

    /// The draft that this one replaces is rejected only once there is another to refer to.
    fn start(self, replaced: Option<Draft<S>>) {
        let offers = self.planned.references.iter().map(|(&number, awaited)| (number, Arc::clone(&awaited.offer)));
        when_all(offers.collect(), move |references| {
            self.spawn(move |assignment| {
                assignment.submit(references);
                replaced.inspect(|draft| draft.is_accepted.keep(false));
            });
        });
    }

    fn submit(self, references: ByNumber<Offer<S>>) {
        let (shared, picture) = (Arc::clone(&self.shared), self.prepared.picture.clone());
        let kept = Kept::new(track_of(picture.slice.plan.role));
        let draft = Draft { kept: kept.clone(), fetched: Promise::new(), is_accepted: Promise::new() };
        let bases: ByNumber<_> = references.iter().map(|(&number, offer)| (number, offer.basis())).collect();
        let (own, offer) = (Arc::clone(&self.planned.decoded), Offer::Draft(draft.clone()));
        let attempt = Attempt { assignment: self, draft, references };
        // The results wait for the offer, which could otherwise replace a later one.
        let offered = Gate::new(None, move |results: Option<_>| attempt.receive(results.expect("they have come")));
        let coded = offered.another();
        let done = move |picture, results| coded.contribute(|slot| *slot = Some((picture, results)));
        let job = || Job::new(picture, kept, shared.planes.clone(), |number| bases[&number].clone(), done);
        shared.coders.submit(shared.clocks.write.time(job));
        own.offer.keep(offer);
        offered.contribute(|_| {});
    }
}

impl<S: Sample> Attempt<S> {
    fn spawn(self, step: impl FnOnce(Self) + Send + 'static) {
        let Self { assignment, draft, references } = self;
        assignment.spawn(move |assignment| step(Self { assignment, draft, references }));
    }

    fn receive(mut self, (picture, results): (Picture<S>, Result<Coded>)) {
        if let (Some(turn), Ok(coded)) = (self.assignment.turn.take(), &results) {
            turn.device_time.add(coded.device_time);
            self.assignment.shared.clocks.device_code.add(coded.device_time);
        }
        self.spawn(move |attempt| {
            let shared = &attempt.assignment.shared;
            let decided =
                results.and_then(|coded| shared.clocks.write.time(|| Decided::new(picture, &coded, &shared.planes)));
            match decided {
                Ok(decided) => attempt.await_samples(decided),
                Err(fault) => attempt.give_to_cpu(Some(&fault)),
            }
        });
    }

    /// The check and the writer need the references on the host, accepted or not.
    fn await_samples(self, mut decided: Decided<S>) {
        self.draft.fetched.keep(decided.decoded.clone());
        let fetched = self.references.iter().map(|(&number, offer)| (number, offer.fetched()));
        when_all(fetched.collect(), move |fetched| {
            let lists = decided.picture.slice.plan.lists.each_ref();
            let [Some(first), Some(second)] =
                lists.map(|list| list.iter().map(|number| fetched[number].clone()).collect())
            else {
                return self.spawn(|attempt| attempt.give_to_cpu(None));
            };
            decided.picture.lists = [first, second];
            self.spawn(move |attempt| attempt.write(decided));
        });
    }

    fn write(self, mut decided: Decided<S>) {
        let (shared, start) = (&self.assignment.shared, Instant::now());
        let unit = match decided.check_and_write() {
            Ok(unit) => unit,
            Err(fault) => return self.give_to_cpu(Some(&fault)),
        };
        let Decided { picture, decoded, .. } = decided;
        shared.clocks.write.add(start.elapsed());
        shared.record_coding_time(&picture, Coder::Gpu, start.elapsed());
        let verdicts = self.references.iter().filter_map(|(&number, offer)| Some((number, offer.is_accepted()?)));
        when_all(verdicts.collect(), move |verdicts| {
            self.spawn(move |attempt| {
                attempt.conclude(unit, decoded, verdicts.into_values().all(|is_accepted| is_accepted))
            });
        });
    }

    fn conclude(mut self, unit: AccessUnit, decoded: Option<Arc<Decoded<S>>>, has_sound_references: bool) {
        let Assignment { shared, planned, prepared, .. } = &mut self.assignment;
        // Once one check has failed, passing a sampled one proves too little.
        if shared.coders.has_failed() {
            return self.give_to_cpu(None);
        }
        if !has_sound_references {
            return self.assignment.start(Some(self.draft));
        }
        if let Some(rise) = prepared.allowance.rise_for(unit.data.len(), unit.has_oversized_ctu) {
            *prepared = prepared.raised_by(rise);
            return self.assignment.start(Some(self.draft));
        }
        let packet = prepared.packet(Coder::Gpu, unit.data, decoded.as_ref().map(|decoded| &decoded.planes));
        decoded.into_iter().for_each(|decoded| planned.decoded.keep(decoded));
        self.draft.is_accepted.keep(true);
        shared.outbox.deliver(planned.search.coding_index, packet);
        shared.coders.leave(&shared.searcher);
    }

    /// After a fault, which is this picture's or an earlier one's. The pictures that rest on the draft follow it.
    fn give_to_cpu(self, fault: Option<&Error>) {
        let Assignment { shared, planned, .. } = self.assignment;
        fault.inspect(|fault| shared.coders.give_up(&shared.searcher, fault));
        self.draft.fetched.keep(None);
        self.draft.is_accepted.keep(false);
        planned.code_on_cpu(&shared);
        shared.coders.leave(&shared.searcher);
    }
}
