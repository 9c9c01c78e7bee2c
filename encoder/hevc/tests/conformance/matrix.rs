//! Sizes, depths, QPs, presets and hard content, in seeded combinations.

use hevc_me::{Backend, Preset, RateControl, SearchMethod, SettingsBuilder, Tune};

use crate::content::{Clip, Content};
use crate::harness::{encode_checked, psnr, search, settings};

const PRESETS: [Preset; 9] = [
    Preset::Ultrafast,
    Preset::Superfast,
    Preset::Veryfast,
    Preset::Faster,
    Preset::Fast,
    Preset::Medium,
    Preset::Slow,
    Preset::Slower,
    Preset::Veryslow,
];
const CONTENTS: [Content; 7] = [
    Content::Noise,
    Content::Flat,
    Content::Saturated,
    Content::Panning,
    Content::Patches,
    Content::Fade,
    Content::Cuts(5),
];

/// Content and preset go round with `index`, so that every pair comes up; the rest is drawn.
pub fn case(index: usize, random: &mut fastrand::Rng) -> (Clip, SettingsBuilder) {
    let clip = Clip {
        content: CONTENTS[index % CONTENTS.len()],
        width: 2 * random.u32(4..=100),
        height: 2 * random.u32(4..=80),
        depth: if random.bool() { 8 } else { 10 },
        frames: random.u32(2..=20),
    };
    let method =
        random.choice([SearchMethod::Star, SearchMethod::Tz, SearchMethod::Full, SearchMethod::Hybrid]).unwrap();
    let mut builder = settings(&clip).preset(PRESETS[index % PRESETS.len()]).search(search(Backend::Cpu, method));
    if random.bool() {
        builder = builder.bframes(random.u32(0..=15)).references(random.u32(1..=5));
    }
    if random.u32(..3) == 0 {
        builder = builder.keyint(Some(random.u32(1..=12))).open_gop(random.bool());
    }
    (clip, builder.tune(random.choice([Tune::Visual, Tune::Psnr, Tune::Ssim, Tune::Grain]).unwrap()))
}

#[test]
fn every_constant_qp_decodes_exactly() {
    let mut random = fastrand::Rng::with_seed(1);
    for qp in 0..=51 {
        let (clip, builder) = case(qp as usize, &mut random);
        encode_checked(&clip, builder.rate_control(RateControl::Qp(qp)));
    }
}

#[test]
fn every_preset_decodes_exactly_on_every_content_with_varying_qp() {
    let mut random = fastrand::Rng::with_seed(2);
    for index in 0..PRESETS.len() * CONTENTS.len() {
        let (clip, builder) = case(index, &mut random);
        encode_checked(&clip, builder.rate_control(RateControl::Crf(51.0 * random.f32())));
    }
}

#[test]
fn awkward_sizes_decode_exactly() {
    for (width, height) in [(8, 8), (10, 8), (8, 130), (64, 64), (66, 66), (72, 136), (128, 128), (8192, 8), (8, 4320)]
    {
        let clip = Clip::new(Content::Panning, width, height, 4);
        encode_checked(&clip, settings(&clip));
    }
}

#[test]
fn extreme_content_decodes_exactly_at_the_extreme_qps() {
    for (content, depth) in
        [Content::Noise, Content::Saturated].into_iter().flat_map(|content| [(content, 8), (content, 10)])
    {
        for (mode, preset) in [
            (RateControl::Qp(0), Preset::Ultrafast),
            (RateControl::Crf(0.0), Preset::Veryslow),
            (RateControl::Qp(51), Preset::Slow),
        ] {
            let clip = Clip { depth, ..Clip::new(content, 72, 72, 3) };
            encode_checked(&clip, settings(&clip).rate_control(mode).preset(preset));
        }
    }
}

#[test]
fn a_picture_that_is_denoised_in_bands_stays_close_to_its_source() {
    let clip = Clip::new(Content::Patches, 72, 280, 5);
    let psnr = psnr(&clip, &encode_checked(&clip, settings(&clip).rate_control(RateControl::Crf(12.0))));
    assert!(psnr > 42.0, "{psnr}");
}

#[test]
fn a_lower_qp_gives_a_closer_picture() {
    let clip = Clip::new(Content::Patches, 160, 96, 9);
    let [fine, middle, coarse] =
        [10, 25, 40].map(|qp| psnr(&clip, &encode_checked(&clip, settings(&clip).rate_control(RateControl::Qp(qp)))));
    assert!(fine > 44.0 && fine > middle + 4.0 && middle > coarse + 4.0, "{fine} {middle} {coarse}");
}
