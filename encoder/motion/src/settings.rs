//! What the user asks of the motion search. These types are public through `hevc_me`, and keep its promises.
//! Their hidden items are for this workspace alone.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use hevc_me_gpu::Subsample;

use crate::SplitLog;

/// A search setting that is out of range or contradicts another.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidSearchSetting(pub(crate) String);

/// An enum whose values are parsed from, and shown as, their command-line names.
macro_rules! named_choices {
    ($(#[$doc:meta])* $name:ident, $what:literal, { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $name {
            #[doc(hidden)]
            pub const NAMES: &'static [&'static str] = &[$($text),*];
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(match self {
                    $(Self::$variant => $text,)*
                })
            }
        }

        impl FromStr for $name {
            type Err = InvalidSearchSetting;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                match text {
                    $($text => Ok(Self::$variant),)*
                    _ => Err(InvalidSearchSetting(format!("{} {text:?} is not one of {}", $what, Self::NAMES.join(", ")))),
                }
            }
        }
    };
}

named_choices! {
    /// Who runs the exhaustive search. All of them return the same vectors and costs.
    Backend, "backend", {
        /// CUDA, else a hardware wgpu adapter, else the CPU. If the device fails, the CPU takes over.
        #[default]
        Auto = "auto",
        /// An NVIDIA GPU. It needs the `cuda` feature.
        Cuda = "cuda",
        /// Vulkan, Metal or DirectX 12; a software adapter if there is no other.
        Wgpu = "wgpu",
        /// The CPU, with SIMD.
        Cpu = "cpu",
    }
}

named_choices! {
    /// Who decides and reconstructs the pictures. The CPU writes every one.
    Coder, "coder", {
        /// Each mini-GOP goes to the GPU or the CPU by measured times, where the hybrid's split is timed too. A replayed
        /// split log says for itself. With any other search the CPU codes, so that the bytes are the same on every machine.
        #[default]
        Auto = "auto",
        /// The GPU, which must be there.
        Gpu = "gpu",
        /// The CPU.
        Cpu = "cpu",
    }
}

named_choices! {
    /// How the window is searched.
    SearchMethod, "search method", {
        /// `Hybrid` on a GPU or when a split is given, else `Star`.
        #[default]
        Auto = "auto",
        /// Exhaustive search of the window's central rows while TZ search covers the rest.
        Hybrid = "hybrid",
        /// Exhaustive search of the whole window.
        Full = "full",
        /// Test zone search, on the CPU.
        Tz = "tz",
        /// Star search, on the CPU.
        Star = "star",
    }
}

named_choices! {
    /// How many GPU threads share the SAD of one candidate. Results never depend on it.
    SadThreads, "SAD thread count", {
        /// As many as it takes to fill the device.
        #[default]
        Auto = "auto",
        /// One thread sums the whole SAD.
        One = "1",
        /// Each thread sums half.
        Two = "2",
        /// Each thread sums a quarter.
        Four = "4",
    }
}

named_choices! {
    /// The exhaustive search reads one row in this many, and scales the sum back.
    SadSubsample, "SAD subsampling", {
        /// Every row.
        #[default]
        One = "1",
        /// Every second row.
        Two = "2",
        /// Every fourth row.
        Four = "4",
        /// Every eighth row.
        Eight = "8",
    }
}

impl SadSubsample {
    #[doc(hidden)]
    pub fn for_kernels(self) -> Subsample {
        match self {
            Self::One => Subsample::One,
            Self::Two => Subsample::Two,
            Self::Four => Subsample::Four,
            Self::Eight => Subsample::Eight,
        }
    }
}

/// The exhaustive searcher's share of the window in the hybrid search.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Split {
    /// Starts at half and moves with measured times, so that output may differ between runs.
    #[default]
    Auto,
    /// A fixed share from 0 to 1.
    Pinned(f32),
    /// The shares of an earlier run.
    Replay(SplitLog),
}

/// Parses `auto` or a share from 0 to 1.
impl FromStr for Split {
    type Err = InvalidSearchSetting;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            Ok(share) => checked_share(share).map(Self::Pinned),
            Err(_) if text == "auto" => Ok(Self::Auto),
            Err(_) => Err(InvalidSearchSetting(format!("split {text:?} is neither auto nor a number from 0 to 1"))),
        }
    }
}

