//! Intra prediction (H.265 8.4.4.2).

use crate::{Sample, View, ViewMut, distortion};

/// Planar prediction.
pub const PLANAR: u8 = 0;
/// DC prediction.
pub const DC: u8 = 1;
/// The angular mode that copies the left column.
pub const HORIZONTAL: u8 = 10;
/// The angular mode that copies the row above.
pub const VERTICAL: u8 = 26;
/// How many modes there are.
pub const MODES: usize = 35;
/// The corner, 64 neighbours, and room for a vector load to run over.
pub const EDGE_LENGTH: usize = 96;

/// The neighbours of an NxN block, after substitution. Each side has the corner at 0, then 2N samples away from it.
#[derive(Clone, Debug)]
pub struct Edge<S> {
    /// The corner and the row above.
    pub above: [S; EDGE_LENGTH],
    /// The corner and the column to the left.
    pub left: [S; EDGE_LENGTH],
}

/// A block's neighbours as they are and smoothed.
#[derive(Clone, Debug)]
pub struct Edges<S> {
    /// As reconstructed.
    pub plain: Edge<S>,
    /// Filtered by 8.4.4.2.3.
    pub smoothed: Edge<S>,
}

impl<S: Copy + Default> Default for Edges<S> {
    fn default() -> Self {
        let edge = Edge { above: [S::default(); EDGE_LENGTH], left: [S::default(); EDGE_LENGTH] };
        Self { plain: edge.clone(), smoothed: edge }
    }
}

impl<S> Edges<S> {
    /// The edge that a luma block of this size predicts from in this mode (filterFlag of 8.4.4.2.3).
    #[inline]
    pub(crate) fn for_luma(&self, size: usize, mode: u8) -> &Edge<S> {
        let distance = mode.abs_diff(HORIZONTAL).min(mode.abs_diff(VERTICAL));
        let threshold = [u8::MAX, 7, 1, 0][(size.trailing_zeros() as usize - 2) & 3];
        if mode != DC && distance > threshold { &self.smoothed } else { &self.plain }
    }
}

/// The first mode that predicts from the row above rather than the left column.
pub(crate) const FIRST_VERTICAL: u8 = 18;

/// intraPredAngle of table 8-5, by mode.
pub const ANGLES: [i8; MODES] = [
    0, 0, 32, 26, 21, 17, 13, 9, 5, 2, 0, -2, -5, -9, -13, -17, -21, -26, -32, -26, -21, -17, -13, -9, -5, -2, 0, 2, 5,
    9, 13, 17, 21, 26, 32,
];

/// The magnitude of invAngle of table 8-6, for a negative angle.
pub const fn inverse_angle(angle: i8) -> usize {
    let slope = angle.unsigned_abs() as usize;
    (8192 + slope / 2) / slope
}

/// Which sample of the other side stands `distance` before the corner, for a negative angle.
pub(crate) const fn projected(angle: i8, distance: usize) -> usize {
    (distance * inverse_angle(angle) + 128) >> 8
}

/// Whether both sides of a 32x32 block are straight enough to be replaced by ramps (biIntFlag).
#[inline]
pub(crate) fn is_straight<S: Sample>(edge: &Edge<S>) -> bool {
    [&edge.above, &edge.left]
        .iter()
        .all(|side| (side[0].into() + side[64].into() - 2 * side[32].into()).abs() < 1 << (S::DEPTH - 5))
}

#[inline]
fn low_pass<S: Sample>(before: S, sample: S, after: S) -> S {
    S::clip((before.into() + 2 * sample.into() + after.into() + 2) >> 2)
}

impl<S: Sample> Edge<S> {
    #[inline]
    pub(crate) fn smoothed_corner(&self, strong: bool) -> S {
        if strong { self.above[0] } else { low_pass(self.left[1], self.above[0], self.above[1]) }
    }
}

pub(crate) fn smooth_edges<S: Sample>(edges: &mut Edges<S>, size: usize) {
    let Edges { plain, smoothed } = edges;
    let (strong, last) = (size == 32 && is_straight(plain), 2 * size);
    let corner = plain.smoothed_corner(strong);
    for (target, side) in [(&mut smoothed.above, &plain.above), (&mut smoothed.left, &plain.left)] {
        for index in 1..last {
            target[index] = if strong {
                S::clip(((64 - index as i32) * side[0].into() + index as i32 * side[64].into() + 32) >> 6)
            } else {
                low_pass(side[index - 1], side[index], side[index + 1])
            };
        }
        (target[0], target[last]) = (corner, side[last]);
    }
}

