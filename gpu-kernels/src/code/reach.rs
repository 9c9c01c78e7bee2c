//! How far a picture stays behind a reference that the device is still coding.

use hevc_me_dsp::QpelMv;

use crate::partition::CTU_SIDE;

/// `READ_MARGIN` in the kernel, and a little for the vectors nearby.
const MARGIN: i16 = 24 + 8;
/// The vectors that are out of reach may promise one part in so many of the gain. Most of them are strays, in flat areas
/// and in what has just come into view, and a chain of base pictures would wait for each.
const FORGONE: u64 = 50;

/// How many CTUs to the right and down a CTU may read of a reference. For each row less that it reads down, it may read a
/// column more. `likely` are vectors from all over the picture, each with what it gains over intra prediction.
///
/// It depends on those alone, so the stream does not depend on how far ahead the reference really was.
pub fn reach_of(likely: impl Iterator<Item = (QpelMv, u32)>) -> [i16; 2] {
    let ctus = |quarters: i16| 1 + ((quarters.max(0) >> 2) + MARGIN) as usize / CTU_SIDE;
    let mut gains = [(); 2].map(|()| vec![0; 2 * ctus(i16::MAX) + 1]);
    for (mv, gain) in likely {
        gains[0][ctus(mv.y)] += u64::from(gain);
        gains[1][ctus(mv.x) + ctus(mv.y)] += u64::from(gain);
    }
    let [down, sum] = gains.map(|by_reach| {
        let (allowed, mut beyond) = (by_reach.iter().sum::<u64>() / FORGONE, 0);
        let least = by_reach.iter().rposition(|gain| {
            beyond += gain;
            beyond > allowed
        });
        least.unwrap_or(0) as i16
    });
    [(sum - down).max(1), down.max(1)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_covers_a_pan_and_an_object_that_matters_but_no_stray() {
        let reach = |other: QpelMv, gain| reach_of([(QpelMv::new(4 * 200, -9), 1000), (other, gain)].into_iter());
        assert_eq!(reach(QpelMv::new(i16::MAX, i16::MAX), 5), [4, 1]);
        assert_eq!(reach(QpelMv::new(-50, 4 * 100), 300), [2, 3]);
        assert_eq!(reach_of([(QpelMv::new(4000, 4000), 0)].into_iter()), [1, 1]);
    }
}
