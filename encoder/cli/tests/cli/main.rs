//! Tests of the real binary. ffmpeg, ffprobe and MediaInfo are the judges.

mod batch;
mod bench;
mod chunks;
mod common;
mod containers;
mod damage;
#[cfg(unix)]
mod failures;
mod film;
mod input;
mod motion;
mod rate;
mod reports;
mod seeking;
mod x265;
