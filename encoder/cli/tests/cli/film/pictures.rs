//! What the pictures have that an encode cannot keep is named.

use super::{CLIP, Report, assert_names, ffmpeg, transcode, transcode_quietly};
use crate::common::{Scratch, assert_fields};

#[test]
fn a_change_of_size_is_named() {
    let scratch = Scratch::new();
    ffmpeg(&scratch, &format!("{CLIP} -t 0.25 -c:v libx264 a.h264 -t 0.25 -c:v libx264 -s 48x64 b.h264"));
    scratch.write("in.h264", [scratch.read("a.h264"), scratch.read("b.h264")].concat());
    assert_names(&transcode(&scratch, "in.h264 -o out.mp4"), &["from frame 6 on, pictures are rescaled to 64x48"]);
    assert_fields(&scratch.probe("out.mp4", "stream"), "nb_read_frames=12");
}

#[test]
fn alpha_is_named_unless_it_is_opaque() {
    let scratch = Scratch::new();
    let clear = "-t 0.1 -vf format=rgba,colorchannelmixer=aa=0.5";
    ffmpeg(
        &scratch,
        &format!("{CLIP} {clear} -c:v qtrle clear.mov {clear} -c:v libvpx-vp9 -pix_fmt yuva420p clear.webm"),
    );
    ffmpeg(&scratch, &format!("{CLIP} -t 0.1 -pix_fmt argb -c:v qtrle opaque.mov"));
    ["clear.mov", "clear.webm"]
        .iter()
        .for_each(|name| assert_names(&transcode(&scratch, &format!("{name} -o out.mkv")), &["alpha"]));
    transcode_quietly(&scratch, "opaque.mov -o out.mkv");
}

#[test]
fn dolby_vision_is_named_and_refused_where_the_colours_need_it() {
    let scratch = Scratch::new();
    ffmpeg(&scratch, &format!("{CLIP} -t 0.1 -c:v libx264 -color_trc arib-std-b67 in.mp4"));
    let mut bytes = scratch.read("in.mp4");
    let at = memchr::memmem::find(&bytes, b"btrt").unwrap();
    let mut with_profile = |profile: u8| {
        bytes[at..at + 9].copy_from_slice(&[b'd', b'v', b'v', b'C', 1, 0, profile << 1, 0x0D, 0x40]);
        scratch.write("in.mp4", &bytes);
    };
    with_profile(8);
    assert_names(&transcode(&scratch, "in.mp4 -o out.mp4"), &["Dolby Vision"]);
    assert_fields(&scratch.probe("out.mp4", "stream"), "color_transfer=arib-std-b67");
    with_profile(5);
    scratch.encode("in.mp4 -o five.mp4").exits(1, "Dolby Vision profile 5");
}

#[test]
fn captions_hdr10_plus_and_3d_are_named_or_carried() {
    let scratch = Scratch::with_clip(2);
    let stream = scratch.encode("in.y4m -o -").succeeds().stdout;
    let captions = b"\xB5\x00\x31GA94\x03\x41\xFF\xFC\x94\x20\xFF".to_vec();
    let hdr10_plus = [&b"\xB5\x00\x3C\x00\x01\x04\x01\x40"[..], &[0x10; 50]].concat();
    let message = |payload: Vec<u8>| [&[0, 0, 1, 39 << 1, 1, 4, payload.len() as u8], &payload[..], &[0x80]].concat();
    let slice = stream.windows(4).position(|bytes| matches!(bytes, [0, 0, 1, 38 | 40])).unwrap();
    scratch.write("in.hevc", [&stream[..slice], &message(captions), &message(hdr10_plus), &stream[slice..]].concat());
    assert_names(&transcode(&scratch, "in.hevc -o out.mp4"), &["HDR10+", "closed captions"]);

    ffmpeg(&scratch, &format!("{CLIP} -t 0.1 -metadata:s:v stereo_mode=top_bottom in.mkv"));
    assert_names(&transcode(&scratch, "in.mkv -o out.mp4"), &["3D"]);
    transcode_quietly(&scratch, "in.mkv -o out.mkv");
    assert_eq!(Report::of(&scratch, "out.mkv").tag("stereo_mode"), Some("top_bottom"));
}

#[test]
fn rotation_shape_and_hdr10_survive_beside_sound() {
    let scratch = Scratch::with_clip(2);
    let hdr = "-D 10 --transfer smpte2084 --max-cll 870,210 --master-display G(1,2)B(3,4)R(5,6)WP(7,8)L(20000000,20)";
    scratch.encode(&format!("in.y4m -o hdr.mp4 --sar 2:1 {hdr}")).succeeds();
    ffmpeg(&scratch, "-i hdr.mp4 -f lavfi -i sine=d=0.1 -c:v copy -metadata:s:v rotate=90 in.mov");
    for output in ["out.mp4", "out.mkv"] {
        transcode_quietly(&scratch, &format!("in.mov -o {output}"));
        let stream = scratch.probe(output, "stream");
        assert_fields(&stream, "width=48 height=64 sample_aspect_ratio=1:2 color_transfer=smpte2084");
        assert!(!stream.to_string().contains("rotation"));
        let frames = scratch.probe(output, "frames").to_string();
        assert!(frames.contains(r#""max_content":870"#) && frames.contains("20000000/10000"), "{frames}");
    }
}
