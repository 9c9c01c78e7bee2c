//! Resolves `auto`: which backend, device and method, and why.

use std::fmt;

use hevc_me_gpu::{self as gpu, Device, DeviceInfo};

use super::Workload;
use super::queue::Queue;
use crate::devices::on_first_backend;
use crate::{Backend, Result, SearchError, SearchMethod, SearchSettings, Split};

/// About what opening and closing a GPU take.
const OPENING_SECONDS: f64 = 0.5;
/// The CPU is through a keyframe and most of two mini-GOPs before a GPU gives anything back, however large the frames are.
const FEWEST_FRAMES: u64 = 34;
/// About what one core takes for each candidate of an exhaustive search, for each sample of video.
const SECONDS_PER_SAMPLE_AND_CANDIDATE: f64 = 0.02e-9;

/// The motion search in use, with nothing left `Auto`. It displays as one line that says what was chosen and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SearchChoice {
    backend: Backend,
    device: Option<String>,
    method: SearchMethod,
    reason: String,
}

impl SearchChoice {
    /// Who runs the search.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// The GPU's name, if one is used.
    pub fn device(&self) -> Option<&str> {
        self.device.as_deref()
    }

    /// How the window is searched.
    pub fn method(&self) -> SearchMethod {
        self.method
    }

    pub(super) fn on_cpu(settings: &SearchSettings, reason: impl Into<String>) -> Self {
        Self { backend: Backend::Cpu, device: None, method: method(settings, false), reason: reason.into() }
    }

    fn on_device(settings: &SearchSettings, info: &DeviceInfo, reason: String) -> Self {
        let backend = match info.backend {
            gpu::Backend::Cuda => Backend::Cuda,
            gpu::Backend::Wgpu => Backend::Wgpu,
        };
        Self { backend, device: Some(info.name.clone()), method: method(settings, true), reason }
    }

    /// The same search, now on the CPU.
    pub(super) fn after_fault(&self, cause: &SearchError) -> Self {
        Self { backend: Backend::Cpu, device: None, method: self.method, reason: cause.to_string() }
    }
}

impl fmt::Display for SearchChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} search on {}", self.method, self.backend)?;
        if let Some(device) = &self.device {
            write!(formatter, " ({device})")?;
        }
        write!(formatter, ": {}", self.reason)
    }
}

/// A given split asks for the hybrid on any backend, so that it gives the same bytes on all.
fn method(settings: &SearchSettings, on_device: bool) -> SearchMethod {
    match settings.method() {
        SearchMethod::Auto if on_device || *settings.split() != Split::Auto => SearchMethod::Hybrid,
        SearchMethod::Auto => SearchMethod::Star,
        named => named,
    }
}

/// The choice, if it needs no look at the devices.
pub(super) fn without_device(settings: &SearchSettings, workload: Workload, workers: usize) -> Option<SearchChoice> {
    let reason = if settings.backend() == Backend::Cpu {
        "as asked"
    } else if matches!(settings.method(), SearchMethod::Tz | SearchMethod::Star) {
        "this method uses no GPU"
    } else if may_fall_back(settings) && saved_seconds(settings, workload, workers) < OPENING_SECONDS {
        "the input is too small to repay opening a GPU"
    } else {
        return None;
    };
    Some(SearchChoice::on_cpu(settings, reason))
}

/// The same once enough is known of an input whose length was not.
pub(super) fn once_frames_have_come(queue: &Queue, workload: Workload) -> Option<SearchChoice> {
    let with =
        |frames| without_device(&queue.settings, Workload { frames: Some(frames), ..workload }, queue.jobs.workers());
    let can_wait = workload.frames.is_none() && queue.may_go_without_hints();
    if can_wait && !queue.opening.is_worthwhile(|frames| with(frames).is_none()) { with(0) } else { None }
}

/// Has `open` refuse wgpu for an input that is long enough only for CUDA.
pub(super) fn unless_wgpu_would_not_repay<Open: Fn(gpu::Backend, &gpu::Options) -> gpu::Result<Box<dyn Device>>>(
    settings: &SearchSettings,
    workload: Workload,
    workers: usize,
    open: Open,
) -> impl Fn(gpu::Backend, &gpu::Options) -> gpu::Result<Box<dyn Device>> + use<Open> {
    let unpaid = (!workload.repays_wgpu).then_some(Workload { saving: 0.0, ..workload });
    let refusal = unpaid.and_then(|workload| without_device(settings, workload, workers));
    move |backend, options| match &refusal {
        Some(refusal) if backend == gpu::Backend::Wgpu => Err(gpu::Error::Unavailable(refusal.reason.clone())),
        _ => open(backend, options),
    }
}

/// Whether the user left both the backend and the device open.
fn may_fall_back(settings: &SearchSettings) -> bool {
    settings.backend() == Backend::Auto && settings.device().is_none()
}

fn saved_seconds(
    settings: &SearchSettings,
    Workload { width, height, frames, saving, .. }: Workload,
    workers: usize,
) -> f64 {
    let exhaustive = method(settings, false) != SearchMethod::Star;
    let candidates = if exhaustive { f64::from(2 * settings.range()).powi(2) } else { 0.0 };
    let samples = (width * height) as f64 * frames.map_or(f64::INFINITY, |frames| frames as f64);
    let saving = if frames.is_some_and(|frames| frames < FEWEST_FRAMES) { 0.0 } else { saving };
    samples * (saving + candidates * SECONDS_PER_SAMPLE_AND_CANDIDATE / workers as f64)
}

/// Opens the first backend that the settings allow and the machine has.
pub(super) fn open_device(
    settings: &SearchSettings,
    open: impl Fn(gpu::Backend, &gpu::Options) -> gpu::Result<Box<dyn Device>>,
) -> Result<(SearchChoice, Option<Box<dyn Device>>)> {
    match on_first_backend(settings, open) {
        Ok((device, failures)) => {
            let reason = reason_for_device(settings, device.info(), &failures);
            Ok((SearchChoice::on_device(settings, device.info(), reason), Some(device)))
        }
        Err(SearchError::Unavailable { cause, .. }) if may_fall_back(settings) => {
            Ok((SearchChoice::on_cpu(settings, format!("no GPU is usable ({cause})")), None))
        }
        Err(error) => Err(error),
    }
}

fn reason_for_device(settings: &SearchSettings, info: &DeviceInfo, failures: &[String]) -> String {
    let named = settings.backend() != Backend::Auto;
    if info.backend == gpu::Backend::Wgpu && info.nvidia && !cfg!(feature = "cuda") {
        let reason = if named { "as asked" } else { "this build has no CUDA" };
        format!("{reason}; `cargo build --release --features cuda` makes a build that is faster on this NVIDIA card")
    } else if named {
        if info.software { "as asked; it is a software device, slower than the cpu backend" } else { "as asked" }
            .to_owned()
    } else if failures.is_empty() {
        "the fastest backend".to_owned()
    } else {
        format!("the first usable GPU ({})", failures.join("; "))
    }
}
