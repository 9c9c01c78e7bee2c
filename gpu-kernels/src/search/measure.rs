//! Measures a device: its limits, for benchmarks, and each launch shape, to tune it.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use hevc_me_dsp::{Mv, Plane, Recycler, View};

use super::engine::Contents;
use super::partition::Grid;
use super::plan::{Batch, Receipt, SearchKernel, Step};
use super::shape::Variant;
use super::wire::{EDGE, Launch};
use super::{
    BlockSearch, Device, GpuSearch, Options, PictureId, Reference, SadThreads, Shape, Subsample, Tuning, Window, cache,
};
use crate::runtime::{Backend, DeviceInfo, Gpu, Result};

/// One measurement repeats until this much time has passed.
const PATIENCE: Duration = Duration::from_millis(40);
/// An idle GPU takes about this long under load to reach its full clock.
pub const WARM_UP: Duration = Duration::from_millis(500);
const FULL_HD: Grid = Grid::new(1920, 1080);
/// The differences that one block of the ceiling kernel takes in one round.
const CEILING_ROUND: u64 = 256 * 256;

/// What a device can do at best.
#[derive(Clone, Debug)]
pub struct Limits {
    /// The device.
    pub device: DeviceInfo,
    /// Sample differences a second, from a kernel that does nothing else.
    pub sad_ceiling: f64,
    /// Launching an empty kernel, and sleeping until it is done.
    pub empty_launch: Duration,
    /// Each of a run of 1080p luma uploads through the pinned ring, the copy into it included.
    pub pinned_upload: Duration,
    /// The same through ordinary memory.
    pub pageable_upload: Duration,
}

/// Opens a device and measures its limits.
pub fn measure_limits(backend: Backend, options: &Options) -> Result<Limits> {
    let engine = &mut GpuSearch::new(Gpu::open(backend, options)?, options)?;
    let variant = engine.planner.tuning.large.variant;
    // The ceiling is first, because it wakes the device up.
    let sad_ceiling = sad_ceiling(engine, variant)?;
    let (pinned_upload, pageable_upload) = (upload_time(engine, true)?, upload_time(engine, false)?);
    let empty_launch = median_time(|| {
        let start = Instant::now();
        run_ceiling(engine, variant, 1, 0).map(|_| start.elapsed())
    })?;
    Ok(Limits { device: engine.info().clone(), sad_ceiling, empty_launch, pinned_upload, pageable_upload })
}

fn upload_time(engine: &mut GpuSearch, pinned: bool) -> Result<Duration> {
    const RUN: u32 = 8;
    let picture = noise(FULL_HD, 0);
    median_time(|| {
        let start = Instant::now();
        let mut upload = |id: u32| engine.upload_through(PictureId(id.into()), &picture, pinned);
        (1..RUN).try_for_each(|id| upload(id).map(drop))?;
        upload(0)?.wait()?;
        Ok(start.elapsed() / RUN)
    })
}

fn sad_ceiling(engine: &mut GpuSearch, variant: Variant) -> Result<f64> {
    // Many short blocks, so that their last wave is a small part of the time.
    let (mut blocks, rounds) = (16, 64);
    while blocks < 1 << 15 && run_ceiling(engine, variant, blocks, rounds)? < PATIENCE / 2 {
        blocks *= 2;
    }
    warm_up(engine.info().software, || run_ceiling(engine, variant, blocks, rounds))?;
    let time = median_time(|| run_ceiling(engine, variant, blocks, rounds))?;
    Ok((u64::from(blocks * rounds) * CEILING_ROUND) as f64 / time.as_secs_f64())
}

fn run_ceiling(engine: &mut GpuSearch, variant: Variant, blocks: u32, rounds: u32) -> Result<Duration> {
    let (launch, work) = (Launch { rows: rounds, ..Launch::default() }, u64::from(blocks * rounds) * CEILING_ROUND);
    let step = Step { kernel: SearchKernel::Ceiling(variant), launch, tasks: blocks, work };
    let batch = Batch { stages: [vec![step], Vec::new()], ..Batch::default() };
    engine.start(&batch, Contents::Outcomes(Receipt::new(&[], FULL_HD)))?;
    Ok(engine.finish_oldest()?[0])
}

