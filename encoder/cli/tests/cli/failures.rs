//! Failure never loses work, and never passes for success.

use std::io::{Read, Write};
use std::process::{Child, ChildStdin, Command};

use crate::common::{
    BINARY, FRAME, QUICK, Run, Scratch, assert_fields, clip, run, signal, wait_for_stderr, y4m, y4m_clip,
};

const NAMES: [&str; 5] = ["out.hevc", "out.mp4", "out.mkv", "out.ts", "out.m3u8"];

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
    for (input, name) in ["cut.y4m", "cut_64x48.yuv"].into_iter().cycle().zip(NAMES) {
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
        let mut limited = after(&scratch, "ulimit -f 12", &format!("encode {QUICK} {flags}"));
        run(&mut limited, &scratch.read("in.y4m"))
            .exits(1, &format!("{}: File too large", name.replace(".m3u8", "_00000.ts")));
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
    for (name, (signal_name, status)) in NAMES.into_iter().zip([("INT", 130), ("TERM", 143)].repeat(3)) {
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

/// Runs `hevc-me` after a shell command, such as `ulimit`.
fn after(scratch: &Scratch, setup: &str, arguments: &str) -> Command {
    let mut command = scratch.command("sh", "-c");
    command.arg(format!("{setup} && exec \"$0\" {arguments} \"$@\"")).arg(BINARY);
    command
}

/// Starts an encode of stdin, and waits until it has written a first frame. More can follow.
fn start_live(command: &mut Command) -> (Child, ChildStdin) {
    let mut child = command.args(["--tune", "zerolatency"]).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(&y4m_clip(1)).unwrap();
    wait_for_stderr(&mut child, "1 frames: ");
    (child, stdin)
}

#[test]
fn a_second_path_that_exists_is_not_taken_for_the_output() {
    let scratch = Scratch::with_clip(1);
    for name in NAMES {
        scratch.encode(&format!("in.y4m {name}")).succeeds();
        scratch.write(name, "precious");
        scratch.encode(&format!("in.y4m {name}")).exits(2, "name the output with -o");
        scratch.encode(&format!("--input in.y4m {name}")).exits(2, "name the output with -o");
        assert_eq!(scratch.read(name), b"precious");
    }
    scratch.run("--input in.y4m out.mp4").exits(2, "name the output with -o");
    scratch.run(&format!("--input in.y4m out.hevc {QUICK}")).succeeds();
    scratch.write("first.hevc", scratch.read("out.hevc"));
    scratch.run("--input first.hevc out.hevc").exits(2, "name the output with -o");
}

#[test]
fn outputs_that_the_user_did_not_name_are_named() {
    let scratch = Scratch::with_clip(1);
    scratch.encode("in.y4m --pass 1").exits(0, "writing in.hevc").exits(0, "writing hevc-me_2pass.log");
    scratch.encode("in.y4m --pass 1").exits(0, "replacing in.hevc").exits(0, "replacing hevc-me_2pass.log");
}

#[test]
fn a_file_that_another_process_writes_is_refused() {
    let scratch = Scratch::with_clip(2);
    scratch.encode("in.y4m").succeeds();
    for name in NAMES {
        let (child, stdin) = start_live(&mut scratch.encoder(&format!("- -o {name} --summary s.json --csv f.csv")));
        for flags in [&format!("-o {name}"), "--summary s.json", "--pass 1 --stats s.json", "--csv f.csv"] {
            scratch.encode(&format!("in.y4m {flags}")).exits(1, "in use");
        }
        scratch.run(&format!("join in.hevc -o {name}")).exits(1, "in use");
        scratch.run("motion in.y4m -o f.csv").exits(1, "in use");
        drop(stdin);
        Run::of(child).succeeds();
        assert_eq!(scratch.decode(name).len(), FRAME);
    }
}

#[test]
fn a_hangup_finishes_the_output_unless_it_is_ignored() {
    let (scratch, flags) = (Scratch::new(), "- -o out.mp4 --summary s.json");
    // GNU env can undo a `nohup` that the tests run under, and a shell cannot.
    let mut command = scratch.command("env", "--default-signal=HUP");
    let (child, _stdin) = start_live(command.arg(BINARY).args(scratch.encoder(flags).get_args()));
    signal(&scratch, &child, "HUP").succeeds();
    Run::of(child).exits(129, "stopped by signal 1");
    assert_fields(&scratch.json("s.json"), "complete=false frames=1");
    assert_fields(&scratch.probe("out.mp4", "stream"), "nb_frames=1 nb_read_frames=1");

    let (child, stdin) = start_live(&mut after(&scratch, "trap '' HUP", &format!("encode {QUICK} {flags}")));
    signal(&scratch, &child, "HUP").succeeds();
    drop(stdin);
    Run::of(child).succeeds();
    assert_fields(&scratch.json("s.json"), "complete=true");
}

#[test]
fn a_killed_encode_leaves_its_start_and_no_claim_of_success() {
    let scratch = Scratch::with_clip(99);
    for name in NAMES {
        let flags = format!("in.y4m -o {name} --summary s.json --hash 1 --recon -");
        let whole = scratch.encode(&flags).succeeds().stdout;
        // The rest of the reconstruction is more than a pipe holds, so the encode cannot finish.
        let mut child = scratch.encoder(&flags).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0; 20 * FRAME]).unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(scratch.decode(name)[..20 * FRAME] == whole[..20 * FRAME], "{name}");
        assert_fields(&scratch.json("s.json"), "complete=false");
    }
    assert_fields(&scratch.probe("out.mp4", "frames")[1], "pts_time=0.040000");
}

