//! What an encode says and writes besides its stream.

use std::io::{Read, Write};

use crate::common::{Run, Scratch, assert_fields, y4m_clip};

#[test]
fn the_summary_and_the_csv_agree_with_the_stream_and_with_ffmpeg() {
    let scratch = Scratch::with_clip(12);
    scratch.encode("in.y4m --summary summary.json --csv frames.csv --recon recon.Y4M --psnr --ssim").exits(0, "PSNR-Y");
    let (summary, length) = (scratch.json("summary.json"), scratch.read("in.hevc").len());
    assert_fields(&summary, &format!("version=1 complete=true frames=12 bytes={length} backend=cpu"));
    assert!(summary["stages"]["code"].as_f64().unwrap() > 0.0 && summary["split"][0].is_null());
    assert!(scratch.decode("in.hevc") == scratch.decode("recon.Y4M"));

    let measured =
        crate::common::run(&mut scratch.command("ffmpeg", "-i in.y4m -i recon.Y4M -lavfi psnr -f null -"), &[]);
    let psnr = measured.stderr.split("PSNR y:").nth(1).unwrap().split(' ').next().unwrap();
    assert!((psnr.parse::<f64>().unwrap() - summary["psnr_y"].as_f64().unwrap()).abs() < 1e-3);

    let csv = String::from_utf8(scratch.read("frames.csv")).unwrap();
    assert!(csv.starts_with("order,frame,type,keyframe,qp,bytes,split,psnr,psnr_y,psnr_u,psnr_v,ssim\n0,0,I,1,"));
    let sizes: Vec<usize> = csv.lines().skip(1).map(|row| row.split(',').nth(5).unwrap().parse().unwrap()).collect();
    let end_of_sequence = 5;
    assert_eq!((sizes.len(), sizes.iter().sum::<usize>() + end_of_sequence), (12, length));
}

#[test]
fn a_timed_split_is_replayed_to_the_same_bytes() {
    let scratch = Scratch::with_clip(40);
    scratch.encode("in.y4m -o timed.hevc --me hybrid --merange 16 --split-log split.log").succeeds();
    scratch
        .encode("in.y4m -o again.hevc --merange 16 --split-replay split.log --split-log again.log --threads 1")
        .succeeds();
    assert!(scratch.read("timed.hevc") == scratch.read("again.hevc"));
    assert_eq!(scratch.read("split.log"), scratch.read("again.log"));
    scratch.encode("in.y4m --split-replay split.log --split-log split.log").exits(2, "would overwrite");
}

#[test]
fn zero_latency_writes_a_frame_before_the_next_is_given() {
    let scratch = Scratch::new();
    let mut child = scratch.encoder("- -o - --tune zerolatency").spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(&y4m_clip(1)).unwrap();
    let mut start_code = [9; 4];
    child.stdout.as_mut().unwrap().read_exact(&mut start_code).unwrap();
    assert_eq!(start_code, [0, 0, 0, 1]);
    Run::of(child).succeeds();
}

#[test]
fn completions_and_the_man_page_know_the_flags() {
    let scratch = Scratch::new();
    for shell in ["bash", "zsh", "fish"] {
        assert!(scratch.run(&format!("completions {shell}")).succeeds().text().contains("vbv-maxrate"));
    }
    let page = scratch.run("man").succeeds().text();
    assert!(page.contains(".TH hevc-me 1") && page.contains("vbv\\-maxrate") && page.contains("HEVC-ME JOIN"));
}

#[test]
fn looking_for_a_gpu_prints_nothing_on_a_machine_with_no_desktop() {
    let scratch = Scratch::with_clip(2);
    assert_eq!(scratch.run("devices").succeeds().stderr, "");
    let quiet = "encode in.y4m --backend wgpu --merange 4 --log-level none --no-progress";
    assert_eq!(scratch.run(quiet).succeeds().stderr, "");
}

#[test]
fn a_y4m_reconstruction_has_the_tags_of_the_stream() {
    let scratch = Scratch::with_clip(1);
    scratch.encode("in.y4m --sar 4:3 --chromaloc 2 --recon recon.y4m").succeeds();
    assert!(scratch.read("recon.y4m").starts_with(b"YUV4MPEG2 W64 H48 F25:1 Ip A4:3 C420paldv "));
}

#[test]
fn the_wgpu_coder_is_counted_in_the_summary_and_marked_in_the_split_log() {
    let scratch = Scratch::with_clip(5);
    let flags = "--coder gpu --backend wgpu --merange 4 --summary s.json --split-log split.log --recon recon.y4m";
    scratch.encode(&format!("in.y4m {flags}")).exits(0, "5 coded by the GPU");
    assert_fields(&scratch.json("s.json")["coders"], "cpu=0 gpu=5");
    assert!(scratch.decode("in.hevc") == scratch.decode("recon.y4m"));
    assert_eq!(String::from_utf8(scratch.read("split.log")).unwrap().matches(" gpu\n").count(), 5);
    scratch.encode("in.y4m -o again.hevc --split-replay split.log --backend cpu").exits(2, "needs a GPU");
    scratch.encode("in.y4m -o again.hevc --coder gpu --backend wgpu --me tz").exits(2, "the search method is tz");
}

#[test]
fn the_log_level_bounds_all_that_is_said() {
    let scratch = Scratch::with_clip(2);
    let said = |flags: &str| scratch.encode(&format!("in.y4m --tune fastdecode --log-level {flags}")).stderr;
    assert_eq!([said("none"), said("error"), said("none --crf 99"), said("none --out-dir all")], [""; 4]);
    assert_eq!(said("warning"), "hevc-me: warning: --tune fastdecode is ignored: hevc-me has no such tuning\n");
    assert!(said("info").contains("2 frames: "));
}

#[test]
fn the_opening_lines_say_where_each_colour_tag_comes_from() {
    let scratch = Scratch::with_clip(1);
    let untagged = "colour: primaries unspecified, transfer unspecified, matrix bt709 (from --colormatrix), limited range (assumed)\n";
    scratch.encode("in.y4m --colormatrix 1 -o tagged.mp4").exits(0, untagged);
    let tagged = "transfer linear (from --transfer), matrix bt709 (from the input), limited range (from the input)";
    scratch.encode("tagged.mp4 --transfer linear").exits(0, tagged);
}

#[test]
fn a_rate_may_have_a_unit() {
    let scratch = Scratch::with_clip(9);
    let stream = |flags: &str| scratch.encode(&format!("in.y4m -o - {flags}")).succeeds().stdout;
    assert!(
        stream("--bitrate 80k --vbv-maxrate 0.1M --vbv-bufsize 1M")
            == stream("--bitrate 80 --vbv-maxrate 100 --vbv-bufsize 1000")
    );
    scratch.encode("in.y4m --bitrate 2.5").exits(2, "add k or M");
}
