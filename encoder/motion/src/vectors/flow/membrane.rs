//! The smoothest field that agrees with what blocks are certain of. It tears where neighbours clearly move apart.
//!
//! It is solved from coarse to fine, so that motion crosses a plain area of any size in a few sweeps.

use super::algebra::{Tensor, Vector};
use super::field::Field;

/// How strongly a block is drawn to each neighbour, in the units of certainty.
const STIFFNESS: f32 = 0.2;
/// The same for its parent, before it has neighbours to go by.
const PARENT_STIFFNESS: f32 = 0.6;
/// The squared distance between neighbours' vectors, in samples, at which they draw each other half as much.
const TEAR: f32 = 0.5;
/// From each level to the next coarser. A plain area that tore from its outline there would stay torn.
const TEAR_GROWTH: f32 = 16.0;
/// At the finest level. Coarser ones are cheap, and each has twice as many.
const SWEEPS: usize = 2;

/// What draws a block to a vector. Springs add up.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spring {
    certainty: Tensor,
    force: Vector,
}

impl Spring {
    pub fn towards(motion: Vector, certainty: Tensor) -> Self {
        Self { certainty, force: certainty.times(motion) }
    }
}

/// Where the blocks come to rest. With no certainty anywhere, that is at zero.
pub(super) fn settle(springs: &Field<Spring>) -> Field<Vector> {
    settle_level(springs, TEAR, SWEEPS)
}

fn settle_level(springs: &Field<Spring>, tear: f32, sweeps: usize) -> Field<Vector> {
    if springs.values.len() == 1 {
        return springs.map(|_, spring| spring.certainty.solve(1e-6, spring.force));
    }
    let parents = settle_level(&halved(springs), TEAR_GROWTH * tear, 2 * sweeps);
    let mut field = springs.map(|(column, row), spring| {
        spring.certainty.solve(PARENT_STIFFNESS, spring.force + parents.at((column / 2, row / 2)) * PARENT_STIFFNESS)
    });
    (0..2 * sweeps).for_each(|pass| relax(&mut field, springs, tear, pass % 2));
    field
}

fn halved(springs: &Field<Spring>) -> Field<Spring> {
    let mut sums = Field::from_fn(springs.columns.div_ceil(2), springs.rows.div_ceil(2), |_| Spring::default());
    springs.for_each(|(column, row), spring| {
        let sum = sums.at_mut((column / 2, row / 2));
        *sum = Spring { certainty: sum.certainty + spring.certainty, force: sum.force + spring.force };
    });
    sums
}

/// Moves the blocks of one colour of a chessboard to where their springs and their neighbours balance.
fn relax(field: &mut Field<Vector>, springs: &Field<Spring>, tear: f32, colour: usize) {
    for row in 0..field.rows {
        for place in ((row + colour) % 2..field.columns).step_by(2).map(|column| (column, row)) {
            let (own, Spring { certainty, mut force }, mut stiffness) = (field.at(place), springs.at(place), 0.0);
            for neighbour in field.around(place, 1) {
                let bond = STIFFNESS * tear / (tear + own.squared_distance(neighbour));
                (stiffness, force) = (stiffness + bond, force + neighbour * bond);
            }
            *field.at_mut(place) = certainty.solve(stiffness, force);
        }
    }
}
