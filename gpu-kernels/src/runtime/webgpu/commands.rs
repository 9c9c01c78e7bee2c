//! Turns a recording into wgpu's commands, and brings its results back.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use hevc_me_shaders::Binding;
use wgpu::{BindingResource, BufferUsages as Usage, CommandEncoder, Texture};

use super::adapter::Wgpu;
use crate::runtime::driver::{Direction, Pinned, own};
use crate::runtime::gpu::Held;
use crate::runtime::recording::{Chunk, Dispatch, MAX_MARKS, Piece};
use crate::runtime::{Error, Recording, Result, Staging};

/// A stage has a timestamp at its start and one at its end.
const STAGE_STAMP_BYTES: usize = size_of::<[u64; 2]>();

/// One that goes up is mapped whenever it is idle. One that comes down is mapped from its run's end until it is recycled.
pub(super) struct Mapped {
    pub view: OnceLock<wgpu::BufferView>,
    pub buffer: wgpu::Buffer,
}

impl Pinned for Mapped {
    fn staging(&mut self, range: Range<usize>) -> Result<Staging<'_>> {
        let view = self.buffer.get_mapped_range_mut(range.start as u64..range.end as u64);
        let mut view = view.map_err(|error| Error::Lost(error.to_string()))?;
        Ok(Staging(Box::new(move |at, bytes| view.slice(at..at + bytes.len()).copy_from_slice(bytes))))
    }

    fn bytes(&self) -> &[u8] {
        self.view.get().expect("its run has been waited for")
    }

    fn recycle(&mut self) {
        if self.view.take().map(drop).is_some() {
            self.buffer.unmap();
        }
    }
}

fn mapped(chunk: &Chunk) -> &Mapped {
    (&*chunk.memory as &dyn Any).downcast_ref().expect("it was mapped by this device")
}

/// A piece's buffer, offset and size, in whole words.
fn locate<'a>(recording: &'a Recording, (chunk, range): &Piece) -> (&'a wgpu::Buffer, u64, u64) {
    (&mapped(&recording.chunks[*chunk]).buffer, range.start as u64, range.len().next_multiple_of(4) as u64)
}

