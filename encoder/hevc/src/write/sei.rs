//! Supplemental enhancement information (H.265 7.3.5, Annex D), each message as an RBSP of its own.

use hevc_me_dsp::{Sample, View};
use md5::{Digest, Md5};

use crate::api::settings::{ContentLight, MasteringDisplay, Settings};

const DECODED_PICTURE_HASH: u8 = 132;
const MASTERING_DISPLAY_COLOUR_VOLUME: u8 = 137;
const CONTENT_LIGHT_LEVEL_INFO: u8 = 144;
const HASH_TYPE_MD5: u8 = 0;

/// The suffix message that holds the MD5 of Y, Cb and Cr at their coded size, uncropped (D.3.20).
pub(crate) fn picture_hash<S: Sample>(planes: [View<S>; 3]) -> Vec<u8> {
    const { assert!(cfg!(target_endian = "little"), "16-bit samples are hashed low byte first") };
    let mut payload = vec![HASH_TYPE_MD5];
    for plane in planes {
        let mut hash = Md5::new();
        plane.rows().for_each(|row| hash.update(bytemuck::cast_slice::<S, u8>(row)));
        payload.extend(hash.finalize());
    }
    message(DECODED_PICTURE_HASH, &payload)
}

/// The prefix messages that every keyframe carries, after any parameter sets.
pub(crate) fn keyframe_messages(settings: &Settings) -> impl Iterator<Item = Vec<u8>> + use<> {
    settings.mastering_display.map(mastering_display).into_iter().chain(settings.content_light.map(content_light))
}

/// D.2.28
fn mastering_display(display: MasteringDisplay) -> Vec<u8> {
    let chromaticities = display.chromaticities.into_iter().flat_map(|(x, y)| [x, y]).flat_map(u16::to_be_bytes);
    let luminances = [display.max_luminance, display.min_luminance].into_iter().flat_map(u32::to_be_bytes);
    message(MASTERING_DISPLAY_COLOUR_VOLUME, &chromaticities.chain(luminances).collect::<Vec<_>>())
}

/// D.2.35
fn content_light(light: ContentLight) -> Vec<u8> {
    let payload = [light.brightest_sample, light.brightest_frame].map(u16::to_be_bytes);
    message(CONTENT_LIGHT_LEVEL_INFO, payload.as_flattened())
}

/// A message whose type and size are below 255, then rbsp_trailing_bits.
fn message(payload_type: u8, payload: &[u8]) -> Vec<u8> {
    [&[payload_type, payload.len() as u8], payload, &[0x80]].concat()
}
