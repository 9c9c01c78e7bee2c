//! Tests of the real binary. ffmpeg, ffprobe and MediaInfo are the judges.

mod bench;
mod chunks;
mod common;
mod containers;
mod damage;
#[cfg(unix)]
mod failures;
mod input;
mod motion;
mod rate;
mod reports;
mod seeking;
mod x265;