/// A layout, some buffers, and their bind group.
type Bound = (&'static [Binding], Vec<Weak<Held>>, wgpu::BindGroup);

/// What a lane keeps from one recording to the next.
pub(super) struct Queue {
    /// Each stays until one of its buffers is gone.
    bind_groups: Vec<Bound>,
    /// If the adapter has timestamps: their queries, and the buffer that those resolve into.
    stamps: Option<(wgpu::QuerySet, wgpu::Buffer)>,
}

impl Queue {
    pub fn new(wgpu: &Wgpu) -> Result<Self> {
        let mut stamps = None;
        if wgpu.device.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
            let queries =
                wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 * MAX_MARKS as u32 };
            let resolved = wgpu.plain_buffer(STAGE_STAMP_BYTES, Usage::QUERY_RESOLVE | Usage::COPY_SRC)?;
            stamps = Some((wgpu.device.create_query_set(&queries), resolved));
        }
        Ok(Self { bind_groups: Vec::new(), stamps })
    }

    pub fn start(&mut self, wgpu: &Wgpu, recording: &mut Recording) -> Result<Run> {
        self.bind_groups.retain(|(_, buffers, _)| buffers.iter().all(|buffer| buffer.strong_count() > 0));
        // Even without marks, the mapping of this piece tells when the kernels are done.
        let stamp_bytes = recording.stages.len() * STAGE_STAMP_BYTES;
        let stamps = recording.computes().then(|| recording.reserve(stamp_bytes, Direction::Down)).transpose()?;
        let mut encoder = wgpu.encoder();
        encode_writes(wgpu, &mut encoder, recording);
        self.encode_dispatches(wgpu, &mut encoder, recording);
        if let Some(stamps) = &stamps {
            self.encode_stamps(&mut encoder, recording, stamps);
        }
        for (buffer, offset, piece) in &recording.reads {
            let (host, start, bytes) = locate(recording, piece);
            encoder.copy_buffer_to_buffer(own(&buffer.memory.value), *offset as u64, host, start, bytes);
        }
        let submission = wgpu.queue.submit([encoder.finish()]);
        let mappings = recording.chunks.iter().map(map).collect();
        wgpu.check().map(|()| Run { submission, mappings, stamps: stamps.filter(|_| self.stamps.is_some()) })
    }

    fn encode_dispatches(&mut self, wgpu: &Wgpu, encoder: &mut CommandEncoder, recording: &Recording) {
        for (stage, dispatches) in recording.stages.iter().enumerate() {
            for (index, dispatch) in dispatches.iter().enumerate() {
                if dispatch.follows_split {
                    wgpu.queue.submit([std::mem::replace(encoder, wgpu.encoder()).finish()]);
                }
                let bind_group = self.bind_group(wgpu, dispatch);
                let (is_first, is_last) = (index == 0, index + 1 == dispatches.len());
                let stamps =
                    self.stamps.as_ref().filter(|_| timed(recording).contains(&stage) && (is_first || is_last));
                let timestamp_writes = stamps.map(|(query_set, _)| wgpu::ComputePassTimestampWrites {
                    query_set,
                    beginning_of_pass_write_index: is_first.then_some(2 * stage as u32),
                    end_of_pass_write_index: is_last.then_some(2 * stage as u32 + 1),
                });
                let mut pass =
                    encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
                pass.set_pipeline(own(&dispatch.kernel.compiled.value));
                pass.set_bind_group(0, &bind_group, &[]);
                pass.set_immediates(0, &dispatch.arguments);
                pass.dispatch_workgroups(dispatch.groups[0], dispatch.groups[1], 1);
            }
        }
    }

    fn bind_group(&mut self, wgpu: &Wgpu, Dispatch { kernel, buffers, .. }: &Dispatch) -> wgpu::BindGroup {
        let memories = || buffers.iter().map(|buffer| &buffer.memory);
        let is_same = |bound: &[Weak<Held>]| bound.iter().map(Weak::as_ptr).eq(memories().map(Arc::as_ptr));
        if let Some((.., made)) = self.bind_groups.iter().find(|made| made.0 == kernel.bindings && is_same(&made.1)) {
            return made.clone();
        }
        let layers =
            wgpu::TextureViewDescriptor { dimension: Some(wgpu::TextureViewDimension::D2Array), ..Default::default() };
        let views: Vec<_> =
            memories().map(|memory| Some(memory.value.downcast_ref::<Texture>()?.create_view(&layers))).collect();
        let entry = |index: usize| {
            let whole = || own::<wgpu::Buffer>(&buffers[index].memory.value).as_entire_binding();
            let resource = views[index].as_ref().map_or_else(whole, BindingResource::TextureView);
            wgpu::BindGroupEntry { binding: index as u32, resource }
        };
        let entries: &Vec<_> = &(0..buffers.len()).map(entry).collect();
        let layout = &own::<wgpu::ComputePipeline>(&kernel.compiled.value).get_bind_group_layout(0);
        let made = wgpu.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries });
        self.bind_groups.push((kernel.bindings, memories().map(Arc::downgrade).collect(), made.clone()));
        made
    }

    fn encode_stamps(&self, encoder: &mut CommandEncoder, recording: &Recording, piece: &Piece) {
        let ((host, start, bytes), each) = (locate(recording, piece), STAGE_STAMP_BYTES as u64);
        encoder.clear_buffer(host, start, Some(bytes));
        let Some((queries, resolved)) = &self.stamps else { return };
        // Resolving a query that was never written can wait for ever.
        for stage in timed(recording).filter(|&stage| !recording.stages[stage].is_empty()) {
            encoder.resolve_query_set(queries, 2 * stage as u32..2 * stage as u32 + 2, resolved, 0);
            encoder.copy_buffer_to_buffer(resolved, 0, host, start + each * stage as u64, each);
        }
    }
}

/// The stages that lie between two marks.
fn timed(recording: &Recording) -> Range<usize> {
    1..recording.stages.len() - 1
}

