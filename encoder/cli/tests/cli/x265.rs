//! The binary in x265's place, called as Av1an and people's scripts call that.

use crate::common::{BINARY, Run, Scratch, assert_fields, run, y4m, y4m_clip};

fn x265(scratch: &Scratch, arguments: &str) -> Run {
    let mut command = scratch.command(BINARY, arguments);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::arg0(&mut command, "/usr/local/bin/x265");
    run(&mut command, &y4m_clip(5))
}

#[test]
fn av1an_can_encode_and_follow_the_progress() {
    let scratch = Scratch::new();
    let flags = "--y4m --preset slow --crf 25 -D 10 --level-idc 5.0 --keyint -1 --scenecut 0 --frame-threads 2";
    let done = x265(&scratch, &format!("{flags} --log-level error --input - -o out.hevc")).succeeds();
    assert_fields(&scratch.probe("out.hevc", "stream"), "pix_fmt=yuv420p10le level=150 nb_read_frames=5");
    let lines: Vec<_> = done.stderr.strip_suffix('\r').unwrap().split('\r').collect();
    assert!(lines.iter().all(|line| line.split_once(" frames: ").unwrap().0.parse::<u32>().is_ok()), "{lines:?}");
    assert!(lines[lines.len() - 1].starts_with("5 frames: "));
}

#[test]
fn av1an_can_run_two_passes() {
    let scratch = Scratch::new();
    for (pass, output) in [(1, "first.hevc"), (2, "out.hevc")] {
        let flags = format!("--repeat-headers --pass {pass} --log-level error --y4m --preset ultrafast --crf 25");
        x265(&scratch, &format!("{flags} --stats a.log --analysis-reuse-file a.dat --input - -o {output}")).succeeds();
    }
    assert_fields(&scratch.probe("out.hevc", "stream"), "nb_read_frames=5");
}

#[test]
#[cfg(unix)]
fn av1an_can_find_the_version_and_the_flags() {
    let scratch = Scratch::new();
    assert!(x265(&scratch, "--version").succeeds().stderr.starts_with("x265 [info]: hevc-me "));
    let help = x265(&scratch, "--fullhelp").succeeds().text();
    for flag in ["--crf", "-D", "--level-idc", "--frame-threads", "--pools", "--no-sao", "--psy-rd", "--input"] {
        assert!(help.contains(flag), "{flag}");
    }
}

#[test]
fn short_flags_mean_what_the_long_ones_do() {
    let scratch = Scratch::with_clip(9);
    let long =
        "--preset veryfast --tune psnr --qp 30 --keyint 4 --min-keyint 2 --bframes 1 --frames 7 --profile main10";
    let expected = scratch.encode(&format!("in.y4m -o - {long}")).succeeds().stdout;
    let short = "-p 2 -t psnr -q 20 -q 30 -I 4 -i 2 -b 1 -f 7 -P main10 -F 1 -r recon.yuv --pools + --no-info --no-asm";
    let done = scratch.run(&format!("--input in.y4m out.hevc {short} --backend cpu --no-progress --log-level warning"));
    assert_eq!(done.succeeds().stderr, "");
    assert!(scratch.read("out.hevc") == expected);
}

#[test]
fn the_flags_that_keep_texture_shape_the_stream() {
    let scratch = Scratch::with_clip(2);
    let stream = |flags: &str| {
        let done = scratch.encode(&format!("in.y4m -o out.hevc {flags}")).succeeds();
        assert!(!done.stderr.contains("ignored"), "{}", done.stderr);
        scratch.read("out.hevc")
    };
    let streams = ["--psy-rd 2", "--psy-rd 0", "--psy-rd 4", "--psy-rdoq 10", "--tune grain"].map(stream);
    assert_eq!(streams.iter().collect::<std::collections::BTreeSet<_>>().len(), streams.len());
    assert!(stream("--psy-rdoq 10 --no-psy-rdoq") == streams[0] && stream("--psy-rd 3 --no-psy-rd") == streams[1]);
    scratch.encode("in.y4m --psy-rd 6").exits(2, "psy-rd");
    scratch.encode("in.y4m --psy-rdoq -1").exits(2, "psy-rdoq");
}

#[test]
fn a_flag_that_we_lack_is_named_and_one_that_would_lose_metadata_is_refused() {
    let scratch = Scratch::with_clip(1);
    let done = scratch.encode("in.y4m --deblock -1:-1 --no-sao -m 3 --aq-mode=2 --me umh --tune animation").succeeds();
    for flag in ["--deblock", "--no-sao", "--subme", "--aq-mode", "--me umh", "--tune animation"] {
        assert!(done.stderr.contains(&format!("warning: {flag} is ignored")), "{}", done.stderr);
    }
    scratch.encode("in.y4m --dolby-vision-rpu x.bin").exits(2, "would lose Dolby Vision metadata");
    scratch.encode("in.y4m --dhdr10-info x.json").exits(2, "would lose HDR10+ metadata");
}

