//! The [`Device`] on a [`Gpu`]: which layer holds which picture, and the ring of batches in flight.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Instant;

use hevc_me_dsp::{Plane, Recycled, Recycler};

use super::partition::Grid;
use super::plan::{self, BATCH_TASKS, Batch, Planner, Receipt, SearchKernel, Sizes, StageTimes};
use super::shape::{Architecture, Tuning, Variant};
use super::wire::{self, BATCH_JOBS, Header};
use super::{BlockSearch, Costing, Device, Options, Outcome, PictureId, ScoutJob, Scouted, Subsample, cache};
use crate::runtime::{Backend, Buffer, DeviceInfo, Error, Gpu, Kernel, Lane, Recording, Result, Submission};

/// Batches in flight: one coming back, one running and one waiting.
pub const LAUNCHES_IN_FLIGHT: usize = 3;
/// The picture store starts with this many layers.
const FIRST_LAYERS: u32 = 32;
/// Growing stops the device, so the store takes room for all the pictures of an encode at once, within so many bytes.
const MORE_LAYERS: u32 = 80;
const MORE_BYTES: usize = 1300 << 20;

/// Opens a device for a search of its own, with its kernels ready.
pub fn open(backend: Backend, options: &Options) -> Result<Box<dyn Device>> {
    Ok(Box::new(GpuSearch::new(Gpu::open(backend, options)?, options)?))
}

/// What a batch's reads hold.
pub(super) enum Contents {
    Outcomes(Receipt),
    /// The blocks of scout jobs, and their SATDs.
    Fields(Vec<Costing>),
}

struct Running {
    submission: Submission,
    /// The input, matches, scratch and hints.
    buffers: Vec<Buffer>,
    contents: Contents,
    /// Layers that are free once this batch is done.
    released: Vec<u32>,
    /// When it started and the work of each stage, to time it on a device without timestamps.
    started: Instant,
    work: [u64; 2],
}

/// The search as one client of a [`Gpu`].
pub struct GpuSearch {
    gpu: Gpu,
    lane: Lane,
    pub(super) planner: Planner,
    kernels: HashMap<SearchKernel, Kernel>,
    store: Buffer,
    layers: HashMap<PictureId, u32>,
    free_layers: Vec<u32>,
    capacity: u32,
    running: VecDeque<Running>,
    /// [`LAUNCHES_IN_FLIGHT`], or fewer once the device has been full.
    most_running: usize,
    /// Those of batches that are done. They grow to the largest batch seen.
    idle_buffers: Vec<Vec<Buffer>>,
    /// When a batch was last seen done.
    idle_since: Instant,
    /// The memory of the outcomes' hints.
    home: Recycler,
    outcomes: VecDeque<Outcome>,
    fields: VecDeque<Scouted>,
    /// Whether the latest search was for the GPU's coder.
    is_beside_coder: bool,
}

impl GpuSearch {
    /// Starts a search on an open device, with its kernels ready. The options' choice of a device is not used.
    pub fn new(gpu: Gpu, options: &Options) -> Result<Self> {
        let (architecture, variants) = (Architecture::of(&gpu), Variant::all_on(&gpu));
        let cached = options.tuning_cache.as_deref().and_then(|path| cache::load(path, gpu.info()));
        let runs =
            |tuning: &Tuning| variants.contains(&tuning.large.variant) && variants.contains(&tuning.small.variant);
        let tuning = cached.filter(runs).unwrap_or_else(|| architecture.tuning(&variants));
        let tuning = options.sad_threads.map_or(tuning, |threads| tuning.with_sad_threads(threads));
        let mut search = Self {
            lane: gpu.lane(true)?,
            planner: Planner { grid: Grid::default(), tuning, launch_work: architecture.launch_work() },
            kernels: HashMap::new(),
            store: gpu.layers("the search's pictures", [16, 8, 1])?,
            layers: HashMap::new(),
            free_layers: Vec::new(),
            capacity: 0,
            running: VecDeque::new(),
            most_running: LAUNCHES_IN_FLIGHT,
            idle_buffers: Vec::new(),
            idle_since: Instant::now(),
            home: Recycler::default(),
            outcomes: VecDeque::new(),
            fields: VecDeque::new(),
            is_beside_coder: false,
            gpu,
        };
        // A software device would compile on the encoder's cores, perhaps for nothing.
        if !search.info().software {
            let others = [
                SearchKernel::Search(tuning.large, Subsample::One),
                SearchKernel::Halve,
                SearchKernel::Scout,
                SearchKernel::Satds,
            ];
            search.compile(SearchKernel::REFINEMENT.into_iter().chain(others))?;
        }
        Ok(search)
    }

