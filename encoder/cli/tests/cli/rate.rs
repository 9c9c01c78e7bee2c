//! Bit rates, two passes and the decoder's buffer.

use crate::common::{Scratch, to_and_fro, window, y4m};

const SIZE: (usize, usize) = (128, 96);
const FRAMES: usize = 260;

/// A pan over the sample's first scene, and after a cut at frame 150 a slower one over its second.
fn scenes() -> Vec<Vec<u8>> {
    let frame = |index| match index {
        ..150 => window(to_and_fro(index, 11), (2 * to_and_fro(index, 140), 80), SIZE),
        _ => window(12 + to_and_fro(index, 7), (100, 2 * to_and_fro(index / 3, 70)), SIZE),
    };
    (0..FRAMES).map(frame).collect()
}

fn with_frames(frames: &[Vec<u8>]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("in.y4m", y4m("W128 H96 F25:1", frames));
    scratch
}

#[track_caller]
fn assert_rate(stream: &[u8], target: f64, tolerance: f64) {
    let rate = stream.len() as f64 * 8e-3 * 25.0 / FRAMES as f64;
    assert!((rate / target - 1.0).abs() <= tolerance, "{rate} kb/s for a target of {target}");
}

#[test]
fn one_pass_is_within_five_percent_whether_or_not_the_length_is_known() {
    let scratch = with_frames(&scenes());
    for rate in [30.0, 300.0] {
        assert_rate(&scratch.encode(&format!("in.y4m -o - --bitrate {rate}")).succeeds().stdout, rate, 0.05);
        let piped = scratch.encode_piped(&format!("- -o - --bitrate {rate}"), &scratch.read("in.y4m"));
        assert_rate(&piped.succeeds().stdout, rate, 0.05);
    }
}

#[test]
fn a_black_opening_does_not_make_the_rest_overspend() {
    let mut frames = scenes();
    frames.rotate_right(60);
    frames[..60].iter_mut().for_each(|frame| frame.fill(16));
    let scratch = with_frames(&frames);
    assert_rate(&scratch.encode("in.y4m -o - --bitrate 100 --csv frames.csv").succeeds().stdout, 100.0, 0.05);
    let csv = String::from_utf8(scratch.read("frames.csv")).unwrap();
    let sizes = csv.lines().skip(1).map(|row| row.split(',').nth(5).unwrap().parse::<f64>().unwrap());
    let last_hundred = sizes.skip(FRAMES - 100).sum::<f64>() * 8e-3 * 25.0 / 100.0;
    assert!(last_hundred > 75.0, "only {last_hundred} kb/s are left for the end");
}

#[test]
fn two_passes_are_within_two_percent_and_deterministic() {
    let scratch = with_frames(&scenes());
    scratch.encode("in.y4m --bitrate 100 --pass 1").succeeds();
    let second = |flags| scratch.encode(&format!("in.y4m -o - --pass 2 {flags}")).succeeds().stdout;
    let stream = second("--bitrate 100");
    assert_rate(&stream, 100.0, 0.02);
    assert!(stream == second("--bitrate 100 --threads 5"));
    assert_rate(&second("--bitrate 50"), 50.0, 0.02);
}

#[test]
fn a_stats_file_of_another_encode_is_refused() {
    let scratch = Scratch::with_clip(30);
    scratch.encode("in.y4m --bitrate 50 --pass 1 --frames 5 --stats s -o first.hevc").succeeds();
    let stats = String::from_utf8(scratch.read("s")).unwrap();
    scratch.write("newer", stats.replace("\"version\":1", "\"version\":2"));
    scratch.write("cut", &stats[..stats.len() / 2]);
    for (flags, message) in [
        ("--frames 6", "it has 5 frames, and the input has 6"),
        ("--seek 20", "its frame 0 is another picture"),
        ("--bframes 2", "--bframes was the default, and is now 2"),
        ("-D 10", "the bit depth was 8, and is now 10"),
        ("--stats newer", "it has version 2"),
        ("--stats cut", "it is damaged"),
        ("--stats missing", "which --pass 1 writes"),
    ] {
        scratch.encode(&format!("in.y4m --bitrate 50 --pass 2 --frames 5 --stats s {flags}")).exits(1, message);
        assert!(!scratch.path("in.hevc").exists());
    }
}

#[test]
fn a_second_pass_takes_equivalent_flags_and_is_incomplete_if_its_pipe_is_short() {
    let scratch = Scratch::with_clip(5);
    scratch.encode("in.y4m --bitrate 50 --pass 1").succeeds();
    let flags = "--bitrate 50 --pass 2 --min-keyint 0 --tune grain --summary s.json";
    scratch.encode(&format!("in.y4m {flags}")).succeeds();
    scratch.encode_piped(&format!("- -o short.hevc {flags}"), &crate::common::y4m_clip(4)).exits(1, "it has 5 frames");
    assert_eq!(scratch.json("s.json")["complete"], false);
}

