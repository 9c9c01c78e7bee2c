//! Many inputs into one folder.

use crate::common::{FRAME, Scratch, y4m_clip};

const LEDGER: &str = ".hevc-me-batch.jsonl";

fn with_clips(clips: &[(&str, usize)]) -> Scratch {
    let scratch = Scratch::new();
    for &(name, frames) in clips {
        std::fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
        scratch.write(name, y4m_clip(frames));
    }
    scratch
}

#[test]
fn each_file_is_what_it_would_be_alone_and_a_bad_one_stops_no_other() {
    let scratch = with_clips(&[("a.y4m", 20), ("c.y4m", 3), ("d.y4m", 9)]);
    scratch.write("b.y4m", "no video");
    scratch.write("cut.y4m", &y4m_clip(3)[..2 * FRAME + 99]);
    let batch = || scratch.encode("a.y4m b.y4m c.y4m cut.y4m gone.y4m d.y4m ./a.y4m --out-dir new/small");
    batch()
        .exits(1, "cannot read b.y4m")
        .exits(1, "frame 2 of cut.y4m")
        .exits(1, "3 of 6 files failed")
        .exits(1, "5 files: ");
    assert_eq!(scratch.list("new/small"), [LEDGER, "a.mp4", "c.mp4", "cut.mp4", "d.mp4"]);
    for name in ["a", "c", "d"] {
        scratch.encode(&format!("{name}.y4m -o alone.mp4")).succeeds();
        assert!(scratch.read("alone.mp4") == scratch.read(&format!("new/small/{name}.mp4")), "{name}");
    }
    scratch.write("cut.y4m", y4m_clip(3));
    batch().exits(1, "1 encoded, 3 skipped and 2 failed");
    assert_eq!(scratch.decode("new/small/cut.mp4").len(), 3 * FRAME);
    // It might as well have been another film under the same name.
    assert_eq!(scratch.decode("new/small/cut.old.mp4").len(), 2 * FRAME);
}

#[test]
fn a_second_run_skips_only_what_is_finished_and_current() {
    let scratch = with_clips(&[("a.y4m", 2), ("b.y4m", 2), ("c.y4m", 2)]);
    let batch = |flags: &str, outcome: &str| {
        drop(scratch.encode(&format!("a.y4m b.y4m c.y4m --out-dir small {flags}")).exits(0, outcome))
    };
    batch("--crf 30 --ref 2", "3 encoded");
    batch("--ref 2 --threads 1 --crf 30", "0 encoded, 3 skipped");
    let whole = scratch.read("small/a.mp4");
    scratch.write("small/a.mp4", &whole[..whole.len() - 9]);
    scratch.write("b.y4m", y4m_clip(3));
    // As a crash leaves it.
    scratch
        .write(&format!("small/{LEDGER}"), [scratch.read(&format!("small/{LEDGER}")), b"\n{\"vers".to_vec()].concat());
    batch("--crf 30 --ref 2", "2 encoded, 1 skipped");
    assert!(scratch.read("small/a.mp4") == whole);
    batch("--crf 20", "3 encoded, 0 skipped");
    batch("--crf 20 --out-format mkv", "3 encoded, 0 skipped");
    batch("--crf 20", "0 encoded, 3 skipped");
    assert_eq!(scratch.list("small").len(), 8);
    batch("--out-format m3u8", "3 encoded");
    std::fs::remove_file(scratch.path("small/c_00000.ts")).unwrap();
    scratch.write("small/a_00000.ts", &scratch.read("small/a_00000.ts")[..188]);
    batch("--out-format m3u8", "2 encoded, 1 skipped");
}

#[test]
fn an_output_that_was_edited_in_place_is_not_replaced() {
    let scratch = Scratch::with_clip(2);
    scratch.encode("in.y4m --out-dir small").succeeds();
    let mut edited = scratch.read("small/in.mp4");
    *edited.last_mut().unwrap() ^= 1;
    scratch.write("small/in.mp4", &edited);
    scratch.encode("in.y4m --out-dir small --crf 30").exits(0, "becomes small/in-2.mp4");
    assert!(scratch.read("small/in.mp4") == edited);
}

#[test]
fn a_new_clip_under_an_old_name_does_not_destroy_the_old_ones_output() {
    let scratch = Scratch::new();
    for format in ["mp4", "m3u8"] {
        for frames in 1..=3 {
            scratch.write("card.y4m", y4m_clip(frames));
            let notice = if frames == 1 { "1 encoded" } else { "so it is kept as small/card.old" };
            scratch.encode(&format!("card.y4m --out-dir small --out-format {format}")).exits(0, notice);
        }
        for (name, frames) in ["card.old", "card.old-2", "card"].into_iter().zip(1..) {
            assert_eq!(scratch.decode(&format!("small/{name}.{format}")).len(), frames * FRAME, "{name}");
        }
    }
}

