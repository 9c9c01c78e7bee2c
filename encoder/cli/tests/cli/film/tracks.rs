//! Sound, subtitles, chapters and tags are carried over, or named in a warning.

use super::{CLIP, Report, SUBTITLES, TONE, assert_names, assert_near, ffmpeg, number, transcode, transcode_quietly};
use crate::common::{Scratch, assert_fields, run};

const OUTPUTS: [&str; 2] = ["out.mp4", "out.mkv"];

/// Overwrites each `old` in a file.
fn patch(scratch: &Scratch, name: &str, old: &[u8], new: &[u8]) {
    let mut bytes = scratch.read(name);
    let places: Vec<_> = memchr::memmem::find_iter(&bytes, old).collect();
    places.into_iter().for_each(|at| bytes[at..][..new.len()].copy_from_slice(new));
    scratch.write(name, bytes);
}

#[test]
fn sound_is_copied_packet_for_packet_unless_only_the_video_is_wanted() {
    let scratch = Scratch::new();
    let tracks =
        "-map 0 -map 1 -map 1 -c:a aac -metadata:s:a:1 language=ita -disposition:a:0 0 -disposition:a:1 default";
    ffmpeg(&scratch, &format!("{CLIP} {TONE} {tracks} -c:v mpeg4 in.mkv"));
    let before = Report::of(&scratch, "in.mkv");
    for output in OUTPUTS {
        transcode_quietly(&scratch, &format!("in.mkv -o {output}"));
        let after = Report::of(&scratch, output);
        assert_eq!((after.times(0).len(), after.hashes(1), after.hashes(2)), (48, before.hashes(1), before.hashes(2)));
        assert_eq!([1, 2].map(|stream| after.0["streams"][stream]["disposition"]["default"] == 1), [false, true]);
        assert_fields(&after.0["streams"][2]["tags"], "language=ita");
    }
    transcode_quietly(&scratch, "in.mkv -o alone.mkv --video-only");
    assert_eq!(Report::of(&scratch, "alone.mkv").codecs(), "hevc");
    assert!(scratch.decode("alone.mkv") == scratch.decode("out.mp4"));
    assert_names(
        &transcode(&scratch, "in.mkv"),
        &["audio track 1 (aac), since a bare stream", "audio track 2 (aac, ita)"],
    );
    assert_eq!(scratch.list("."), ["alone.mkv", "in.hevc", "in.mkv", "out.mkv", "out.mp4"]);
}

#[test]
fn sound_that_a_container_cannot_hold_is_converted_and_unknown_sound_is_named() {
    let scratch = Scratch::new();
    ffmpeg(&scratch, &format!("{CLIP} {TONE} -map 0 -map 1 -map 1 -c:v mpeg4 -c:a:0 pcm_s24le -c:a:1 alac in.mov"));
    patch(&scratch, "in.mov", b"alac", b"apac");
    let unknown = "audio track 2 (apac)";
    for (output, codecs, warnings) in [
        ("out.mp4", "hevc aac", &["(pcm_s24le) is converted to aac", unknown][..]),
        ("out.mkv", "hevc pcm_s24le", &[unknown]),
        ("out.mov", "hevc pcm_s24le", &[unknown]),
    ] {
        assert_names(&transcode(&scratch, &format!("in.mov -o {output}")), warnings);
        assert_eq!(Report::of(&scratch, output).codecs(), codecs);
    }
}

#[test]
fn floats_above_full_scale_are_not_clipped_in_matroska() {
    let scratch = Scratch::new();
    ffmpeg(&scratch, &format!("{CLIP} -f lavfi -i aevalsrc=3*sin(999*t):d=1:s=8000 -c:v mpeg4 -c:a pcm_f32be in.mov"));
    transcode_quietly(&scratch, "in.mov -o out.mkv");
    let samples = |name| scratch.tool("ffmpeg", &format!("-v error -i {name} -f f32le -")).stdout;
    assert!(samples("in.mov") == samples("out.mkv"));
}

#[test]
fn a_track_that_ffmpeg_fails_on_does_not_take_the_others_with_it() {
    let scratch = Scratch::new();
    // AAC has no layout for so many channels.
    let many = "-f lavfi -i aevalsrc=0|0|0|0|0|0|0|0|0|0|0:d=2:s=8000";
    ffmpeg(
        &scratch,
        &format!("{CLIP} {many} {TONE} -map 0 -map 1 -map 2 -c:v mpeg4 -c:a:0 pcm_s16le -c:a:1 ac3 in.mkv"),
    );
    for output in ["out.mp4", "out.ts"] {
        let warnings = transcode(&scratch, &format!("in.mkv -o {output}"));
        assert!(warnings.contains("left out: audio track 1 (pcm_s16le), since ffmpeg failed"), "{warnings}");
        assert_eq!(Report::of(&scratch, output).codecs(), "hevc ac3");
    }
}

