//! What surrounds the `hevc-me` encoder: reading and converting video, writing and joining streams, and metrics.
//!
//! An [`Input`] gives frames, and a [`StreamWriter`] takes packets. Nothing is printed: notices go to a [`FrontEnd`].

#![forbid(unsafe_code)]

mod bitstream;
pub mod colour;
mod ffmpeg;
mod film;
mod front_end;
mod input;
mod join;
mod output;
mod quality;
mod video;

pub use film::Film;
pub use front_end::{FrontEnd, Usage};
pub use input::{Input, InputOptions, Layout, OddSize, common_stem};
pub use join::Join;
pub use output::{Format, OutputFile, Outputs, ReconWriter, StreamOptions, StreamWriter, remove_unwritten_files, y4m};
pub use quality::Quality;
pub use video::{Ratio, Size, Tags, Timing, Video, pair, parse_frame_rate};

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(265);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
