//! Internal to hevc-me: measures the motion search and whole encodes on this machine, and writes a report.
//!
//! Each encode is a process of its own, and ours are run as `encode` of the program that calls this crate.

#![forbid(unsafe_code)]

mod balancing;
mod clip;
mod contender;
mod curve;
mod encodes;
mod files;
pub mod fit;
mod invocation;
mod markdown;
mod methods;
mod plots;
mod process;
mod report;
mod search_rig;
mod searches;
mod synthetic;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use hevc_me::{Backend, Preset, SearchSettings};
use hevc_me_media::InputOptions;

use self::clip::{Clip, Staged};
use self::contender::{Contender, Peer};
use self::encodes::Contest;
use self::files::{Files, MARKDOWN};
pub use self::invocation::set_invocation;
use self::report::{ClipResults, Report};
use self::search_rig::Effort;

/// Is asked between steps. Its error stops the benchmark.
pub type GoOn<'a> = &'a dyn Fn() -> Result<()>;

/// A part of the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Table {
    /// Speed, memory and BD-rate by PSNR of whole encodes
    Encode,
    /// BD-rate by SSIM as well, from encodes tuned for it
    Ssim,
    /// Each search method on each backend
    Search,
    /// The search's settings one at a time, on the largest clip
    Ablations,
    /// The timed split against pinned ones under a changing load, on the largest clip
    Balancer,
}

/// What to measure, on which clips, and where to write the report.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct BenchmarkOptions {
    /// Clips, or folders of them [default: three synthetic clips]
    #[arg(value_name = "CLIP|DIR")]
    clips: Vec<PathBuf>,

    /// The folder for the report
    #[arg(short, long, value_name = "DIR", default_value = "bench-report")]
    out: PathBuf,

    /// What to measure
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "encode,ssim,search,ablations,balancer")]
    tables: Vec<Table>,

    /// The backends of our encodes; auto is the GPU that `encode` would choose
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "auto,cpu")]
    #[arg(value_parser = PossibleValuesParser::new(Backend::NAMES).try_map(|name| name.parse::<Backend>()))]
    backends: Vec<Backend>,

    /// Which of a backend's devices, as `hevc-me devices` numbers them
    #[arg(long, value_name = "N")]
    device: Option<usize>,

    /// Other encoders to run, if they are on PATH
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "x265,kvazaar")]
    peers: Vec<Peer>,

    /// Timed runs of each row
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,

    /// Time each clip played forwards and backwards to this length, so that start-up weighs less
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    speed_frames: Option<u64>,

    /// About how long each clip's search table takes; the ablations and each run of the balancer take three times that
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..=3600))]
    search_seconds: u32,
}

fn blank_results(clip: &Clip) -> ClipResults {
    ClipResults {
        name: clip.name.clone(),
        class: clip.class,
        synthetic: clip.path().is_none(),
        width: clip.video.size.width,
        height: clip.video.size.height,
        depth: clip.video.depth,
        frame_rate: clip.video.frame_rate.value(),
        ..ClipResults::default()
    }
}

/// A benchmark in progress. A clip that fails is listed and fails the command, but only after the other clips.
pub struct Benchmark<'a> {
    options: &'a BenchmarkOptions,
    presets: &'a [Preset],
    tuning_cache: Option<PathBuf>,
    clips: Vec<Clip>,
    report: Report,
    files: Files,
}

impl<'a> Benchmark<'a> {
    /// Finds the clips, and opens the report's files. Notices go to the front end of `input`.
    pub fn prepare(
        options: &'a BenchmarkOptions,
        presets: &'a [Preset],
        input: &InputOptions,
        tuning_cache: Option<PathBuf>,
    ) -> Result<Self> {
        let mut report = Report::new(input.front_end);
        let clips = Clip::find(&options.clips, input, &mut report)?;
        let files = Files::open(&options.out, &clips, input.front_end)?;
        report.clips = clips.iter().map(blank_results).collect();
        Ok(Self { options, presets, tuning_cache, clips, report, files })
    }

    /// Measures, and writes the report. What was measured before a failure or a stop is written too.
    pub fn run(mut self, go_on: GoOn) -> Result<()> {
        // Encodes come first, while this process is small and holds no GPU.
        let (encoded, searched) = (self.encode_all(go_on), self.search_all(go_on));
        let stopped = go_on();
        self.files.write(&self.report)?;
        self.report.front_end.info(format!("wrote {}", self.options.out.join(MARKDOWN).display()));
        stopped.and(encoded).and(searched)
    }

