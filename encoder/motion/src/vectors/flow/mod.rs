//! From each block's best match to optical flow: one field, in which what is uncertain follows what is certain.
//!
//! The field is the camera's motion plus a membrane, so that a rotation or a zoom goes on across a plain area. It is fitted
//! to the matches, and then again once each block has tried what that first fit suggests.

mod algebra;
mod camera;
mod evidence;
mod field;
mod membrane;

use hevc_me_dsp::{Mv, QpelMv, Rect};

use self::algebra::Vector;
use self::camera::Camera;
use self::evidence::Evidence;
use self::field::{Field, Place};
use self::membrane::Spring;
use super::{BlockVector, PARTS_OF_A_SAMPLE, Pair};

/// The squared distance from the median around it, in samples, at which a block counts half.
const STRAY: f32 = 0.5;
/// A block takes the fitted motion unless that leaves more than its own error times this, plus its slack.
const FITTED_MARGIN: f32 = 1.5;
/// Another block's motion is tried if its squared distance is more than this, and taken if it leaves this share of the error.
const RIVAL_DISTANCE: f32 = 2.0;
const RIVAL_MARGIN: f32 = 0.9;

/// A row of blocks, each measured at its best match.
pub(super) struct MeasuredRow(Vec<(Rect, Evidence)>);

impl MeasuredRow {
    pub fn new(pair: &Pair, matches: impl Iterator<Item = (Rect, Mv)>) -> Self {
        let mut predictor = pair.predictor();
        Self(matches.map(|(block, mv)| (block, Evidence::measure(&mut predictor, block, mv.to_qpel()))).collect())
    }
}

/// The flow at the centre of each block.
pub(super) fn fit(pair: &Pair, rows: &[MeasuredRow]) -> Vec<BlockVector> {
    let matched = Field::from_fn(rows[0].0.len(), rows.len(), |(column, row)| rows[row].0[column]);
    let (first, mut predictor) = (Fit::to(&matched.map(|_, (_, evidence)| evidence)), pair.predictor());
    let second =
        Fit::to(&matched.map(|place, (block, own)| {
            first.reconsider(place, own, |mv| Evidence::measure(&mut predictor, block, mv))
        }));
    let vectors = matched.map(|place, (block, _)| {
        let motion = second.at(place);
        BlockVector { parts: motion.in_parts(PARTS_OF_A_SAMPLE), sad: predictor.sad(block, motion.to_qpel()) }
    });
    vectors.values
}

struct Fit {
    camera: Camera,
    /// What each block adds to the camera's motion.
    membrane: Field<Vector>,
}

impl Fit {
    fn to(evidence: &Field<Evidence>) -> Self {
        let medians = medians(&evidence.map(|_, evidence| evidence.motion));
        let trusted = evidence.map(|place, own| {
            let trust = STRAY / (STRAY + own.motion.squared_distance(medians.at(place)));
            Evidence { certainty: own.certainty * trust, ..own }
        });
        let camera = Camera::fit(&trusted);
        let springs = trusted.map(|place, own| Spring::towards(own.motion - camera.at(place), own.certainty));
        Self { camera, membrane: membrane::settle(&springs) }
    }

    fn at(&self, place: Place) -> Vector {
        self.camera.at(place) + self.membrane.at(place)
    }

    /// The rivals undo false matches on repeating structure, which come in patches and are sure of themselves. Of
    /// motions that fit alike, the camera's is the likeliest.
    fn reconsider(&self, place: Place, own: Evidence, mut measure: impl FnMut(QpelMv) -> Evidence) -> Evidence {
        let [fitted_mv, camera_mv] = [self.at(place), self.camera.at(place)].map(Vector::to_qpel);
        let fitted = measure(fitted_mv);
        let mut best = if fitted.error < own.error * FITTED_MARGIN + own.slack { fitted } else { own };
        for motion in self.membrane.around(place, 2).map(|addition| self.camera.at(place) + addition) {
            if motion.squared_distance(best.motion) > RIVAL_DISTANCE
                && let rival = measure(motion.to_qpel())
                && rival.error < best.error * RIVAL_MARGIN
            {
                best = rival;
            }
        }
        let camera = if camera_mv == fitted_mv { fitted } else { measure(camera_mv) };
        if camera.error < best.error * RIVAL_MARGIN + own.slack { camera } else { best }
    }
}

