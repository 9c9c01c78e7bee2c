//! A job's stages on the workers: the hybrid's part outside the band, and the CPU backend.

use std::sync::Arc;
use std::time::Duration;

use hevc_me_dsp::Sample;
use hevc_me_gpu::{self as gpu, CtuMatches, twin};
use hevc_me_jobs::Priority;

use super::queue::{Searched, Task};
use crate::exhaustive::{self, CtuInReference};
use crate::hybrid::find_rivals;
use crate::job::PreparedSearch;

/// About what one CTU takes in each stage, for one reference. They only size the jobs.
const RIVALS_TIME: Duration = Duration::from_micros(5);
const CANDIDATE_TIME: Duration = Duration::from_nanos(30);
const REFINEMENT_TIME: Duration = Duration::from_micros(300);

/// The first stage of every job. It passes the task on with what the CPU found as the band's rivals.
pub(super) fn search_outside_band(task: Task) {
    let whole_window = task.prepared.whole_window.clone();
    if task.prepared.job.window == whole_window || task.prepared.job.references.is_empty() {
        return task.search_band();
    }
    let search = move |target: CtuInReference| find_rivals(target, &whole_window);
    for_each_target(task, RIVALS_TIME, search, |mut task, rivals, time| {
        for (reference, rivals) in Arc::make_mut(&mut task.prepared).job.references.iter_mut().zip(rivals) {
            reference.rivals = Some(rivals);
        }
        task.ticket.rest_time = time;
        task.search_band();
    });
}

/// Does what a device would.
pub(super) fn search_band(task: Task) {
    let ctu_time = CANDIDATE_TIME * task.prepared.job.window.candidates() as u32;
    for_each_target(task, ctu_time, exhaustive::search_ctu, |task, matches, search_time| {
        let outcome = gpu::Outcome { matches, hints: Default::default(), search_time, refine_time: Duration::ZERO };
        if task.prepared.job.refine { refine(task, outcome) } else { task.ticket.succeed(outcome, Searched::OnCpu) }
    });
}

fn refine(Task { prepared, ticket }: Task, searched: gpu::Outcome) {
    let (jobs, ctus, searched) = (Arc::clone(&ticket.queue.jobs), prepared.grid().ctus(), Arc::new(searched));
    let (shared, kernels) = (Arc::clone(&searched), u8::kernels(prepared.source.picture.simd()));
    let refine_ctu = move |ctu| prepared.with_inputs(|inputs| twin::refine_ctu(kernels, inputs, &shared.matches, ctu));
    jobs.spread(Priority::Search, ctus, REFINEMENT_TIME, refine_ctu, move |gathered| match gathered {
        Ok((hints, refine_time)) => {
            let hints = hints[..].into();
            ticket.succeed(gpu::Outcome { hints, refine_time, ..Arc::unwrap_or_clone(searched) }, Searched::OnCpu);
        }
        Err(error) => ticket.fail(error.into()),
    });
}

/// Searches each CTU in each reference. Both count as items, so that a picture of few CTUs still spreads.
fn for_each_target(
    task: Task,
    item_time: Duration,
    search: impl Fn(CtuInReference) -> CtuMatches + Send + Sync + 'static,
    then: impl FnOnce(Task, Vec<Vec<CtuMatches>>, Duration) + Send + 'static,
) {
    let (jobs, prepared): (_, Arc<PreparedSearch>) = (Arc::clone(&task.ticket.queue.jobs), Arc::clone(&task.prepared));
    let (ctus, rectangles, simd) = (prepared.grid().ctus(), prepared.source.rectangles, prepared.source.picture.simd());
    let search_item = move |item: usize| {
        prepared.with_inputs(|inputs| {
            search(CtuInReference { inputs, reference: item / ctus, ctu: item % ctus, rectangles, simd })
        })
    };
    jobs.spread(Priority::Search, task.prepared.searches(), item_time, search_item, move |gathered| match gathered {
        Ok((matches, time)) => then(task, matches.chunks(ctus).map(<[_]>::to_vec).collect(), time),
        Err(error) => task.ticket.fail(error.into()),
    });
}