#[test]
fn the_buffer_never_underflows_across_a_cut_into_noise() {
    let (mut frames, mut random) = (scenes(), fastrand::Rng::with_seed(7));
    frames.truncate(90);
    frames[41..70].iter_mut().for_each(|frame| random.fill(frame));
    let scratch = with_frames(&frames);
    for (mode, size) in
        [("--crf 18", 150), ("--crf 18 --scenecut 0", 300), ("--bitrate 120", 60), ("--tune zerolatency", 15)]
    {
        let flags = format!("in.y4m {mode} --vbv-maxrate 150 --vbv-bufsize {size} --hash 1");
        let done = scratch.encode(&format!("{flags} --recon recon.yuv")).succeeds();
        assert!(!done.stderr.contains("underflows") && scratch.decode("in.hevc") == scratch.read("recon.yuv"));
        assert!(scratch.read("in.hevc") == scratch.encode(&format!("{flags} -o - --threads 5")).succeeds().stdout);

        let (mut fullness, mut spent) = (900 * size, 0);
        for packet in scratch.probe("in.hevc", "packets").as_array().unwrap() {
            let bits = 8 * packet["size"].as_str().unwrap().parse::<i32>().unwrap();
            assert!(bits <= fullness, "{mode}: {bits} bits leave a buffer that holds {fullness}");
            (fullness, spent) = ((fullness - bits + 150_000 / 25).min(1000 * size), spent + bits);
        }
        assert!(spent > 90 * 150_000 / 25 / 3, "{mode} spends only {spent} bits");
    }
}

#[test]
fn a_target_that_cannot_be_met_gets_a_warning() {
    let scratch = Scratch::with_clip(10);
    scratch.encode("in.y4m --bitrate 90000").exits(0, "warning: the bit rate misses its target");
    scratch.encode("in.y4m --vbv-maxrate 1 --vbv-bufsize 1").exits(0, "warning: the VBV buffer underflows");
}

/// A faint, slow pan that cuts to a scene of full contrast for its last four frames.
fn late_scene() -> Scratch {
    let frame = |index| match FRAMES - index {
        left @ ..=4 => window(4 - left, (100, 80), SIZE),
        _ => window(12 + to_and_fro(index, 7), (100, 2 * to_and_fro(index / 3, 70)), SIZE)
            .iter()
            .map(|sample| 96 + sample / 4)
            .collect(),
    };
    with_frames(&(0..FRAMES).map(frame).collect::<Vec<_>>())
}

#[test]
fn a_late_scene_is_no_worse_for_the_length_being_known() {
    let scratch = late_scene();
    let last_psnr = || {
        let csv = String::from_utf8(scratch.read("frames.csv")).unwrap();
        csv.lines().last().unwrap().split(',').nth(8).unwrap().parse::<f64>().unwrap()
    };
    let flags = "-o - --bitrate 40 --psnr --csv frames.csv";
    scratch.encode_piped(&format!("- {flags}"), &scratch.read("in.y4m")).succeeds();
    let piped = last_psnr();
    assert_rate(&scratch.encode(&format!("in.y4m {flags}")).succeeds().stdout, 40.0, 0.05);
    assert!(last_psnr() > piped - 1.0, "{} dB, and {piped} dB on a pipe", last_psnr());
}

#[test]
fn a_second_pass_meets_its_rate_after_a_first_that_starved_a_late_scene() {
    let scratch = late_scene();
    scratch.encode("in.y4m --bitrate 20 --pass 1").succeeds();
    assert_rate(&scratch.encode("in.y4m -o - --bitrate 20 --pass 2").succeeds().stdout, 20.0, 0.02);
}

#[test]
fn a_second_pass_meets_its_rate_where_sizes_follow_the_qp_less_than_in_footage() {
    let scratch = Scratch::new();
    scratch.tool("ffmpeg", "-v error -f lavfi -i testsrc2=s=160x96:r=25:d=4 -pix_fmt yuv420p in.y4m");
    scratch.encode("in.y4m --bitrate 100 --pass 1").succeeds();
    let bytes = scratch.encode("in.y4m -o - --bitrate 100 --pass 2").succeeds().stdout.len();
    assert!((49_000..=51_000).contains(&bytes), "{bytes} bytes for a target of 50000");
}

#[test]
fn a_second_pass_saves_nothing_for_a_black_ending() {
    let mut frames = scenes();
    frames[140..].iter_mut().for_each(|frame| frame.fill(16));
    let scratch = with_frames(&frames);
    scratch.encode("in.y4m --bitrate 50 --pass 1").succeeds();
    assert_rate(&scratch.encode("in.y4m -o - --bitrate 50 --pass 2").succeeds().stdout, 50.0, 0.02);
}

#[test]
fn lossless_gives_the_input_back_in_no_more_bytes_than_x265() {
    let frames = &scenes()[..9];
    let scratch = with_frames(frames);
    scratch.encode("in.y4m -o out.mp4 --lossless").succeeds();
    assert!(scratch.decode("out.mp4") == frames.concat());
    scratch.tool("x265", "--input in.y4m --lossless --no-info --log-level error --no-progress -o x265.hevc");
    assert!(scratch.encode("in.y4m -o - --lossless").succeeds().stdout.len() <= scratch.read("x265.hevc").len());
    scratch.encode("in.y4m --lossless --coder gpu").exits(2, "only the CPU codes losslessly");
    scratch.encode("in.y4m --lossless --crf 20").exits(2, "cannot be used with");
}
