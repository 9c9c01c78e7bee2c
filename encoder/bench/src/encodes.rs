//! The encode table of one clip: each encoder's rate-distortion curves, then its speed at the anchor's quality.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use hevc_me::Frame;
use hevc_me_dsp::median;
use hevc_me_media::{FrontEnd, Input, InputOptions, Layout, Quality};
use rayon::prelude::*;

use crate::GoOn;
use crate::clip::Staged;
use crate::contender::{Contender, EncodeRun, Metric, Summary};
use crate::curve::{Point, bd_rate, setting_for};
use crate::process::{self, Finished};
use crate::report::{Encode, Spread};

const STREAM: &str = "stream.hevc";
/// The CRF of each point of a curve.
const SETTINGS: [f64; 4] = [20.0, 24.0, 28.0, 32.0];
/// The anchor's point whose PSNR every timed run matches.
const TIMED_POINT: usize = 2;

/// One clip, and how it is measured.
pub struct Contest<'a> {
    pub name: &'a str,
    pub clip: &'a Staged,
    /// The clip of the timed runs.
    pub timed: &'a Staged,
    pub with_ssim: bool,
    pub runs: u32,
    /// For streams and reconstructions.
    pub folder: &'a Path,
    pub go_on: GoOn<'a>,
    pub front_end: &'static dyn FrontEnd,
}

