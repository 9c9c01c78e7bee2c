//! What the kernels are run on, and where their results go.

use fastrand::Rng;
use hevc_me_dsp::deblock::Strength;
use hevc_me_dsp::inter::{Weight, luma_window};
use hevc_me_dsp::intra::Edges;
use hevc_me_dsp::quant::{Levels, Quantiser};
use hevc_me_dsp::sao::Statistics;
use hevc_me_dsp::{Plane, QpelMv, Rect, Sample, Simd, View, ViewMut};

/// The side of every buffer.
pub const SIDE: usize = 96;

#[derive(Clone, Copy, Debug)]
pub enum Texture {
    Noise,
    /// Slopes with small steps and a little noise, like video.
    Smooth,
    /// Black and white by a sign for each row times a sign for each column, which drives filters to their limits.
    /// The two pictures are each other's negative.
    Plaid,
    /// The same with one sign: the largest sums.
    Flat,
}

pub struct Input<S> {
    pub pictures: [Plane<S>; 2],
    /// The pictures interpolated.
    pub wide: [Vec<i16>; 2],
    pub edges: Edges<S>,
    pub coefficients: Vec<i16>,
    pub quantiser: Quantiser,
    pub weights: [Weight; 2],
    pub strengths: Vec<Strength>,
    pub limits: Vec<i16>,
    pub offsets: [i8; 4],
}

fn pictures<S: Sample>(texture: Texture, rng: &mut Rng) -> [Plane<S>; 2] {
    let signs: Vec<bool> = (0..2 * SIDE).map(|_| rng.bool()).collect();
    let steps: Vec<i32> = (0..SIDE * SIDE / 16).map(|_| rng.i32(0..6) << (S::DEPTH - 8)).collect();
    let (base, grain, polarity) = (rng.i32(-20..S::MAX), rng.i32(1..8), rng.bool());
    [polarity, !polarity].map(|negative| {
        let mut plane = Plane::new(SIDE, SIDE, 0);
        for y in 0..SIDE {
            for (x, sample) in plane.row_mut(y).iter_mut().enumerate() {
                *sample = S::clip(match texture {
                    Texture::Noise => rng.i32(0..=S::MAX),
                    Texture::Smooth => base + (x + y) as i32 / 4 + steps[y / 4 * SIDE / 4 + x / 4] + rng.i32(0..grain),
                    Texture::Plaid => S::MAX * i32::from(signs[x] ^ signs[SIDE + y] ^ negative),
                    Texture::Flat => S::MAX * i32::from(negative),
                });
            }
        }
        plane
    })
}

fn interpolated<S: Sample>(picture: &Plane<S>) -> Vec<i16> {
    let mut wide = vec![0; 64 * 64];
    let (window, phase) = luma_window(Rect::square(8, 8, 64), QpelMv::new(2, 2));
    S::kernels(Simd::Plain).interpolate_luma(ViewMut::new(&mut wide, 64, 64, 64), picture.view(window), phase);
    wide
}

fn coefficient(texture: Texture, rng: &mut Rng) -> i16 {
    match texture {
        Texture::Noise => rng.i16(..) >> rng.u32(0..16),
        Texture::Smooth => rng.i16(-300..300) * i16::from(rng.u8(..) < 8),
        Texture::Plaid => [i16::MIN, i16::MAX][rng.usize(0..2)],
        Texture::Flat => i16::MIN,
    }
}

impl<S: Sample> Input<S> {
    pub fn new(texture: Texture, seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let pictures = pictures::<S>(texture, rng);
        let mut edges = Edges::default();
        for (edge, picture) in [&mut edges.plain, &mut edges.smoothed].into_iter().zip(&pictures) {
            edge.above.copy_from_slice(picture.row(0));
            edge.left = std::array::from_fn(|y| picture.row(y)[0]);
        }
        let (shift, depth) = (rng.u32(14..=29), S::DEPTH - 8);
        let mut threshold = |largest: i16| rng.i16(-4..=largest).max(0) << depth;
        Self {
            strengths: (0..SIDE / 4).map(|_| Strength { beta: threshold(64), tc: threshold(24) }).collect(),
            limits: (0..SIDE / 4).map(|_| threshold(24)).collect(),
            wide: pictures.each_ref().map(interpolated),
            coefficients: (0..1024).map(|_| coefficient(texture, rng)).collect(),
            quantiser: Quantiser { scale: rng.u32(1 << 13..1 << 15), shift, rounding: rng.u32(0..1 << shift) },
            weights: [(); 2].map(|()| Weight { scale: rng.i16(0..=127), offset: rng.i16(-128..=127) }),
            offsets: [(); 4].map(|()| rng.i8(-31..=31)),
            pictures,
            edges,
        }
    }

    /// A block of each picture; the second is not aligned.
    #[inline(always)]
    pub fn blocks(&self, width: usize, height: usize) -> (View<'_, S>, View<'_, S>) {
        (self.pictures[0].view(Rect::new(0, 1, width, height)), self.pictures[1].view(Rect::new(1, 1, width, height)))
    }

    #[inline(always)]
    pub fn wide_blocks(&self, width: usize, height: usize) -> [View<'_, i16>; 2] {
        [View::new(&self.wide[0], 64, width, height), View::new(&self.wide[1], 64, width, height)]
    }
}

#[derive(Clone)]
pub struct Output<S> {
    pub samples: Vec<S>,
    pub words: Vec<i16>,
    pub numbers: [u32; 1 + 64],
    pub edges: Edges<S>,
    pub levels: Levels,
    pub statistics: Statistics,
}

impl<S: Sample> Output<S> {
    pub fn new(input: &Input<S>) -> Self {
        Self {
            samples: (0..SIDE).flat_map(|y| input.pictures[0].row(y)).copied().collect(),
            words: vec![0x5555; SIDE * SIDE],
            numbers: [0; _],
            edges: input.edges.clone(),
            levels: Levels::default(),
            statistics: Statistics::default(),
        }
    }

    /// A block with samples all round it.
    #[inline(always)]
    pub fn block(&mut self, width: usize, height: usize) -> ViewMut<'_, S> {
        ViewMut::new(&mut self.samples[4 * SIDE + 16..], SIDE, width, height)
    }

    #[inline(always)]
    pub fn wide_block(&mut self, width: usize, height: usize) -> ViewMut<'_, i16> {
        ViewMut::new(&mut self.words[4 * SIDE + 16..], SIDE, width, height)
    }
}
