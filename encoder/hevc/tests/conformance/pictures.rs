//! What the eye would see: grain, bands and brightness. And footage that needs another structure.

use hevc_me::{Backend, Frame, Packet, RateControl, SearchMethod, Settings, SettingsBuilder, Tune};

use crate::harness::{assert_stream_decodes, encode_frames, in_display_order, search, stream};

const WIDTH: usize = 192;
const HEIGHT: usize = 128;

/// Grey frames, whose luma is a function of the frame's number, the column and the row.
fn frames(count: usize, mut luma: impl FnMut(usize, usize, usize) -> f32) -> Vec<Frame> {
    let frame = |number| {
        let mut samples: Vec<_> =
            (0..WIDTH * HEIGHT).map(|i| luma(number, i % WIDTH, i / WIDTH).round() as u8).collect();
        samples.resize(WIDTH * HEIGHT * 3 / 2, 128);
        Frame::from_i420(WIDTH as u32, HEIGHT as u32, samples).unwrap()
    };
    (0..count).map(frame).collect()
}

/// Nearly Gaussian, with a deviation of 1.
fn noise(random: &mut fastrand::Rng) -> f32 {
    2.0 * (random.f32() + random.f32() + random.f32() - 1.5)
}

fn waves(x: usize, y: usize) -> f32 {
    (x as f32 / 9.0).sin() * (y as f32 / 7.0).cos()
}

fn at_crf(crf: f32) -> SettingsBuilder {
    let builder = Settings::builder(WIDTH as u32, HEIGHT as u32).threads(2).keep_reconstruction(true);
    builder.search(search(Backend::Cpu, SearchMethod::Star)).rate_control(RateControl::Crf(crf))
}

fn luma(frame: &Frame) -> &[u8] {
    &frame.as_i420().unwrap()[..WIDTH * HEIGHT]
}

/// The mean of a measure of every 7x7 patch.
fn over_patches(packets: &[Packet], measure: impl Fn(&dyn Fn(usize, usize) -> f32) -> f32) -> f32 {
    let (mut sum, mut count) = (0.0, 0.0);
    for samples in packets.iter().map(|packet| luma(packet.reconstruction().unwrap())) {
        for (left, top) in (0..WIDTH - 7).step_by(5).flat_map(|x| (0..HEIGHT - 7).step_by(5).map(move |y| (x, y))) {
            sum += measure(&|x, y| samples[(top + y) * WIDTH + left + x].into());
            count += 1.0;
        }
    }
    sum / count
}

#[test]
fn grain_is_kept_by_the_strength_asked_for_and_not_by_more_bytes() {
    let mut random = fastrand::Rng::with_seed(1);
    let source = frames(9, |_, x, y| 120.0 + 30.0 * waves(x, y) + 4.0 * noise(&mut random));
    // What a second difference leaves of the source is all grain: about 8 steps.
    let grain = |settings: SettingsBuilder| {
        let packets = encode_frames(&source, settings);
        assert_stream_decodes(&stream(&packets), &packets, "grain");
        (over_patches(&packets, |at| (at(0, 0) - 2.0 * at(1, 0) + at(2, 0)).abs()), stream(&packets).len())
    };
    let settings = [at_crf(21.5).psy_rd(0.0), at_crf(22.0), at_crf(26.5).tune(Tune::Grain)];
    let found @ [plain, usual, tuned] = settings.map(grain);
    assert!(usual.0 > 1.15 * plain.0 && tuned.0 > 1.5 * usual.0 && usual.1.max(tuned.1) < plain.1, "{found:?}");
    let [without, most] = [0.0, 50.0].map(|strength| grain(at_crf(22.0).psy_rd(0.0).psy_rdoq(strength)).0);
    assert!(most > 1.4 * without && most < 9.0, "psy-rdoq takes {without} to {most}");
}

#[test]
fn a_dark_noisy_ramp_does_not_break_into_bands() {
    let mut random = fastrand::Rng::with_seed(2);
    let source = frames(17, |n, x, y| 18.0 + 0.075 * ((x + n) as f32).hypot(y as f32) + 1.5 * noise(&mut random));
    let flat = |settings| {
        let is_flat = |at: &dyn Fn(usize, usize) -> f32| (0..49).all(|i| at(i % 7, i / 7) == at(0, 0)).into();
        over_patches(&encode_frames(&source, settings), is_flat)
    };
    let (plain, usual) = (flat(at_crf(16.0).psy_rd(0.0)), flat(at_crf(16.0)));
    assert!(usual < 0.15 && usual < plain / 2.0, "{usual} of the patches are flat, against {plain}");
}

#[test]
fn denoising_moves_the_brightness_of_no_picture_in_a_fade() {
    let mean =
        |frame: &Frame| luma(frame).iter().map(|&sample| f32::from(sample)).sum::<f32>() / luma(frame).len() as f32;
    for first_grain in [0.0, 4.0] {
        let mut random = fastrand::Rng::with_seed(3);
        let source = frames(5, |n, x, y| 16.0 + n as f32 * (3.0 + waves(x, y)) + first_grain * noise(&mut random));
        let packets = encode_frames(&source, at_crf(28.0).tune(Tune::Psnr));
        for (packet, frame) in in_display_order(&packets).into_iter().zip(&source).step_by(4) {
            let drift = mean(packet.reconstruction().unwrap()) - mean(frame);
            assert!(drift.abs() < 0.5, "frame {} moves by {drift}, with grain of {first_grain}", packet.pts());
        }
    }
}

#[test]
fn footage_that_keeps_changing_is_coded_without_b_pictures_and_noise_with_them() {
    let reordered = |source: &[Frame]| {
        let packets = encode_frames(source, at_crf(28.0).scenecut(0));
        assert_stream_decodes(&stream(&packets), &packets, "structure");
        packets.windows(2).filter(|pair| pair[1].pts() < pair[0].pts()).count()
    };
    let mut random = fastrand::Rng::with_seed(4);
    // Each frame keeps most of the one before, and adds something that later frames keep in turn.
    let mut cells = [0.0; WIDTH * HEIGHT / 4];
    let changing = frames(17, |n, x, y| {
        let cell = &mut cells[y / 2 * (WIDTH / 2) + x / 2];
        if x % 2 + y % 2 == 0 {
            *cell = if n == 0 { noise(&mut random) } else { 0.87 * *cell + 0.5 * noise(&mut random) };
        }
        120.0 + 20.0 * *cell
    });
    assert_eq!(reordered(&changing), 0);
    assert!(reordered(&frames(17, |_, x, y| 120.0 + 30.0 * waves(x, y) + 3.0 * noise(&mut random))) > 3);
    assert!(reordered(&frames(17, |_, _, _| 30.0 + 1.5 * noise(&mut random))) > 3);
}
