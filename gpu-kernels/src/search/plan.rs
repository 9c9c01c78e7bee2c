//! Turns jobs into data that the engine only has to record: an input buffer, buffer sizes and a list of launches.

use std::ops::Range;
use std::time::Duration;

use bytemuck::Zeroable;
use hevc_me_shaders::search::{Float, Shader, cuda_kernel};

use super::cost::MAX_LAMBDA_Q8;
use super::partition::{CTU_SIDE, Grid, SQUARES};
use super::shape::{Shape, Tuning, Variant};
use super::wire::{self, BATCH_JOBS, CostsLaunch, Header, Launch, NO_RIVALS};
use super::{BlockSearch, CtuHints, CtuMatches, MAX_OFFSET, MAX_REFERENCES, Outcome, PictureId, Subsample, Window};
use crate::runtime::{Backend, Error, Finished, KernelSource, Result};

/// A batch stops growing at this many CTUs of pairs: enough to fill any device, while its buffers stay small.
pub(crate) const BATCH_TASKS: usize = 4096;
/// The least that wgpu allows along one dimension of a dispatch.
const LAUNCH_TASKS: usize = 65535;
/// A window is cut into bands sooner than a launch is cut to fewer tasks than this.
const FILLING_TASKS: u64 = 256;
/// Refining a CTU takes about as long as this many differences.
const REFINEMENT_WORK: u64 = 1 << 25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SearchKernel {
    Search(Shape, Subsample),
    Refine,
    Intra,
    Bi,
    Decide,
    Halve,
    Scout,
    Satds,
    Ceiling(Variant),
}

impl SearchKernel {
    /// In the order that they run.
    pub const REFINEMENT: [Self; 4] = [Self::Refine, Self::Intra, Self::Bi, Self::Decide];

    /// Blocks of threads for each task, along the launch's second dimension.
    pub fn blocks_per_task(self) -> u32 {
        match self {
            // One for each size of square.
            Self::Bi => 4,
            // One for each picture.
            Self::Halve => 2,
            _ => 1,
        }
    }

    pub fn source(self, backend: Backend) -> KernelSource {
        let float = |half_floats| if half_floats { Float::Half } else { Float::Single };
        let (shader, cuda_name, cuda_threads) = match self {
            Self::Search(Shape { sad_threads, variant }, subsample) => {
                let (sad_threads, row_step) = (sad_threads as u32, subsample as u32);
                return match variant {
                    Variant::Cuda { block_threads } => {
                        cuda_kernel(format!("search_{sad_threads}_{row_step}"), block_threads)
                    }
                    Variant::Wgsl { half_floats, unit_side } => {
                        Shader::Search { float: float(half_floats), sad_threads, row_step, unit_side }.kernel()
                    }
                };
            }
            Self::Refine => (Shader::Refine, "refine_squares", 192),
            Self::Intra => (Shader::Intra, "rank_intra", 192),
            Self::Bi => (Shader::Bi, "score_bi", 128),
            Self::Decide => (Shader::Decide, "decide_tree", 256),
            Self::Halve => (Shader::Halve, "halve", 64),
            Self::Scout => (Shader::Scout, "scout_pass", 32),
            Self::Satds => return hevc_me_shaders::COSTS.kernel("measure_satds"),
            Self::Ceiling(variant) => {
                (Shader::Ceiling(float(matches!(variant, Variant::Wgsl { half_floats: true, .. }))), "ceiling", 256)
            }
        };
        if backend == Backend::Cuda { cuda_kernel(cuda_name.into(), cuda_threads) } else { shader.kernel() }
    }
}

/// One launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub kernel: SearchKernel,
    pub launch: Launch,
    pub tasks: u32,
    /// In sample differences.
    pub work: u64,
}

/// The bytes that a batch needs in each buffer.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sizes {
    pub input: usize,
    pub matches: usize,
    pub scratch: usize,
    pub hints: usize,
}

/// The work of one batch.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    pub input: Vec<u8>,
    pub sizes: Sizes,
    /// The search or scout, and then refinement. They are timed apart.
    pub stages: [Vec<Step>; 2],
    /// Whether the matches stay on the device.
    pub drops_matches: bool,
    /// What follows the scout, with its workgroups. It leaves its SATDs in the hints' buffer.
    pub costs: Option<(CostsLaunch, [u32; 2])>,
}

/// What a batch took on the device, by stage.
pub(crate) type StageTimes = [Duration; 2];

