//! The GPU's coder, on small pictures. Without the `cuda` feature it runs through wgpu alone, on Mesa if need be.

use hevc_me::{
    Backend, Coder, Packet, PictureType, Preset, RateControl, SearchMethod, SettingsBuilder, Split, SplitLog, Tune,
};

use crate::content::{Clip, Content};
use crate::harness::{assert_stream_decodes, encode, encode_checked, search, settings, stream};
use crate::headers::parse;

fn on_gpu(clip: &Clip, backend: Backend) -> SettingsBuilder {
    settings(clip).search(search(backend, SearchMethod::Hybrid).with_split(Split::Pinned(0.5))).coder(Coder::Gpu)
}

fn gpu_pictures(packets: &[Packet]) -> usize {
    packets.iter().filter(|packet| packet.coder() == Coder::Gpu).count()
}

/// The GPU must have coded some pictures, and every B picture unless the lookahead has seen a fade.
fn assert_decodes_exactly(clip: &Clip, settings: SettingsBuilder) {
    let packets = encode_checked(clip, settings);
    let b_pictures = packets.iter().filter(|packet| packet.picture_type() == PictureType::B).count();
    let has_weights = parse(packets.iter().map(Packet::data)).1.iter().any(|picture| picture.weight_flags > 0);
    let coded = gpu_pictures(&packets);
    assert!(coded > 0 && (coded == b_pictures || has_weights), "{clip:?}: {coded} of {b_pictures} B pictures");
}

fn odd_sizes_decode_exactly(backend: Backend) {
    for (width, height) in [(8, 8), (10, 134), (64, 64), (66, 66), (202, 24), (136, 120), (328, 200)] {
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
        let clip =
            if content == Content::Panning { Clip::new(content, 264, 200, 5) } else { Clip::new(content, 104, 72, 7) };
        assert_decodes_exactly(&clip, on_gpu(&clip, backend).scenecut(0).rate_control(rate).preset(preset).tune(tune));
    }
}

fn cuts_keyframes_and_many_references_decode_exactly(backend: Backend) {
    let clip = Clip::new(Content::Cuts(11), 88, 72, 30);
    assert_decodes_exactly(&clip, on_gpu(&clip, backend));
    assert_decodes_exactly(&clip, on_gpu(&clip, backend).keyint(Some(6)));
    assert_decodes_exactly(&clip, on_gpu(&clip, backend).preset(Preset::Veryslow).references(5).bframes(3));
}

/// The picture is wide enough for the layers of a pyramid to be coded at once, each some diagonals behind the last.
fn the_bytes_depend_on_neither_threads_nor_what_is_fetched(backend: Backend) {
    let clip = Clip::new(Content::Cuts(100), 520, 72, 17);
    let unhashed = || on_gpu(&clip, backend).picture_hash(false);
    let packets =
        encode(&clip, unhashed().search(search(Backend::Wgpu, SearchMethod::Hybrid).with_split(Split::Pinned(0.5))));
    assert_stream_decodes(&stream(&packets), &packets, "a wide clip");
    for threads in [1, 5] {
        assert!(stream(&encode(&clip, unhashed().threads(threads).keep_reconstruction(false))) == stream(&packets));
    }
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
    cuts_keyframes_and_many_references_decode_exactly,
    the_bytes_depend_on_neither_threads_nor_what_is_fetched
);

#[test]
fn wgpu_leaves_weights_to_the_cpu_and_shares_a_bit_rate_with_it() {
    let fade = Clip::new(Content::Fade, 64, 48, 12);
    assert_eq!(gpu_pictures(&encode_checked(&fade, on_gpu(&fade, Backend::Wgpu))), 0);
    // At first, rate control needs each picture's size before a whole mini-GOP is planned.
    let clip = Clip::new(Content::Cuts(100), 48, 32, 80);
    let packets = encode_checked(&clip, on_gpu(&clip, Backend::Wgpu).rate_control(RateControl::Bitrate(20)));
    assert!((1..64).contains(&gpu_pictures(&packets)), "{}", gpu_pictures(&packets));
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

    // Without its first three marks, the log gives the first mini-GOP to the CPU.
    let text = log_of(&all).to_string().replacen(" gpu", "", 3);
    let mixed = encode_checked(&clip, auto(Split::Replay(text.parse().unwrap())));
    assert!(text.starts_with("hevc-me split log 2\n") && gpu_pictures(&mixed) > 0);
    assert_eq!(log_of(&mixed).to_string(), text);
}
