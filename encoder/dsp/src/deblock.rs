//! The sample filters of deblocking (H.265 8.7.2.5).

use crate::{Sample, ViewMut};

/// tC' of Table 8-12.
pub const TC: [u8; 54] = [
    0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4,
    5, 5, 6, 6, 7, 8, 9, 10, 11, 13, 14, 16, 18, 20, 22, 24,
];

/// Beta' of Table 8-12.
#[inline]
pub fn beta(index: i32) -> i32 {
    match index {
        ..16 => 0,
        16..29 => index - 10,
        _ => 2 * index.min(51) - 38,
    }
}

/// Which way an edge runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Between left and right neighbours.
    Vertical,
    /// Between upper and lower neighbours.
    Horizontal,
}

/// The thresholds of four samples along a luma edge, scaled to the sample depth. A `tc` of zero filters nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Strength {
    /// How flat both sides must be.
    pub beta: i16,
    /// How far a sample may move.
    pub tc: i16,
}

/// The distances between samples across and along an edge.
fn steps(direction: Direction, stride: usize) -> (usize, usize) {
    match direction {
        Direction::Vertical => (1, stride),
        Direction::Horizontal => (stride, 1),
    }
}

/// One line of luma samples across an edge: p0 to p3, then q0 to q3.
type Line = [[i32; 4]; 2];

pub(crate) fn luma<S: Sample>(mut band: ViewMut<S>, direction: Direction, strengths: &[Strength]) {
    let (across, along) = steps(direction, band.stride());
    for (segment, &strength) in strengths.iter().enumerate().filter(|(_, strength)| strength.tc != 0) {
        let samples = &mut band.samples()[4 * segment * along..];
        let place = |line: usize, side: usize, depth: usize| line * along + [3 - depth, 4 + depth][side] * across;
        let mut lines: [Line; 4] = std::array::from_fn(|line| {
            std::array::from_fn(|side| std::array::from_fn(|depth| samples[place(line, side, depth)].into()))
        });
        filter_segment(&mut lines, strength);
        for (line, sides) in lines.iter().enumerate() {
            for (side, values) in sides.iter().enumerate() {
                (0..3).for_each(|depth| samples[place(line, side, depth)] = S::clip(values[depth]));
            }
        }
    }
}

/// Decides how to filter four lines (8.7.2.5.3, 8.7.2.5.6), and filters them.
fn filter_segment(lines: &mut [Line; 4], strength: Strength) {
    let (beta, tc) = (i32::from(strength.beta), i32::from(strength.tc));
    let bend = |side: [i32; 4]| (side[2] - 2 * side[1] + side[0]).abs();
    let bends = [0, 1].map(|side| bend(lines[0][side]) + bend(lines[3][side]));
    if bends[0] + bends[1] >= beta {
        return;
    }
    let is_flat = |[p, q]: Line| {
        2 * (bend(p) + bend(q)) < beta >> 2
            && (p[3] - p[0]).abs() + (q[0] - q[3]).abs() < beta >> 3
            && (p[0] - q[0]).abs() < (5 * tc + 1) >> 1
    };
    if is_flat(lines[0]) && is_flat(lines[3]) {
        *lines = lines.map(|[p, q]| [strong_side(p, q, tc), strong_side(q, p, tc)]);
    } else {
        let reaches_second = bends.map(|bend| bend < (beta + (beta >> 1)) >> 3);
        lines.iter_mut().for_each(|line| weak_line(line, tc, reaches_second));
    }
}

fn strong_side(near: [i32; 4], far: [i32; 4], tc: i32) -> [i32; 4] {
    let shared = near[1] + near[0] + far[0];
    let smooth = [
        (near[2] + 2 * shared + far[1] + 4) >> 3,
        (near[2] + shared + 2) >> 2,
        (2 * near[3] + 3 * near[2] + shared + 4) >> 3,
        near[3],
    ];
    std::array::from_fn(|depth| smooth[depth].clamp(near[depth] - 2 * tc, near[depth] + 2 * tc))
}

fn weak_line(line: &mut Line, tc: i32, reaches_second: [bool; 2]) {
    let [p, q] = *line;
    let step = (9 * (q[0] - p[0]) - 3 * (q[1] - p[1]) + 8) >> 4;
    if step.abs() >= 10 * tc {
        return;
    }
    let step = step.clamp(-tc, tc);
    for ((side, step), reaches_second) in line.iter_mut().zip([step, -step]).zip(reaches_second) {
        if reaches_second {
            side[1] += ((((side[2] + side[0] + 1) >> 1) - side[1] + step) >> 1).clamp(-(tc >> 1), tc >> 1);
        }
        side[0] += step;
    }
}

pub(crate) fn chroma<S: Sample>(mut band: ViewMut<S>, direction: Direction, limits: &[i16]) {
    let (across, along) = steps(direction, band.stride());
    for (segment, &tc) in limits.iter().enumerate().filter(|(_, tc)| **tc != 0) {
        for line in 4 * segment..4 * segment + 4 {
            let samples = &mut band.samples()[line * along..];
            let [p1, p0, q0, q1]: [i32; 4] = std::array::from_fn(|index| samples[index * across].into());
            let step = ((4 * (q0 - p0) + p1 - q1 + 4) >> 3).clamp((-tc).into(), tc.into());
            (samples[across], samples[2 * across]) = (S::clip(p0 + step), S::clip(q0 - step));
        }
    }
}
