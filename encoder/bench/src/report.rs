//! What a benchmark found. This is the layout of `report.json`, from which the Markdown and the plots are made.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hevc_me_dsp::median;
use hevc_me_media::FrontEnd;
use serde::Serialize;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::clip::Class;
use crate::curve::Point;

const VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Report {
    pub version: u32,
    /// The arguments after the program's name.
    pub arguments: Vec<String>,
    pub host: Host,
    /// The version of each program, by name.
    pub programs: BTreeMap<String, String>,
    /// The encoder that BD-rates and speeds are relative to.
    pub anchor: Option<String>,
    pub clips: Vec<ClipResults>,
    pub not_run: Vec<NotRun>,
    /// Hears of each step, and of what is not run.
    #[serde(skip)]
    pub front_end: &'static dyn FrontEnd,
}

#[derive(Serialize)]
pub struct Host {
    pub processor: String,
    pub cores: usize,
    pub memory_bytes: u64,
    pub system: String,
    /// The device of each backend that ran.
    pub devices: BTreeMap<String, String>,
}

#[derive(PartialEq, Serialize)]
pub struct NotRun {
    pub what: String,
    pub why: String,
}

#[derive(Default, Serialize)]
pub struct ClipResults {
    pub name: String,
    pub class: Class,
    pub synthetic: bool,
    pub width: u32,
    pub height: u32,
    pub depth: u32,
    pub frame_rate: f64,
    /// Frames in each point of a curve.
    pub frames: u64,
    /// Frames in each timed run.
    pub timed_frames: u64,
    pub encodes: Vec<Encode>,
    pub searches: Vec<Search>,
    pub device_facts: Vec<DeviceFact>,
}

/// One encoder at one preset on one clip.
#[derive(Default, Serialize)]
pub struct Encode {
    pub encoder: String,
    /// Tuned for PSNR.
    pub curve: Vec<Point>,
    /// Tuned for SSIM.
    pub ssim_curve: Vec<Point>,
    /// Percent more bits than the anchor at equal YUV PSNR, luma PSNR and SSIM.
    pub bd_rate: Option<f64>,
    pub bd_rate_luma: Option<f64>,
    pub bd_rate_ssim: Option<f64>,
    /// The CRF or QP of the timed runs, which gives the anchor's PSNR.
    pub timed_setting: f64,
    pub fps: Spread,
    /// Times the anchor's median. `None` if the curve comes nowhere near the anchor's PSNR.
    pub speed: Option<f64>,
    pub cores_busy: f64,
    pub peak_memory_bytes: u64,
    /// Seconds in each stage of the median run, summed over threads.
    pub stages: BTreeMap<String, f64>,
    /// The exhaustive searcher's share for each inter picture of the median run.
    pub splits: Vec<f32>,
}

/// One way to search the pictures of one clip.
#[derive(Debug, Default, Serialize)]
pub struct Search {
    /// `Methods`, `SAD threads`, `Subsampling`, `Window` or `Balancer`.
    pub table: &'static str,
    pub name: String,
    pub backend: String,
    /// Sustained wall time for a picture, transfers included.
    pub milliseconds: Spread,
    pub kernel_milliseconds: Option<f64>,
    pub speed_over_tz: Option<f64>,
    pub speed_over_cpu_exhaustive: Option<f64>,
    /// Of the backend's measured SAD ceiling, 0 to 1.
    pub ceiling_share: Option<f64>,
    /// SAD plus vector cost of the 85 squares of each CTU in the middle picture, over that of exhaustive search.
    pub cost_ratio: Option<f64>,
    /// For the balancer, its time over that of the best pinned split.
    pub time_over_best_pinned: Option<f64>,
    pub splits: Vec<f32>,
}

/// A measurement of a device that no picture enters.
#[derive(Serialize)]
pub struct DeviceFact {
    pub backend: String,
    /// The report names it once, under `host`.
    #[serde(skip)]
    pub device: String,
    pub name: &'static str,
    pub value: f64,
    pub unit: &'static str,
}

/// A figure over several runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Spread {
    pub median: f64,
    pub least: f64,
    pub most: f64,
}

