//! The GPU's coder, on small pictures. Without the `cuda` feature it runs through wgpu alone, on Mesa if need be.

use hevc_me::{
    Backend, Coder, Packet, PictureType, Preset, RateControl, SearchMethod, SettingsBuilder, Split, SplitLog, Tune,
};

use crate::content::{Clip, Content};
use crate::harness::{assert_stream_decodes, encode, encode_checked, psnr, search, settings, stream};
use crate::headers::parse;

fn on_gpu(clip: &Clip, backend: Backend) -> SettingsBuilder {
    settings(clip).search(search(backend, SearchMethod::Hybrid).with_split(Split::Pinned(0.5))).coder(Coder::Gpu)
}

fn gpu_pictures(packets: &[Packet]) -> usize {
    packets.iter().filter(|packet| packet.coder() == Coder::Gpu).count()
}

fn assert_decodes_exactly(clip: &Clip, settings: SettingsBuilder) -> Vec<Packet> {
    let packets = encode_checked(clip, settings);
    assert_eq!(gpu_pictures(&packets), packets.len(), "{clip:?}");
    packets
}

fn odd_sizes_decode_exactly(backend: Backend) {
    for (width, height) in [(8, 8), (10, 134), (64, 64), (66, 66), (202, 24), (136, 120), (200, 136)] {
        let clip = Clip::new(Content::Patches, width, height, 5);
        assert_decodes_exactly(&clip, on_gpu(&clip, backend).scenecut(0));
    }
}

fn hard_content_decodes_exactly_at_any_quality(backend: Backend) {
    let cases = [
        (Content::Noise, RateControl::Qp(8), Preset::Ultrafast, Tune::Psnr),
        (Content::Patches, RateControl::Crf(0.0), Preset::Slow, Tune::Ssim),
        (Content::HarshNoise, RateControl::Crf(16.0), Preset::Veryslow, Tune::Visual),
        (Content::HarshNoise, RateControl::Qp(51), Preset::Medium, Tune::Psnr),
        (Content::Panning, RateControl::Crf(22.0), Preset::Medium, Tune::Visual),
        (Content::Flash(3), RateControl::Crf(30.0), Preset::Faster, Tune::Psnr),
        (Content::Flat, RateControl::Crf(51.0), Preset::Medium, Tune::Visual),
    ];
    for (content, rate, preset, tune) in cases {
        // On a small picture, a fast pan changes the brightness as a fade does.
        let (width, height) = if content == Content::Panning { (264, 200) } else { (104, 72) };
        let clip =
            Clip::new(content, width, height, if matches!(preset, Preset::Slow | Preset::Veryslow) { 3 } else { 5 });
        assert_decodes_exactly(&clip, on_gpu(&clip, backend).scenecut(0).rate_control(rate).preset(preset).tune(tune));
    }
}

fn halves_and_split_transforms_decode_exactly(backend: Backend) {
    // Mesa would take another minute to compile the kernel for ten bits.
    let deepest = if backend == Backend::Cuda { 10 } else { 8 };
    for (depth, preset, bframes) in [(8, Preset::Slow, 3), (deepest, Preset::Slower, 0)] {
        let clip = Clip { depth, ..Clip::new(Content::Bands, 184, 128, 3) };
        assert_decodes_exactly(&clip, on_gpu(&clip, backend).scenecut(0).preset(preset).bframes(bframes));
    }
}

/// A row writes over twice what the device has room for, so it waits for the host.
fn a_wide_row_of_noise_decodes_exactly(backend: Backend) {
    let clip = Clip::new(Content::Noise, 1536, 192, 1);
    assert_decodes_exactly(&clip, on_gpu(&clip, backend).rate_control(RateControl::Qp(12)).preset(Preset::Ultrafast));
}

fn cuts_keyframes_and_many_references_decode_exactly(backend: Backend) {
    let clip = Clip::new(Content::Cuts(11), 88, 72, 30);
    assert_decodes_exactly(&clip, on_gpu(&clip, backend));
    assert_decodes_exactly(&clip, on_gpu(&clip, backend).keyint(Some(6)));
    let small = Clip { width: 56, height: 40, ..clip };
    assert_decodes_exactly(&small, on_gpu(&small, backend).preset(Preset::Veryslow).references(5).bframes(3));
}

fn fades_and_pictures_that_only_look_back_decode_exactly(backend: Backend) {
    let fade = Clip::new(Content::Fade, 72, 48, 10);
    for bframes in [0, 3] {
        let packets = assert_decodes_exactly(&fade, on_gpu(&fade, backend).bframes(bframes));
        assert!(parse(packets.iter().map(Packet::data)).1.iter().any(|picture| picture.weight_flags > 0));
    }
    let clip = Clip::new(Content::Patches, 136, 72, 6);
    assert_decodes_exactly(&clip, on_gpu(&clip, backend).tune(Tune::ZeroLatency));
    assert_decodes_exactly(&clip, on_gpu(&clip, backend).keyint(Some(1)));
}

fn ten_bits_decode_exactly(backend: Backend) {
    for (content, crf) in
        [(Content::Patches, 26.0), (Content::Fade, 20.0), (Content::Saturated, 40.0), (Content::Noise, 0.0)]
    {
        let clip = Clip { depth: 10, ..Clip::new(content, 90, 70, 6) };
        assert_decodes_exactly(
            &clip,
            on_gpu(&clip, backend).scenecut(0).bframes(1).rate_control(RateControl::Crf(crf)),
        );
    }
}

