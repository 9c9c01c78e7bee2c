//! The CPU's part of the hybrid search: TZ search above and below the exhaustive searcher's band.
//!
//! It finds a few promising vectors for each CTU and scores them on every partition, as the kernels do. They then
//! compete with the band's.

use hevc_me_dsp::matching::row_sad;
use hevc_me_dsp::{Mv, Rect, Sample};
use hevc_me_gpu::partition::{PARENTS, PARTITIONS, SQUARES};
use hevc_me_gpu::{self as gpu, CtuMatches, Match};

use crate::exhaustive::CtuInReference;
use crate::picture::view_anywhere;
use crate::{Probe, Window, pattern};

const SQUARES_OF_16: std::ops::Range<usize> = 5..PARENTS;
const DESCENT_STEPS: u32 = 16;
/// A match is good if its mean difference is at most this plus half of lambda: a better one would save few bits.
const NOISE_LEVEL: u32 = 3;

/// The best matches that the CPU finds in `whole_window` outside the job's own window.
pub(crate) fn find_rivals(target: CtuInReference, whole_window: &gpu::Window) -> CtuMatches {
    let mut rivals = [Match::NONE; PARTITIONS];
    for mv in promising_vectors(target, whole_window) {
        for (best, sad) in rivals.iter_mut().zip(score(target, mv)) {
            target.keep_better(best, Match { mv, sad });
        }
    }
    rivals
}

/// For each 16x16 block, a quick descent finds the nearby match. If that is poor, TZ looks for a better one.
fn promising_vectors(target: CtuInReference, whole_window: &gpu::Window) -> Vec<Mv> {
    let CtuInReference { inputs, reference, ctu, .. } = target;
    let (centre, lambda_q8, band) = (target.centre(), inputs.job.lambda_q8, &inputs.job.window.rows);
    let (columns, rows) = (&whole_window.columns, &whole_window.rows);
    let strip = |top: i32, end: i32| Window {
        min: centre + Mv::new(columns.start as i16, top as i16),
        max: centre + Mv::new(columns.end as i16 - 1, end as i16 - 1),
    };
    let (kernels, plane) = (u8::kernels(target.simd), inputs.references[reference]);
    let search = |block: Rect, part: Window, seeds: [Mv; 2], pattern: pattern::Pattern<u8>, reach: u32| {
        let allowed = part.intersection(Window::inside(plane, block, 0))?;
        let source = inputs.picture.view(block);
        let mut probe = Probe::new(kernels, source, plane, block, allowed, centre.to_qpel(), lambda_q8);
        seeds.into_iter().for_each(|seed| probe.try_vector(seed));
        pattern(&mut probe, reach);
        Some(probe.best())
    };

    let (mut vectors, mut previous) = (Vec::new(), centre);
    for block in SQUARES_OF_16.filter_map(|square| inputs.grid().visible(ctu, square)) {
        let nearby = search(block, strip(rows.start, rows.end), [centre, previous], pattern::diamond, DESCENT_STEPS);
        let (mut best, mut best_cost) = nearby.unwrap_or((centre, 0));
        if best_cost > (block.width * block.height) as u32 * (NOISE_LEVEL + (lambda_q8 >> 9)) {
            for part in [strip(rows.start, band.start), strip(band.end, rows.end)] {
                let far = search(block, part, [best, previous], pattern::tz, columns.len() as u32);
                (best, best_cost) = far.filter(|&(_, cost)| cost < best_cost).unwrap_or((best, best_cost));
            }
        }
        if !strip(band.start, band.end).contains(best) && !vectors.contains(&best) {
            vectors.push(best);
        }
        previous = best;
    }
    vectors
}

/// The SAD of every partition at one vector.
fn score(CtuInReference { inputs, reference, ctu, .. }: CtuInReference, mv: Mv) -> [u32; PARTITIONS] {
    let step = inputs.job.subsample.step();
    let mut sads = [0; PARTITIONS];
    for (square, sad) in sads.iter_mut().enumerate().take(SQUARES).skip(PARENTS) {
        let Some(cell) = inputs.grid().visible(ctu, square) else { continue };
        let source = inputs.picture.view(cell);
        let matched = view_anywhere(inputs.references[reference], cell.moved(mv.x.into(), mv.y.into()));
        let rows = (0..cell.height).step_by(step).map(|y| row_sad(source.row(y), matched.row(y)));
        *sad = rows.sum::<u32>() * step as u32;
    }
    gpu::twin::add_up(&mut sads);
    sads
}
