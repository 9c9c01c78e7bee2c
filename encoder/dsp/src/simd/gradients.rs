//! The sums of gradients and residuals, on eight columns of two rows at a time.

use super::distortion::difference;
use super::memory::Block;
use super::register::{V, array};
use crate::gradients::{FACTORS, GradientSums};
use crate::{Sample, View};

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn sums<S: Sample>(bordered: &View<S>, prediction: &View<S>) -> GradientSums {
    let (width, height) = (prediction.width(), prediction.height());
    let (bordered, prediction) = (Block::of(bordered, width + 2, height + 2), Block::of(prediction, width, height));
    let (mut sums, mut products) = ([V::ZERO; 3], [V::ZERO; 6]);
    for row in 0..height / 2 {
        for column in 0..width / 8 {
            let (around, predicted) =
                (bordered.part(8 * column, 2 * row, 10, 4), prediction.part(8 * column, 2 * row, 8, 2));
            let terms = [
                around.words(8, 2, 1).sub16(around.words(8, 0, 1)),
                around.words(8, 1, 2).sub16(around.words(8, 1, 0)),
                difference(around.part(1, 1, 8, 2), predicted, 8, 0, 0),
            ];
            sums = array!(3, |term| sums[term].add32(terms[term].pair_sums()));
            products = array!(6, |pair| products[pair].add32(terms[FACTORS[pair].0].dot16(terms[FACTORS[pair].1])));
        }
    }
    GradientSums {
        terms: array!(3, |term| sums[term].sum32() as i32),
        products: array!(6, |pair| products[pair].sum32() as i32),
    }
}
