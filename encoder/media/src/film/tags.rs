//! Which tags describe the film, which only the file that it was in, and where each format has a place for them.

use serde_json::Value;

use super::codecs::is_in;
use super::language;
use crate::ffmpeg::tag;
use crate::output::Format;

/// Each writer has its own of these, or they measure the old stream. Matroska may add a language to a name.
const OF_THE_FILE: [&str; 17] = [
    "encoder",
    "encoder_options",
    "major_brand",
    "minor_version",
    "compatible_brands",
    "handler_name",
    "vendor_id",
    "software",
    "duration",
    "bps",
    "number_of_frames",
    "number_of_bytes",
    "source_id",
    "variant_bitrate",
    "rotate",
    "alpha_mode",
    "aspect",
];
/// ffmpeg has a place for these in any MP4. With others it must write them all under Apple's keys.
const USUAL_IN_MP4: &str = "album album_artist artist comment compilation composer copyright creation_time date description \
    disc episode_id episode_sort gapless_playback genre grouping hd_video keywords location lyrics media_type network \
    season_number show synopsis timecode title track";
const USUAL_IN_QUICKTIME: &str =
    "album artist comment copyright creation_time date genre keywords location make model timecode title";
/// These tags of a track belong to the whole film, or have checks of their own.
const JUDGED_APART: &str = "creation_time language stereo_mode timecode";
/// What a track is for, by ffprobe's names.
const FLAGS: &str = "clean_effects comment dub forced hearing_impaired karaoke lyrics original visual_impaired";

fn plain(name: &str) -> String {
    name.split('-').next().unwrap_or(name).to_ascii_lowercase()
}

fn all(section: &Value) -> impl Iterator<Item = (&String, &Value)> {
    section["tags"].as_object().into_iter().flatten()
}

fn is_of_the_file((name, value): &(&String, &Value)) -> bool {
    let name = plain(name);
    OF_THE_FILE.contains(&&*name) || name.starts_with("_statistics") || (name == "language" && *value == "und")
}

/// The names of those tags of a stream or a container that describe the film.
pub fn of_the_film(section: &Value) -> impl Iterator<Item = &str> {
    all(section).filter(|tag| !is_of_the_file(tag)).map(|(name, _)| name.as_str())
}

/// The names of the others.
pub fn of_the_file(section: &Value) -> impl Iterator<Item = &str> {
    all(section).filter(is_of_the_file).map(|(name, _)| name.as_str())
}

/// Whether ffmpeg has a usual place in an MP4 or a QuickTime file for each of a container's tags.
pub fn are_usual(format: Format, container: &Value) -> bool {
    let usual = if format == Format::QuickTime { USUAL_IN_QUICKTIME } else { USUAL_IN_MP4 };
    all(container).filter(|tag| !is_of_the_file(tag)).all(|(name, value)| {
        // ffmpeg shows a tag that has a language twice: with it, and without.
        let has_one_value = tag(container, &plain(name)) == value.as_str();
        is_in(usual, &plain(name)) && has_one_value && fits(format, &plain(name), value.as_str().unwrap_or_default())
    })
}

/// Whether a value has the form that its usual place holds.
fn fits(format: Format, name: &str, value: &str) -> bool {
    match name {
        "track" | "disc" => value.splitn(2, '/').all(|number| number.parse::<u16>().is_ok_and(|number| number > 0)),
        "compilation" | "episode_sort" | "gapless_playback" | "hd_video" | "media_type" | "season_number" => {
            value.parse::<u8>().is_ok()
        }
        // A latitude and a longitude, each with its sign.
        "location" if format == Format::Mp4 => {
            let numbers: Vec<_> = value.trim_end_matches('/').split(['+', '-']).collect();
            matches!(numbers[..], ["", _, _] | ["", _, _, _]) && numbers[1..].iter().all(|n| n.parse::<f64>().is_ok())
        }
        _ => true,
    }
}

/// The code that a format is given for a track's language, if it holds only three letters.
pub fn language_code(format: Format, stream: &Value) -> Option<String> {
    language_to_shorten(format, stream).and_then(language::three_letters).map(|(code, _)| code)
}

fn language_to_shorten(format: Format, stream: &Value) -> Option<&str> {
    let is_list = |language: &str| language.split(',').all(|code| code.len() == 3);
    tag(stream, "language").filter(|&language| match format {
        Format::Matroska => false,
        Format::Transport | Format::Hls => !is_list(language),
        _ => language != "und",
    })
}

/// What a format cannot hold of a track's tags and flags, such as "the forced flag".
pub fn losses(format: Format, stream: &Value) -> Vec<String> {
    let (held_tags, held_flags) = match format {
        Format::Matroska => (None, "comment dub forced hearing_impaired original visual_impaired"),
        Format::Mp4 => (Some("name title"), "comment dub forced hearing_impaired visual_impaired"),
        Format::QuickTime => (Some("name title"), ""),
        _ => (Some(""), "clean_effects hearing_impaired visual_impaired"),
    };
    let is_lost = |name: &&str| {
        let name = name.to_ascii_lowercase();
        !is_in(JUDGED_APART, &name) && held_tags.is_some_and(|held| !is_in(held, &name))
    };
    let tags = of_the_film(stream).filter(is_lost).map(|name| format!("the tag {name}"));
    let flags = FLAGS.split_whitespace().filter(|&flag| stream["disposition"][flag] == 1 && !is_in(held_flags, flag));
    let language = language_to_shorten(format, stream).and_then(|tag| match language::three_letters(tag) {
        Some((_, true)) => None,
        Some((code, false)) => Some(format!("all but {code} of the language {tag}")),
        None => Some(format!("the language {tag}")),
    });
    tags.chain(flags.map(|flag| format!("the {flag} flag"))).chain(language).collect()
}
