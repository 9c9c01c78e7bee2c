//! The [`Device`] over either backend: which layer holds which picture, and the ring of batches in flight.

use std::collections::{HashMap, VecDeque};

use hevc_me_dsp::View;

use crate::partition::Grid;
use crate::plan::{self, BATCH_TASKS, Plan, Planner, Receipt, StageTimes};
use crate::shape::{Architecture, Tuning, Variant};
use crate::wire::BATCH_JOBS;
use crate::{BlockSearch, Device, DeviceInfo, Error, Options, Outcome, PictureId, Result, ScoutBlock, ScoutJob, cache};

/// Batches in flight: one coming back, one running and one waiting.
pub const SLOTS: usize = 3;
/// The picture store grows by this many layers, or by half: growing stops the device.
const LAYER_STEP: u32 = 16;

/// What a backend does for the engine. Work runs in the order given.
pub(crate) trait Queue {
    fn info(&self) -> &DeviceInfo;

    fn architecture(&self) -> Architecture;

    /// The variants that the device runs, the safest first.
    fn variants(&self) -> Vec<Variant>;

    /// Gets the kernels of these shapes ready ahead of their first use.
    fn prepare(&mut self, tuning: Tuning) -> Result<()>;

    /// Replaces the picture store by one of `layers`, with the first `kept` of the old one.
    fn resize_store(&mut self, grid: Grid, layers: u32, kept: u32) -> Result<()>;

    /// Starts copying a picture into a layer that no running batch reads.
    fn write_picture(&mut self, layer: u32, luma: View<u8>, staging: Staging) -> Result<()>;

    /// Starts a batch in an idle slot.
    fn start(&mut self, slot: usize, plan: &Plan) -> Result<()>;

    fn is_done(&mut self, slot: usize) -> Result<bool>;

    /// Sleeps until a slot's batch is done, and shows `read` its download.
    fn finish(&mut self, slot: usize, read: &mut dyn FnMut(&[u8], StageTimes)) -> Result<()>;

    /// Sleeps until every upload is done.
    fn finish_uploads(&mut self) -> Result<()>;
}

/// The host memory that a picture is copied from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Staging {
    /// A ring that the device reads directly.
    Pinned,
    /// Whatever the driver makes of ordinary memory. It is there to be measured against.
    Pageable,
}

/// What a batch's download holds.
enum Contents {
    Outcomes(Receipt),
    /// The blocks of this many scout jobs.
    Fields(usize),
}

struct Running {
    slot: usize,
    contents: Contents,
    /// Layers that are free once this batch is done.
    released: Vec<u32>,
}

pub(crate) struct Engine {
    pub queue: Box<dyn Queue>,
    pub planner: Planner,
    layers: HashMap<PictureId, u32>,
    free_layers: Vec<u32>,
    capacity: u32,
    running: VecDeque<Running>,
    outcomes: VecDeque<Outcome>,
    fields: VecDeque<Vec<ScoutBlock>>,
}

impl Engine {
    pub fn new(queue: Box<dyn Queue>, options: &Options) -> Self {
        let (architecture, variants) = (queue.architecture(), queue.variants());
        let cached = options.tuning_cache.as_deref().and_then(|path| cache::load(path, queue.info()));
        let runs =
            |tuning: &Tuning| variants.contains(&tuning.large.variant) && variants.contains(&tuning.small.variant);
        let tuning = cached.filter(runs).unwrap_or_else(|| architecture.tuning(&variants));
        let tuning = options.sad_threads.map_or(tuning, |threads| tuning.with_sad_threads(threads));
        Self {
            queue,
            planner: Planner { grid: Grid::default(), tuning, launch_work: architecture.launch_work() },
            layers: HashMap::new(),
            free_layers: Vec::new(),
            capacity: 0,
            running: VecDeque::new(),
            outcomes: VecDeque::new(),
            fields: VecDeque::new(),
        }
    }

