//! The B pictures of a mini-GOP whose base picture the CPU codes, and which the GPU may yet take.

use std::sync::Arc;

use hevc_me_dsp::Sample;

use super::Shared;
use super::awaited::{ByNumber, when_all};
use super::planned::Planned;

/// Chooses a coder once the base pictures are coded, which is the last moment. `in_flight` is the planner's limit.
pub(super) fn start<S: Sample>(shared: Arc<Shared<S>>, pictures: Vec<Planned<S>>, in_flight: u64) {
    let first = pictures[0].search.coding_index;
    let indices = first..first + pictures.len() as u64;
    if shared.coders.passes_over(indices.end - 1) {
        return pictures.into_iter().for_each(|planned| planned.code_on_cpu(&shared));
    }
    let references = pictures.iter().flat_map(|planned| &planned.references);
    let bases = references.filter(|(_, awaited)| awaited.role.layer() == 0);
    let bases: ByNumber<_> = bases.map(|(&number, awaited)| (number, Arc::clone(&awaited.decoded))).collect();
    shared.coders.enter();
    when_all(bases, move |_| {
        match shared.coders.ask_for_turn(&shared.searcher, indices, in_flight) {
            Some(turn) => pictures.into_iter().for_each(|planned| planned.code_on_gpu(&shared, &turn)),
            None => pictures.into_iter().for_each(|planned| planned.code_on_cpu(&shared)),
        }
        shared.coders.leave(&shared.searcher);
    });
}
