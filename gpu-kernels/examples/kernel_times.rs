//! Prints the figures in docs/gpu.md for each backend that has a hardware device, or for those named.
//!
//! `cargo run --release --features cuda --example kernel_times [cuda] [wgpu]`

use std::time::{Duration, Instant};

use hevc_me_dsp::{Mv, Plane, Recycler, View};
use hevc_me_gpu::partition::Grid;
use hevc_me_gpu::{
    Backend, BlockSearch, Costing, Device, Options, PictureId, Reference, Result, SadThreads, ScoutJob, Subsample,
    Window,
};

const FULL_HD: Work =
    Work { grid: Grid::new(1920, 1080), range: 64, references: 1, jobs: 1, subsample: Subsample::One, refine: false };
const SMALL: Work = Work { grid: Grid::new(416, 240), range: 16, ..FULL_HD };
const ROUNDS: usize = 30;

/// What one submission holds.
#[derive(Clone, Copy)]
struct Work {
    grid: Grid,
    range: i32,
    references: usize,
    jobs: usize,
    subsample: Subsample,
    refine: bool,
}

/// For one picture.
struct Times {
    search: Duration,
    refine: Duration,
    /// By the clock, with every picture uploaded and every result downloaded.
    sustained: Duration,
}

/// Noise, which is panned by two samples a picture.
struct Canvas([Plane<u8>; 8]);

impl Canvas {
    fn new(grid: Grid) -> Self {
        let Grid { width, height } = grid;
        let mut samples = vec![0; (width + 16) * height];
        fastrand::Rng::with_seed(1).fill(&mut samples);
        let panned = |number: usize| View::new(&samples[2 * number..], width + 16, width, height);
        Self(std::array::from_fn(|number| Plane::extending(&Recycler::default(), panned(number), width, height, 4)))
    }

    fn picture(&self, number: usize) -> &Plane<u8> {
        &self.0[number % 8]
    }
}

fn main() {
    let named: Vec<String> = std::env::args().skip(1).collect();
    for backend in [Backend::Cuda, Backend::Wgpu] {
        if (named.is_empty() || named.contains(&backend.to_string()))
            && let Err(error) = report(backend)
        {
            println!("{backend}: not run: {error}");
        }
    }
}

fn report(backend: Backend) -> Result<()> {
    let (start, options) = (Instant::now(), Options::default());
    let device = &mut *hevc_me_gpu::open(backend, &options)?;
    println!("{backend}: {} ({}), opened in {:.0?}", device.info().name, device.info().driver, start.elapsed());
    let limits = hevc_me_gpu::measure_limits(backend, &options)?;
    println!("ceiling {:.1} T differences/s; empty launch {:.0?}", limits.sad_ceiling / 1e12, limits.empty_launch);
    println!("1080p upload: pinned {:.0?}, pageable {:.0?}", limits.pinned_upload, limits.pageable_upload);

    println!("size, range, pictures x references: search a pair, share of the ceiling; refinement and all a picture");
    let refined = [0, 1, 2, 4].map(|references| Work { references, refine: true, ..FULL_HD });
    let batched =
        [(1, 1), (1, 4), (4, 2), (9, 2), (32, 2)].map(|(jobs, references)| Work { jobs, references, ..SMALL });
    for work in [FULL_HD, Work { references: 4, ..FULL_HD }].into_iter().chain(refined).chain(batched) {
        let (Work { grid: Grid { width, height }, range, references, jobs, .. }, times) = (work, time(device, work)?);
        let differences = (width * height * references * Window::around(range).candidates()) as f64;
        let share = 100.0 * differences / times.search.as_secs_f64().max(1e-9) / limits.sad_ceiling;
        let search = times.search / references.max(1) as u32;
        let Times { refine, sustained, .. } = times;
        println!(
            "  {width}x{height}, {range}, {jobs} x {references}: {search:.3?}, {share:.0}%; {refine:.3?}, {sustained:.3?}"
        );
    }

    println!("1080p scout to level 1, a pair: alone {:.0?}, in eights {:.0?}", scout(device, 1)?, scout(device, 8)?);

    println!("1080p search, subsampled by 1, 2, 4 and 8");
    for threads in SadThreads::ALL {
        let device = &mut *hevc_me_gpu::open(backend, &Options { sad_threads: Some(threads), ..options.clone() })?;
        let search = |subsample| time(device, Work { subsample, ..FULL_HD }).map(|times| times.search);
        println!(
            "  SAD threads {}: {:.3?}",
            threads.count(),
            Subsample::ALL.map(search).into_iter().collect::<Result<Vec<_>>>()?
        );
    }

    println!("each shape, for a pair: large work, small work");
    for trial in hevc_me_gpu::tune(backend, &options)?.trials {
        println!("  {}: {:.3?}, {:.3?}", trial.shape, trial.large, trial.small);
    }
    Ok(())
}

