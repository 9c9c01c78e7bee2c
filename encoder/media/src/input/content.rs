//! What the samples of a raw file say about their depth and picture size.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use anyhow::Result;

use super::format::{Format, Layout};
use crate::video::Size;

/// Each is also tried on its side.
#[rustfmt::skip]
const COMMON_SIZES: [(u32, u32); 62] = [
    (128, 96), (160, 120), (176, 144), (256, 144), (256, 256), (320, 180), (320, 240), (352, 240), (352, 288),
    (384, 216), (416, 240), (426, 240), (480, 270), (480, 272), (480, 360), (512, 288), (512, 512), (640, 272),
    (640, 360), (640, 480), (704, 480), (704, 576), (720, 404), (720, 480), (720, 486), (720, 576), (768, 432),
    (768, 576), (800, 480), (800, 600), (832, 480), (848, 480), (852, 480), (854, 480), (960, 540), (960, 720),
    (1024, 576), (1024, 768), (1024, 1024), (1080, 1080), (1280, 720), (1280, 800), (1280, 960), (1280, 1024),
    (1366, 768), (1440, 1080), (1600, 900), (1600, 1200), (1920, 800), (1920, 1080), (1920, 1088), (1920, 1200),
    (2048, 858), (2048, 1080), (2560, 1080), (2560, 1440), (2560, 1600), (3840, 1600), (3840, 2160), (4096, 2160),
    (7680, 4320), (8192, 4320),
];
/// Places that are looked at, and the samples compared at each.
const SPOTS: u64 = 96;
const SPOT_SAMPLES: usize = 2048;
/// The frames whose plane borders are looked at.
const BORDER_FRAMES: u64 = 7;
/// Samples line up at a distance if they differ by less than this share of what they do a little beside it.
const LINED_UP: f64 = 0.85;
/// At a border between planes, rows differ this many times as much as elsewhere.
const BORDER_CONTRAST: f64 = 2.5;

/// A raw file to look into. Looking moves its position.
pub struct Content<'a> {
    pub file: &'a File,
    pub length: u64,
}

/// How the samples of a file are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// In this many bits, at the bottom of one or two bytes.
    Depth(u32),
    /// In the top ten bits of two bytes.
    TopTenBits,
    /// In one byte or in all of two, which look alike.
    EightOrSixteen,
}

