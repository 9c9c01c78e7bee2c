//! Divides surveyed frames into chunks.

use hevc_me::FrameChange;

use crate::flags::DEFAULT_KEYINT;

/// How far from its even share of the work a chunk may end, to end at a cut.
const TOLERANCE: f64 = 0.5;
/// The same, to end where a keyframe is due anyway. An extra keyframe costs 2% and more of a chunk's bits.
const KEYFRAME_TOLERANCE: f64 = 0.3;
/// The mean prediction error that makes a frame twice the work of a still one.
const DOUBLING_ERROR: f64 = 4.0;

/// What is known of one frame.
pub struct Survey {
    is_cut: bool,
    /// 1 for a frame that repeats the one before.
    work: f64,
}

impl From<FrameChange> for Survey {
    fn from(change: FrameChange) -> Self {
        Self { is_cut: change.is_cut, work: 1.0 + f64::from(change.error) / DOUBLING_ERROR }
    }
}

/// The values of `--seek` and `--frames` for one encode.
#[derive(Debug, serde::Serialize)]
pub struct Chunk {
    seek: u64,
    frames: usize,
    /// Its share of all the work.
    work: f64,
    /// False where a scene is too long to have a cut near.
    at_cut: bool,
}

/// Makes `count` chunks, or one for each frame if there are fewer. The first frame has the number `first`.
pub fn divide(frames: &[Survey], count: usize, first: u64) -> Vec<Chunk> {
    let mut work_before = vec![0.0];
    frames.iter().for_each(|frame| work_before.push(work_before[work_before.len() - 1] + frame.work));
    let (total, mut start) = (work_before[frames.len()], 0);
    let next_chunk = |left: usize| {
        let share = (total - work_before[start]) / left as f64;
        let miss = |end: usize| (work_before[end] - work_before[start] - share).abs();
        let nearest = |ends: &mut dyn Iterator<Item = usize>| ends.min_by(|&a, &b| miss(a).total_cmp(&miss(b)));
        // Each later chunk keeps at least a frame.
        let ends = (start + 1..=frames.len() + 1 - left).take_while(|&end| miss(end - 1) <= share * 1.001);
        let mut cuts = ends.clone().filter(|&end| left > 1 && frames[end].is_cut && miss(end) <= TOLERANCE * share);
        let is_key_due = |end: usize| {
            let latest_key = (start..end).rfind(|&frame| frames[frame].is_cut).unwrap_or(start);
            (end - latest_key).is_multiple_of(DEFAULT_KEYINT as usize)
        };
        let mut keys =
            ends.clone().filter(|&end| left > 1 && miss(end) <= KEYFRAME_TOLERANCE * share && is_key_due(end));
        let end =
            nearest(&mut cuts).or_else(|| nearest(&mut keys)).or(nearest(&mut ends.clone())).expect("a frame is left");
        let work = (work_before[end] - work_before[start]) / total;
        let chunk = Chunk { seek: first + start as u64, frames: end - start, work, at_cut: frames[start].is_cut };
        start = end;
        chunk
    };
    (1..=count.min(frames.len())).rev().map(next_chunk).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn without_a_cut_near_a_chunk_ends_where_a_keyframe_is_due() {
        let starts = |length, cut| {
            let frames: Vec<_> = (0..length).map(|frame| Survey { is_cut: frame == cut, work: 1.0 }).collect();
            divide(&frames, 2, 0).iter().map(|chunk| chunk.seek).collect::<Vec<_>>()
        };
        assert_eq!(
            [starts(520, 0), starts(520, 30), starts(520, 200), starts(300, 0)],
            [[0, 250], [0, 280], [0, 200], [0, 150]]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_frame_is_in_one_chunk(frames in prop::collection::vec((any::<bool>(), 1.0..30.0), 1..60), count in 1_usize..70) {
            let frames: Vec<_> = frames.into_iter().map(|(is_cut, work)| Survey { is_cut, work }).collect();
            let chunks = divide(&frames, count, 7);
            prop_assert_eq!(chunks.len(), count.min(frames.len()));
            let covered = chunks.iter().flat_map(|chunk| chunk.seek..chunk.seek + chunk.frames as u64);
            prop_assert!(covered.eq(7..7 + frames.len() as u64));
        }
    }
}