    /// The launch shapes in use.
    pub fn tuning(&self) -> Tuning {
        self.planner.tuning
    }

    fn compile(&mut self, kernels: impl Iterator<Item = SearchKernel>) -> Result<()> {
        let new: HashSet<_> = kernels.filter(|kernel| !self.kernels.contains_key(kernel)).collect();
        let sources: Vec<_> = new.iter().map(|kernel| kernel.source(self.info().backend)).collect();
        self.kernels.extend(new.into_iter().zip(self.gpu.kernels(&sources)?));
        Ok(())
    }

    /// [`Device::upload`]. Memory that is not `pinned` is there to be measured against.
    pub(super) fn upload_through(&mut self, id: PictureId, luma: &Plane<u8>, pinned: bool) -> Result<Submission> {
        if luma.padding() < wire::EDGE {
            return Err(Error::Invalid(format!("a picture has under {} samples of padding", wire::EDGE)));
        }
        self.release(id);
        self.set_grid(Grid::new(luma.width(), luma.height()))?;
        while self.free_layers.is_empty() && self.running.iter().any(|batch| !batch.released.is_empty()) {
            self.finish_oldest()?;
        }
        if self.free_layers.is_empty() {
            self.grow_store()?;
        }
        let layer = self.free_layers.pop().expect("the store has just grown");
        self.layers.insert(id, layer);
        let stride = wire::row_bytes(luma.width()).next_multiple_of(self.gpu.abilities().row_alignment);
        let (mut recording, bytes) = (self.lane.record(), stride * luma.height());
        let (offset, stored) = (layer as usize * bytes, luma.bounds().grown([wire::EDGE, 0]));
        if pinned {
            recording.write_block(&self.store, [offset, stride], luma, stored);
        } else {
            let mut host = vec![0; bytes];
            host.chunks_mut(stride)
                .zip(luma.view(stored).rows())
                .for_each(|(to, row)| to[..row.len()].copy_from_slice(row));
            recording.write_pageable(&self.store, offset, host);
        }
        self.lane.submit(recording)
    }

    fn grow_store(&mut self) -> Result<()> {
        let Grid { width, height } = self.planner.grid;
        let with_more = |more: u32| {
            let size = [wire::row_bytes(width), height, (self.capacity + more) as usize];
            self.gpu.layers("the search's pictures", size).map(|store| (store, self.capacity + more))
        };
        let wanted = if self.capacity == 0 { 0 } else { MORE_LAYERS.min((MORE_BYTES / (width * height)) as u32) };
        let (store, grown) = with_more(wanted.max(FIRST_LAYERS)).or_else(|_| with_more(FIRST_LAYERS / 2))?;
        if self.capacity > 0 {
            let mut recording = self.lane.record();
            recording.copy_layers(&self.store, &store);
            // A later write could overtake the copy.
            self.lane.submit(recording)?.wait()?;
        }
        self.free_layers.extend((self.capacity..grown).rev());
        (self.store, self.capacity) = (store, grown);
        Ok(())
    }

    fn set_grid(&mut self, grid: Grid) -> Result<()> {
        let refuse = |rule| Err(Error::Invalid(format!("a picture of {}x{} {rule}", grid.width, grid.height)));
        if [grid.width, grid.height].iter().any(|&side| side == 0 || !side.is_multiple_of(8)) {
            return refuse("has a side that is no multiple of 8");
        }
        if grid != self.planner.grid {
            if !self.layers.is_empty() {
                return refuse("differs in size from those already held");
            }
            self.finish_all()?;
            (self.planner.grid, self.capacity, self.free_layers) = (grid, 0, Vec::new());
        }
        Ok(())
    }

    fn check_held(&self, pictures: impl IntoIterator<Item = PictureId>) -> Result<()> {
        let missing = pictures.into_iter().find(|id| !self.layers.contains_key(id));
        missing.map_or(Ok(()), |PictureId(id)| Err(Error::Invalid(format!("picture {id} is not on the device"))))
    }

