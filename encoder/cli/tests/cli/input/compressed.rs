//! Compressed files: whole, cut short, damaged and oddly named.

use crate::common::{FRAME, Scratch, assert_fields, run};

const FRAMES: usize = 40;
const MP4: &str = "-c:v libx264 -preset ultrafast -qp 10 -g 10 -movflags faststart";
/// Sound that outlasts the clip, and outweighs it.
const SOUND: &str = "-f lavfi -i sine=d=3 -c:a pcm_s16le";

/// Has ffmpeg make a file of the clip, and returns its bytes.
fn make(scratch: &Scratch, name: &str, options: &str) -> Vec<u8> {
    scratch.tool("ffmpeg", &format!("-v error -y -i in.y4m {options} {name}"));
    scratch.read(name)
}

/// Encodes a file with no complaint, and returns the number of frames.
#[track_caller]
fn frames_of_whole(scratch: &Scratch, name: &str) -> usize {
    let done = run(scratch.encoder("-o out.hevc --summary s.json --").arg(name), &[]).succeeds();
    assert!(!done.stderr.contains("damaged"), "{name}: {}", done.stderr);
    scratch.json("s.json")["frames"].as_u64().unwrap() as usize
}

/// The file passes when it is whole, and fails when its second half is missing or is zeros.
fn only_the_whole_file_passes(name: &str, options: &str, states_count: bool) {
    let scratch = Scratch::with_clip(FRAMES);
    let whole = make(&scratch, name, options);
    assert_eq!(frames_of_whole(&scratch, name), FRAMES);
    let half = &whole[..whole.len() / 2];
    for bytes in [half, &[half, &vec![0; whole.len() - half.len()]].concat()] {
        scratch.write(name, bytes);
        let done = scratch.encode(&format!("{name} -o out.hevc --summary s.json")).exits(1, "it is truncated");
        let summary = scratch.json("s.json");
        assert_fields(&summary, "complete=false");
        if states_count {
            done.exits(1, &format!("{} of its {FRAMES} frames", summary["frames"]));
        }
    }
    assert_eq!(scratch.decode("out.hevc").len() / FRAME, scratch.json("s.json")["frames"]);
}

macro_rules! halves {
    ($($test:ident: $name:literal, $options:expr, $states_count:literal;)*) => {$(
        #[test]
        fn $test() {
            only_the_whole_file_passes($name, $options, $states_count);
        }
    )*};
}

halves! {
    half_an_mp4_fails: "in.mp4", MP4, true;
    half_an_mkv_fails: "in.mkv", "-c:v mpeg4 -g 1 -q:v 2", true;
    half_an_avi_fails: "in.avi", "-g 1 -q:v 2", true;
    half_an_flv_fails: "in.flv", "-g 1 -q:v 2", true;
    half_an_ivf_fails: "in.ivf", "-c:v libvpx -deadline realtime -g 1", true;
    half_an_mxf_fails: "in.mxf", "-g 1 -q:v 2", true;
    half_a_wmv_fails: "in.wmv", "-g 1 -q:v 2", false;
    half_an_ogg_fails: "in.ogv", "-g 1 -q:v 9", false;
    half_a_gif_fails: "in.gif", "", false;
}

#[test]
fn a_file_that_is_cut_where_no_decoder_notices_fails() {
    let scratch = Scratch::with_clip(FRAMES);
    let fragments = make(&scratch, "in.mov", &format!("{SOUND} -c:v mpeg4 -g 10 -movflags frag_keyframe+empty_moov"));
    let (flv, avi) = (make(&scratch, "in.flv", ""), make(&scratch, "in.avi", ""));
    let nth = |bytes: &[u8], word: &str, n| memchr::memmem::find_iter(bytes, word).nth(n).unwrap();
    let last_tag = u32::from_be_bytes(*flv.last_chunk().unwrap()) as usize + 4;
    for (name, bytes) in [
        ("in-the-sound.mov", &fragments[..nth(&fragments, "moof", 2) - 99]),
        ("in-a-header.mov", &fragments[..nth(&fragments, "moof", 2)]),
        ("between-tags.flv", &flv[..flv.len() - last_tag]),
        ("between-frames.avi", &avi[..nth(&avi, "00dc", 20)]),
    ] {
        scratch.write(name, bytes);
        scratch.encode(name).exits(1, "it is truncated");
    }
}

#[test]
fn uneven_timing_and_other_streams_are_no_truncation() {
    let scratch = Scratch::with_clip(FRAMES);
    for (name, options) in
        [("long-sound.flv", SOUND), ("long-sound.mkv", &format!("{SOUND} -c:v mpeg4 -output_ts_offset 90"))]
    {
        make(&scratch, name, options);
        assert_eq!(frames_of_whole(&scratch, name), FRAMES, "{name}");
    }
    make(&scratch, "variable.mp4", "-vf select=lt(n\\,5)+eq(n\\,39) -fps_mode vfr -c:v mpeg4");
    assert_eq!(frames_of_whole(&scratch, "variable.mp4"), 6);
}

