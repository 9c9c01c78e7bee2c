//! The wgpu backend, for Vulkan, Metal and Direct3D 12.

mod adapter;
mod commands;

use std::time::Duration;

use hevc_me_shaders::Binding;
use wgpu::{BufferUsages as Usage, TextureUsages};

use self::adapter::Wgpu;
use self::commands::{Mapped, Queue, Run};
use super::driver::{Abilities, Direction, Driver, Handle, Pinned, own};
use super::gpu::Opening;
use super::recording::ARGUMENT_BYTES;
use super::{DeviceChoice, DeviceInfo, Error, KernelSource, Recording, Result};

pub(super) fn list_devices() -> Result<Vec<DeviceInfo>> {
    let _turn = adapter::take_turn();
    Ok(adapter::list()?.0)
}

pub(super) fn open(choice: DeviceChoice) -> Result<Opening> {
    let _turn = adapter::take_turn();
    let (devices, adapters) = adapter::list()?;
    let info = choice.among(&devices)?;
    let wgpu = Wgpu::open(&adapters[info.index])?;
    let limits = wgpu.device.limits();
    let abilities = Abilities {
        largest_buffer: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size) as usize & !3,
        row_alignment: wgpu::COPY_BYTES_PER_ROW_ALIGNMENT as usize,
        generation: 0,
        multiprocessors: 0,
        is_coherent: wgpu.is_coherent(),
        half_floats: wgpu.device.features().contains(wgpu::Features::SHADER_F16),
        workgroup_bytes: limits.max_compute_workgroup_storage_size,
    };
    Ok((info, abilities, Box::new(wgpu)))
}

impl Driver for Wgpu {
    fn buffer(&self, bytes: usize, layers: Option<[usize; 3]>) -> Result<Handle> {
        let Some([row_bytes, rows, layers]) = layers.map(|size| size.map(|side| side as u32)) else {
            return Ok(Box::new(self.plain_buffer(bytes, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST)?));
        };
        let limits = self.device.limits();
        if rows.max(row_bytes / 4) > limits.max_texture_dimension_2d || layers > limits.max_texture_array_layers {
            return Err(Error::OutOfMemory(format!(
                "{layers} layers of {row_bytes}x{rows} are over its texture limits"
            )));
        }
        let descriptor = wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width: row_bytes / 4, height: rows, depth_or_array_layers: layers },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: wgpu::TextureFormat::R32Uint,
            usage: TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_SRC | TextureUsages::COPY_DST,
            view_formats: &[],
            texture_binding_view_dimension: None,
        };
        Ok(Box::new(self.allocate(|device| device.create_texture(&descriptor))?))
    }

    fn pinned(&self, bytes: usize, direction: Direction) -> Result<Box<dyn Pinned>> {
        let usage = match direction {
            Direction::Up => Usage::MAP_WRITE | Usage::COPY_SRC,
            Direction::Down => Usage::MAP_READ | Usage::COPY_DST,
        };
        Ok(Box::new(Mapped { view: Default::default(), buffer: self.plain_buffer(bytes, usage)? }))
    }

    #[expect(unsafe_code)]
    fn kernel(&self, source: &KernelSource) -> Result<Handle> {
        let entries: &Vec<_> = &(0..).zip(source.bindings).map(layout_entry).collect();
        let bindings = self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries });
        let layout = self.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&bindings)],
            immediate_size: ARGUMENT_BYTES as u32,
        });
        let wgsl = if self.is_coherent() { source.wgsl.clone() } else { source.wgsl.replace("@coherent", "").into() };
        let module = wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(wgsl) };
        let checks = wgpu::ShaderRuntimeChecks { force_loop_bounding: source.bounded_loops, ..Default::default() };
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(&source.entry),
            layout: Some(&layout),
            // SAFETY: kernels are this project's own, and their loops end.
            module: &unsafe { self.device.create_shader_module_trusted(module, checks) },
            entry_point: Some(&source.entry),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        self.check().map(|()| Box::new(pipeline) as Handle)
    }

    fn lane(&self, _urgent: bool, _overlaps: bool) -> Result<Handle> {
        Ok(Box::new(Queue::new(self)?))
    }

    fn submit(&self, lane: &mut Handle, recording: &mut Recording) -> Result<Handle> {
        let queue: &mut Queue = lane.downcast_mut().expect("it was made on this device");
        Ok(Box::new(queue.start(self, recording)?))
    }

    fn is_done(&self, run: &Handle) -> Result<bool> {
        self.poll(wgpu::PollType::Poll).map(|()| own::<Run>(run).is_done())
    }

    fn wait(&self, run: &Handle, recording: &Recording) -> Result<Vec<Duration>> {
        own::<Run>(run).wait(self, recording)
    }

    fn close(self: Box<Self>) {
        let _turn = adapter::take_turn();
        drop(self);
    }
}

fn layout_entry((binding, &kind): (u32, &Binding)) -> wgpu::BindGroupLayoutEntry {
    let ty = match kind {
        Binding::Layers => wgpu::BindingType::Texture {
            sample_type: wgpu::TextureSampleType::Uint,
            view_dimension: wgpu::TextureViewDimension::D2Array,
            multisampled: false,
        },
        Binding::Read | Binding::ReadWrite => wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Storage { read_only: kind == Binding::Read },
            has_dynamic_offset: false,
            min_binding_size: None,
        },
    };
    wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::{Backend, Gpu};

    #[test]
    fn a_lost_device_gives_an_error_from_every_call() {
        let gpu = Gpu::open(Backend::Wgpu, DeviceChoice { index: 0, allow_software: true }).unwrap();
        let (mut lane, buffer) = (gpu.lane(false).unwrap(), gpu.buffer("a word", 4).unwrap());
        let mut round_trip = || {
            let mut recording = lane.record();
            recording.write_values(&buffer, 0, &[1_u8; 4]);
            recording.read(&buffer, 0..4);
            lane.submit(recording)
        };
        let submission = round_trip().unwrap();
        (gpu.driver() as &dyn std::any::Any).downcast_ref::<Wgpu>().unwrap().device.destroy();
        assert!(matches!(submission.wait(), Err(Error::Lost(_))));
        assert!(matches!(round_trip(), Err(Error::Lost(_))));
        assert!(matches!(gpu.buffer("another", 4), Err(Error::Lost(_))));
    }
}