    pub(super) fn start(&mut self, batch: &Batch, contents: Contents) -> Result<()> {
        if self.running.len() == self.most_running {
            self.finish_oldest()?;
        }
        self.compile(
            batch.stages.iter().flatten().map(|step| step.kernel).chain(batch.costs.map(|_| SearchKernel::Satds)),
        )?;
        let buffers = match self.buffers_for(batch.sizes) {
            Err(Error::OutOfMemory(_)) => self.make_room().and_then(|()| self.buffers_for(batch.sizes)),
            outcome => outcome,
        }?;
        let started = Instant::now();
        let mut recording = self.record(batch, &buffers);
        match &contents {
            Contents::Outcomes(receipt) => {
                for job in 0..receipt.jobs() {
                    let bytes = batch.sizes.hints / receipt.jobs();
                    recording.read_list(&buffers[3], job * bytes, Recycled::<u8>::new(&self.home, bytes));
                }
            }
            Contents::Fields(_) => _ = recording.read(&buffers[3], 0..batch.sizes.hints),
        }
        let submission = self.lane.submit(recording)?;
        let work = batch.stages.each_ref().map(|steps| steps.iter().map(|step| step.work.max(1)).sum());
        self.running.push_back(Running { submission, buffers, contents, released: Vec::new(), started, work });
        Ok(())
    }

    /// Buffers that no running batch uses. One that is too small at least doubles, since allocating is slow.
    fn buffers_for(&mut self, Sizes { input, matches, scratch, hints }: Sizes) -> Result<Vec<Buffer>> {
        let mut idle = self.idle_buffers.pop().unwrap_or_default().into_iter();
        let buffer = |(name, bytes): (_, usize)| match idle.next() {
            Some(buffer) if buffer.bytes() >= bytes => Ok(buffer),
            _ => self.gpu.buffer(name, bytes.max(size_of::<Header>() + 4).next_power_of_two()),
        };
        let names = ["the search's input", "the search's matches", "the search's scratch", "the search's hints"];
        names.into_iter().zip([input, matches, scratch, hints]).map(buffer).collect()
    }

    /// Frees the buffers of all batches, and from now on runs no more of them at once than have fitted.
    fn make_room(&mut self) -> Result<()> {
        self.most_running = self.running.len().max(1);
        self.finish_all()?;
        self.idle_buffers.clear();
        self.lane.let_go();
        Ok(())
    }

    fn finish_all(&mut self) -> Result<()> {
        (0..self.running.len()).try_for_each(|_| self.finish_oldest().map(drop))
    }

    fn record(&mut self, batch: &Batch, buffers: &[Buffer]) -> Recording {
        let (mut recording, mut work) = (self.lane.record(), 0);
        let bound: Vec<_> = [&self.store].into_iter().chain(buffers).collect();
        recording.write_values(&buffers[0], 0, &batch.input);
        // The coder would take the device between its kernels. Without the coder, the balancer needs times that do not overlap.
        if self.is_beside_coder {
            recording.make_independent();
        }
        recording.mark();
        for steps in &batch.stages {
            for step in steps {
                if work > 0 && work + step.work > self.planner.launch_work {
                    recording.split();
                    work = 0;
                }
                let groups = [step.tasks, step.kernel.blocks_per_task()];
                recording.dispatch(&self.kernels[&step.kernel], groups, &step.launch, &bound);
                work += step.work;
            }
            recording.mark();
        }
        if let Some((launch, groups)) = &batch.costs {
            recording.dispatch(&self.kernels[&SearchKernel::Satds], *groups, launch, &bound[2..]);
        }
        recording.read(&buffers[1], 0..if batch.drops_matches { 0 } else { batch.sizes.matches });
        recording
    }