impl Contest<'_> {
    /// The result of each contender, relative to the first. One that fails does not stop the others.
    pub fn run(&self, contenders: &[Contender]) -> Vec<Result<Encode>> {
        let mut results: Vec<_> = contenders.iter().map(|&contender| self.curves(contender)).collect();
        let target = results.iter().flatten().next().map_or(0.0, |first| first.curve[TIMED_POINT].psnr);
        for (contender, result) in contenders.iter().zip(&mut results) {
            if let Ok(encode) = result {
                encode.timed_setting = contender.rounded(matching(encode, target).unwrap_or(SETTINGS[TIMED_POINT]));
            }
        }
        self.time_all(contenders, &mut results);
        compare_with_first(&mut results);
        results
    }

    fn curves(&self, contender: Contender) -> Result<Encode> {
        (self.go_on)()?;
        self.front_end.info(format!("{}: measuring the quality of {contender}", self.name));
        let curve =
            |metric| SETTINGS.iter().map(|&setting| self.point(contender, metric, setting)).collect::<Result<_>>();
        Ok(Encode {
            encoder: contender.to_string(),
            curve: curve(Metric::Psnr)?,
            ssim_curve: if self.with_ssim { curve(Metric::Ssim)? } else { Vec::new() },
            ..Encode::default()
        })
    }

    fn point(&self, contender: Contender, metric: Metric, setting: f64) -> Result<Point> {
        let (raw, depth) = (self.folder.join("reconstruction.yuv"), self.clip.video.depth);
        let reconstruction = contender.writes_reconstruction(depth).then_some(raw.as_path());
        let bytes = self.encode(contender, self.clip, (metric, setting), reconstruction)?.bytes;
        let quality = match reconstruction {
            Some(raw) => self.quality(raw)?,
            None => {
                self.quality(&self.folder.join(STREAM)).context("its quality at 10 bits is measured through ffmpeg")?
            }
        };
        Ok(Point {
            setting,
            bytes,
            psnr: quality.psnr_yuv(),
            psnr_luma: quality.psnr()[0],
            ssim: quality.ssim_decibels(),
        })
    }

    /// Measures raw frames or a stream.
    fn quality(&self, path: &Path) -> Result<Quality> {
        let video = self.clip.video;
        let raw = InputOptions {
            input_res: Some(video.size),
            input_depth: Some(video.depth),
            input_csp: Some(Layout::I420),
            fps: Some(video.frame_rate),
            front_end: self.front_end,
            ..InputOptions::default()
        };
        let (source, decoded) =
            (Input::open(&self.clip.path, &InputOptions::default(), None)?, Input::open(path, &raw, None)?);
        let mut pairs = source.zip(decoded).peekable();
        let (mut total, mut frames) = (Quality::default(), 0);
        while pairs.peek().is_some() {
            // Few frames at once, because this process's peak memory is a floor under that of its children.
            let batch = pairs.by_ref().take(rayon::current_num_threads().min(4)).map(|(a, b)| Ok((a?, b?)));
            let batch: Vec<_> = batch.collect::<Result<_>>()?;
            let shape = |frame: &Frame| (frame.width(), frame.height(), frame.bit_depth());
            ensure!(batch.iter().all(|(a, b)| shape(a) == shape(b)), "it changed the size or the depth");
            let qualities: Vec<_> =
                batch.par_iter().map(|(source, decoded)| Quality::between(source, decoded)).collect();
            qualities.into_iter().for_each(|quality| total += quality);
            frames += batch.len() as u64;
        }
        ensure!(frames == self.clip.frames, "it coded {frames} frames of {}", self.clip.frames);
        Ok(total)
    }

    /// Each round runs every contender once, so that a change in the machine's load falls on all alike.
    fn time_all(&self, contenders: &[Contender], results: &mut [Result<Encode>]) {
        let mut runs: Vec<Vec<Run>> = contenders.iter().map(|_| Vec::new()).collect();
        for round in (1..=self.runs).take_while(|_| (self.go_on)().is_ok()) {
            self.front_end.info(format!("{}: timing, round {round} of {}", self.name, self.runs));
            for ((&contender, result), runs) in contenders.iter().zip(&mut *results).zip(&mut runs) {
                let Ok(encode) = result else { continue };
                match self.encode(contender, self.timed, (Metric::Psnr, encode.timed_setting), None) {
                    Ok(run) => runs.push(run),
                    Err(error) => *result = Err(error),
                }
            }
        }
        for (result, runs) in results.iter_mut().zip(runs) {
            if let (Ok(encode), false) = (result, runs.is_empty()) {
                self.record(encode, runs);
            }
        }
    }

    fn record(&self, encode: &mut Encode, mut runs: Vec<Run>) {
        let processes = || runs.iter().map(|run| &run.process);
        encode.fps = Spread::of(processes().map(|process| self.timed.frames as f64 / process.seconds));
        encode.cores_busy = Spread::of(processes().map(|process| process.cpu_seconds / process.seconds)).median;
        encode.peak_memory_bytes = processes().map(|process| process.peak_memory_bytes).max().unwrap_or_default();
        let mut times: Vec<_> = processes().map(|process| process.seconds.to_bits()).zip(0..).collect();
        let median = runs.swap_remove(median(&mut times).1).summary;
        (encode.stages, encode.splits) = (median.stages, median.split.into_iter().flatten().collect());
    }

    fn encode(
        &self,
        contender: Contender,
        clip: &Staged,
        (metric, setting): (Metric, f64),
        reconstruction: Option<&Path>,
    ) -> Result<Run> {
        (self.go_on)()?;
        let (stream, summary) = (&self.folder.join(STREAM), &self.folder.join("summary.json"));
        // What an earlier encoder wrote must not pass for this one's.
        for stale in [Some(stream.as_path()), reconstruction].into_iter().flatten().filter(|path| path.exists()) {
            fs::remove_file(stale)?;
        }
        let process = process::run(
            contender.command(&EncodeRun { clip, metric, setting, stream, reconstruction, summary })?,
            &[],
        )?;
        let bytes = fs::metadata(stream).context("it wrote no stream")?.len();
        Ok(Run {
            process,
            bytes,
            summary: if contender.is_ours() { Summary::read(summary)? } else { Summary::default() },
        })
    }
}

struct Run {
    process: Finished,
    bytes: u64,
    summary: Summary,
}

/// The setting that gives this PSNR. On a clip that is coded without loss, every setting does.
fn matching(encode: &Encode, psnr: f64) -> Option<f64> {
    let is_equal = encode.curve[TIMED_POINT].psnr == psnr;
    if is_equal { Some(SETTINGS[TIMED_POINT]) } else { setting_for(&encode.curve, psnr) }
}

fn compare_with_first(results: &mut [Result<Encode>]) {
    let Some(Ok(anchor)) = results.first() else { return };
    let (curve, ssim_curve, fps) = (anchor.curve.clone(), anchor.ssim_curve.clone(), anchor.fps.median);
    for encode in results.iter_mut().flatten() {
        encode.bd_rate = bd_rate(&curve, &encode.curve, |point| point.psnr);
        encode.bd_rate_luma = bd_rate(&curve, &encode.curve, |point| point.psnr_luma);
        encode.bd_rate_ssim = bd_rate(&ssim_curve, &encode.ssim_curve, |point| point.ssim);
        encode.speed = matching(encode, curve[TIMED_POINT].psnr).map(|_| encode.fps.median / fps);
    }
}
