//! The motion search that each coder wants for a picture.

use std::sync::Arc;

use hevc_me_dsp::Sample;
use hevc_me_jobs::{Gate, Priority};
use hevc_me_motion::{Purpose, ScoutOffer, SearchJob, SearchOutcome, scout};

use super::Shared;
use super::planned::Prepared;
use crate::decide::{Picture, Seeds};
use crate::lookahead::SCOUT_LEVEL;
use crate::{Coder, Error};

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
    let (longest_range, angle_step) =
        (tools.range_per_frame * (distance + 1), if role.layer() < tools.all_angles_layers { 1 } else { 4 });
    let job = SearchJob { rectangles: false, longest_range, angle_step, ..job };
    let is_searched = role.layer() == 0 || distance >= tools.searched_from;
    if role.is_reference() || !picture.sequence.tools.guesses_leaves {
        return search(shared, Purpose::GpuCoding, is_searched.then_some(job), ready);
    }
    scout_leaf(shared, job, ready, move |shared, job, ready| {
        search(shared, Purpose::GpuCoding, is_searched.then_some(job), ready)
    });
}

/// Replaces the motion that the lookahead has guessed for a leaf, which a small window or none could not make up for.
fn scout_leaf<S: Sample>(
    shared: Arc<Shared<S>>,
    mut job: SearchJob,
    ready: Gate<Prepared<S>>,
    then: impl FnOnce(Arc<Shared<S>>, SearchJob, Gate<Prepared<S>>) + Send + 'static,
) {
    let references = job.references.iter().map(|reference| Arc::clone(&reference.picture)).collect();
    let offer =
        ScoutOffer { current: Arc::clone(&job.picture), references, finest_level: SCOUT_LEVEL, with_satds: false };
    Arc::clone(&shared.searcher).submit_scout(offer, move |findings| {
        Arc::clone(&shared.jobs).spawn(Priority::Search, move || {
            let (mut fields, mut all_seeds) = (findings.into_iter().flat_map(|findings| findings.fields), Vec::new());
            for reference in &mut job.references {
                let own = || shared.clocks.scout.time(|| scout(&job.picture, &reference.picture, SCOUT_LEVEL));
                let seeds = Seeds { field: Arc::new(fields.next().unwrap_or_else(own)), stretch: 256 };
                reference.centres = seeds.centres(shared.sequence.size);
                all_seeds.push(seeds);
            }
            ready.another().contribute(|prepared| {
                prepared
                    .picture
                    .searched
                    .iter_mut()
                    .zip(all_seeds)
                    .for_each(|(searched, seeds)| searched.seeds = seeds);
            });
            then(shared, job, ready);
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
