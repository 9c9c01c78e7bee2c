//! One input on its way to one output, alone or in a batch.

use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use hevc_me::{Encoder, Frame, SearchSettings, Settings, SettingsBuilder};
use hevc_me_media::colour::PQ;
use hevc_me_media::{Format, FrontEnd, Input, InputOptions, Outputs, StreamOptions, Tags, Usage, Video};

use super::EncodeFlags;
use super::passes::Passes;
use super::report::Tally;
use super::results::Results;
use crate::log;
use crate::signals::Signals;

/// How often signals and packets are looked at while the input stalls.
const POLL: Duration = Duration::from_millis(20);

/// An open input, with the tags that the flags give it.
pub struct Source {
    input: Input,
    started: Instant,
    front_end: &'static dyn FrontEnd,
}

impl Source {
    pub fn open(path: &Path, flags: &EncodeFlags, front_end: &'static dyn FrontEnd) -> Result<Self> {
        let started = Instant::now();
        let (video_only, no_asm) = (flags.video_only, flags.coding.no_asm);
        let options = InputOptions { video_only, no_asm, front_end, ..flags.reading.options() };
        let mut input = Input::open(path, &options, flags.coding.depth()?)?;
        input.set_tags(flags.colour.overrule(input.video().tags));
        Ok(Self { input, started, front_end })
    }

    pub fn video(&self) -> Video {
        self.input.video()
    }
}

pub struct Job {
    frames: Receiver<Option<Result<Frame>>>,
    results: Results,
}

impl Job {
    /// Opens every output, and starts to read. Also returns the settings for its encoder.
    pub fn open(
        source: Source,
        outputs: &mut Outputs,
        path: &Path,
        flags: &EncodeFlags,
        search: SearchSettings,
    ) -> Result<(Self, Settings)> {
        let Source { mut input, started, front_end } = source;
        let (video, format) = (input.video(), Format::of_stream(path)?);
        let mut builder = apply(flags, Settings::builder(video.size.width, video.size.height), video.tags, search)?
            .frame_rate(video.frame_rate.numerator, video.frame_rate.denominator)
            .bit_depth(video.depth);
        builder = video.frames.into_iter().fold(builder, SettingsBuilder::frame_count);
        // What goes to a null device is a first pass, for an output that may well hold everything.
        let is_discarded = path == "/dev/null" || path.as_os_str().eq_ignore_ascii_case("NUL");
        if format == Format::AnnexB && !is_discarded {
            input.lose_times();
        } else if let Some(timing) = input.keep_times() {
            builder = builder.time_base(timing.time_base.numerator, timing.time_base.denominator);
            builder = timing.duration.into_iter().fold(builder, SettingsBuilder::duration);
        }
        if format == Format::Hls {
            // Each segment must decode on its own.
            builder = builder.open_gop(false);
        }
        let passes = Passes::open(outputs, flags, video)?;
        let settings = builder.first_pass(passes.earlier()).build().map_err(Usage::caused_by)?;
        let options = StreamOptions {
            film: input.film().filter(|_| !is_discarded),
            keeps_level: flags.coding.level().is_some(),
            no_high_tier: flags.coding.no_high_tier,
            front_end,
        };
        let results = Results::open(outputs, (path, options), flags, passes, Tally::new(video, started))?;
        Ok((Self { frames: input.read_ahead()?, results }, settings))
    }

    pub fn tally(&self) -> &Tally {
        &self.results.tally
    }

    /// Codes every frame, and calls `report` after writing each. After a signal or a failure of the input, the frames
    /// already read are still coded and written.
    pub fn encode(
        &mut self,
        encoder: &mut Encoder,
        signals: &Signals,
        mut report: impl FnMut(&Tally) -> Result<()>,
    ) -> Result<()> {
        let reading = loop {
            let next = self.frames.recv_timeout(POLL);
            if let Err(stopped) = signals.check() {
                break Err(stopped);
            }
            match next {
                Ok(Some(Ok(frame))) => match self.results.note_source(&frame) {
                    Ok(()) => encoder.send(frame)?,
                    mismatch => break mismatch,
                },
                Ok(Some(Err(error))) => break Err(error),
                Ok(None) => break Ok(()),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break Err(anyhow!("a thread that reads the input panicked")),
            }
            self.take_packets(encoder, &mut report)?;
        };
        encoder.finish();
        self.take_packets(encoder, &mut report)?;
        signals.check()?;
        reading
    }

    fn take_packets(&mut self, encoder: &mut Encoder, report: &mut impl FnMut(&Tally) -> Result<()>) -> Result<()> {
        loop {
            let packet = encoder.receive();
            self.results.note_search(encoder);
            let Some(packet) = packet? else { return Ok(()) };
            self.results.add(&packet, encoder)?;
            report(&self.results.tally)?;
        }
    }

    /// Finishes the outputs, whatever [`Self::encode`] has returned.
    pub fn finish(self, encoder: &Encoder, encoded: Result<()>) -> Result<()> {
        let finished = self.results.finish(encoder, encoded.is_ok());
        match (encoded, finished) {
            // A disk that stopped the pictures stops the last of the sound too.
            (Err(error), Err(later)) if format!("{error:#}") != format!("{later:#}") => {
                log::error(format_args!("{error:#}"));
                Err(later)
            }
            (encoded, finished) => encoded.and(finished),
        }
    }
}

/// Refuses flags that would be wrong for any input.
pub fn check_settings(flags: &EncodeFlags, search: SearchSettings) -> Result<()> {
    flags.coding.depth()?;
    // The inputs may well be HDR.
    let tags = flags.colour.overrule(Tags { transfer: Some(PQ), ..Tags::default() });
    let builder = apply(flags, Settings::builder(8, 8), tags, search)?;
    Ok(builder.build().map(drop).map_err(Usage::caused_by)?)
}

/// Adds the flags that shape the stream.
pub fn apply(
    flags: &EncodeFlags,
    builder: SettingsBuilder,
    tags: Tags,
    search: SearchSettings,
) -> Result<SettingsBuilder> {
    let reports = &flags.reports;
    let builder = builder
        .search(search)
        .coder(flags.coder)
        .repeat_headers(flags.coding.repeats_headers() || flags.colour.is_hdr10())
        .keep_reconstruction(reports.recon.is_some() || reports.psnr || reports.ssim);
    flags.coding.apply(flags.colour.apply(builder, tags))
}
