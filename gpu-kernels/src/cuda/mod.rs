//! The CUDA backend: finding a device, and running plans on three streams, so that transfers overlap kernels.

mod memory;

use cust::context::{Context, ContextFlags};
use cust::device::{Device, DeviceAttribute};
use cust::error::CudaError;
use cust::event::{Event, EventFlags, EventStatus};
use cust::memory::{DeviceBuffer, DevicePointer};
use cust::module::Module;
use cust::stream::{Stream, StreamFlags, StreamWaitEventFlags};
use cust::{CudaApiVersion, CudaFlags};
use hevc_me_dsp::View;

use self::memory::{BatchMemory, UploadRing};
use crate::engine::{Queue, SLOTS, Staging};
use crate::partition::Grid;
use crate::plan::{Kernel, Plan, StageTimes, Step};
use crate::shape::{Architecture, Tuning, Variant};
use crate::{Backend, DeviceInfo, Error, Options, Result, wire};

impl From<CudaError> for Error {
    fn from(error: CudaError) -> Self {
        let cause = format!("CUDA says {error}");
        if error == CudaError::OutOfMemory { Self::OutOfMemory(cause) } else { Self::Lost(cause) }
    }
}

pub(crate) fn list_devices() -> Result<Vec<DeviceInfo>> {
    let describe = |index: u32| {
        let version = CudaApiVersion::get()?;
        let (name, driver) =
            (Device::get_device(index)?.name()?, format!("CUDA {}.{}", version.major(), version.minor()));
        Ok(DeviceInfo { backend: Backend::Cuda, index: index as usize, name, driver, software: false, nvidia: true })
    };
    let listed = cust::init(CudaFlags::empty()).and_then(|()| (0..Device::num_devices()?).map(describe).collect());
    // Without a working driver, the error's own text cannot be looked up.
    listed.map_err(|error: CudaError| Error::Unavailable(format!("the CUDA driver did not start ({error:?})")))
}

pub(crate) fn open(options: &Options) -> Result<Box<dyn Queue>> {
    let info = options.choose(&list_devices()?)?.clone();
    let device = Device::get_device(info.index as u32)?;
    let context = Context::new(device)?;
    context.set_flags(ContextFlags::SCHED_BLOCKING_SYNC)?;
    let module = Module::from_fatbin(hevc_me_shaders::CUDA_FATBIN, &[]).map_err(|error| match error {
        CudaError::OutOfMemory => error.into(),
        _ => Error::Unavailable(format!("this build's CUDA kernels do not load on {} ({error:?})", info.name)),
    })?;
    let stream = || Stream::new(StreamFlags::DEFAULT, None);
    Ok(Box::new(CudaQueue {
        architecture: Architecture::Cuda(device.get_attribute(DeviceAttribute::ComputeCapabilityMajor)? as u32),
        info,
        uploads: stream()?,
        kernels: stream()?,
        downloads: stream()?,
        module,
        store: DeviceBuffer::zeroed(0)?,
        ring: UploadRing::default(),
        slots: (0..SLOTS).map(|_| Slot::new()).collect::<Result<_>>()?,
        _context: context,
    }))
}

struct Slot {
    memory: BatchMemory,
    /// Before, between and after the stages.
    marks: [Event; 3],
    downloaded: Event,
}

impl Slot {
    fn new() -> Result<Self> {
        let event = || Event::new(EventFlags::BLOCKING_SYNC);
        Ok(Self { memory: BatchMemory::new()?, marks: [event()?, event()?, event()?], downloaded: event()? })
    }
}

struct CudaQueue {
    info: DeviceInfo,
    architecture: Architecture,
    uploads: Stream,
    kernels: Stream,
    downloads: Stream,
    module: Module,
    store: DeviceBuffer<u8>,
    ring: UploadRing,
    slots: Vec<Slot>,
    /// Last, because everything above belongs to it.
    _context: Context,
}

/// Makes what `later` is given from now on wait for what `earlier` has been given so far.
fn order(earlier: &Stream, later: &Stream) -> Result<()> {
    let event = Event::new(EventFlags::DISABLE_TIMING)?;
    event.record(earlier)?;
    Ok(later.wait_event(event, StreamWaitEventFlags::DEFAULT)?)
}

