//! Input as it really comes.

mod compressed;
mod raw;

use std::io::{Seek, SeekFrom, Write};

use crate::common::{FRAME, Run, SAMPLE, Scratch, assert_fields, clip, run, window, y4m, y4m_clip};

const RAW: &str = "--input-res 64x48 --fps 25";

/// The stream for some input on a pipe.
fn stream(flags: &str, input: &[u8]) -> Vec<u8> {
    Scratch::new().encode_piped(&format!("- -o - {flags}"), input).succeeds().stdout
}

fn words(samples: &[u8], shift: u32) -> Vec<u8> {
    samples.iter().flat_map(|&sample| (u16::from(sample) << shift).to_le_bytes()).collect()
}

fn interleaved(frame: &[u8]) -> Vec<u8> {
    let (luma, chroma) = frame.split_at(64 * 48);
    let (cb, cr) = chroma.split_at(32 * 24);
    luma.iter().copied().chain(cb.iter().zip(cr).flat_map(|(&cb, &cr)| [cb, cr])).collect()
}

#[test]
fn the_size_and_rate_come_from_the_name_and_the_output_is_named_after_it() {
    let scratch = Scratch::new();
    scratch.write("Pan_64x48_50.YUV", clip(3).concat());
    scratch.encode("Pan_64x48_50.YUV").exits(0, "inferred 64x48 from its name, 50 fps from its name");
    assert_fields(&scratch.probe("Pan_64x48_50.hevc", "stream"), "width=64 r_frame_rate=50/1 nb_read_frames=3");
}

#[test]
fn the_size_and_depth_come_from_the_content() {
    let scratch = Scratch::new();
    let cut = |size, frames| (0..frames).flat_map(|frame| window(frame, (0, 0), size)).collect::<Vec<_>>();
    // Four frames of 176x144 are as long as one of 352x288, and sixteen of 160x120 as one of 640x480.
    for (bytes, expected) in [
        (std::fs::read(SAMPLE).unwrap(), "inferred 416x240 from its content"),
        (cut((176, 144), 4), "inferred 176x144 from its content"),
        (cut((160, 120), 16), "inferred 160x120 from its content"),
        (cut((320, 240), 1), "inferred 320x240 from its content"),
        (words(&cut((320, 180), 2), 2), "inferred 320x180 from its content, 10 bits from its content"),
    ] {
        scratch.write("input.yuv", bytes);
        scratch.encode("input.yuv --frames 1").exits(0, expected);
    }
}

#[test]
fn an_unclear_or_wrong_size_stops_the_encode() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(1));
    scratch.write("noise.yuv", (0..352 * 288 * 3).map(|_| random.u8(..)).collect::<Vec<_>>());
    scratch.encode("noise.yuv").exits(1, "Candidates: 176x144, 352x288");
    scratch.write("city.yuv", std::fs::read(SAMPLE).unwrap());
    scratch.encode("city.yuv --input-res 352x288").exits(1, "looks like --input-res 416x240");
    scratch.encode_piped("- -o city.hevc", &clip(1)[0]).exits(2, "need --input-res");
    assert!(!scratch.path("city.hevc").exists() && !scratch.path("noise.hevc").exists());
}

#[test]
fn y4m_headers_of_every_shape_give_the_same_stream() {
    let (frames, long) = (clip(2), format!("W64 H48 X{} F25:1", "x".repeat(5000)));
    let expected = stream(RAW, &frames.concat());
    for tags in ["C420mpeg2 Ip H48 F50:2 W64", "W64 H48 F0:0 A0:0 Qwhat XYSCSS=420MPEG2", "W64  H48 I?", &long] {
        assert!(stream("", &y4m(tags, &frames)) == expected, "{tags}");
    }
    let parameters = [b"YUV4MPEG2 W64 H48\nFRAME Ip Xa=b\n", &frames[0][..], b"FRAME\n", &frames[1]].concat();
    assert!(stream("", &parameters) == expected);
}

