//! What a live program does: timestamps, forced keyframes, changes of rate, flushes, RGB, and a shared context.

use std::ops::Range;

use hevc_me::{
    Backend, Coder, Context, Encoder, Error, Frame, Packet, Preset, RateControl, SearchMethod, SettingsBuilder, Split,
    Tune,
};

use crate::content::{Clip, Content};
use crate::harness::{assert_stream_decodes, encode, search, settings, stream};
use crate::headers::parse;
use crate::rules::assert_keeps_the_rules;

const CLIP: Clip = Clip { content: Content::Patches, width: 96, height: 64, depth: 8, frames: 40 };
/// One slow pan, for which B pictures pay.
const PAN: Clip = Clip { content: Content::Cuts(CLIP.frames), ..CLIP };

fn quick() -> SettingsBuilder {
    settings(&CLIP).preset(Preset::Ultrafast).frame_rate(30, 1)
}

fn ready(encoder: &mut Encoder) -> Vec<Packet> {
    std::iter::from_fn(|| encoder.receive().unwrap()).collect()
}

fn run(settings: SettingsBuilder, count: u64, prepare: impl FnMut(&mut Encoder, u64, Frame) -> Frame) -> Vec<Packet> {
    play(&CLIP, settings, count, prepare)
}

/// Plays a clip to and fro. `prepare` may time each frame, and steer the encoder before it.
fn play(
    clip: &Clip,
    settings: SettingsBuilder,
    count: u64,
    mut prepare: impl FnMut(&mut Encoder, u64, Frame) -> Frame,
) -> Vec<Packet> {
    let (mut encoder, frames) = (Encoder::new(settings.build().unwrap()).unwrap(), clip.all_frames());
    for (number, frame) in (0..count).zip(frames.iter().chain(frames.iter().rev()).cycle()) {
        let frame = prepare(&mut encoder, number, frame.clone());
        encoder.send(frame).unwrap();
    }
    encoder.finish();
    ready(&mut encoder)
}

/// The kilobits of some frames, as a share of what they should be.
fn share(packets: &[Packet], frames: Range<u64>, expected: f64) -> f64 {
    let chosen = packets.iter().filter(|packet| frames.contains(&packet.frame_number()));
    chosen.map(|packet| packet.data().len() as f64 * 8e-3).sum::<f64>() / expected
}

#[test]
fn timestamps_come_back_with_decoding_times_that_a_muxer_takes() {
    let time = |number: u64| 5_000_000_000 + 3000 * number + 2900 * (number / 3) + number * number % 1100;
    let packets = play(&PAN, quick().time_base(1, 90_000), 40, |encoder, number, frame| {
        if number == 9 {
            let refused = encoder.send(frame.clone().with_pts(time(8)));
            assert!(matches!(refused, Err(Error::InvalidFrame { .. })), "{refused:?}");
        }
        frame.with_pts(time(number))
    });
    assert!(packets.len() == 40 && !packets.is_sorted_by_key(Packet::pts));
    assert!(
        packets.iter().all(|packet| packet.pts() == time(packet.frame_number()) && packet.dts() <= packet.pts() as i64)
    );
    assert!(packets.is_sorted_by(|earlier, later| earlier.dts() < later.dts()));
    assert_eq!((packets[0].time_base(), packets[0].duration()), ((1, 90_000), 3000));
    assert_stream_decodes(&stream(&packets), &packets, "uneven times");
}

#[test]
fn rounded_timestamps_give_the_bytes_of_a_constant_rate() {
    let settings = || quick().rate_control(RateControl::Bitrate(60)).vbv(90, 90);
    let rounded = run(settings().time_base(1, 1000), 40, |_, number, frame| frame.with_pts((100 * number + 1) / 3));
    assert_eq!(stream(&rounded), stream(&run(settings(), 40, |_, _, frame| frame)));
}

#[test]
fn the_bit_rate_follows_the_timestamps_and_not_the_frame_rate() {
    for (tune, milliseconds) in [(Tune::ZeroLatency, 100), (Tune::Visual, 100), (Tune::Visual, 16)] {
        let settings = quick().tune(tune).time_base(1, 1000).rate_control(RateControl::Bitrate(60));
        let packets = run(settings, 300, |_, number, frame| frame.with_pts(number * milliseconds));
        let share = share(&packets, 0..300, 60.0 * 0.3 * milliseconds as f64);
        assert!((0.93..1.07).contains(&share), "{tune:?} at {milliseconds} ms: {share}");
    }
}