/// Noise comes out far larger than rate control expects, so pictures are coded again, and so are those that refer to them.
fn a_buffer_is_kept_whatever_the_threads(backend: Backend) {
    let clip = Clip::new(Content::HarshNoise, 32, 24, 9);
    let settings = || on_gpu(&clip, backend).scenecut(0).bframes(3).rate_control(RateControl::Crf(10.0)).vbv(30, 12);
    let packets = assert_decodes_exactly(&clip, settings());
    let mut fullness = 12_000.0_f64;
    for packet in &packets {
        fullness -= 8.0 * packet.data().len() as f64;
        assert!(fullness >= 0.0, "picture {}", packet.pts());
        fullness = (fullness + 30_000.0 / 25.0).min(12_000.0);
    }
    assert!(stream(&encode(&clip, settings().threads(5))) == stream(&packets));
    let clip = Clip::new(Content::Cuts(100), 48, 32, 30);
    assert_decodes_exactly(&clip, on_gpu(&clip, backend).rate_control(RateControl::Bitrate(20)));
}

/// The picture is wide enough for the layers of a pyramid to be coded at once, each some CTUs behind the last.
fn the_bytes_depend_on_neither_threads_nor_what_is_fetched(backend: Backend) {
    let clip = Clip::new(Content::Cuts(100), 520, 72, 17);
    let unhashed = |backend| on_gpu(&clip, backend).picture_hash(false);
    let packets = encode(&clip, unhashed(Backend::Wgpu).threads(1));
    assert_stream_decodes(&stream(&packets), &packets, "a wide clip");
    assert!(stream(&encode(&clip, unhashed(backend).threads(5).keep_reconstruction(false))) == stream(&packets));
}

macro_rules! on_each_backend {
    ($($case:ident),*) => {
        mod wgpu {
            $(#[test] fn $case() { super::$case(hevc_me::Backend::Wgpu) })*
        }
        #[cfg(feature = "cuda")]
        mod cuda {
            $(#[test] fn $case() { super::$case(hevc_me::Backend::Cuda) })*
        }
    };
}

on_each_backend!(
    odd_sizes_decode_exactly,
    hard_content_decodes_exactly_at_any_quality,
    halves_and_split_transforms_decode_exactly,
    a_wide_row_of_noise_decodes_exactly,
    cuts_keyframes_and_many_references_decode_exactly,
    fades_and_pictures_that_only_look_back_decode_exactly,
    ten_bits_decode_exactly,
    a_buffer_is_kept_whatever_the_threads,
    the_bytes_depend_on_neither_threads_nor_what_is_fetched
);

#[test]
fn wgpu_searches_b_pictures_only_if_the_scout_leaves_much_unpredicted() {
    let searched = |content| {
        let clip = Clip::new(content, 64, 48, 5);
        let packets = assert_decodes_exactly(&clip, on_gpu(&clip, Backend::Wgpu).scenecut(0));
        let between = packets.iter().filter(|packet| packet.picture_type() == PictureType::B);
        between.map(|packet| packet.split().is_some()).collect::<Vec<_>>()
    };
    assert_eq!([Content::Flat, Content::HarshNoise].map(searched), [[false; 3], [true; 3]]);
}

#[test]
fn wgpu_codes_under_auto_only_what_a_split_log_says() {
    let clip = Clip::new(Content::Cuts(100), 72, 48, 13);
    let auto = |split| {
        on_gpu(&clip, Backend::Wgpu)
            .coder(Coder::Auto)
            .bframes(3)
            .search(search(Backend::Wgpu, SearchMethod::Hybrid).with_split(split))
    };
    assert_eq!(gpu_pictures(&encode(&clip, auto(Split::Pinned(0.5)))), 0);
    let log_of =
        |packets: &[Packet]| packets.iter().map(|packet| (packet.split(), packet.coder())).collect::<SplitLog>();
    let all = encode(&clip, auto(Split::Pinned(0.5)).coder(Coder::Gpu));
    assert!(stream(&encode(&clip, auto(Split::Replay(log_of(&all))))) == stream(&all));

    // Without every third mark, each coder refers to pictures of the other, in every layer.
    let unmarked = |(index, line): (usize, &str)| line.replace(if index % 3 == 2 { " gpu" } else { "" }, "") + "\n";
    let text: String = log_of(&all).to_string().lines().enumerate().map(unmarked).collect();
    let mixed = encode_checked(&clip, auto(Split::Replay(text.parse().unwrap())));
    assert!(text.starts_with("hevc-me split log 2\n") && gpu_pictures(&mixed) > 0);
    assert_eq!(log_of(&mixed).to_string(), text);
}

/// One picture from the GPU is enough to lengthen the delay, and spares Mesa the rest.
#[test]
fn a_bit_rate_is_met_at_the_delay_that_the_wgpu_coder_needs_whatever_the_threads() {
    let clip = Clip::new(Content::Cuts(170), 48, 32, 900);
    let replay = |by_gpu: usize, threads| {
        let line = |index| if index == by_gpu { (Some(0.5), Coder::Gpu) } else { (Some(0.0), Coder::Cpu) };
        let split = Split::Replay((0..900).map(line).collect());
        let settings =
            settings(&clip).frame_count(900).search(search(Backend::Wgpu, SearchMethod::Hybrid).with_split(split));
        encode(&clip, settings.preset(Preset::Ultrafast).rate_control(RateControl::Bitrate(40)).threads(threads))
    };
    let (long, short) = (replay(0, 1), replay(899, 1));
    let kilobits = 8e-3 * stream(&long).len() as f64;
    assert!((kilobits / (40.0 * 900.0 / 25.0) - 1.0).abs() < 0.02, "{kilobits}");
    assert!(stream(&replay(0, 5)) == stream(&long));
    assert!(psnr(&clip, &long) > psnr(&clip, &short) - 0.3);
}
