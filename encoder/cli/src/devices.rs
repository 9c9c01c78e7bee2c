//! `hevc-me devices`: what can run the search here, and why anything cannot.

use std::io::Write;

use anyhow::Result;
use hevc_me::Backend;
use hevc_me::devices::{DeviceInfo, cpu_description, gpu_backends, list_devices};

/// Runs the subcommand.
pub fn run() -> Result<()> {
    let mut lines = Vec::new();
    for &backend in gpu_backends(Backend::Auto) {
        match list_devices(backend) {
            Ok(devices) => lines.extend(devices.iter().map(describe)),
            Err(cause) => lines.push(format!("{backend}: unavailable: {cause}")),
        }
    }
    lines.push(format!("cpu: {}", cpu_description()));
    Ok(writeln!(std::io::stdout(), "{}", lines.join("\n"))?)
}

/// One line for a device.
pub fn describe(device: &DeviceInfo) -> String {
    let DeviceInfo { backend, index, name, driver, .. } = device;
    let remark = if device.software { "; software, used only with --backend wgpu" } else { "" };
    format!("{backend} {index}: {name}, driver {driver}{remark}")
}