impl Content<'_> {
    /// Tells 16-bit words from bytes by the bits that they leave unused.
    pub fn storage(&self) -> Result<Storage> {
        let (mut low, mut high, mut count, mut past_ten_bits) = (0, 0, 0, 0);
        for start in spots(self.length / 2) {
            for word in self.bytes(start * 2, SPOT_SAMPLES * 2)?.chunks_exact(2) {
                (low, high) = (low | word[0], high | word[1]);
                (count, past_ten_bits) = (count + 1, past_ten_bits + u32::from(word[1] > 3));
            }
        }
        Ok(match (low, high) {
            (0..=3, 0..=3) if low != 0 || high == 0 => Storage::EightOrSixteen,
            (_, 0..=3) => Storage::Depth(10),
            // Filters overshoot a little, whereas at 12 bits all of the chroma is that high.
            (_, 4..=7) if past_ten_bits < count / 8 => Storage::Depth(10),
            (16.., 4..=15) => Storage::Depth(12),
            (0xC0, _) if high & 0x3F != 0 => Storage::TopTenBits,
            _ => Storage::EightOrSixteen,
        })
    }

    /// The common sizes that divide the file into whole frames.
    pub fn candidates(&self, layout: Layout, depth: u32) -> Vec<Format> {
        let on_side = COMMON_SIZES.iter().filter(|(width, height)| width != height).map(|&(w, h)| (h, w));
        let sizes = COMMON_SIZES.into_iter().chain(on_side);
        let formats = sizes.map(|(width, height)| Format { size: Size { width, height }, layout, depth });
        formats.filter(|format| self.length.is_multiple_of(format.frame_bytes())).collect()
    }

    /// The one candidate whose rows and frames clearly line up, if there is one.
    pub fn clear_choice(&self, candidates: &[Format]) -> Result<Option<Format>> {
        let (mut by_borders, mut by_motion) = (Vec::new(), Vec::new());
        for format in candidates {
            let Some(row_difference) = self.rows_line_up(format)? else { continue };
            if self.planes_have_borders(format, row_difference)? {
                by_borders.push(*format);
            } else if self.frames_line_up(format)? {
                by_motion.push(*format);
            }
        }
        let passed = if by_borders.is_empty() { by_motion } else { by_borders };
        Ok((passed.len() == 1).then(|| passed[0]))
    }

    /// Whether the rows line up, and the planes end, where `format` has them.
    pub fn confirms(&self, format: &Format) -> Result<bool> {
        self.rows_line_up(format)?.map_or(Ok(false), |difference| self.planes_have_borders(format, difference))
    }

    /// Another size or planar layout that the content clearly has, and that divides the file into whole frames.
    pub fn contradiction(&self, stated: Format) -> Result<Option<Format>> {
        let fits = |format: &Format| self.length.is_multiple_of(format.frame_bytes());
        if fits(&stated) && self.confirms(&stated)? {
            return Ok(None);
        }
        for layout in [Layout::I420, Layout::I400, Layout::I422, Layout::I444] {
            // Borders alone mislead here: two frames of grey have those of one of 4:2:2.
            let other = Format { layout, ..stated };
            if fits(&other)
                && self.confirms(&other)?
                && self.frames_line_up(&other)?
                && !self.frames_line_up(&stated)?
            {
                return Ok(Some(other));
            }
        }
        let mut candidates = self.candidates(stated.layout, stated.depth);
        let on_side = Format { size: Size { width: stated.size.height, height: stated.size.width }, ..stated };
        for format in [stated, on_side] {
            candidates.extend(Some(format).filter(|format| fits(format) && !candidates.contains(format)));
        }
        Ok(self.clear_choice(&candidates)?.filter(|format| *format != stated))
    }

    /// The difference between rows, if it is least at this width, and not at one beside it or at a fraction of it.
    fn rows_line_up(&self, format: &Format) -> Result<Option<f64>> {
        let width = u64::from(format.size.width);
        let difference = self.difference(format, width)?;
        let rivals = [(width.saturating_sub(16), LINED_UP), (width + 16, LINED_UP), (width - 2, 1.0), (width + 2, 1.0)];
        for (distance, margin) in rivals.into_iter().chain([2, 3, 4, 5].map(|parts| (width / parts, 1.0))) {
            if difference >= margin * self.difference(format, distance)? {
                return Ok(None);
            }
        }
        Ok(Some(difference))
    }

    /// Whether most frames change abruptly where luma ends, and where the frame does. Motion does not disturb this.
    fn planes_have_borders(&self, format: &Format, row_difference: f64) -> Result<bool> {
        let (width, frame) = (u64::from(format.size.width), format.frame_samples() as u64);
        let frames = self.length / format.frame_bytes();
        let is_border = |at: u64| {
            let step = mean(self.distance_between(format, at - width, at, width as usize)?);
            anyhow::Ok(step > BORDER_CONTRAST * row_difference)
        };
        let mut bordered = 0;
        for index in (0..BORDER_FRAMES).map(|step| (2 * step + 1) * frames / (2 * BORDER_FRAMES)) {
            let opens = index == 0 || is_border(index * frame)?;
            bordered += u64::from(opens && is_border(index * frame + format.size.area() as u64)?);
        }
        Ok(bordered >= BORDER_FRAMES - 1)
    }

    /// Whether samples a frame apart are more alike than those a few rows nearer or farther.
    fn frames_line_up(&self, format: &Format) -> Result<bool> {
        let (frame, rows) = (format.frame_samples() as u64, 4 * u64::from(format.size.width));
        if self.length < 2 * format.frame_bytes() {
            return Ok(false);
        }
        let beside = self.difference(format, frame - rows)?.min(self.difference(format, frame + rows)?);
        Ok(self.difference(format, frame)? < LINED_UP * beside)
    }

    /// The mean difference between samples `distance` apart, all over the file.
    fn difference(&self, format: &Format, distance: u64) -> Result<f64> {
        // Rounded, so that distances which are compared are measured at the same spots.
        let span = (self.length / format.sample_bytes() as u64).saturating_sub(distance.next_multiple_of(16_384));
        let mut total = (0, 0);
        for start in spots(span) {
            let (sum, count) = self.distance_between(format, start, start + distance, SPOT_SAMPLES)?;
            total = (total.0 + sum, total.1 + count);
        }
        Ok(mean(total))
    }

    /// The sum of absolute differences of two runs of samples, and how many there were.
    fn distance_between(&self, format: &Format, first: u64, second: u64, count: usize) -> Result<(u64, usize)> {
        let width = format.sample_bytes();
        let run = |start: u64| self.bytes(start * width as u64, count * width);
        let value = |sample: &[u8]| sample.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        let (first, second) = (run(first)?, run(second)?);
        let pairs = first.chunks_exact(width).zip(second.chunks_exact(width));
        Ok((pairs.clone().map(|(a, b)| value(a).abs_diff(value(b))).sum(), pairs.len()))
    }

    fn bytes(&self, start: u64, count: usize) -> Result<Vec<u8>> {
        let (mut file, mut bytes) = (self.file, Vec::with_capacity(count));
        file.seek(SeekFrom::Start(start))?;
        file.take(count as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// Positions below `span`, spaced by the golden ratio so that they fall into step with no frame size.
fn spots(span: u64) -> impl Iterator<Item = u64> {
    (0..SPOTS).map(move |index| ((index as f64 * 0.618_033_988_75).fract() * span as f64) as u64)
}

fn mean((sum, count): (u64, usize)) -> f64 {
    sum as f64 / count.max(1) as f64
}
