//! The motion search's matchers.

use hevc_me_dsp::matching::{BLOCK, BlockMatching, Matcher, Tile};
use hevc_me_dsp::{Rect, Simd};

use crate::input::{Input, Texture};

/// Calls every kernel, with the reference's block this far to the right.
struct EveryKernel<'a>(&'a Input<u8>, i32);

impl BlockMatching for EveryKernel<'_> {
    type Output = Vec<u32>;

    fn run<M: Matcher>(self) -> Vec<u32> {
        let block = self.0.pictures[0].view(Rect::square(3, 5, BLOCK));
        let area = self.0.pictures[1].view(Rect::new(3 + self.1, 5, Tile::WIDTH + BLOCK, Tile::HEIGHT + BLOCK));
        let (matcher, reference) = (M::new(block.samples(), block.stride()), area.samples());
        let mut results = vec![matcher.sad(reference)];
        results.extend((0..16).map(|phase| matcher.fractional_sad(reference, phase % 4, phase / 4)));
        for (columns, rows) in [([0; 8], [0; 2]), ([58, 26, 18, 10, 0, 10, 0, 26], [10, 0])] {
            results.push(matcher.best_of_strip(reference, &columns, &rows));
        }
        for score in [M::score_tile::<1>, M::score_tile::<2>, M::score_tile::<4>, M::score_tile::<8>] {
            let mut sads = Tile([u32::MAX; _]);
            score(block, area, &mut sads);
            results.extend(sads.0);
        }
        results
    }
}

#[test]
fn the_best_matcher_equals_the_plain_one() {
    for texture in [Texture::Noise, Texture::Smooth, Texture::Plaid, Texture::Flat] {
        let input = Input::new(texture, 1);
        for shift in 0..32 {
            let [plain, best] = [Simd::Plain, Simd::Best].map(|simd| simd.match_blocks(EveryKernel(&input, shift)));
            assert_eq!(plain, best, "{texture:?}, {shift} to the right");
        }
    }
}

#[test]
#[should_panic]
fn a_reference_that_ends_too_soon_is_refused() {
    struct ShortReference;

    impl BlockMatching for ShortReference {
        type Output = u32;

        fn run<M: Matcher>(self) -> u32 {
            M::new(&[0; 16 * 9], 16).sad(&[0; 16 * 7])
        }
    }
    Simd::Best.match_blocks(ShortReference);
}
