//! The twin of the `search` kernel: every vector of the window, for every partition.

use hevc_me_dsp::{Mv, Plane, Rect};

use super::{Inputs, Patch};
use crate::search::cost::rank;
use crate::search::partition::{Half, PARENTS, PARTITIONS, SQUARES, children};
use crate::search::{CtuMatches, Match, Subsample};

/// The SAD that the search gives a block inside the picture at one vector.
pub fn sad(picture: &Plane<u8>, reference: &Plane<u8>, block: Rect, mv: Mv, subsample: Subsample) -> u32 {
    sad_through(&mut Patch::new(), [picture, reference], block, mv, subsample)
}

fn sad_through(patch: &mut Patch, [picture, reference]: [&Plane<u8>; 2], block: Rect, mv: Mv, rows: Subsample) -> u32 {
    let (source, matched) = (picture.view(block), patch.view(reference, block.moved(mv.x.into(), mv.y.into())));
    let row_sad = |y| source.row(y).iter().zip(matched.row(y)).map(|(a, b)| u32::from(a.abs_diff(*b))).sum::<u32>();
    (0..block.height).step_by(rows.step()).map(row_sad).sum::<u32>() * rows.step() as u32
}

/// The best match of each partition of one CTU in one reference, among the window and the rivals.
pub fn search_ctu(inputs: Inputs, reference: usize, ctu: usize) -> CtuMatches {
    let (job, pictures) = (inputs.job, [inputs.picture, inputs.references[reference]]);
    let centre = job.references[reference].centres[ctu];
    let cells: Vec<_> = (PARENTS..SQUARES).map(|square| inputs.grid().visible(ctu, square)).collect();
    let mut best = job.references[reference].rivals.as_ref().map_or([Match::NONE; PARTITIONS], |rivals| rivals[ctu]);
    let mut patch = Patch::new();
    for (y, x) in job.window.rows.clone().flat_map(|y| job.window.columns.clone().map(move |x| (y, x))) {
        let mv = centre + Mv::new(x as i16, y as i16);
        let mut sads = [0; PARTITIONS];
        for (sad, cell) in sads[PARENTS..].iter_mut().zip(&cells) {
            *sad = cell.map_or(0, |cell| sad_through(&mut patch, pictures, cell, mv, job.subsample));
        }
        add_up(&mut sads);
        for (best, sad) in best.iter_mut().zip(sads) {
            if rank(job.lambda_q8, Match { mv, sad }, centre) < rank(job.lambda_q8, *best, centre) {
                *best = Match { mv, sad };
            }
        }
    }
    best
}

/// Sums the SADs of the 8x8 squares into those of all other partitions.
pub fn add_up(sads: &mut [u32; PARTITIONS]) {
    for square in (0..PARENTS).rev() {
        let [a, b, c, d] = std::array::from_fn(|child| sads[children(square).start + child]);
        sads[square] = a + b + c + d;
        sads[Half::Top.of(square)..][..4].copy_from_slice(&[a + b, c + d, a + c, b + d]);
    }
}
