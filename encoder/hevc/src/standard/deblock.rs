//! Which edges are deblocked, and how strongly (H.265 8.7.2.3, 8.7.2.4).

use hevc_me_dsp::deblock::{Direction, Strength, TC, beta};
use hevc_me_dsp::quant::chroma_qp;
use hevc_me_dsp::{Kernels, QpelMv, Rect, Sample};

use crate::model::blocks::{Block, BlockMap};
use crate::model::geometry::CTU_SIZE;
use crate::model::planes::Planes;
use crate::model::sequence::Sequence;
use crate::model::slice::Slice;
use crate::model::unit::Motion;

/// Halved beta and tC offsets of the deblocking filter.
pub(crate) const DEBLOCKING_OFFSETS: [i32; 2] = [1, 0];

/// The deblocking filter of one picture.
pub(crate) struct Deblocker<'a, S: Sample> {
    pub kernels: &'static dyn Kernels<S>,
    pub sequence: &'a Sequence,
    pub slice: &'a Slice,
}

impl<S: Sample> Deblocker<'_, S> {
    /// Deblocks the rows of `area`, a row of CTUs whose samples are in `planes`, and the edge above it.
    pub fn filter_row(&self, blocks: &BlockMap, area: Rect, planes: &mut Planes<S>) {
        let lines: arrayvec::ArrayVec<&[Block], 8> =
            (0..area.height as i32).step_by(8).map(|y| blocks.line(area.y + y)).collect();
        for column in 1..area.width / 8 {
            let sides = lines.iter().map(|line| (&line[column - 1], &line[column]));
            self.filter_edge(planes, Direction::Vertical, (8 * column as i32, area.y), sides);
        }
        for y in (area.y..area.y + area.height as i32).step_by(8).filter(|&y| y > 0) {
            let pieces = blocks.line(y - 8).chunks(CTU_SIZE / 8).zip(blocks.line(y).chunks(CTU_SIZE / 8));
            for (x, (above, below)) in (0..).step_by(CTU_SIZE).zip(pieces) {
                self.filter_edge(planes, Direction::Horizontal, (x, y), above.iter().zip(below));
            }
        }
    }

    /// Filters an edge of up to eight blocks that starts at (x, y), given the blocks before and after it.
    #[inline]
    fn filter_edge<'a>(
        &self,
        planes: &mut Planes<S>,
        direction: Direction,
        (x, y): (i32, i32),
        sides: impl ExactSizeIterator<Item = (&'a Block, &'a Block)>,
    ) {
        let (sequence, count) = (self.sequence, sides.len());
        let across = if direction == Direction::Vertical { x } else { y };
        let [beta_offset, tc_offset] = DEBLOCKING_OFFSETS;
        let tc = |qp: i32, strength: i32| {
            i16::from(TC[(qp + 2 * (strength - 1 + tc_offset)).clamp(0, 53) as usize]) << (S::DEPTH - 8)
        };
        let (mut luma, mut chroma) = ([Strength::default(); 16], [0; 8]);
        let (mut any_luma, mut any_chroma) = (false, false);
        for (index, (p, q)) in sides.enumerate() {
            // Inside a transform block only the edge between two prediction blocks counts.
            let is_transform_edge = across & ((1 << q.transform_log2) - 1) == 0;
            if !is_transform_edge && p.motion == q.motion {
                continue;
            }
            let strengths = boundary_strengths(self.slice, (p, q), direction, is_transform_edge);
            let qp = (i32::from(p.qp) + i32::from(q.qp) + 1) >> 1;
            for (half, strength) in strengths.into_iter().enumerate().filter(|&(_, strength)| strength > 0) {
                luma[2 * index + half] =
                    Strength { beta: (beta(qp + 2 * beta_offset) << (S::DEPTH - 8)) as i16, tc: tc(qp, strength) };
                any_luma = true;
            }
            if strengths[0] == 2 && across % 16 == 0 {
                (chroma[index], any_chroma) = (tc(chroma_qp(qp + sequence.chroma_qp_offset), 2), true);
            }
        }
        let band = match direction {
            Direction::Vertical => Rect::new(x - 4, y, 8, 8 * count),
            Direction::Horizontal => Rect::new(x, y - 4, 8 * count, 8),
        };
        if any_luma {
            self.kernels.deblock_luma(planes[0].view_mut(band), direction, &luma[..2 * count]);
        }
        for plane in (1..3).filter(|_| any_chroma) {
            self.kernels.deblock_chroma(planes[plane].view_mut(band.halved()), direction, &chroma[..count]);
        }
    }
}

/// bS of each half of the edge between two blocks.
#[inline]
fn boundary_strengths(
    slice: &Slice,
    (p, q): (&Block, &Block),
    direction: Direction,
    is_transform_edge: bool,
) -> [i32; 2] {
    if p.is_intra() || q.is_intra() {
        return [2; 2];
    }
    let (coded, second_half) = match direction {
        _ if !is_transform_edge => (0, 0),
        Direction::Vertical => (p.coded >> 1 | q.coded, 4),
        Direction::Horizontal => (p.coded >> 2 | q.coded, 2),
    };
    let halves = [coded & 1 != 0, coded & second_half != 0];
    let moves_apart = halves != [true; 2] && p.motion != q.motion && motions_differ(slice, p.motion, q.motion);
    halves.map(|coded| i32::from(coded || moves_apart))
}

fn motions_differ(slice: &Slice, p: Motion, q: Motion) -> bool {
    // An unused list has distance 0 and a zero vector, so it matches only another unused list.
    let side = |motion: Motion, list: usize| {
        motion.get(list).map_or((0, QpelMv::ZERO), |(index, mv)| (slice.distances[list][index], mv))
    };
    let alike =
        |a: (i32, QpelMv), b: (i32, QpelMv)| a.0 == b.0 && a.1.x.abs_diff(b.1.x) < 4 && a.1.y.abs_diff(b.1.y) < 4;
    let ([p0, p1], [q0, q1]) = ([side(p, 0), side(p, 1)], [side(q, 0), side(q, 1)]);
    !((alike(p0, q0) && alike(p1, q1)) || (alike(p0, q1) && alike(p1, q0)))
}