/// Checks a job against the limits that the kernels rely on.
pub(crate) fn check(job: &BlockSearch, grid: Grid) -> Result<()> {
    let require = |holds: bool, rule: &str| if holds { Ok(()) } else { Err(Error::Invalid(rule.into())) };
    let is_near = |offset: i32| (-MAX_OFFSET..=MAX_OFFSET).contains(&offset);
    let fits = |offsets: &Range<i32>| offsets.is_empty() || (is_near(offsets.start) && is_near(offsets.end - 1));
    require(job.references.len() <= MAX_REFERENCES, "it has too many references")?;
    require([1, 2, 4].contains(&job.angle_step), "its step between angles is not 1, 2 or 4")?;
    require(job.lambda_q8 <= MAX_LAMBDA_Q8, "its lambda is too large")?;
    require(fits(&job.window.columns) && fits(&job.window.rows), "its window is too large")?;
    job.references.iter().try_for_each(|reference| {
        require(reference.list < 2, "a list is neither 0 nor 1")?;
        require(reference.centres.len() == grid.ctus(), "it does not have one centre for each CTU")?;
        require(
            reference.centres.iter().all(|mv| is_near(mv.x.into()) && is_near(mv.y.into())),
            "a centre is too far",
        )?;
        require(reference.rivals.iter().all(|rivals| rivals.len() == grid.ctus()), "it lacks the rivals of some CTU")
    })
}

/// How many of `jobs`, from the first, make one batch.
pub(crate) fn batch_length(jobs: &[BlockSearch], grid: Grid) -> usize {
    let first = &jobs[0];
    let mut tasks = 0;
    let joins = |job: &&BlockSearch| {
        tasks += job.references.len().max(1) * grid.ctus();
        tasks <= BATCH_TASKS && job.shares_launches_with(first)
    };
    jobs.iter().take(BATCH_JOBS).take_while(joins).count().max(1)
}

/// Plans batches for one device and picture size.
pub(crate) struct Planner {
    pub grid: Grid,
    pub tuning: Tuning,
    /// The most differences in one launch, so that no watchdog fires.
    pub launch_work: u64,
}

impl Planner {
    pub fn plan(&self, jobs: &[BlockSearch], layer_of: impl Fn(PictureId) -> u32) -> Batch {
        let pair_tasks = jobs.iter().map(|job| job.references.len()).sum::<usize>() * self.grid.ctus();
        let job_tasks = jobs.len() * self.grid.ctus();
        let input = input(jobs, self.grid, layer_of);
        let mut sizes = Sizes { input: input.len(), matches: pair_tasks * size_of::<CtuMatches>(), ..Sizes::default() };
        let mut stages = [self.search(&jobs[0], pair_tasks), Vec::new()];
        if jobs[0].refine {
            sizes.scratch = pair_tasks * SQUARES * size_of::<wire::Refined>();
            sizes.hints = job_tasks * size_of::<CtuHints>();
            let launch = Launch { angle_step: jobs[0].angle_step.into(), ..self.launch() };
            for kernel in SearchKernel::REFINEMENT {
                let tasks = if kernel == SearchKernel::Refine { pair_tasks } else { job_tasks };
                stages[1].extend(self.steps(kernel, launch, tasks, REFINEMENT_WORK));
            }
        }
        Batch { input, sizes, stages, drops_matches: jobs[0].drops_matches, costs: None }
    }

    pub fn launch(&self) -> Launch {
        let Grid { width, height } = self.grid;
        let [width, height, across, places] = [width, height, self.grid.columns(), self.grid.ctus()].map(|n| n as u32);
        Launch { width, height, across, places, ..Launch::default() }
    }

    fn search(&self, job: &BlockSearch, tasks: usize) -> Vec<Step> {
        let kernel = SearchKernel::Search(self.tuning.shape_for(tasks), job.subsample);
        let Window { columns, rows } = &job.window;
        if job.window.candidates() == 0 {
            return self.steps(kernel, self.launch(), tasks, 1).collect();
        }
        let row_work = (columns.len() * CTU_SIDE * CTU_SIDE) as u64;
        let band_rows = (self.launch_work / FILLING_TASKS / row_work).max(1).next_multiple_of(8);
        let band = |top: i32| {
            let height = band_rows.min((rows.end - top) as u64);
            let (left, columns, resume) = (columns.start, columns.len() as u32, (top > rows.start).into());
            let launch = Launch { left, top, columns, rows: height as u32, resume, ..self.launch() };
            self.steps(kernel, launch, tasks, height * row_work)
        };
        rows.clone().step_by(band_rows as usize).flat_map(band).collect()
    }

    /// Deals tasks evenly into as few launches as the watchdog allows.
    pub fn steps(
        &self,
        kernel: SearchKernel,
        launch: Launch,
        tasks: usize,
        task_work: u64,
    ) -> impl Iterator<Item = Step> + use<> {
        let launches = tasks.div_ceil((self.launch_work / task_work).clamp(1, LAUNCH_TASKS as u64) as usize);
        (0..launches).map(move |index| {
            let [first_task, end] = [index, index + 1].map(|index| (tasks * index / launches) as u32);
            let tasks = end - first_task;
            Step { kernel, launch: Launch { first_task, ..launch }, tasks, work: u64::from(tasks) * task_work }
        })
    }
}

