//! Where packets go: the stream, and each report that was asked for.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use hevc_me::{Encoder, Frame, Packet, SplitLog};
use hevc_me_media::{FrontEnd, OutputFile, Outputs, ReconWriter, StreamOptions, StreamWriter, Usage};

use super::EncodeFlags;
use super::measure::Meter;
use super::passes::Passes;
use super::rate_check::RateCheck;
use super::report::{Summary, Tally, csv_row};
use crate::log;

pub struct Results {
    stream: StreamWriter,
    recon: Option<ReconWriter>,
    csv: Option<OutputFile>,
    summary: Option<OutputFile>,
    split_log: Option<OutputFile>,
    meter: Meter,
    pub tally: Tally,
    passes: Passes,
    rate_check: RateCheck,
    front_end: &'static dyn FrontEnd,
    has_announced_search: bool,
}

impl Results {
    /// Opens every output, and writes nothing yet.
    pub fn open(
        outputs: &mut Outputs,
        (path, options): (&Path, StreamOptions),
        flags: &EncodeFlags,
        passes: Passes,
        tally: Tally,
    ) -> Result<Self> {
        let (reports, video) = (&flags.reports, tally.video);
        reports.csv.as_deref().map_or(Ok(()), refuse_x265_log)?;
        let front_end = options.front_end;
        let stream = StreamWriter::open(outputs, path, options)?;
        let recon =
            reports.recon.as_ref().map(|path| ReconWriter::open(outputs, path, "--recon", video)).transpose()?;
        let csv = reports.csv.as_ref().map(|path| outputs.open(path, "--csv")).transpose()?;
        let mut open =
            |path: &Option<PathBuf>, role| path.as_ref().map(|path| outputs.open_replaceable(path, role)).transpose();
        Ok(Self {
            stream,
            recon,
            csv,
            summary: open(&reports.summary, "--summary")?,
            split_log: open(&reports.split_log, "--split-log")?,
            meter: Meter::new(reports.psnr, reports.ssim),
            tally,
            passes,
            rate_check: RateCheck::new(flags),
            front_end,
            has_announced_search: false,
        })
    }

    /// Takes note of a frame on its way to the encoder.
    pub fn note_source(&mut self, frame: &Frame) -> Result<()> {
        self.meter.keep_source(frame);
        self.passes.note_source(frame)
    }

    /// Says which search was chosen, once that is known, and warns of any change of plan.
    pub fn note_search(&mut self, encoder: &mut Encoder) {
        if !self.has_announced_search
            && let Some(choice) = encoder.search_choice()
        {
            self.has_announced_search = true;
            log::info_once(choice);
        }
        encoder.notices().into_iter().for_each(log::warning);
    }

    /// Writes a packet everywhere.
    pub fn add(&mut self, packet: &Packet, encoder: &Encoder) -> Result<()> {
        self.stream.add(packet)?;
        let (order, scores) = (self.tally.frames(), self.meter.measure(packet));
        self.tally.add(packet, self.stream.seconds());
        self.rate_check.add(packet);
        self.passes.add(packet);
        // If the process is killed, no earlier summary may call this stream complete.
        if order == 0
            && let Some(file) = self.summary.as_mut().filter(|file| file.is_regular())
        {
            let summary = Summary::new(&self.tally, self.stream.length(), encoder, self.meter.means(), false);
            file.replace(summary.to_json()?.as_bytes())?;
        }
        if let Some(csv) = &mut self.csv {
            csv.append(csv_row(order, packet, &scores).as_bytes())?;
        }
        self.recon.as_mut().map_or(Ok(()), |recon| recon.add(packet))
    }

    /// Finishes the stream, then reports on what it holds. `is_complete` says that no frame is missing.
    pub fn finish(mut self, encoder: &Encoder, is_complete: bool) -> Result<()> {
        let finished = if is_complete { self.stream.finish() } else { self.stream.finish_early() };
        if self.tally.frames() == 0 {
            return finished;
        }
        let finished = finished.and_then(|()| if is_complete { self.passes.finish() } else { Ok(()) });
        let finished = finished.and(self.split_log.map_or(Ok(()), |mut file| {
            file.replace(self.tally.choices.iter().copied().collect::<SplitLog>().to_string().as_bytes())
        }));
        let is_complete = is_complete && finished.is_ok();
        let summary = Summary::new(&self.tally, self.stream.length(), encoder, self.meter.means(), is_complete);
        self.front_end.info(summary.to_string());
        self.rate_check.warn_of_misses(is_complete.then_some(self.tally.kilobit_rate()), self.front_end);
        finished.and(self.summary.map_or(Ok(()), |mut file| file.replace(summary.to_json()?.as_bytes())))
    }
}

/// x265 appends to its `--csv`, so that file may hold many runs, and ours would replace it.
fn refuse_x265_log(path: &Path) -> Result<()> {
    let mut start = [0; 12];
    let was_read = path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    let is_log = was_read && [b"Command, Dat", b"Encode Order"].contains(&&start);
    ensure!(!is_log, Usage(format!("--csv would replace x265's log in {}: name another file", path.display())));
    Ok(())
}
