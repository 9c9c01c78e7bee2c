//! MP4 and Matroska, and the metadata that they and the bare stream carry.

use crate::common::{Scratch, assert_fields, clip, run, y4m};

const HDR10: &str = "-D 10 --hdr10 --colorprim bt2020 --transfer smpte2084 --colormatrix bt2020nc --chromaloc 2 \
                     --master-display G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50) \
                     --max-cll 1000,400";

fn position(bytes: &[u8], part: &[u8]) -> Option<usize> {
    bytes.windows(part.len()).position(|window| window == part)
}

#[test]
fn every_frame_comes_back_at_its_time() {
    let (scratch, input) = (Scratch::new(), y4m("W64 H48 F30000:1001 A4:3 XCOLORRANGE=FULL", &clip(75)));
    for name in ["out.mp4", "out.mkv"] {
        let flags = "--keyint 30 --bframes 7 --scenecut 0 --hash 1 --aud --repeat-headers --recon recon.yuv";
        scratch.encode_piped(&format!("- -o {name} {flags}"), &input).succeeds();
        assert!(scratch.decode(name) == scratch.read("recon.yuv"), "{name}");
        let fields = "r_frame_rate=30000/1001 avg_frame_rate=30000/1001 sample_aspect_ratio=4:3 color_range=pc";
        assert_fields(&scratch.probe(name, "stream"), fields);
        let fields = "FrameCount=75 FrameRate=29.970 FrameRate_Mode=CFR PixelAspectRatio=1.333 colour_range=Full";
        assert_fields(&scratch.media_info(name), fields);

        let (mut frames, mut keyframes) = (Vec::new(), Vec::new());
        for packet in scratch.probe(name, "packets").as_array().unwrap() {
            let frame = packet["pts_time"].as_str().unwrap().parse::<f64>().unwrap() * 30.0 / 1.001;
            assert!((frame - frame.round()).abs() < 0.02);
            frames.push(frame.round() as i32);
            keyframes.extend(packet["flags"].as_str().unwrap().starts_with('K').then_some(frame.round() as i32));
        }
        assert!(!frames.is_sorted(), "there are B pictures");
        frames.sort_unstable();
        assert_eq!((frames, keyframes), ((0..75).collect(), vec![0, 30, 60]));

        let sought =
            scratch.tool("ffmpeg", &format!("-v error -ss 2.16 -i {name} -fps_mode passthrough -f rawvideo -"));
        assert!(sought.stdout == scratch.read("recon.yuv")[65 * crate::common::FRAME..], "{name}");
    }
}

#[test]
fn the_index_comes_first_whether_or_not_the_length_is_known() {
    let scratch = Scratch::with_clip(40);
    scratch.encode("in.y4m -o known.mp4").succeeds();
    scratch.encode_piped("- -o unknown.mp4", &scratch.read("in.y4m")).succeeds();
    for name in ["known.mp4", "unknown.mp4"] {
        let bytes = scratch.read(name);
        assert!(position(&bytes, b"moov").unwrap() < position(&bytes, b"mdat").unwrap());
        assert_fields(&scratch.probe(name, "stream"), "codec_tag_string=hvc1 nb_read_frames=40 duration=1.600000");
    }
}

#[test]
fn matroska_has_cues_where_its_seek_head_says() {
    let scratch = Scratch::with_clip(10);
    scratch.encode("in.y4m -o out.mkv --keyint 4").succeeds();
    let (bytes, cues) = (scratch.read("out.mkv"), [0x1C, 0x53, 0xBB, 0x6B]);
    let segment = position(&bytes, &[0x18, 0x53, 0x80, 0x67]).unwrap() + 12;
    let seek = &bytes[position(&bytes, &cues).unwrap() + 4..];
    assert_eq!(seek[..3], [0x53, 0xAC, 0x82]);
    assert!(bytes[segment + usize::from(u16::from_be_bytes([seek[3], seek[4]]))..].starts_with(&cues));
}

