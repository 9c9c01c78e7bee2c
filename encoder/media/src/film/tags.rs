//! Which tags describe the film, and which only the file that it was in.

use serde_json::Value;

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

pub fn is_usual_in_mp4(name: &str) -> bool {
    USUAL_IN_MP4.split_whitespace().any(|usual| usual == plain(name))
}
