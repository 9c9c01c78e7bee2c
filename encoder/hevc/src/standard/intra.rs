//! Intra prediction: a block's neighbouring samples (H.265 8.4.4.2.2) and its most probable modes (8.4.2).

use hevc_me_dsp::intra::{DC, Edges, PLANAR, VERTICAL};
use hevc_me_dsp::{Kernels, Rect, Sample, ViewMut};

use crate::model::blocks::BlockMap;
use crate::model::geometry::{CTU_SIZE, CodedSize, Square, in_plane};
use crate::model::planes::Stripe;

/// Loads the neighbours of one plane of `square` into `edges`.
#[inline]
pub(crate) fn gather_edges<S: Sample>(
    kernels: &dyn Kernels<S>,
    size: CodedSize,
    stripe: &Stripe<S>,
    (square, plane): (Square, usize),
    edges: &mut Edges<S>,
) {
    let (luma, shift) = (square.rect(), usize::from(plane > 0));
    let block = in_plane(luma.moved(0, -stripe.top), plane);
    let (side, samples, edge) = (block.width, &stripe.planes[plane], &mut edges.plain);
    let beyond = |x: i32, y: i32, room: usize| if size.is_available(luma, x, y) { side.min(room >> shift) } else { 0 };
    let (right, bottom) = (luma.x + square.size(), luma.y + square.size());
    if luma.y > 0 {
        let count = side + beyond(right, luma.y - 1, size.width - right as usize);
        edge.above[..=count].copy_from_slice(samples.view(Rect::new(block.x - 1, block.y - 1, count + 1, 1)).row(0));
        let last = edge.above[count];
        edge.above[count + 1..=2 * side].fill(last);
    }
    if luma.x > 0 {
        let count = side + beyond(luma.x - 1, bottom, size.height - bottom as usize);
        let column = samples.view(Rect::new(block.x - 1, block.y, 1, count));
        for (y, target) in edge.left[1..=count].iter_mut().enumerate() {
            *target = column.samples()[y * column.stride()];
        }
        let last = edge.left[count];
        edge.left[count + 1..=2 * side].fill(last);
    } else {
        edge.above[0] = if luma.y > 0 { edge.above[1] } else { S::clip(1 << (S::DEPTH - 1)) };
        edge.left.fill(edge.above[0]);
    }
    if luma.y == 0 {
        edge.above.fill(edge.left[1]);
    }
    edge.left[0] = edge.above[0];
    if plane == 0 && side > 4 {
        kernels.smooth_edges(edges, side);
    }
}

/// Predicts a block of one plane from its gathered edges.
#[inline]
pub(crate) fn predict<S: Sample>(
    kernels: &dyn Kernels<S>,
    edges: &Edges<S>,
    plane: usize,
    mode: u8,
    target: ViewMut<S>,
) {
    if plane == 0 {
        kernels.predict_intra_luma(target, edges, mode);
    } else {
        kernels.predict_intra_chroma(target, edges, mode);
    }
}

/// candModeList of a block. `siblings` are the modes of the earlier quarters of the same 8x8 unit.
#[inline]
pub(crate) fn probable_modes(blocks: &BlockMap, square: Square, siblings: [u8; 4]) -> [u8; 3] {
    let (column, line) = ((square.x >> 2 & 1) as usize, (square.y >> 1 & 2) as usize);
    let left = match (square.x, column) {
        (0, _) => DC,
        (_, 1) => siblings[line],
        _ => blocks.at(square.x - 1, square.y).luma_modes[line + 1],
    };
    let above = match (square.y % CTU_SIZE as i32, line) {
        (0, _) => DC,
        (_, 2) => siblings[column],
        _ => blocks.at(square.x, square.y - 1).luma_modes[2 + column],
    };
    if left != above {
        let third = [PLANAR, DC].into_iter().find(|&mode| mode != left && mode != above);
        [left, above, third.unwrap_or(VERTICAL)]
    } else if left <= DC {
        [PLANAR, DC, VERTICAL]
    } else {
        [left, 2 + (left + 29) % 32, 2 + (left - 1) % 32]
    }
}
