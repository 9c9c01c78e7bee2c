//! Keeps launches of the coder's kernel running, and learns from each how far its pictures have come.

use std::sync::Arc;
use std::time::Instant;

use hevc_me_jobs::lock;

use super::Kept;
use super::admission::{Buffers, Lease};
use super::layout::Layout;
use super::output::Piece;
use super::wire::{Launch, RowCounters, THREADS};
use crate::runtime::{Kernel, Lane, Recording, Submission};
use crate::{Backend, Error, Gpu, Result};

/// On CUDA a launch ends with a few slow CTUs, and the next ones fill the device meanwhile.
pub(super) const MOST_LANES: usize = 3;
/// A launch then lasts a few milliseconds, which is how long a picture waits to be on a list.
const WORKGROUPS_PER_MULTIPROCESSOR: usize = 16;
/// How often a workgroup looks for a CTU before it gives up. WGSL cannot pause between looks, so it takes more.
const CUDA_LOOKS: u32 = 4;
const WGPU_LOOKS: u32 = 16;
/// On wgpu, how many CTUs one batch may code for each row. The search gets its turn after each batch.
const CTUS_PER_ROW: u32 = 4;
/// A device that finishes no CTU in so many batches never will.
const MOST_FRUITLESS_BATCHES: u32 = 10_000;

/// A picture that a launch may work on. Its memory must not go to another while any such launch runs.
pub(super) type Listed = (Kept, Arc<Lease>);

struct Batch {
    submission: Submission,
    pictures: Vec<Listed>,
    /// What it reads after the counters.
    pieces: Vec<(Arc<Lease>, Piece)>,
}

pub(super) struct Launches {
    layout: Layout,
    buffers: Buffers,
    coder: Kernel,
    /// It gives the coder's workgroups their CTUs, on a device where they cannot find their own.
    claimer: Option<Kernel>,
    /// In each launch. wgpu does not say how large a device is, so there it depends on the work.
    workgroups: Option<usize>,
    lanes: Vec<(Lane, Option<Batch>)>,
    last_end: Instant,
    fruitless_batches: u32,
}

impl Launches {
    pub fn new(gpu: &Gpu, layout: Layout, buffers: Buffers, coder: Kernel, claimer: Option<Kernel>) -> Result<Self> {
        let is_cuda = gpu.info().backend == Backend::Cuda;
        let workgroups = is_cuda.then(|| WORKGROUPS_PER_MULTIPROCESSOR * gpu.abilities().multiprocessors);
        let lanes = (0..if is_cuda { MOST_LANES } else { 1 }).map(|_| Ok((gpu.serial_lane(false)?, None)));
        let (lanes, last_end) = (lanes.collect::<Result<_>>()?, Instant::now());
        Ok(Self { layout, buffers, coder, claimer, workgroups, lanes, last_end, fruitless_batches: 0 })
    }

    /// Starts a batch, if a lane is free and there are pictures. The most urgent of those come first.
    pub fn start(&mut self, pictures: impl FnOnce() -> Vec<Listed>) -> Result<()> {
        let Some(lane) = self.lanes.iter().position(|(_, batch)| batch.is_none()) else { return Ok(()) };
        let pictures = pictures();
        if pictures.is_empty() {
            return Ok(());
        }
        let (mut recording, list) = (self.lanes[lane].0.record(), self.layout.list_of(lane));
        let (mut words, mut pieces) =
            (Vec::from_iter(pictures.iter().map(|(_, lease)| lease.bench as u32)), Vec::new());
        for (_, lease) in &pictures {
            let output = lock(&lease.output);
            words.extend(output.allowances());
            pieces.extend(output.pressing().into_iter().map(|piece| (Arc::clone(lease), piece)));
        }
        recording.write_values(&self.buffers.memory, 4 * list as usize, &words);
        recording.mark();
        self.dispatch(&mut recording, Launch { list, listed: pictures.len() as u32, ..self.layout.launch() });
        recording.mark();
        recording.read(&self.buffers.progress, 0..self.buffers.progress.bytes());
        for (_, Piece { words, .. }) in &pieces {
            recording.read(&self.buffers.memory, 4 * words.start..4 * words.end);
        }
        let (lane, batch) = &mut self.lanes[lane];
        *batch = Some(Batch { submission: lane.submit(recording)?, pictures, pieces });
        Ok(())
    }

    fn dispatch(&self, recording: &mut Recording, launch: Launch) {
        let (buffers, rows) = (self.buffers.bound(), self.layout.rows() as u32);
        let Some(claimer) = &self.claimer else {
            let (groups, looks) = match self.workgroups {
                Some(workgroups) => ([workgroups as u32, 1], CUDA_LOOKS),
                None => ([rows * CTUS_PER_ROW, launch.listed], WGPU_LOOKS),
            };
            return recording.dispatch(&self.coder, groups, &Launch { looks, ..launch }, &buffers);
        };
        for _ in 0..CTUS_PER_ROW {
            recording.dispatch(claimer, [(rows * launch.listed).div_ceil(THREADS), 1], &launch, &buffers);
            recording.dispatch(&self.coder, [rows, launch.listed], &launch, &buffers);
        }
    }

    /// Notes the progress that the batches which have ended have seen.
    pub fn retire(&mut self) -> Result<()> {
        for lane in 0..self.lanes.len() {
            let batch = &mut self.lanes[lane].1;
            if batch.as_ref().map_or(Ok(false), |batch| batch.submission.is_done())? {
                let ended = batch.take().expect("it was just looked at");
                self.credit(ended)?;
            }
        }
        if self.fruitless_batches > MOST_FRUITLESS_BATCHES {
            return Err(Error::Wrong("no progress with its pictures".into()));
        }
        Ok(())
    }

    fn credit(&mut self, Batch { submission, pictures, pieces }: Batch) -> Result<()> {
        let finished = submission.wait()?;
        for (read, (lease, piece)) in (1..).zip(pieces) {
            lock(&lease.output).absorb(&piece, bytemuck::cast_slice(finished.read(read)));
        }
        // Launches overlap, and that time is counted once.
        let since_last = std::mem::replace(&mut self.last_end, Instant::now()).elapsed();
        let time = finished.time(0).unwrap_or_default().min(since_last) / pictures.len() as u32;
        let counters: &[u32] = bytemuck::cast_slice(finished.read(0));
        self.fruitless_batches += 1;
        for (kept, lease) in pictures {
            let progress = &mut *kept.progress();
            let first = self.layout.counters_of(progress.slot.expect("it is on the device")) as usize;
            let rows: &[RowCounters] = bytemuck::cast_slice(&counters[first..][..2 * self.layout.rows()]);
            lock(&lease.output).record(rows.iter().map(|row| row.written()))?;
            let ctus = rows.iter().map(|row| self.layout.grid.columns().min(row.ctus())).sum();
            if ctus > progress.ctus {
                (progress.ctus, self.fruitless_batches) = (ctus, 0);
            }
            progress.device_time += time;
        }
        Ok(())
    }
}
