//! The values that the stages hand to one another: geometry, the picture structure, and what is decided for a picture.

pub(crate) mod blocks;
pub(crate) mod cue;
pub(crate) mod geometry;
pub(crate) mod gpu_preset;
pub(crate) mod planes;
pub(crate) mod preset;
pub(crate) mod qp;
pub(crate) mod sao;
pub(crate) mod sequence;
pub(crate) mod slice;
pub(crate) mod structure;
pub(crate) mod unit;
