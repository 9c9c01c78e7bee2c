//! Sequences for a benchmark with no footage: a camera moves over one frame of the sample, and discs fly across it.

use anyhow::Result;
use hevc_me::Frame;
use hevc_me_media::{Ratio, Size, Tags, Video};
use rayon::prelude::*;

use crate::clip::Class;
use crate::report::cores;

/// The first frame of the sample clip, as I420.
static STILL: &[u8; STILL_WIDTH * STILL_HEIGHT * 3 / 2] = include_bytes!("still.yuv");
const STILL_WIDTH: usize = 416;
const STILL_HEIGHT: usize = 240;

pub struct Scene {
    size: Size,
    frames: u64,
    /// Samples that the camera moves in a frame.
    pan: f32,
    discs: usize,
}

/// A round window on another part of the still.
struct Disc {
    centre: [f32; 2],
    radius: f32,
    /// The place in the still that its centre shows.
    shows: [f32; 2],
}

impl Scene {
    /// With `frames` 0, as many frames as keep a whole benchmark near two minutes on this machine's cores.
    pub fn new(class: Class, frames: u64) -> Self {
        let (width, height, frames_on_two_cores, pan, discs) = match class {
            Class::Easy => (640, 360, 17, 0.6, 1),
            Class::Mid => (1280, 720, 9, 4.3, 4),
            Class::Large => (1920, 1080, 6, 21.7, 8),
        };
        let frames = if frames == 0 { frames_on_two_cores * (cores() as u64 / 3).clamp(1, 6) } else { frames.max(2) };
        Self { size: Size { width, height }, frames, pan, discs }
    }

    pub fn video(&self) -> Video {
        let (frame_rate, frames) = (Ratio { numerator: 25, denominator: 1 }, Some(self.frames));
        Video { exact_frames: None, size: self.size, depth: 8, frame_rate, frames, tags: Tags::default() }
    }

    pub fn frames(&self) -> impl Iterator<Item = Result<Frame>> {
        (0..self.frames).map(|index| self.frame(index as f32))
    }

    fn frame(&self, time: f32) -> Result<Frame> {
        let discs: Vec<_> = (0..self.discs).map(|index| self.disc(index as f32, time)).collect();
        let (luma, chroma) = STILL.split_at(STILL_WIDTH * STILL_HEIGHT);
        let (cb, cr) = chroma.split_at(chroma.len() / 2);
        let mut samples = Vec::new();
        for (plane, step) in [(luma, 1), (cb, 2), (cr, 2)] {
            let width = self.size.width as usize / step;
            samples.par_extend((0..self.size.area() / (step * step)).into_par_iter().map(|index| {
                let place = self.seen([index % width, index / width].map(|at| (at * step) as f32), time, &discs);
                sample(plane, STILL_WIDTH / step, place.map(|at| at / step as f32))
            }));
        }
        Ok(Frame::from_i420(self.size.width, self.size.height, samples)?)
    }

    fn disc(&self, index: f32, time: f32) -> Disc {
        let (width, height) = (self.size.width as f32, self.size.height as f32);
        let phase = 2.4 * index + time * self.pan * (3.0 + index) / width;
        Disc {
            centre: [width * (0.5 + 0.4 * phase.sin()), height * (0.5 + 0.35 * (0.7 * phase + index).cos())],
            radius: height * (0.14 - 0.01 * index),
            shows: [200.0 + 170.0 * index, 120.0 + 90.0 * index],
        }
    }

    /// The place in the still that a luma position shows.
    fn seen(&self, [x, y]: [f32; 2], time: f32, discs: &[Disc]) -> [f32; 2] {
        for disc in discs {
            let (dx, dy) = (x - disc.centre[0], y - disc.centre[1]);
            if dx * dx + dy * dy < disc.radius * disc.radius {
                return [disc.shows[0] + 0.6 * dx, disc.shows[1] + 0.6 * dy];
            }
        }
        // The camera also closes in and rolls a little, so that no vector fits the whole picture.
        let (scale, roll) = (0.8 / (1.0 + 0.002 * time), 0.0005 * time);
        [scale * (x + roll * y + self.pan * time), scale * (y - roll * x + 0.3 * self.pan * time)]
    }
}

/// Bilinear interpolation in a plane that is mirrored at its edges for ever.
fn sample(plane: &[u8], width: usize, [x, y]: [f32; 2]) -> u8 {
    let mirrored = |at: f32, length: usize| {
        let last = length as f32 - 1.0;
        let inside = last - (at.rem_euclid(2.0 * last) - last).abs();
        let whole = (inside as usize).min(length - 2);
        (whole, inside - whole as f32)
    };
    let ((column, across), (row, down)) = (mirrored(x, width), mirrored(y, plane.len() / width));
    let [upper, lower] = [row, row + 1].map(|row| {
        let [left, right] = [column, column + 1].map(|column| f32::from(plane[row * width + column]));
        left + across * (right - left)
    });
    (upper + down * (lower - upper) + 0.5) as u8
}
