//! The writer: turns decisions into a legal stream, with every syntax structure of H.265 clause 7 that it needs.

pub(crate) mod access_unit;
mod bits;
mod cabac;
pub(crate) mod coding_unit;
pub(crate) mod contexts;
pub(crate) mod mvd_costs;
mod nal;
pub(crate) mod parameter_sets;
pub(crate) mod residual;
pub(crate) mod row;
pub(crate) mod sao;
mod sei;
pub(crate) mod signalling;
pub(crate) mod sink;
mod slice_header;
mod vui;