pub(crate) fn checked_share(share: f32) -> Result<f32, InvalidSearchSetting> {
    if (0.0..=1.0).contains(&share) {
        Ok(share)
    } else {
        Err(InvalidSearchSetting(format!("split {share} is outside 0 to 1")))
    }
}

/// How motion is searched. Start from [`Default`]; whatever takes the settings validates them.
#[derive(Clone, Debug, PartialEq)]
pub struct SearchSettings {
    backend: Backend,
    device: Option<usize>,
    method: SearchMethod,
    range: u32,
    split: Split,
    sad_threads: SadThreads,
    sad_subsample: SadSubsample,
    tuning_cache: Option<PathBuf>,
}

impl Default for SearchSettings {
    fn default() -> Self {
        Self {
            backend: Backend::Auto,
            device: None,
            method: SearchMethod::Auto,
            range: 64,
            split: Split::Auto,
            sad_threads: SadThreads::Auto,
            sad_subsample: SadSubsample::One,
            tuning_cache: None,
        }
    }
}

impl SearchSettings {
    /// The widest search range.
    const MAX_RANGE: u32 = 256;

    /// Sets who runs the exhaustive search.
    #[must_use]
    pub fn with_backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Picks one of the backend's devices, counted from 0.
    #[must_use]
    pub fn with_device(self, device: usize) -> Self {
        Self { device: Some(device), ..self }
    }

    /// Sets how the window is searched.
    #[must_use]
    pub fn with_method(self, method: SearchMethod) -> Self {
        Self { method, ..self }
    }

    /// Sets how far the window reaches from its centre, in samples: 1 to 256, by default 64.
    #[must_use]
    pub fn with_range(self, range: u32) -> Self {
        Self { range, ..self }
    }

    /// Sets how the hybrid search divides the window.
    #[must_use]
    pub fn with_split(self, split: Split) -> Self {
        Self { split, ..self }
    }

    /// Sets how many GPU threads share one SAD.
    #[must_use]
    pub fn with_sad_threads(self, sad_threads: SadThreads) -> Self {
        Self { sad_threads, ..self }
    }

    /// Sets the subsampling of the exhaustive search.
    #[must_use]
    pub fn with_sad_subsample(self, sad_subsample: SadSubsample) -> Self {
        Self { sad_subsample, ..self }
    }

    /// Names the file that `hevc-me tune` wrote. A missing or damaged one is ignored.
    #[must_use]
    pub fn with_tuning_cache(self, path: impl Into<PathBuf>) -> Self {
        Self { tuning_cache: Some(path.into()), ..self }
    }

    #[doc(hidden)]
    pub fn backend(&self) -> Backend {
        self.backend
    }

    #[doc(hidden)]
    pub fn device(&self) -> Option<usize> {
        self.device
    }

    #[doc(hidden)]
    pub fn method(&self) -> SearchMethod {
        self.method
    }

    #[doc(hidden)]
    pub fn range(&self) -> u32 {
        self.range
    }

    #[doc(hidden)]
    pub fn split(&self) -> &Split {
        &self.split
    }

    pub(crate) fn sad_threads(&self) -> SadThreads {
        self.sad_threads
    }

    #[doc(hidden)]
    pub fn sad_subsample(&self) -> SadSubsample {
        self.sad_subsample
    }

    pub(crate) fn tuning_cache(&self) -> Option<&Path> {
        self.tuning_cache.as_deref()
    }

    /// Checks each value, and that they agree.
    pub fn validate(&self) -> Result<(), InvalidSearchSetting> {
        let Self { backend, method, range, .. } = *self;
        match &self.split {
            Split::Auto => {}
            Split::Pinned(share) => _ = checked_share(*share)?,
            Split::Replay(log) => {
                log.lines().iter().filter_map(|line| line.0).try_for_each(|share| checked_share(share).map(drop))?
            }
        }
        let problem = if !(1..=Self::MAX_RANGE).contains(&range) {
            format!("search range {range} is outside 1 to {}", Self::MAX_RANGE)
        } else if self.split != Split::Auto && !matches!(method, SearchMethod::Auto | SearchMethod::Hybrid) {
            format!("a split divides the hybrid search, but the search method is {method}")
        } else if self.device.is_some() && backend == Backend::Cpu {
            "a device was picked, but the backend is cpu".to_owned()
        } else {
            return Ok(());
        };
        Err(InvalidSearchSetting(problem))
    }
}
