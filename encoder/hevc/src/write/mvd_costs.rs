//! What mvd_coding() takes, without a branch: a search prices thousands of vectors in each CTU.

use hevc_me_dsp::QpelMv;

use crate::write::coding_unit::write_mvd;
use crate::write::contexts::{Contexts, MVD_GREATER0, MVD_GREATER1};
use crate::write::sink::BinCosts;

/// The bits of one component of 0, 1 and 2. From there on, each doubling adds two (9.3.3.5).
pub(crate) struct MvdCosts([f32; 3]);

impl MvdCosts {
    pub fn new(costs: &BinCosts) -> Self {
        Self([0, 1, 2].map(|size| costs.count(|sink| write_mvd(sink, QpelMv::new(size, size))) / 2.0))
    }

    pub fn of_contexts(contexts: &Contexts) -> Self {
        Self::new(&BinCosts::of_some(contexts, MVD_GREATER0..MVD_GREATER1 + 1))
    }

    /// The bits of a vector against the nearer predictor, and whether that is the second.
    #[inline]
    pub fn against_nearer(&self, mv: QpelMv, predictors: [QpelMv; 2]) -> (f32, bool) {
        let (first, second) = (self.of(mv - predictors[0]), self.of(mv - predictors[1]));
        if second < first { (second, true) } else { (first, false) }
    }

    #[inline]
    fn of(&self, mvd: QpelMv) -> f32 {
        let [x, y] = [mvd.x.unsigned_abs(), mvd.y.unsigned_abs()];
        let doublings = (x >> 1 | 1).ilog2() + (y >> 1 | 1).ilog2();
        self.0[usize::from(x.min(2))] + self.0[usize::from(y.min(2))] + (2 * doublings) as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::structure::SliceType;

    #[test]
    fn it_equals_counting_the_syntax() {
        let contexts = Contexts::new(SliceType::B, 30);
        let costs = BinCosts::new(&contexts);
        for mvd in (-70..70).chain([-16000, 16000]).map(|x| QpelMv::new(x, x / 3)) {
            assert!(
                (MvdCosts::of_contexts(&contexts).of(mvd) - costs.count(|sink| write_mvd(sink, mvd))).abs() < 1e-3,
                "{mvd:?}"
            );
        }
    }
}
