//! Every picture appears once, at its own time, and the sound stays with it.

use super::{CLIP, Report, TONE, assert_names, assert_near, ffmpeg, transcode, transcode_quietly};
use crate::common::{FRAME, Scratch, assert_fields};

const SPARSE: &str = r"-vf select=lt(n\,12)+gt(n\,35)+not(mod(n\,8)) -fps_mode vfr";

/// Returns the output's report.
#[track_caller]
fn assert_same_times(scratch: &Scratch, source: &str, output: &str, tolerance: f64) -> Report {
    transcode_quietly(scratch, &format!("{source} -o {output} --keyint 10"));
    let reports = [source, output].map(|name| Report::of(scratch, name));
    let [before, after] = reports.each_ref().map(|report| report.times(0));
    assert_eq!(before.len(), after.len(), "{source} to {output}");
    before.iter().zip(&after).for_each(|(old, new)| assert_near(new - after[0], old - before[0], tolerance));
    let [_, report] = reports;
    report
}

#[test]
fn a_variable_rate_is_kept() {
    let scratch = Scratch::new();
    for (source, output) in [("in.mp4", "out.mkv"), ("in.mkv", "out.mp4"), ("in.avi", "out.mp4")] {
        ffmpeg(&scratch, &format!("{CLIP} {SPARSE} -c:v mpeg4 {source}"));
        assert_near(assert_same_times(&scratch, source, output, 6e-4).seconds(), 2.0, 2e-3);
    }
    assert_same_times(&scratch, "in.mp4", "out.ts", 2e-5);
    assert_names(&transcode(&scratch, "in.mp4 -o out.hevc"), &["variable frame rate is lost"]);
    assert_eq!(scratch.decode("out.hevc").len(), 27 * FRAME);
}

#[test]
fn slides_with_sound_keep_their_times_and_state_no_false_rate() {
    let scratch = Scratch::new();
    let inputs = "-itsoffset 0.5 -f lavfi -i testsrc2=s=64x48:r=50:d=3 -f lavfi -i sine=d=4";
    let slides = r"-vf select=lt(n\,4)+not(mod(n\,16))+gt(n\,119) -fps_mode passthrough";
    ffmpeg(&scratch, &format!("{inputs} {slides} -c:v mpeg4 -c:a ac3 in.mkv"));
    let lead = |report: &Report| report.times(0)[0] - report.times(1)[0];
    for output in ["out.mkv", "out.mp4"] {
        let after = assert_same_times(&scratch, "in.mkv", output, 6e-4);
        assert_near(lead(&after), lead(&Report::of(&scratch, "in.mkv")), 2e-3);
        assert_fields(&after.0["streams"][0], "r_frame_rate=50/1");
    }
    assert!(scratch.decode("out.mkv") == scratch.decode("out.mp4"));
}

#[test]
fn a_browsers_recording_gets_its_mean_rate_for_the_level_and_the_bit_rate() {
    let scratch = Scratch::new();
    let times = r"-vf fps=1000,select=not(mod(n\,42)),settb=1/1000,setpts=N*45+mod(N*N\,19) -enc_time_base 1/1000 -fps_mode passthrough";
    ffmpeg(&scratch, &format!("-f lavfi -i testsrc2=s=64x48:r=24:d=6.25 {times} -c:v libvpx -crf 4 -b:v 9M in.webm"));
    assert_fields(&assert_same_times(&scratch, "in.webm", "out.mp4", 1e-6).0["streams"][0], "level=30");
    transcode(&scratch, "in.webm -o /dev/null --bitrate 30 --pass 1");
    transcode(&scratch, "in.webm -o out.mkv --bitrate 30 --pass 2 --summary s.json");
    assert_near(scratch.json("s.json")["kbps"].as_f64().unwrap(), 30.0, 1.5);
}

#[test]
fn an_mp4_has_exact_times_even_from_rounded_ones() {
    let scratch = Scratch::new();
    let uneven =
        "-vf settb=1/600,setpts=floor(N*24.7) -enc_time_base 1/600 -video_track_timescale 600 -fps_mode passthrough";
    ffmpeg(&scratch, &format!("{CLIP} {TONE} {uneven} -c:v mpeg4 phone.mov"));
    assert_same_times(&scratch, "phone.mov", "out.mp4", 2e-6);
    ffmpeg(&scratch, "-f lavfi -i testsrc2=s=64x48:r=30000/1001:d=1 -c:v mpeg4 ntsc.mkv");
    assert_fields(
        &assert_same_times(&scratch, "ntsc.mkv", "out.mp4", 6e-4).0["streams"][0],
        "avg_frame_rate=30000/1001",
    );
}

#[test]
fn film_with_repeat_flags_keeps_its_cadence() {
    let scratch = Scratch::new();
    ffmpeg(&scratch, "-f lavfi -i testsrc2=s=64x48:r=30000/1001:d=1 -flags +ildct -top 1 in.m2v");
    let mut bytes = scratch.read("in.m2v");
    let starts: Vec<_> =
        memchr::memmem::find_iter(&bytes, b"\0\0\x01\xB5").filter(|&at| bytes[at + 4] >> 4 == 8).collect();
    for (number, at) in starts.into_iter().enumerate() {
        // top_field_first and repeat_first_field, and then progressive_frame.
        (bytes[at + 7], bytes[at + 8]) =
            (bytes[at + 7] & 0x7D | [0x82, 0, 0x02, 0x80][number % 4], bytes[at + 8] | 0x80);
    }
    scratch.write("in.m2v", bytes);
    ffmpeg(&scratch, "-fflags +genpts -i in.m2v -c copy in.vob");
    transcode(&scratch, "in.vob -o out.mp4");
    let times = Report::of(&scratch, "out.mp4").times(0);
    assert_eq!(times.len(), 30);
    assert_near(times[28], 28.0 * 1.001 / 24.0, 0.02);
}