    pub(super) fn finish_oldest(&mut self) -> Result<StageTimes> {
        let Running { submission, buffers, contents, released, started, work } =
            self.running.pop_front().expect("a batch is running");
        let finished = submission.wait()?;
        let waited = started.max(self.idle_since).elapsed();
        let share = |stage: usize| waited.mul_f64(work[stage] as f64 / (work[0] + work[1]).max(1) as f64);
        let times = [0, 1].map(|stage| finished.time(stage).unwrap_or_else(|| share(stage)));
        match contents {
            Contents::Outcomes(receipt) => self.outcomes.extend(receipt.outcomes(&finished, times)),
            Contents::Fields(jobs) => {
                let [matches, hints] = [0, 1].map(|read| finished.read(read));
                let [field_bytes, satd_bytes] = [matches, hints].map(|all| all.len() / jobs.len());
                self.fields.extend(jobs.into_iter().enumerate().map(|(index, costing)| {
                    let satds = if costing == Costing::None { &[] } else { &hints[index * satd_bytes..][..satd_bytes] };
                    let blocks = bytemuck::pod_collect_to_vec(&matches[index * field_bytes..][..field_bytes]);
                    Scouted { blocks, satds: bytemuck::pod_collect_to_vec(satds) }
                }));
            }
        }
        self.free_layers.extend(released);
        self.idle_buffers.push(buffers);
        self.idle_since = Instant::now();
        Ok(times)
    }
}

impl Device for GpuSearch {
    fn info(&self) -> &DeviceInfo {
        self.gpu.info()
    }

    fn gpu(&self) -> Option<Gpu> {
        Some(self.gpu.clone())
    }

    fn upload(&mut self, id: PictureId, luma: &Plane<u8>) -> Result<()> {
        self.upload_through(id, luma, true).map(drop)
    }

    fn release(&mut self, id: PictureId) {
        let layer = self.layers.remove(&id);
        self.running.back_mut().map_or(&mut self.free_layers, |newest| &mut newest.released).extend(layer);
        // A search that waits in a pool holds no spare hints.
        if self.layers.is_empty() {
            self.home = Recycler::default();
        }
    }

    fn submit(&mut self, mut jobs: &[BlockSearch]) -> Result<()> {
        for job in jobs {
            self.check_held(job.references.iter().map(|reference| reference.picture).chain([job.picture]))?;
            plan::check(job, self.planner.grid)?;
        }
        while !jobs.is_empty() {
            let (batch, rest) = jobs.split_at(plan::batch_length(jobs, self.planner.grid));
            self.is_beside_coder = batch[0].drops_matches;
            let contents = Contents::Outcomes(Receipt::new(batch, self.planner.grid));
            self.start(&self.planner.plan(batch, |id| self.layers[&id]), contents)?;
            jobs = rest;
        }
        Ok(())
    }

    fn scout(&mut self, mut jobs: &[ScoutJob]) -> Result<()> {
        self.check_held(jobs.iter().flat_map(|job| [job.picture, job.reference]))?;
        if jobs.iter().any(|job| !(1..=3).contains(&job.finest_level)) {
            return Err(Error::Invalid("the scout's finest level is not 1 to 3".into()));
        }
        let is_pair =
            |first: &ScoutJob, second: &ScoutJob| first.costing == Costing::First && second.costing == Costing::Second;
        if jobs.chunk_by(is_pair).any(|jobs| jobs[0].costing == Costing::Second) {
            return Err(Error::Invalid("a scout job is the second of no first".into()));
        }
        // A batch takes one more if that keeps a pair together.
        let most = (BATCH_TASKS / self.planner.grid.ctus().max(1)).clamp(1, BATCH_JOBS - 1);
        while let Some(first) = jobs.first() {
            let joins = |&(index, job): &(usize, &ScoutJob)| {
                job.finest_level == first.finest_level && (index < most || job.costing == Costing::Second)
            };
            let (batch, rest) = jobs.split_at(jobs.iter().enumerate().take_while(joins).count());
            let contents = Contents::Fields(batch.iter().map(|job| job.costing).collect());
            self.start(&self.planner.plan_scout(batch, |id| self.layers[&id]), contents)?;
            jobs = rest;
        }
        Ok(())
    }

    fn is_ready(&mut self) -> Result<bool> {
        match self.running.front() {
            Some(oldest) if self.outcomes.is_empty() && self.fields.is_empty() => oldest.submission.is_done(),
            _ => Ok(true),
        }
    }

    fn collect(&mut self) -> Result<Option<Outcome>> {
        while self.outcomes.is_empty() && !self.running.is_empty() {
            self.finish_oldest()?;
        }
        Ok(self.outcomes.pop_front())
    }

    fn collect_scout(&mut self) -> Result<Option<Scouted>> {
        while self.fields.is_empty() && !self.running.is_empty() {
            self.finish_oldest()?;
        }
        Ok(self.fields.pop_front())
    }
}
