//! The affine motion that most of a picture shares: a pan, a rotation or a zoom.

use super::algebra::{Tensor, Vector};
use super::evidence::Evidence;
use super::field::{Field, Place};

/// Fits after the first, which count a block less the further it was from the one before.
const REFITS: usize = 2;
/// The squared distance from a fit, in samples, at which a block counts half.
const TOLERANCE: f32 = 0.25;
/// Evidence must be spread over more than this, as a variance in blocks, to show how motion changes with place.
const LEAST_SPREAD: f32 = 0.1;

#[derive(Clone, Copy, Debug)]
pub(super) struct Camera {
    /// In blocks.
    centre: Vector,
    motion: Vector,
    /// How each component of the motion grows from block to block.
    slopes: [Vector; 2],
}

fn position((column, row): Place) -> Vector {
    Vector { x: column as i32 as f32, y: row as i32 as f32 }
}

impl Camera {
    pub fn fit(evidence: &Field<Evidence>) -> Self {
        let votes = evidence.map(|_, evidence| (evidence.motion, evidence.certainty.weakest()));
        (0..REFITS).fold(Self::least_squares(&votes), |camera, _| {
            Self::least_squares(&votes.map(|place, (motion, weight)| {
                (motion, weight / (TOLERANCE + motion.squared_distance(camera.at(place))))
            }))
        })
    }

    fn least_squares(votes: &Field<(Vector, f32)>) -> Self {
        let (mut total, mut centre, mut mean) = (f32::EPSILON, Vector::default(), Vector::default());
        votes.for_each(|place, (motion, weight)| {
            (total, centre, mean) = (total + weight, centre + position(place) * weight, mean + motion * weight);
        });
        (centre, mean) = (centre * total.recip(), mean * total.recip());
        let (mut spread, mut trends) = (Tensor::default(), [Vector::default(); 2]);
        votes.for_each(|place, (motion, weight)| {
            let (offset, change) = (position(place) - centre, (motion - mean) * weight);
            spread = spread + Tensor::along(offset) * weight;
            trends = [trends[0] + offset * change.x, trends[1] + offset * change.y];
        });
        Self { centre, motion: mean, slopes: trends.map(|trend| spread.solve(LEAST_SPREAD * total, trend)) }
    }

    pub fn at(&self, place: Place) -> Vector {
        let offset = position(place) - self.centre;
        self.motion + Vector { x: self.slopes[0].dot(offset), y: self.slopes[1].dot(offset) }
    }
}
