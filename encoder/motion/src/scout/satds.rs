//! What the 8x8 blocks of a pyramid level would cost: predicted by the scout's vectors, and from their own neighbours.

use hevc_me_dsp::inter::luma_window;
use hevc_me_dsp::intra::{DC, Edges, HORIZONTAL, PLANAR, VERTICAL};
use hevc_me_dsp::matching::BLOCK;
use hevc_me_dsp::{Kernels, Plane, QpelMv, Rect, Sample, View, ViewMut};

use super::CoarseField;
use crate::SearchPicture;

/// Measures the blocks of one level of a picture. A block is named by its column and row.
pub struct Satds<'a> {
    kernels: &'static dyn Kernels<u8>,
    level: u32,
    plane: &'a Plane<u8>,
    edges: Edges<u8>,
}

fn block_at((column, row): (usize, usize)) -> Rect {
    Rect::square((column * BLOCK) as i32, (row * BLOCK) as i32, BLOCK)
}

impl<'a> Satds<'a> {
    /// For the level of `picture` with this number.
    pub fn new(picture: &'a SearchPicture, level: u32) -> Self {
        Self { kernels: u8::kernels(picture.simd()), level, plane: picture.level(level), edges: Edges::default() }
    }

    /// Against the best of six intra predictions from the block's own neighbours.
    pub fn intra(&mut self, place: (usize, usize)) -> u16 {
        const MODES: [u8; 6] = [PLANAR, DC, HORIZONTAL, VERTICAL, 18, 34];
        let (block, edges) = (block_at(place), &mut self.edges);
        let around = self.plane.view(Rect::square(block.x - 1, block.y - 1, 2 * BLOCK + 1));
        edges.plain.above[..=2 * BLOCK].copy_from_slice(around.row(0));
        for (y, sample) in edges.plain.left[..=2 * BLOCK].iter_mut().enumerate() {
            *sample = around.samples()[y.min(BLOCK) * around.stride()];
        }
        edges.smoothed.clone_from(&edges.plain);
        let mut costs = [0; MODES.len()];
        self.kernels.intra_costs(self.plane.view(block), edges, &MODES, &mut costs);
        costs.into_iter().fold(u16::MAX.into(), u32::min) as u16
    }

    /// Against its prediction from each of one or two references, and against the mean of those two. Else it is 0.
    pub fn inter(&self, place: (usize, usize), references: &[(&SearchPicture, &CoarseField)]) -> [u16; 3] {
        let (block, mut predictions, mut satds) = (block_at(place), [[0; BLOCK * BLOCK]; 3], [0; 3]);
        let satd =
            |samples: &[u8]| self.kernels.satd(self.plane.view(block), View::new(samples, BLOCK, BLOCK, BLOCK)) as u16;
        for (list, (reference, field)) in references.iter().enumerate() {
            let mv = field.vector(place.0, place.1);
            let (window, phase) = luma_window(block, QpelMv::new(mv.x >> self.level, mv.y >> self.level));
            let target = ViewMut::new(&mut predictions[list], BLOCK, BLOCK, BLOCK);
            self.kernels.predict_luma(target, reference.level(self.level).view(window), phase);
            satds[list] = satd(&predictions[list]);
        }
        if references.len() == 2 {
            let [first, second, mean] = &mut predictions;
            let [first, second] = [first, second].map(|samples| View::new(samples, BLOCK, BLOCK, BLOCK));
            self.kernels.average(ViewMut::new(mean, BLOCK, BLOCK, BLOCK), first, second);
            satds[2] = satd(mean);
        }
        satds
    }
}

/// What a device has measured of each block of a picture, in raster order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MeasuredSatds {
    /// As [`Satds::intra`] gives.
    pub intra: Vec<u16>,
    /// As [`Satds::inter`] gives.
    pub inter: Vec<[u16; 3]>,
}
