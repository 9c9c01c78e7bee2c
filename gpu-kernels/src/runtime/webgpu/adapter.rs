//! Finds wgpu adapters that can run the kernels, opens one, and keeps what it later reports as wrong.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use wgpu::{Adapter, AdapterInfo, DeviceType, Features};

use crate::runtime::recording::ARGUMENT_BYTES;
use crate::runtime::{Backend, DeviceInfo, Error, Result};

const NVIDIA: u32 = 0x10de;

/// There is one for the whole process, and it is never dropped: NVIDIA's driver races when instances come and go on
/// several threads (wgpu's issues 5930 and 8365).
static INSTANCE: LazyLock<wgpu::Instance> = LazyLock::new(|| {
    let descriptor = wgpu::InstanceDescriptor {
        backends: wgpu::Backends::PRIMARY,
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    wgpu::Instance::new(descriptor.with_env())
});

/// Held while adapters are listed and while a device opens or closes, so that the driver does one at a time.
pub(super) fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each usable adapter, the fastest kind first.
pub(super) fn list() -> Result<(Vec<DeviceInfo>, Vec<Adapter>)> {
    let found = pollster::block_on(INSTANCE.enumerate_adapters(wgpu::Backends::PRIMARY));
    let (mut adapters, weak): (Vec<_>, Vec<_>) = found.into_iter().partition(runs_the_kernels);
    if adapters.is_empty() {
        return Err(Error::Unavailable(match weak.first() {
            Some(adapter) => {
                format!("{} lacks the workgroup size or memory that the kernels need", adapter.get_info().name)
            }
            None => "no Vulkan, Metal or Direct3D 12 driver has a device".into(),
        }));
    }
    adapters.sort_by_cached_key(|adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu | DeviceType::VirtualGpu | DeviceType::Other => 1,
        DeviceType::Cpu => 2,
    });
    Ok((adapters.iter().map(Adapter::get_info).enumerate().map(describe).collect(), adapters))
}

fn runs_the_kernels(adapter: &Adapter) -> bool {
    let limits = adapter.limits();
    adapter.features().contains(Features::IMMEDIATES)
        && limits.max_immediate_size as usize >= ARGUMENT_BYTES
        && limits.max_compute_workgroup_storage_size >= 32 << 10
        && limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x) >= 256
}

fn describe((index, info): (usize, AdapterInfo)) -> DeviceInfo {
    DeviceInfo {
        backend: Backend::Wgpu,
        index,
        driver: format!("{:?} {} {}", info.backend, info.driver, info.driver_info).trim_end().into(),
        name: info.name,
        software: info.device_type == DeviceType::Cpu,
        nvidia: info.vendor == NVIDIA,
    }
}

/// An open adapter.
pub(super) struct Wgpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// wgpu reports errors through callbacks, and would panic without them. The first is the cause of the rest.
    fault: Arc<OnceLock<Error>>,
}

impl Wgpu {
    /// Opens it with its real limits, which are above wgpu's defaults.
    pub fn open(adapter: &Adapter) -> Result<Self> {
        let mut wanted = Features::IMMEDIATES | Features::SHADER_F16 | Features::TIMESTAMP_QUERY;
        // Coherence needs a `storageBarrier` that orders accesses for the whole device. Metal's stops at the workgroup,
        // and Direct3D's has not been tried.
        wanted.set(Features::MEMORY_DECORATION_COHERENT, adapter.get_info().backend == wgpu::Backend::Vulkan);
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & wanted,
            required_limits: adapter.limits(),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|error| Error::Unavailable(format!("{} did not open: {error}", adapter.get_info().name)))?;
        let fault = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (fault.clone(), fault.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            on_error.get_or_init(|| match error {
                wgpu::Error::OutOfMemory { source } => Error::OutOfMemory(source.to_string()),
                other => Error::Lost(other.to_string()),
            });
        }));
        device.set_device_lost_callback(move |reason, message| {
            on_loss.get_or_init(|| Error::Lost(if message.is_empty() { format!("{reason:?}") } else { message }));
        });
        Ok(Self { device, queue, fault })
    }

    pub fn is_coherent(&self) -> bool {
        self.device.features().contains(Features::MEMORY_DECORATION_COHERENT)
    }

    /// The first error that wgpu has reported, if any.
    pub fn check(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// The error to give for a failed call: the one reported earlier, if that caused it.
    pub fn blame(&self, error: impl ToString) -> Error {
        self.fault.get_or_init(|| Error::Lost(error.to_string())).clone()
    }

    /// Runs wgpu's callbacks, after waiting as asked.
    pub fn poll(&self, wait: wgpu::PollType) -> Result<()> {
        self.device.poll(wait).map_err(|error| self.blame(error))?;
        self.check()
    }

    pub fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    /// Makes a buffer or texture. A lack of memory fails this call alone, and not the device's other clients.
    pub fn allocate<T>(&self, make: impl FnOnce(&wgpu::Device) -> T) -> Result<T> {
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let made = make(&self.device);
        pollster::block_on(scope.pop()).map_or(Ok(()), |error| Err(Error::OutOfMemory(error.to_string())))?;
        self.check().map(|()| made)
    }

    pub fn plain_buffer(&self, bytes: usize, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        let (size, mapped_at_creation) = (bytes as u64, usage.contains(wgpu::BufferUsages::MAP_WRITE));
        if size > self.device.limits().max_buffer_size {
            return Err(Error::OutOfMemory(format!("{size} bytes are over its limit")));
        }
        self.allocate(|device| {
            device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation })
        })
    }
}
