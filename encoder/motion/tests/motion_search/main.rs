//! Tests of the motion search, on synthetic scenes whose motion is known.

mod balancing;
mod choosing;
mod exhaustive;
mod fake_device;
mod faults;
mod patterns;
mod rig;
mod scene;
mod scouting;
mod searching;
mod settings;
