//! A picture between the planner and its coder: what it waits for, and the packet that it becomes.

use std::collections::BTreeMap;
use std::sync::Arc;

use hevc_me_dsp::{Rect, Sample};
use hevc_me_jobs::{Gate, Priority, Promise};
use hevc_me_motion::{Hints, Purpose, SearchJob, SearchOutcome};

use super::Shared;
use super::wavefront::Wavefront;
use crate::decide::Picture;
use crate::model::planes::{Decoded, Planes, SourcePlanes};
use crate::model::structure::{PicturePlan, SliceType};
use crate::rate::Allowance;
use crate::{Coder, Error, Frame, Packet, PictureType};

/// The GPU's coder has a picture searched at half the range if its nearest references are at most this far away.
const NEAR_REFERENCES: i32 = 2;

pub(super) fn priority(plan: &PicturePlan) -> Priority {
    if plan.role.layer() == 0 { Priority::Base(plan.coding_index) } else { Priority::Other(plan.coding_index) }
}

/// A picture as a decoder will hold it, once the CPU has coded it.
pub(super) type Awaited<S> = Arc<Promise<Arc<Decoded<S>>>>;
/// Reference pictures, by frame number.
pub(super) type ByNumber<T> = BTreeMap<u64, T>;

/// A picture that has been searched and denoised, and so lacks only its references.
#[derive(Clone)]
pub(super) struct Prepared<S: Sample> {
    pub picture: Picture<S>,
    pub split: Option<f32>,
    pub allowance: Allowance,
}

/// A picture that has its place in the stream.
pub(super) struct Planned<S: Sample> {
    /// It has no hints yet, and its source is not denoised.
    pub picture: Picture<S>,
    pub allowance: Allowance,
    /// It starts once the coder is chosen, since each coder wants a window of its own.
    pub search: SearchJob,
    pub source: Arc<Promise<SourcePlanes<S>>>,
    pub references: ByNumber<Awaited<S>>,
    pub decoded: Awaited<S>,
}

/// Calls `then` once all these promises are kept, with their values.
pub(super) fn when_all<T: Clone + Send + 'static>(
    promises: ByNumber<Arc<Promise<T>>>,
    then: impl FnOnce(ByNumber<T>) + Send + 'static,
) {
    let all = Gate::new(BTreeMap::new(), then);
    for (number, promise) in promises {
        let one = all.another();
        promise.then(move |value| one.contribute(|values| drop(values.insert(number, value))));
    }
    all.contribute(|_| {});
}

impl<S: Sample> Planned<S> {
    /// Starts the picture's search.
    pub fn prepare(&self, shared: &Arc<Shared<S>>, purpose: Purpose) -> Arc<Promise<Prepared<S>>> {
        let (promise, shared) = (Promise::new(), Arc::clone(shared));
        let (kept, prepared) =
            (Arc::clone(&promise), Prepared { picture: self.picture.clone(), split: None, allowance: self.allowance });
        let denoised = Gate::new(prepared, move |prepared| kept.keep(prepared));
        if !self.search.references.is_empty() {
            let (mut job, searched) = (self.search.clone(), denoised.another());
            if purpose == Purpose::GpuCoding {
                // The search takes more of the device's time than the coder does. Near references need less of it.
                let is_near = self.picture.slice.distances.iter().all(|list| list[0].abs() <= NEAR_REFERENCES);
                (job.rectangles, job.halves_range) = (false, is_near);
            }
            Arc::clone(&shared.searcher).submit_for(purpose, job, move |outcome| match outcome {
                Ok(SearchOutcome { mut hints, split, device_time, cpu_time }) => {
                    hints.iter_mut().for_each(Hints::shrink);
                    shared.clocks.device_search.add(device_time);
                    shared.clocks.cpu_search.add(cpu_time);
                    searched
                        .contribute(|prepared| (prepared.picture.hints, prepared.split) = (hints.map(Arc::new), split));
                }
                Err(error) => shared.outbox.fail(Error::from_search(error)),
            });
        }
        self.source.then(|source| denoised.contribute(|prepared| prepared.picture.source = source));
        promise
    }

    /// Starts the CPU's coder once the picture has all that it needs.
    pub fn code_on_cpu(self, shared: &Arc<Shared<S>>) {
        let (prepared, shared) = (self.prepare(shared, Purpose::Coding), Arc::clone(shared));
        let (PicturePlan { coding_index, lists, .. }, decoded) = (self.picture.slice.plan, self.decoded);
        when_all(self.references, move |references| {
            // From now on, only its search can hold the picture up.
            shared.searcher.hurry(coding_index);
            prepared.then(move |mut prepared| {
                prepared.picture.lists =
                    lists.map(|list| list.iter().map(|number| Arc::clone(&references[number])).collect());
                Wavefront::start(shared, prepared, decoded);
            });
        });
    }
}

impl<S: Sample> Prepared<S> {
    pub fn packet(&self, coder: Coder, data: Vec<u8>, decoded: Option<&Planes<S>>) -> Packet {
        let (sequence, plan) = (&self.picture.sequence, &self.picture.slice.plan);
        let shown = Rect::new(0, 0, sequence.settings.width as usize, sequence.settings.height as usize);
        Packet {
            data,
            number: plan.number,
            // The encoder's timeline fills these in.
            pts: 0,
            dts: 0,
            duration: 0,
            time_base: (0, 0),
            keyframe: plan.role.is_key(),
            picture_type: match plan.slice_type {
                SliceType::I => PictureType::I,
                _ if plan.looks_back_only() => PictureType::P,
                _ => PictureType::B,
            },
            qp: self.picture.qps.mean(),
            base_qp: self.allowance.base_qp,
            split: self.split,
            coder,
            reconstruction: decoded
                .filter(|_| sequence.settings.keep_reconstruction)
                .map(|planes| Frame::from_views(planes.views(shown))),
        }
    }
}
