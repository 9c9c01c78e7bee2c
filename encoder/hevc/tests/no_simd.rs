//! `simd(false)` reaches every stage. This is a program of its own, because the evidence is one flag for the process.

use hevc_me::{Backend, Encoder, Frame, MotionEstimator, SearchSettings, Settings, Split};
use hevc_me_dsp::Simd;

/// A texture that moves and fades, so that weighted prediction is tried too.
fn frames() -> impl Iterator<Item = Frame> {
    (0..6).map(|time| {
        let sample = |index: usize| ((index % 64 + time) * (index / 64 + 3) % 200 * (8 - time) / 8) as u8;
        Frame::from_i420(64, 64, (0..64 * 96).map(sample).collect::<Vec<_>>()).unwrap()
    })
}

fn encode(search: SearchSettings, simd: bool) {
    let mut encoder = Encoder::new(Settings::builder(64, 64).search(search).simd(simd).build().unwrap()).unwrap();
    frames().for_each(|frame| encoder.send(frame).unwrap());
    encoder.finish();
    assert_eq!(std::iter::from_fn(|| encoder.receive().unwrap()).count(), 6);
}

fn estimate(search: SearchSettings, flow: bool) {
    let mut estimator =
        MotionEstimator::builder(64, 64).search(search).quarter_pel(true).flow(flow).simd(false).build().unwrap();
    frames().for_each(|frame| estimator.send(&frame).unwrap());
    estimator.finish();
    assert_eq!(std::iter::from_fn(|| estimator.receive().unwrap()).count(), 5);
}

#[test]
fn no_stage_uses_simd_when_it_is_turned_off() {
    let star = SearchSettings::default().with_backend(Backend::Cpu).with_range(8);
    for search in [star.clone(), star.clone().with_split(Split::Pinned(0.5))] {
        encode(search.clone(), false);
        assert!(!Simd::best_was_used(), "the encoder, with {search:?}");
        estimate(search.clone(), false);
        estimate(search.clone(), true);
        assert!(!Simd::best_was_used(), "the estimator, with {search:?}");
    }
    encode(star, true);
    assert!(Simd::best_was_used());
}
