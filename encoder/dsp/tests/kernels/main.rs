//! The fastest kernels equal the plain ones, and the plain ones have the properties that the coder relies on.

mod cases;
mod input;
mod matching;

use cases::Cases;
use hevc_me_dsp::inter::Phase;
use hevc_me_dsp::transform::{Extent, Transform};
use hevc_me_dsp::{Plane, Rect, Sample, Simd, View, ViewMut, median};
use input::{Input, Output, Texture};

/// Whether everything that has a meaning is the same, the samples around the target included.
fn agree<S: Sample>(a: &Output<S>, b: &Output<S>) -> bool {
    let group = |output: &Output<S>, index: usize| (output.levels.values[index], output.levels.significant[index]);
    (&a.samples, &a.words, a.numbers, &a.statistics) == (&b.samples, &b.words, b.numbers, &b.statistics)
        && (a.edges.smoothed.above, a.edges.smoothed.left) == (b.edges.smoothed.above, b.edges.smoothed.left)
        && a.levels.coded_groups == b.levels.coded_groups
        && (0..64).all(|index| a.levels.coded_groups >> index & 1 == 0 || group(a, index) == group(b, index))
}

fn best_equals_plain<S: Sample>() {
    let cases = Cases::<S>::all();
    let mut failures = Vec::new();
    for (texture, seeds) in [(Texture::Noise, 3), (Texture::Smooth, 12), (Texture::Plaid, 6), (Texture::Flat, 3)] {
        for seed in 0..seeds {
            let input = Input::<S>::new(texture, seed);
            let blank = Output::new(&input);
            for (name, call) in &cases.0 {
                let [plain, best] = [Simd::Plain, Simd::Best].map(|simd| {
                    let mut output = blank.clone();
                    call(S::kernels(simd), &input, &mut output);
                    output
                });
                if !agree(&plain, &best) {
                    failures.push(format!("{name} on {texture:?} {seed}"));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{} differ: {:#?}", failures.len(), &failures[..failures.len().min(40)]);
}

#[test]
fn best_equals_plain_at_8_bits() {
    best_equals_plain::<u8>();
}

#[test]
fn best_equals_plain_at_10_bits() {
    best_equals_plain::<u16>();
}

#[test]
fn a_window_that_ends_with_its_slice_is_interpolated() {
    let window: Vec<u8> = (0..15 * 15).map(|index| (index * 37 % 256) as u8).collect();
    let [plain, best] = [Simd::Plain, Simd::Best].map(|simd| {
        let mut block = [0; 64];
        let (target, window) = (ViewMut::new(&mut block, 8, 8, 8), View::new(&window, 15, 15, 15));
        u8::kernels(simd).predict_luma(target, window, Phase { x: 1, y: 3 });
        block
    });
    assert_eq!(plain, best);
}

#[test]
#[should_panic]
fn blocks_of_different_heights_are_refused() {
    u8::kernels(Simd::Best).sad(View::new(&[0; 256], 16, 16, 16), View::new(&[0; 128], 16, 16, 8));
}

/// Each of these blocks lies within the plane's memory, so only the plane's own check can refuse it.
#[test]
#[cfg(debug_assertions)]
fn a_block_past_the_padding_is_refused() {
    let plane = Plane::<u8>::new(16, 16, 4);
    plane.view(Rect::square(-4, -4, 24));
    for block in [Rect::square(-5, 0, 8), Rect::square(13, 0, 8), Rect::square(0, 13, 8)] {
        assert!(std::panic::catch_unwind(|| plane.view(block).width()).is_err(), "{block:?}");
    }
}

#[test]
fn the_median_is_the_middle_of_the_sorted_values() {
    let mut random = fastrand::Rng::with_seed(1);
    for count in (1..=16).cycle().take(4000) {
        let mut values: Vec<_> = (0..count).map(|_| random.i16(-4..4)).collect();
        let found = median(&mut values.clone());
        values.sort_unstable();
        assert_eq!(found, values[count / 2], "{values:?}");
    }
}

#[test]
fn the_inverse_transform_undoes_the_forward_one() {
    let (input, kernels) = (Input::<u16>::new(Texture::Smooth, 1), u16::kernels(Simd::Plain));
    for (size, transform) in [4, 8, 16, 32].map(|size| (size, Transform::Dct)).into_iter().chain([(4, Transform::Dst)])
    {
        let (source, prediction) = input.blocks(size, size);
        let (mut coefficients, mut output) = ([0; 1024], Output::new(&input));
        kernels.forward_transform(source, prediction, transform, &mut coefficients);
        kernels.copy(output.block(size, size), prediction);
        let extent = Extent { columns: size, rows: size };
        kernels.inverse_transform(output.block(size, size), &coefficients, transform, extent);
        let error = kernels.sse(source, output.block(size, size).as_view());
        assert!(error as usize <= size * size / 4, "{size} {transform:?}: {error}");
    }
}
