//! Rate-distortion curves: the Bjøntegaard delta rate between two, and the setting that reaches a quality.

use serde::Serialize;

/// One encode.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Point {
    /// The CRF or QP.
    pub setting: f64,
    pub bytes: u64,
    pub psnr: f64,
    pub psnr_luma: f64,
    /// In decibels.
    pub ssim: f64,
}

/// How many percent more bits `test` spends than `anchor` at equal quality, over the qualities that both reach.
/// `None` if those are under half of the anchor's, or if a curve has two points of one quality.
pub fn bd_rate(anchor: &[Point], test: &[Point], quality: fn(&Point) -> f64) -> Option<f64> {
    let log_rate = |curve: &[Point]| Spline::through(curve.iter().map(|p| (quality(p), (p.bytes as f64).ln())));
    let (anchor, test) = (log_rate(anchor)?, log_rate(test)?);
    let ((anchor_low, anchor_high), (test_low, test_high)) = (anchor.span(), test.span());
    let (low, high) = (anchor_low.max(test_low), anchor_high.min(test_high));
    let mean_gap = || (test.integral(low, high) - anchor.integral(low, high)) / (high - low);
    (high - low >= (anchor_high - anchor_low) / 2.0).then(|| 100.0 * mean_gap().exp_m1())
}

/// The setting at which a curve has this PSNR. `None` if that is too far beyond its ends to tell.
pub fn setting_for(curve: &[Point], psnr: f64) -> Option<f64> {
    const REACH: f64 = 6.0;
    let setting = Spline::through(curve.iter().map(|point| (point.psnr, point.setting)))?.at(psnr);
    curve.iter().any(|point| (point.setting - setting).abs() <= REACH).then_some(setting)
}

/// The piecewise cubic that keeps monotonic data monotonic (PCHIP). It goes on straight beyond its ends.
struct Spline {
    knots: Vec<(f64, f64)>,
    slopes: Vec<f64>,
}

impl Spline {
    fn through(points: impl Iterator<Item = (f64, f64)>) -> Option<Self> {
        let mut knots: Vec<_> = points.collect();
        knots.sort_by(|a, b| a.0.total_cmp(&b.0));
        let chord = |[a, b]: &[(f64, f64); 2]| Chord { width: b.0 - a.0, slope: (b.1 - a.1) / (b.0 - a.0) };
        let chords: Vec<_> = knots.array_windows().map(chord).collect();
        if !chords.iter().all(|chord| chord.slope.is_finite()) {
            return None;
        }
        let (&[first, second], &[penultimate, last]) = (chords.first_chunk()?, chords.last_chunk()?);
        let inner = chords.array_windows().map(|&[before, after]| before.slope_towards(after));
        let slopes = [first.end_slope(second)].into_iter().chain(inner).chain([last.end_slope(penultimate)]).collect();
        Some(Self { knots, slopes })
    }

    fn span(&self) -> (f64, f64) {
        (self.knots[0].0, self.knots[self.knots.len() - 1].0)
    }

    fn at(&self, x: f64) -> f64 {
        let piece = self.knots.partition_point(|knot| knot.0 <= x).clamp(1, self.knots.len() - 1) - 1;
        let ((left, start), (right, end)) = (self.knots[piece], self.knots[piece + 1]);
        let (t, chord) = ((x - left) / (right - left), (end - start) / (right - left));
        let bend = (self.slopes[piece] - chord) * (1.0 - t) - (self.slopes[piece + 1] - chord) * t;
        start + (x - left) * (chord + if (0.0..=1.0).contains(&t) { (1.0 - t) * bend } else { 0.0 })
    }

    /// Simpson's rule, which is exact on each cubic piece.
    fn integral(&self, low: f64, high: f64) -> f64 {
        let piece = |[a, b]: &[(f64, f64); 2]| {
            let (from, to) = (a.0.clamp(low, high), b.0.clamp(low, high));
            (to - from) / 6.0 * (self.at(from) + 4.0 * self.at(from.midpoint(to)) + self.at(to))
        };
        self.knots.array_windows().map(piece).sum()
    }
}

#[derive(Clone, Copy)]
struct Chord {
    width: f64,
    slope: f64,
}

impl Chord {
    /// At the knot between two chords: their weighted harmonic mean, or level at a turn.
    fn slope_towards(self, next: Self) -> f64 {
        let (own, other) = (self.width + 2.0 * next.width, 2.0 * self.width + next.width);
        if self.slope * next.slope > 0.0 { (own + other) / (own / self.slope + other / next.slope) } else { 0.0 }
    }

    /// At the end of the curve: that of the parabola through three knots, held so that the piece cannot overshoot.
    fn end_slope(self, inner: Self) -> f64 {
        let parabola = self.slope + (self.slope - inner.slope) * self.width / (self.width + inner.width);
        parabola.clamp((3.0 * self.slope).min(0.0), (3.0 * self.slope).max(0.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn curve(points: [(u64, f64); 4]) -> Vec<Point> {
        let point = |(setting, (bytes, psnr))| Point { setting, bytes, psnr, psnr_luma: psnr, ssim: psnr };
        [20.0, 24.0, 28.0, 32.0].into_iter().zip(points).map(point).collect()
    }

    const ANCHOR: [(u64, f64); 4] = [(9000, 42.1), (4100, 39.4), (2300, 37.2), (1000, 34.3)];

    #[test]
    fn bd_rate_equals_that_of_scipys_pchip() {
        let test = curve([(7000, 41.5), (3900, 39.9), (1700, 36.8), (950, 34.9)]);
        assert!((bd_rate(&curve(ANCHOR), &test, |point| point.psnr).unwrap() + 16.950_789).abs() < 1e-6);
    }

    #[test]
    fn curves_that_cannot_be_compared_have_no_bd_rate() {
        for test in [ANCHOR.map(|(bytes, psnr)| (bytes, psnr + 5.0)), [(500, 100.0); 4]] {
            assert_eq!(bd_rate(&curve(ANCHOR), &curve(test), |point| point.psnr), None);
        }
    }

    #[test]
    fn a_setting_is_found_on_the_curve_and_a_little_beyond() {
        assert_eq!(setting_for(&curve(ANCHOR), 37.2), Some(28.0));
        assert!((setting_for(&curve(ANCHOR), 44.8).unwrap() - 16.0).abs() < 1e-9);
        assert_eq!([28.0, 50.0].map(|psnr| setting_for(&curve(ANCHOR), psnr)), [None; 2]);
    }
}
