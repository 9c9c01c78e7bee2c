//! A job's stages on the rayon pool: the hybrid's part outside the band, and the CPU backend.

use std::sync::Arc;
use std::time::Duration;

use hevc_me_dsp::{Sample, Simd};
use hevc_me_gpu::{self as gpu, CtuMatches, twin};

use super::queue::{Searched, Task};
use crate::exhaustive::{self, Target};
use crate::hybrid::find_rivals;
use crate::job::Plan;
use crate::spread::spread;

/// About what one CTU takes in each stage, for one reference. They only size the jobs.
const RIVALS_TIME: Duration = Duration::from_micros(5);
const CANDIDATE_TIME: Duration = Duration::from_nanos(30);
const REFINEMENT_TIME: Duration = Duration::from_micros(300);

/// The first stage of every job. It passes the task on with what the CPU found as the band's rivals.
pub(super) fn search_outside_band(task: Task) {
    let whole_window = task.plan.whole_window.clone();
    if task.plan.job.window == whole_window {
        return task.search_band();
    }
    let search = move |target: Target| find_rivals(target, &whole_window);
    for_each_target(task, RIVALS_TIME, search, |mut task, rivals, time| {
        for (reference, rivals) in Arc::make_mut(&mut task.plan).job.references.iter_mut().zip(rivals) {
            reference.rivals = Some(rivals);
        }
        task.ticket.rest_time = time;
        task.search_band();
    });
}

/// Does what a device would.
pub(super) fn search_band(task: Task) {
    let ctu_time = CANDIDATE_TIME * task.plan.job.window.candidates() as u32;
    let search = |target: Target| exhaustive::search_ctu(Simd::Best, target);
    for_each_target(task, ctu_time, search, |task, matches, search_time| {
        let outcome = gpu::Outcome { matches, hints: Vec::new(), search_time, refine_time: Duration::ZERO };
        if task.plan.job.refine { refine(task, outcome) } else { task.ticket.succeed(outcome, Searched::OnCpu) }
    });
}

fn refine(Task { plan, ticket }: Task, searched: gpu::Outcome) {
    let (pool, ctus, searched) = (Arc::clone(&ticket.queue.pool), plan.grid().ctus(), Arc::new(searched));
    let shared = Arc::clone(&searched);
    let refine_ctu =
        move |ctu| plan.with_inputs(|inputs| twin::refine_ctu(u8::kernels(Simd::Best), inputs, &shared.matches, ctu));
    spread(&pool, ctus, REFINEMENT_TIME, refine_ctu, move |gathered| match gathered {
        Ok((hints, refine_time)) => {
            ticket.succeed(gpu::Outcome { hints, refine_time, ..Arc::unwrap_or_clone(searched) }, Searched::OnCpu);
        }
        Err(error) => ticket.fail(error),
    });
}

/// Searches each CTU in each reference. Both count as items, so that a picture of few CTUs still spreads.
fn for_each_target(
    task: Task,
    item_time: Duration,
    search: impl Fn(Target) -> CtuMatches + Send + Sync + 'static,
    then: impl FnOnce(Task, Vec<Vec<CtuMatches>>, Duration) + Send + 'static,
) {
    let (pool, plan): (_, Arc<Plan>) = (Arc::clone(&task.ticket.queue.pool), Arc::clone(&task.plan));
    let (ctus, rectangles) = (plan.grid().ctus(), plan.source.rectangles);
    let search_item = move |item: usize| {
        plan.with_inputs(|inputs| search(Target { inputs, reference: item / ctus, ctu: item % ctus, rectangles }))
    };
    spread(&pool, task.plan.searches(), item_time, search_item, move |gathered| match gathered {
        Ok((matches, time)) => then(task, matches.chunks(ctus).map(<[_]>::to_vec).collect(), time),
        Err(error) => task.ticket.fail(error),
    });
}
