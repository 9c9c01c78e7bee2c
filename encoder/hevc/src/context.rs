//! What encoders can share: the worker threads, and an open GPU.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hevc_me_jobs::Workers;
use hevc_me_motion::devices::DevicePool;

use crate::api::error::Result;
use crate::api::estimator::{MotionEstimator, MotionEstimatorBuilder};
use crate::api::settings::{Settings, check_threads};
use crate::encoder::Encoder;
use crate::pipeline::{CoderPool, Resources};

/// Worker threads and a GPU for any number of encoders, one after another or at once.
///
/// An encoder starts sooner here than on its own, and several together use no more threads than one. The GPU opens when
/// an encoder asks for it by name, or when the work so far and [to come](Self::expect_encoders) would repay that. It closes when the last clone of the
/// context and the last of its encoders have gone. Drop those before the process exits.
///
/// ```
/// use hevc_me::{Context, Frame, Settings};
///
/// let context = Context::new()?;
/// for side in [32, 64] {
///     let mut encoder = context.encoder(Settings::builder(side, side).frame_count(1).build()?)?;
///     encoder.send(Frame::from_rgb(side, side, vec![200; (3 * side * side) as usize])?)?;
///     encoder.finish();
///     assert!(encoder.receive()?.is_some());
/// }
/// # Ok::<(), hevc_me::Error>(())
/// ```
#[derive(Clone)]
pub struct Context(Arc<Common>);

struct Common {
    workers: Arc<Workers>,
    devices: Arc<DevicePool>,
    coders: Arc<CoderPool>,
    /// The luma samples that its encoders have expected, or else have been sent.
    samples: AtomicU64,
    encoders_to_come: AtomicU64,
}

impl Context {
    /// Starts a worker for each core.
    pub fn new() -> Result<Self> {
        Self::with_threads(0)
    }

    /// Starts so many workers, or for 0 one for each core.
    pub fn with_threads(count: usize) -> Result<Self> {
        check_threads(count)?;
        let count = if count == 0 { std::thread::available_parallelism().map_or(1, usize::from) } else { count };
        let (devices, coders, samples, encoders_to_come) = Default::default();
        Ok(Self(Arc::new(Common { workers: Workers::start(count)?, devices, coders, samples, encoders_to_come })))
    }

    /// How many workers there are.
    pub fn threads(&self) -> usize {
        self.0.workers.count()
    }

    /// Whether it has looked for a GPU, and so started a driver. No driver works in a process that is forked after that.
    pub fn has_sought_gpu(&self) -> bool {
        self.0.devices.was_asked()
    }

    /// As [`MotionEstimatorBuilder::build`], on these workers and this GPU.
    pub fn motion_estimator(&self, builder: MotionEstimatorBuilder) -> Result<MotionEstimator> {
        let Common { workers, devices, .. } = &*self.0;
        builder.start(Arc::clone(workers), Arc::clone(devices))
    }

    /// Says how many encoders will follow the next one. They are taken to be like it, so the GPU may open sooner.
    pub fn expect_encoders(&self, count: u64) {
        self.0.encoders_to_come.store(count, Relaxed);
    }

    /// Counts an encode's frames towards repaying a GPU. Returns how many such frames the earlier encodes amount to.
    pub(crate) fn count_frames(&self, settings: &Settings, frames: u64) -> u64 {
        let area = u64::from(settings.width) * u64::from(settings.height);
        self.0.samples.fetch_add(frames.min(u32::MAX.into()) * area, Relaxed) / area
    }

    /// As [`Encoder::new`], on these workers and this GPU.
    pub fn encoder(&self, mut settings: Settings) -> Result<Encoder> {
        let Common { workers, devices, coders, encoders_to_come, .. } = &*self.0;
        settings.threads = workers.count();
        let frames = settings.frame_count.unwrap_or(0);
        let later = frames.saturating_mul(encoders_to_come.swap(0, Relaxed));
        let others = self.count_frames(&settings, frames).saturating_add(later);
        let others_for_search = match (devices.has_gpu(), devices.was_asked()) {
            (true, _) => u64::MAX,
            // A short clip is done before a GPU that is opening could help.
            (false, true) => 0,
            (false, false) => others,
        };
        let devices = Arc::clone(devices);
        let resources = Resources {
            workers: Arc::clone(workers),
            open: Box::new(move |backend, options| devices.open(backend, options)),
            coders: Some(Arc::clone(coders)),
            others_for_search,
            others_for_coder: others,
        };
        Encoder::start(settings, resources, Some(self.clone()))
    }
}

impl Drop for Common {
    fn drop(&mut self) {
        self.coders.close();
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Context").field("threads", &self.threads()).finish_non_exhaustive()
    }
}
