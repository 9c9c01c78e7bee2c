//! Spreads the denoising of one picture over the workers.

use std::ops::Range;
use std::sync::Arc;

use hevc_me_dsp::Sample;
use hevc_me_jobs::{Gate, Priority};

use super::Shared;
use crate::lookahead::denoise::{Denoiser, bands};
use crate::lookahead::{Analysed, SCOUT_LEVEL};
use crate::model::planes::{Planes, REFERENCE_PADDING};
use crate::model::qp::QpMap;

/// Gives `done` the filtered picture. The device scouts the neighbours first, if there is one.
pub(super) fn start<S: Sample>(
    shared: Arc<Shared<S>>,
    Analysed { source, neighbours, .. }: Analysed<S>,
    (qps, nominal_qp): (QpMap, f32),
    priority: Priority,
    done: impl FnOnce(Planes<S>) + Send + 'static,
) {
    let others = neighbours.iter().map(|(_, other)| Arc::clone(&other.survey.search)).collect();
    Arc::clone(&shared.searcher).submit_scout(Arc::clone(&source.survey.search), others, SCOUT_LEVEL, move |fields| {
        Arc::clone(&shared.jobs).spawn(priority, move || {
            let denoiser = shared.clocks.denoise.time(|| Denoiser::new(source, neighbours, fields, qps, nominal_qp));
            // With this padding the memory can serve a reference next.
            let filtered = Planes::new(&shared.planes, shared.sequence.size, REFERENCE_PADDING);
            spawn_bands(&shared, Arc::new(denoiser), priority, Gate::new(filtered, done));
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
