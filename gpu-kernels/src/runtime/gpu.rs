//! An open device, and its buffers and kernels.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use hevc_me_shaders::Binding;

use super::driver::{Abilities, Driver, Handle};
use super::{Backend, DeviceChoice, DeviceInfo, Error, KernelSource, Result, cuda, webgpu};

/// A backend's devices, hardware first, or why it has none.
pub fn list_devices(backend: Backend) -> Result<Vec<DeviceInfo>> {
    match backend {
        Backend::Cuda => cuda::list_devices(),
        Backend::Wgpu => webgpu::list_devices(),
    }
}

/// An open device, for any number of threads. It closes when the last handle, and all that was made on it, has gone.
#[derive(Clone)]
pub struct Gpu(Arc<Opened>);

/// What a backend gives for a device that it has opened.
pub(super) type Opening = (DeviceInfo, Abilities, Box<dyn Driver>);
type Compiled = Arc<OnceLock<Result<Arc<Handle>>>>;

struct Opened {
    info: DeviceInfo,
    abilities: Abilities,
    /// By source, entry point and threads.
    kernels: Mutex<HashMap<(String, String, u32), Compiled>>,
    /// Locked during each allocation, so that a trial of the free memory fails no other client's.
    ledger: Mutex<Ledger>,
    driver: Option<Box<dyn Driver>>,
}

/// The buffers that have been made, with their bytes, and the most that those in use may add up to.
#[derive(Default)]
struct Ledger {
    buffers: Vec<(Weak<Held>, usize)>,
    limit: Option<usize>,
}

impl Ledger {
    fn bytes_in_use(&mut self) -> usize {
        self.buffers.retain(|(memory, _)| memory.strong_count() > 0);
        self.buffers.iter().map(|(_, bytes)| bytes).sum()
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        let driver = self.driver.take().expect("it is open until now");
        driver.make_current();
        lock(&self.kernels).clear();
        driver.close();
    }
}

/// Something of the backend's. It keeps the device open, and may be dropped on any thread.
pub(super) struct Held<T = Handle> {
    pub value: T,
    pub gpu: Gpu,
}

impl<T> Drop for Held<T> {
    fn drop(&mut self) {
        self.gpu.driver();
    }
}

/// Device memory. Clones are the same memory, which lives as long as submitted work uses it.
#[derive(Clone)]
pub struct Buffer {
    pub(super) memory: Arc<Held>,
    pub(super) name: &'static str,
    bytes: usize,
}

impl Buffer {
    /// Its size.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

/// A compiled kernel.
#[derive(Clone)]
pub struct Kernel {
    pub(super) compiled: Arc<Held<Arc<Handle>>>,
    pub(super) bindings: &'static [Binding],
}

impl Gpu {
    /// Opens a device.
    pub fn open(backend: Backend, choice: impl Into<DeviceChoice>) -> Result<Self> {
        let (info, abilities, driver) = match backend {
            Backend::Cuda => cuda::open(choice.into()),
            Backend::Wgpu => webgpu::open(choice.into()),
        }?;
        let (kernels, ledger) = Default::default();
        Ok(Self(Arc::new(Opened { info, abilities, kernels, ledger, driver: Some(driver) })))
    }

    /// For tests: has a device that was just opened used as on Metal, where workgroups do not see each other's writes.
    pub fn without_coherence(mut self) -> Self {
        Arc::get_mut(&mut self.0).expect("it has no clients yet").abilities.is_coherent = false;
        self
    }

    /// For tests: has the device run out of memory once its buffers take so many more bytes than they do now.
    pub fn leave_free(&self, bytes: usize) {
        let mut ledger = lock(&self.0.ledger);
        ledger.limit = Some(ledger.bytes_in_use() + bytes);
    }

    /// Which device this is.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// The most bytes that a buffer may have.
    pub fn largest_buffer(&self) -> usize {
        self.0.abilities.largest_buffer
    }