/// The search time of one shape, for one picture and reference.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    /// The shape.
    pub shape: Shape,
    /// At 1080p and a range of 64. A software device is given less.
    pub large: Duration,
    /// At 416x240 and a range of 16, two references to a launch. A software device is given less.
    pub small: Duration,
}

/// Every shape that a device runs, timed.
#[derive(Clone, Debug)]
pub struct TuningReport {
    /// The device.
    pub device: DeviceInfo,
    /// One for each shape.
    pub trials: Vec<Trial>,
    /// The fastest of them.
    pub best: Tuning,
}

impl TuningReport {
    /// Records the winners in a cache file, for [`Options::tuning_cache`]. Other devices' entries stay.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        cache::store(path, &self.device, self.best)
    }
}

/// Opens a device and times every shape on it.
pub fn tune(backend: Backend, options: &Options) -> Result<TuningReport> {
    let gpu = Gpu::open(backend, options)?;
    let engine = &mut GpuSearch::new(gpu.clone(), options)?;
    let with_threads = |variant| SadThreads::ALL.map(|sad_threads| Shape { sad_threads, variant });
    let mut shapes: Vec<Shape> = Variant::all_on(&gpu).into_iter().flat_map(with_threads).collect();
    shapes.retain(|shape| options.sad_threads.is_none_or(|threads| threads == shape.sad_threads));
    let [large, small] = match engine.info().software {
        false => [(FULL_HD, 64), (Grid::new(416, 240), 16)],
        true => [(Grid::new(128, 64), 16), (Grid::new(64, 64), 4)],
    };
    let (large, small) = (time_shapes(engine, &shapes, large)?, time_shapes(engine, &shapes, small)?);
    let trials: Vec<_> =
        (0..shapes.len()).map(|i| Trial { shape: shapes[i], large: large[i], small: small[i] }).collect();
    let fastest = |time: fn(&&Trial) -> Duration| trials.iter().min_by_key(time).expect("there is a shape").shape;
    let best = Tuning { large: fastest(|trial| trial.large), small: fastest(|trial| trial.small) };
    Ok(TuningReport { device: engine.info().clone(), trials, best })
}

fn time_shapes(engine: &mut GpuSearch, shapes: &[Shape], (grid, range): (Grid, i32)) -> Result<Vec<Duration>> {
    let ids = [0, 1, 2].map(PictureId);
    ids.iter().try_for_each(|&id| engine.upload(id, &noise(grid, id.0)))?;
    let reference = |picture| Reference { picture, centres: vec![Mv::ZERO; grid.ctus()], list: 0, rivals: None };
    let (references, window) = (vec![reference(ids[1]), reference(ids[2])], Window::around(range));
    let job = [BlockSearch {
        picture: ids[0],
        references,
        window,
        lambda_q8: 1024,
        subsample: Subsample::One,
        refine: false,
        angle_step: 1,
        drops_matches: false,
    }];
    let software = engine.info().software;
    let mut time = |shape: Shape| {
        engine.planner.tuning = Tuning { large: shape, small: shape };
        engine.submit(&job)?;
        Ok(engine.collect()?.expect("a job has just been submitted").search_time / 2)
    };
    // Every shape is compiled first, since the device's clock drops while it waits.
    shapes.iter().try_for_each(|&shape| time(shape).map(drop))?;
    warm_up(software, || time(shapes[0]))?;
    let times = shapes.iter().map(|&shape| median_time(|| time(shape))).collect();
    ids.into_iter().for_each(|id| engine.release(id));
    times
}

fn warm_up(software: bool, mut run: impl FnMut() -> Result<Duration>) -> Result<()> {
    let start = Instant::now();
    while !software && start.elapsed() < WARM_UP {
        run()?;
    }
    Ok(())
}

/// Of at least three runs, after one to warm up.
fn median_time(mut run: impl FnMut() -> Result<Duration>) -> Result<Duration> {
    run()?;
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || start.elapsed() < PATIENCE {
        times.push(run()?);
    }
    Ok(hevc_me_dsp::median(&mut times))
}

/// Flat pictures draw less power, and can run faster than real ones.
fn noise(grid: Grid, seed: u64) -> Plane<u8> {
    let Grid { width, height } = grid;
    let mut samples = vec![0; width * height];
    fastrand::Rng::with_seed(seed).fill(&mut samples);
    Plane::extending(&Recycler::default(), View::new(&samples, width, width, height), width, height, EDGE)
}
