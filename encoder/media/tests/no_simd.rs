//! `no_asm` reaches the reading of frames. This is a program of its own, because the evidence is one flag for the process.

use hevc_me_dsp::Simd;
use hevc_me_media::{Input, InputOptions};

#[test]
fn reading_uses_no_simd_when_it_is_turned_off() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, [&b"YUV4MPEG2 W64 H64 F25:1\nFRAME\n"[..], &[128; 64 * 96]].concat()).unwrap();
    for no_asm in [true, false] {
        let input = Input::open(file.path(), &InputOptions { no_asm, ..InputOptions::default() }, None).unwrap();
        assert_eq!((input.map(Result::unwrap).count(), Simd::best_was_used()), (1, !no_asm));
    }
}
