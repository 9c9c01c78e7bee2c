//! Fits one trial's weights to its outcomes, and drops those that do little.
//!
//! Making a trial gains some bits and loses some, with time counted as bits. The fit is a logistic regression that
//! weighs "make it" by the gain and "leave it" by the loss. Its optimum is log2 of the expected bits for a microsecond,
//! and it tries hardest where that is near the least return, which is where a wrong estimate changes a decision.

use std::f64::consts::LN_2;

use hevc_me::fitting::{CLUES, Clue, Outcome};

type Vector = [f64; CLUES];
type Matrix = [Vector; CLUES];

/// Keeps the fit defined when clues repeat one another, in units of what a weight must be worth.
const RIDGE: f64 = 0.1;
const NEWTON_STEPS: usize = 20;

/// One outcome, as the regression sees it.
pub struct Example {
    clues: [f32; CLUES],
    least_return: f32,
    gain: f32,
    loss: f32,
}

impl Example {
    /// `stream_bits` is the size of the encode that it came from: a bit is a larger share of a small one.
    pub fn new(outcome: &Outcome, stream_bits: f32) -> Self {
        let (time, share) = (outcome.microseconds * outcome.least_return.exp2(), outcome.squares / stream_bits);
        Self {
            clues: outcome.clues,
            least_return: outcome.least_return,
            gain: share * (outcome.bits.max(0.0) + (-time).max(0.0)),
            loss: share * ((-outcome.bits).max(0.0) + time.max(0.0)),
        }
    }

    fn stake(&self) -> f64 {
        f64::from(self.gain + self.loss)
    }
}

/// The weights that each take at least `least_worth` off the loss, in hundredths.
pub fn fit(examples: &[Example], least_worth: f64) -> Vec<(Clue, i16)> {
    let mut model = Model { weights: [0.0; CLUES], is_kept: [true; CLUES], least_worth };
    let mut inverse = model.converge(examples);
    while let Some(clue) = model.least_useful(&inverse) {
        model.drop_clue(clue, &mut inverse);
    }
    model.converge(examples);
    let hundredths = model.weights.map(|weight| (100.0 * weight).round() as i16);
    Clue::ALL.iter().copied().zip(hundredths).filter(|&(_, weight)| weight != 0).collect()
}

struct Model {
    weights: Vector,
    is_kept: [bool; CLUES],
    least_worth: f64,
}

impl Model {
    /// Newton's method. Returns the inverse of the loss's curvature.
    fn converge(&mut self, examples: &[Example]) -> Matrix {
        let ridge = RIDGE * self.least_worth;
        let mut inverse = [[0.0; CLUES]; CLUES];
        for _ in 0..NEWTON_STEPS {
            let (slope, curvature) = self.derivatives(examples, ridge);
            inverse = invert(curvature);
            let step = inverse.map(|row| dot(&row, &slope));
            if dot(&step, &slope) < 0.01 * self.least_worth {
                break;
            }
            // The loss is far from quadratic where a clue all but settles the matter, so a step may overshoot.
            let lengths = (0..10).map(|halvings| 0.5_f64.powi(halvings));
            let mut tried = lengths.map(|length| std::array::from_fn(|clue| self.weights[clue] - length * step[clue]));
            let before = loss(examples, &self.weights, ridge);
            let Some(better) = tried.find(|weights| loss(examples, weights, ridge) < before) else { break };
            self.weights = better;
        }
        inverse
    }

    fn derivatives(&self, examples: &[Example], ridge: f64) -> (Vector, Matrix) {
        let (mut slope, mut curvature) = (self.weights.map(|weight| ridge * weight), [[0.0; CLUES]; CLUES]);
        for example in examples {
            let clues: Vector =
                std::array::from_fn(|clue| if self.is_kept[clue] { example.clues[clue].into() } else { 0.0 });
            let chance = (1.0 + (f64::from(example.least_return) - dot(&self.weights, &clues)).exp2()).recip();
            let pull = LN_2 * (chance * example.stake() - f64::from(example.gain));
            let bend = LN_2 * LN_2 * chance * (1.0 - chance) * example.stake();
            for (index, &clue) in clues.iter().enumerate().filter(|(_, clue)| **clue != 0.0) {
                slope[index] += pull * clue;
                curvature[index].iter_mut().zip(clues).for_each(|(sum, other)| *sum += bend * clue * other);
            }
        }
        (0..CLUES).for_each(|clue| curvature[clue][clue] += ridge);
        (slope, curvature)
    }

