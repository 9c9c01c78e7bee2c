//! How a block's residual goes with its gradients, which tells which way its prediction should move.

use crate::{Sample, View};

/// Which two terms make each of [`GradientSums::products`].
pub const FACTORS: [(usize, usize); 6] = [(0, 0), (0, 1), (1, 1), (0, 2), (1, 2), (2, 2)];

/// Sums over a block of three terms of each sample: its right neighbour less its left one, its lower neighbour less its
/// upper one, and itself less its prediction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GradientSums {
    /// Of each term.
    pub terms: [i32; 3],
    /// Of the products of [`FACTORS`]. At ten bits, those of a block of over 2048 samples can wrap.
    pub products: [i32; 6],
}

pub(crate) fn sums<S: Sample>(bordered: View<S>, prediction: View<S>) -> GradientSums {
    let mut sums = GradientSums::default();
    for (y, predicted) in prediction.rows().enumerate() {
        let [above, row, below] = [y, y + 1, y + 2].map(|y| bordered.row(y));
        for (x, &predicted) in predicted.iter().enumerate() {
            let pairs = [(row[x + 2], row[x]), (below[x + 1], above[x + 1]), (row[x + 1], predicted)];
            let terms: [i32; 3] = pairs.map(|(a, b)| a.into() - b.into());
            sums.terms.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            for (sum, (a, b)) in sums.products.iter_mut().zip(FACTORS) {
                *sum = sum.wrapping_add(terms[a] * terms[b]);
            }
        }
    }
    sums
}