#[test]
fn the_buffer_holds_by_the_decoding_times_through_a_burst() {
    for tune in [Tune::ZeroLatency, Tune::Visual] {
        let settings = quick().tune(tune).time_base(1, 1000).rate_control(RateControl::Crf(10.0)).vbv(150, 60);
        let time = |number: u64| 33 * number - 25 * (number.clamp(30, 90) - 30);
        let packets = run(settings, 120, |_, number, frame| frame.with_pts(time(number)));
        let (mut fullness, mut now, mut lowest) = (0.9 * 60e3, packets[0].dts(), f64::MAX);
        for packet in &packets {
            fullness = (fullness + 150.0 * (packet.dts() - now) as f64).min(60e3) - 8.0 * packet.data().len() as f64;
            (now, lowest) = (packet.dts(), lowest.min(fullness));
        }
        assert!((0.0..40e3).contains(&lowest), "{tune:?}: {lowest}");
    }
}

#[test]
fn a_new_bit_rate_is_met_and_gets_a_level_that_holds_it() {
    for (tune, has_buffer) in [(Tune::ZeroLatency, true), (Tune::ZeroLatency, false), (Tune::Visual, false)] {
        let settings = quick().tune(tune).keyint(None).rate_control(RateControl::Bitrate(100));
        let packets = run(if has_buffer { settings.vbv(120, 120) } else { settings }, 480, |encoder, number, frame| {
            if number == 160 {
                assert_eq!(encoder.set_bitrate(300).is_err(), has_buffer);
                assert_eq!(encoder.set_vbv(360, 360).is_ok(), has_buffer);
                encoder.set_bitrate(300).unwrap();
            } else if number == 320 {
                encoder.set_bitrate(50).unwrap();
                assert_eq!(encoder.set_vbv(60, 60).is_ok(), has_buffer);
            }
            frame
        });
        for (start, rate) in [(0, 100.0), (160, 300.0), (320, 50.0)] {
            let share = share(&packets, start..start + 160, rate * 160.0 / 30.0);
            assert!((0.85..1.15).contains(&share), "{tune:?}, {has_buffer}, {rate} kb/s: {share}");
        }
        assert_eq!([0, 160].map(|index| parse([packets[index].data()].into_iter()).0.level_idc), [30, 60]);
        assert_stream_decodes(&stream(&packets), &packets, "changes of rate");
    }
    assert!(Encoder::new(quick().build().unwrap()).unwrap().set_bitrate(100).is_err());
}

#[test]
fn a_viewer_can_start_at_any_forced_keyframe() {
    let forced = [5, 6, 12, 29];
    let packets = play(&PAN, quick().keyint(Some(6)).scenecut(0), 40, |encoder, number, frame| {
        if forced.contains(&number) {
            encoder.force_keyframe();
        }
        frame
    });
    assert_keeps_the_rules(&packets, "forced keyframes");
    let keyframes: Vec<_> = packets.iter().filter(|packet| packet.is_keyframe()).map(Packet::pts).collect();
    assert_eq!(keyframes, [0, 5, 6, 12, 18, 24, 29, 35]);
    for tail in forced.map(|number| &packets[number as usize..]) {
        assert_stream_decodes(&stream(tail), tail, "from a forced keyframe");
    }
}

#[test]
fn a_flush_gives_every_frame_so_far_and_the_stream_goes_on() {
    let flushed = |settings: SettingsBuilder| {
        let (mut encoder, mut packets) = (Encoder::new(settings.build().unwrap()).unwrap(), Vec::new());
        for (sent, frame) in PAN.all_frames().into_iter().enumerate() {
            for _ in [0, 1, 2, 2, 9, 26, 28].iter().filter(|&&place| place == sent) {
                encoder.flush().unwrap();
                packets.extend(ready(&mut encoder));
                assert_eq!(packets.len(), sent);
            }
            encoder.send(frame).unwrap();
        }
        encoder.flush().unwrap();
        encoder.finish();
        [packets, ready(&mut encoder)].concat()
    };
    for rate in [RateControl::Crf(28.0), RateControl::Bitrate(80)] {
        let packets = flushed(settings(&CLIP).rate_control(rate));
        assert_keeps_the_rules(&packets, "flushes");
        assert_eq!((packets.len(), packets.iter().filter(|packet| packet.is_keyframe()).count()), (40, 1));
        assert_stream_decodes(&stream(&packets), &packets, "flushes");
        assert_eq!(stream(&packets), stream(&flushed(settings(&CLIP).rate_control(rate).threads(5))));
    }
}

