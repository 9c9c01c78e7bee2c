//! How devices are listed and chosen.

use std::fmt;

use super::{Error, Result};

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

/// A device as it is listed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    /// How it is reached.
    pub backend: Backend,
    /// Its place in [`super::list_devices`].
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

/// Which device to open.
#[derive(Clone, Copy, Debug, Default)]
pub struct DeviceChoice {
    /// A place in [`super::list_devices`].
    pub index: usize,
    /// Whether a software device will do.
    pub allow_software: bool,
}

impl DeviceChoice {
    pub(super) fn among(self, devices: &[DeviceInfo]) -> Result<DeviceInfo> {
        let index = self.index;
        match devices.get(index) {
            None => Err(Error::Unavailable(format!("there is no device {index} among the {} found", devices.len()))),
            Some(device) if device.software && !self.allow_software => {
                Err(Error::Unavailable(format!("{} is a software device", device.name)))
            }
            Some(device) => Ok(device.clone()),
        }
    }
}
