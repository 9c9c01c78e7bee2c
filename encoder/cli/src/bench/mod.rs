//! `hevc-me bench`: measures the motion search and whole encodes on this machine, and writes a report.

mod clip;
mod contender;
mod curve;
mod encodes;
mod markdown;
mod plots;
mod process;
mod report;
mod searches;
mod synthetic;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hevc_me::Backend;

use self::clip::Clip;
use self::contender::{Contender, Entries, Peer};
use self::encodes::Contest;
use self::report::{ClipResults, Report};
use crate::flags::InputFlags;
use crate::flags::coding::PresetName;
use crate::flags::values::one_of;
use crate::log;
use crate::output::{OutputFile, Outputs};

const JSON: &str = "report.json";
const MARKDOWN: &str = "report.md";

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

    /// About how long each clip's search table takes; the ablations and the balancer take three times that
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..=3600))]
    search_seconds: u32,

    #[command(flatten)]
    input: InputFlags,
}

/// Measures, and writes the report. What was measured before a failure is written too.
pub fn run(args: &Args) -> Result<()> {
    let mut report = Report::new();
    let clips = Clip::find(&args.clips, &args.input, &mut report)?;
    let mut files = open_files(&args.out, &clips)?;
    report.clips = clips.iter().map(blank_results).collect();

    // Encodes come first, while this process is small and holds no GPU.
    let encoded = measure_encodes(args, &clips, &mut report);
    let searched = measure_searches(args, &clips, &mut report);

    let plots = plots::render(&report)?;
    let (json, markdown) = (serde_json::to_string_pretty(&report)? + "\n", markdown::render(&report, &plots));
    for (name, text) in [(JSON, &json), (MARKDOWN, &markdown)].into_iter().chain(plots.iter().map(|p| (p.file, &p.svg)))
    {
        files.remove(name).context("a plot has no file")?.append(text.as_bytes())?;
    }
    log::info(format_args!("wrote {}", args.out.join(MARKDOWN).display()));
    encoded.and(searched)
}

/// Opens every file of the report, so that a bad folder is found before the work and not after it.
fn open_files(folder: &Path, clips: &[Clip]) -> Result<HashMap<&'static str, OutputFile>> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let mut outputs = Outputs::default();
    clips.iter().filter_map(Clip::path).for_each(|path| outputs.protect(path, "a clip"));
    let names = [JSON, MARKDOWN].into_iter().chain(plots::FILES);
    names.map(|name| Ok((name, outputs.open(&folder.join(name), "the report")?))).collect()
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

/// A peer's failure is only listed; any other also fails the command, after the remaining clips.
fn measure_encodes(args: &Args, clips: &[Clip], report: &mut Report) -> Result<()> {
    if !args.tables.iter().any(|table| matches!(table, Table::Encode | Table::Ssim)) {
        return Ok(());
    }
    let folder =
        tempfile::Builder::new().prefix("hevc-me-bench").tempdir().context("cannot make a temporary folder")?;
    let entries = Entries { presets: &args.presets, peers: &args.peers, backends: &args.backends, device: args.device };
    let contenders = entries.available(folder.path(), report);
    report.anchor = Some(contenders.first().context("none of the encoders can run here")?.to_string());
    let mut outcome = Ok(());
    for (index, clip) in clips.iter().enumerate() {
        let measured = encode_clip(args, (index, clip), &contenders, folder.path(), report);
        outcome =
            outcome.and(measured.inspect_err(|error| report.skip(format!("some encodes of {}", clip.name), error)));
    }
    outcome
}

fn encode_clip(
    args: &Args,
    (index, clip): (usize, &Clip),
    contenders: &[Contender],
    folder: &Path,
    report: &mut Report,
) -> Result<()> {
    let staged = clip.stage(folder.join("clip.y4m"))?;
    let looped = args.speed_frames.map(|frames| staged.looped(frames, folder.join("looped.y4m"))).transpose()?;
    let (timed, with_ssim) = (looped.as_ref().unwrap_or(&staged), args.tables.contains(&Table::Ssim));
    (report.clips[index].frames, report.clips[index].timed_frames) = (staged.frames, timed.frames);
    let contest = Contest { name: &clip.name, clip: &staged, timed, with_ssim, runs: args.runs, folder };
    let mut has_failed = false;
    for (contender, result) in contenders.iter().zip(contest.run(contenders)) {
        match result {
            Ok(encode) => report.clips[index].encodes.push(encode),
            Err(error) => {
                has_failed |= contender.is_ours();
                report.skip(format!("{contender} on {}", clip.name), error);
            }
        }
    }
    ensure!(!has_failed, "hevc-me failed on {}", clip.name);
    Ok(())
}

fn measure_searches(args: &Args, clips: &[Clip], report: &mut Report) -> Result<()> {
    let mut outcome = Ok(());
    for (index, clip) in clips.iter().enumerate() {
        let is_largest = index + 1 == clips.len();
        let plan = searches::Plan {
            methods: args.tables.contains(&Table::Search),
            ablations: args.tables.contains(&Table::Ablations) && is_largest,
            balancer: args.tables.contains(&Table::Balancer) && is_largest,
            runs: args.runs,
            time: Duration::from_secs(args.search_seconds.into()),
            device: args.device,
        };
        if plan.methods || plan.ablations || plan.balancer {
            log::info(format_args!("{}: timing the motion search", clip.name));
            let measured = searches::measure(clip, &plan, index, report);
            let what = format!("the search of {}", clip.name);
            outcome = outcome.and(measured.inspect_err(|error| report.skip(what, error)));
        }
    }
    outcome
}