impl Spread {
    /// Of positive figures, whose bits are in the same order. Panics if there are none.
    pub fn of(runs: impl IntoIterator<Item = f64>) -> Self {
        let (mut rising, mut falling): (Vec<_>, Vec<_>) =
            runs.into_iter().map(f64::to_bits).map(|bits| (bits, Reverse(bits))).unzip();
        let [least, most] = [rising.iter().min(), rising.iter().max()].map(|end| f64::from_bits(*end.expect("a run")));
        let [upper, lower] = [median(&mut rising), median(&mut falling).0].map(f64::from_bits);
        Self { median: lower.midpoint(upper), least, most }
    }
}

/// One encoder over several clips: the mean BD-rates, and the geometric mean of the speeds.
pub struct Overall<'a> {
    pub encoder: &'a str,
    pub speed: Option<f64>,
    /// By YUV PSNR, luma PSNR and SSIM.
    pub bd_rates: [Option<f64>; 3],
}

impl Report {
    pub fn new(front_end: &'static dyn FrontEnd) -> Self {
        Self {
            version: VERSION,
            arguments: crate::invocation::arguments()
                .iter()
                .skip(1)
                .map(|argument| argument.to_string_lossy().into())
                .collect(),
            host: Host::detect(),
            programs: BTreeMap::from([("hevc-me".into(), env!("CARGO_PKG_VERSION").into())]),
            anchor: None,
            clips: Vec::new(),
            not_run: Vec::new(),
            front_end,
        }
    }

    pub fn skip(&mut self, what: impl Into<String>, why: impl std::fmt::Display) {
        let entry = NotRun { what: what.into(), why: format!("{why:#}") };
        if !self.not_run.contains(&entry) {
            self.front_end.info(format!("not run: {}: {}", entry.what, entry.why));
            self.not_run.push(entry);
        }
    }

    /// The encoders that ran on any clip, in order.
    pub fn encoders(&self) -> Vec<&str> {
        distinct(self.clips.iter().flat_map(|clip| &clip.encodes).map(|encode| encode.encoder.as_str()))
    }

    /// The classes that have a clip, in order.
    pub fn classes(&self) -> Vec<Class> {
        Class::ALL.into_iter().filter(|&class| self.clips.iter().any(|clip| clip.class == class)).collect()
    }

    /// Each encoder over the clips of a class, or of all. A figure that is missing for a clip has no mean.
    pub fn overall(&self, class: Option<Class>) -> Vec<Overall<'_>> {
        let clips: Vec<_> = self.clips.iter().filter(|clip| class.is_none_or(|class| clip.class == class)).collect();
        let overall = |encoder| {
            let mean = |figure: fn(&Encode) -> Option<f64>| {
                let figures = clips.iter().map(|clip| clip.encode(encoder).and_then(figure));
                Some(figures.sum::<Option<f64>>()? / clips.len() as f64)
            };
            let bd_rates = [mean(|row| row.bd_rate), mean(|row| row.bd_rate_luma), mean(|row| row.bd_rate_ssim)];
            Overall { encoder, speed: mean(|row| row.speed.map(f64::ln)).map(f64::exp), bd_rates }
        };
        self.encoders().into_iter().map(overall).collect()
    }
}

impl ClipResults {
    pub fn encode(&self, encoder: &str) -> Option<&Encode> {
        self.encodes.iter().find(|encode| encode.encoder == encoder)
    }

    /// The name, which owns up to a clip that is made up.
    pub fn title(&self) -> String {
        format!("{}{}", self.name, if self.synthetic { " (synthetic)" } else { "" })
    }

    /// The milliseconds of a frame that each stage of an encode took.
    pub fn stage_milliseconds(&self, encode: &Encode, stage: &str) -> f64 {
        encode.stages.get(stage).map_or(0.0, |seconds| 1e3 * seconds / self.timed_frames as f64)
    }

    pub fn stage_names(&self) -> Vec<&str> {
        distinct(self.encodes.iter().flat_map(|encode| encode.stages.keys()).map(String::as_str))
    }
}

/// The first of each item, in order.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut found = Vec::new();
    for item in items {
        if !found.contains(&item) {
            found.push(item);
        }
    }
    found
}

/// The cores that this process may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

impl Host {
    fn detect() -> Self {
        let wanted = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
        let system = System::new_with_specifics(wanted.with_memory(MemoryRefreshKind::nothing().with_ram())).ok();
        Self {
            processor: system
                .as_ref()
                .and_then(|system| system.cpus().first())
                .map_or("unknown", |cpu| cpu.brand().trim())
                .into(),
            cores: cores(),
            memory_bytes: system.map_or(0, |system| system.total_memory()),
            system: System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.into()),
            devices: BTreeMap::new(),
        }
    }
}
