//! Gets a picture's denoising ready, and for the CPU's coder spreads it over the workers.

use std::ops::Range;
use std::sync::Arc;

use hevc_me_dsp::Sample;
use hevc_me_jobs::{Gate, Priority};
use hevc_me_motion::ScoutOffer;

use super::Shared;
use super::planned::{Prepared, priority};
use crate::Coder;
use crate::decide::Picture;
use crate::lookahead::denoise::{Denoiser, bands};
use crate::lookahead::{SCOUT_LEVEL, Source};
use crate::model::planes::{Planes, REFERENCE_PADDING};

/// What a picture is denoised with.
pub(super) struct Noisy<S> {
    pub source: Source<S>,
    /// The frames around it, and how far away each is.
    pub neighbours: Vec<(u64, Source<S>)>,
    pub nominal_qp: f32,
}

impl<S: Sample> Noisy<S> {
    /// With only the frames that are at most `radius` away, if there are any.
    pub fn within(&self, radius: u64) -> Option<Self> {
        let neighbours: Vec<_> = self.neighbours.iter().filter(|(distance, _)| *distance <= radius).cloned().collect();
        (!neighbours.is_empty()).then(|| Self { source: self.source.clone(), neighbours, nominal_qp: self.nominal_qp })
    }
}

/// Gives the GPU's coder the filter, or the CPU's the filtered picture. The device scouts the neighbours, if there is one.
pub(super) fn start<S: Sample>(
    shared: Arc<Shared<S>>,
    (Noisy { source, neighbours, nominal_qp }, picture): (Noisy<S>, &Picture<S>),
    coder: Coder,
    ready: Gate<Prepared<S>>,
) {
    let (qps, priority) = (picture.qps.clone(), priority(&picture.slice.plan));
    let references = neighbours.iter().map(|(_, other)| Arc::clone(&other.survey.search)).collect();
    let offer = ScoutOffer {
        current: Arc::clone(&source.survey.search),
        references,
        finest_level: SCOUT_LEVEL,
        with_satds: false,
    };
    Arc::clone(&shared.searcher).submit_scout(offer, move |findings| {
        Arc::clone(&shared.jobs).spawn(priority, move || {
            let fields = findings.map(|findings| findings.fields);
            let denoiser =
                Arc::new(shared.clocks.denoise.time(|| Denoiser::new(source, neighbours, fields, qps, nominal_qp)));
            if coder == Coder::Gpu {
                return ready.contribute(|prepared| prepared.picture.denoiser = Some(denoiser));
            }
            // With this padding the memory can serve a reference next.
            let blank = Planes::new(&shared.planes, shared.sequence.size, REFERENCE_PADDING);
            let done =
                move |filtered: Planes<S>| ready.contribute(|prepared| prepared.picture.source = filtered.into());
            spawn_bands(&shared, denoiser, priority, Gate::new(blank, done));
        });
    });
}

fn spawn_bands<S: Sample>(
    shared: &Arc<Shared<S>>,
    denoiser: Arc<Denoiser<S>>,
    priority: Priority,
    all: Gate<Planes<S>>,
) {
    for rows in bands(shared.sequence.size) {
        let (shared, denoiser, one) = (Arc::clone(shared), Arc::clone(&denoiser), all.another());
        Arc::clone(&shared.jobs).spawn(priority, move || {
            let band =
                shared.clocks.denoise.time(|| denoiser.filter_band(&shared.sequence, &shared.planes, rows.clone()));
            one.contribute(|filtered| paste(&band, rows, filtered));
        });
    }
    all.contribute(|_| {});
}

fn paste<S: Sample>(band: &Planes<S>, rows: Range<usize>, picture: &mut Planes<S>) {
    for (plane, shift) in [0, 1, 1].into_iter().enumerate() {
        for (in_band, y) in (rows.start >> shift..rows.end >> shift).enumerate() {
            let row = picture[plane].row_mut(y);
            row.copy_from_slice(&band[plane].row(in_band)[..row.len()]);
        }
    }
}
