//! Where the output lies on its source's clock.

use anyhow::Result;

use super::cargo::{Cargo, Kind};

/// Sound that starts at most this long before the film primes its decoder. Any earlier, it is hidden by an edit list.
const LONGEST_PRIMING: f64 = 0.1;
/// Enough of the first packets of sound to have one of each track.
const FIRST_PACKETS: usize = 64;

/// The pictures that were encoded, in seconds after the first one that decodes.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: f64,
    /// Infinite until it is known.
    pub length: f64,
    /// Whether the encode ran to its end.
    pub is_complete: bool,
}

/// Where the output lies on the source's clock, in seconds.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub start: f64,
    /// From there to the first picture.
    pub lead: f64,
    pub length: Option<f64>,
    /// Whether what comes before `start` must be dropped.
    pub is_cut: bool,
}

impl Cargo {
    /// Whether the other tracks end with the pictures, rather than where they do in the source.
    pub fn is_cut_short(&self, is_complete: bool) -> bool {
        self.film.ends_early || !is_complete
    }

    pub(super) fn window(&self, span: Span) -> Result<Window> {
        let probe = &self.film.probe;
        let first = self.film.first_seconds.unwrap_or(0.0) + span.start;
        let timed = || self.tracks.iter().filter(|track| matches!(track.kind, Kind::Sound | Kind::Subtitles));
        let starts = timed().filter(|track| !track.is_late).filter_map(|track| probe.start_of(&track.stream));
        // A late track may yet precede later pictures. A start before the file's own is on another clock.
        let late_starts = timed().filter(|track| track.is_late).filter_map(|track| probe.start_of(&track.stream));
        let earliest = starts.chain(late_starts.filter(|&start| start >= 0.0)).fold(first, f64::min);
        let is_primed = (-LONGEST_PRIMING..0.0).contains(&earliest) && first >= 0.0;
        let start = if self.film.starts_late {
            first
        } else if is_primed {
            0.0
        } else {
            earliest
        };
        let mut is_cut = self.film.starts_late;
        if !is_cut && probe.format() == "mov" && !self.is_mp4() && timed().next().is_some() {
            probe.read_packets("a", Some(FIRST_PACKETS), |packet| {
                let shown = packet.pts.zip(probe.tick_of(&packet)).map(|(pts, tick)| pts as f64 * tick);
                is_cut |= shown.is_some_and(|shown| shown < start - LONGEST_PRIMING);
            })?;
        }
        let length =
            (self.is_cut_short(span.is_complete) && span.length.is_finite()).then_some(first - start + span.length);
        Ok(Window { start, lead: first - start, length, is_cut })
    }
}

impl Window {
    /// Enough to show whether ffmpeg can write a track at all.
    pub fn trial(self) -> Self {
        Self { length: Some(self.lead + 2.0), ..self }
    }
}