/// Of each component, over the 3x3 blocks around each.
fn medians(motions: &Field<Vector>) -> Field<Vector> {
    let low = |a: Vector, b| a.zip(b, |a, b| if a < b { a } else { b });
    let high = |a: Vector, b| a.zip(b, |a, b| if a > b { a } else { b });
    let sorted = |a, b, c| [low(low(a, b), c), high(low(a, b), low(high(a, b), c)), high(high(a, b), c)];
    let across = motions.map(|place, own| {
        let [left, right, ..] = motions.around(place, 1);
        sorted(left, own, right)
    });
    across.map(|place, own| {
        let [.., above, below] = across.around(place, 1);
        let of_rank = |rank: usize| sorted(above[rank], own[rank], below[rank]);
        sorted(of_rank(0)[2], of_rank(1)[1], of_rank(2)[0])[1]
    })
}

#[cfg(test)]
mod tests {
    use super::algebra::Tensor;
    use super::*;

    const CERTAIN: Tensor = Tensor { xx: 4.0, xy: 0.0, yy: 4.0 };

    /// The distance of the fit from the truth, where blocks say so much with so much certainty.
    fn errors(truth: impl Fn(Place) -> Vector, says: impl Fn(Place, Vector) -> (Vector, Tensor)) -> Field<f32> {
        let fit = Fit::to(&Field::from_fn(41, 23, |place| {
            let (motion, certainty) = says(place, truth(place));
            Evidence { motion, certainty, error: 0.0, slack: 0.0 }
        }));
        fit.membrane.map(|place, _| fit.at(place).squared_distance(truth(place)).sqrt())
    }

    fn worst_error(truth: impl Fn(Place) -> Vector, says: impl Fn(Place, Vector) -> (Vector, Tensor)) -> f32 {
        errors(truth, says).values.into_iter().max_by(f32::total_cmp).unwrap()
    }

    fn rotation((column, row): Place) -> Vector {
        Vector { x: 0.2 * row as f32, y: -0.2 * column as f32 }
    }

    #[test]
    fn a_rotation_goes_on_across_a_plain_area() {
        let plain = (Vector::default(), Tensor::default());
        assert!(worst_error(rotation, |(_, row), truth| if row < 14 { (truth, CERTAIN) } else { plain }) < 0.2);
    }

    #[test]
    fn motion_along_an_edge_comes_from_the_neighbours() {
        let edge = |truth| (Vector { x: 9.0, ..truth }, Tensor { xx: 0.0, ..CERTAIN });
        assert!(worst_error(rotation, |(_, row), truth| if row == 9 { edge(truth) } else { (truth, CERTAIN) }) < 0.1);
    }

    #[test]
    fn a_stray_match_is_overruled() {
        let stray = (Vector { x: 100.0, y: 0.0 }, CERTAIN);
        assert!(worst_error(rotation, |place, truth| if place == (7, 7) { stray } else { (truth, CERTAIN) }) < 0.2);
    }

    #[test]
    fn the_plain_inside_of_an_object_follows_its_outline() {
        let within = |(column, row): Place, reach| column.abs_diff(12).max(row.abs_diff(12)) <= reach;
        let truth = |place| Vector { x: if within(place, 6) { 5.0 } else { 0.0 }, y: 0.0 };
        let says = |place, truth| if within(place, 4) { Default::default() } else { (truth, CERTAIN) };
        errors(truth, says).for_each(|place, error| assert!(error < 1.0 || !within(place, 4), "{place:?}"));
    }

    #[test]
    fn a_blank_picture_is_still() {
        assert_eq!(worst_error(|_| Vector::default(), |place, _| (rotation(place), Tensor::default())), 0.0);
    }
}