#[test]
fn hdr10_and_hlg_are_read_back() {
    let scratch = Scratch::with_clip(6);
    for name in ["out.hevc", "out.mp4", "out.mkv"] {
        // MediaInfo recognises no raw stream of under a kilobyte.
        scratch.encode(&format!("in.y4m -o {name} --crf 8 {HDR10}")).succeeds();
        let fields = "pix_fmt=yuv420p10le color_primaries=bt2020 color_transfer=smpte2084 color_space=bt2020nc \
                      color_range=tv chroma_location=topleft";
        assert_fields(&scratch.probe(name, "stream"), fields);
        let side_data = &scratch.probe(name, "frames")[0]["side_data_list"];
        assert_fields(&side_data[0], "green_y=34500/50000 red_x=34000/50000 min_luminance=50/10000");
        assert_fields(&side_data[1], "max_content=1000 max_average=400");
        let report = scratch.media_info(name);
        assert_fields(&report, "HDR_Format_Compatibility=HDR10 transfer_characteristics=PQ");
        assert_eq!(report["MasteringDisplay_ColorPrimaries"], "Display P3");
    }
    scratch.encode("in.y4m -o hlg.mp4 -D 10 --transfer arib-std-b67 --colorprim 9 --range full --sar 2").succeeds();
    let fields = "color_transfer=arib-std-b67 color_primaries=bt2020 color_range=pc sample_aspect_ratio=12:11";
    assert_fields(&scratch.probe("hlg.mp4", "stream"), fields);
}

#[test]
fn headers_and_delimiters_are_repeated_on_request() {
    let scratch = Scratch::with_clip(9);
    let count = |flags: &str, kind: u8| {
        let stream = scratch.encode(&format!("in.y4m -o - --keyint 3 {flags}")).succeeds().stdout;
        stream.windows(4).filter(|bytes| *bytes == [0, 0, 1, kind << 1]).count()
    };
    assert_eq!(
        [count("", 33), count("--repeat-headers", 33), count("--repeat-headers --no-repeat-headers", 33)],
        [1, 3, 1]
    );
    let display = "--master-display G(1,1)B(1,1)R(1,1)WP(1,1)L(2,1)";
    assert_eq!([count("--max-cll 1000,400", 33), count(display, 33), count("--keyint 1", 33)], [3, 3, 9]);
    assert_eq!([count("", 35), count("--aud", 35)], [0, 9]);
}

#[test]
fn the_level_is_the_lowest_or_the_one_asked_for() {
    let scratch = Scratch::with_clip(1);
    for (flags, level) in [("", "level=30"), ("--fps 240", "level=60"), ("--level-idc 51", "level=153")] {
        scratch.encode(&format!("in.y4m {flags}")).succeeds();
        assert_fields(&scratch.probe("in.hevc", "stream"), level);
    }
    scratch
        .encode("in.y4m --level-idc 1 --bitrate 500")
        .exits(2, "bit rate in kb/s is 500, but level 1.0 allows at most 128");
}

#[test]
fn no_output_is_written_under_the_name_of_another_format() {
    let scratch = Scratch::with_clip(1);
    for name in ["o.m3u", "o.mpd", "o.m4s", "o.MTS", "o.mxf", "o.mpg", "o.3gp", "o.gif", "o.h264", "o.yuv"] {
        scratch.encode(&format!("in.y4m -o {name}")).exits(2, "name the output .hevc, .mp4, .mkv, .ts or .m3u8");
        assert!(!scratch.path(name).exists());
    }
    scratch.encode("in.y4m --recon recon.mp4").exits(2, "name it .yuv or .y4m");
    scratch.encode("in.y4m -o o.bin --recon recon.raw").succeeds();
}

#[test]
fn an_mp4_keeps_time_at_rates_with_large_terms() {
    let scratch = Scratch::with_clip(34);
    for (numerator, denominator) in [(1_598_400_000_u32, 53_281_109), (4_000_000_007, 999_999), (1, 3600)] {
        scratch.encode(&format!("in.y4m -o out.mp4 --fps {numerator}/{denominator}")).succeeds();
        let frames = scratch.probe("out.mp4", "frames");
        let times = frames.as_array().unwrap().iter().map(|frame| frame["pts_time"].as_str().unwrap().parse::<f64>());
        let numbers = times.map(|time| (time.unwrap() * f64::from(numerator) / f64::from(denominator) * 100.0).round());
        assert!(numbers.eq((0..34).map(|frame| f64::from(100 * frame))), "{numerator}/{denominator}");
    }
}

