//! What H.265 derives, and so what a decoder does: no choice is made here.

pub(crate) mod deblock;
pub(crate) mod inter;
pub(crate) mod intra;
pub(crate) mod reconstruct;
pub(crate) mod residual;
pub(crate) mod vectors;
