//! Keeps GPUs open between searches, and the searches' memory with them: on CUDA, freeing it stalls the whole device.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use hevc_me_dsp::Plane;
use hevc_me_gpu::{
    Backend, BlockSearch, Device, DeviceInfo, Gpu, GpuSearch, Options, Outcome, PictureId, Result, ScoutJob, Scouted,
};
use hevc_me_jobs::lock;

/// A backend, a place in its list, and whether a software device will do.
type Address = (Backend, usize, bool);

/// The devices that any number of searches share. They close when this and the last search have gone.
#[derive(Default)]
pub struct DevicePool {
    /// A failure is kept too, since looking for a device that is not there takes long.
    gpus: Mutex<Vec<(Address, Result<Gpu>)>>,
    idle: Mutex<Vec<(Address, Options, GpuSearch)>>,
    was_asked: AtomicBool,
    has_gpu: AtomicBool,
}

impl DevicePool {
    /// Whether some search has asked for a device.
    pub fn was_asked(&self) -> bool {
        self.was_asked.load(Relaxed)
    }

    /// Whether one is open, with its kernels ready.
    pub fn has_gpu(&self) -> bool {
        self.has_gpu.load(Relaxed)
    }

    /// As [`crate::devices::open`], but only the first call for a device opens it.
    pub fn open(self: &Arc<Self>, backend: Backend, options: &Options) -> Result<Box<dyn Device>> {
        self.was_asked.store(true, Relaxed);
        let address = (backend, options.index.unwrap_or(0), options.allow_software);
        let is_alike = |(other, with, _): &mut (Address, Options, GpuSearch)| {
            (*other, with.sad_threads, &with.tuning_cache) == (address, options.sad_threads, &options.tuning_cache)
        };
        let spare = lock(&self.idle).extract_if(.., is_alike).next();
        let search = match spare {
            Some((.., search)) => search,
            None => GpuSearch::new(self.gpu(address, options)?, options).inspect_err(|_| self.forget(address))?,
        };
        self.has_gpu.store(true, Relaxed);
        let (pool, options) = (Arc::clone(self), options.clone());
        Ok(Box::new(Loan {
            search: Some(search),
            pool,
            address,
            options,
            pictures: HashSet::new(),
            jobs: 0,
            has_failed: false,
        }))
    }

    fn gpu(&self, address: Address, options: &Options) -> Result<Gpu> {
        let mut gpus = lock(&self.gpus);
        if let Some((_, gpu)) = gpus.iter().find(|(other, _)| *other == address) {
            return gpu.clone();
        }
        gpus.push_mut((address, Gpu::open(address.0, options))).1.clone()
    }

    /// After a fault the next search opens the device afresh.
    fn forget(&self, address: Address) {
        lock(&self.gpus).retain(|(other, _)| *other != address);
        lock(&self.idle).retain(|(other, ..)| *other != address);
    }
}

/// A search that goes back to its pool if it ends in good order.
struct Loan {
    search: Option<GpuSearch>,
    pool: Arc<DevicePool>,
    address: Address,
    options: Options,
    pictures: HashSet<PictureId>,
    /// Those that have not been collected.
    jobs: usize,
    has_failed: bool,
}

impl Loan {
    fn search(&self) -> &GpuSearch {
        self.search.as_ref().expect("it is held until the drop")
    }

    /// A call that fails, or panics, leaves the search marked.
    fn watch<T>(&mut self, call: impl FnOnce(&mut GpuSearch) -> Result<T>) -> Result<T> {
        let had_failed = std::mem::replace(&mut self.has_failed, true);
        call(self.search.as_mut().expect("it is held until the drop")).inspect(|_| self.has_failed = had_failed)
    }

    fn collected<T>(&mut self, collect: fn(&mut GpuSearch) -> Result<Option<T>>) -> Result<Option<T>> {
        self.watch(collect).inspect(|result| self.jobs -= usize::from(result.is_some()))
    }
}

impl Device for Loan {
    fn info(&self) -> &DeviceInfo {
        self.search().info()
    }

    fn gpu(&self) -> Option<Gpu> {
        self.search().gpu()
    }

    fn upload(&mut self, id: PictureId, luma: &Plane<u8>) -> Result<()> {
        self.pictures.insert(id);
        self.watch(|search| search.upload(id, luma))
    }

    fn release(&mut self, id: PictureId) {
        self.pictures.remove(&id);
        self.search.iter_mut().for_each(|search| search.release(id));
    }

    fn submit(&mut self, jobs: &[BlockSearch]) -> Result<()> {
        self.jobs += jobs.len();
        self.watch(|search| search.submit(jobs))
    }

    fn scout(&mut self, jobs: &[ScoutJob]) -> Result<()> {
        self.jobs += jobs.len();
        self.watch(|search| search.scout(jobs))
    }

    fn is_ready(&mut self) -> Result<bool> {
        self.watch(GpuSearch::is_ready)
    }

    fn collect(&mut self) -> Result<Option<Outcome>> {
        self.collected(GpuSearch::collect)
    }

    fn collect_scout(&mut self) -> Result<Option<Scouted>> {
        self.collected(GpuSearch::collect_scout)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if self.has_failed {
            self.pool.forget(self.address);
        } else if let Some(mut search) = self.search.take().filter(|_| self.jobs == 0) {
            self.pictures.drain().for_each(|id| search.release(id));
            lock(&self.pool.idle).push((self.address, self.options.clone(), search));
        }
    }
}