#[test]
fn the_manual_lists_every_flag() {
    let manual = concat!(include_str!("../../../../docs/command-line.md"), include_str!("../../../../docs/input.md"));
    let words = |text: &str| -> Vec<String> {
        let words = text.split(|character: char| !character.is_ascii_alphanumeric() && character != '-');
        words.filter(|word| word.starts_with("--")).map(|word| word.replacen("--no-", "--", 1)).collect()
    };
    let (documented, mut flags) = (words(manual), words(&Scratch::new().run("--fullhelp").succeeds().text()));
    flags.retain(|flag| !documented.contains(flag));
    assert_eq!(flags, [""; 0]);
}

#[test]
fn settings_that_x265_takes_as_harmless_are_taken() {
    let scratch = Scratch::with_clip(3);
    let stream = |flags: &str| {
        let done = scratch.encode(&format!("in.y4m -o - --merange 8 --log-level warning {flags} --no-progress"));
        assert_eq!(done.stderr, "", "{flags}");
        done.succeeds().stdout
    };
    for (flags, same) in [
        ("--lossless --no-lossless --no-wpp --wpp --hdr --no-hdr --no-dhdr10-opt", ""),
        ("--interlace 0 --dolby-vision-profile 0", ""),
        ("--keyint 0 --min-keyint 25", "--keyint 1"),
        ("--me 5", "--me full"),
    ] {
        assert!(stream(flags) == stream(same), "{flags}");
    }
    scratch.encode("in.y4m --no-progress --progress").exits(0, "3 frames: ");
    scratch.encode("in.y4m --no-interlace --interlace tff").exits(2, "would lose metadata");
    scratch.encode("in.y4m --qp 0 --level-idc 1").exits(0, "warning: nothing keeps a fixed --qp");
}

#[test]
fn a_log_that_x265_appends_to_is_not_replaced() {
    let scratch = Scratch::new();
    scratch.write("in.y4m", y4m("W64 H64 F25:1", &[vec![128; 64 * 96]]));
    for level in 0..2 {
        let arguments =
            format!("in.y4m -o x.hevc --log-level error --no-progress --csv {level}.csv --csv-log-level {level}");
        run(&mut scratch.command("x265", &arguments), &[]).succeeds();
        scratch.encode(&format!("in.y4m --csv {level}.csv")).exits(2, "would replace x265's log");
    }
}

#[test]
fn a_flag_is_taken_with_or_without_the_number_that_some_versions_give_it() {
    let scratch = Scratch::with_clip(1);
    for flag in ["--temporal-layers", "--rskip", "--scenecut-aware-qp"] {
        for arguments in [format!("in.y4m {flag} 2"), format!("{flag} in.y4m"), format!("{flag}=2 in.y4m -o out.hevc")]
        {
            scratch.encode(&arguments).exits(0, &format!("{flag} is ignored"));
        }
    }
    assert!(scratch.path("in.hevc").exists() && !scratch.path("2").exists());
}

#[test]
fn every_flag_in_the_help_of_x265_is_known_and_so_are_its_unlisted_and_later_ones() {
    let scratch = Scratch::with_clip(3);
    let ours = scratch.run("--fullhelp").succeeds().text() + " --version --hdr --no-asm --level";
    let ours: Vec<_> = ours.split([' ', '\n', ',', ']']).collect();
    let help = run(&mut scratch.command("x265", "--fullhelp"), &[]).text();
    let spellings = help.lines().filter_map(|line| line.get(3..)?.strip_prefix("--")?.split_whitespace().next());
    let flags: Vec<_> = spellings
        .map(|spelling| format!("--{}", spelling.trim_start_matches("[no-]").trim_start_matches('-')))
        .collect();
    let unknown: Vec<_> = flags.iter().filter(|flag| !ours.contains(&flag.as_str())).collect();
    assert!(flags.len() > 150 && unknown.is_empty(), "{unknown:?} of {}", flags.len());

    let unlisted = "--no-b-adapt --cip --no-cip --lft --no-lft --cu-stats --no-dither --no-fast-cbf --ratetol 1";
    let later = "--cra-nal --frame-rc --threaded-me --scenecut-qp-config x";
    scratch.encode(&format!("in.y4m {unlisted} {later} --frame-skip 1")).exits(0, "encoded 2 frames");
    for flags in ["--crop-rect 0,0,0,8", "--aom-film-grain x", "--alpha"] {
        scratch.encode(&format!("in.y4m {flags}")).exits(2, "would lose");
    }
}
