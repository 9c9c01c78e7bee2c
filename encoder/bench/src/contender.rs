//! The encoders that are compared: which of them this machine has, and the command line of each.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use hevc_me::{Backend, Preset};
use serde::Deserialize;

use crate::BenchmarkOptions;
use crate::clip::Staged;
use crate::process;
use crate::report::{Report, distinct};

/// Another encoder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Peer {
    X265,
    Kvazaar,
    /// Compare with no other encoder
    None,
}

/// What an encoder is tuned for and judged by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    Psnr,
    Ssim,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Program {
    Ours { backend: Backend, device: Option<usize> },
    X265,
    Kvazaar,
}

/// One encoder at one preset. It displays as its name in the report.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Contender {
    program: Program,
    preset: Preset,
}

/// One encode to run.
pub struct EncodeRun<'a> {
    pub clip: &'a Staged,
    pub metric: Metric,
    /// The CRF, or Kvazaar's QP.
    pub setting: f64,
    pub stream: &'a Path,
    /// Where to write the raw reconstruction, if it is wanted.
    pub reconstruction: Option<&'a Path>,
    /// Where our own encoder writes its summary.
    pub summary: &'a Path,
}

/// What the benchmark reads of `encode --summary`.
#[derive(Default, Deserialize)]
pub struct Summary {
    backend: String,
    device: String,
    pub split: Vec<Option<f32>>,
    pub stages: BTreeMap<String, f64>,
}

impl Summary {
    pub fn read(path: &Path) -> Result<Self> {
        serde_json::from_slice(&std::fs::read(path)?).context("cannot read the encoder's summary")
    }
}

/// The encoders that were asked for and work here, the anchor first. The report is told of their versions, and of the rest.
pub fn available(options: &BenchmarkOptions, presets: &[Preset], folder: &Path, report: &mut Report) -> Vec<Contender> {
    let mut programs: Vec<_> = options.peers.iter().filter_map(|&peer| find_peer(peer, report)).collect();
    for &backend in &options.backends {
        let device = options.device.filter(|_| backend != Backend::Cpu);
        match resolve(backend, device, folder) {
            Ok((backend, name)) => {
                report.host.devices.extend(name.map(|name| (backend.to_string(), name)));
                programs.push(Program::Ours { backend, device });
            }
            Err(error) if backend == Backend::Auto => report.skip("hevc-me on a GPU", error),
            Err(error) => report.skip(format!("hevc-me on {backend}"), error),
        }
    }
    let at_presets = |program| presets.iter().map(move |&preset| Contender { program, preset });
    let mut contenders = distinct(programs.into_iter().flat_map(at_presets));
    if let Some(anchor) = (0..contenders.len()).min_by_key(|&index| contenders[index].rank_as_anchor()) {
        contenders[..=anchor].rotate_right(1);
    }
    contenders
}

fn find_peer(peer: Peer, report: &mut Report) -> Option<Program> {
    let (program, name) = match peer {
        Peer::X265 => (Program::X265, "x265"),
        Peer::Kvazaar => (Program::Kvazaar, "kvazaar"),
        Peer::None => return None,
    };
    match peer_version(name) {
        Ok(version) => _ = report.programs.insert(name.into(), version),
        Err(error) => report.skip(name, error),
    }
    report.programs.contains_key(name).then_some(program)
}

fn peer_version(name: &str) -> Result<String> {
    let mut command = Command::new(name);
    command.arg("--version");
    let messages = match process::run(command, &[]) {
        Err(error) if error.downcast_ref().map(std::io::Error::kind) == Some(std::io::ErrorKind::NotFound) => {
            bail!("it is not on PATH")
        }
        other => other?.messages,
    };
    let line = messages.lines().next().unwrap_or_default();
    if line.contains("hevc-me") {
        bail!("the program of that name on PATH is hevc-me");
    }
    Ok(line.rsplit("version ").next().unwrap_or(line).trim_start_matches("Kvazaar v").trim().into())
}

fn our_encoder(backend: Backend, device: Option<usize>) -> Result<Command> {
    let mut command = Command::new(crate::invocation::program()?);
    command.args(["encode", "--no-progress", "--backend", &backend.to_string()]);
    command.args(device.iter().flat_map(|device| ["--device".into(), device.to_string()]));
    Ok(command)
}

