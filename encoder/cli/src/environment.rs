//! Settings of the GPU drivers that can be given only through the environment.

use std::env::var_os;

/// Turns off Mesa's device selection layer. It asks Wayland which GPU drives the screen, and with no `XDG_RUNTIME_DIR`
/// that prints "error: ..." on stderr, in the middle of a good encode.
const NO_MESA_LAYER: &str = "NODEVICE_SELECT";
/// With any of these the layer is quiet, off, or wanted.
const SIGNS_TO_LEAVE_IT: [&str; 4] = ["XDG_RUNTIME_DIR", NO_MESA_LAYER, "MESA_VK_DEVICE_SELECT", "DRI_PRIME"];

/// The variables to set before a driver is loaded. None overrules the user.
pub fn for_drivers() -> impl Iterator<Item = (&'static str, &'static str)> {
    let is_set = |name: &&str| var_os(name).is_some_and(|value| !value.is_empty());
    let is_headless = cfg!(target_os = "linux") && !SIGNS_TO_LEAVE_IT.iter().any(is_set);
    is_headless.then_some((NO_MESA_LAYER, "1")).into_iter()
}
