//! What a compressed input holds besides its pictures: sound, subtitles, chapters and tags. ffmpeg copies them.

mod cargo;
mod codecs;
mod coding;
mod cues;
mod language;
mod tags;
mod transfer;
mod window;

pub(crate) use self::cargo::Cargo;
pub(crate) use self::transfer::Feed;
pub(crate) use self::window::Span;
use crate::ffmpeg::{Probe, tag};
use crate::output::Format;

/// The rest of an [input](crate::Input::film), for [an output](crate::StreamOptions::film) to carry over.
#[derive(Clone)]
pub struct Film {
    pub(crate) probe: Probe,
    /// A longer look at it, for tracks that start late.
    pub(crate) further: Option<Probe>,
    /// Whether nothing is wanted of it.
    pub(crate) video_only: bool,
    /// What its pictures have that no encode keeps.
    pub(crate) picture_losses: Vec<&'static str>,
    /// When the first picture that decodes is shown, unless the pictures are given other times.
    pub(crate) first_seconds: Option<f64>,
    /// Whether pictures are left out at the start, and at the end.
    pub(crate) starts_late: bool,
    pub(crate) ends_early: bool,
}

impl Film {
    /// Whether its 3D layout is a tag that ffmpeg carries into this format.
    pub(crate) fn keeps_stereo_in(&self, format: Format) -> bool {
        format == Format::Matroska && tag(&self.probe.video, "stereo_mode").is_some()
    }
}
