//! Synthetic clips that are hard on an encoder.

use hevc_me::Frame;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Noise,
    /// Noise of only the lowest and the highest value, which no transform compacts.
    HarshNoise,
    Flat,
    /// Moving black and white squares, which overshoot in every filter.
    Saturated,
    /// A texture that pans quickly off the edge.
    Panning,
    /// Patches that move against each other, with some noise.
    Patches,
    /// Bands that slide along each other, with some noise. They halve squares of each size, both ways.
    Bands,
    Fade,
    /// A new scene every this many frames.
    Cuts(u32),
    /// One white frame, at this number, in a slow pan.
    Flash(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Clip {
    pub content: Content,
    pub width: u32,
    pub height: u32,
    pub depth: u32,
    pub frames: u32,
}

/// A repeatable value from 0 to 1.
fn hash(x: i32, y: i32, seed: u32) -> f32 {
    let mix = |state: u64, word: u32| fastrand::Rng::with_seed(state ^ u64::from(word)).u64(..);
    fastrand::Rng::with_seed([x as u32, y as u32, seed].into_iter().fold(0, mix)).f32()
}

/// Random detail at three scales, from 0 to 1.
fn texture(x: f32, y: f32, seed: u32) -> f32 {
    let layer = |scale: f32| {
        let (x, y) = (x / scale, y / scale);
        let (across, down) = (x - x.floor(), y - y.floor());
        let corner = |dx: i32, dy: i32| hash(x.floor() as i32 + dx, y.floor() as i32 + dy, seed);
        let line = |dy: i32| corner(0, dy) * (1.0 - across) + corner(1, dy) * across;
        line(0) * (1.0 - down) + line(1) * down
    };
    0.5 * layer(23.0) + 0.35 * layer(7.0) + 0.15 * layer(2.0)
}

impl Clip {
    pub fn new(content: Content, width: u32, height: u32, frames: u32) -> Self {
        Self { content, width, height, depth: 8, frames }
    }

    /// The sample at a luma position, from 0 to 1.
    fn sample(&self, number: u32, plane: u32, x: u32, y: u32) -> f32 {
        let (time, across, down) = (number as f32, x as f32, y as f32);
        let noise = || hash(x as i32, y as i32, 3 * number + plane);
        let drifting = |scene: u32| texture(across + 0.75 * time, down, 3 * scene + plane);
        match self.content {
            Content::Noise => noise(),
            Content::HarshNoise => noise().round(),
            Content::Flat => 0.3 + 0.2 * plane as f32,
            Content::Saturated => (((x + 3 * number) / 5 + (y + number) / 3 + plane) % 2) as f32,
            Content::Panning => texture(across - 21.25 * time, down + 13.5 * time, plane),
            Content::Patches => {
                let patch = |seed| 6.0 * hash((x / 40) as i32, (y / 24) as i32, seed) - 3.0;
                0.97 * texture(across + patch(1) * time, down + patch(2) * time, plane) + 0.03 * noise()
            }
            Content::Bands => {
                let (side, is_upright) = (32 >> (x / 64 % 3), y / 64 % 2 == 1);
                let shift = 1.25 * time * ([y, x][usize::from(is_upright)] / side % 2) as f32;
                let (right, lower) = if is_upright { (0.0, shift) } else { (shift, 0.0) };
                0.95 * texture(across + right, down + lower, plane) + 0.05 * noise()
            }
            Content::Fade => {
                let black = if plane == 0 { 0.06 } else { 0.5 };
                black + (drifting(0) - black) * (1.0 - time / self.frames as f32)
            }
            Content::Cuts(length) => drifting(number / length),
            Content::Flash(at) if number == at && plane == 0 => 0.9 + 0.1 * noise(),
            Content::Flash(_) => drifting(0),
        }
    }

    pub fn all_frames(&self) -> Vec<Frame> {
        (0..self.frames).map(|number| self.frame(number)).collect()
    }

    pub fn frame(&self, number: u32) -> Frame {
        let largest = ((1 << self.depth) - 1) as f32;
        let mut samples = Vec::new();
        for (plane, step) in [(0, 1), (1, 2), (2, 2)] {
            for y in (0..self.height).step_by(step) {
                samples.extend(
                    (0..self.width).step_by(step).map(|x| (self.sample(number, plane, x, y) * largest).round() as u16),
                );
            }
        }
        match self.depth {
            8 => Frame::from_i420(self.width, self.height, samples.into_iter().map(|sample| sample as u8).collect()),
            _ => Frame::from_i420_10(self.width, self.height, samples),
        }
        .unwrap()
    }
}
