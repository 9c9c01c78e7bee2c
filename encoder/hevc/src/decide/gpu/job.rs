//! A picture in the kernel's terms.

use std::sync::Arc;

use hevc_me_dsp::inter::Weight;
use hevc_me_dsp::{Plane, QpelMv, Rect, Recycler, Sample};
use hevc_me_gpu::Result;
use hevc_me_gpu::code::{
    self, CONTEXTS, Coded, Denoising, Filters, Given, Kept, Neighbour, Reference, SliceParameters, Track, Wanted,
};

use super::check::Spot;
use crate::decide::Picture;
use crate::lookahead::denoise::Strength;
use crate::model::planes::{Decoded, Planes, REFERENCE_PADDING, SourcePlanes};
use crate::model::structure::Role;
use crate::write::contexts::Contexts;

/// The side of the blocks that the scout has a vector for.
const SEED_SIDE: usize = 16;
/// In 256ths. With more, the kernel's costs could overflow.
const MOST_TEXTURE_WEIGHT: u32 = 1000;

/// A reference, as the device is to find it.
#[derive(Clone)]
pub(crate) enum Basis<S> {
    /// The device has it, or is coding it.
    Kept(Kept),
    Decoded(Arc<Decoded<S>>),
}

/// What is done with a picture and its results, or with the fault that lost them.
type Callback<S> = Box<dyn FnOnce(Picture<S>, Result<Coded>) + Send>;

/// A picture on its way through the device.
pub(crate) struct Job<S: Sample> {
    picture: Picture<S>,
    /// Those of list 0, then those of list 1.
    references: Vec<Basis<S>>,
    kept: Kept,
    seeds: Vec<QpelMv>,
    strengths: Vec<[i16; 2]>,
    qps: Vec<i32>,
    probabilities: [u32; CONTEXTS],
    parameters: SliceParameters,
    home: Recycler,
    done: Callback<S>,
}

pub(crate) fn track_of(role: Role) -> Track {
    match role {
        Role::Between { .. } => Track::Between,
        Role::Anchor => Track::Base,
        _ => Track::Intra,
    }
}

impl<S: Sample> Job<S> {
    /// `reference` gives the picture with a frame number. The samples that come back take their memory from `home`.
    pub fn new(
        mut picture: Picture<S>,
        kept: Kept,
        home: Recycler,
        reference: impl Fn(u64) -> Basis<S>,
        done: impl FnOnce(Picture<S>, Result<Coded>) + Send + 'static,
    ) -> Self {
        // A further merge candidate costs the kernel next to nothing.
        picture.slice.syntax.merge_candidates = 5;
        picture.slice.sao = picture.slice.plan.role.layer() < picture.sequence.gpu_tools.sao_layers;
        let slice = &picture.slice;
        let references = slice.plan.lists.iter().flatten().map(|&number| reference(number)).collect();
        let probabilities = Contexts::new(slice.plan.slice_type, slice.qp).probabilities();
        Self {
            references,
            kept,
            seeds: seeds(&picture),
            strengths: picture
                .denoiser
                .iter()
                .flat_map(|denoiser| denoiser.strengths(&picture.sequence))
                .map(packed_strength)
                .collect(),
            qps: picture.qps.values().iter().map(|qp| (16.0 * qp).round() as i32).collect(),
            probabilities: probabilities.map(|one| (32768.0 * one).round() as u32),
            parameters: parameters(&picture),
            picture,
            home,
            done: Box::new(done),
        }
    }
}

fn parameters<S: Sample>(picture: &Picture<S>) -> SliceParameters {
    let (sequence, slice) = (&picture.sequence, &picture.slice);
    let track = track_of(slice.plan.role);
    let mut parameters = SliceParameters {
        distances: [0; _],
        reaches: [[0; 2]; _],
        weights: [[[0; 2]; 3]; _],
        list_lengths: slice.syntax.list_lengths.map(|length| length as u32),
        merge_candidates: slice.syntax.merge_candidates as u32,
        slice_qp: slice.qp,
        excess_qp: (16.0 * picture.qps.excess) as i32,
        chroma_qp_offset: sequence.chroma_qp_offset,
        sign_hiding: slice.syntax.sign_hiding.into(),
        inter_tree_depth: slice.syntax.inter_tree_depth,
        texture_weight: ((256.0 * sequence.texture_weight) as u32).min(MOST_TEXTURE_WEIGHT),
        texture_lean: (128.0 * picture.texture_lean()) as u32,
        spot_top: Spot::of(picture).top(),
        effort: sequence.gpu_tools.efforts[track as usize],
    };
    let entries = (0..2).flat_map(|list| (0..slice.syntax.list_lengths[list]).map(move |index| (list, index)));
    for (entry, (list, index)) in entries.enumerate() {
        parameters.distances[entry] = slice.distances[list][index];
        parameters.reaches[entry] = reach(picture, slice.plan.lists[list][index]);
        let weights = slice.weights[list][index].unwrap_or([Weight::IDENTITY; 3]);
        parameters.weights[entry] = weights.map(|weight| [weight.scale, weight.offset]);
    }
    #[cfg(test)]
    let parameters = sequence.settings.injected_fault.map_or(parameters, |fault| fault.tamper(parameters));
    parameters
}

