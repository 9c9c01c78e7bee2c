//! Tells grainy footage from clean. Grain leaves an error in every block, however well the block is predicted.

use super::costs::BlockCost;
use crate::model::qp::quantiser_step;

/// The least SATD of a grainy block, for each unit of the quantiser's step. Fainter grain cannot be kept.
const SATD_PER_STEP: f32 = 3.4;
/// Nor is it worth keeping under this SATD, which noise with a deviation of about one level leaves.
const FAINTEST_SATD: f32 = 55.0;
/// Motion and new detail leave as much in up to this share of the blocks.
const CLEAN_SHARE: f32 = 0.85;

/// From 0 for clean footage to 1, given a mini-GOP's inter blocks. Blank ones, as in black bars, do not count.
pub(super) fn graininess<'a>(blocks: impl Iterator<Item = &'a BlockCost>, nominal_qp: f32) -> f32 {
    let least = (SATD_PER_STEP * quantiser_step(nominal_qp)).max(FAINTEST_SATD) as u16;
    let (mut grainy, mut all) = (0_u32, 0_u32);
    for block in blocks.filter(|block| block.intra_satd > 0) {
        grainy += u32::from(block.satd >= least);
        all += 1;
    }
    ((grainy as f32 / all.max(1) as f32 - CLEAN_SHARE) / (1.0 - CLEAN_SHARE)).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grain_is_an_error_in_nearly_every_block_that_is_not_blank() {
        let of = |satds: [u16; 4], qp| {
            graininess(satds.map(|satd| BlockCost { satd, intra_satd: 2 * satd, uses: [true; 2] }).iter(), qp)
        };
        assert_eq!(of([0, 150, 160, 170], 34.0), 1.0);
        assert_eq!(of([0, 150, 160, 170], 40.0), 0.0);
        assert_eq!(of([20, 900, 900, 900], 10.0), 0.0);
        assert_eq!(of([0; 4], 34.0), 0.0);
    }
}
