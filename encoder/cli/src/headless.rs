//! Keeps Mesa quiet on a machine with no desktop.
//!
//! Its device selection layer asks Wayland which GPU drives the screen, and with no `XDG_RUNTIME_DIR` that prints
//! "error: ..." on stderr, in the middle of a good encode. Only the environment turns the layer off.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

const LAYER: &str = "/usr/share/vulkan/implicit_layer.d/VkLayer_MESA_device_select.json";
const SWITCH: &str = "NODEVICE_SELECT";
/// With any of these the layer is quiet, off, or wanted.
const SIGNS_TO_LEAVE_IT: [&str; 4] = ["XDG_RUNTIME_DIR", SWITCH, "MESA_VK_DEVICE_SELECT", "DRI_PRIME"];

/// Starts this process again with the layer off, since safe code cannot change its own environment.
/// Returns if there is no need, or no way.
pub fn restart_without_display_probe() {
    let is_set = |name: &&str| env::var_os(name).is_some_and(|value| !value.is_empty());
    if SIGNS_TO_LEAVE_IT.iter().any(is_set) || !Path::new(LAYER).exists() {
        return;
    }
    let mut arguments = env::args_os();
    if let (Ok(program), Some(name)) = (env::current_exe(), arguments.next()) {
        let _ = Command::new(program).arg0(name).args(arguments).env(SWITCH, "1").exec();
    }
}
