//! The core transforms (H.265 8.6.4.2), 4x4 to 32x32.

use crate::{Sample, View, ViewMut};

/// Which transform a block takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transform {
    /// The DCT of the block's size.
    Dct,
    /// The 4x4 DST of intra luma.
    Dst,
}

/// The top-left part of a block that holds all of its non-zero coefficients.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// One more than the last column in use.
    pub columns: usize,
    /// One more than the last row in use.
    pub rows: usize,
}

/// The first column of transMatrix (8.6.4.2): about `90.5 * cos(n * pi / 64)`, but for the first.
const COSINES: [i16; 33] = [
    64, 90, 90, 90, 89, 88, 87, 85, 83, 82, 80, 78, 75, 73, 70, 67, 64, 61, 57, 54, 50, 46, 43, 38, 36, 31, 25, 22, 18,
    13, 9, 4, 0,
];

/// The DST's basis functions, one to a row.
pub const DST: [[i16; 4]; 4] = [[29, 55, 74, 84], [74, 74, 0, -74], [84, -29, -74, 55], [55, -84, 74, -29]];

/// One sample of one basis function of the DCT of `size` points.
pub const fn basis(size: usize, frequency: usize, position: usize) -> i16 {
    match (32 / size * frequency * (2 * position + 1)) % 128 {
        angle @ 0..=32 => COSINES[angle],
        angle @ 33..=64 => -COSINES[64 - angle],
        angle @ 65..=96 => -COSINES[angle - 64],
        angle => COSINES[128 - angle],
    }
}

/// The DCT's basis functions, one to a row.
pub(crate) const fn dct<const N: usize>() -> [[i16; N]; N] {
    let mut matrix = [[0; N]; N];
    let mut index = 0;
    while index < N * N {
        matrix[index / N][index % N] = basis(N, index / N, index % N);
        index += 1;
    }
    matrix
}

/// The shifts after the vertical and the horizontal forward pass. The first leaves a bit spare in an `i16`, so that
/// the second may fold its input in half.
#[inline]
pub(crate) const fn forward_shifts(size: usize, depth: u32) -> [u32; 2] {
    [size.ilog2() + depth - 8, size.ilog2() + 5]
}

/// The shifts after the vertical and the horizontal inverse pass.
#[inline]
pub(crate) const fn inverse_shifts(depth: u32) -> [u32; 2] {
    [7, 20 - depth]
}

#[inline]
fn descale(sum: i32, shift: u32) -> i16 {
    ((sum + (1 << (shift - 1))) >> shift).clamp(i16::MIN.into(), i16::MAX.into()) as i16
}

/// The sum of `rows`, each times its weight, descaled.
#[inline]
fn mix<const N: usize>(rows: &[[i16; N]], weight: impl Fn(usize) -> i16, shift: u32) -> [i16; N] {
    let mut sums = [0; N];
    for (index, row) in rows.iter().enumerate() {
        let weight = i32::from(weight(index));
        for (sum, &value) in sums.iter_mut().zip(row) {
            *sum += weight * i32::from(value);
        }
    }
    sums.map(|sum| descale(sum, shift))
}

pub(crate) fn forward<S: Sample>(source: View<S>, prediction: View<S>, transform: Transform, coefficients: &mut [i16]) {
    match source.width() {
        4 if transform == Transform::Dst => forward_by(&DST, source, prediction, coefficients),
        4 => forward_by(&const { dct::<4>() }, source, prediction, coefficients),
        8 => forward_by(&const { dct::<8>() }, source, prediction, coefficients),
        16 => forward_by(&const { dct::<16>() }, source, prediction, coefficients),
        _ => forward_by(&const { dct::<32>() }, source, prediction, coefficients),
    }
}

fn forward_by<S: Sample, const N: usize>(
    matrix: &[[i16; N]; N],
    source: View<S>,
    prediction: View<S>,
    coefficients: &mut [i16],
) {
    let [first_shift, second_shift] = forward_shifts(N, S::DEPTH);
    let residual: [[i16; N]; N] = std::array::from_fn(|y| {
        let (source, prediction) = (&source.row(y)[..N], &prediction.row(y)[..N]);
        std::array::from_fn(|x| (source[x].into() - prediction[x].into()) as i16)
    });
    for (vertical, row) in matrix.iter().zip(coefficients[..N * N].as_chunks_mut::<N>().0) {
        let between = mix(&residual, |y| vertical[y], first_shift);
        for (horizontal, coefficient) in matrix.iter().zip(row) {
            let sum = horizontal.iter().zip(between).map(|(&weight, value)| i32::from(weight) * i32::from(value)).sum();
            *coefficient = descale(sum, second_shift);
        }
    }
}

pub(crate) fn inverse<S: Sample>(target: ViewMut<S>, coefficients: &[i16], transform: Transform, extent: Extent) {
    match target.width() {
        4 if transform == Transform::Dst => inverse_by(&DST, target, coefficients, extent),
        4 => inverse_by(&const { dct::<4>() }, target, coefficients, extent),
        8 => inverse_by(&const { dct::<8>() }, target, coefficients, extent),
        16 => inverse_by(&const { dct::<16>() }, target, coefficients, extent),
        _ => inverse_by(&const { dct::<32>() }, target, coefficients, extent),
    }
}

fn inverse_by<S: Sample, const N: usize>(
    matrix: &[[i16; N]; N],
    mut target: ViewMut<S>,
    coefficients: &[i16],
    extent: Extent,
) {
    let [first_shift, second_shift] = inverse_shifts(S::DEPTH);
    let rows = &coefficients.as_chunks::<N>().0[..extent.rows];
    (0..N).for_each(|y| {
        let between = mix(rows, |frequency| matrix[frequency][y], first_shift);
        let residual = mix(&matrix[..extent.columns], |frequency| between[frequency], second_shift);
        for (sample, residual) in target.row(y).iter_mut().zip(residual) {
            *sample = S::clip((*sample).into() + i32::from(residual));
        }
    });
}
