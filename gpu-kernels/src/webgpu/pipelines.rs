//! Compiles the WGSL kernels, each once, against the one layout that they share.

use std::collections::HashMap;

use hevc_me_shaders::{Float, Shader};

use super::adapter::Gpu;
use crate::Result;
use crate::plan::Kernel;
use crate::shape::Variant;
use crate::wire::Launch;

pub(super) struct Pipelines {
    pub bindings: wgpu::BindGroupLayout,
    layout: wgpu::PipelineLayout,
    compiled: HashMap<Shader, wgpu::ComputePipeline>,
}

fn shader(kernel: Kernel) -> Shader {
    let unpack = |variant| {
        let Variant::Wgsl { half_floats, unit_side } = variant else { unreachable!("the engine checks variants") };
        (if half_floats { Float::Half } else { Float::Single }, unit_side)
    };
    match kernel {
        Kernel::Search(shape, subsample) => {
            let (float, unit_side) = unpack(shape.variant);
            Shader::Search { float, unit_side, sad_threads: shape.sad_threads as u32, row_step: subsample as u32 }
        }
        Kernel::Refine => Shader::Refine,
        Kernel::Intra => Shader::Intra,
        Kernel::Bi => Shader::Bi,
        Kernel::Decide => Shader::Decide,
        Kernel::Halve => Shader::Halve,
        Kernel::Scout => Shader::Scout,
        Kernel::Ceiling(variant) => Shader::Ceiling(unpack(variant).0),
    }
}

impl Pipelines {
    pub fn new(device: &wgpu::Device) -> Self {
        let entry = |binding| {
            let ty = match binding {
                0 => wgpu::BindingType::Texture {
                    sample_type: wgpu::TextureSampleType::Uint,
                    view_dimension: wgpu::TextureViewDimension::D2Array,
                    multisampled: false,
                },
                _ => wgpu::BindingType::Buffer {
                    ty: wgpu::BufferBindingType::Storage { read_only: binding == 1 },
                    has_dynamic_offset: false,
                    min_binding_size: None,
                },
            };
            wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
        };
        let entries = &[0, 1, 2, 3, 4].map(entry);
        let bindings = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries });
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&bindings)],
            immediate_size: size_of::<Launch>() as u32,
        });
        Self { bindings, layout, compiled: HashMap::new() }
    }

    /// Compiles those of `kernels` that are new, all at once.
    pub fn compile(&mut self, gpu: &Gpu, kernels: impl IntoIterator<Item = Kernel>) -> Result<()> {
        let layout = &self.layout;
        std::thread::scope(|scope| {
            let mut threads = HashMap::new();
            for shader in kernels.into_iter().map(shader).filter(|shader| !self.compiled.contains_key(shader)) {
                threads.entry(shader).or_insert_with(|| scope.spawn(move || compile(&gpu.device, layout, shader)));
            }
            for (shader, thread) in threads {
                self.compiled.insert(shader, thread.join().map_err(|_| gpu.blame("its shader compiler crashed"))?);
            }
            gpu.check()
        })
    }

    /// A kernel that has been compiled.
    pub fn get(&self, kernel: Kernel) -> &wgpu::ComputePipeline {
        &self.compiled[&shader(kernel)]
    }
}

fn compile(device: &wgpu::Device, layout: &wgpu::PipelineLayout, shader: Shader) -> wgpu::ComputePipeline {
    let source = wgpu::ShaderSource::Wgsl(shader.wgsl().into());
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: Some(layout),
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: Some("main"),
        // The kernels write workgroup memory before they read it.
        compilation_options: wgpu::PipelineCompilationOptions {
            constants: &[],
            zero_initialize_workgroup_memory: false,
        },
        cache: None,
    })
}
