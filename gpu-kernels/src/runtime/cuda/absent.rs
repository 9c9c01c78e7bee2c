//! Says why a build without the `cuda` feature has no CUDA devices.

use super::gpu::Opening;
use super::{DeviceChoice, DeviceInfo, Error, Result};

const ABSENT: &str = "this build has no CUDA support (build it with `--features cuda`)";

pub(super) fn list_devices() -> Result<Vec<DeviceInfo>> {
    Err(Error::Unavailable(ABSENT.into()))
}

pub(super) fn open(_choice: DeviceChoice) -> Result<Opening> {
    Err(Error::Unavailable(ABSENT.into()))
}
