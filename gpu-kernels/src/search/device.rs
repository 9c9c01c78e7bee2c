//! What the motion search asks of a GPU.

use std::path::PathBuf;

use hevc_me_dsp::Plane;

use super::{BlockSearch, Outcome, PictureId, SadThreads, ScoutJob, Scouted};
use crate::runtime::{DeviceChoice, DeviceInfo, Gpu, Result};

/// Which device to open and how to use it. No result depends on these.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A place in [`crate::list_devices`]; the first by default.
    pub index: Option<usize>,
    /// Whether a software device will do.
    pub allow_software: bool,
    /// Overrides the launch table and the tuning cache.
    pub sad_threads: Option<SadThreads>,
    /// A file from [`crate::TuningReport::save`]. It is ignored if it is missing or damaged, or lacks this device.
    pub tuning_cache: Option<PathBuf>,
}

impl From<&Options> for DeviceChoice {
    fn from(options: &Options) -> Self {
        Self { index: options.index.unwrap_or(0), allow_software: options.allow_software }
    }
}

/// A GPU that searches.
pub trait Device {
    /// Which device this is.
    fn info(&self) -> &DeviceInfo;

    /// The device, for other clients to share.
    fn gpu(&self) -> Option<Gpu> {
        None
    }

    /// Starts copying a picture, whose sides are multiples of 8, to the device. All pictures held have one size.
    ///
    /// Its edges must repeat into four samples of padding. Keep it until a job that uses it has been collected.
    fn upload(&mut self, id: PictureId, luma: &Plane<u8>) -> Result<()>;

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

    /// [`Device::collect`] for the scout.
    fn collect_scout(&mut self) -> Result<Option<Scouted>>;
}
