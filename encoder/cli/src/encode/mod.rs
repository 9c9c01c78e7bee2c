//! `hevc-me encode`: frames from the input go through the encoder into the stream and the reports.

mod flags;
mod measure;
mod passes;
mod progress;
mod rate_check;
mod report;
mod results;

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use hevc_me::{Encoder, Frame, Settings};
use hevc_me_media::{Input, Outputs, Usage, Video};

pub use self::flags::EncodeFlags;
use self::passes::Passes;
use self::report::Tally;
use self::results::Results;
use crate::log;
use crate::signals::Signals;

/// How often signals and packets are looked at while the input stalls.
const POLL: Duration = Duration::from_millis(20);

/// Runs the subcommand. No output is touched until the first picture has been coded.
pub fn run(flags: &EncodeFlags) -> Result<()> {
    let started = Instant::now();
    let (input_path, output_path) = flags.paths()?;
    let search = flags.search.settings()?;
    let mut input = Input::open(input_path, &flags.reading.options(), flags.coding.depth()?)?;
    input.set_tags(flags.colour.overrule(input.video().tags));
    let video = input.video();
    let builder = settings(flags, video)?.search(search).coder(flags.coder);

    let mut outputs = Outputs::default();
    outputs.protect(input_path, "the input");
    if let Some(path) = &flags.search.split_replay {
        outputs.protect(path, "--split-replay");
    }
    let signals = Signals::watch()?;
    let passes = Passes::open(&mut outputs, flags, video)?;
    let settings = builder.first_pass(passes.earlier()).build().map_err(Usage::caused_by)?;
    let mut results = Results::open(&mut outputs, &output_path, flags, passes, Tally::new(video, started))?;
    let frames = input.read_ahead()?;
    let mut encoder = Encoder::new(settings)?;
    flags.announce_default_outputs(&output_path);
    log::info(format_args!("encoding {} at {} bits and {} fps", video.size, video.depth, video.frame_rate));

    let encoded = encode(&frames, &signals, &mut encoder, &mut results);
    let finished = results.finish(&encoder, encoded.is_ok());
    if encoded.is_ok() {
        // Its threads and its device are idle, and the process's end frees them sooner than they free themselves.
        std::mem::forget(encoder);
    }
    match (encoded, finished) {
        (Err(error), Err(later)) => {
            log::error(format_args!("{error:#}"));
            Err(later)
        }
        (encoded, finished) => encoded.and(finished),
    }
}

fn settings(flags: &EncodeFlags, video: Video) -> Result<hevc_me::SettingsBuilder> {
    let reports = &flags.reports;
    let builder = Settings::builder(video.size.width, video.size.height)
        .frame_rate(video.frame_rate.numerator, video.frame_rate.denominator)
        .bit_depth(video.depth)
        .repeat_headers(flags.coding.repeats_headers() || flags.colour.is_hdr10())
        .keep_reconstruction(reports.recon.is_some() || reports.psnr || reports.ssim);
    let builder = video.frames.into_iter().fold(builder, hevc_me::SettingsBuilder::frame_count);
    flags.coding.apply(flags.colour.apply(builder, video.tags))
}

/// Codes every frame. After a signal or a failure of the input, the frames already read are still coded and written.
fn encode(
    frames: &Receiver<Option<Result<Frame>>>,
    signals: &Signals,
    encoder: &mut Encoder,
    results: &mut Results,
) -> Result<()> {
    let reading = loop {
        let next = frames.recv_timeout(POLL);
        if let Err(stopped) = signals.check() {
            break Err(stopped);
        }
        match next {
            Ok(Some(Ok(frame))) => match results.note_source(&frame) {
                Ok(()) => encoder.send(frame)?,
                mismatch => break mismatch,
            },
            Ok(Some(Err(error))) => break Err(error),
            Ok(None) => break Ok(()),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break Err(anyhow!("a thread that reads the input panicked")),
        }
        take_packets(encoder, results)?;
    };
    encoder.finish();
    take_packets(encoder, results)?;
    signals.check()?;
    reading
}

fn take_packets(encoder: &mut Encoder, results: &mut Results) -> Result<()> {
    loop {
        let packet = encoder.receive();
        results.note_search(encoder);
        match packet? {
            Some(packet) => results.add(&packet, encoder)?,
            None => return Ok(()),
        }
    }
}
