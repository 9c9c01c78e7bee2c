//! Keyframes, scene cuts, fades and latency.

use hevc_me::{Encoder, Error, Packet, PictureType, RateControl, Tune};

use crate::content::{Clip, Content};
use crate::harness::{assert_stream_decodes, encode, encode_checked, in_display_order, settings, stream};
use crate::rules::assert_keeps_the_rules;

fn numbers(packets: &[Packet], wanted: impl Fn(&Packet) -> bool) -> Vec<u64> {
    in_display_order(packets).into_iter().filter(|packet| wanted(packet)).map(Packet::pts).collect()
}

fn is_intra(packet: &Packet) -> bool {
    packet.picture_type() == PictureType::I
}

#[test]
fn decoding_can_start_at_every_keyframe() {
    let clip = Clip::new(Content::Patches, 96, 72, 50);
    for open in [false, true] {
        let builder = settings(&clip).keyint(Some(21)).open_gop(open);
        let packets = encode_checked(&clip, builder.clone());
        assert_eq!(numbers(&packets, Packet::is_keyframe), [0, 21, 42]);
        let tail = &packets[packets.iter().position(|packet| packet.pts() == 21).unwrap()..];
        let shown: Vec<_> = tail.iter().filter(|packet| packet.pts() >= 21).cloned().collect();
        assert_eq!(shown.len() < tail.len(), open, "only an open GOP has leading pictures");
        let headers = Encoder::new(builder.build().unwrap()).unwrap().headers().to_vec();
        assert_stream_decodes(&[headers, stream(tail)].concat(), &shown, "a stream that starts at the second keyframe");
    }
}

#[test]
fn a_stream_without_keyframes_outlasts_the_order_count_field() {
    let clip = Clip::new(Content::Patches, 24, 16, 530);
    let packets = encode_checked(&clip, settings(&clip).keyint(None).scenecut(0));
    assert_eq!(numbers(&packets, Packet::is_keyframe), [0]);
    assert!(packets.iter().all(|packet| packet.dts() <= packet.pts() as i64));
}

#[test]
fn cuts_become_intra_pictures_and_keyframes_if_far_enough_apart() {
    let clip = Clip::new(Content::Cuts(11), 192, 128, 40);
    let packets = encode_checked(&clip, settings(&clip).min_keyint(15));
    assert_eq!(numbers(&packets, is_intra), [0, 11, 22, 33]);
    assert_eq!(numbers(&packets, Packet::is_keyframe), [0, 22]);
    assert_eq!(numbers(&encode(&clip, settings(&clip).scenecut(0)), is_intra), [0]);
}

#[test]
fn flashes_fades_and_noise_are_not_cuts() {
    for content in [Content::Flash(9), Content::Fade, Content::Noise] {
        let clip = Clip::new(content, 192, 128, 20);
        assert_eq!(numbers(&encode(&clip, settings(&clip).min_keyint(1)), is_intra), [0], "{content:?}");
    }
}

#[test]
fn a_fade_costs_little_more_than_the_same_scene_unfaded() {
    let [fading, steady] = [Content::Fade, Content::Cuts(100)].map(|content| {
        let clip = Clip::new(content, 192, 128, 24);
        stream(&encode(&clip, settings(&clip).picture_hash(false))).len()
    });
    assert!(fading < steady * 3 / 2, "{fading} bytes against {steady}");
}

#[test]
fn bframes_bounds_the_run_of_b_pictures() {
    let clip = Clip::new(Content::Cuts(100), 96, 72, 33);
    for bframes in [0, 3, 15] {
        let packets = encode(&clip, settings(&clip).bframes(bframes));
        let shown = in_display_order(&packets);
        let runs = shown.split(|packet| packet.picture_type() != PictureType::B);
        assert_eq!(runs.map(<[_]>::len).max(), Some(bframes as usize));
    }
}

#[test]
fn zero_latency_gives_one_packet_for_each_frame() {
    let clip = Clip::new(Content::Cuts(6), 136, 72, 14);
    let mut encoder = Encoder::new(settings(&clip).tune(Tune::ZeroLatency).build().unwrap()).unwrap();
    let mut packets = Vec::new();
    for number in 0..clip.frames {
        encoder.send(clip.frame(number)).unwrap();
        packets.push(encoder.receive().unwrap().expect("the frame's packet"));
        assert_eq!(packets[number as usize].pts(), u64::from(number));
        assert!(encoder.receive().unwrap().is_none());
    }
    assert_keeps_the_rules(&packets, "zero latency");
    assert_stream_decodes(&stream(&packets), &packets, "zero latency");
}

#[test]
fn an_encoder_can_be_finished_empty_or_dropped_full() {
    let clip = Clip::new(Content::Noise, 72, 72, 90);
    let mut encoder = Encoder::new(settings(&clip).build().unwrap()).unwrap();
    encoder.finish();
    assert!(encoder.receive().unwrap().is_none());
    assert!(matches!(encoder.send(clip.frame(0)), Err(Error::Finished)));

    let mut encoder = Encoder::new(settings(&clip).build().unwrap()).unwrap();
    (0..clip.frames).for_each(|number| encoder.send(clip.frame(number)).unwrap());
    drop(encoder);
}

#[test]
fn no_scene_leaves_a_ghost_in_the_next() {
    let clip = Clip::new(Content::Cuts(6), 192, 128, 12);
    let builder = settings(&clip).min_keyint(1).tune(Tune::Psnr).rate_control(RateControl::Crf(40.0));
    let [whole, first_scene] = [12, 6].map(|frames| encode(&Clip { frames, ..clip }, builder.clone()));
    let last_before_the_cut = |packets: &[Packet]| in_display_order(packets)[5].reconstruction().cloned();
    assert!(last_before_the_cut(&whole) == last_before_the_cut(&first_scene));
}
