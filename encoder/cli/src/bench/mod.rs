//! `hevc-me bench`: measures the motion search and whole encodes on this machine, and writes a report.

mod clip;
mod contender;
mod curve;
mod encodes;
mod files;
mod markdown;
mod plots;
mod process;
mod report;
mod searches;
mod synthetic;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hevc_me::Backend;

use self::clip::{Clip, Staged};
use self::contender::{Contender, Entries, Peer};
use self::encodes::Contest;
use self::files::{Files, MARKDOWN};
use self::report::{ClipResults, Report};
use crate::flags::InputFlags;
use crate::flags::coding::PresetName;
use crate::flags::values::one_of;
use crate::log;
use crate::signals::Signals;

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

/// The flags of `hevc-me bench`.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
#[command(mut_arg("frames", |flag| flag.hide_default_value(true).help("The most frames of each clip [default: 150]")))]
pub struct Args {
    /// Clips, or folders of them [default: three synthetic clips]
    #[arg(value_name = "CLIP|DIR")]
    clips: Vec<PathBuf>,

    /// The folder for the report
    #[arg(short, long, value_name = "DIR", default_value = "bench-report")]
    out: PathBuf,

    /// What to measure
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "encode,ssim,search,ablations,balancer")]
    tables: Vec<Table>,

    /// The presets of every encoder
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "ultrafast,medium")]
    presets: Vec<PresetName>,

    /// The backends of our encodes; auto is the GPU that `encode` would choose
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "auto,cpu")]
    #[arg(value_parser = one_of::<Backend>(Backend::NAMES))]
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

    #[command(flatten)]
    input: InputFlags,
}

/// Measures, and writes the report. What was measured before a failure or a signal is written too.
pub fn run(args: &Args) -> Result<()> {
    let mut report = Report::new();
    let clips = Clip::find(&args.clips, &args.input, &mut report)?;
    let files = Files::open(&args.out, &clips)?;
    report.clips = clips.iter().map(blank_results).collect();

    // Encodes come first, while this process is small and holds no GPU.
    let mut bench = Bench { args, clips: &clips, signals: Signals::watch()?, report, files };
    let (encoded, searched) = (bench.encode_all(), bench.search_all());
    let stopped = bench.signals.check();

    bench.files.write(&bench.report)?;
    log::info(format_args!("wrote {}", args.out.join(MARKDOWN).display()));
    stopped?;
    encoded.and(searched)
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
        frames: 0,
        timed_frames: 0,
        encodes: Vec::new(),
        searches: Vec::new(),
        device_facts: Vec::new(),
    }
}

/// A benchmark in progress. A clip that fails is listed and fails the command, but only after the other clips.
struct Bench<'a> {
    args: &'a Args,
    clips: &'a [Clip],
    signals: Signals,
    report: Report,
    files: Files,
}

impl Bench<'_> {
    fn each_clip(&mut self, what: &str, measure: impl Fn(&mut Self, usize) -> Result<()>) -> Result<()> {
        let mut outcome = Ok(());
        for (index, clip) in self.clips.iter().enumerate() {
            let measured = self.signals.check().map_err(Into::into).and_then(|()| measure(self, index));
            outcome =
                outcome.and(measured.inspect_err(|error| self.report.skip(format!("{what} of {}", clip.name), error)));
            // A failure to write is met again, and reported, at the end.
            let _ = self.files.write(&self.report);
        }
        outcome
    }

    fn wants(&self, tables: &[Table]) -> bool {
        tables.iter().any(|table| self.args.tables.contains(table))
    }

    fn encode_all(&mut self) -> Result<()> {
        if !self.wants(&[Table::Encode, Table::Ssim]) {
            return Ok(());
        }
        let folder =
            tempfile::Builder::new().prefix("hevc-me-bench").tempdir().context("cannot make a temporary folder")?;
        let Args { presets, peers, backends, device, .. } = self.args;
        let contenders =
            Entries { presets, peers, backends, device: *device }.available(folder.path(), &mut self.report);
        self.report.anchor = Some(contenders.first().context("none of the encoders can run here")?.to_string());
        self.each_clip("encodes", |bench, index| bench.encode(index, &contenders, folder.path()))
    }

    /// A peer's failure is only listed.
    fn encode(&mut self, index: usize, contenders: &[Contender], folder: &Path) -> Result<()> {
        let (name, clip) = (&self.clips[index].name, &self.clips[index].stage(folder.join("clip.y4m"))?);
        let looped = self.args.speed_frames.map(|frames| clip.looped(frames, folder.join("looped.y4m"))).transpose()?;
        let (timed, with_ssim) = (looped.as_ref().unwrap_or(clip), self.wants(&[Table::Ssim]));
        if contenders.iter().any(|contender| contender.reads_raw()) {
            [clip].into_iter().chain(&looped).try_for_each(Staged::write_raw)?;
        }
        (self.report.clips[index].frames, self.report.clips[index].timed_frames) = (clip.frames, timed.frames);
        let contest = Contest { name, clip, timed, with_ssim, runs: self.args.runs, folder, signals: &self.signals };
        let results = contest.run(contenders);
        self.signals.check()?;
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

    fn search_all(&mut self) -> Result<()> {
        if !self.wants(&[Table::Search, Table::Ablations, Table::Balancer]) {
            return Ok(());
        }
        self.each_clip("searches", Self::search)
    }

    fn search(&mut self, index: usize) -> Result<()> {
        let is_largest = index + 1 == self.clips.len();
        let plan = searches::Plan {
            methods: self.wants(&[Table::Search]),
            ablations: self.wants(&[Table::Ablations]) && is_largest,
            balancer: self.wants(&[Table::Balancer]) && is_largest,
            runs: self.args.runs,
            time: Duration::from_secs(self.args.search_seconds.into()),
            device: self.args.device,
        };
        searches::measure(&self.clips[index], &plan, &self.signals, |measured| {
            searches::add(measured, index, &mut self.report);
        })
    }
}