#[test]
fn a_reader_gets_the_colours_of_rgb_back() {
    let colour = [30_u8, 220, 90];
    let variants = [quick(), quick().bit_depth(10), quick().matrix_coefficients(6).full_range(true)];
    for (index, settings) in variants.into_iter().enumerate() {
        let settings = settings.rate_control(RateControl::Qp(4));
        let packets = run(settings, 1, |_, _, _| Frame::from_rgb(96, 64, colour.repeat(96 * 64)).unwrap());
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, stream(&packets)).unwrap();
        let mut ffmpeg = std::process::Command::new("ffmpeg");
        ffmpeg.args(["-v", "error", "-f", "hevc", "-i"]).arg(file.path());
        let pixels = ffmpeg
            .args("-sws_flags accurate_rnd+full_chroma_int -pix_fmt rgb24 -f rawvideo -".split(' '))
            .output()
            .unwrap()
            .stdout;
        assert!(
            pixels[..3].iter().zip(colour).all(|(read, sent)| read.abs_diff(sent) <= 2),
            "{index}: {:?}",
            &pixels[..3]
        );
    }
    run(quick(), 2, |encoder, number, frame| {
        // The headers have gone out with no matrix.
        assert!(number == 0 || encoder.send(Frame::from_rgb(96, 64, colour.repeat(96 * 64)).unwrap()).is_err());
        frame
    });
}

/// Encoders run at once and one after another, and one is abandoned.
fn assert_sharing_changes_no_byte(adjust: impl Fn(SettingsBuilder) -> SettingsBuilder + Sync) {
    let context = Context::with_threads(3).unwrap();
    let clips = [64, 64, 40].map(|width| Clip { width, height: 40, frames: 6, ..CLIP });
    let shared = |clip: &Clip| {
        let mut encoder = context.encoder(adjust(settings(clip)).build().unwrap()).unwrap();
        clip.all_frames().into_iter().for_each(|frame| encoder.send(frame).unwrap());
        encoder.finish();
        encoder
    };
    let alone = clips.map(|clip| stream(&encode(&clip, adjust(settings(&clip)))));
    for _ in 0..2 {
        drop(shared(&clips[0]));
        let mut encoders = clips.each_ref().map(shared);
        assert_eq!(encoders.each_mut().map(|encoder| stream(&ready(encoder))), alone);
        assert!(encoders.iter_mut().all(|encoder| encoder.notices().is_empty()));
    }
}

#[test]
fn encoders_share_threads() {
    assert_sharing_changes_no_byte(|settings| settings);
}

fn assert_encoders_share_a_gpu(backend: Backend) {
    let search = search(backend, SearchMethod::Hybrid).with_split(Split::Pinned(0.5));
    assert_sharing_changes_no_byte(|settings| settings.search(search.clone()).coder(Coder::Gpu));
}

#[test]
fn encoders_share_a_wgpu_device() {
    assert_encoders_share_a_gpu(Backend::Wgpu);
}

#[cfg(feature = "cuda")]
#[test]
fn encoders_share_a_cuda_device() {
    assert_encoders_share_a_gpu(Backend::Cuda);
}

#[test]
fn a_context_seeks_a_gpu_only_for_work_that_would_repay_it() {
    let has_sought = |frame_count: Option<u64>, later_encoders| {
        let context = Context::with_threads(2).unwrap();
        context.expect_encoders(later_encoders);
        let builder = frame_count.into_iter().fold(hevc_me::Settings::builder(64, 64), SettingsBuilder::frame_count);
        let mut encoder = context.encoder(builder.build().unwrap()).unwrap();
        encoder.send(hevc_me::Frame::from_i420(64, 64, vec![90; 64 * 96]).unwrap()).unwrap();
        encoder.finish();
        assert_eq!(ready(&mut encoder).len(), 1);
        context.has_sought_gpu()
    };
    assert_eq!([has_sought(Some(1), 9), has_sought(None, 0), has_sought(Some(1), 1 << 20)], [false, false, true]);
}
