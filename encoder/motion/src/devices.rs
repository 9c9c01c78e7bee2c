//! From settings to devices, for listing, measuring and tuning them.

use hevc_me_dsp::Simd;
use hevc_me_gpu::{self as gpu, Limits};
pub use hevc_me_gpu::{DeviceInfo, TuningReport, list_devices, open};
use hevc_me_jobs::guarded;

pub use crate::device_pool::DevicePool;
use crate::{Backend, Result, SadThreads, SearchError, SearchSettings};

/// A way to open devices, for [`crate::Searcher::start_with`].
pub type Opener = Box<dyn Fn(gpu::Backend, &gpu::Options) -> gpu::Result<Box<dyn gpu::Device>> + Send>;

/// The GPU backends that a setting allows, best first.
pub fn gpu_backends(backend: Backend) -> &'static [gpu::Backend] {
    match backend {
        Backend::Auto => &[gpu::Backend::Cuda, gpu::Backend::Wgpu],
        Backend::Cuda => &[gpu::Backend::Cuda],
        Backend::Wgpu => &[gpu::Backend::Wgpu],
        Backend::Cpu => &[],
    }
}

fn device_options(settings: &SearchSettings) -> gpu::Options {
    gpu::Options {
        tuning_cache: settings.tuning_cache().map(Into::into),
        index: settings.device(),
        allow_software: settings.backend() == Backend::Wgpu,
        sad_threads: match settings.sad_threads() {
            SadThreads::Auto => None,
            SadThreads::One => Some(gpu::SadThreads::One),
            SadThreads::Two => Some(gpu::SadThreads::Two),
            SadThreads::Four => Some(gpu::SadThreads::Four),
        },
    }
}

/// Runs `action` on each allowed backend until it succeeds on one, and says what went wrong with those before.
pub(crate) fn on_first_backend<T>(
    settings: &SearchSettings,
    action: impl Fn(gpu::Backend, &gpu::Options) -> gpu::Result<T>,
) -> Result<(T, Vec<String>)> {
    let (backends, mut failures) = (gpu_backends(settings.backend()), Vec::new());
    for &backend in backends {
        let cause = match guarded(|| action(backend, &device_options(settings))) {
            Ok(Ok(result)) => return Ok((result, failures)),
            Ok(Err(error)) => error.to_string(),
            Err(panic) => SearchError::from(panic).to_string(),
        };
        let line = cause.split_whitespace().collect::<Vec<_>>().join(" ");
        failures.push(if backends.len() == 1 { line } else { format!("{backend}: {line}") });
    }
    Err(SearchError::Unavailable { backend: settings.backend(), cause: failures.join("; ") })
}

/// Measures the device that a search with these settings would use.
pub fn measure_limits(settings: &SearchSettings) -> Result<Limits> {
    Ok(on_first_backend(settings, gpu::measure_limits)?.0)
}

/// Times every launch shape on the device that a search with these settings would use.
pub fn tune(settings: &SearchSettings) -> Result<TuningReport> {
    Ok(on_first_backend(settings, gpu::tune)?.0)
}

/// The CPU backend's threads and instruction set.
pub fn cpu_description() -> String {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    format!("{threads} threads, {}", Simd::best_name())
}
