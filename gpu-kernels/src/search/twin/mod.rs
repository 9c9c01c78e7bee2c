//! The plain twins of the kernels, which define their results.
//!
//! Each works on one CTU. Refinement is built on a [`Kernels`] table, so with the SIMD table it is the CPU's version too.

mod intra;
mod refine;
mod search;

use std::time::Instant;

use hevc_me_dsp::{Kernels, Plane, Rect, View};

pub use refine::{is_consistent, refine_ctu};
pub use search::{add_up, sad, search_ctu};

use crate::search::partition::{CTU_SIDE, Grid};
use crate::search::{BlockSearch, CtuMatches, Outcome};

/// A job with the samples of its pictures. Their padding is never used.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// What to do.
    pub job: &'a BlockSearch,
    /// The job's picture.
    pub picture: &'a Plane<u8>,
    /// The pictures of its references, in order.
    pub references: &'a [&'a Plane<u8>],
}

impl Inputs<'_> {
    /// The CTUs of the picture.
    pub fn grid(&self) -> Grid {
        Grid::new(self.picture.width(), self.picture.height())
    }
}

/// Does a whole job, slowly.
pub fn run(kernels: &dyn Kernels<u8>, inputs: Inputs) -> Outcome {
    let (start, ctus) = (Instant::now(), 0..inputs.grid().ctus());
    let search = |reference| ctus.clone().map(|ctu| search_ctu(inputs, reference, ctu)).collect();
    let matches: Vec<Vec<CtuMatches>> = (0..inputs.references.len()).map(search).collect();
    let search_time = start.elapsed();
    let refine = |ctu| refine_ctu(kernels, inputs, &matches, ctu);
    let hints: Vec<_> = ctus.filter(|_| inputs.job.refine).map(refine).collect();
    Outcome { matches, hints: hints[..].into(), search_time, refine_time: start.elapsed() - search_time }
}

/// A sample of a picture whose edges repeat for ever.
fn sample(picture: &Plane<u8>, x: i32, y: i32) -> u8 {
    picture.row(y.clamp(0, picture.height() as i32 - 1) as usize)[x.clamp(0, picture.width() as i32 - 1) as usize]
}

/// Room for a CTU with the margin of the 8-tap filter, and for a vector load to run over.
struct Patch([u8; Self::STRIDE * (CTU_SIDE + 8)]);

impl Patch {
    const STRIDE: usize = 96;

    fn new() -> Self {
        Self([0; _])
    }

    /// A block of a picture whose edges repeat for ever. It is copied here only if it reaches outside.
    fn view<'a>(&'a mut self, picture: &'a Plane<u8>, rect: Rect) -> View<'a, u8> {
        let (width, height) = (picture.width() as i32, picture.height() as i32);
        let (right, bottom) = (rect.x + rect.width as i32, rect.y + rect.height as i32);
        if rect.x >= 0 && rect.y >= 0 && right <= width && bottom <= height {
            return picture.view(rect);
        }
        for (y, target) in (rect.y..bottom).zip(self.0.chunks_exact_mut(Self::STRIDE)) {
            let row = picture.row(y.clamp(0, height - 1) as usize);
            for (x, value) in (rect.x..right).zip(target) {
                *value = row[x.clamp(0, width - 1) as usize];
            }
        }
        View::new(&self.0, Self::STRIDE, rect.width, rect.height)
    }
}