#[test]
fn y4m_that_ends_before_its_announced_length_is_a_failure() {
    let (scratch, input) = (Scratch::new(), y4m("W64 H48 XLENGTH=5", &clip(3)));
    scratch.write("short.y4m", &input);
    for name in ["-", "short.y4m"] {
        scratch.encode_piped(&format!("{name} -o out.hevc"), &input).exits(1, "after 3 of the 5 frames");
        assert_eq!(scratch.decode("out.hevc").len(), 3 * FRAME);
    }
    scratch.encode("short.y4m --frames 3").succeeds();
    scratch.encode_piped("- -o - --seek 1", &y4m("W64 H48 XLENGTH=3", &clip(3))).succeeds();
}

#[test]
fn y4m_tags_reach_the_stream() {
    let scratch = Scratch::new();
    scratch.write("tagged.dat", y4m("W64 H48 F24000:1001 It A16:15 C420jpeg XCOLORRANGE=FULL", &clip(1)));
    scratch.encode("tagged.dat").exits(0, "warning: the input is interlaced");
    let fields = "r_frame_rate=24000/1001 sample_aspect_ratio=16:15 color_range=pc chroma_location=center";
    assert_fields(&scratch.probe("tagged.hevc", "stream"), fields);
}

#[test]
fn other_layouts_and_depths_of_the_same_picture_give_the_same_stream() {
    let frame = clip(1).remove(0);
    let (eight, ten) = (stream(RAW, &frame), stream(&format!("{RAW} --input-depth 10"), &words(&frame, 2)));
    assert!(eight != ten);
    let (luma, chroma) = frame.split_at(64 * 48);
    let tall_chroma = [luma, &chroma.chunks(32).flat_map(|row| row.repeat(2)).collect::<Vec<_>>()].concat();
    for (flags, input, expected) in [
        ("--input-csp nv12", interleaved(&frame), &eight),
        ("--input-csp p010", words(&interleaved(&frame), 8), &ten),
        ("--input-csp i422", tall_chroma, &eight),
        ("--input-depth 12", words(&frame, 4), &ten),
        ("--input-depth 16 -D 8", words(&frame, 8), &eight),
        ("-D 10", frame.clone(), &ten),
    ] {
        assert!(stream(&format!("{RAW} {flags}"), &input) == *expected, "{flags}");
    }
}

#[test]
fn grey_and_444_are_converted_with_a_notice() {
    let (scratch, luma) = (Scratch::new(), clip(1)[0][..64 * 48].to_vec());
    let with_chroma = |count, cb, cr| [luma.clone(), vec![cb; count], vec![cr; count]].concat();
    for (tag, input, same, notice) in [
        ("Cmono", luma.clone(), with_chroma(32 * 24, 128, 128), "8-bit grey to 64x48 8-bit 4:2:0"),
        ("C444", with_chroma(64 * 48, 90, 200), with_chroma(32 * 24, 90, 200), "8-bit 4:4:4 to"),
    ] {
        let done = scratch.encode_piped("- -o -", &y4m(&format!("W64 H48 {tag}"), &[input])).exits(0, notice);
        assert!(done.stdout == stream(RAW, &same), "{tag}");
    }
}

#[test]
fn samples_past_their_depth_are_clamped_or_refused() {
    let (scratch, flags) = (Scratch::new(), format!("- -o - {RAW} --input-depth 10"));
    scratch.encode_piped(&flags, &1030_u16.to_le_bytes().repeat(FRAME)).exits(0, "are clamped");
    scratch.encode_piped(&flags, &words(&clip(1)[0], 8)).exits(1, "check --input-depth");
}

#[test]
fn an_odd_size_is_refused_padded_or_cropped() {
    let scratch = Scratch::new();
    scratch.write("odd.y4m", y4m("W33 H17", &[vec![99; 33 * 17 + 2 * 17 * 9]]));
    scratch.encode("odd.y4m").exits(1, "--odd-size pad");
    for (how, size) in [("pad", "width=34 height=18"), ("crop", "width=32 height=16")] {
        scratch.encode(&format!("odd.y4m --odd-size {how}")).succeeds();
        assert_fields(&scratch.probe("odd.hevc", "stream"), size);
    }
}

