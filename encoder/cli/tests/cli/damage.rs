//! Files of an earlier run, as editors save them and with random damage: a result or a clear error, and never a crash.

use crate::common::{Run, Scratch};

const CASES: u64 = 100;
const SECOND_PASS: &str = "in.y4m -o - --bitrate 50 --pass 2 --stats file";
const REPLAY: &str = "in.y4m -o - --me hybrid --merange 8 --split-replay file";

/// `bytes` with a few pieces changed, dropped, repeated, or replaced by one of `words`.
fn damaged(bytes: &[u8], words: &[&[u8]], seed: u64) -> Vec<u8> {
    let (mut bytes, mut random) = (bytes.to_vec(), fastrand::Rng::with_seed(seed));
    for _ in 0..random.usize(1..3) {
        let start = random.usize(..bytes.len());
        let longest = random.choice([1, 2, 40]).unwrap();
        let piece = start..(start + random.usize(1..=longest)).min(bytes.len());
        let new = match random.u8(..4) {
            0 => bytes[piece.clone()].iter().map(|byte| byte ^ 1 << random.u8(..8)).collect(),
            1 => Vec::new(),
            2 => bytes[piece.clone()].repeat(2),
            _ => random.choice(words).unwrap().to_vec(),
        };
        bytes.splice(piece, new);
    }
    bytes
}

/// Runs on damaged copies of `original`, named `file`. Some must be taken, and some refused.
fn survive(scratch: &Scratch, original: &[u8], words: &[&[u8]], run: impl Fn(u64) -> Run) {
    let outcomes = (0..CASES).map(|seed| {
        scratch.write("file", damaged(original, words, seed));
        let Run { status, stderr, .. } = run(seed);
        let is_clear = status == Some(0) || (matches!(status, Some(1 | 2)) && stderr.contains("hevc-me: error: "));
        assert!(is_clear && !stderr.contains("panicked") && !stderr.contains("memory"), "seed {seed}: {stderr}");
        status == Some(0)
    });
    let taken = outcomes.filter(|&is_taken| is_taken).count() as u64;
    assert!((1..CASES).contains(&taken), "{taken} are taken");
}

/// A folder with a clip, its `stats` and its `splits`.
fn after_first_pass() -> Scratch {
    let scratch = Scratch::with_clip(6);
    scratch
        .encode("in.y4m --bitrate 50 --pass 1 --stats stats --me hybrid --merange 8 --split 0.25 --split-log splits")
        .succeeds();
    scratch
}

#[test]
fn damaged_stats_are_survived() {
    let scratch = after_first_pass();
    let words: [&[u8]; 6] = [b"0", b"-1", b"4294967295", b"1e38", b"null", b"[[[["];
    survive(&scratch, &scratch.read("stats"), &words, |_| scratch.encode(SECOND_PASS));
    let mut stats = scratch.json("stats");
    for (bytes, qp, status) in [(0, 0.0, 0), (1, 0.0, 0), (u32::MAX, 51.0, 0), (9, 1e38, 2), (9, -1e38, 2)] {
        for frame in stats["frames"].as_array_mut().unwrap() {
            (frame["bytes"], frame["qp"]) = (bytes.into(), qp.into());
        }
        scratch.write("file", stats.to_string());
        scratch.encode(SECOND_PASS).exits(status, "");
    }
}

#[test]
fn damaged_split_logs_are_survived() {
    let scratch = after_first_pass();
    let words: [&[u8]; 6] = [b"0", b"1", b"NaN", b"e-99", b"\n-\n", b"\r\n"];
    survive(&scratch, &scratch.read("splits"), &words, |_| scratch.encode(REPLAY));
}

#[test]
fn damaged_chunks_are_survived() {
    let scratch = Scratch::with_clip(12);
    // Nearly all of it is headers, which are what is parsed.
    let stream = scratch.encode("in.y4m -o - --qp 51 --keyint 8 --max-cll 9,9").succeeds().stdout;
    let words: [&[u8]; 5] = [&[0, 0, 1], &[0, 0, 3], &[0, 0, 1, 66, 1], &[0; 9], &[255; 9]];
    for name in ["out.hevc", "out.mp4", "out.mkv"] {
        survive(&scratch, &stream, &words, |_| scratch.run(&format!("join file file -o {name}")));
    }
}

#[test]
fn stats_and_split_logs_are_read_as_editors_save_them() {
    let scratch = after_first_pass();
    let indented = serde_json::to_string_pretty(&scratch.json("stats")).unwrap();
    for (text, flags) in [(indented, SECOND_PASS), (String::from_utf8(scratch.read("splits")).unwrap(), REPLAY)] {
        let encode = |bytes: &[u8]| {
            scratch.write("file", bytes);
            scratch.encode(flags)
        };
        let saved = format!("\u{FEFF}\n{text}\n\n").replace('\n', " \r\n");
        assert!(encode(saved.as_bytes()).succeeds().stdout == encode(text.as_bytes()).succeeds().stdout);
        encode(&saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).exits(1, "it is UTF-16");
    }
    #[cfg(unix)]
    for (flags, message) in [(SECOND_PASS, "not hevc-me's"), (REPLAY, "not a split log")] {
        scratch.encode(&flags.replace("file", "/dev/zero")).exits(1, message);
    }
}