pub(crate) fn predict_luma<S: Sample>(target: ViewMut<S>, edges: &Edges<S>, mode: u8) {
    let size = target.width();
    predict(target, edges.for_luma(size, mode), mode, size < 32);
}

pub(crate) fn costs<S: Sample>(source: View<S>, edges: &Edges<S>, modes: &[u8], costs: &mut [u32]) {
    let size = source.width();
    let mut prediction = [S::default(); 32 * 32];
    for (&mode, cost) in modes.iter().zip(costs) {
        predict_luma(ViewMut::new(&mut prediction, size, size, size), edges, mode);
        *cost = distortion::satd(source, View::new(&prediction, size, size, size));
    }
}

pub(crate) fn predict<S: Sample>(mut target: ViewMut<S>, edge: &Edge<S>, mode: u8, filter_boundary: bool) {
    match mode {
        PLANAR => planar(target, edge),
        DC => dc(target, edge, filter_boundary),
        FIRST_VERTICAL.. => angular(&mut target, &edge.above, &edge.left, mode, filter_boundary),
        _ => {
            angular(&mut target, &edge.left, &edge.above, mode, filter_boundary);
            transpose(target);
        }
    }
}

fn planar<S: Sample>(mut target: ViewMut<S>, edge: &Edge<S>) {
    let size = target.width();
    let (right, below, side) = (edge.above[size + 1].into(), edge.left[size + 1].into(), size as i32);
    for (y, &left) in (0..side).zip(&edge.left[1..]) {
        for ((sample, &above), x) in target.row(y as usize).iter_mut().zip(&edge.above[1..]).zip(0..side) {
            let across = (side - 1 - x) * left.into() + (x + 1) * right;
            let down = (side - 1 - y) * above.into() + (y + 1) * below;
            *sample = S::clip((across + down + side) >> (size.ilog2() + 1));
        }
    }
}

fn dc<S: Sample>(mut target: ViewMut<S>, edge: &Edge<S>, filter_boundary: bool) {
    let size = target.width();
    let sum: i32 = (1..=size).map(|index| edge.above[index].into() + edge.left[index].into()).sum();
    let mean = (sum + size as i32) >> (size.ilog2() + 1);
    for y in 0..size {
        target.row(y).fill(S::clip(mean));
    }
    if filter_boundary {
        for index in 1..size {
            target.row(0)[index] = S::clip((edge.above[index + 1].into() + 3 * mean + 2) >> 2);
            target.row(index)[0] = S::clip((edge.left[index + 1].into() + 3 * mean + 2) >> 2);
        }
        target.row(0)[0] = S::clip((edge.left[1].into() + 2 * mean + edge.above[1].into() + 2) >> 2);
    }
}

/// Predicts downwards from `main`, extended to the left by samples of `side`. Horizontal modes come out transposed.
fn angular<S: Sample>(target: &mut ViewMut<S>, main: &[S], side: &[S], mode: u8, filter_boundary: bool) {
    const CORNER: usize = 32;
    let (size, angle) = (target.width(), ANGLES[usize::from(mode)]);
    let mut line = [S::default(); CORNER + EDGE_LENGTH];
    line[CORNER..].copy_from_slice(main);
    for distance in 1..-((size as i32 * i32::from(angle)) >> 5) {
        line[CORNER - distance as usize] = side[projected(angle, distance as usize)];
    }
    for y in 0..size {
        let position = (y as i32 + 1) * i32::from(angle);
        let (from, fraction) = (&line[(CORNER as i32 + 1 + (position >> 5)) as usize..], position & 31);
        for ((sample, &near), &far) in target.row(y).iter_mut().zip(from).zip(&from[1..]) {
            *sample = S::clip(((32 - fraction) * near.into() + fraction * far.into() + 16) >> 5);
        }
        if angle == 0 && filter_boundary {
            target.row(y)[0] = S::clip(main[1].into() + ((side[y + 1].into() - side[0].into()) >> 1));
        }
    }
}

fn transpose<S: Sample>(mut block: ViewMut<S>) {
    let stride = block.stride();
    for y in 1..block.height() {
        for x in 0..y {
            block.samples().swap(y * stride + x, x * stride + y);
        }
    }
}
