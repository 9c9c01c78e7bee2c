//! `chunks` and `join`.

use crate::common::{SAMPLE, Scratch, assert_fields, run};

#[test]
fn chunks_start_at_the_cut() {
    let scratch = Scratch::new();
    let list = run(scratch.command(crate::common::BINARY, "chunks --count 2").arg(SAMPLE), &[]).succeeds().json();
    assert_fields(&list, "version=1 frames=20");
    assert_fields(&list["chunks"][0], "seek=0 frames=12");
    assert_fields(&list["chunks"][1], "seek=12 frames=8 at_cut=true");
}

#[test]
fn joined_chunks_are_one_continuous_stream() {
    let scratch = Scratch::with_clip(600);
    let list = scratch.run("chunks in.y4m --length 300").succeeds().json();
    let mut expected = Vec::new();
    for (chunk, gop) in list["chunks"].as_array().unwrap().iter().zip(["--open-gop", "--no-open-gop"]) {
        let range = format!("--seek {} --frames {}", chunk["seek"], chunk["frames"]);
        scratch
            .encode(&format!("in.y4m {range} --keyint 40 {gop} --hash 1 -o chunk{gop}.hevc --recon recon.yuv"))
            .succeeds();
        expected.extend(scratch.read("recon.yuv"));
    }
    for name in ["out.hevc", "out.mp4", "out.mkv"] {
        scratch.run(&format!("join chunk--open-gop.hevc chunk--no-open-gop.hevc -o {name}")).exits(0, "600 frames");
        assert!(scratch.decode(name) == expected, "{name}");
    }
    for name in ["out.mp4", "out.mkv"] {
        let frames = scratch.probe(name, "frames");
        let times = frames.as_array().unwrap().iter().map(|frame| frame["pts_time"].as_str().unwrap().to_owned());
        assert!(times.eq((0..600).map(|frame| format!("{:.6}", f64::from(frame) / 25.0))), "{name}");
    }
}

#[test]
fn both_commands_heed_the_log_level() {
    let scratch = Scratch::with_clip(6);
    scratch.encode("in.y4m -o a.hevc --recon in.yuv").succeeds();
    for command in ["chunks in.yuv --input-res 64x48", "join a.hevc -o out.mp4"] {
        assert_ne!(scratch.run(command).succeeds().stderr, "");
        assert_eq!(scratch.run(&format!("{command} --log-level warning")).succeeds().stderr, "");
    }
}

#[test]
fn truncated_and_different_chunks_are_refused_before_the_output_is_touched() {
    let scratch = Scratch::with_clip(6);
    scratch.encode("in.y4m -o good.hevc").succeeds();
    scratch.write("out.mp4", "precious");
    let (good, join) = (scratch.read("good.hevc"), || scratch.run("join good.hevc bad.hevc -o out.mp4"));
    for length in [30, good.len() / 2, good.len() - 5, good.len() - 1] {
        scratch.write("bad.hevc", &good[..length]);
        join().exits(1, "cannot join bad.hevc: it is truncated");
    }
    for (flags, difference) in [("-D 10", "bit depth"), ("--fps 50", "frame rate"), ("--max-cll 9,9", "HDR metadata")] {
        scratch.encode(&format!("in.y4m -o bad.hevc {flags}")).succeeds();
        join().exits(1, difference);
    }
    scratch.run("join in.y4m -o out.mp4").exits(1, "not a .hevc stream");
    scratch.run("join good.hevc -o good.hevc").exits(2, "would overwrite a chunk");
    assert_eq!(scratch.read("out.mp4"), b"precious");
}