impl CudaQueue {
    fn launch(&self, step: &Step, mut buffers: [DevicePointer<u8>; 5]) -> Result<()> {
        let (name, threads) = match step.kernel {
            Kernel::Search(shape, subsample) => {
                let Variant::Cuda { block_threads } = shape.variant else { unreachable!("the engine checks variants") };
                (format!("search_{}_{}", shape.sad_threads.count(), subsample.step()), block_threads)
            }
            Kernel::Refine => ("refine_squares".into(), 192),
            Kernel::Intra => ("rank_intra".into(), 192),
            Kernel::Bi => ("score_bi".into(), 128),
            Kernel::Decide => ("decide_tree".into(), 256),
            Kernel::Halve => ("halve".into(), 64),
            Kernel::Scout => ("scout_pass".into(), 32),
            Kernel::Ceiling(_) => ("ceiling".into(), 256),
        };
        let (function, mut launch) = (self.module.get_function(name)?, step.launch);
        let arguments = [(&raw mut launch).cast(), (&raw mut buffers).cast()];
        // SAFETY: every kernel takes these two structs, which the driver copies now. The plan sized the buffers for its
        // tasks, kernels clamp what they read of pictures, and no buffer is freed until the streams are idle.
        Ok(unsafe {
            self.kernels.launch(&function, (step.tasks, step.kernel.blocks_per_task()), threads, 0, &arguments)
        }?)
    }

    fn wait_until_idle(&self) -> Result<()> {
        Ok([&self.uploads, &self.kernels, &self.downloads].into_iter().try_for_each(Stream::synchronize)?)
    }
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        // A lost device has stopped using the buffers too.
        let _ = self.wait_until_idle();
    }
}

impl Queue for CudaQueue {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn architecture(&self) -> Architecture {
        self.architecture
    }

    fn variants(&self) -> Vec<Variant> {
        [256, 128].map(|block_threads| Variant::Cuda { block_threads }).into()
    }

    fn prepare(&mut self, _tuning: Tuning) -> Result<()> {
        // The module is machine code already.
        Ok(())
    }

    fn resize_store(&mut self, grid: Grid, layers: u32, kept: u32) -> Result<()> {
        self.wait_until_idle()?;
        let bytes = |layers| layers as usize * wire::row_bytes(grid.width) * grid.height;
        self.store = memory::grown(&self.store, bytes(layers), bytes(kept), &self.uploads)?;
        Ok(())
    }

    fn write_picture(&mut self, layer: u32, luma: View<u8>, staging: Staging) -> Result<()> {
        self.ring.upload(luma, &self.store, layer, staging, &self.uploads)
    }

    fn start(&mut self, slot: usize, plan: &Plan) -> Result<()> {
        self.slots[slot].memory.upload(plan, &self.uploads)?;
        order(&self.uploads, &self.kernels)?;
        let Slot { memory, marks, .. } = &self.slots[slot];
        marks[0].record(&self.kernels)?;
        for (steps, mark) in plan.stages.iter().zip(&marks[1..]) {
            steps.iter().try_for_each(|step| self.launch(step, memory.pointers(&self.store)))?;
            mark.record(&self.kernels)?;
        }
        order(&self.kernels, &self.downloads)?;
        self.slots[slot].memory.download(&self.downloads)?;
        Ok(self.slots[slot].downloaded.record(&self.downloads)?)
    }

    fn is_done(&mut self, slot: usize) -> Result<bool> {
        Ok(self.slots[slot].downloaded.query()? == EventStatus::Ready)
    }

    fn finish(&mut self, slot: usize, read: &mut dyn FnMut(&[u8], StageTimes)) -> Result<()> {
        let Slot { memory, marks, downloaded } = &self.slots[slot];
        downloaded.synchronize()?;
        read(memory.downloaded(), [marks[1].elapsed(&marks[0])?, marks[2].elapsed(&marks[1])?]);
        Ok(())
    }

    fn finish_uploads(&mut self) -> Result<()> {
        Ok(self.uploads.synchronize()?)
    }
}
