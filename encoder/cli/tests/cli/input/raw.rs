//! Raw frames whose name, flags and content disagree.

use crate::common::{Scratch, assert_fields, clip, window};

fn frames(size: (usize, usize), count: usize) -> Vec<Vec<u8>> {
    (0..count).map(|frame| window(frame, (0, 0), size)).collect()
}

#[test]
fn a_named_layout_that_is_not_read_is_refused() {
    let scratch = Scratch::new();
    for ending in [".rgb", "_bgr24.raw", "_yuyv422.yuv", "_UYVY.yuv", ".nv21", "_yv12.yuv", "_yuv420p10be.yuv"] {
        let (name, layout) = (format!("c_64x48{ending}"), ending[1..].split('.').next().unwrap().to_lowercase());
        scratch.write(&name, clip(4).concat());
        scratch.encode(&name).exits(1, &format!("the layout {layout}, which is not read"));
    }
    scratch.encode("c_64x48.rgb --input-csp i420").succeeds();
}

#[test]
fn a_name_gives_grey_and_full_range_unless_the_content_has_chroma() {
    let (scratch, frames) = (Scratch::new(), frames((176, 144), 6));
    let luma: Vec<u8> = frames.iter().flat_map(|frame| &frame[..176 * 144]).copied().collect();
    for (name, bytes, range) in [
        ("a_176x144_gray.raw", luma, "tv"),
        ("b_176x144_gray.yuv", frames.concat(), "tv"),
        ("c_176x144_yuvj420p.yuv", frames.concat(), "pc"),
    ] {
        scratch.write(name, bytes);
        scratch.encode(&format!("{name} -o out.hevc")).succeeds();
        assert_fields(&scratch.probe("out.hevc", "stream"), &format!("nb_read_frames=6 color_range={range}"));
    }
}

#[test]
fn a_wrong_size_or_layout_that_fits_the_length_is_refused() {
    let (scratch, common) = (Scratch::new(), frames((320, 240), 3));
    let tall_chroma = common.iter().flat_map(|frame| {
        let (luma, chroma) = frame.split_at(320 * 240);
        luma.iter().copied().chain(chroma.chunks(160).flat_map(|row| row.repeat(2)))
    });
    for (bytes, size, advice) in [
        (common.concat(), "240x320", "--input-res 320x240"),
        (common.concat(), "320x120", "--input-res 320x240"),
        (frames((200, 120), 3).concat(), "120x200", "--input-res 200x120"),
        (tall_chroma.collect(), "320x240", "--input-csp i422"),
    ] {
        scratch.write("in.yuv", &bytes);
        scratch.encode(&format!("in.yuv --input-res {size}")).exits(1, &format!("looks like {advice}"));
        scratch.encode(&format!("in.yuv --input-res {size} {advice} -f 1")).succeeds();
    }
    scratch.encode_piped("- -o - --input-res 240x320 -f 1", &common[0]).succeeds();
}
