//! Two pictures with the scout's view of their motion, and the searches of one block between them.

use std::sync::Arc;

use hevc_me_dsp::gradients::GradientSums;
use hevc_me_dsp::inter::luma_window;
use hevc_me_dsp::{Kernels, Mv, QpelMv, Rect, Sample, View, ViewMut};
use hevc_me_gpu::Match;
use hevc_me_gpu::cost::vector_cost;
use hevc_me_gpu::partition::CTU_SIDE;

use crate::picture::view_anywhere;
use crate::{CoarseField, Probe, SearchJob, SearchPicture, SearchReference, Window, pattern, scout};

/// A search for the blocks of `current` in `reference`.
pub struct Pair {
    /// The picture whose blocks are matched.
    pub current: Arc<SearchPicture>,
    reference: Arc<SearchPicture>,
    coarse: CoarseField,
    /// The centre of each CTU's window.
    pub centres: Vec<Mv>,
    /// The price of a bit, in 256ths of a unit of SAD.
    pub lambda_q8: u32,
}

impl Pair {
    /// Runs the scout.
    pub fn new(current: Arc<SearchPicture>, reference: Arc<SearchPicture>, lambda_q8: u32) -> Self {
        let (coarse, grid) = (scout(&current, &reference, 1), current.grid());
        let centres = (0..grid.ctus()).map(|ctu| median_vector(&coarse, grid.rect(ctu, 0))).collect();
        Self { current, reference, coarse, centres, lambda_q8 }
    }

    /// The search of the whole picture, for a [`crate::Searcher`].
    pub fn job(&self, coding_index: u64, rectangles: bool) -> SearchJob {
        let reference =
            SearchReference { picture: Arc::clone(&self.reference), centres: self.centres.clone(), list: 0 };
        let picture = Arc::clone(&self.current);
        SearchJob {
            coding_index,
            picture,
            references: vec![reference],
            lambda_q8: self.lambda_q8,
            rectangles,
            longest_range: u32::MAX,
            angle_step: 1,
        }
    }

    /// Searches the exhaustive searcher's window with a pattern, from the best of the centre, the scout and stillness.
    pub fn search(&self, pattern: pattern::Pattern<u8>, range: u32, ctu: usize, block: Rect) -> Match {
        let (centre, reference) = (self.centres[ctu], self.reference.level(0));
        let (around, inside) = (Window::around(centre, range as i16), Window::inside(reference, block, 0));
        let allowed = Window { min: inside.clamp(around.min), max: inside.clamp(around.max - Mv::new(1, 1)) };
        let (kernels, source) = (u8::kernels(self.current.simd()), self.current.level(0).view(block));
        let mut probe = Probe::new(kernels, source, reference, block, allowed, centre.to_qpel(), self.lambda_q8);
        let scouted = self.coarse.at(block.x as usize + block.width / 2, block.y as usize + block.height / 2);
        for seed in [centre, scouted.round(), Mv::ZERO] {
            probe.try_vector(seed);
        }
        pattern(&mut probe, range);
        Match { mv: probe.best().0, sad: probe.best_sad() }
    }

    /// The SAD of a block against its HEVC prediction.
    pub fn sad(&self, block: Rect, mv: QpelMv) -> u32 {
        self.predictor().sad(block, mv)
    }

    pub(super) fn predictor(&self) -> Predictor<'_> {
        Predictor { pair: self, kernels: u8::kernels(self.current.simd()), samples: [0; _] }
    }
}

/// Measures blocks against their HEVC predictions, which it has room for.
pub(super) struct Predictor<'a> {
    pair: &'a Pair,
    kernels: &'static dyn Kernels<u8>,
    samples: [u8; CTU_SIDE * CTU_SIDE],
}

impl Predictor<'_> {
    fn predict(&mut self, block: Rect, mv: QpelMv) -> View<'_, u8> {
        let (window, phase) = luma_window(block, mv);
        let target = ViewMut::new(&mut self.samples, CTU_SIDE, block.width, block.height);
        self.kernels.predict_luma(target, view_anywhere(self.pair.reference.level(0), window), phase);
        View::new(&self.samples, CTU_SIDE, block.width, block.height)
    }

    pub fn sad(&mut self, block: Rect, mv: QpelMv) -> u32 {
        self.kernels.sad(self.pair.current.level(0).view(block), self.predict(block, mv))
    }

    pub fn gradient_sums(&mut self, block: Rect, mv: QpelMv) -> GradientSums {
        let bordered = Rect::new(block.x - 1, block.y - 1, block.width + 2, block.height + 2);
        self.kernels.gradient_sums(self.pair.current.level(0).view(bordered), self.predict(block, mv))
    }

    /// The best of the half-pel ring around `whole`, then of the quarter-pel ring around that.
    pub fn refine(&mut self, block: Rect, whole: Mv) -> QpelMv {
        let start = whole.to_qpel();
        let mut priced = |mv| (self.sad(block, mv) + vector_cost(self.pair.lambda_q8, mv, start), mv);
        let unmoved = priced(start);
        let best_around = |best: (u32, QpelMv), step: i16| {
            let ring = pattern::CROSS.into_iter().chain(pattern::CORNERS);
            let tried = ring.map(|offset| priced(best.1 + QpelMv::new(offset.x * step, offset.y * step)));
            tried.fold(best, |best, other| if other.0 < best.0 { other } else { best })
        };
        [2, 1].into_iter().fold(unmoved, best_around).1
    }
}

/// The median of each component, which the largest object in the CTU decides.
fn median_vector(coarse: &CoarseField, ctu: Rect) -> Mv {
    let vector = |i: usize| coarse.at(ctu.x as usize + i % 4 * 16, ctu.y as usize + i / 4 * 16);
    QpelMv::median::<16>(std::array::from_fn(vector)).round()
}