#[test]
fn an_mp4_does_not_depend_on_the_length_that_was_expected() {
    let scratch = Scratch::with_clip(9);
    scratch.encode("in.y4m -o known.mp4").succeeds();
    scratch.encode_piped("- -f 999999 -o bounded.mp4", &scratch.read("in.y4m")).succeeds();
    assert!(scratch.read("known.mp4") == scratch.read("bounded.mp4"));
}

#[test]
fn hdr10_metadata_carries_over_unless_a_flag_overrules_it() {
    let scratch = Scratch::with_clip(3);
    scratch.encode(&format!("in.y4m -o hdr.mkv {HDR10}")).succeeds();
    // The copy has it in the container alone.
    scratch.tool("ffmpeg", "-v error -i hdr.mkv -c copy -bsf:v filter_units=remove_types=39 copy.mkv");
    scratch.encode(&format!("in.y4m -o hdr.mp4 {HDR10}")).succeeds();
    for (arguments, light) in [("hdr.mp4", "max_content=1000"), ("copy.mkv --max-cll 9,9", "max_content=9")] {
        let done = scratch.encode(&format!("{arguments} -o out.hevc")).succeeds();
        assert!(!done.stderr.contains("warning"), "{}", done.stderr);
        let side_data = &scratch.probe("out.hevc", "frames")[0]["side_data_list"];
        assert_fields(&side_data[0], "green_y=34500/50000 red_x=34000/50000 min_luminance=50/10000");
        assert_fields(&side_data[1], light);
    }
}

/// Level 1 allows 128 kb/s with a buffer of 350 kilobits, and this takes 0.6 Mb/s for two seconds.
const PAST_LEVEL_1: &str = "--qp 0 --keyint 5 --repeat-headers --hash 1";

/// Every general_level_idc in the parameter sets of a file.
fn levels(scratch: &Scratch, name: &str) -> Vec<u8> {
    let arguments = format!("-nostdin -i {name} -c copy -bsf:v trace_headers -f null -");
    let trace = run(&mut scratch.command("ffmpeg", &arguments), &[]).succeeds().stderr;
    let lines = trace.lines().filter(|line| line.contains("general_level_idc"));
    let mut levels: Vec<_> = lines.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect();
    levels.dedup();
    levels
}

#[test]
fn a_file_that_passes_its_level_signals_one_that_holds_it() {
    let scratch = Scratch::with_clip(55);
    for name in ["out.hevc", "out.mp4", "out.mkv", "out.ts", "out.m3u8"] {
        let done = scratch.encode(&format!("in.y4m -o {name} {PAST_LEVEL_1} --recon recon.yuv"));
        assert!(!done.exits(0, "passes level 1.0, so level 2.0 is signalled").stderr.contains("warning"));
        assert_eq!(levels(&scratch, name), [60]);
        assert!(scratch.decode(name) == scratch.read("recon.yuv"));
    }
    let mp4 = scratch.read("out.mp4");
    assert_eq!(mp4[position(&mp4, b"hvcC").unwrap() + 16], 60);
    for flags in ["-o -", "--level-idc 1"] {
        let done = scratch.encode(&format!("in.y4m {PAST_LEVEL_1} {flags}"));
        done.exits(0, "warning: the stream passes level 1.0, which it signals: it needs level 2.0");
    }
    assert_eq!(levels(&scratch, "in.hevc"), [30]);
}

#[test]
fn joined_chunks_signal_a_level_that_holds_them_all() {
    let scratch = Scratch::with_clip(5);
    scratch.encode(&format!("in.y4m -o low.hevc {PAST_LEVEL_1} --level-idc 1")).succeeds();
    scratch.encode(&format!("in.y4m -o high.hevc {PAST_LEVEL_1} --level-idc 3")).succeeds();
    for (chunks, level) in [("low.hevc high.hevc low.hevc".into(), 90), ("low.hevc ".repeat(10), 60)] {
        scratch.write("piped.hevc", scratch.run(&format!("join {chunks} -o -")).succeeds().stdout);
        scratch.run(&format!("join {chunks} -o out.mp4")).succeeds();
        assert_eq!([levels(&scratch, "piped.hevc"), levels(&scratch, "out.mp4")], [[level]; 2]);
    }
}
