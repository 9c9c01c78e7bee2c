//! Failure never loses work, and never passes for success.

use std::io::{Read, Write};

use crate::common::{BINARY, FRAME, QUICK, Run, Scratch, clip, run, signal, wait_for_stderr, y4m_clip};

const NAMES: [&str; 3] = ["out.hevc", "out.mp4", "out.mkv"];

#[test]
fn a_failed_start_leaves_every_file_as_it_was() {
    let scratch = Scratch::with_clip(2);
    scratch.write("empty.y4m", "");
    scratch.write("header.y4m", "YUV4MPEG2 W64 H48\n");
    scratch.write("huge.y4m", "YUV4MPEG2 W4000000000 H4000000000\nFRAME\n");
    scratch.write("text.y4m", "This is no video.");
    for (arguments, status, message) in [
        ("missing.y4m", 1, "cannot read missing.y4m"),
        (".", 1, "cannot read ."),
        ("empty.y4m", 1, "it is empty"),
        ("header.y4m", 1, "holds no frames"),
        ("huge.y4m", 1, "past the limits"),
        ("text.y4m", 1, "it is not Y4M"),
        ("in.y4m --input-res 20000x20000", 2, "past the limits"),
        ("in.y4m --crf 52", 2, "the CRF is 52, but must be from 0 to 51"),
        ("in.y4m --crf 20 --qp 20", 2, "cannot be used with"),
        ("in.y4m --qp 20 --vbv-maxrate 100 --vbv-bufsize 100", 2, "a fixed QP"),
        ("in.y4m --vbv-maxrate 100", 2, "only together"),
        ("in.y4m --bitrate 200 --vbv-maxrate 100 --vbv-bufsize 100", 2, "cannot be reached"),
        ("in.y4m --me tz --split 0.5", 2, "a split divides the hybrid search"),
        ("in.y4m --no-such-flag", 2, "--no-such-flag"),
        ("in.y4m --split-replay text.y4m", 1, "not a split log"),
        ("in.y4m --summary nowhere/summary.json", 1, "cannot write nowhere/summary.json"),
        ("in.y4m --backend cuda --device 99 --me full", 1, "error"),
    ] {
        scratch.write("old.hevc", "precious");
        scratch.encode(&format!("{arguments} -o old.hevc --csv new.csv")).exits(status, message);
        assert_eq!(scratch.read("old.hevc"), b"precious", "{arguments}");
        assert!(!scratch.path("new.csv").exists(), "{arguments}");
    }
}

#[test]
fn no_output_may_be_the_input_or_another_output() {
    let scratch = Scratch::with_clip(2);
    std::os::unix::fs::symlink("in.y4m", scratch.path("soft.hevc")).unwrap();
    std::fs::hard_link(scratch.path("in.y4m"), scratch.path("hard.hevc")).unwrap();
    for flags in ["-o soft.hevc", "-o hard.hevc", "--recon ./in.y4m", "-o new --csv ./new", "--summary in.hevc"] {
        scratch.encode(&format!("in.y4m {flags}")).exits(2, "would overwrite");
    }
    scratch.encode("in.y4m -o - --csv -").exits(2, "cannot both go to standard output");
    let redirected =
        scratch.encoder("- -o hard.hevc").stdin(std::fs::File::open(scratch.path("in.y4m")).unwrap()).spawn();
    Run::of(redirected.unwrap()).exits(2, "would overwrite the input");
    assert!(scratch.read("in.y4m") == y4m_clip(2));
    scratch.encode("in.y4m -o /dev/null --recon /dev/null").succeeds();
}

#[test]
fn a_truncated_last_frame_keeps_the_whole_ones() {
    let scratch = Scratch::new();
    scratch.write("cut.y4m", &y4m_clip(6)[..5 * FRAME + 999]);
    scratch.write("cut_64x48.yuv", &clip(6).concat()[..5 * FRAME + 999]);
    for (input, name) in ["cut.y4m", "cut_64x48.yuv", "cut.y4m"].into_iter().zip(NAMES) {
        scratch.encode(&format!("{input} -o {name}")).exits(1, &format!("frame 5 of {input}: it is truncated"));
        assert_eq!(scratch.decode(name).len(), 5 * FRAME);
    }
}

#[test]
fn a_full_disk_keeps_the_whole_frames() {
    let scratch = Scratch::with_clip(60);
    #[cfg(target_os = "linux")]
    scratch.encode("in.y4m -o /dev/full").exits(1, "No space left on device");
    for name in NAMES {
        let flags = format!("- -o {name} --qp 20 --bframes 0");
        scratch.encode_piped(&flags, &scratch.read("in.y4m")).succeeds();
        let whole = scratch.decode(name);
        let mut limited = scratch.command("sh", "-c");
        limited.arg(format!("ulimit -f 12 && exec \"$0\" encode {QUICK} {flags}")).arg(BINARY);
        run(&mut limited, &scratch.read("in.y4m")).exits(1, &format!("cannot write {name}: File too large"));
        let kept = scratch.decode(name);
        assert!(!kept.is_empty() && kept.len() < whole.len() && whole.starts_with(&kept), "{name}");
    }
}

#[test]
fn a_closed_pipe_is_an_error() {
    let mut child = Scratch::new().encoder("- -o -").current_dir(".").spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.as_mut().unwrap().write_all(&y4m_clip(2)).unwrap();
    Run::of(child).exits(1, "cannot write standard output: Broken pipe");
}

#[test]
fn a_signal_finishes_a_playable_file_while_the_input_stalls() {
    let scratch = Scratch::new();
    for (name, (signal_name, status)) in NAMES.into_iter().zip([("INT", 130), ("TERM", 143), ("INT", 130)]) {
        let mut child = scratch.encoder(&format!("- -o {name} --recon recon.yuv")).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        // More than a pipe holds, so that some frames have reached the encoder.
        stdin.write_all(&y4m_clip(60)).unwrap();
        signal(&scratch, &child, signal_name).succeeds();
        Run::of(child).exits(status, "stopped by signal");
        let decoded = scratch.decode(name);
        assert!(!decoded.is_empty() && decoded == scratch.read("recon.yuv"), "{name}");
    }
}

#[test]
fn a_second_signal_quits_while_the_output_stalls() {
    let scratch = Scratch::with_clip(60);
    // Nothing reads the reconstruction beyond its first byte, so the encode can never finish.
    let mut child = scratch.encoder("in.y4m --recon -").spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    signal(&scratch, &child, "TERM").succeeds();
    wait_for_stderr(&mut child, "a second signal quits at once");
    while child.try_wait().unwrap().is_none() {
        signal(&scratch, &child, "TERM");
    }
    assert_eq!(child.wait().unwrap().code(), Some(143));
}
