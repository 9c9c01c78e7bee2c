//! The sample adaptive offsets that are decided for a CTU.

use hevc_me_dsp::sao::Offsets;

/// Where a CTU's parameters come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum SaoSource {
    #[default]
    Own,
    Left,
    Above,
}

/// The SAO parameters of a CTU. Cb and Cr have the same type, and the same edge class.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CtuSao {
    pub source: SaoSource,
    pub planes: [Option<Offsets>; 3],
}

/// The largest magnitude of an offset.
pub(crate) fn largest_offset(depth: u32) -> u32 {
    (1 << (depth - 5)) - 1
}