    fn each_clip(&mut self, what: &str, go_on: GoOn, measure: impl Fn(&mut Self, usize) -> Result<()>) -> Result<()> {
        let mut outcome = Ok(());
        for index in 0..self.clips.len() {
            if let Err(error) = go_on().and_then(|()| measure(self, index)) {
                self.report.skip(format!("{what} of {}", self.clips[index].name), &error);
                outcome = outcome.and(Err(error));
            }
            // A failure to write is met again, and reported, at the end.
            let _ = self.files.write(&self.report);
        }
        outcome
    }

    fn wants(&self, tables: &[Table]) -> bool {
        tables.iter().any(|table| self.options.tables.contains(table))
    }

    fn encode_all(&mut self, go_on: GoOn) -> Result<()> {
        if !self.wants(&[Table::Encode, Table::Ssim]) {
            return Ok(());
        }
        let folder =
            tempfile::Builder::new().prefix("hevc-me-bench").tempdir().context("cannot make a temporary folder")?;
        let contenders = contender::available(self.options, self.presets, folder.path(), &mut self.report);
        self.report.anchor = Some(contenders.first().context("none of the encoders can run here")?.to_string());
        self.each_clip("encodes", go_on, |bench, index| bench.encode(index, &contenders, folder.path(), go_on))
    }

    /// A peer's failure is only listed.
    fn encode(&mut self, index: usize, contenders: &[Contender], folder: &Path, go_on: GoOn) -> Result<()> {
        let (name, clip) = (&self.clips[index].name, &self.clips[index].stage(folder.join("clip.y4m"))?);
        let looped =
            self.options.speed_frames.map(|frames| clip.looped(frames, folder.join("looped.y4m"))).transpose()?;
        let (timed, with_ssim) = (looped.as_ref().unwrap_or(clip), self.wants(&[Table::Ssim]));
        if contenders.iter().any(|contender| contender.reads_raw()) {
            [clip].into_iter().chain(&looped).try_for_each(Staged::write_raw)?;
        }
        (self.report.clips[index].frames, self.report.clips[index].timed_frames) = (clip.frames, timed.frames);
        let (runs, front_end) = (self.options.runs, self.report.front_end);
        let results = Contest { name, clip, timed, with_ssim, runs, folder, go_on, front_end }.run(contenders);
        go_on()?;
        let mut has_failed = false;
        for (contender, result) in contenders.iter().zip(results) {
            match result {
                Ok(encode) => self.report.clips[index].encodes.push(encode),
                Err(error) => {
                    has_failed |= contender.is_ours();
                    self.report.skip(format!("{contender} on {name}"), error);
                }
            }
        }
        ensure!(!has_failed, "hevc-me failed on {name}");
        Ok(())
    }

    fn search_all(&mut self, go_on: GoOn) -> Result<()> {
        if !self.wants(&[Table::Search, Table::Ablations, Table::Balancer]) {
            return Ok(());
        }
        self.each_clip("searches", go_on, |bench, index| bench.search(index, go_on))
    }

    fn search(&mut self, index: usize, go_on: GoOn) -> Result<()> {
        /// The ablations, and each run of the balancer, have this many times the time of the methods.
        const LONGER: u32 = 3;
        let is_largest = index + 1 == self.clips.len();
        let [ablations, balancer] = [Table::Ablations, Table::Balancer].map(|table| is_largest && self.wants(&[table]));
        let settings = self.options.device.into_iter().fold(SearchSettings::default(), SearchSettings::with_device);
        let settings = self.tuning_cache.iter().fold(settings, SearchSettings::with_tuning_cache);
        let (time, runs) = (Duration::from_secs(self.options.search_seconds.into()), self.options.runs as usize);
        let (methods, pictures) = (ablations || self.wants(&[Table::Search]), searches::pictures(&self.clips[index])?);
        let mut measure = |what, table: searches::SearchTable, budget| {
            self.report.front_end.info(format!("{}: timing {what}", self.clips[index].name));
            let effort = Effort { settings: settings.clone(), budget, runs, ablations };
            searches::measure(table, &pictures, effort, go_on).map(|measured| measured.add_to(&mut self.report, index))
        };
        if methods {
            measure("the motion search", methods::run, if ablations { time * LONGER } else { time })?;
        }
        if balancer { measure("the balancer", balancing::run, time * LONGER) } else { Ok(()) }
    }
}
