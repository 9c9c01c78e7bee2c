//! The motion search that each coder wants for a picture.

use std::sync::Arc;

use hevc_me_dsp::Sample;
use hevc_me_jobs::{Gate, Priority};
use hevc_me_motion::{Purpose, ScoutOffer, SearchJob, SearchOutcome, scout};

use super::Shared;
use super::planned::Prepared;
use crate::decide::{Picture, Searched, Seeds};
use crate::lookahead::SCOUT_LEVEL;
use crate::model::qp::quantiser_step;
use crate::{Coder, Error};

/// In quantiser steps, the SAD of a scout block under which the search finds little that the coder's own trials do not.
const SETTLED_SAD: f32 = 10.0;

/// Gives the picture its hints, if its coder is to have any.
pub(super) fn start<S: Sample>(
    shared: Arc<Shared<S>>,
    (job, picture): (SearchJob, &Picture<S>),
    coder: Coder,
    ready: Gate<Prepared<S>>,
) {
    if coder != Coder::Gpu {
        let job = Some(job).filter(|job| !job.references.is_empty());
        return search(shared, Purpose::Coding, job, ready);
    }
    // The whole window would take more of the device's time than the coder does. Near references need less of it.
    let (tools, role) = (&picture.sequence.gpu_tools, picture.slice.plan.role);
    let distance = picture.slice.distances.iter().map(|list| list[0].unsigned_abs()).fold(1, u32::max);
    let longest_range = (tools.range_per_frame * (distance + 1)).min(tools.longest_range);
    let angle_step = if role.layer() < tools.all_angles_layers { 1 } else { 4 };
    let job = SearchJob { rectangles: false, longest_range, angle_step, ..job };
    let (sequence, qp) = (Arc::clone(&picture.sequence), picture.qps.mean());
    let search_unless_settled = move |shared, job, scouted: &[Searched], ready| {
        let tools = &sequence.gpu_tools;
        let is_searched = role.layer() == 0
            || (distance >= tools.searched_from && unsettled_share(scouted, qp) >= tools.settled_share);
        search(shared, Purpose::GpuCoding, is_searched.then_some(job), ready)
    };
    if role.is_reference() || !picture.sequence.tools.guesses_leaves {
        return search_unless_settled(shared, job, &picture.searched, ready);
    }
    scout_leaf(shared, (job, picture.searched.clone()), ready, search_unless_settled);
}

/// The share of a B picture's blocks in which the scout has left an error that is worth a search, on both sides.
fn unsettled_share(scouted: &[Searched], qp: f32) -> f32 {
    let [past, future] = [0, 1].map(|list| {
        let nearest = scouted.iter().find(|searched| searched.list == list).unwrap_or(&scouted[0]);
        nearest.seeds.field.sads()
    });
    let most = (SETTLED_SAD * quantiser_step(qp)) as u16;
    past.iter().zip(future).filter(|&(past, future)| *past.min(future) > most).count() as f32 / past.len() as f32
}

/// Replaces the motion that the lookahead has guessed for a leaf, which a small window or none could not make up for.
fn scout_leaf<S: Sample>(
    shared: Arc<Shared<S>>,
    (mut job, mut scouted): (SearchJob, Vec<Searched>),
    ready: Gate<Prepared<S>>,
    then: impl FnOnce(Arc<Shared<S>>, SearchJob, &[Searched], Gate<Prepared<S>>) + Send + 'static,
) {
    let references = job.references.iter().map(|reference| Arc::clone(&reference.picture)).collect();
    let offer =
        ScoutOffer { current: Arc::clone(&job.picture), references, finest_level: SCOUT_LEVEL, with_satds: false };
    Arc::clone(&shared.searcher).submit_scout(offer, move |findings| {
        Arc::clone(&shared.jobs).spawn(Priority::Search, move || {
            let mut fields = findings.into_iter().flat_map(|findings| findings.fields);
            for (reference, Searched { seeds, .. }) in job.references.iter_mut().zip(&mut scouted) {
                let own = || shared.clocks.scout.time(|| scout(&job.picture, &reference.picture, SCOUT_LEVEL));
                *seeds = Seeds { field: Arc::new(fields.next().unwrap_or_else(own)), stretch: 256 };
                reference.centres = seeds.centres(shared.sequence.size);
            }
            ready.another().contribute(|prepared| prepared.picture.searched.clone_from(&scouted));
            then(shared, job, &scouted, ready);
        });
    });
}

fn search<S: Sample>(shared: Arc<Shared<S>>, purpose: Purpose, job: Option<SearchJob>, ready: Gate<Prepared<S>>) {
    let Some(job) = job else { return ready.contribute(|_| {}) };
    Arc::clone(&shared.searcher).submit_for(purpose, job, move |outcome| match outcome {
        Ok(SearchOutcome { mut hints, split, device_time, cpu_time }) => {
            shared.clocks.device_search.add(device_time);
            shared.clocks.cpu_search.add(cpu_time);
            if let Some(hints) = &mut hints {
                hints.shrink();
                shared.coders.record_search_time(device_time);
            }
            ready.contribute(|prepared| (prepared.picture.hints, prepared.split) = (hints.map(Arc::new), split));
        }
        Err(error) => shared.outbox.fail(Error::from_search(error)),
    });
}
