//! One block's whole-pel search: the bounds, the cost of a vector, and the best so far. Patterns drive it.

use hevc_me_dsp::{Kernels, Mv, Plane, QpelMv, Rect, Sample, View};

/// The whole-pel vectors from `min` to `max`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// The top-left vector.
    pub min: Mv,
    /// The bottom-right vector.
    pub max: Mv,
}

impl Window {
    /// Every vector at most `range` from `centre`, across and down.
    #[inline]
    pub fn around(centre: Mv, range: i16) -> Self {
        Self {
            min: Mv::new(centre.x.saturating_sub(range), centre.y.saturating_sub(range)),
            max: Mv::new(centre.x.saturating_add(range), centre.y.saturating_add(range)),
        }
    }

    /// Every vector that keeps `block` and `margin` samples around it inside the padded `plane`.
    #[inline]
    pub fn inside<S: Sample>(plane: &Plane<S>, block: Rect, margin: usize) -> Self {
        let reach = (plane.padding() - margin) as i32;
        let right = plane.width() as i32 - block.width as i32 - block.x;
        let below = plane.height() as i32 - block.height as i32 - block.y;
        Self {
            min: Mv::new((-reach - block.x) as i16, (-reach - block.y) as i16),
            max: Mv::new((right + reach) as i16, (below + reach) as i16),
        }
    }

    /// The vectors in both windows, if there are any.
    #[inline]
    pub fn intersection(self, other: Self) -> Option<Self> {
        let min = Mv::new(self.min.x.max(other.min.x), self.min.y.max(other.min.y));
        let max = Mv::new(self.max.x.min(other.max.x), self.max.y.min(other.max.y));
        (min.x <= max.x && min.y <= max.y).then_some(Self { min, max })
    }

    /// Whether `mv` is one of the window's vectors.
    #[inline]
    pub fn contains(self, mv: Mv) -> bool {
        (self.min.x <= mv.x) & (mv.x <= self.max.x) & (self.min.y <= mv.y) & (mv.y <= self.max.y)
    }

    /// The window's nearest vector.
    #[inline]
    pub fn clamp(self, mv: Mv) -> Mv {
        Mv::new(mv.x.max(self.min.x).min(self.max.x), mv.y.max(self.min.y).min(self.max.y))
    }
}

/// The bins that H.265 7.3.8.9 spends on a vector difference.
#[inline]
pub fn vector_bits(difference: QpelMv) -> u32 {
    let component = |value: i16| 2 * (u16::BITS - value.unsigned_abs().leading_zeros()) + 1;
    component(difference.x) + component(difference.y)
}

/// Tries vectors for one block and keeps the cheapest: SAD plus `lambda_q8 * vector_bits >> 8`. The first wins a tie.
pub struct Probe<'a, S: Sample> {
    kernels: &'a dyn Kernels<S>,
    source: View<'a, S>,
    reference: &'a Plane<S>,
    block: Rect,
    allowed: Window,
    predictor: QpelMv,
    lambda_q8: u32,
    best: Mv,
    best_cost: u32,
}

impl<'a, S: Sample> Probe<'a, S> {
    /// A search for `source`, the samples of `block`. Every vector in `allowed` must keep the block inside the padded
    /// `reference`: see [`Window::inside`].
    #[inline]
    pub fn new(
        kernels: &'a dyn Kernels<S>,
        source: View<'a, S>,
        reference: &'a Plane<S>,
        block: Rect,
        allowed: Window,
        predictor: QpelMv,
        lambda_q8: u32,
    ) -> Self {
        let best = allowed.clamp(predictor.round());
        Self { kernels, source, reference, block, allowed, predictor, lambda_q8, best, best_cost: u32::MAX }
    }

    /// Tries the allowed vector that is nearest to `mv`.
    #[inline]
    pub fn try_vector(&mut self, mv: Mv) {
        let mv = self.allowed.clamp(mv);
        if mv != self.best || self.best_cost == u32::MAX {
            self.visit(mv);
        }
    }

    /// The cheapest vector so far and its cost, which is `u32::MAX` until one has been tried.
    #[inline]
    pub fn best(&self) -> (Mv, u32) {
        (self.best, self.best_cost)
    }

    /// The SAD of the cheapest vector, without the vector's own cost.
    #[inline]
    pub fn best_sad(&self) -> u32 {
        self.best_cost - self.vector_cost(self.best)
    }

    pub(crate) fn allowed(&self) -> Window {
        self.allowed
    }

    /// Where a pattern starts: the best vector so far, or the predictor if none has been tried.
    #[inline]
    pub(crate) fn start(&mut self) -> Mv {
        self.try_vector(self.best);
        self.best
    }

    /// Tries `mv` if it is allowed, and says whether it is the new best.
    #[inline]
    pub(crate) fn visit(&mut self, mv: Mv) -> bool {
        let vector_cost = self.vector_cost(mv);
        if vector_cost >= self.best_cost || !self.allowed.contains(mv) {
            return false;
        }
        let candidate = self.reference.view(self.block.moved(mv.x.into(), mv.y.into()));
        let cost = vector_cost + self.kernels.sad(self.source, candidate);
        let better = cost < self.best_cost;
        if better {
            (self.best, self.best_cost) = (mv, cost);
        }
        better
    }

    #[inline]
    fn vector_cost(&self, mv: Mv) -> u32 {
        (self.lambda_q8 * vector_bits(mv.to_qpel() - self.predictor)) >> 8
    }
}