/// See [`code::reach_of`]. It goes by the scout's vectors to the reference with this frame number.
fn reach<S: Sample>(picture: &Picture<S>, number: u64) -> [i16; 2] {
    let (size, lists) = (picture.sequence.size, &picture.slice.plan.lists);
    let searched = picture.searched.iter().find(|searched| lists[searched.list][searched.index] == number);
    let seeds = &searched.expect("every reference is searched").seeds;
    let blocks = size.ctus().flat_map(|ctu| ctu.children()).map(|quarter| quarter.children()[0]);
    code::reach_of(blocks.filter(|block| size.contains(block.x, block.y)).map(|block| {
        let [best, intra] = picture.forecast.satds(block);
        (seeds.at(block.rect()), intra - best)
    }))
}

/// See [`Wanted::seeds`].
fn seeds<S: Sample>(picture: &Picture<S>) -> Vec<QpelMv> {
    let (size, mut vectors) = (picture.sequence.size, Vec::new());
    for searched in (0..2).filter_map(|list| picture.searched.iter().find(|searched| searched.list == list)) {
        for y in (0..size.height as i32).step_by(SEED_SIDE) {
            let blocks = (0..size.width as i32).step_by(SEED_SIDE).map(|x| Rect::square(x, y, SEED_SIDE));
            vectors.extend(blocks.map(|block| searched.seeds.at(block)));
        }
    }
    vectors
}

fn is_fetched<S: Sample>(picture: &Picture<S>) -> bool {
    picture.slice.plan.role.is_reference() || picture.is_shown()
}

fn packed_strength(Strength { step, reliance }: Strength) -> [i16; 2] {
    [16.0 * step, 256.0 * reliance].map(|value| value.round() as i16)
}

fn given<S: Sample>(source: &SourcePlanes<S>) -> Given<'_, S> {
    Given { owner: source.plane(0).clone(), planes: [0, 1, 2].map(|plane| &**source.plane(plane)), motion: None }
}

impl<S: Sample> code::Job for Job<S> {
    type Sample = S;

    fn wanted(&self) -> Wanted<'_, S> {
        let Self { picture, kept, seeds, strengths, qps, probabilities, parameters, .. } = self;
        let references = self.references.iter().map(|basis| match basis {
            Basis::Kept(kept) => Reference::Kept(kept),
            Basis::Decoded(decoded) => Reference::Given(Given {
                owner: decoded.clone(),
                planes: decoded.planes.0.each_ref(),
                motion: Some(bytemuck::cast_slice(&decoded.motion)),
            }),
        });
        let denoising = picture.denoiser.as_ref().map(|denoiser| {
            let neighbours = denoiser.neighbours().map(|(source, weight, field)| Neighbour {
                source: given(source),
                weight: (256.0 * weight) as u32,
                vectors: field.vectors(),
            });
            Denoising { neighbours: neighbours.collect(), strengths }
        });
        let deblocking = if is_fetched(picture) { Filters::Deblocking } else { Filters::None };
        Wanted {
            source: given(&picture.source),
            denoising,
            hints: picture.hints.as_ref().map(|hints| hints.packed()),
            seeds,
            qps,
            probabilities,
            references: references.collect(),
            kept,
            filters: if picture.slice.sao { Filters::Offsets } else { deblocking },
            slice: parameters,
        }
    }

    fn room_for_samples(&self) -> Option<[Plane<S>; 3]> {
        is_fetched(&self.picture).then(|| Planes::new(&self.home, self.picture.sequence.size, REFERENCE_PADDING).0)
    }

    fn finish(self, results: Result<Coded>) {
        #[cfg(test)]
        let results =
            self.picture.sequence.settings.injected_fault.and_then(|fault| fault.error()).map_or(results, Err);
        (self.done)(self.picture, results);
    }
}