#[test]
fn seek_and_frames_work_on_files_and_on_pipes_that_trickle() {
    let (scratch, frames) = (Scratch::with_clip(9), clip(9));
    let expected = stream(RAW, &frames[4..7].concat());
    assert!(scratch.encode("in.y4m -o - --seek 4 --frames 3").succeeds().stdout == expected);
    assert!(stream(&format!("{RAW} --seek 4 -f 3"), &frames.concat()) == expected);
    let mut child = scratch.encoder("- -o - --seek 4 --frames 3").spawn().unwrap();
    for byte in y4m_clip(7) {
        child.stdin.as_mut().unwrap().write_all(&[byte]).unwrap();
    }
    assert!(Run::of(child).succeeds().stdout == expected);
    scratch.encode("in.y4m --seek 9").exits(1, "--seek 9 passes");
}

#[test]
fn frames_past_four_gigabytes_are_reached() {
    let (scratch, frames) = (Scratch::new(), clip(2).concat());
    let mut sparse = std::fs::File::create(scratch.path("large.yuv")).unwrap();
    sparse.seek(SeekFrom::Start(FRAME as u64 * 950_000)).unwrap();
    sparse.write_all(&frames).unwrap();
    assert!(scratch.encode(&format!("large.yuv -o - {RAW} --seek 950000")).succeeds().stdout == stream(RAW, &frames));
}

#[test]
fn compressed_input_goes_through_ffmpeg_under_any_name() {
    let scratch = Scratch::with_clip(4);
    let colour = "-color_primaries bt2020 -color_trc arib-std-b67 -colorspace bt2020nc";
    scratch.tool("ffmpeg", &format!("-v error -i in.y4m -c:v ffv1 {colour} lossless.mkv"));
    scratch.write("映像 a b.MKV", scratch.read("lossless.mkv"));
    run(scratch.encoder("-o out.MP4").arg("映像 a b.MKV"), &[]).succeeds();
    assert_fields(&scratch.probe("out.MP4", "stream"), "codec_tag_string=hvc1 color_transfer=arib-std-b67");
    scratch.encode("in.y4m").succeeds();
    assert!(scratch.decode("out.MP4") == scratch.decode("in.hevc"));

    let pipe_command = "-f yuv4mpegpipe -strict -1 - | hevc-me encode -";
    scratch.encode("lossless.mkv --y4m").exits(1, "it is not Y4M");
    scratch.encode_piped("- -o out.hevc", &scratch.read("lossless.mkv")).exits(1, pipe_command);
    scratch.write("damaged.mp4", [7; 9000]);
    scratch.encode("damaged.mp4").exits(1, "ffmpeg could not decode it").exits(1, "moov atom not found");
}

#[test]
fn rgb_becomes_tagged_bt709() {
    let scratch = Scratch::new();
    scratch.write("green.rgb", [0, 192, 0].repeat(64 * 48));
    scratch.tool("ffmpeg", "-v error -f rawvideo -pix_fmt rgb24 -s 64x48 -i green.rgb -c:v png green.mov");
    scratch.encode("green.mov --qp 4").succeeds();
    assert_fields(&scratch.probe("green.hevc", "stream"), "color_space=bt709 color_range=tv");
    assert!(scratch.decode("green.hevc")[0].abs_diff(134) <= 1);
}

#[test]
fn hdr_keeps_its_chroma_siting_and_the_lack_of_its_metadata_is_named() {
    let scratch = Scratch::with_clip(2);
    scratch.encode("in.y4m -o hdr.mp4 -D 10 --transfer smpte2084 --chromaloc 2").succeeds();
    scratch.encode("hdr.mp4 -o again.mp4").exits(0, "no mastering display (see --master-display)");
    assert_fields(&scratch.probe("again.mp4", "stream"), "color_transfer=smpte2084 chroma_location=topleft");
}

#[test]
fn a_little_overshoot_does_not_make_ten_bits_twelve() {
    let scratch = Scratch::new();
    let mut ten = words(&clip(2).concat(), 2);
    ten.chunks_exact_mut(1000).for_each(|part| part[..2].copy_from_slice(&1030_u16.to_le_bytes()));
    for (bytes, depth) in [(ten, 10), (words(&clip(2).concat(), 4), 12)] {
        scratch.write("in_64x48.yuv", bytes);
        scratch.encode("in_64x48.yuv").exits(0, &format!("{depth} bits from its content"));
    }
}