    pub(crate) fn abilities(&self) -> Abilities {
        self.0.abilities
    }

    /// Device memory whose contents are unspecified. On CUDA, freeing it stalls the device, so use it again.
    pub fn buffer(&self, name: &'static str, bytes: usize) -> Result<Buffer> {
        self.allocate(&mut lock(&self.0.ledger), name, bytes, None)
    }

    /// The same, unless it would leave other clients under `spare` bytes. wgpu cannot say how many are free, so this tries them.
    pub(crate) fn buffer_leaving(&self, name: &'static str, bytes: usize, spare: usize) -> Result<Buffer> {
        let ledger = &mut *lock(&self.0.ledger);
        let buffer = self.allocate(ledger, name, bytes, None)?;
        self.allocate(ledger, "the room for other work", spare.min(self.largest_buffer()), None).map(|_| buffer)
    }

    /// A buffer for [`Binding::Layers`], given the bytes in a row, the rows in a layer and the layers. It may exceed
    /// [`Gpu::largest_buffer`]. A write takes one whole layer, with rows that keep to [`Abilities::row_alignment`].
    pub(crate) fn layers(&self, name: &'static str, size @ [row_bytes, rows, layers]: [usize; 3]) -> Result<Buffer> {
        let bytes = row_bytes.next_multiple_of(self.abilities().row_alignment) * rows * layers;
        self.allocate(&mut lock(&self.0.ledger), name, bytes, Some(size))
    }

    fn allocate(
        &self,
        ledger: &mut Ledger,
        name: &'static str,
        bytes: usize,
        layers: Option<[usize; 3]>,
    ) -> Result<Buffer> {
        let largest = if layers.is_some() { usize::MAX } else { self.largest_buffer() };
        let limit = largest.min(ledger.limit.unwrap_or(usize::MAX) - ledger.bytes_in_use());
        if bytes > limit {
            return Err(Error::OutOfMemory(format!("{name} would take {bytes} bytes, over its limit of {limit}")));
        }
        let memory = match self.driver().buffer(bytes.max(1).next_multiple_of(4), layers) {
            Err(Error::OutOfMemory(cause)) => Err(Error::OutOfMemory(format!("{name}, of {bytes} bytes: {cause}"))),
            memory => memory.map(|memory| Arc::new(self.hold(memory))),
        }?;
        ledger.buffers.push((Arc::downgrade(&memory), bytes));
        Ok(Buffer { memory, name, bytes })
    }

    /// Compiles a kernel, unless some client already has.
    pub fn kernel(&self, source: &KernelSource) -> Result<Kernel> {
        let key = (source.wgsl.to_string(), source.entry.clone(), source.threads);
        let cell = lock(&self.0.kernels).entry(key).or_default().clone();
        let compiled = cell.get_or_init(|| self.driver().kernel(source).map(Arc::new)).clone()?;
        Ok(Kernel { compiled: Arc::new(self.hold(compiled)), bindings: source.bindings })
    }

    /// [`Gpu::kernel`] for several, each on a thread of its own.
    pub fn kernels(&self, sources: &[KernelSource]) -> Result<Vec<Kernel>> {
        std::thread::scope(|scope| {
            let threads: Vec<_> = sources.iter().map(|source| scope.spawn(|| self.kernel(source))).collect();
            let crashed = |_| Err(Error::Lost("its shader compiler crashed".into()));
            // All are joined, even after a failure, or the scope would panic.
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(crashed)).collect::<Vec<_>>()
        })
        .into_iter()
        .collect()
    }

    /// The backend, made current on this thread.
    pub(super) fn driver(&self) -> &dyn Driver {
        let driver = self.0.driver.as_deref().expect("it is open until it is dropped");
        driver.make_current();
        driver
    }

    pub(super) fn hold<T>(&self, value: T) -> Held<T> {
        Held { value, gpu: self.clone() }
    }
}

/// No holder of the runtime's locks can leave their contents half changed.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
