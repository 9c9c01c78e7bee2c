//! `hevc-me encode`: frames from the input go through the encoder into the stream and the reports.

mod flags;
mod job;
mod measure;
mod passes;
mod rate_check;
mod report;
mod results;

use anyhow::Result;
use hevc_me::Encoder;
use hevc_me_media::{Input, Outputs};

pub use self::flags::{EncodeFlags, has_content};
pub use self::job::{Job, Source, apply, check_settings};
pub use self::report::Tally;
use crate::log::{self, Stderr};
use crate::progress::{Progress, Status};
use crate::signals::Signals;

/// Encodes one input. No output is touched until the first picture has been coded.
pub fn run(flags: &EncodeFlags) -> Result<()> {
    let (input_path, output_path) = flags.paths()?;
    let search = flags.search.settings()?;
    let source = Source::open(input_path, flags, &Stderr)?;
    let video = source.video();

    let mut outputs = Outputs::default();
    Input::files(input_path)?.iter().for_each(|path| outputs.protect(path, "the input"));
    if let Some(path) = &flags.search.split_replay {
        outputs.protect(path, "--split-replay");
    }
    let signals = Signals::watch()?;
    let (mut job, settings) = Job::open(source, &mut outputs, &output_path, flags, search)?;
    let mut encoder = Encoder::new(settings)?;
    flags.announce_default_outputs(&output_path);
    log::info(format_args!("encoding {} at {} bits and {} fps", video.size, video.depth, video.frame_rate));
    log::info(flags.colour.describe(video.tags));

    let mut progress = Progress::new(video.frames, "frames", flags.shows_progress());
    let status = |tally: &Tally| Status {
        done: tally.frames(),
        details: format!("{:.2} fps, {:.2} kb/s", tally.speed(), tally.kilobit_rate()),
    };
    let encoded = job.encode(&mut encoder, &signals, |tally| {
        progress.show(|| status(tally));
        Ok(())
    });
    progress.finish(status(job.tally()));
    let finished = job.finish(&encoder, encoded);
    if finished.is_ok() {
        // Its threads and its device are idle, and the process's end frees them sooner than they free themselves.
        std::mem::forget(encoder);
    }
    finished
}
