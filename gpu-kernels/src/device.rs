//! The one interface to a GPU, and how to find and open one.

use std::fmt;
use std::path::PathBuf;

use hevc_me_dsp::View;

use crate::engine::Engine;
use crate::{BlockSearch, Error, Outcome, PictureId, Result, ScoutBlock, ScoutJob, cuda, webgpu};

/// A way to reach a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// NVIDIA's driver, in a build with the `cuda` feature.
    Cuda,
    /// Vulkan, Metal or Direct3D 12.
    Wgpu,
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Cuda => "cuda",
            Self::Wgpu => "wgpu",
        })
    }
}

/// How many threads share the SAD of one candidate for a 16x16 block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum SadThreads {
    /// A thread sums all of it.
    One = 1,
    /// Each sums a half.
    Two = 2,
    /// Each sums a quarter.
    Four = 4,
}

impl SadThreads {
    /// Every choice.
    pub const ALL: [Self; 3] = [Self::One, Self::Two, Self::Four];

    /// The number of threads.
    pub const fn count(self) -> usize {
        self as usize
    }
}

/// A device as it is listed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    /// How it is reached.
    pub backend: Backend,
    /// Its place in [`list_devices`].
    pub index: usize,
    /// The model.
    pub name: String,
    /// The driver and its version.
    pub driver: String,
    /// Whether it is a CPU that imitates a GPU.
    pub software: bool,
    /// Whether it is NVIDIA's, so that CUDA would run on it.
    pub nvidia: bool,
}

/// Which device to open and how to use it. No result depends on these.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A place in [`list_devices`]; the first by default.
    pub index: Option<usize>,
    /// Whether a software device will do.
    pub allow_software: bool,
    /// Overrides the launch table and the tuning cache.
    pub sad_threads: Option<SadThreads>,
    /// A file from [`crate::TuningReport::save`]. It is ignored if it is missing or damaged, or lacks this device.
    pub tuning_cache: Option<PathBuf>,
}

impl Options {
    pub(crate) fn choose<'a>(&self, devices: &'a [DeviceInfo]) -> Result<&'a DeviceInfo> {
        let index = self.index.unwrap_or(0);
        match devices.get(index) {
            None => Err(Error::Unavailable(format!("there is no device {index} among the {} found", devices.len()))),
            Some(device) if device.software && !self.allow_software => {
                Err(Error::Unavailable(format!("{} is a software device", device.name)))
            }
            Some(device) => Ok(device),
        }
    }
}

/// An open GPU. It stays on the thread that opened it.
pub trait Device {
    /// Which device this is.
    fn info(&self) -> &DeviceInfo;

    /// Starts copying a picture, whose sides are multiples of 8, to the device. All pictures held have one size.
    fn upload(&mut self, id: PictureId, luma: View<u8>) -> Result<()>;

    /// Forgets a picture. Jobs already submitted may still use it.
    fn release(&mut self, id: PictureId);

    /// Starts jobs, in as few launches as they allow. It waits only when several submissions are already running.
    fn submit(&mut self, jobs: &[BlockSearch]) -> Result<()>;

    /// [`Device::submit`] for the scout. Jobs of both kinds run in the order given.
    fn scout(&mut self, jobs: &[ScoutJob]) -> Result<()>;

    /// Whether the oldest job of either kind could be collected without waiting.
    fn is_ready(&mut self) -> Result<bool>;

    /// Sleeps until the oldest job not yet collected is done. `None` if there is no such job.
    fn collect(&mut self) -> Result<Option<Outcome>>;

    /// [`Device::collect`] for the scout: the blocks of a job, in raster order.
    fn collect_scout(&mut self) -> Result<Option<Vec<ScoutBlock>>>;
}

/// A backend's devices, hardware first, or why it has none.
pub fn list_devices(backend: Backend) -> Result<Vec<DeviceInfo>> {
    match backend {
        Backend::Cuda => cuda::list_devices(),
        Backend::Wgpu => webgpu::list_devices(),
    }
}

/// Opens a device, with its kernels ready.
pub fn open(backend: Backend, options: &Options) -> Result<Box<dyn Device>> {
    let mut engine = open_engine(backend, options)?;
    engine.queue.prepare(engine.planner.tuning)?;
    Ok(Box::new(engine))
}

pub(crate) fn open_engine(backend: Backend, options: &Options) -> Result<Engine> {
    let queue = match backend {
        Backend::Cuda => cuda::open(options),
        Backend::Wgpu => webgpu::open(options),
    };
    Ok(Engine::new(queue?, options))
}
