//! The sizes that a picture may have, and the QP at which one of another size is coded again.

/// Past QP 51 only lambda rises, and by this base QP it has made a picture code next to nothing.
pub(super) const HIGHEST_QP: f32 = 78.0;
/// The longest rise between two attempts, and the furthest that attempts go below the planned QP.
const LONGEST_RISE: f32 = 6.0;
const DEEPEST_FALL: f32 = 10.0;

/// A picture's QP, and the sizes that it may come out at.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allowance {
    /// The QP that its blocks' offsets are added to.
    pub base_qp: f32,
    /// The most bytes that it may take.
    pub limit: Option<usize>,
    /// The fewest that it should.
    least: usize,
    /// The base QP of the first attempt.
    planned_qp: f32,
    /// A stream of fixed QPs has no fractions.
    has_whole_qps: bool,
}

impl Allowance {
    pub(super) fn unlimited(qp: f32) -> Self {
        Self { limit: None, ..Self::between(qp, 0, 0, false) }
    }

    pub(super) fn between(qp: f32, least: usize, limit: usize, has_whole_qps: bool) -> Self {
        Self { base_qp: qp, limit: Some(limit), least, planned_qp: qp, has_whole_qps }
    }

    /// The rise in QP for another attempt, if a picture of `bytes` is too large and can still shrink. For one that is
    /// too small it is negative. Every rise ends above the planned QP, and from there nothing falls, so attempts end.
    pub fn rise_for(self, bytes: usize, has_oversized_ctu: bool) -> Option<f32> {
        if has_oversized_ctu {
            return Some(2.0 + (self.planned_qp - self.base_qp).max(0.0));
        }
        let octaves_over = |size: usize| (bytes as f32 / size.max(1) as f32).log2();
        let (limit, fallen) = (self.limit?, self.planned_qp - self.base_qp);
        if bytes > limit {
            // Noise gives up its bits late and then all at once, so steps are short.
            let rise = (1.0 + 4.0 * octaves_over(limit)).min(LONGEST_RISE).max(fallen + 0.1);
            return (self.base_qp < HIGHEST_QP).then_some(if self.has_whole_qps { rise.ceil() } else { rise });
        }
        let room = (DEEPEST_FALL - fallen).min(self.base_qp);
        (bytes < self.least && fallen >= 0.0 && room >= 0.5).then(|| (4.0 * octaves_over(self.least) - 0.3).max(-room))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attempts_end_even_if_no_qp_gives_an_allowed_size() {
        for edge in [0.0, 27.0, 29.9, 30.0, 33.0, 99.0] {
            let mut allowance = Allowance::between(30.0, 900, 1000, false);
            let bytes = |qp: f32| if qp < edge { 1001 } else { 899 };
            let attempts = std::iter::from_fn(|| {
                allowance.base_qp += allowance.rise_for(bytes(allowance.base_qp), false)?;
                Some(())
            });
            assert!(attempts.take(100).count() < 100, "{edge}");
            assert!(bytes(allowance.base_qp) <= 1000 || allowance.base_qp >= HIGHEST_QP);
        }
    }
}