#[test]
fn two_inputs_never_share_an_output_and_no_other_file_is_replaced() {
    let scratch =
        with_clips(&[("x/a.y4m", 1), ("y/a.y4m", 2), ("z/A.y4m", 3), ("a-2.y4m", 4), ("b.y4m", 5), ("w/a.y4m", 6)]);
    std::fs::create_dir(scratch.path("small")).unwrap();
    scratch.write("small/b.mp4", "precious");
    scratch.encode("x/a.y4m y/a.y4m z/A.y4m a-2.y4m b.y4m --out-dir small").exits(0, "y/a.y4m becomes small/a-3.mp4");
    scratch.encode("w/a.y4m y/a.y4m --out-dir small").exits(0, "1 encoded, 1 skipped");
    for (name, frames) in ["a", "a-3", "A-4", "a-2", "b-2"].into_iter().zip(1..) {
        assert_eq!(scratch.decode(&format!("small/{name}.mp4")).len(), frames * FRAME, "{name}");
    }
    assert_eq!((scratch.read("small/b.mp4"), scratch.list("small").len()), (b"precious".to_vec(), 8));
}

#[test]
fn outputs_beside_their_inputs_replace_none_and_are_not_encoded_again() {
    let scratch = Scratch::with_clip(2);
    scratch.encode("in.y4m -o a.mp4").succeeds();
    let input = scratch.read("a.mp4");
    scratch.encode("a.mp4 --out-dir .").exits(0, "1 encoded");
    scratch.encode("a-2.mp4 a.mp4 --out-dir .").exits(0, "0 encoded, 1 skipped");
    assert_eq!(
        (scratch.list("."), scratch.read("a.mp4")),
        ([LEDGER, "a-2.mp4", "a.mp4", "in.y4m"].map(Into::into).to_vec(), input)
    );
    scratch.encode("in.y4m -o a-2.mp4 --frames 1").succeeds();
    scratch.encode("a-2.mp4 a.mp4 --out-dir .").exits(0, "2 encoded");
    assert_eq!(scratch.decode("a-2-2.mp4").len(), FRAME);
}

#[test]
fn wrong_flags_are_refused_before_anything_is_made() {
    let scratch = Scratch::with_clip(1);
    for (flags, message) in [
        ("--crf 99", "the CRF is 99"),
        ("-o a.mp4", "cannot be used"),
        ("--csv a.csv", "cannot be used"),
        ("-", "no name"),
    ] {
        scratch.encode(&format!("in.y4m --out-dir small {flags}")).exits(2, message);
    }
    scratch.encode("in.y4m a.y4m b.y4m").exits(2, "--out-dir");
    assert_eq!(scratch.list("."), ["in.y4m"]);
}

#[cfg(unix)]
#[test]
fn a_file_that_a_signal_cut_short_is_not_taken_for_finished() {
    use crate::common::{Run, signal, wait_for_stderr};

    let scratch = with_clips(&[("long.y4m", 1500)]);
    let stop = |format: &str, name: &str, notice: &str| {
        let mut child = scratch.encoder(&format!("long.y4m --out-dir small --out-format {format}")).spawn().unwrap();
        wait_for_stderr(&mut child, notice);
        wait_for_stderr(&mut child, "fps\r");
        signal(&scratch, &child, name).succeeds();
        Run::of(child).status
    };
    for format in ["mp4", "mkv", "ts", "m3u8"] {
        assert_eq!(stop(format, "KILL", "writing small/long."), None);
        assert_eq!(stop(format, "KILL", "replacing small/long."), None);
    }
    scratch.write("small/long.mp4", "put here after the kill");
    assert_eq!(stop("mp4", "TERM", "kept as small/long.old.mp4"), Some(143));
    assert_eq!(scratch.read("small/long.old.mp4"), b"put here after the kill");
    let stopped = scratch.read("small/long.mp4");
    scratch.write("small/long.mp4", "the user's own");
    scratch.encode("long.y4m --out-dir small --frames 2").exits(0, "becomes small/long-2.mp4");
    scratch.write("small/long.mp4", stopped);
    scratch.encode("long.y4m --out-dir small --frames 2").exits(0, "replacing small/long.mp4");
}
