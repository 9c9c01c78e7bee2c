//! Independent decoders judge the stream: ffmpeg and libde265 must both give the encoder's own reconstruction.

mod content;
mod determinism;
mod harness;
mod matrix;
mod structure;
