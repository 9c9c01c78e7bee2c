//! The twins of the `refine`, `bi` and `decide` kernels: from whole-pel matches to hints.
//!
//! Squares are refined from the largest down. Each prices its vector from its parent's and also tries that vector, so
//! that where the picture is flat a whole CTU moves as one.

use hevc_me_dsp::inter::luma_window;
use hevc_me_dsp::{Kernels, Plane, QpelMv, Rect, View, ViewMut};

use super::{Inputs, Patch, intra};
use crate::search::cost::{rate, vector_cost};
use crate::search::partition::{CTU_SIDE, PARENTS, SQUARES, children, parent};
use crate::search::{CtuHints, CtuMatches, Match, MotionHint, SquareHint};

/// What any coded block is taken to spend on its flags.
const HEADER_BITS: u32 = 4;
/// What an intra block is taken to spend beyond that.
const INTRA_BITS: u32 = 12;
/// The eight neighbours of a vector, in the order that they are tried.
const RING: [(i16, i16); 8] = [(-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1)];

/// A prediction with the price of its vector and reference.
#[derive(Clone, Copy)]
struct Priced {
    hint: MotionHint,
    rate: u32,
}

impl Priced {
    const NONE: Self = Self { hint: MotionHint::NONE, rate: 0 };

    fn cost(&self) -> u32 {
        self.hint.satd + self.rate
    }

    /// The earlier wins a tie.
    fn or_cheaper(self, later: Self) -> Self {
        if later.cost() < self.cost() { later } else { self }
    }
}

type Block = [u8; CTU_SIDE * CTU_SIDE];

/// The work on one CTU.
struct Refiner<'a> {
    kernels: &'a dyn Kernels<u8>,
    inputs: Inputs<'a>,
    ctu: usize,
    patch: Patch,
    predictions: [Block; 3],
}

/// The hints of one CTU. `matches` is as in [`crate::Outcome::matches`].
pub fn refine_ctu(kernels: &dyn Kernels<u8>, inputs: Inputs, matches: &[Vec<CtuMatches>], ctu: usize) -> CtuHints {
    let mut refiner = Refiner::new(kernels, inputs, ctu);
    let mut best = [[Priced::NONE; 2]; SQUARES];
    for (index, reference) in inputs.job.references.iter().enumerate() {
        for (lists, mut found) in best.iter_mut().zip(refiner.refine_squares(index, &matches[index][ctu])) {
            if found.hint != MotionHint::NONE {
                found.rate += rate(inputs.job.lambda_q8, inputs.job.nearer_references(index));
                lists[usize::from(reference.list)] = lists[usize::from(reference.list)].or_cheaper(found);
            }
        }
    }
    refiner.decide(&best)
}

/// Whether the hint of a square, which is in the picture and no larger than 32x32, has the distortions of its own
/// vectors and the right intra modes. That takes a hundredth of the time of [`refine_ctu`].
pub fn is_consistent(kernels: &dyn Kernels<u8>, inputs: Inputs, ctu: usize, square: usize, hint: &SquareHint) -> bool {
    let (mut refiner, block) = (Refiner::new(kernels, inputs, ctu), inputs.grid().rect(ctu, square));
    let lists_agree = (0..).zip(hint.motion).all(|(list, found)| {
        let (references, index) = (&inputs.job.references, usize::from(found.reference));
        if found == MotionHint::NONE || references.get(index).is_none_or(|reference| reference.list != list) {
            return found == MotionHint::NONE && references.iter().all(|reference| reference.list != list);
        }
        refiner.predict(0, inputs.references[index], block, found.mv);
        refiner.satd(0, block) == found.satd
    });
    lists_agree
        && refiner.bi_satd(block, hint.motion) == hint.bi_satd
        && intra::rank_modes(kernels, inputs, block) == (hint.intra_modes, hint.intra_satd)
}

impl<'a> Refiner<'a> {
    fn new(kernels: &'a dyn Kernels<u8>, inputs: Inputs<'a>, ctu: usize) -> Self {
        Self { kernels, inputs, ctu, patch: Patch::new(), predictions: [[0; _]; 3] }
    }

