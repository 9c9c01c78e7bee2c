//! The SATDs that the sub-pel search has measured in a CTU.
//!
//! Squares, their halves and their quarters try the same few vectors, and a block's SATD is the sum of its 8x8 tiles'.

use hevc_me_dsp::{Rect, ViewMut};

use super::tiles::{MotionKey, TILE, TileTable};
use crate::model::geometry::{CTU_SIZE, within_ctu};

const SLOTS: usize = 256;
const TILES_ACROSS: usize = CTU_SIZE / TILE;

pub(super) struct KnownSatds {
    measured: TileTable<SLOTS>,
    satds: Vec<[[u32; TILES_ACROSS]; TILES_ACROSS]>,
}

impl KnownSatds {
    pub fn new() -> Self {
        Self { measured: TileTable::new(), satds: vec![Default::default(); SLOTS] }
    }

    pub fn forget(&mut self) {
        self.measured = TileTable::new();
    }

    /// The SATD of a block with a motion. Unless that is known, `measure` fills in its tiles and returns their sum.
    #[inline(always)]
    pub fn of(&mut self, motion: MotionKey, block: Rect, measure: impl FnOnce(ViewMut<u32>) -> u32) -> u32 {
        let ((slot, is_known), local) = (self.measured.enter(motion, block), within_ctu(block));
        let [left, top, columns, rows] =
            [local.x as usize, local.y as usize, block.width, block.height].map(|samples| samples / TILE);
        let satds = &mut self.satds[slot][top..top + rows];
        if !is_known {
            return measure(ViewMut::new(&mut satds.as_flattened_mut()[left..], TILES_ACROSS, columns, rows));
        }
        let mut sums = [0; TILES_ACROSS];
        for row in satds {
            sums = std::array::from_fn(|column| sums[column] + row[column]);
        }
        sums[left..left + columns].iter().sum()
    }
}

#[cfg(test)]
mod tests {
    use hevc_me_dsp::QpelMv;

    use super::*;
    use crate::model::unit::Motion;

    #[test]
    fn a_part_of_a_measured_block_is_known_for_the_same_motion_until_the_next_ctu() {
        let to_reference = |index| MotionKey::of(Motion::NONE.with(0, index, QpelMv::new(1, 2)));
        let (mut known, motion) = (KnownSatds::new(), to_reference(0));
        known.of(motion, Rect::new(64 + 32, 16, 32, 16), |mut tiles| {
            tiles.row(0).copy_from_slice(&[1, 2, 4, 8]);
            tiles.row(1).copy_from_slice(&[16, 32, 64, 128]);
            255
        });
        let part = Rect::square(64 + 48, 16, 16);
        assert_eq!(known.of(motion, part, |_| 0), 4 + 8 + 64 + 128);
        assert_eq!(known.of(motion, part.moved(0, 8), |_| 0), 0);
        assert_eq!(known.of(to_reference(1), part, |_| 0), 0);
        known.forget();
        assert_eq!(known.of(motion, part, |_| 0), 0);
    }
}
