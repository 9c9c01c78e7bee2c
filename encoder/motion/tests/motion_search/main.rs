//! Tests of the motion search, on synthetic scenes whose motion is known.

mod patterns;
mod scene;
mod scouting;
mod settings;
