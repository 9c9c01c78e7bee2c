//! Finds the streams that start after ffmpeg's usual look at a file has ended, which is at 5 MB or about five seconds.

use std::ffi::OsString;
use std::process::Stdio;

use anyhow::Result;
use serde_json::Value;

use super::{Probe, number};

/// After its look ffmpeg reads these formats again from the start, so it need not keep what it has seen.
const REREAD: [&str; 2] = ["mpegts", "mpeg"];
const KEEPING_NOTHING: [&str; 4] = ["-fflags", "nobuffer", "-probesize", "1000T"];
/// Of other formats it keeps all in memory.
const KEEPING_ALL: [&str; 2] = ["-probesize", "128M"];
const LONGER_THAN_ANY_FILM: f64 = 1e7;
/// Every run repeats the look, so that for the video is first given only so many seconds.
const USUAL_WAIT_FOR_VIDEO: f64 = 60.0;

/// Whether ffmpeg has seen enough of a stream to copy it.
pub fn is_described(stream: &Value) -> bool {
    match stream["codec_type"].as_str() {
        Some("video") => stream["width"].as_u64() > Some(0),
        Some("audio") => stream["channels"].as_u64() > Some(0) && number(&stream["sample_rate"]) > Some(0.0),
        _ => true,
    }
}

/// Whether two looks at a file show the same stream. Their indices may differ.
pub fn is_same_stream(one: &Value, other: &Value) -> bool {
    let key = if one["id"].is_null() { "index" } else { "id" };
    one[key] == other[key]
}

impl Probe {
    /// Whether its streams are described only by their own packets, which may start at any point and change their form.
    pub fn is_broadcast(&self) -> bool {
        REREAD.contains(&self.format()) || ["hls", "flv"].contains(&self.format())
    }

    /// Looks further if the video has not started yet.
    pub(super) fn with_late_video(self) -> Result<Self> {
        let has_video = |probe: &Self| !probe.video.is_null() && is_described(&probe.video);
        if self.is_broadcast() && !has_video(&self) {
            for seconds in [USUAL_WAIT_FOR_VIDEO, LONGER_THAN_ANY_FILM] {
                if let Some(probe) = Some(self.look_for(seconds)?).filter(has_video) {
                    return Ok(probe);
                }
            }
        }
        Ok(self)
    }

    /// A look at all that is wanted of the file, if that could show more streams.
    pub fn look_further(&self) -> Result<Option<Self>> {
        let may_lack_streams = REREAD.contains(&self.format())
            || (self.format() == "flv" && !self.has_sound())
            || (self.is_broadcast() && !self.streams.iter().all(is_described));
        may_lack_streams.then(|| self.look_for(self.wanted_seconds.unwrap_or(LONGER_THAN_ANY_FILM))).transpose()
    }

    /// The streams of this further look that the `first` one lacks, or could not describe.
    pub fn streams_beyond<'a>(&'a self, first: &'a Self) -> impl Iterator<Item = &'a Value> {
        self.streams.iter().filter(|stream| {
            let known = first.streams.iter().find(|known| is_same_stream(known, stream));
            known.is_none_or(|known| !is_described(known) && is_described(stream))
        })
    }

    fn look_for(&self, seconds: f64) -> Result<Self> {
        let duration = ["-analyzeduration", &format!("{:.0}", 1e6 * seconds.min(LONGER_THAN_ANY_FILM))];
        // Of two like options the later counts, so these go just before `-i` and the name.
        let (earlier, name) = self.input.split_at(self.input.len() - 2);
        let input = |options: &[&str]| {
            let added = options.iter().chain(&duration).map(OsString::from);
            earlier.iter().cloned().chain(added).chain(name.iter().cloned()).collect()
        };
        let mut probe = Self::run(input(&KEEPING_NOTHING), Stdio::null())?;
        if !REREAD.contains(&self.format()) {
            // ffmpeg then fails on a stream that starts later still, which gets it a warning.
            probe.input = input(&KEEPING_ALL);
        }
        Ok(Self { least_jump: self.least_jump, wanted_seconds: self.wanted_seconds, ..probe })
    }
}
