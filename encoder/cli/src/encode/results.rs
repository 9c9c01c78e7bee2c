//! Where packets go: the stream, and each report that was asked for.

use std::path::{Path, PathBuf};

use anyhow::Result;
use hevc_me::{Frame, Packet, SplitLog, Statistics};

use super::EncodeFlags;
use super::measure::Meter;
use super::passes::Passes;
use super::progress::Progress;
use super::recon::ReconWriter;
use super::report::{Summary, Tally, csv_row};
use super::targets::Targets;
use crate::bitstream::AccessUnit;
use crate::log;
use crate::output::{OutputFile, Outputs, StreamWriter};

pub struct Results {
    stream: StreamWriter,
    recon: Option<ReconWriter>,
    csv: Option<OutputFile>,
    summary: Option<OutputFile>,
    split_log: Option<OutputFile>,
    meter: Meter,
    tally: Tally,
    progress: Progress,
    passes: Passes,
    targets: Targets,
}

impl Results {
    /// Opens every output, and writes nothing yet.
    pub fn open(outputs: &mut Outputs, path: &Path, flags: &EncodeFlags, passes: Passes, tally: Tally) -> Result<Self> {
        let (reports, video) = (&flags.reports, tally.video);
        let stream = StreamWriter::open(outputs, path, video.frames)?;
        let recon = reports.recon.as_ref().map(|path| ReconWriter::open(outputs, path, video)).transpose()?;
        let mut open = |path: &Option<PathBuf>, role| path.as_ref().map(|path| outputs.open(path, role)).transpose();
        Ok(Self {
            stream,
            recon,
            csv: open(&reports.csv, "--csv")?,
            summary: open(&reports.summary, "--summary")?,
            split_log: open(&reports.split_log, "--split-log")?,
            meter: Meter::new(reports.psnr, reports.ssim),
            tally,
            passes,
            progress: Progress::new(video.frames, !reports.no_progress),
            targets: Targets::new(flags, video),
        })
    }

    /// Takes note of a frame on its way to the encoder.
    pub fn note_source(&mut self, frame: &Frame) -> Result<()> {
        self.meter.keep_source(frame);
        self.passes.note_source(frame)
    }

    /// Writes a packet everywhere.
    pub fn add(&mut self, packet: &Packet) -> Result<()> {
        self.stream.write(AccessUnit { data: packet.data(), pts: packet.pts(), is_keyframe: packet.is_keyframe() })?;
        let (order, scores) = (self.tally.frames(), self.meter.measure(packet));
        self.tally.add(packet);
        self.targets.add(packet);
        self.passes.add(packet);
        self.progress.show(&self.tally);
        if let Some(csv) = &mut self.csv {
            csv.append(csv_row(order, packet, &scores).as_bytes())?;
        }
        self.recon.as_mut().map_or(Ok(()), |recon| recon.add(packet))
    }

    /// Finishes the stream, then reports on what it holds. `is_complete` says that no frame is missing.
    pub fn finish(mut self, statistics: &Statistics, is_complete: bool) -> Result<()> {
        self.progress.finish(&self.tally);
        let finished = self.stream.finish(is_complete);
        if self.tally.frames() == 0 {
            return finished;
        }
        let summary = Summary::new(&self.tally, self.stream.length(), statistics, self.meter.means(), is_complete);
        log::info(&summary);
        self.targets.warn_of_misses(is_complete.then_some(self.tally.kilobit_rate()));
        if let Some(file) = &mut self.split_log {
            file.append(summary.split.iter().copied().collect::<SplitLog>().to_string().as_bytes())?;
        }
        if let Some(file) = &mut self.summary {
            file.append((serde_json::to_string_pretty(&summary)? + "\n").as_bytes())?;
        }
        finished?;
        if is_complete { self.passes.finish() } else { Ok(()) }
    }
}
