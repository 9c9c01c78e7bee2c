//! Independent decoders judge the stream: ffmpeg and libde265 must both give the encoder's own reconstruction.
//! What they do not check is checked on the headers of every stream.

mod compression;
mod content;
mod determinism;
mod gpu_coder;
mod harness;
mod headers;
mod limits;
mod live;
mod lossless;
mod matrix;
mod pictures;
mod rules;
mod structure;