fn input(jobs: &[BlockSearch], grid: Grid, layer_of: impl Fn(PictureId) -> u32) -> Vec<u8> {
    let references = || jobs.iter().flat_map(|job| &job.references);
    let mut header = Header::zeroed();
    let (mut pairs, mut words) = (0, references().count() * grid.ctus());
    for (entry, job) in header.jobs.iter_mut().zip(jobs) {
        let (picture, lambda_q8) = (layer_of(job.picture), job.lambda_q8);
        *entry =
            wire::SearchedPicture { picture, lambda_q8, first_pair: pairs as u32, pairs: job.references.len() as u32 };
        for (index, reference) in job.references.iter().enumerate() {
            header.pairs[pairs] = wire::Pair {
                picture,
                reference: layer_of(reference.picture),
                lambda_q8,
                rivals: if reference.rivals.is_some() { words as u32 } else { NO_RIVALS },
                list: reference.list.into(),
                nearer: job.nearer_references(index),
            };
            pairs += 1;
            words += reference.rivals.as_deref().map_or(0, size_of_val) / 4;
        }
    }
    let mut pieces = vec![bytemuck::bytes_of(&header)];
    pieces.extend(references().map(|reference| bytemuck::cast_slice(&reference.centres)));
    pieces.extend(references().filter_map(|reference| reference.rivals.as_deref()).map(bytemuck::cast_slice));
    pieces.concat()
}

/// What is needed to read a batch's download back into outcomes.
pub(crate) struct Receipt {
    ctus: usize,
    /// How many each job has.
    references: Vec<usize>,
}

impl Receipt {
    pub fn new(jobs: &[BlockSearch], grid: Grid) -> Self {
        Self { ctus: grid.ctus(), references: jobs.iter().map(|job| job.references.len()).collect() }
    }

    pub fn jobs(&self) -> usize {
        self.references.len()
    }

    /// The first read has all the matches, and each job has a list of hints.
    pub fn outcomes(&self, finished: &Finished, [search_time, refine_time]: StageTimes) -> Vec<Outcome> {
        let pairs: usize = self.references.iter().sum();
        let mut matches = bytemuck::cast_slice::<u8, CtuMatches>(finished.read(0)).chunks(self.ctus);
        let outcome = |(job, &references): (usize, &usize)| Outcome {
            matches: matches.by_ref().take(references).map(<[_]>::to_vec).collect(),
            hints: finished.take_list(job),
            search_time: search_time * references as u32 / pairs.max(1) as u32,
            // Ranking intra modes is about one reference's work.
            refine_time: refine_time * (references + 1) as u32 / (pairs + self.references.len()) as u32,
        };
        self.references.iter().enumerate().map(outcome).collect()
    }
}

#[cfg(test)]
mod tests {
    use hevc_me_dsp::Mv;

    use super::*;
    use crate::search::Reference;
    use crate::search::shape::{Architecture, Variant};

    fn job(grid: Grid, references: usize, range: i32) -> BlockSearch {
        let reference =
            Reference { picture: PictureId(0), centres: vec![Mv::ZERO; grid.ctus()], list: 0, rivals: None };
        let (references, window) = (vec![reference; references], Window::around(range));
        BlockSearch {
            picture: PictureId(0),
            references,
            window,
            lambda_q8: 256,
            subsample: Subsample::One,
            refine: true,
            angle_step: 1,
            drops_matches: false,
        }
    }

    fn planner(grid: Grid) -> Planner {
        let architecture = Architecture::Unknown;
        Planner { grid, tuning: architecture.tuning(&[Variant::PORTABLE]), launch_work: architecture.launch_work() }
    }

    #[test]
    fn eight_k_is_tiled_within_the_watchdog_and_the_least_binding_size() {
        let grid = Grid::new(8192, 4320);
        let (planner, job) = (planner(grid), job(grid, MAX_REFERENCES, 300));
        let plan = planner.plan(std::slice::from_ref(&job), |_| 0);
        assert!(plan.stages.iter().flatten().all(|step| step.work <= planner.launch_work && step.tasks <= 65535));
        let searched: u64 = plan.stages[0].iter().map(|step| u64::from(step.tasks * step.launch.rows)).sum();
        assert_eq!(searched, (MAX_REFERENCES * grid.ctus() * 600) as u64);
        let Sizes { input, matches, scratch, hints } = plan.sizes;
        assert!((input + matches).max(scratch).max(hints) <= 128 << 20);
    }

    #[test]
    fn small_pictures_share_one_launch() {
        let grid = Grid::new(416, 240);
        let mut jobs = vec![job(grid, 2, 16); 9];
        jobs[8].window.rows = 0..8;
        assert_eq!(batch_length(&jobs, grid), 8);
        let plan = planner(grid).plan(&jobs[..8], |_| 0);
        assert_eq!(plan.stages.map(|steps| steps.len()), [1, 4]);
    }
}
