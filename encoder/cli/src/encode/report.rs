//! The figures of an encode: running totals, CSV rows and the closing summary.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::time::Instant;

use hevc_me::{Coder, Encoder, Packet, SearchChoice};
use hevc_me_media::Video;

use super::measure::Scores;

const SUMMARY_VERSION: u32 = 1;

/// Totals of the packets so far.
pub struct Tally {
    pub video: Video,
    started: Instant,
    bytes: u64,
    qp_sum: f64,
    /// How long the pictures last.
    video_seconds: f64,
    /// Each picture's split and coder.
    pub choices: Vec<(Option<f32>, Coder)>,
}

impl Tally {
    pub fn new(video: Video, started: Instant) -> Self {
        Self { video, started, bytes: 0, qp_sum: 0.0, video_seconds: 0.0, choices: Vec::new() }
    }

    pub fn add(&mut self, packet: &Packet, video_seconds: f64) {
        self.video_seconds = video_seconds;
        self.bytes += packet.data().len() as u64;
        self.qp_sum += f64::from(packet.qp());
        self.choices.push((packet.split(), packet.coder()));
    }

    pub fn frames(&self) -> u64 {
        self.choices.len() as u64
    }

    pub fn seconds(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    /// Frames coded in a second.
    pub fn speed(&self) -> f64 {
        self.frames() as f64 / self.seconds()
    }

    /// Kilobits in a second of video, without the container's.
    pub fn kilobit_rate(&self) -> f64 {
        self.bytes as f64 * 8e-3 / self.video_seconds.max(f64::MIN_POSITIVE)
    }
}

/// The row of the picture that is `order`th in coding order, after the header if it is the first.
pub fn csv_row(order: u64, packet: &Packet, scores: &Scores) -> String {
    let mut text = String::new();
    if order == 0 {
        let names: String = scores.iter().map(|(name, _)| format!(",{name}")).collect();
        text = format!("order,frame,type,keyframe,qp,bytes,split{names}\n");
    }
    let values: String = scores.iter().map(|(_, value)| format!(",{value:.5}")).collect();
    let split = packet.split().map(|share| share.to_string()).unwrap_or_default();
    let (frame, kind, keyframe) = (packet.frame_number(), packet.picture_type(), u8::from(packet.is_keyframe()));
    let _ = writeln!(
        text,
        "{order},{frame},{kind:?},{keyframe},{:.2},{},{split}{values}",
        packet.qp(),
        packet.data().len()
    );
    text
}

#[derive(serde::Serialize)]
struct PicturesByCoder {
    cpu: usize,
    gpu: usize,
}

/// What `--summary` writes. Its `Display` is the closing line.
#[derive(serde::Serialize)]
pub struct Summary {
    version: u32,
    complete: bool,
    frames: u64,
    bytes: u64,
    seconds: f64,
    fps: f64,
    kbps: f64,
    mean_qp: f64,
    #[serde(flatten)]
    scores: BTreeMap<&'static str, f64>,
    width: u32,
    height: u32,
    depth: u32,
    backend: String,
    device: String,
    me: String,
    coders: PicturesByCoder,
    stages: BTreeMap<&'static str, f64>,
    split: Vec<Option<f32>>,
}

impl Summary {
    pub fn new(tally: &Tally, bytes: u64, encoder: &Encoder, scores: Scores, complete: bool) -> Self {
        let choice = encoder.search_choice();
        let describe = |text: fn(&SearchChoice) -> String| choice.as_ref().map(text).unwrap_or_default();
        let coded_by = |coder| tally.choices.iter().filter(|choice| choice.1 == coder).count();
        Self {
            version: SUMMARY_VERSION,
            complete,
            frames: tally.frames(),
            bytes,
            seconds: tally.seconds(),
            fps: tally.speed(),
            kbps: tally.kilobit_rate(),
            mean_qp: tally.qp_sum / tally.frames() as f64,
            scores: scores.into_iter().collect(),
            width: tally.video.size.width,
            height: tally.video.size.height,
            depth: tally.video.depth,
            backend: describe(|choice| choice.backend().to_string()),
            device: describe(|choice| choice.device().unwrap_or("CPU").to_owned()),
            me: describe(|choice| choice.method().to_string()),
            coders: PicturesByCoder { cpu: coded_by(Coder::Cpu), gpu: coded_by(Coder::Gpu) },
            stages: encoder.statistics().stages().map(|(name, time)| (name, time.as_secs_f64())).collect(),
            split: tally.choices.iter().map(|&(split, _)| split).collect(),
        }
    }

    pub fn to_json(&self) -> serde_json::Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { frames, seconds, fps, kbps, bytes, mean_qp, .. } = self;
        write!(formatter, "encoded {frames} frames in {seconds:.2}s ({fps:.2} fps), {kbps:.2} kb/s, ")?;
        write!(formatter, "{bytes} bytes, mean QP {mean_qp:.2}")?;
        let mut shares = self.split.iter().flatten();
        if let (Some(first), Some(last)) = (shares.next(), shares.next_back()) {
            write!(formatter, ", split {first:.2} to {last:.2}")?;
        }
        if self.coders.gpu > 0 {
            write!(formatter, ", {} coded by the GPU and {} by the CPU", self.coders.gpu, self.coders.cpu)?;
        }
        for (name, value) in &self.scores {
            write!(formatter, ", {} {value:.4}", name.to_uppercase().replace('_', "-"))?;
        }
        Ok(())
    }
}
