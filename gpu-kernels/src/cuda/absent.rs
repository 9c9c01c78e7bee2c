//! Says why a build without the `cuda` feature has no CUDA devices.

use crate::engine::Queue;
use crate::{DeviceInfo, Error, Options, Result};

fn absent() -> Error {
    Error::Unavailable("this build has no CUDA support (build it with `--features cuda`)".into())
}

pub(crate) fn list_devices() -> Result<Vec<DeviceInfo>> {
    Err(absent())
}

pub(crate) fn open(_options: &Options) -> Result<Box<dyn Queue>> {
    Err(absent())
}
