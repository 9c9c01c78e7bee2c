//! The launch shapes of the search kernel, and the table that picks them by architecture. No result depends on them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::runtime::{Backend, DeviceInfo, Gpu};

/// A batch with fewer CTUs of pairs than this leaves part of a large GPU idle.
const SMALL_WORK_TASKS: usize = 256;

/// How many threads share the SAD of one candidate for a 16x16 block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SadThreads {
    /// A thread sums all of it.
    One = 1,
    /// Each sums a half.
    Two = 2,
    /// Each sums a quarter.
    Four = 4,
}

impl SadThreads {
    /// Every choice.
    pub const ALL: [Self; 3] = [Self::One, Self::Two, Self::Four];

    /// The number of threads.
    pub const fn count(self) -> usize {
        self as usize
    }
}

/// What a backend can vary in its search kernel, besides the threads of a SAD.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Variant {
    Cuda { block_threads: u32 },
    Wgsl { half_floats: bool, unit_side: u32 },
}

impl Variant {
    /// What every wgpu adapter runs.
    pub const PORTABLE: Self = Self::Wgsl { half_floats: false, unit_side: 32 };

    /// Those that a device runs, the safest first.
    pub fn all_on(gpu: &Gpu) -> Vec<Self> {
        if gpu.info().backend == Backend::Cuda {
            return [256, 128].map(|block_threads| Self::Cuda { block_threads }).into();
        }
        let (has_half_floats, has_room) = (gpu.abilities().half_floats, gpu.abilities().workgroup_bytes >= 48 << 10);
        let all = [(false, 32), (true, 32), (false, 64), (true, 64)].into_iter();
        all.filter(|&(half_floats, unit_side)| (has_half_floats || !half_floats) && (has_room || unit_side == 32))
            .map(|(half_floats, unit_side)| Self::Wgsl { half_floats, unit_side })
            .collect()
    }
}

/// One way to launch the search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    pub(crate) sad_threads: SadThreads,
    pub(crate) variant: Variant,
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "SAD threads {}, ", self.sad_threads.count())?;
        match self.variant {
            Variant::Cuda { block_threads } => write!(formatter, "blocks of {block_threads}"),
            Variant::Wgsl { half_floats, unit_side } => {
                write!(formatter, "{}, units of {unit_side}", if half_floats { "f16" } else { "f32" })
            }
        }
    }
}

/// The shapes that a device uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tuning {
    /// For work that fills the device.
    pub large: Shape,
    /// For a few small pictures.
    pub small: Shape,
}

impl Tuning {
    pub(crate) fn shape_for(self, tasks: usize) -> Shape {
        if tasks < SMALL_WORK_TASKS { self.small } else { self.large }
    }

    pub(crate) fn with_sad_threads(self, sad_threads: SadThreads) -> Self {
        Self { large: Shape { sad_threads, ..self.large }, small: Shape { sad_threads, ..self.small } }
    }
}

/// What the table knows of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Architecture {
    /// Through CUDA, by major compute capability.
    Cuda(u32),
    /// NVIDIA's through wgpu.
    Nvidia,
    /// A CPU that imitates a GPU.
    Software,
    Unknown,
}

impl Architecture {
    pub fn of(gpu: &Gpu) -> Self {
        match gpu.info() {
            DeviceInfo { backend: Backend::Cuda, .. } => Self::Cuda(gpu.abilities().generation),
            DeviceInfo { software: true, .. } => Self::Software,
            DeviceInfo { nvidia: true, .. } => Self::Nvidia,
            _ => Self::Unknown,
        }
    }

    /// The table's shapes, given the variants that the device runs.
    pub fn tuning(self, supported: &[Variant]) -> Tuning {
        use SadThreads::{Four, One};
        let cuda = |block_threads| Variant::Cuda { block_threads };
        let half = |unit_side| Variant::Wgsl { half_floats: true, unit_side };
        let [large, small] = match self {
            Self::Cuda(9..) => [(One, cuda(128)), (One, cuda(256))],
            // Less shared memory: fewer, larger blocks.
            Self::Cuda(_) => [(One, cuda(256)); 2],
            Self::Nvidia => [(Four, half(64)); 2],
            Self::Unknown => [(Four, half(32)); 2],
            Self::Software => [(Four, Variant::PORTABLE); 2],
        }
        .map(|(sad_threads, wanted)| Shape {
            sad_threads,
            variant: if supported.contains(&wanted) { wanted } else { supported[0] },
        });
        Tuning { large, small }
    }

    /// The most differences in one launch. Desktop watchdogs allow two seconds; this is a fraction of that on the
    /// slowest device of the kind.
    pub fn launch_work(self) -> u64 {
        match self {
            Self::Cuda(_) => 1 << 38,
            Self::Nvidia => 1 << 37,
            Self::Unknown | Self::Software => 1 << 34,
        }
    }
}