#[test]
fn a_late_start_of_either_track_is_kept() {
    let scratch = Scratch::new();
    for (inputs, source, output) in [
        (format!("-itsoffset 1.25 {CLIP} {TONE}"), "in.mkv", "out.mp4"),
        (format!("-itsoffset 1.25 {CLIP} {TONE}"), "in.ts", "out.mkv"),
        (format!("{CLIP} -itsoffset 1.25 {TONE}"), "in.ts", "out.mp4"),
        (format!("-itsoffset 1.25 {CLIP} {TONE}"), "in.mkv", "out.ts"),
    ] {
        ffmpeg(
            &scratch,
            &format!("{inputs} -fps_mode passthrough -c:v mpeg2video -c:a ac3 -output_ts_offset 500 {source}"),
        );
        let after = assert_same_times(&scratch, source, output, 1e-3);
        let lead = |report: &Report| report.times(0)[0] - report.times(1)[0];
        assert_near(lead(&after), lead(&Report::of(&scratch, source)), 2e-3);
        assert_near(lead(&after).abs(), 1.25, 0.01);
        assert!(output == "out.ts" || after.times(0)[0].min(after.times(1)[0]) == 0.0);
    }
}

#[test]
fn joined_recordings_follow_one_another() {
    let scratch = Scratch::new();
    ffmpeg(&scratch, &format!("{CLIP} {TONE} -c:a ac3 part.ts"));
    scratch.write("in.ts", scratch.read("part.ts").repeat(2));
    transcode(&scratch, "in.ts -o out.mkv");
    let report = Report::of(&scratch, "out.mkv");
    assert_eq!(report.times(0).len(), 96);
    (0..2).for_each(|stream| assert_near(*report.times(stream).last().unwrap(), 3.97, 0.06));
}

#[test]
fn what_an_edit_list_hides_stays_hidden() {
    let scratch = Scratch::new();
    ffmpeg(&scratch, &format!("{CLIP} {TONE} -c:v mpeg4 -g 99 whole.mp4"));
    ffmpeg(&scratch, "-ss 0.75 -i whole.mp4 -c copy in.mp4");
    for output in ["out.mp4", "out.mkv"] {
        let report = assert_same_times(&scratch, "in.mp4", output, 6e-4);
        assert_eq!((report.times(0).len(), report.times(0)[0]), (30, 0.0));
        assert_near(report.times(1)[0], 0.0, 0.022);
        assert_near(report.seconds(), 1.25, 0.03);
    }
}

#[test]
fn a_part_of_a_film_has_that_part_of_its_sound() {
    let scratch = Scratch::new();
    ffmpeg(&scratch, &format!("{CLIP} -f lavfi -i anoisesrc=d=2 -c:v mpeg4 -c:a ac3 in.mkv"));
    let before = Report::of(&scratch, "in.mkv");
    for output in ["out.mp4", "out.mkv", "out.ts"] {
        transcode_quietly(&scratch, &format!("in.mkv --seek 24 --frames 12 -o {output}"));
        let after = Report::of(&scratch, output);
        let first = before.hashes(1).iter().position(|&hash| hash == after.hashes(1)[0]).unwrap();
        assert_near(after.times(1)[0] - after.times(0)[0], before.times(1)[first] - before.times(0)[24], 2e-3);
        assert_near(after.times(1).len() as f64, 0.5 / 0.032, 1.0);
    }
    assert_names(&transcode(&scratch, "in.mkv --fps 30 -o out.mp4"), &["audio track 1 (ac3), since --fps"]);
}

#[test]
fn a_last_picture_that_is_held_stays_as_long() {
    let scratch = Scratch::new();
    ffmpeg(&scratch, "-f lavfi -i testsrc2=s=64x48:r=10:d=0.5 -final_delay 260 in.gif");
    for (source, output) in [("in.gif", "out.mp4"), ("out.mp4", "out.mkv")] {
        assert_near(assert_same_times(&scratch, source, output, 6e-4).seconds(), 3.0, 2e-3);
    }
}

#[test]
fn every_picture_of_an_uneven_mp4_with_sound_can_be_sought() {
    let scratch = Scratch::new();
    ffmpeg(&scratch, &format!("{CLIP} {TONE} {SPARSE} -c:v mpeg4 in.mp4"));
    transcode_quietly(&scratch, "in.mp4 -o out.mp4 --keyint 6 --scenecut 0 --recon recon.yuv");
    let times = Report::of(&scratch, "out.mp4").times(0);
    let inputs: String =
        times.iter().map(|time| format!("-threads 1 -ss {:.4} -i out.mp4 ", (time - 2e-4).max(0.0))).collect();
    let outputs: String = (0..times.len())
        .map(|index| format!("-map {index}:v -frames:v 1 -fps_mode passthrough {index}.yuv "))
        .collect();
    ffmpeg(&scratch, &(inputs + &outputs));
    for (index, frame) in scratch.read("recon.yuv").chunks(FRAME).enumerate() {
        assert!(scratch.read(&format!("{index}.yuv")) == frame, "{index}");
    }
    let bytes = scratch.read("out.mp4");
    assert!(memchr::memmem::find(&bytes, b"moov") < memchr::memmem::find(&bytes, b"mdat"));
}