#[test]
fn subtitles_and_fonts_are_copied_converted_or_named() {
    let scratch = Scratch::new();
    scratch.write("a.srt", SUBTITLES);
    scratch.write("a.ttf", "font");
    // Blu-ray subtitles that show nothing: a composition and an end, at 1 s.
    let segments: [&[u8]; 2] = [&[0x16, 0, 11, 0, 64, 0, 48, 0x10, 0, 0, 0x80, 0, 0, 0], &[0x80, 0, 0]];
    scratch.write("a.sup", segments.map(|segment| [b"PG\0\x01\x5F\x90\0\0\0\0", segment].concat()).concat());
    let tracks = "-map 0 -map 1 -map 2 -c:s:0 ass -c:s:1 copy -metadata:s:s:0 language=fin";
    ffmpeg(
        &scratch,
        &format!("{CLIP} -i a.srt -f sup -i a.sup {tracks} -attach a.ttf -metadata:s:t mimetype=font/ttf in.mkv"),
    );
    transcode_quietly(&scratch, "in.mkv -o out.mkv");
    let (before, after) = (Report::of(&scratch, "in.mkv"), Report::of(&scratch, "out.mkv"));
    assert_eq!(after.codecs(), "hevc ass hdmv_pgs_subtitle ?");
    assert_eq!(
        [1, 2].map(|stream| (after.hashes(stream), after.times(stream))),
        [1, 2].map(|stream| (before.hashes(stream), before.times(stream)))
    );
    assert_fields(&after.0["streams"][1]["tags"], "language=fin");
    assert_eq!(after.0["streams"][3]["extradata_hash"], before.0["streams"][3]["extradata_hash"]);

    let warnings = ["(ass, fin) is converted to mov_text", "subtitle track 2 (hdmv_pgs_subtitle)", "(a.ttf)"];
    assert_names(&transcode(&scratch, "in.mkv -o text.mp4"), &warnings);
    for output in OUTPUTS {
        transcode_quietly(&scratch, &format!("text.mp4 -o {output}"));
        let text = scratch.tool("ffmpeg", &format!("-v error -i {output} -f srt -")).text();
        assert!(text.contains("00:00:00,500 --> 00:00:01,500") && text.contains("Good evening"), "{text}");
    }
}

#[test]
fn sparse_subtitles_do_not_part_the_sound_from_its_pictures() {
    let scratch = Scratch::new();
    scratch.write("a.srt", format!("{SUBTITLES}\n2\n00:00:55,000 --> 00:00:56,000\nGood night\n"));
    ffmpeg(
        &scratch,
        "-f lavfi -i testsrc2=s=64x48:r=2:d=60 -f lavfi -i sine=d=60:r=8000 -i a.srt -c:a aac -c:s srt in.mkv",
    );
    for output in OUTPUTS {
        transcode_quietly(&scratch, &format!("in.mkv -o {output} --bframes 1 --keyint 20"));
        let report = Report::of(&scratch, output);
        let mut packets: Vec<_> = (0..2).flat_map(|stream| report.packets(stream)).collect();
        packets.sort_by_key(|packet| number(&packet["pos"]) as u64);
        packets
            .windows(2)
            .for_each(|pair| assert_near(number(&pair[0]["pts_time"]), number(&pair[1]["pts_time"]), 3.0));
        assert_near(*report.times(2).last().unwrap() - report.times(0)[0], 55.5, 0.6);
        let sought = scratch
            .tool("ffmpeg", &format!("-v error -ss 50.05 -i {output} -fps_mode passthrough -f rawvideo -"))
            .stdout;
        assert!(!sought.is_empty() && scratch.decode(output).ends_with(&sought));
    }
}

