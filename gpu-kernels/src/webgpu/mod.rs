//! The wgpu backend, for Vulkan, Metal and Direct3D 12.

mod adapter;
mod pipelines;
mod slot;
mod store;

use std::sync::MutexGuard;
use std::time::Instant;

use hevc_me_dsp::View;

use self::adapter::Gpu;
use self::pipelines::Pipelines;
use self::slot::{Flight, Slot};
use self::store::Store;
use crate::engine::{Queue, SLOTS, Staging};
use crate::partition::Grid;
use crate::plan::{Kernel, Plan, Sizes, StageTimes};
use crate::shape::{Architecture, Tuning, Variant};
use crate::{DeviceInfo, Options, Result, Subsample};

pub(crate) fn list_devices() -> Result<Vec<DeviceInfo>> {
    let _turn = adapter::take_turn();
    Ok(adapter::list()?.0)
}

pub(crate) fn open(options: &Options) -> Result<Box<dyn Queue>> {
    Ok(Box::new(WgpuQueue::open(options)?))
}

struct WgpuQueue {
    info: DeviceInfo,
    gpu: Gpu,
    pipelines: Pipelines,
    store: Store,
    slots: [Option<Slot>; SLOTS],
    flights: [Option<Flight>; SLOTS],
    /// When a batch was last seen done, to time those of an adapter without timestamps.
    idle_since: Instant,
    /// Last, so that it is held while everything above is dropped.
    closing_turn: Option<MutexGuard<'static, ()>>,
}

impl Drop for WgpuQueue {
    fn drop(&mut self) {
        self.closing_turn = Some(adapter::take_turn());
    }
}

impl WgpuQueue {
    fn open(options: &Options) -> Result<Self> {
        let _turn = adapter::take_turn();
        let (devices, adapters) = adapter::list()?;
        let info = options.choose(&devices)?.clone();
        let gpu = Gpu::open(&adapters[info.index])?;
        let (pipelines, store) = (Pipelines::new(&gpu.device), Store::new(&gpu)?);
        let (slots, flights) = Default::default();
        Ok(Self { info, gpu, pipelines, store, slots, flights, idle_since: Instant::now(), closing_turn: None })
    }
}

impl Queue for WgpuQueue {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn architecture(&self) -> Architecture {
        match self.info {
            DeviceInfo { software: true, .. } => Architecture::Software,
            DeviceInfo { nvidia: true, .. } => Architecture::Nvidia,
            _ => Architecture::Unknown,
        }
    }

    fn variants(&self) -> Vec<Variant> {
        let has_half_floats = self.gpu.device.features().contains(wgpu::Features::SHADER_F16);
        let has_room = self.gpu.device.limits().max_compute_workgroup_storage_size >= 48 << 10;
        let all = [(false, 32), (true, 32), (false, 64), (true, 64)].into_iter();
        all.filter(|&(half_floats, unit_side)| (has_half_floats || !half_floats) && (has_room || unit_side == 32))
            .map(|(half_floats, unit_side)| Variant::Wgsl { half_floats, unit_side })
            .collect()
    }

    fn prepare(&mut self, tuning: Tuning) -> Result<()> {
        // A software device would compile on the encoder's cores, perhaps for nothing.
        if self.info.software {
            return Ok(());
        }
        let search = Kernel::Search(tuning.large, Subsample::One);
        self.pipelines.compile(&self.gpu, Kernel::REFINEMENT.into_iter().chain([search, Kernel::Halve, Kernel::Scout]))
    }

    fn resize_store(&mut self, grid: Grid, layers: u32, kept: u32) -> Result<()> {
        self.store.resize(&self.gpu, grid, layers, kept)
    }

    fn write_picture(&mut self, layer: u32, luma: View<u8>, staging: Staging) -> Result<()> {
        // Polling hands used staging buffers back to the ring.
        self.gpu.poll(wgpu::PollType::Poll)?;
        self.store.write(&self.gpu, layer, luma, staging)
    }

    fn start(&mut self, index: usize, plan: &Plan) -> Result<()> {
        self.pipelines.compile(&self.gpu, plan.stages.iter().flatten().map(|step| step.kernel))?;
        let capacity = self.slots[index].as_ref().map_or(Sizes::default(), |slot| slot.capacity);
        if let Some(capacity) = capacity.grown_for(plan.sizes) {
            self.slots[index] = Some(Slot::new(&self.gpu, capacity)?);
        }
        let (slot, launch_work) =
            (self.slots[index].as_ref().expect("it has grown"), self.architecture().launch_work());
        self.flights[index] = Some(slot.start(&self.gpu, &self.pipelines, &self.store.view(), plan, launch_work));
        self.gpu.check()
    }

    fn is_done(&mut self, index: usize) -> Result<bool> {
        self.gpu.poll(wgpu::PollType::Poll)?;
        Ok(self.flights[index].as_ref().is_none_or(Flight::is_done))
    }

    fn finish(&mut self, index: usize, read: &mut dyn FnMut(&[u8], StageTimes)) -> Result<()> {
        let (slot, flight) = self.slots[index].as_ref().zip(self.flights[index].take()).expect("it was started");
        let result = slot.finish(&self.gpu, flight, self.idle_since, read);
        self.idle_since = Instant::now();
        result
    }

    fn finish_uploads(&mut self) -> Result<()> {
        self.gpu.poll(wgpu::PollType::wait_indefinitely())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Engine;
    use crate::{BlockSearch, Device, Error, PictureId, Window};

    fn open() -> (Engine, wgpu::Device) {
        let options = Options { allow_software: true, ..Options::default() };
        let queue = WgpuQueue::open(&options).unwrap();
        let device = queue.gpu.device.clone();
        (Engine::new(Box::new(queue), &options), device)
    }

    #[test]
    fn a_lost_device_gives_an_error_from_every_call() {
        let (mut engine, device) = open();
        let (picture, luma) = (PictureId(0), View::new(&[0; 64], 8, 8, 8));
        let (references, window) = (Vec::new(), Window::around(1));
        let job = [BlockSearch { picture, references, window, lambda_q8: 0, subsample: Subsample::One, refine: false }];
        engine.upload(picture, luma).unwrap();
        engine.submit(&job).unwrap();
        device.destroy();
        assert!(matches!(engine.collect(), Err(Error::Lost(_))));
        assert!(matches!(engine.submit(&job), Err(Error::Lost(_))));
        assert!(matches!(engine.upload(picture, luma), Err(Error::Lost(_))));
    }

    #[test]
    fn work_over_the_limits_is_out_of_memory() {
        let (mut engine, _) = open();
        assert!(matches!(engine.queue.resize_store(Grid::new(8, 1 << 20), 1, 0), Err(Error::OutOfMemory(_))));
        let plan = Plan { sizes: Sizes { matches: 1 << 50, ..Sizes::default() }, ..Plan::default() };
        assert!(matches!(engine.queue.start(0, &plan), Err(Error::OutOfMemory(_))));
    }
}
