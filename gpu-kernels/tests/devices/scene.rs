//! Seeded pictures and jobs, and the comparison of a device with the twins.

use hevc_me_dsp::{Mv, Plane, Sample, Simd};
use hevc_me_gpu::partition::Grid;
use hevc_me_gpu::{BlockSearch, Device, Match, Outcome, PictureId, Reference, Subsample, Window, twin};

#[derive(Clone, Copy, Debug)]
pub enum Content {
    Noise,
    /// Every candidate ties.
    Flat,
    /// Black and white pictures by turns: the largest SAD.
    Opposite,
    /// Black and white samples at random: the filters' largest overshoot.
    Saturated,
    /// Waves and a ramp that move by fractions of a sample, at two speeds.
    Moving,
}

pub const CONTENTS: [Content; 5] =
    [Content::Moving, Content::Noise, Content::Flat, Content::Opposite, Content::Saturated];

/// Pictures, whose ids are their places.
pub struct Scene {
    pub grid: Grid,
    pub pictures: Vec<Plane<u8>>,
    random: fastrand::Rng,
}

impl Scene {
    pub fn new(width: usize, height: usize, content: Content, pictures: usize) -> Self {
        let mut random = fastrand::Rng::with_seed((width * 1000 + height) as u64);
        let picture = |time: usize| {
            let mut plane = Plane::new(width, height, 4);
            for y in 0..height {
                for (x, sample) in plane.row_mut(y).iter_mut().enumerate() {
                    *sample = match content {
                        Content::Noise => random.u8(..),
                        Content::Flat => 77,
                        Content::Opposite => 255 * (time % 2) as u8,
                        Content::Saturated => 255 * random.u8(0..2),
                        Content::Moving => moving(x as f32, y as f32, time as f32) as u8 + random.u8(0..2),
                    };
                }
            }
            plane.pad();
            plane
        };
        Self { grid: Grid::new(width, height), pictures: (0..pictures).map(picture).collect(), random }
    }

    /// Picture 0 against the next pictures, one for each of `lists`, with centres up to `scatter` away.
    pub fn job(&mut self, lists: &[u8], window: Window, scatter: i16) -> BlockSearch {
        let reference = |(picture, &list)| {
            let centres = (0..self.grid.ctus()).map(|_| self.vector(scatter)).collect();
            Reference { picture: PictureId(picture), centres, list, rivals: None }
        };
        let references = (1..).zip(lists).map(reference).collect();
        BlockSearch {
            picture: PictureId(0),
            references,
            window,
            lambda_q8: 900,
            subsample: Subsample::One,
            refine: false,
            angle_step: 1,
            drops_matches: false,
        }
    }

    /// Gives the last reference rivals, of which some win, some lose and some are missing.
    pub fn add_rivals(&mut self, job: &mut BlockSearch) {
        let ctus = self.grid.ctus();
        let mut rival = |_| match self.random.u32(0..24) {
            bits @ 0..20 => Match { mv: self.vector(9), sad: self.random.u32(0..1 << bits) },
            _ => Match::NONE,
        };
        job.references.last_mut().unwrap().rivals = Some((0..ctus).map(|_| std::array::from_fn(&mut rival)).collect());
    }

    fn vector(&mut self, reach: i16) -> Mv {
        Mv::new(self.random.i16(-reach..=reach), self.random.i16(-reach..=reach))
    }

    pub fn twin(&self, job: &BlockSearch) -> Outcome {
        let plane = |id: PictureId| &self.pictures[id.0 as usize];
        let references: Vec<_> = job.references.iter().map(|reference| plane(reference.picture)).collect();
        twin::run(u8::kernels(Simd::Plain), twin::Inputs { job, picture: plane(job.picture), references: &references })
    }

    pub fn upload(&self, device: &mut dyn Device, id: usize) {
        device.upload(PictureId(id as u64), &self.pictures[id]).unwrap();
    }

    /// Runs jobs on a device that holds no pictures, and requires the twins' results.
    pub fn check(&self, device: &mut dyn Device, jobs: &[BlockSearch]) {
        (0..self.pictures.len()).for_each(|id| self.upload(device, id));
        device.submit(jobs).unwrap();
        (0..self.pictures.len()).for_each(|id| device.release(PictureId(id as u64)));
        self.collect(device, jobs);
    }

    /// Requires that a device holds the twins' results for these jobs, and no more.
    pub fn collect(&self, device: &mut dyn Device, jobs: &[BlockSearch]) {
        for (number, job) in jobs.iter().enumerate() {
            let (found, expected) = (device.collect().unwrap().expect("a job is missing"), self.twin(job));
            let what = format!("job {number}, {:?}, {:?}, {:?}", self.grid, job.window, job.subsample);
            assert_same(found.matches.concat().as_flattened(), expected.matches.concat().as_flattened(), &what);
            assert_same(found.hints.as_flattened(), expected.hints.as_flattened(), &what);
        }
        assert!(device.collect().unwrap().is_none());
    }
}

fn moving(x: f32, y: f32, time: f32) -> f32 {
    let (x, y) = if x < 44.0 { (x + 1.25 * time, y - 0.5 * time) } else { (x - 0.75 * time, y + 1.5 * time) };
    let waves = if y < 56.0 { 60.0 * (0.3 * x + 0.002 * y * y).sin() * (0.23 * y - 0.1 * x).cos() } else { 0.0 };
    (90.0 + waves + 0.2 * (x + y)).min(250.0)
}

fn assert_same<T: PartialEq + std::fmt::Debug>(found: &[T], expected: &[T], what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert_eq!(found, expected, "entry {index} of {what}");
    }
}