/// Tries a backend, and gives it with its GPU's name. `Auto` stands for the GPU that it finds.
fn resolve(backend: Backend, device: Option<usize>, folder: &Path) -> Result<(Backend, Option<String>)> {
    // With a named search on a pipe, the encoder does not ask whether this is too little work for a GPU.
    let frame = [b"FRAME\n".as_slice(), &[128; 64 * 64 * 3 / 2]].concat();
    let clip = [b"YUV4MPEG2 W64 H64 F25:1\n".as_slice(), &frame, &frame].concat();
    let (mut command, summary) = (our_encoder(backend, device)?, folder.join("trial.json"));
    command.args(["-", "--me", "hybrid", "-o"]).arg(folder.join("trial.hevc")).arg("--summary").arg(&summary);
    let messages = process::run(command, &clip)?.messages;
    let summary = Summary::read(&summary)?;
    let chosen = summary.backend.parse()?;
    if backend == Backend::Auto && chosen == Backend::Cpu {
        let reason = messages.lines().find_map(|line| line.split_once(" on cpu: "));
        bail!("{}", reason.map_or("none was found", |(_, reason)| reason));
    }
    Ok((chosen, (chosen != Backend::Cpu).then_some(summary.device)))
}

impl Contender {
    pub fn is_ours(self) -> bool {
        matches!(self.program, Program::Ours { .. })
    }

    /// Kvazaar 2.3.1 misreads the frames of a Y4M file, and says nothing.
    pub fn reads_raw(self) -> bool {
        self.program == Program::Kvazaar
    }

    /// The usual builds of the peers write eight bits of a reconstruction.
    pub fn writes_reconstruction(self, depth: u32) -> bool {
        self.is_ours() || depth == 8
    }

    /// The least is the anchor: x265 before our own encoder on the CPU, and the default preset before the others.
    fn rank_as_anchor(self) -> (u8, bool) {
        let program = match self.program {
            Program::X265 => 0,
            Program::Ours { backend: Backend::Cpu, .. } => 1,
            _ => 2,
        };
        (program, self.preset != Preset::Medium)
    }

    fn preset_name(self) -> String {
        format!("{:?}", self.preset).to_lowercase()
    }

    /// The nearest setting that the encoder takes.
    pub fn rounded(self, setting: f64) -> f64 {
        if self.program == Program::Kvazaar { setting.round() } else { (10.0 * setting).round() / 10.0 }
    }

    pub fn command(self, run: &EncodeRun) -> Result<Command> {
        let video = run.clip.video;
        let (setting, depth) = (run.setting.to_string(), video.depth.to_string());
        let tune = if run.metric == Metric::Psnr { "psnr" } else { "ssim" };
        let mut command = match self.program {
            Program::Ours { backend, device } => our_encoder(backend, device)?,
            Program::X265 => Command::new("x265"),
            Program::Kvazaar => Command::new("kvazaar"),
        };
        command.args(["--preset", &self.preset_name()]);
        match self.program {
            Program::Ours { .. } => command.args(["--tune", tune, "--crf", &setting, "--summary"]).arg(run.summary),
            Program::X265 => command.args(["--tune", tune, "--crf", &setting, "-D", &depth]).args([
                "--no-info",
                "--no-progress",
                "--log-level",
                "error",
                "--input",
            ]),
            Program::Kvazaar => command
                .args(["--qp", &setting, "--vaq", if run.metric == Metric::Ssim { "5" } else { "0" }])
                .args(["--input-res", &video.size.to_string(), "--input-bitdepth", &depth])
                .args(["--input-fps", &video.frame_rate.to_string()])
                .args(["--period", "256", "--hash", "none", "--no-info", "--no-psnr", "--input"]),
        };
        command.arg(if self.reads_raw() { run.clip.raw_path() } else { run.clip.path.clone() });
        command.arg("-o").arg(run.stream);
        if let Some(path) = run.reconstruction {
            command.arg(if self.program == Program::Kvazaar { "--debug" } else { "--recon" }).arg(path);
        }
        Ok(command)
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.program {
            Program::Ours { backend, .. } => write!(formatter, "hevc-me {} on {backend}", self.preset_name()),
            Program::X265 => write!(formatter, "x265 {}", self.preset_name()),
            Program::Kvazaar => write!(formatter, "kvazaar {}", self.preset_name()),
        }
    }
}
