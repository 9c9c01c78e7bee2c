//! TZ, star and diamond search.

use hevc_me_dsp::{Mv, QpelMv, Rect, Sample, Simd};
use hevc_me_motion::{Probe, Window, pattern, vector_bits};

use crate::scene::shifted;

type Pattern = pattern::Pattern<u8>;

/// The best vector and cost for a block that moved by `motion`.
fn search(pattern: Pattern, motion: Mv, allowed: Window) -> (Mv, u32) {
    let (current, reference) = (shifted(192, 192, motion.x.into(), motion.y.into()), shifted(192, 192, 0, 0));
    let block = Rect::square(80, 80, 32);
    let source = current.level(0).view(block);
    let mut probe = Probe::new(u8::kernels(Simd::Best), source, reference.level(0), block, allowed, QpelMv::ZERO, 256);
    pattern(&mut probe, 64);
    probe.best()
}

#[test]
fn each_pattern_finds_motion_within_its_reach() {
    let cases: [(Pattern, Mv); 3] =
        [(pattern::diamond, Mv::new(2, -1)), (pattern::star, Mv::new(-11, 6)), (pattern::tz, Mv::new(41, -27))];
    for (pattern, motion) in cases {
        assert_eq!(search(pattern, motion, Window::around(Mv::ZERO, 64)), (motion, vector_bits(motion.to_qpel())));
    }
}

#[test]
fn each_pattern_stays_in_its_part_of_the_window() {
    let below = Window { min: Mv::new(-64, 16), max: Mv::new(63, 63) };
    for pattern in [pattern::diamond, pattern::star, pattern::tz] {
        assert!(below.contains(search(pattern, Mv::new(2, 3), below).0));
    }
    assert_eq!(search(pattern::tz, Mv::new(5, 24), below).0, Mv::new(5, 24));
}

#[test]
fn vector_bits_follow_the_binarisation() {
    let bits = [0, 1, -2, 3, 4, -8].map(|x| vector_bits(QpelMv::new(x, 0)) - 1);
    assert_eq!(bits, [1, 3, 5, 5, 7, 9]);
}
