//! Chooses what of a film goes into an output, and names all that does not.

use std::sync::Arc;

use serde_json::Value;
use tempfile::NamedTempFile;

use super::codecs::{self, Way};
use super::{Film, tags};
use crate::ffmpeg::{Probe, SoundForm, is_cover, is_described, is_same_stream, number, tag};
use crate::front_end::FrontEnd;
use crate::output::Format;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Sound,
    Subtitles,
    Attachment,
    Cover,
}

/// A stream of the source that is carried.
#[derive(Clone)]
pub struct Track {
    pub stream: Value,
    pub kind: Kind,
    pub way: Way,
    /// Whether the stream is one of [`Film::further`].
    pub is_late: bool,
    /// What all its sound is converted to, if that changes on the way.
    pub form: Option<SoundForm>,
    /// Its cues, shortened to the part of the film that is encoded.
    pub clipped: Option<Arc<NamedTempFile>>,
}

/// What an output takes from its source.
#[derive(Clone)]
pub struct Cargo {
    pub(super) film: Film,
    pub(super) format: Format,
    pub(super) tracks: Vec<Track>,
    pub(super) has_chapters: bool,
    /// Whether some tag has no usual place in an MP4 or a QuickTime file.
    pub(super) has_unusual_tags: bool,
    /// It is wrong once pictures are skipped or retimed.
    pub(super) keeps_timecode: bool,
    pub(super) front_end: &'static dyn FrontEnd,
}

/// Such as "audio track 2 (aac, ita)". The number is ffprobe's.
pub fn describe(stream: &Value) -> String {
    let kind = if is_cover(stream) { "cover picture" } else { stream["codec_type"].as_str().unwrap_or("data") };
    let codec = stream["codec_name"].as_str().filter(|&name| name != "bin_data");
    let codec = codec.or(stream["codec_tag_string"].as_str().filter(|tag| !tag.starts_with('[')));
    let details = [tag(stream, "filename").or(codec), tag(stream, "language").filter(|&language| language != "und")];
    let details = details.into_iter().flatten().collect::<Vec<_>>().join(", ").replace(char::is_control, " ");
    format!("{kind} track {} ({})", stream["index"], if details.is_empty() { "unknown" } else { &details })
}

impl Cargo {
    /// `None` if there is nothing to carry. With an `obstacle`, which says why, nothing can be.
    pub fn choose(
        film: Film,
        format: Format,
        obstacle: Option<&str>,
        front_end: &'static dyn FrontEnd,
    ) -> Option<Self> {
        let probe = &film.probe;
        let has_unusual_tags = !tags::are_usual(format, &probe.container);
        let keeps_timecode = film.first_seconds.is_some() && !film.starts_late;
        let mut cargo = Self {
            film: film.clone(),
            format,
            tracks: Vec::new(),
            has_chapters: false,
            has_unusual_tags,
            keeps_timecode,
            front_end,
        };
        let is_bare = format == Format::AnnexB;
        let advice = format!("name the output .mp4 or .mkv, or give {}", front_end.option("video_only"));
        let unheld = if is_bare {
            format!("a bare stream holds only pictures; {advice}")
        } else {
            format!("{format} cannot hold that")
        };
        let unheld = obstacle.unwrap_or(&unheld);
        let leave_out = |what: &str, why: &str| front_end.warning(format!("left out: {what}, since {why}"));
        let untimed =
            film.first_seconds.is_none().then(|| format!("{} gives the pictures other times", front_end.option("fps")));

        // A timecode's track comes back as a tag, and MP4 has a track of text for its chapters.
        let is_shadow = |stream: &Value| {
            let has_chapter_titles =
                stream["codec_type"] == "data" || number(&stream["nb_frames"]) == Some(probe.chapters.len() as f64);
            stream["codec_tag_string"] == "tmcd"
                || (stream["codec_tag_string"] == "text" && !probe.chapters.is_empty() && has_chapter_titles)
        };
        let late: Vec<_> = film.further.iter().flat_map(|further| further.streams_beyond(probe)).collect();
        let early = probe.streams.iter().filter(|stream| !late.iter().any(|late| is_same_stream(late, stream)));
        let streams = early.map(|stream| (stream, false)).chain(late.iter().map(|&stream| (stream, true)));
        for (stream, is_late) in streams.filter(|&(stream, _)| *stream != probe.video && !is_shadow(stream)) {
            match (cargo.track(stream, is_late), obstacle, &untimed) {
                (Err(Some(why)), None, _) if !is_bare => leave_out(&describe(stream), why),
                (Err(_), ..) | (_, Some(_), _) => leave_out(&describe(stream), unheld),
                (Ok(Track { kind: Kind::Sound | Kind::Subtitles, .. }), _, Some(why)) => {
                    leave_out(&describe(stream), why)
                }
                (Ok(track), ..) => cargo.load(track),
            }
        }
        let holds_tags = matches!(format, Format::Mp4 | Format::QuickTime | Format::Matroska) && obstacle.is_none();
        match &untimed {
            _ if probe.chapters.is_empty() => {}
            _ if !holds_tags => leave_out("the chapters", unheld),
            Some(why) => leave_out("the chapters", why),
            None => cargo.has_chapters = true,
        }
        let mut names: Vec<_> = [&probe.container, &probe.video].into_iter().flat_map(tags::of_the_film).collect();
        // The 3D layout has been named, and pictures have no language to lose.
        names.retain(|name| holds_tags || !["stereo_mode", "language"].contains(name));
        names.sort_unstable();
        names.dedup();
        if !holds_tags && !names.is_empty() {
            leave_out(&format!("the tags {}", names.join(", ").replace(char::is_control, " ")), unheld);
        } else if !keeps_timecode && names.iter().any(|name| name.eq_ignore_ascii_case("timecode")) {
            leave_out("the timecode", "it is not that of these pictures");
        }
        if holds_tags {
            cargo.tell_of_lost_tags(&probe.video);
        }
        (!cargo.tracks.is_empty() || cargo.has_chapters || (holds_tags && !names.is_empty())).then_some(cargo)
    }

