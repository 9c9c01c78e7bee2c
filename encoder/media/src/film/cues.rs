//! Fits text subtitles to a part of a film, and tells where MP4 changes the times of subtitles and chapters.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::cargo::{Cargo, Kind, Track, describe};
use super::codecs::{self, Way};
use super::window::Window;
use crate::ffmpeg::{self, Process};

/// Times that differ by fewer seconds differ only by their rounding.
const ROUNDING: f64 = 0.002;
/// A chapter may miss its neighbour, or the start, by a picture or by the sound's priming.
const LEAST_GAP: f64 = 0.1;

impl Window {
    /// Of times on the source's clock, those that lie in the output, on its clock and in order.
    fn meets(self, times: impl Iterator<Item = Range<f64>>) -> Vec<Range<f64>> {
        let shifted = times.map(|time| time.start - self.start..time.end - self.start);
        let mut met: Vec<_> = shifted.filter(|time| time.end > ROUNDING && time.start < self.end()).collect();
        met.sort_by(|one, other| one.start.total_cmp(&other.start));
        met
    }

    fn end(self) -> f64 {
        self.length.unwrap_or(f64::INFINITY)
    }

    fn cuts(self, cue: &Range<f64>) -> bool {
        (self.is_cut && cue.start < 0.0) || cue.end > self.end() + ROUNDING
    }
}

impl Cargo {
    pub(super) fn fit_cues(&mut self, window: Window) -> Result<()> {
        let (is_part, is_mp4) = (window.is_cut || window.length.is_some(), self.is_mp4());
        // MP4's own subtitles cannot overlap.
        let may_overlap = |track: &Track| is_mp4 && track.way != Way::Copied;
        let is_wanted = |track: &Track| {
            track.kind == Kind::Subtitles && codecs::is_text(&track.stream) && (is_part || may_overlap(track))
        };
        if self.film.probe.may_jump() || !self.tracks.iter().any(is_wanted) {
            return Ok(());
        }
        let all = self.film.probe.cues(window.length.map(|length| window.start + length))?;
        let mut tracks = self.tracks.clone();
        for track in tracks.iter_mut().filter(|track| is_wanted(track)) {
            let own = all.iter().filter(|(stream, _)| track.stream["index"] == *stream);
            let cues = window.meets(own.map(|(_, time)| time.clone()));
            if may_overlap(track) && cues.windows(2).any(|pair| pair[0].end > pair[1].start + ROUNDING) {
                let (name, format) = (describe(&track.stream), self.format);
                let warning = format!("{name} has cues that overlap, which {format} ends when the next one starts");
                self.front_end.warning(format!("{warning}; .mkv would keep their times"));
            }
            if cues.iter().any(|cue| window.cuts(cue)) {
                let warn = |error: &_| {
                    let name = describe(&track.stream);
                    self.front_end.warning(format!("{name} is cut only between its cues, since {error:#}"));
                };
                track.clipped = self.clip(track, window).inspect_err(warn).ok().map(Arc::new);
            }
        }
        self.tracks = tracks;
        Ok(())
    }

    /// A file of the track's cues, each shortened to the window. It takes a run of its own, since ffmpeg 5.1's `setts`
    /// loses the last cue of a track that is converted.
    fn clip(&self, track: &Track, window: Window) -> Result<NamedTempFile> {
        let (mut command, file) = (ffmpeg::command(), NamedTempFile::new().context("cannot make a temporary file")?);
        self.film.probe.add_input(&mut command, window.start);
        command.args(["-y", "-map", &format!("0:{}", track.stream["index"]), "-map_chapters", "-1", "-c", "copy"]);
        let end = window.length.map_or("PTS+DURATION".into(), |length| format!(r"min(PTS+DURATION\,{length:.6}/TB)"));
        let shorten = format!(r"setts=pts=max(PTS\,0):dts=max(DTS\,0):duration={end}-max(PTS\,0)");
        command.arg("-bsf").arg(format!(r"noise=amount=0:drop=lt(pts\,0)*lte(pts+duration\,0),{shorten}"));
        command.args(window.length.iter().flat_map(|length| ["-t".into(), format!("{length:.6}")]));
        let muxer = if track.stream["codec_name"] == "mov_text" { "mp4" } else { "matroska" };
        command.args(["-f", muxer]).arg(ffmpeg::url(file.path()));
        Self::outcome(&mut Process::start(command)?.0).map(|_| file)
    }

    pub(super) fn warn_of_chapter_gaps(&self, window: Window) {
        let chapters = window.meets(self.film.probe.chapters.iter().cloned());
        let has_gaps = chapters.first().is_some_and(|first| first.start > LEAST_GAP)
            || chapters.windows(2).any(|pair| (pair[1].start - pair[0].end).abs() > LEAST_GAP);
        if self.has_chapters && self.is_mp4() && has_gaps {
            self.front_end.warning(format!(
                "the chapters' times change: in {} the first starts at 0, and each lasts until the next; \
                 .mkv would keep them",
                self.format
            ));
        }
    }
}