#[test]
fn a_failed_write_keeps_the_earlier_stats_and_reports() {
    let scratch = Scratch::with_clip(3);
    let encode = format!("encode {QUICK} in.y4m -o /dev/null --bitrate 50");
    for (first, second, name) in [
        (format!("{encode} --pass 1 --stats st"), "--pass 3", "st"),
        (format!("{encode} --summary s.json"), "", "s.json"),
        (format!("{encode} --split-log splits"), "", "splits"),
        ("motion in.y4m -f 2 --backend cpu -o m.flo".into(), "", "m-000001.flo"),
    ] {
        scratch.run(&first).succeeds();
        let (content, names) = (scratch.read(name), scratch.list("."));
        let mut limited = after(&scratch, "trap '' XFSZ && ulimit -f 0", &format!("{first} {second}"));
        run(&mut limited, &[]).exits(1, &format!("cannot write {name}: File too large"));
        assert_eq!((scratch.read(name), scratch.list(".")), (content, names));
    }
}

#[test]
fn a_replaced_file_keeps_its_symbolic_link_and_its_permissions() {
    use std::os::unix::fs::PermissionsExt;
    let scratch = Scratch::with_clip(2);
    scratch.write("real.mp4", "");
    std::fs::set_permissions(scratch.path("real.mp4"), PermissionsExt::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink("real.mp4", scratch.path("link.mp4")).unwrap();
    scratch.encode("in.y4m -o link.mp4").succeeds();
    assert_fields(&scratch.probe("real.mp4", "stream"), "nb_frames=2");
    assert_eq!(scratch.path("real.mp4").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(scratch.list("."), ["in.y4m", "link.mp4", "real.mp4"]);
}

#[test]
fn a_report_to_a_descriptor_is_added_to_its_file() {
    let scratch = Scratch::with_clip(1);
    scratch.write("log", "precious\n");
    run(&mut after(&scratch, "exec >> log", &format!("encode {QUICK} in.y4m --summary /dev/stdout")), &[]).succeeds();
    let summary = serde_json::from_slice(scratch.read("log").strip_prefix(b"precious\n").unwrap()).unwrap();
    assert_fields(&summary, "complete=true");
}

#[test]
#[cfg(target_os = "linux")]
fn running_out_of_memory_is_an_error_that_says_so() {
    let scratch = Scratch::new();
    scratch.write("big.y4m", y4m("W4096 H2304 F25:1", &[vec![128; 4096 * 2304 * 3 / 2]]));
    for kilobytes in [3_000, 5_000, 7_000, 9_000, 12_000, 20_000, 30_000] {
        let setup = format!("export RUST_BACKTRACE=1 && ulimit -d {kilobytes}");
        run(&mut after(&scratch, &setup, &format!("encode {QUICK} big.y4m")), &[]).exits(1, "memory ran out");
        assert_eq!(scratch.list("."), ["big.y4m"]);
    }
}