fn encode_writes(wgpu: &Wgpu, encoder: &mut CommandEncoder, recording: &Recording) {
    let going_up = recording.chunks.iter().filter(|chunk| chunk.direction == Direction::Up);
    going_up.for_each(|chunk| mapped(chunk).buffer.unmap());
    for (buffer, offset, piece) in &recording.writes {
        let (host, start, bytes) = locate(recording, piece);
        if let Some(texture) = buffer.memory.value.downcast_ref() {
            let (target, layout, size) = layer(texture, *offset, bytes as usize, start);
            encoder.copy_buffer_to_texture(wgpu::TexelCopyBufferInfo { buffer: host, layout }, target, size);
        } else {
            encoder.copy_buffer_to_buffer(host, start, own(&buffer.memory.value), *offset as u64, bytes);
        }
    }
    for (buffer, offset, host) in &recording.pageable_writes {
        let (target, layout, size) = layer(own(&buffer.memory.value), *offset, host.len(), 0);
        wgpu.queue.write_texture(target, host, layout, size);
    }
    for buffers in &recording.copies {
        let [from, to] = buffers.each_ref().map(|buffer| own::<Texture>(&buffer.memory.value));
        encoder.copy_texture_to_texture(from.as_image_copy(), to.as_image_copy(), from.size());
    }
}

type Layer<'a> = (wgpu::TexelCopyTextureInfo<'a>, wgpu::TexelCopyBufferLayout, wgpu::Extent3d);

/// How to copy the layer that is `bytes` long and lies `at` bytes into a texture, from `offset` in host memory.
fn layer(texture: &Texture, at: usize, bytes: usize, offset: u64) -> Layer<'_> {
    let target = wgpu::TexelCopyTextureInfo {
        origin: wgpu::Origin3d { x: 0, y: 0, z: (at / bytes) as u32 },
        ..texture.as_image_copy()
    };
    let layout = wgpu::TexelCopyBufferLayout {
        offset,
        bytes_per_row: Some(bytes as u32 / texture.height()),
        rows_per_image: None,
    };
    (target, layout, wgpu::Extent3d { depth_or_array_layers: 1, ..texture.size() })
}

/// It is set once the device is done with a chunk.
type Mapping = Arc<OnceLock<std::result::Result<(), wgpu::BufferAsyncError>>>;

fn map(chunk: &Chunk) -> Mapping {
    let (buffer, mapping) = (&mapped(chunk).buffer, Mapping::default());
    let (mode, bytes) = match chunk.direction {
        Direction::Up => (wgpu::MapMode::Write, buffer.size()),
        Direction::Down => (wgpu::MapMode::Read, chunk.used as u64),
    };
    let signal = mapping.clone();
    buffer.map_async(mode, ..bytes, move |result| drop(signal.set(result)));
    mapping
}

/// A recording that has been started.
pub(super) struct Run {
    submission: Option<wgpu::SubmissionIndex>,
    /// One for each chunk.
    mappings: Vec<Mapping>,
    stamps: Option<Piece>,
}

impl Run {
    pub fn is_done(&self) -> bool {
        self.mappings.iter().all(|mapping| mapping.get().is_some())
    }

    pub fn wait(&self, wgpu: &Wgpu, recording: &Recording) -> Result<Vec<Duration>> {
        wgpu.poll(wgpu::PollType::Wait { submission_index: self.submission.clone(), timeout: None })?;
        for (mapping, chunk) in self.mappings.iter().zip(&recording.chunks) {
            // Another thread's poll may have taken the callback, and not have run it yet.
            mapping.wait().as_ref().map_err(|error| wgpu.blame(error))?;
            let Mapped { view, buffer } = mapped(chunk);
            if chunk.direction == Direction::Down && view.get().is_none() {
                drop(view.set(buffer.get_mapped_range(..chunk.used as u64).map_err(|error| wgpu.blame(error))?));
            }
        }
        let Some((chunk, range)) = &self.stamps else { return Ok(Vec::new()) };
        let stamps: Vec<[u64; 2]> =
            bytemuck::pod_collect_to_vec(&recording.chunks[*chunk].memory.bytes()[range.clone()]);
        let period = f64::from(wgpu.queue.get_timestamp_period());
        let time = |[start, end]: [u64; 2]| Duration::from_nanos((end.saturating_sub(start) as f64 * period) as u64);
        Ok(timed(recording).map(|stage| time(stamps[stage])).collect())
    }
}
