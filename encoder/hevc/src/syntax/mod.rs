//! The bitstream: every syntax structure of H.265 clause 7 that the encoder writes.

pub(crate) mod bits;
pub(crate) mod sei;
pub(crate) mod vui;