#[test]
fn edits_covers_and_long_last_frames_are_no_truncation() {
    let scratch = Scratch::with_clip(FRAMES);
    make(&scratch, "in.mp4", MP4);
    let cover = "-map 0 -map 1 -c:v:0 png -filter:v:0 trim=end_frame=1 -disposition:0 attached_pic -c:v:1 copy";
    make(&scratch, "edited.mp4", &format!("-ss 0.2 -i in.mp4 {cover}"));
    assert_eq!(frames_of_whole(&scratch, "edited.mp4"), FRAMES - 5);
    make(&scratch, "held.mov", "-c:v mpeg4 -bsf:v setts=duration=if(eq(N\\,39)\\,99*DURATION\\,DURATION)");
    assert_eq!(frames_of_whole(&scratch, "held.mov"), FRAMES);
}

#[test]
fn no_stated_length_no_index_and_stray_bytes_are_no_truncation() {
    let scratch = Scratch::with_clip(FRAMES);
    let piped = |format| scratch.tool("ffmpeg", &format!("-v error -i in.y4m -f {format} -")).stdout;
    let avi = make(&scratch, "in.avi", "");
    for (name, bytes) in [
        ("piped.avi", piped("avi")),
        ("piped.flv", piped("flv")),
        ("half-an-index.avi", avi[..avi.len() - 99].to_vec()),
        ("padded.mp4", [make(&scratch, "in.mp4", MP4), b"some stray text".to_vec(), vec![0; 5000]].concat()),
    ] {
        scratch.write(name, bytes);
        assert_eq!(frames_of_whole(&scratch, name), FRAMES, "{name}");
    }
}

#[test]
fn damage_is_named_however_much_is_read() {
    let scratch = Scratch::with_clip(FRAMES);
    let mut bytes = make(&scratch, "in.mp4", MP4);
    let length = bytes.len();
    bytes[length / 4..length / 3].fill(0);
    scratch.write("in.mp4", &bytes);
    for flags in ["", "--frames 30"] {
        scratch.encode(&format!("in.mp4 {flags}")).exits(0, "warning: the input is damaged in places; ffmpeg said: ");
    }
    // With most frames lost, ffmpeg itself fails.
    bytes[length / 8..length - 9].fill(0);
    scratch.write("in.mp4", &bytes);
    let done = scratch.encode("in.mp4").exits(1, "ffmpeg said: ");
    assert!(!done.stderr.contains("repeated"), "{}", done.stderr);
}

#[test]
fn a_name_is_never_a_pattern_an_option_or_a_protocol() {
    let scratch = Scratch::with_clip(3);
    scratch.tool("ffmpeg", "-v error -i in.y4m p%d.png");
    let (still, animation) = (scratch.read("p1.png"), make(&scratch, "in.gif", ""));
    for (name, bytes, frames) in
        [("p%d.png", &still, 1), ("-a:my%20dog.png", &still, 1), ("my%20dog.gif", &animation, 3)]
    {
        scratch.write(name, bytes);
        assert_eq!(frames_of_whole(&scratch, name), frames, "{name}");
    }
}

#[test]
fn ffprobe_tells_other_formats_from_raw_frames() {
    let scratch = Scratch::with_clip(2);
    for (name, options) in [("in.dv", "-s 720x576"), ("in.bin", "-f h264")] {
        make(&scratch, name, options);
        assert_eq!(frames_of_whole(&scratch, name), 2, "{name}");
    }
    scratch.write("raw.bin", [128; FRAME]);
    scratch.encode("raw.bin --input-res 64x48").succeeds();
    run(scratch.encoder("in.dv").env("PATH", scratch.path("")), &[]).exits(1, "may be compressed video");
}

#[test]
fn an_unstated_chroma_siting_stays_unstated() {
    let scratch = Scratch::with_clip(1);
    for (name, options, siting) in
        [("in.webm", "-chroma_sample_location 0", "left"), ("in.jpg", "-pix_fmt yuvj422p", "center")]
    {
        make(&scratch, name, options);
        scratch.encode(name).succeeds();
        assert_fields(&scratch.probe("in.hevc", "stream"), &format!("chroma_location={siting}"));
    }
}

#[cfg(unix)]
#[test]
fn a_missing_program_is_named() {
    let scratch = Scratch::with_clip(1);
    make(&scratch, "in.mp4", MP4);
    for (present, missing) in [("ffmpeg", "ffprobe"), ("ffprobe", "ffmpeg")] {
        let link = format!("mkdir {present} && ln -s \"$(command -v {present})\" {present}");
        run(scratch.command("sh", "-c").arg(link), &[]).succeeds();
        let advice = format!("{missing} is missing: install ffmpeg");
        run(scratch.encoder("in.mp4").env("PATH", scratch.path(present)), &[]).exits(1, &advice);
    }
}

#[cfg(unix)]
#[test]
fn the_manuals_pipe_keeps_the_colours_of_rgb() {
    use crate::common::{BINARY, QUICK};

    let scratch = Scratch::new();
    scratch.tool("ffmpeg", "-v error -f lavfi -i color=lime:s=64x48:d=0.04,format=rgb24 -c:v png rgb.mov");
    let manual = include_str!("../../../../../docs/recipes.md");
    let recipe = manual.lines().find(|line| line.starts_with("ffmpeg -i rgb.mov")).unwrap();
    let recipe = recipe.replace("hevc-me encode", &format!("\"$0\" encode {QUICK}"));
    run(scratch.command("sh", "-c").args([&recipe, BINARY]), &[]).succeeds();
    let rgb = scratch.tool("ffmpeg", "-v error -i video.mp4 -pix_fmt rgb24 -f rawvideo -").stdout;
    assert!(rgb[0] < 5 && rgb[1] > 250 && rgb[2] < 5, "{:?}", &rgb[..3]);
}
