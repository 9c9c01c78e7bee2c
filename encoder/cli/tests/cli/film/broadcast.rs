//! In a transport or programme stream, a track may start at any point and change its form.

use super::{CLIP, Report, TONE, assert_names, assert_near, ffmpeg, transcode, transcode_quietly};
use crate::common::{Scratch, assert_fields};

#[test]
fn aac_that_changes_its_channels_or_its_rate_is_converted_and_steady_aac_is_copied() {
    let scratch = Scratch::new();
    let part = |form: &str| {
        ffmpeg(&scratch, &format!("{CLIP} {TONE} -t 1 -c:a aac {form} part.ts"));
        scratch.read("part.ts")
    };
    let first = part("-ac 2 -ar 44100");
    transcode_quietly(&scratch, "part.ts -o out.mp4");
    for (form, output, warnings, fields) in [
        ("-ac 6 -ar 44100", "out.mp4", &["changes its channels or its rate"][..], "channels=6 sample_rate=44100"),
        ("-ac 2 -ar 48000", "out.mkv", &[], "codec_name=flac channels=2 sample_rate=48000"),
    ] {
        scratch.write("in.ts", [first.clone(), part(form)].concat());
        // ffmpeg may take the join for damage to the input.
        let all = transcode(&scratch, &format!("in.ts -o {output}"));
        let others: Vec<_> = all.lines().filter(|line| !line.contains("the input is damaged")).collect();
        assert_names(&others.join("\n"), warnings);
        assert_fields(&Report::of(&scratch, output).0["streams"][1], fields);
        let sound = scratch.tool("ffmpeg", &format!("-v error -i {output} -af asetpts=N -ac 1 -ar 1000 -f u8 -"));
        assert_near(sound.stdout.len() as f64, 2070.0, 50.0);
    }
}

#[test]
fn sound_that_starts_late_is_carried() {
    let scratch = Scratch::new();
    let inputs = format!("-f lavfi -i testsrc2=s=64x48:r=5:d=24 -f lavfi -i sine=d=24:r=32000 -itsoffset 12 {TONE}");
    for (source, outputs) in [("in.vob", &["out.mkv"][..]), ("in.ts", &["out.mp4", "out.ts"])] {
        ffmpeg(&scratch, &format!("{inputs} -map 0 -map 1 -map 2 -c:v mpeg2video -c:a ac3 {source}"));
        for output in outputs {
            transcode_quietly(&scratch, &format!("{source} -o {output}"));
            let report = Report::of(&scratch, output);
            assert_eq!(report.times(2).len(), 63, "{source} to {output}");
            assert_near(report.times(2)[0] - report.times(0)[0], 12.0, 0.01);
        }
    }
}

#[test]
fn sound_that_pauses_comes_back_in_its_place() {
    let scratch = Scratch::new();
    let inputs = "-f lavfi -i testsrc2=s=64x48:r=5:d=16 -f lavfi -i sine=d=16:r=32000";
    ffmpeg(
        &scratch,
        &format!(r"{inputs} -af aselect=lt(t\,1)+gt(t\,14) -c:v mpeg2video -c:a ac3 -pes_payload_size 0 in.ts"),
    );
    transcode_quietly(&scratch, "in.ts -o out.mkv");
    let report = Report::of(&scratch, "out.mkv");
    (0..2).for_each(|stream| assert_near(*report.times(stream).last().unwrap(), 15.9, 0.15));
}

/// Makes a recording whose pictures and sound each go through a filter. Its clock starts at `start`.
fn record(scratch: &Scratch, seconds: u32, [pictures, sound]: [&str; 2], start: u32) -> Vec<u8> {
    let inputs = format!("-f lavfi -i testsrc2=s=64x48:r=5:d={seconds} -f lavfi -i sine=d={seconds}:r=32000");
    let coding = "-fps_mode passthrough -c:v mpeg2video -c:a ac3 -pes_payload_size 0 -max_interleave_delta 0";
    ffmpeg(scratch, &format!("{inputs} -vf {pictures} -af {sound} {coding} -output_ts_offset {start} part.ts"));
    scratch.read("part.ts")
}

#[test]
fn a_track_that_pauses_comes_back_in_its_place_also_where_the_clock_jumps() {
    let scratch = Scratch::new();
    let whole = record(&scratch, 24, ["null", "anull"], 0);
    let later = record(&scratch, 24, ["null", "anull"], 500);
    let muted = record(&scratch, 24, ["null", r"aselect=lt(t\,1)+gt(t\,14)"], 0);
    let muted_to_the_end = record(&scratch, 24, ["null", r"aselect=lt(t\,11)"], 0);
    let frozen = record(&scratch, 24, [r"select=lt(t\,1)+gt(t\,14)", "anull"], 0);
    for (case, parts) in [
        vec![&muted],
        vec![&frozen],
        vec![&whole, &muted],
        vec![&muted, &later],
        vec![&muted_to_the_end, &whole],
        vec![&frozen, &whole],
    ]
    .into_iter()
    .enumerate()
    {
        scratch.write("in.ts", parts.iter().flat_map(|part| part.iter().copied()).collect::<Vec<_>>());
        assert!(!transcode(&scratch, "in.ts -o out.mkv").contains("may get a gap"), "case {case}");
        let report = Report::of(&scratch, "out.mkv");
        let ends = [0, 1].map(|stream| *report.times(stream).last().unwrap());
        assert!(ends.iter().all(|end| (end - 24.0 * parts.len() as f64).abs() < 0.5), "case {case}: {ends:?}");
    }
}

#[test]
fn tracks_stay_together_over_a_jump_that_is_shorter_than_a_pause() {
    let scratch = Scratch::new();
    let muted = record(&scratch, 24, ["null", r"aselect=lt(t\,1)+gt(t\,22)"], 0);
    for start in [0, 30] {
        scratch.write("in.ts", [record(&scratch, 15, ["null", "anull"], start), muted.clone()].concat());
        assert_eq!(transcode(&scratch, "in.ts -o out.mkv").contains("may get a gap"), start == 0);
        let report = Report::of(&scratch, "out.mkv");
        assert_near(*report.times(1).last().unwrap(), *report.times(0).last().unwrap(), 0.3);
    }
}

#[test]
fn video_that_starts_long_after_its_sound_is_found() {
    let scratch = Scratch::new();
    let inputs = format!("-itsoffset 15 {CLIP} -f lavfi -i sine=d=17:r=32000");
    ffmpeg(&scratch, &format!("{inputs} -fps_mode passthrough -c:v mpeg2video -c:a ac3 in.ts"));
    transcode_quietly(&scratch, "in.ts -o out.mp4");
    let report = Report::of(&scratch, "out.mp4");
    assert_eq!(report.times(0).len(), 48);
    assert_near(report.times(0)[0] - report.times(1)[0], 15.0, 0.01);
}
