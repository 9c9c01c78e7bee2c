//! The pictures on a wgpu device: the layers of one texture, written through a ring of mapped buffers.

use hevc_me_dsp::View;
use wgpu::util::StagingBelt;

use super::adapter::Gpu;
use crate::engine::Staging;
use crate::partition::Grid;
use crate::{Error, Result, wire};

/// The ring grows by buffers of this size, or of one picture if that is more.
const RING_CHUNK: u64 = 1 << 20;

pub(super) struct Store {
    texture: wgpu::Texture,
    ring: StagingBelt,
}

impl Store {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { texture: texture(gpu, Grid::new(8, 8), 1)?, ring: StagingBelt::new(gpu.device.clone(), RING_CHUNK) })
    }

    pub fn view(&self) -> wgpu::TextureView {
        let dimension = Some(wgpu::TextureViewDimension::D2Array);
        self.texture.create_view(&wgpu::TextureViewDescriptor { dimension, ..Default::default() })
    }

    pub fn resize(&mut self, gpu: &Gpu, grid: Grid, layers: u32, kept: u32) -> Result<()> {
        let old = std::mem::replace(&mut self.texture, texture(gpu, grid, layers)?);
        if kept > 0 {
            let mut encoder = gpu.encoder();
            encoder.copy_texture_to_texture(old.as_image_copy(), self.texture.as_image_copy(), extent(grid, kept));
            gpu.queue.submit([encoder.finish()]);
        }
        gpu.check()
    }

    pub fn write(&mut self, gpu: &Gpu, layer: u32, luma: View<u8>, staging: Staging) -> Result<()> {
        let stride = wire::row_bytes(luma.width()).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT as usize);
        let (bytes, size) = (stride * luma.height(), extent(Grid::new(luma.width(), luma.height()), 1));
        let layout =
            |offset| wgpu::TexelCopyBufferLayout { offset, bytes_per_row: Some(stride as u32), rows_per_image: None };
        let origin = wgpu::Origin3d { x: 0, y: 0, z: layer };
        let target = wgpu::TexelCopyTextureInfo { origin, ..self.texture.as_image_copy() };
        let mut encoder = gpu.encoder();
        if staging == Staging::Pageable {
            let mut host = vec![0; bytes];
            wire::store_picture(luma, stride, |at, piece| host[at..][..piece.len()].copy_from_slice(piece));
            gpu.queue.write_texture(target, &host, layout(0), size);
        } else {
            let [length, alignment] = [bytes as u64, 512].map(|n| wgpu::BufferSize::new(n).expect("it is not zero"));
            let slice = self.ring.allocate(length, alignment);
            let mut host = slice.get_mapped_range_mut().map_err(|error| gpu.blame(error))?;
            wire::store_picture(luma, stride, |at, piece| host.slice(at..at + piece.len()).copy_from_slice(piece));
            let source = wgpu::TexelCopyBufferInfo { buffer: slice.buffer(), layout: layout(slice.offset()) };
            encoder.copy_buffer_to_texture(source, target, size);
        }
        self.ring.finish();
        gpu.queue.submit([encoder.finish()]);
        self.ring.recall();
        gpu.check()
    }
}

fn extent(grid: Grid, layers: u32) -> wgpu::Extent3d {
    let width = wire::row_bytes(grid.width) as u32 / 4;
    wgpu::Extent3d { width, height: grid.height as u32, depth_or_array_layers: layers }
}

fn texture(gpu: &Gpu, grid: Grid, layers: u32) -> Result<wgpu::Texture> {
    let (size, limits) = (extent(grid, layers), gpu.device.limits());
    if size.width.max(size.height) > limits.max_texture_dimension_2d || layers > limits.max_texture_array_layers {
        let Grid { width, height } = grid;
        return Err(Error::OutOfMemory(format!("{layers} pictures of {width}x{height} are over its texture limits")));
    }
    let texture = gpu.device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size,
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::R32Uint,
        usage: wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_SRC | wgpu::TextureUsages::COPY_DST,
        view_formats: &[],
        texture_binding_view_dimension: None,
    });
    gpu.check().map(|()| texture)
}