    fn refine_squares(&mut self, reference: usize, matches: &CtuMatches) -> [Priced; SQUARES] {
        let centre = self.inputs.job.references[reference].centres[self.ctu];
        let mut refined = [Priced::NONE; SQUARES];
        for square in 0..SQUARES {
            let Some(block) = self.inputs.grid().visible(self.ctu, square) else { continue };
            let predictor = parent(square).map_or(centre.to_qpel(), |parent| refined[parent].hint.mv);
            let start = if matches[square].sad == Match::NONE.sad { centre } else { matches[square].mv };
            refined[square] = self.refine_block(reference, block, start.to_qpel(), predictor);
        }
        refined
    }

    /// Tries the start, its half-pel ring, the predictor, then the quarter-pel ring of the best half-pel vector.
    fn refine_block(&mut self, reference: usize, block: Rect, start: QpelMv, predictor: QpelMv) -> Priced {
        let ring = |around: QpelMv, step: i16| RING.map(|(x, y)| around + QpelMv::new(x * step, y * step));
        let mut price = |mv| {
            self.predict(0, self.inputs.references[reference], block, mv);
            let hint = MotionHint { mv, satd: self.satd(0, block), reference: reference as u8 };
            Priced { hint, rate: vector_cost(self.inputs.job.lambda_q8, mv, predictor) }
        };
        let whole = price(start);
        let half = ring(start, 2).map(&mut price).into_iter().fold(whole, Priced::or_cheaper);
        let best = half.or_cheaper(price(predictor));
        ring(half.hint.mv, 1).map(price).into_iter().fold(best, Priced::or_cheaper)
    }

    /// Adds bi-prediction and intra to the best of each list, and settles the tree from the smallest squares up.
    fn decide(&mut self, best: &[[Priced; 2]; SQUARES]) -> CtuHints {
        let (grid, lambda_q8) = (self.inputs.grid(), self.inputs.job.lambda_q8);
        let (mut hints, mut costs) = ([SquareHint::NONE; SQUARES], [0; SQUARES]);
        for square in (0..SQUARES).rev() {
            let Some(block) = grid.visible(self.ctu, square) else { continue };
            let motion = best[square].map(|priced| priced.hint);
            let mut hint = SquareHint { motion, bi_satd: self.bi_satd(block, motion), ..SquareHint::NONE };
            let mut whole_cost = u32::MAX;
            if block == grid.rect(self.ctu, square) {
                (hint.intra_modes, hint.intra_satd) = match square {
                    0 => (hints[1].intra_modes, hints[children(0)].iter().map(|child| child.intra_satd).sum()),
                    _ => intra::rank_modes(self.kernels, self.inputs, block),
                };
                let [first, second] = best[square];
                let inter = first.cost().min(second.cost()).min(hint.bi_satd.saturating_add(first.rate + second.rate));
                whole_cost = inter.min(hint.intra_satd + rate(lambda_q8, INTRA_BITS)) + rate(lambda_q8, HEADER_BITS);
            }
            let split_cost = if square < PARENTS { costs[children(square)].iter().sum() } else { u32::MAX };
            hint.split = split_cost < whole_cost;
            (hints[square], costs[square]) = (hint, whole_cost.min(split_cost));
        }
        hints.map(Into::into)
    }

    fn bi_satd(&mut self, block: Rect, motion: [MotionHint; 2]) -> u32 {
        if motion.contains(&MotionHint::NONE) {
            return u32::MAX;
        }
        for (slot, hint) in motion.iter().enumerate() {
            self.predict(slot, self.inputs.references[usize::from(hint.reference)], block, hint.mv);
        }
        let [first, second, mean] = &mut self.predictions;
        self.kernels.average(view_mut(mean, block), view(first, block), view(second, block));
        self.satd(2, block)
    }

    fn predict(&mut self, slot: usize, reference: &Plane<u8>, block: Rect, mv: QpelMv) {
        let (window, phase) = luma_window(block, mv);
        let target = view_mut(&mut self.predictions[slot], block);
        self.kernels.predict_luma(target, self.patch.view(reference, window), phase);
    }

    fn satd(&self, slot: usize, block: Rect) -> u32 {
        self.kernels.satd(self.inputs.picture.view(block), view(&self.predictions[slot], block))
    }
}

fn view(samples: &Block, size: Rect) -> View<'_, u8> {
    View::new(samples, CTU_SIDE, size.width, size.height)
}

fn view_mut(samples: &mut Block, size: Rect) -> ViewMut<'_, u8> {
    ViewMut::new(samples, CTU_SIDE, size.width, size.height)
}
