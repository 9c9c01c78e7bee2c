//! Cases that reach the limits of `rules`.

use hevc_me::{Packet, Preset, RateControl};

use crate::content::{Clip, Content};
use crate::harness::{encode, encode_checked, in_display_order, settings, stream};
use crate::headers::parse;
use crate::rules::{assert_keeps_min_cr, assert_keeps_the_buffer};

#[test]
fn every_structure_keeps_the_rules_at_short_key_intervals() {
    let mut random = fastrand::Rng::with_seed(3);
    for keyint in 1..=20 {
        let clip = Clip::new(Content::Cuts(100), 16, 16, 3 * keyint + 4);
        let builder = settings(&clip).preset(Preset::Ultrafast).keyint(Some(keyint)).references(random.u32(1..=5));
        encode(&clip, builder.clone());
        encode(&clip, builder.bframes(random.u32(0..=15)).open_gop(random.bool()));
    }
}

#[test]
fn open_keyframes_may_follow_one_another_in_the_base_layer() {
    let clip = Clip::new(Content::Cuts(100), 48, 32, 38);
    let packets = encode_checked(&clip, settings(&clip).keyint(Some(12)));
    let (_, pictures) = parse(packets.iter().map(Packet::data));
    let open_keys = pictures.iter().filter(|picture| picture.is_irap() && !picture.reference_set.is_empty());
    assert_eq!(open_keys.count(), 3);
}

#[test]
fn a_fade_with_five_references_in_each_list_uses_all_the_weights_allowed() {
    let clip = Clip::new(Content::Fade, 64, 48, 20);
    let packets = encode_checked(&clip, settings(&clip).references(5).bframes(1));
    let (_, pictures) = parse(packets.iter().map(Packet::data));
    assert_eq!(pictures.iter().map(|picture| picture.weight_flags).max(), Some(24));
}

#[test]
fn the_most_distant_references_fit_the_order_count_field() {
    let clip = Clip::new(Content::Flat, 16, 16, 300);
    let packets = encode(&clip, settings(&clip).preset(Preset::Ultrafast).references(5).keyint(None));
    let (_, pictures) = parse(packets.iter().map(Packet::data));
    assert!(pictures.iter().flat_map(|picture| &picture.reference_set).any(|&(difference, _)| difference <= -32));
}

#[test]
fn noise_keeps_to_the_least_compression_under_a_level_or_a_buffer() {
    for depth in [8, 10] {
        let clip = Clip { depth, ..Clip::new(Content::Noise, 64, 72, 4) };
        // At the highest sample rate of level 1, later pictures have as little room as the first.
        let builder = settings(&clip).preset(Preset::Ultrafast).frame_rate(120, 1).high_tier(false);
        let finest = builder.clone().rate_control(RateControl::Crf(0.0));
        for (builder, buffer) in [(finest.clone().level(1, 0), None), (finest.vbv(120, 340), Some([120, 340]))] {
            let packets = encode_checked(&clip, builder);
            assert!(assert_keeps_min_cr(&packets) > 0.7);
            assert_keeps_the_buffer(&packets, buffer);
        }
        assert!(
            assert_keeps_min_cr(&encode_checked(&clip, builder.rate_control(RateControl::Qp(8)).level(1, 0))) > 0.7
        );
    }
}

#[test]
fn a_level_changes_no_picture_of_a_fixed_qp_that_keeps_to_it() {
    let clip = Clip::new(Content::Patches, 64, 48, 12);
    let builder = settings(&clip).rate_control(RateControl::Qp(30));
    assert!(stream(&encode(&clip, builder.clone().level(1, 0))) == stream(&encode(&clip, builder)));
}

#[test]
fn pictures_that_are_coded_again_to_meet_a_rate_decode_exactly_and_keep_the_buffer() {
    let clip = Clip::new(Content::Cuts(20), 96, 64, 23);
    let builder = settings(&clip).preset(Preset::Ultrafast).picture_hash(false);
    let first = encode(&clip, builder.clone().rate_control(RateControl::Crf(45.0)));
    let measured = in_display_order(&first).into_iter().map(Packet::measured);
    let packets =
        encode_checked(&clip, builder.first_pass(measured).rate_control(RateControl::Bitrate(100)).vbv(200, 100));
    assert_keeps_the_buffer(&packets, Some([200, 100]));
    let rate = stream(&packets).len() as f64 * 8e-3 * 25.0 / f64::from(clip.frames);
    assert!((98.0..=102.0).contains(&rate), "{rate} kb/s");
}

#[test]
fn no_ctu_takes_more_bits_than_it_may_at_the_lowest_qps() {
    // With one CTU in a row, the headers give each CTU's size.
    let clip = Clip::new(Content::HarshNoise, 64, 192, 2);
    for rate in [RateControl::Qp(0), RateControl::Crf(0.0)] {
        encode_checked(&clip, settings(&clip).preset(Preset::Ultrafast).rate_control(rate));
    }
}
