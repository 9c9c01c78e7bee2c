//! MPEG-TS and HLS, and numbered images.

use super::{CLIP, Report, TONE, assert_near, ffmpeg, transcode_quietly};
use crate::common::{FRAME, Scratch, assert_fields, run};

fn segments(scratch: &Scratch, playlist: &str) -> Vec<String> {
    let text = String::from_utf8(scratch.read(playlist)).unwrap();
    assert!(text.ends_with("#EXT-X-ENDLIST\n"), "{text}");
    text.lines().filter(|line| !line.starts_with('#')).map(Into::into).collect()
}

#[test]
fn a_transport_stream_needs_no_ffmpeg_and_keeps_its_counters_and_its_clock() {
    let scratch = Scratch::with_clip(30);
    let mut encoder = scratch.encoder("in.y4m -o out.ts --fps 3 --keyint 10 --hash 1 --recon recon.yuv");
    run(encoder.env("PATH", "/nowhere"), &[]).succeeds();
    assert!(scratch.decode("out.ts") == scratch.read("recon.yuv"));
    let (bytes, mut counts, mut clocks) = (scratch.read("out.ts"), std::collections::HashMap::new(), Vec::new());
    for packet in bytes.chunks(188) {
        let (count, has_payload) = (packet[3] & 15, packet[3] >> 4 & 1);
        let before = counts.insert((packet[1] & 31, packet[2]), count);
        assert!(
            packet[0] == 0x47
                && (packet[1] == 0x1F || before.is_none_or(|before| (before + has_payload) & 15 == count))
        );
        if packet[3] & 0x20 != 0 && packet[4] > 0 && packet[5] & 0x10 != 0 {
            clocks.push(2 * u32::from_be_bytes(packet[6..10].try_into().unwrap()));
        }
    }
    assert!(clocks.len() > 90 && clocks.windows(2).all(|pair| (1..=9002).contains(&(pair[1] - pair[0]))));
    // A receiver may tune in anywhere.
    scratch.write("tail.ts", &bytes[bytes.len() / 188 / 4 * 188..]);
    let tail =
        run(&mut scratch.command("ffmpeg", "-v quiet -i tail.ts -fps_mode passthrough -f rawvideo -"), &[]).stdout;
    assert!(tail.len() >= 10 * FRAME && scratch.read("recon.yuv").ends_with(&tail), "{}", tail.len());
}

#[test]
fn each_segment_of_a_playlist_decodes_on_its_own_and_the_playlist_can_be_read_back() {
    let scratch = Scratch::new();
    ffmpeg(
        &scratch,
        &format!("{} {} -c:v mpeg4 -c:a aac in.mkv", CLIP.replace("d=2", "d=5"), TONE.replace("d=2", "d=5")),
    );
    std::fs::create_dir(scratch.path("site")).unwrap();
    let mut encoder = scratch.encoder("in.mkv --keyint 24 --recon recon.yuv --log-level warning -o");
    assert_eq!(run(encoder.arg("site/#my \"film\" 100%d.m3u8"), &[]).succeeds().stderr, "");
    std::fs::rename(scratch.path("site/#my \"film\" 100%d.m3u8"), scratch.path("site/out.m3u8")).unwrap();
    let names = segments(&scratch, "site/out.m3u8");
    let pictures: Vec<_> = names.iter().map(|name| scratch.decode(&format!("site/{name}"))).collect();
    assert!(pictures.len() == 3 && pictures.concat() == scratch.read("recon.yuv"));
    let (before, after) = (Report::of(&scratch, "in.mkv"), Report::of(&scratch, "site/out.m3u8"));
    assert_eq!(after.times(1).len(), before.times(1).len());
    assert_near(after.times(0)[0] - after.times(1)[0], before.times(0)[0] - before.times(1)[0], 1e-3);
    assert_near(after.seconds(), 5.0, 0.05);

    transcode_quietly(&scratch, "site/out.m3u8 -o back.mp4");
    let back = Report::of(&scratch, "back.mp4");
    assert_eq!((back.times(0).len(), back.times(1).len()), (120, before.times(1).len()));
    scratch.encode(&format!("site/out.m3u8 -o site/{}", names[2])).exits(2, "would overwrite the input");
    std::fs::remove_file(scratch.path(&format!("site/{}", names[1]))).unwrap();
    scratch.encode("site/out.m3u8 -o back.mp4").exits(1, &format!("it names {}, which is no file", names[1]));
    scratch.write(&format!("site/{}", names[1]), "");
    scratch.encode("site/out.m3u8 -o back.mp4").exits(1, &format!("it names {}, which is empty", names[1]));
}

