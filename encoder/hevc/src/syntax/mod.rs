//! The bitstream: every syntax structure of H.265 clause 7 that the encoder writes.

pub(crate) mod access_unit;
pub(crate) mod bits;
pub(crate) mod cabac;
pub(crate) mod coding_unit;
pub(crate) mod contexts;
pub(crate) mod nal;
pub(crate) mod parameter_sets;
pub(crate) mod residual;
pub(crate) mod sao;
pub(crate) mod sei;
pub(crate) mod sink;
pub(crate) mod slice;
pub(crate) mod vui;