    /// The error is the reason why a stream is left out, unless that is the format.
    fn track(&self, stream: &Value, is_late: bool) -> Result<Track, Option<&'static str>> {
        let codec = stream["codec_name"].as_str();
        let known = || codec.ok_or(Some("ffmpeg does not know its codec"));
        let (kind, way) = match stream["codec_type"].as_str() {
            Some("video") if !is_cover(stream) => return Err(Some("only one video track is encoded")),
            Some("video") if self.format == Format::Mp4 && self.has_unusual_tags => {
                return Err(Some("ffmpeg cannot write it beside this film's tags"));
            }
            Some("video") => {
                let is_held = self.format == Format::Matroska
                    || (self.format == Format::Mp4 && matches!(known()?, "mjpeg" | "png" | "bmp"));
                (Kind::Cover, is_held.then_some(Way::Copied))
            }
            Some("audio") if codec.is_some() && !is_described(stream) => {
                return Err(Some("ffmpeg finds no sound in it"));
            }
            Some("audio") => (Kind::Sound, known().map(|_| codecs::for_sound(self.format, stream))?),
            Some("subtitle") => (Kind::Subtitles, codecs::for_subtitles(self.format, known()?)),
            Some("attachment") => (Kind::Attachment, (self.format == Format::Matroska).then_some(Way::Copied)),
            _ => return Err(Some("ffmpeg cannot copy such data")),
        };
        Ok(Track { stream: stream.clone(), kind, way: way.ok_or(None)?, is_late, form: None, clipped: None })
    }

    /// The look at the film that has a track's stream.
    pub(super) fn probe_of(&self, track: &Track) -> &Probe {
        self.film.further.as_ref().filter(|_| track.is_late).unwrap_or(&self.film.probe)
    }

    fn load(&mut self, mut track: Track) {
        track.form = self.changing_form(&track);
        if track.form.is_some() {
            track.way = codecs::converted_sound(self.format, &track.stream);
        }
        self.tell_of_conversion(&track);
        if matches!(track.kind, Kind::Sound | Kind::Subtitles) {
            self.tell_of_lost_tags(&track.stream);
        }
        self.tracks.push(track);
    }

    fn tell_of_lost_tags(&self, stream: &Value) {
        let losses = tags::losses(self.format, stream).join(", ").replace(char::is_control, " ");
        if !losses.is_empty() {
            let (track, format) = (describe(stream), self.format);
            self.front_end
                .warning(format!("left out of {track}: {losses}, since ffmpeg cannot write that to {format}"));
        }
    }

    /// Only sound that the output gives one form is looked through. An encoder would keep the first that it meets.
    fn changing_form(&self, track: &Track) -> Option<SoundForm> {
        let has_one_form = track.way != Way::Copied || codecs::is_described_once(self.format, &track.stream);
        if track.kind != Kind::Sound || !has_one_form || !self.film.probe.is_broadcast() {
            return None;
        }
        self.probe_of(track).widest_form(&track.stream).unwrap_or_else(|error| {
            self.front_end.warning(format!("{} may be damaged in places: {error:#}", describe(&track.stream)));
            None
        })
    }

    fn tell_of_conversion(&self, Track { stream, kind, way, form, .. }: &Track) {
        let Way::Converted { encoder, loss } = way else { return };
        let change = if form.is_some() { " changes its channels or its rate, so it" } else { "" };
        let notice = format!("{}{change} is converted to {encoder} for {}", describe(stream), self.format);
        let Some(loss) = loss else { return self.front_end.info(notice) };
        let in_matroska = match kind {
            Kind::Sound => codecs::for_sound(Format::Matroska, stream),
            _ => stream["codec_name"].as_str().and_then(|codec| codecs::for_subtitles(Format::Matroska, codec)),
        };
        let is_whole_there = in_matroska.is_some_and(|way| way.loss().is_none());
        let advice = if is_whole_there { "; .mkv would hold it without loss" } else { "" };
        self.front_end.warning(format!("{notice}, which {loss}{advice}"));
    }

    pub fn has_subtitles(&self) -> bool {
        self.tracks.iter().any(|track| track.kind == Kind::Subtitles)
    }
}
