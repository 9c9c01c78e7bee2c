//! Copying, averaging and halving blocks.

use crate::{Sample, View, ViewMut};

pub(crate) fn copy<S: Sample>(mut target: ViewMut<S>, source: View<S>) {
    let width = target.width();
    for y in 0..target.height() {
        target.row(y).copy_from_slice(&source.row(y)[..width]);
    }
}

pub(crate) fn average<S: Sample>(target: ViewMut<S>, a: View<S>, b: View<S>) {
    combine(target, a, b, |a, b| S::clip((a.into() + b.into() + 1) >> 1));
}

pub(crate) fn halve<S: Sample>(mut target: ViewMut<S>, source: View<S>) {
    for y in 0..target.height() {
        let [upper, lower] = [2 * y, 2 * y + 1].map(|y| source.row(y).as_chunks::<2>().0);
        for ((sample, &[a, b]), &[c, d]) in target.row(y).iter_mut().zip(upper).zip(lower) {
            *sample = S::clip((a.into() + b.into() + c.into() + d.into() + 2) >> 2);
        }
    }
}

/// Sets each target sample to a function of the two samples at its place.
#[inline]
pub(crate) fn combine<T: Copy, S: Copy>(mut target: ViewMut<T>, a: View<S>, b: View<S>, function: impl Fn(S, S) -> T) {
    for y in 0..target.height() {
        for ((sample, &a), &b) in target.row(y).iter_mut().zip(a.row(y)).zip(b.row(y)) {
            *sample = function(a, b);
        }
    }
}
