//! Finds the scene cuts of an input, and estimates the work of each frame, from the scout's coarse motion.

use anyhow::Result;
use hevc_me::Frame;
use hevc_me_dsp::{Rect, Sample, View};
use hevc_me_motion::{SearchPicture, scout};
use rayon::prelude::*;

use crate::input::Input;

/// The pyramid level that is looked at, and the side of the scout's blocks.
const LEVEL: u32 = 2;
const BLOCK: usize = 8;
/// Frames that are surveyed together.
const BATCH: usize = 16;
/// A frame is a cut if this share of its detail cannot be predicted, and that is this much more than before it.
const CUT_SHARE: f64 = 0.6;
const CUT_JUMP: f64 = 0.25;
/// The mean prediction error that makes a frame twice the work of a still one.
const DOUBLING_ERROR: f64 = 4.0;

/// What is known of one frame.
#[derive(Clone, Copy, Debug)]
pub struct Survey {
    pub is_cut: bool,
    /// 1 for a frame that repeats the one before.
    pub work: f64,
}

/// Mean errors for each sample, with no other frame and with the one before.
#[derive(Clone, Copy)]
struct Errors {
    alone: f64,
    predicted: f64,
}

/// Reads the whole input.
pub fn survey(mut input: Input) -> Result<Vec<Survey>> {
    let (mut surveys, mut pictures) = (vec![Survey { is_cut: true, work: 1.0 }], Vec::new());
    let mut previous_share = 0.0;
    loop {
        let frames = input.by_ref().take(BATCH).collect::<Result<Vec<_>>>()?;
        if frames.is_empty() {
            return Ok(surveys);
        }
        pictures.drain(..pictures.len().saturating_sub(1));
        pictures.par_extend(frames.par_iter().map(search_picture));
        for errors in pictures.par_windows(2).map(|pair| errors(&pair[1], &pair[0])).collect::<Vec<_>>() {
            let share = errors.predicted / errors.alone;
            let is_cut = share > CUT_SHARE && share > previous_share + CUT_JUMP;
            surveys.push(Survey { is_cut, work: 1.0 + errors.predicted / DOUBLING_ERROR });
            previous_share = share;
        }
    }
}

/// The luma of a frame, cut to whole blocks.
pub fn search_picture(frame: &Frame) -> SearchPicture {
    fn whole_blocks<S: Sample>(samples: &[S], frame: &Frame) -> SearchPicture {
        let (width, height) = (frame.width() as usize, frame.height() as usize);
        SearchPicture::new(
            hevc_me_dsp::Simd::Best,
            View::new(samples, width, width - width % BLOCK, height - height % BLOCK),
        )
    }
    match frame.as_i420() {
        Some(samples) => whole_blocks(samples, frame),
        None => whole_blocks(frame.as_i420_10().unwrap_or_default(), frame),
    }
}

fn errors(picture: &SearchPicture, before: &SearchPicture) -> Errors {
    let field = scout(picture, before, LEVEL);
    let (mut alone, mut predicted) = (0, 0);
    for (column, row) in (0..field.rows()).flat_map(|row| (0..field.columns()).map(move |column| (column, row))) {
        let block = Rect::square((column * BLOCK) as i32, (row * BLOCK) as i32, BLOCK);
        let detail = detail(picture.level(LEVEL).view(block));
        alone += u64::from(detail);
        predicted += u64::from(detail.min(field.sad(column, row)));
    }
    let samples = (field.rows() * field.columns() * BLOCK * BLOCK) as f64;
    Errors { alone: alone as f64 / samples, predicted: predicted as f64 / samples }
}

/// The SAD of a block against its mean, with a floor so that a flat frame can be a cut too.
fn detail(block: View<u8>) -> u32 {
    let (samples, count) = (|| block.rows().flatten().map(|&sample| u32::from(sample)), (BLOCK * BLOCK) as u32);
    let mean = samples().sum::<u32>() / count;
    samples().map(|sample| sample.abs_diff(mean)).sum::<u32>().max(count)
}
