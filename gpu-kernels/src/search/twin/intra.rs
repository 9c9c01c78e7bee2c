//! The twin of the `intra` kernel: the modes of a square, predicted from the source picture and ranked by SATD.

use hevc_me_dsp::intra::{Edge, Edges, MODES};
use hevc_me_dsp::{Kernels, Plane, Rect};

use super::{Inputs, sample};
use crate::search::partition::CTU_SIDE;

/// The three best modes of a square inside the picture, and the SATD of the first. The lower mode wins a tie.
pub(super) fn rank_modes(
    kernels: &dyn Kernels<u8>,
    Inputs { picture, job, .. }: Inputs,
    square: Rect,
) -> ([u8; 3], u32) {
    let mut edges = Edges::default();
    gather_edge(picture, square, &mut edges.plain);
    kernels.smooth_edges(&mut edges, square.width);
    let modes: [u8; MODES] = std::array::from_fn(|mode| mode as u8);
    let mut costs = [0; MODES];
    kernels.intra_costs(picture.view(square), &edges, &modes, &mut costs);
    let is_ranked = |mode: u8| mode.saturating_sub(2).is_multiple_of(job.angle_step);
    let mut keys =
        modes.map(|mode| if is_ranked(mode) { costs[usize::from(mode)] << 8 | u32::from(mode) } else { u32::MAX });
    keys.select_nth_unstable(2).0.sort_unstable();
    ([keys[0] as u8, keys[1] as u8, keys[2] as u8], keys[0] >> 8)
}

/// The neighbours that a decoder would have, with the others substituted (8.4.4.2.2).
fn gather_edge(picture: &Plane<u8>, square: Rect, edge: &mut Edge<u8>) {
    let (x, y, side) = (square.x, square.y, square.width as i32);
    let reach = |neighbour| if coding_order(neighbour) < coding_order((x, y)) { 2 * side } else { side };
    let (above_reach, left_reach) = (reach((x + side, y - 1)), reach((x - 1, y + side)));
    for index in 0..=2 * side {
        let above = if y == 0 { x - 1 } else { x - 1 + index.min(above_reach) };
        let left = if x == 0 { y - 1 } else { y - 1 + index.min(left_reach) };
        let neighbours = [sample(picture, above, y - 1), sample(picture, x - 1, left)];
        [edge.above[index as usize], edge.left[index as usize]] = if (x, y) == (0, 0) { [128; 2] } else { neighbours };
    }
}

/// When the 8x8 square that holds a position is coded: by CTU row, CTU column, then z-order.
fn coding_order((x, y): (i32, i32)) -> (i32, i32, i32) {
    let spread = |position: i32| (position >> 3 & 1) | (position >> 2 & 4) | (position >> 1 & 16);
    (y.div_euclid(CTU_SIDE as i32), x.div_euclid(CTU_SIDE as i32), spread(x) | spread(y) << 1)
}
