//! An HEVC encoder whose motion search runs on the GPU.

mod syntax;
