//! Lossless coding: both decoders must give back the frames themselves.

use hevc_me::{Backend, Coder, Packet, RateControl, SearchMethod, SettingsBuilder};

use crate::content::{Clip, Content};
use crate::harness::{encode_checked, encode_frames, in_display_order, search, settings, stream};
use crate::matrix::case;

fn encode_exactly(clip: &Clip, builder: SettingsBuilder) -> Vec<Packet> {
    let packets = encode_checked(clip, builder.rate_control(RateControl::Lossless));
    for (packet, frame) in in_display_order(&packets).into_iter().zip(clip.all_frames()) {
        assert!(packet.reconstruction() == Some(&frame), "frame {} of {clip:?}", packet.frame_number());
    }
    packets
}

#[test]
fn every_preset_and_content_comes_back_exactly() {
    let mut random = fastrand::Rng::with_seed(19);
    for index in 0..18 {
        let (clip, builder) = case(index, &mut random);
        encode_exactly(&Clip { frames: clip.frames.min(7), ..clip }, builder);
    }
}

#[test]
fn noise_takes_hardly_more_than_its_samples() {
    for (content, depth) in [(Content::Noise, 8), (Content::Noise, 10), (Content::HarshNoise, 10)] {
        let clip = Clip { depth, ..Clip::new(content, 136, 72, 3) };
        let raw_bytes = (3 * 136 * 72 * 3 / 2 * depth / 8) as usize;
        let bytes = stream(&encode_exactly(&clip, settings(&clip))).len();
        // Ten-bit zeros need emulation prevention.
        let allowed = if content == Content::Noise { raw_bytes / 50 } else { raw_bytes / 8 };
        assert!(bytes < raw_bytes + allowed, "{bytes} bytes for {clip:?}");
    }
}

#[test]
fn the_deepest_b_picture_finds_its_double_behind_its_nearest_reference() {
    let clip = Clip::new(Content::Noise, 64, 64, 5);
    let frames = [0, 1, 2, 0, 4].map(|number| clip.frame(number));
    let packets = encode_frames(&frames, settings(&clip).scenecut(0).rate_control(RateControl::Lossless));
    assert!(in_display_order(&packets)[3].data().len() < 200);
}

#[test]
fn a_level_raises_no_qp() {
    let clip = Clip::new(Content::Noise, 176, 144, 2);
    encode_exactly(&clip, settings(&clip).level(2, 0));
}

#[test]
fn with_wgpu_the_gpu_only_searches() {
    let clip = Clip::new(Content::Patches, 72, 64, 5);
    let packets = encode_exactly(&clip, settings(&clip).search(search(Backend::Wgpu, SearchMethod::Hybrid)));
    assert!(packets.iter().all(|packet| packet.coder() == Coder::Cpu));
}
