//! Measures of how much two blocks differ, and of how much one varies.

use crate::{Rect, Sample, View, ViewMut};

#[inline]
fn sum_over<S: Sample>(a: View<S>, b: View<S>, term: impl Fn(i32, i32) -> u32) -> u32 {
    let row_sum = |(a, b): (&[S], &[S])| a.iter().zip(b).map(|(&a, &b)| term(a.into(), b.into())).sum::<u32>();
    a.rows().zip(b.rows()).map(row_sum).sum()
}

pub(crate) fn sad<S: Sample>(a: View<S>, b: View<S>) -> u32 {
    sum_over(a, b, i32::abs_diff)
}

pub(crate) fn sse<S: Sample>(a: View<S>, b: View<S>) -> u32 {
    sum_over(a, b, |a, b| a.abs_diff(b).pow(2))
}

pub(crate) fn moments<S: Sample>(block: View<S>) -> (u32, u32) {
    (sum_over(block, block, |sample, _| sample as u32), sum_over(block, block, |sample, _| (sample as u32).pow(2)))
}

pub(crate) fn roughness<S: Sample>(block: View<S>) -> u32 {
    let across = |y: usize| {
        let (upper, lower) = (block.row(y), block.row(y + 1));
        (0..block.width()).map(move |x| i32::abs_diff(upper[x].into(), lower[x ^ 1].into()))
    };
    (0..block.height()).step_by(2).flat_map(across).sum()
}

pub(crate) fn satd<S: Sample>(a: View<S>, b: View<S>) -> u32 {
    if (a.width() | a.height()).is_multiple_of(8) {
        sum_tiles::<S, 8>(a, b, |sum| (sum + 2) >> 2)
    } else {
        sum_tiles::<S, 4>(a, b, |sum| sum >> 1)
    }
}

pub(crate) fn satd_by_tiles<S: Sample>(a: View<S>, b: View<S>, mut tiles: ViewMut<u32>) -> u32 {
    for row in 0..a.height() / 8 {
        for column in 0..a.width() / 8 {
            let tile = Rect::square(8 * column as i32, 8 * row as i32, 8);
            tiles.row(row)[column] = satd(a.part(tile), b.part(tile));
        }
    }
    tiles.as_view().rows().flatten().sum()
}

fn sum_tiles<S: Sample, const N: usize>(a: View<S>, b: View<S>, normalise: impl Fn(u32) -> u32) -> u32 {
    let mut total = 0;
    for top in (0..a.height()).step_by(N) {
        for left in (0..a.width()).step_by(N) {
            let mut tile = [[0; N]; N];
            for (y, row) in tile.iter_mut().enumerate() {
                let (a, b) = (&a.row(top + y)[left..][..N], &b.row(top + y)[left..][..N]);
                *row = std::array::from_fn(|x| a[x].into() - b[x].into());
            }
            hadamard_columns(&mut tile);
            tile = std::array::from_fn(|y| std::array::from_fn(|x| tile[x][y]));
            hadamard_columns(&mut tile);
            total += normalise(tile.as_flattened().iter().map(|value| value.unsigned_abs()).sum());
        }
    }
    total
}

#[inline]
fn hadamard_columns<const N: usize>(tile: &mut [[i32; N]; N]) {
    for stage in 0..N.ilog2() {
        for y in 0..N {
            if y & (1 << stage) == 0 {
                let (upper, lower) = (tile[y], tile[y + (1 << stage)]);
                tile[y] = std::array::from_fn(|x| upper[x] + lower[x]);
                tile[y + (1 << stage)] = std::array::from_fn(|x| upper[x] - lower[x]);
            }
        }
    }
}
