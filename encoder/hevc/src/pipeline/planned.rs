//! A picture between the planner and its coder: what it waits for, and the packet that it becomes.

use std::sync::Arc;

use hevc_me_dsp::{Rect, Sample};
use hevc_me_jobs::{Gate, Priority, Promise};
use hevc_me_motion::SearchJob;

use super::awaited::{Awaited, ByNumber, when_all};
use super::denoising::{self, Noisy};
use super::wavefront::Wavefront;
use super::{Shared, searching};
use crate::decide::Picture;
use crate::model::planes::Planes;
use crate::model::structure::{PicturePlan, SliceType};
use crate::rate::Allowance;
use crate::{Coder, Frame, Packet, PictureType};

pub(super) fn priority(plan: &PicturePlan) -> Priority {
    if plan.role.layer() == 0 { Priority::Base(plan.coding_index) } else { Priority::Other(plan.coding_index) }
}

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
    /// It starts once the coder is chosen, as denoising does, since each coder wants its own.
    pub search: SearchJob,
    /// If it is to be denoised.
    pub noisy: Option<Noisy<S>>,
    pub references: ByNumber<Arc<Awaited<S>>>,
    pub decoded: Arc<Awaited<S>>,
}

impl<S: Sample> Planned<S> {
    /// Starts the picture's search and its denoising, for a coder.
    pub fn prepare(&self, shared: &Arc<Shared<S>>, coder: Coder) -> Arc<Promise<Prepared<S>>> {
        let promise = Promise::new();
        let (kept, prepared) =
            (Arc::clone(&promise), Prepared { picture: self.picture.clone(), split: None, allowance: self.allowance });
        let ready = Gate::new(prepared, move |prepared| kept.keep(prepared));
        searching::start(Arc::clone(shared), (self.search.clone(), &self.picture), coder, ready.another());
        let radius = shared.sequence.denoise_radius(coder, self.picture.slice.plan.role.layer());
        match self.noisy.as_ref().and_then(|noisy| noisy.within(radius)) {
            Some(noisy) => denoising::start(Arc::clone(shared), (noisy, &self.picture), coder, ready),
            None => ready.contribute(|_| {}),
        }
        promise
    }

    /// Starts the CPU's coder once the picture has all that it needs.
    pub fn code_on_cpu(self, shared: &Arc<Shared<S>>) {
        let (prepared, shared) = (self.prepare(shared, Coder::Cpu), Arc::clone(shared));
        let (PicturePlan { coding_index, lists, .. }, decoded) = (self.picture.slice.plan, self.decoded);
        let references = self.references.into_iter().map(|(number, awaited)| (number, Arc::clone(&awaited.decoded)));
        when_all(references.collect(), move |references| {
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
    /// For another attempt, with every QP higher by `rise`.
    pub fn raised_by(&self, rise: f32) -> Self {
        let mut again = self.clone();
        let Self { picture, allowance, .. } = &mut again;
        picture.qps = picture.qps.clone().raised_by(rise);
        picture.slice.qp = picture.qps.mean().round() as i32;
        allowance.base_qp += rise;
        again
    }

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
