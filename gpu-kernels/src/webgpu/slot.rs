//! One batch in flight on a wgpu device: its buffers, its commands and its way back.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use wgpu::BufferUsages as Usage;

use super::adapter::Gpu;
use super::pipelines::Pipelines;
use crate::Result;
use crate::plan::{Plan, Sizes, StageTimes, Step};

/// A timestamp at the start and end of each stage.
const STAMPS: u32 = 4;
const STAMP_BYTES: usize = STAMPS as usize * size_of::<u64>();

/// The buffers grow to the largest batch seen.
pub(super) struct Slot {
    pub capacity: Sizes,
    /// The input, matches, scratch and hints.
    buffers: [wgpu::Buffer; 4],
    /// The timestamps, then the download.
    readback: wgpu::Buffer,
    /// If the adapter has timestamps: their queries, and the buffer that those resolve into.
    stamps: Option<(wgpu::QuerySet, wgpu::Buffer)>,
}

/// A batch that has been started.
pub(super) struct Flight {
    submission: Option<wgpu::SubmissionIndex>,
    mapped: Arc<OnceLock<std::result::Result<(), wgpu::BufferAsyncError>>>,
    bytes: u64,
    started: Instant,
    /// The differences in each stage.
    work: [u64; 2],
}

impl Flight {
    pub fn is_done(&self) -> bool {
        self.mapped.get().is_some()
    }
}

impl Slot {
    pub fn new(gpu: &Gpu, capacity: Sizes) -> Result<Self> {
        let storage = |bytes| gpu.buffer(bytes, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST);
        let [input, matches, scratch, hints] = capacity.each().map(storage);
        let readback = gpu.buffer(STAMP_BYTES + capacity.download(), Usage::MAP_READ | Usage::COPY_DST)?;
        let mut stamps = None;
        if gpu.device.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
            let queries = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: STAMPS };
            let resolved = gpu.buffer(STAMP_BYTES, Usage::QUERY_RESOLVE | Usage::COPY_SRC)?;
            stamps = Some((gpu.device.create_query_set(&queries), resolved));
        }
        Ok(Self { capacity, buffers: [input?, matches?, scratch?, hints?], readback, stamps })
    }

    /// Submits a plan. A watchdog sees whole submissions, so none holds more than `launch_work`.
    pub fn start(
        &self,
        gpu: &Gpu,
        pipelines: &Pipelines,
        pictures: &wgpu::TextureView,
        plan: &Plan,
        launch_work: u64,
    ) -> Flight {
        let started = Instant::now();
        gpu.queue.write_buffer(&self.buffers[0], 0, &plan.input);
        let bindings = self.bind(gpu, pipelines, pictures);
        let (mut encoder, mut encoded_work) = (gpu.encoder(), 0);
        for (stage, steps) in (0..).zip(&plan.stages) {
            for (index, step) in steps.iter().enumerate() {
                if encoded_work > 0 && encoded_work + step.work > launch_work {
                    gpu.queue.submit([std::mem::replace(&mut encoder, gpu.encoder()).finish()]);
                    encoded_work = 0;
                }
                let stamps = [(index == 0).then_some(2 * stage), (index + 1 == steps.len()).then_some(2 * stage + 1)];
                self.encode(&mut encoder, pipelines, &bindings, step, stamps);
                encoded_work += step.work;
            }
        }
        self.encode_download(&mut encoder, plan);
        let submission = gpu.queue.submit([encoder.finish()]);

        let (mapped, bytes) = (Arc::new(OnceLock::new()), (STAMP_BYTES + plan.sizes.download()) as u64);
        let on_mapped = mapped.clone();
        self.readback.map_async(wgpu::MapMode::Read, ..bytes, move |result| drop(on_mapped.set(result)));
        let work = plan.stages.each_ref().map(|steps| steps.iter().map(|step| step.work.max(1)).sum());
        Flight { submission, mapped, bytes, started, work }
    }

    fn bind(&self, gpu: &Gpu, pipelines: &Pipelines, pictures: &wgpu::TextureView) -> wgpu::BindGroup {
        let buffers = self.buffers.iter().map(wgpu::Buffer::as_entire_binding);
        let resources = [wgpu::BindingResource::TextureView(pictures)].into_iter().chain(buffers);
        let entries: Vec<_> =
            (0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
        gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipelines.bindings,
            entries: &entries,
        })
    }

    fn encode(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        pipelines: &Pipelines,
        bindings: &wgpu::BindGroup,
        step: &Step,
        [before, after]: [Option<u32>; 2],
    ) {
        let stamps = self.stamps.as_ref().filter(|_| before.or(after).is_some());
        let timestamp_writes = stamps.map(|(query_set, _)| wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: before,
            end_of_pass_write_index: after,
        });
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        pass.set_pipeline(pipelines.get(step.kernel));
        pass.set_bind_group(0, bindings, &[]);
        pass.set_immediates(0, bytemuck::bytes_of(&step.launch));
        pass.dispatch_workgroups(step.tasks, step.kernel.blocks_per_task(), 1);
    }

    fn encode_download(&self, encoder: &mut wgpu::CommandEncoder, plan: &Plan) {
        if let Some((queries, resolved)) = &self.stamps {
            // Resolving a query that was never written can wait for ever.
            for (stage, _) in (0..).zip(&plan.stages).filter(|(_, steps)| !steps.is_empty()) {
                encoder.resolve_query_set(queries, 2 * stage..2 * stage + 2, resolved, 0);
                encoder.copy_buffer_to_buffer(resolved, 0, &self.readback, u64::from(16 * stage), 16);
            }
        }
        let [matches, hints, start] = [plan.sizes.matches, plan.sizes.hints, STAMP_BYTES].map(|bytes| bytes as u64);
        encoder.copy_buffer_to_buffer(&self.buffers[1], 0, &self.readback, start, matches);
        encoder.copy_buffer_to_buffer(&self.buffers[3], 0, &self.readback, start + matches, hints);
    }

    /// Sleeps until a batch is done, and shows `read` its download. The batch before it was seen done at `idle_since`.
    pub fn finish(
        &self,
        gpu: &Gpu,
        flight: Flight,
        idle_since: Instant,
        read: &mut dyn FnMut(&[u8], StageTimes),
    ) -> Result<()> {
        gpu.poll(wgpu::PollType::Wait { submission_index: flight.submission, timeout: None })?;
        let mapped = flight.mapped.get().ok_or_else(|| gpu.blame("its results never came"))?;
        mapped.as_ref().map_err(|error| gpu.blame(error))?;
        let view = self.readback.get_mapped_range(..flight.bytes).map_err(|error| gpu.blame(error))?;
        let (stamps, download) = view.split_at(STAMP_BYTES);
        let stamps: [[u64; 2]; 2] = bytemuck::pod_read_unaligned(stamps);
        let waited = flight.started.max(idle_since).elapsed();
        let time = |stage: usize| match (flight.work[stage], stamps[stage]) {
            (0, _) => Duration::ZERO,
            (_, [start, end]) if self.stamps.is_some() => Duration::from_nanos(
                (end.saturating_sub(start) as f64 * f64::from(gpu.queue.get_timestamp_period())) as u64,
            ),
            (work, _) => waited.mul_f64(work as f64 / flight.work.iter().sum::<u64>() as f64),
        };
        read(download, [time(0), time(1)]);
        drop(view);
        self.readback.unmap();
        gpu.check()
    }
}