#[test]
fn a_playlist_replaces_its_own_segments_and_no_other_file() {
    let scratch = Scratch::with_clip(12);
    scratch.write("out_00001.ts", "precious");
    let flags = "-o out.m3u8 --fps 2 --keyint 4";
    scratch.encode(&format!("in.y4m {flags}")).succeeds();
    assert_eq!(segments(&scratch, "out.m3u8"), ["out_00000.ts", "out_00001-1.ts", "out_00002.ts"]);
    scratch.encode(&format!("in.y4m {flags} --crf 99")).exits(2, "CRF");
    assert_eq!(scratch.decode("out.m3u8").len(), 12 * FRAME);
    let first = scratch.read("out_00000.ts");
    scratch.encode(&format!("out_00000.ts {flags}")).succeeds();
    assert_eq!(scratch.list("."), ["in.y4m", "out.m3u8", "out_00000-1.ts", "out_00000.ts", "out_00001.ts"]);
    assert!(scratch.read("out_00000.ts") == first && scratch.read("out_00001.ts") == b"precious");
    scratch.encode(&format!("in.y4m {flags} --csv out_00000-1.ts")).succeeds();
    assert!(scratch.read("out_00000-1.ts").iter().filter(|&&byte| byte == b'\n').count() == 13);
}

#[test]
fn numbered_images_start_at_any_number_and_keep_their_colours() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("50%d")).unwrap();
    for (pattern, flags, rate) in [("take_%06d.png", "--fps 48", 48), ("take%d.jpg", "", 25)] {
        ffmpeg(
            &scratch,
            &format!("-f lavfi -i color=0x20C040:s=64x48:d=0.2,format=rgb24 -start_number 99998 50%%d/{pattern}"),
        );
        transcode_quietly(&scratch, &format!("50%d/{pattern} {flags} -o out.mp4 --qp 4"));
        assert_fields(&scratch.probe("out.mp4", "stream"), &format!("nb_read_frames=5 avg_frame_rate={rate}/1"));
        let rgb = scratch.tool("ffmpeg", "-v error -i out.mp4 -pix_fmt rgb24 -f rawvideo -").stdout;
        rgb.iter().zip([0x20, 0xC0, 0x40]).for_each(|(&found, colour)| assert_near(found.into(), colour.into(), 5.0));
    }
    scratch.encode("50%d/take%d.jpg -o out.mp4 --csv 50%d/take100002.jpg").exits(2, "would overwrite the input");
    ffmpeg(&scratch, &format!("{CLIP} -t 0.1 f-%06d.png"));
    scratch.run("motion f-%06d.png -o f.png --backend cpu").exits(2, "would overwrite the input");
    scratch.write("50%d/take_100000.png", "no picture");
    scratch.encode("50%d/take_%06d.png -o out.mp4").exits(1, "take_100000.png does not decode");
    std::fs::remove_file(scratch.path("50%d/take100000.jpg")).unwrap();
    scratch.encode("50%d/take%d.jpg -o out.mp4").exits(1, "take100000.jpg is missing");
    scratch.encode("none%d.png -o out.mp4").exits(1, "no numbered image such as none1.png");
}