    /// The clue whose loss the others can best make up for, if it is worth less than `least_worth`.
    fn least_useful(&self, inverse: &Matrix) -> Option<usize> {
        let worth = |clue: usize| self.weights[clue].powi(2) / (2.0 * inverse[clue][clue]);
        let candidates = (0..CLUES).filter(|&clue| self.is_kept[clue] && Clue::ALL[clue] != Clue::Constant);
        candidates.min_by(|&a, &b| worth(a).total_cmp(&worth(b))).filter(|&clue| worth(clue) < self.least_worth)
    }

    /// Sets a weight to zero, and moves the others to where a quadratic loss would then be least.
    fn drop_clue(&mut self, clue: usize, inverse: &mut Matrix) {
        let (column, weight) = (inverse[clue], self.weights[clue]);
        for other in 0..CLUES {
            let share = column[other] / column[clue];
            self.weights[other] -= share * weight;
            inverse[other].iter_mut().zip(column).for_each(|(entry, along)| *entry -= share * along);
        }
        (self.weights[clue], self.is_kept[clue]) = (0.0, false);
    }
}

fn loss(examples: &[Example], weights: &Vector, ridge: f64) -> f64 {
    let of = |example: &Example| {
        let lead = LN_2 * (dot(weights, &example.clues.map(f64::from)) - f64::from(example.least_return));
        example.stake() * (lead.max(0.0) + (-lead.abs()).exp().ln_1p()) - f64::from(example.gain) * lead
    };
    examples.iter().map(of).sum::<f64>() + ridge * dot(weights, weights) / 2.0
}

fn dot(a: &Vector, b: &Vector) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Gauss-Jordan elimination in place. A positive definite matrix needs no pivoting.
fn invert(mut matrix: Matrix) -> Matrix {
    for pivot in 0..CLUES {
        let scale = std::mem::replace(&mut matrix[pivot][pivot], 1.0).recip();
        matrix[pivot] = matrix[pivot].map(|entry| entry * scale);
        let pivot_row = matrix[pivot];
        for row in (0..CLUES).filter(|&row| row != pivot) {
            let factor = std::mem::take(&mut matrix[row][pivot]);
            matrix[row].iter_mut().zip(pivot_row).for_each(|(entry, along)| *entry -= factor * along);
        }
    }
    matrix
}

#[cfg(test)]
mod tests {
    use hevc_me::fitting::{Footing, Trial};

    use super::*;

    #[test]
    fn it_finds_the_clues_that_set_the_return_and_drops_the_rest() {
        let example = |index: usize| {
            let (cost, saving, noise) = ((index % 7) as f32, (index % 5) as f32, (index % 3) as f32);
            let mut clues = [0.0; CLUES];
            for (clue, value) in [(Clue::Constant, 1.0), (Clue::Cost, cost), (Clue::Saving, saving), (Clue::Is8, noise)]
            {
                clues[clue as usize] = value;
            }
            // One trial in two saves nothing.
            let bits = (index % 2 * 2) as f32 * 10.0 * (-4.0 + 0.75 * cost - 0.5 * saving).exp2();
            let (footing, trial) = (Footing::OwnSearch, Trial::Split);
            let outcome = Outcome { footing, trial, clues, bits, microseconds: 10.0, least_return: -3.0, squares: 1.0 };
            Example::new(&outcome, 1000.0)
        };
        let weights = fit(&(0..210).map(example).collect::<Vec<_>>(), 1e-4);
        let wanted = [(Clue::Constant, -400), (Clue::Cost, 75), (Clue::Saving, -50)];
        let is_near =
            |(found, wanted): (&(Clue, i16), (Clue, i16))| found.0 == wanted.0 && (found.1 - wanted.1).abs() < 5;
        assert!(weights.len() == 3 && weights.iter().zip(wanted).all(is_near), "{weights:?}");
    }
}
