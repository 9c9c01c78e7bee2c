//! Reads as much of an HEVC stream as containers and joining need: NAL units, formats and picture order.

mod bits;
mod description;
mod level;
mod nal;
mod order;
#[cfg(test)]
pub mod properties;
mod sps;

pub use description::Description;
pub use level::SignalledLevel;
pub use nal::{END_OF_SEQUENCE, Nal, NalReader, nal_units};
pub use order::PictureOrder;
pub use sps::Sps;

/// One coded picture, on its way into a file.
#[derive(Clone, Copy)]
pub struct AccessUnit<'a> {
    /// In Annex B form.
    pub data: &'a [u8],
    /// In the stream's ticks, from the first picture's showing. The duration counts only if no picture follows.
    pub pts: u64,
    pub dts: i64,
    pub duration: u64,
    pub is_keyframe: bool,
}

impl AccessUnit<'_> {
    /// As MP4 and Matroska store it: each NAL unit after its length, without those that the file's header holds.
    pub fn length_prefixed(&self) -> Vec<u8> {
        let mut sample = Vec::with_capacity(self.data.len() + 16);
        for nal in nal_units(self.data).filter(|nal| !nal.is_parameter_set() && !nal.ends_sequence()) {
            sample.extend((nal.0.len() as u32).to_be_bytes());
            sample.extend(nal.0);
        }
        sample
    }
}
