//! Tags, languages and the times of subtitles and chapters, where a container makes them hard to keep.

use super::{CLIP, Report, SUBTITLES, TONE, assert_names, assert_near, ffmpeg, transcode, transcode_quietly};
use crate::common::{Scratch, assert_fields};

#[test]
fn tags_with_no_usual_place_are_kept() {
    let scratch = Scratch::new();
    for (tags, output) in [
        (&[("synopsis", "Short"), ("track", "3"), ("genre", "Noir")][..], "out.mov"),
        (&[("title-fre", "Titre")], "out.mp4"),
        (&[("location", "Paris")], "out.mp4"),
        (&[("track", "A1")], "out.mp4"),
    ] {
        let flags: String = tags.iter().map(|(name, value)| format!("-metadata {name}={value} ")).collect();
        ffmpeg(&scratch, &format!("{CLIP} -frames 2 {flags} -c:v mpeg4 in.mkv"));
        transcode_quietly(&scratch, &format!("in.mkv -o {output}"));
        let report = Report::of(&scratch, output);
        tags.iter().for_each(|&(name, value)| assert_eq!(report.tag(name), Some(value)));
    }
}

#[test]
fn languages_are_kept_and_what_a_track_loses_is_named() {
    let scratch = Scratch::new();
    scratch.write("a.srt", SUBTITLES);
    let tags =
        "-metadata:s:1 language=deu -metadata:s:1 FOO=bar -metadata:s:2 language=pt-BR -metadata:s:3 language=sv";
    let tracks = "-map 0 -map 1 -map 1 -map 2 -c:v mpeg4 -c:a ac3 -c:s srt -disposition:s forced";
    ffmpeg(&scratch, &format!("{CLIP} {TONE} -i a.srt {tracks} {tags} in.mkv"));
    for (output, last_warning, languages) in [
        ("out.mp4", None, &["deu", "por", "swe"][..]),
        ("out.mov", Some("the forced flag"), &["deu", "por", "swe"]),
        ("out.ts", Some("subtitle track 3"), &["deu", "por"]),
    ] {
        let warnings: Vec<_> =
            ["the tag FOO", "all but por of the language pt-BR"].into_iter().chain(last_warning).collect();
        assert_names(&transcode(&scratch, &format!("in.mkv -o {output}")), &warnings);
        let report = Report::of(&scratch, output);
        for (stream, language) in (1..).zip(languages) {
            assert_fields(&report.0["streams"][stream]["tags"], &format!("language={language}"));
        }
    }
}

#[test]
fn cues_are_shortened_to_a_part_of_a_film() {
    let scratch = Scratch::new();
    let cues = [("0,100", "0,200", "Gone"), ("0,300", "0,900", "First"), ("1,000", "1,900", "Last")];
    scratch.write(
        "a.srt",
        cues.map(|(start, end, text)| format!("1\n00:00:0{start} --> 00:00:0{end}\n{text}\n\n")).concat(),
    );
    for (source, codec, output) in [("in.mkv", "srt", "out.mp4"), ("in.mp4", "mov_text", "out.mkv")] {
        ffmpeg(&scratch, &format!("{CLIP} -i a.srt -c:v mpeg4 -c:s {codec} -disposition:s forced {source}"));
        transcode_quietly(&scratch, &format!("{source} -o {output} --seek 12 --frames 24"));
        let text = scratch.tool("ffmpeg", &format!("-v error -i {output} -f srt -")).text();
        let times: Vec<_> = text.lines().filter(|line| line.contains("-->")).collect();
        assert_eq!(times, ["00:00:00,000 --> 00:00:00,400", "00:00:00,500 --> 00:00:01,000"]);
        let report = Report::of(&scratch, output);
        assert_near(report.seconds(), 1.0, 2e-3);
        assert_fields(&report.0["streams"][1]["disposition"], "forced=1");
    }
}

#[test]
fn overlapping_cues_and_gaps_between_chapters_are_named_for_mp4() {
    let scratch = Scratch::new();
    scratch.write("a.srt", format!("{SUBTITLES}\n2\n00:00:01,000 --> 00:00:01,900\nGood night\n"));
    scratch.write("marks.txt", ";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/1\nSTART=1\nEND=2\ntitle=One\n");
    ffmpeg(&scratch, &format!("{CLIP} -i a.srt -i marks.txt -map_chapters 2 -c:v mpeg4 -c:s srt in.mkv"));
    assert_names(&transcode(&scratch, "in.mkv -o out.mp4"), &["cues that overlap", "the chapters' times change"]);
    transcode_quietly(&scratch, "in.mkv -o out.mkv");
}
