//! What the command line says about devices.

pub use hevc_me_gpu::{Backend as GpuBackend, DeviceInfo, list_devices};

/// The CPU backend's threads and instruction set.
pub fn cpu_description() -> String {
    #[cfg(target_arch = "x86_64")]
    let has_avx2 = is_x86_feature_detected!("avx2");
    #[cfg(not(target_arch = "x86_64"))]
    let has_avx2 = false;
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    format!("{threads} threads, {}", if has_avx2 { "AVX2" } else { "portable code" })
}
