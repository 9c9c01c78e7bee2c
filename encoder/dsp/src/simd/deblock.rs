//! Deblocking: luma by sixteen lines at once, and chroma by four.

use super::memory::{BlockMut, clip, narrow};
use super::register::{V, array, transpose8};
use crate::deblock::{self, Direction, Strength};
use crate::{Rect, Sample, ViewMut};

/// The part of a band that covers `length` samples along its edge from `start`, and `depth` across it.
#[inline(always)]
fn stretch(direction: Direction, start: usize, length: usize, depth: usize) -> Rect {
    match direction {
        Direction::Vertical => Rect::new(0, start as i32, depth, length),
        Direction::Horizontal => Rect::new(start as i32, 0, length, depth),
    }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn luma<S: Sample>(mut band: ViewMut<S>, direction: Direction, strengths: &[Strength]) {
    let (fours, rest) = strengths.as_chunks::<4>();
    for (index, &four) in fours.iter().enumerate() {
        luma_lines::<S, 16>(&mut band, direction, 16 * index, four);
    }
    if let &[first, second, ..] = rest {
        luma_lines::<S, 8>(&mut band, direction, 16 * fours.len(), [first, second, first, second]);
    }
    if let [_] | [_, _, _] = rest {
        let last = strengths.len() - 1;
        deblock::luma(band.part(stretch(direction, 4 * last, 4, 8)), direction, &strengths[last..]);
    }
}

/// Filters `LINES` lines from `start`. Eight stand in both lanes.
#[inline(always)]
fn luma_lines<S: Sample, const LINES: usize>(
    band: &mut ViewMut<S>,
    direction: Direction,
    start: usize,
    strengths: [Strength; 4],
) {
    let strengths = V::from128(bytemuck::cast(strengths));
    if strengths.and(V::splat_pair([0, -1])).is_zero() {
        return;
    }
    let strengths = strengths.permute32(V::of([0, 0, 1, 1, 2, 2, 3, 3]));
    let (beta, tc) = (strengths.shuffle16([0, 0, 0, 0, 4, 4, 4, 4]), strengths.shuffle16([1, 1, 1, 1, 5, 5, 5, 5]));
    let (width, height) = (band.width(), band.height());
    let band = BlockMut::of_mut(band, width, height);
    if direction == Direction::Vertical {
        let band = band.part(0, start, 8, LINES);
        let across = transpose8(array!(8, |y| band.word_lanes(0, [y, y + LINES - 8])), 16);
        let Some(filtered) = filter::<S>(across, beta, tc) else { return };
        for (y, &line) in transpose8(filtered, 16).iter().enumerate() {
            band.put_word_lanes(8, 0, [y, y + LINES - 8], line);
        }
    } else {
        let band = band.part(start, 0, LINES, 8);
        let across = array!(8, |y| if LINES == 8 { band.word_lanes(0, [y, y]) } else { band.words(16, 0, y) });
        let Some(filtered) = filter::<S>(across, beta, tc) else { return };
        for (index, &row) in filtered[1..7].iter().enumerate() {
            band.put_run(LINES, 0, index + 1, narrow::<S>(row));
        }
    }
}

/// For each segment of four words, its first and its last, each over the whole segment.
#[inline(always)]
fn outer_lines(words: V) -> [V; 2] {
    [words.shuffle16([0, 0, 0, 0, 4, 4, 4, 4]), words.shuffle16([3, 3, 3, 3, 7, 7, 7, 7])]
}

/// Filters p3 to q3 of sixteen lines (8.7.2.5.3, 8.7.2.5.6, 8.7.2.5.7), unless all stay as they are.
#[inline(always)]
fn filter<S: Sample>(across: [V; 8], beta: V, tc: V) -> Option<[V; 8]> {
    let sides = [[across[3], across[2], across[1], across[0]], [across[4], across[5], across[6], across[7]]];
    let [p, q] = sides;
    let line_bends: [V; 2] =
        array!(2, |side| sides[side][2].add16(sides[side][0]).sub16(sides[side][1].shl16(1)).abs16());
    let bends: [V; 2] = array!(2, |side| {
        let [first, last] = outer_lines(line_bends[side]);
        first.add16(last)
    });
    let filtered = beta.greater16(bends[0].add16(bends[1])).and(tc.greater16(V::ZERO));
    if filtered.is_zero() {
        return None;
    }
    let is_straight = beta.shr16(2).greater16(line_bends[0].add16(line_bends[1]).shl16(1));
    let is_level = beta.shr16(3).greater16(p[3].sub16(p[0]).abs16().add16(q[3].sub16(q[0]).abs16()));
    let is_close = tc.shl16(2).mean_u16(tc).greater16(p[0].sub16(q[0]).abs16());
    let [first, last] = outer_lines(is_straight.and(is_level).and(is_close));
    let strong = first.and(last).and(filtered);

    // Each filter leaves alone the lines whose limit is zero.
    let mut result = sides;
    if !filtered.xor(strong).is_zero() {
        let side_limit = beta.add16(beta.shr16(1)).shr16(3);
        result = weak::<S>(sides, tc.and(filtered.xor(strong)), array!(2, |side| side_limit.greater16(bends[side])));
    }
    if !strong.is_zero() {
        let ([p, q], limit) = (result, tc.shl16(1).and(strong));
        result = [strong_side(p, q, limit), strong_side(q, p, limit)];
    }
    let [p, q] = result;
    Some([p[3], p[2], p[1], p[0], q[0], q[1], q[2], q[3]])
}

#[inline(always)]
fn strong_side(near: [V; 4], far: [V; 4], limit: V) -> [V; 4] {
    let shared = near[1].add16(near[0]).add16(far[0]);
    let four = shared.add16(near[2]);
    let smooth = [
        four.add16(shared).add16(far[1]).round16(3),
        four.round16(2),
        four.add16(near[3].add16(near[2]).shl16(1)).round16(3),
        near[3],
    ];
    array!(4, |depth| if depth < 3 {
        near[depth].add16(smooth[depth].sub16(near[depth]).limit16(limit))
    } else {
        near[3]
    })
}

#[inline(always)]
fn weak<S: Sample>(sides: [[V; 4]; 2], tc: V, reaches_second: [V; 2]) -> [[V; 4]; 2] {
    let [p, q] = sides;
    let step = q[0].sub16(p[0]).mul16(V::splat16(9)).sub16(q[1].sub16(p[1]).mul16(V::splat16(3))).round16(4);
    let tc = tc.and(tc.mul16(V::splat16(10)).greater16(step.abs16()));
    let steps = [step.limit16(tc), V::ZERO.sub16(step.limit16(tc))];
    array!(2, |side| {
        let [first, second, third, fourth] = sides[side];
        let second_step = third.mean_u16(first).sub16(second).add16(steps[side]).shr16(1);
        let second = second.add16(second_step.limit16(tc.shr16(1).and(reaches_second[side])));
        [clip::<S>(first.add16(steps[side])), clip::<S>(second), third, fourth]
    })
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn chroma<S: Sample>(mut band: ViewMut<S>, direction: Direction, limits: &[i16]) {
    let (is_vertical, width, height) = (direction == Direction::Vertical, band.width(), band.height());
    let band = BlockMut::of_mut(&mut band, width, height);
    for (segment, &tc) in limits.iter().enumerate().filter(|(_, tc)| **tc != 0) {
        let Rect { x, y, .. } = stretch(direction, 4 * segment, 4, 4);
        let block = band.part(x as usize, y as usize, 4, 4);
        let lines = if is_vertical { block.words(4, 0, 0) } else { block.words(4, 0, 0).transpose4() };
        let halves = lines.dot16(V::of([[1i16, -4, 4, -1]; 4]));
        let steps =
            halves.add32(halves.swap32()).shuffle16([0, 0, 0, 0, 4, 4, 4, 4]).round16(3).limit16(V::splat16(tc));
        let lines = clip::<S>(lines.add16(steps.sign16(V::of([[0i16, 1, -1, 0]; 4]))));
        block.put_words(4, 0, 0, if is_vertical { lines } else { lines.transpose4() });
    }
}