/// By the clock, from submitting to having the vectors.
fn scout(device: &mut dyn Device, jobs: usize) -> Result<Duration> {
    let (canvas, ids) = (Canvas::new(FULL_HD.grid), [PictureId(0), PictureId(1)]);
    ids.iter().try_for_each(|&id| device.upload(id, canvas.picture(id.0 as usize)))?;
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        device.scout(&vec![
            ScoutJob { picture: ids[0], reference: ids[1], finest_level: 1, costing: Costing::None };
            jobs
        ])?;
        while device.collect_scout()?.is_some() {}
        times.push(start.elapsed() / jobs as u32);
    }
    ids.into_iter().for_each(|id| device.release(id));
    times.sort_unstable();
    Ok(times[ROUNDS / 2])
}

/// Repeats a run until it gets no faster, since an idle device lowers its clock.
fn time(device: &mut dyn Device, work: Work) -> Result<Times> {
    let mut best = run(device, work)?;
    loop {
        let next = run(device, work)?;
        if next.search + next.refine >= (best.search + best.refine).mul_f64(0.99) {
            return Ok(next);
        }
        best = next;
    }
}

/// Searches a run of pictures, each against those before it, as an encoder would.
fn run(device: &mut dyn Device, work: Work) -> Result<Times> {
    let canvas = Canvas::new(work.grid);
    let id = |number: usize| PictureId(number as u64);
    let job = |number: usize| {
        let reference = |back: usize| {
            let centres = vec![Mv::ZERO; work.grid.ctus()];
            Reference { picture: id(number - back), centres, list: (back % 2) as u8, rivals: None }
        };
        let (references, window) = ((1..=work.references).map(reference).collect(), Window::around(work.range));
        BlockSearch {
            picture: id(number),
            references,
            window,
            lambda_q8: 1024,
            subsample: work.subsample,
            refine: work.refine,
            angle_step: 1,
            drops_matches: false,
        }
    };

    (0..work.references).try_for_each(|number| device.upload(id(number), canvas.picture(number)))?;
    let (mut next, mut start, mut stages) = (work.references, Instant::now(), Vec::new());
    for round in 0..ROUNDS {
        let numbers = next..next + work.jobs;
        numbers.clone().try_for_each(|number| device.upload(id(number), canvas.picture(number)))?;
        device.submit(&numbers.clone().map(job).collect::<Vec<_>>())?;
        numbers.for_each(|number| device.release(id(number - work.references)));
        next += work.jobs;
        // Two submissions stay in flight.
        for _ in 0..if round < 2 { 0 } else { work.jobs } {
            stages.extend(device.collect()?.map(|outcome| (outcome.search_time, outcome.refine_time)));
        }
        if round + 1 == ROUNDS / 3 {
            start = Instant::now();
        }
    }
    let sustained = start.elapsed() / ((ROUNDS - ROUNDS / 3) * work.jobs) as u32;
    while device.collect()?.is_some() {}
    (next - work.references..next).for_each(|number| device.release(id(number)));
    stages.sort_unstable();
    let (search, refine) = stages[stages.len() / 2];
    Ok(Times { search, refine, sustained })
}