#[test]
fn chapters_tags_and_the_timecode_are_kept() {
    let scratch = Scratch::new();
    let chapter = |start, title| format!("[CHAPTER]\nTIMEBASE=1/1\nSTART={start}\nEND={}\ntitle={title}\n", start + 1);
    scratch.write("marks.txt", format!(";FFMETADATA1\n{}{}", chapter(0, "One"), chapter(1, "-i \"Two\"")));
    let tags =
        [("creation_time", "2022-02-03T10:20:30.000000Z"), ("location", "+59.3293+018.0686/"), ("title", "%d:-y")];
    let flags: String = tags.iter().map(|(name, value)| format!("-metadata {name}={value} ")).collect();
    ffmpeg(&scratch, &format!("{CLIP} -i marks.txt -map_chapters 1 {flags} -timecode 10:20:30:12 -c:v mpeg4 in.mov"));
    ffmpeg(
        &scratch,
        &format!("{CLIP} -metadata com.apple.quicktime.make=Acme -movflags use_metadata_tags -c:v mpeg4 apple.mov"),
    );
    let chapters = |report: &Report| -> Vec<_> {
        let list = report.0["chapters"].as_array().unwrap().iter();
        list.map(|chapter| (number(&chapter["start_time"]), chapter["tags"]["title"].as_str().unwrap().to_owned()))
            .collect()
    };
    for output in OUTPUTS {
        transcode_quietly(&scratch, &format!("in.mov -o {output}"));
        let report = Report::of(&scratch, output);
        assert_eq!(chapters(&report), [(0.0, "One".into()), (1.0, "-i \"Two\"".into())]);
        tags.iter()
            .chain([&("timecode", "10:20:30:12")])
            .for_each(|&(name, value)| assert_eq!(report.tag(name), Some(value)));
        transcode_quietly(&scratch, &format!("apple.mov -o {output}"));
        assert_eq!(Report::of(&scratch, output).tag("com.apple.quicktime.make"), Some("Acme"));
    }
    assert_names(
        &transcode(&scratch, "in.mov -o out.ts"),
        &["the chapters", "the tags creation_time, location, timecode, title"],
    );
    assert_names(&transcode(&scratch, "in.mov -o out.mkv --seek 36"), &["the timecode"]);
    let report = Report::of(&scratch, "out.mkv");
    assert_eq!((chapters(&report), report.tag("timecode")), (vec![(0.0, "-i \"Two\"".into())], None));
}

#[test]
fn a_poster_is_not_taken_for_the_film_and_a_cover_is_kept() {
    let scratch = Scratch::new();
    let inputs = format!("-f lavfi -i color=s=96x128:d=0.04 {CLIP} -map 0 -map 1 -c:v:0 mjpeg -c:v:1 mpeg4");
    ffmpeg(&scratch, &format!("{inputs} -disposition:0 0 -disposition:1 default poster.mkv"));
    assert_names(&transcode(&scratch, "poster.mkv -o out.mp4"), &["video track 0 (mjpeg)"]);
    assert_fields(&scratch.probe("out.mp4", "stream"), "width=64 nb_read_frames=48");
    ffmpeg(&scratch, &format!("{inputs} -disposition:0 attached_pic cover.mp4"));
    for (source, output) in [("cover.mp4", "out.mkv"), ("out.mkv", "out.mp4")] {
        transcode_quietly(&scratch, &format!("{source} -o {output}"));
        let report = Report::of(&scratch, output);
        assert_eq!((report.times(0).len(), report.hashes(1)), (48, Report::of(&scratch, source).hashes(1)));
        assert_fields(&report.0["streams"][1]["disposition"], "attached_pic=1");
    }
}

#[test]
fn a_truncated_film_has_the_sound_of_its_whole_pictures() {
    let scratch = Scratch::new();
    ffmpeg(&scratch, &format!("{CLIP} {TONE} -c:v mpeg4 -g 1 -c:a ac3 in.mkv"));
    let whole = scratch.read("in.mkv");
    scratch.write("in.mkv", &whole[..whole.len() / 2]);
    for output in ["out.mp4", "out.ts"] {
        scratch.encode(&format!("in.mkv -o {output}")).exits(1, "it is truncated");
        let report = Report::of(&scratch, output);
        assert_near(*report.times(1).last().unwrap(), *report.times(0).last().unwrap(), 0.1);
    }
}

#[cfg(unix)]
#[test]
fn a_disk_too_full_for_the_sound_is_an_error_and_keeps_the_pictures() {
    let scratch = Scratch::new();
    ffmpeg(&scratch, &format!("{CLIP} {TONE} -c:v mpeg4 -c:a ac3 -b:a 640k in.mkv"));
    let encode = |output: &str| {
        let mut limited = scratch.command("sh", "-c");
        limited.args([r#"trap '' XFSZ && ulimit -f 150 && exec "$0" "$@""#, crate::common::BINARY]);
        run(limited.args(scratch.encoder(&format!("in.mkv -o {output}")).get_args()), &[])
    };
    for output in OUTPUTS {
        encode(output).exits(1, "but not the other tracks");
        assert_fields(&scratch.probe(output, "stream"), "nb_read_frames=48");
    }
    assert_eq!(scratch.list("."), ["in.mkv", "out.mkv", "out.mp4"]);
    assert_eq!(encode("out.ts").exits(1, "File too large").stderr.matches("error: ").count(), 1);
}