    /// [`Device::upload`] through the given memory.
    pub fn upload_from(&mut self, id: PictureId, luma: View<u8>, staging: Staging) -> Result<()> {
        self.release(id);
        self.set_grid(Grid::new(luma.width(), luma.height()))?;
        if self.free_layers.is_empty() {
            let grown = self.capacity + LAYER_STEP.max(self.capacity / 2);
            self.queue.resize_store(self.planner.grid, grown, self.capacity)?;
            self.free_layers.extend((self.capacity..grown).rev());
            self.capacity = grown;
        }
        let layer = self.free_layers.pop().expect("the store has just grown");
        self.layers.insert(id, layer);
        self.queue.write_picture(layer, luma, staging)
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
            while !self.running.is_empty() {
                self.finish_oldest()?;
            }
            (self.planner.grid, self.capacity, self.free_layers) = (grid, 0, Vec::new());
        }
        Ok(())
    }

    fn check_held(&self, pictures: impl IntoIterator<Item = PictureId>) -> Result<()> {
        let missing = pictures.into_iter().find(|id| !self.layers.contains_key(id));
        missing.map_or(Ok(()), |PictureId(id)| Err(Error::Invalid(format!("picture {id} is not on the device"))))
    }

    fn start(&mut self, plan: &Plan, contents: Contents) -> Result<()> {
        if self.running.len() == SLOTS {
            self.finish_oldest()?;
        }
        let is_idle = |slot: &usize| self.running.iter().all(|running| running.slot != *slot);
        let slot = (0..SLOTS).find(is_idle).expect("a slot has just been freed");
        self.queue.start(slot, plan)?;
        self.running.push_back(Running { slot, contents, released: Vec::new() });
        Ok(())
    }

    fn finish_oldest(&mut self) -> Result<()> {
        let Some(Running { slot, contents, released }) = self.running.pop_front() else { return Ok(()) };
        self.queue.finish(slot, &mut |download, times| match &contents {
            Contents::Outcomes(receipt) => self.outcomes.extend(receipt.outcomes(download, times)),
            Contents::Fields(jobs) => {
                self.fields.extend(download.chunks(download.len() / jobs).map(bytemuck::pod_collect_to_vec));
            }
        })?;
        self.free_layers.extend(released);
        Ok(())
    }
}

impl Device for Engine {
    fn info(&self) -> &DeviceInfo {
        self.queue.info()
    }

    fn upload(&mut self, id: PictureId, luma: View<u8>) -> Result<()> {
        self.upload_from(id, luma, Staging::Pinned)
    }

    fn release(&mut self, id: PictureId) {
        let layer = self.layers.remove(&id);
        self.running.back_mut().map_or(&mut self.free_layers, |newest| &mut newest.released).extend(layer);
    }

    fn submit(&mut self, mut jobs: &[BlockSearch]) -> Result<()> {
        for job in jobs {
            self.check_held(job.references.iter().map(|reference| reference.picture).chain([job.picture]))?;
            plan::check(job, self.planner.grid)?;
        }
        while !jobs.is_empty() {
            let (batch, rest) = jobs.split_at(plan::batch_length(jobs, self.planner.grid));
            let contents = Contents::Outcomes(Receipt::new(batch, self.planner.grid));
            self.start(&self.planner.plan(batch, |id| self.layers[&id]), contents)?;
            jobs = rest;
        }
        Ok(())
    }

    fn scout(&mut self, jobs: &[ScoutJob]) -> Result<()> {
        self.check_held(jobs.iter().flat_map(|job| [job.picture, job.reference]))?;
        if jobs.iter().any(|job| !(1..=3).contains(&job.finest_level)) {
            return Err(Error::Invalid("the scout's finest level is not 1 to 3".into()));
        }
        let most = (BATCH_TASKS / self.planner.grid.ctus().max(1)).clamp(1, BATCH_JOBS);
        for batch in jobs.chunk_by(|a, b| a.finest_level == b.finest_level).flat_map(|alike| alike.chunks(most)) {
            self.start(&self.planner.plan_scout(batch, |id| self.layers[&id]), Contents::Fields(batch.len()))?;
        }
        Ok(())
    }

    fn is_ready(&mut self) -> Result<bool> {
        match self.running.front() {
            Some(oldest) if self.outcomes.is_empty() && self.fields.is_empty() => self.queue.is_done(oldest.slot),
            _ => Ok(true),
        }
    }

    fn collect(&mut self) -> Result<Option<Outcome>> {
        while self.outcomes.is_empty() && !self.running.is_empty() {
            self.finish_oldest()?;
        }
        Ok(self.outcomes.pop_front())
    }

    fn collect_scout(&mut self) -> Result<Option<Vec<ScoutBlock>>> {
        while self.fields.is_empty() && !self.running.is_empty() {
            self.finish_oldest()?;
        }
        Ok(self.fields.pop_front())
    }
}
