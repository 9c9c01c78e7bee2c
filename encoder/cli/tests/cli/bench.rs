//! `hevc-me bench`. No test here judges a time.

use serde_json::Value;

use crate::common::{BINARY, Run, Scratch, assert_fields, run, signal, wait_for_stderr, y4m_clip};

const OURS: &str = "bench --backends cpu --runs 2 --peers none";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn text(scratch: &Scratch, name: &str) -> String {
    String::from_utf8(scratch.read(&format!("bench-report/{name}"))).unwrap()
}

/// The luma figure of an ffmpeg filter that compares a stream with `in.y4m`.
fn judged(scratch: &Scratch, stream: &str, filter: &str, label: &str) -> f64 {
    let graph = format!("[0]settb=1,setpts=N[a];[1]settb=1,setpts=N[b];[a][b]{filter}");
    let arguments = format!("-cpuflags 0 -i {stream} -i in.y4m -lavfi {graph} -f null -");
    let log = run(&mut scratch.command("ffmpeg", &arguments), &[]).succeeds().stderr;
    log.split_once(label).unwrap().1.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn the_curves_are_what_ffmpeg_measures_on_the_same_encodes() {
    let scratch = Scratch::with_clip(6);
    scratch.run(&format!("{OURS} in.y4m --tables encode,ssim --speed-frames 13")).succeeds();
    let report = scratch.json("bench-report/report.json");
    assert_eq!(report["anchor"], "hevc-me medium on cpu");
    let clip = &report["clips"][0];
    assert_fields(clip, "name=in class=easy synthetic=false frames=6 timed_frames=13");
    assert_fields(&clip["encodes"][0], "bd_rate=0.0 bd_rate_luma=0.0 bd_rate_ssim=0.0 speed=1.0 timed_setting=28.0");

    let ultrafast = &clip["encodes"][1];
    for tune in ["psnr", "ssim"] {
        scratch.encode(&format!("in.y4m -o {tune}.hevc --crf 24 --tune {tune}")).succeeds();
    }
    let (by_psnr, by_ssim) = (&ultrafast["curve"][1], &ultrafast["ssim_curve"][1]);
    assert_eq!(by_psnr["bytes"], scratch.read("psnr.hevc").len());
    assert!((number(&by_psnr["psnr_luma"]) - judged(&scratch, "psnr.hevc", "psnr", "PSNR y:")).abs() < 1e-3);
    let ssim = -10.0 * (1.0 - judged(&scratch, "ssim.hevc", "ssim", "SSIM Y:")).log10();
    assert!((number(&by_ssim["ssim"]) - ssim).abs() < 0.01);
    assert!(number(&ultrafast["peak_memory_bytes"]) > 1e6 && number(&ultrafast["stages"]["code"]) > 0.0);
    for plot in ["speed.svg", "rate-distortion.svg", "stages.svg"] {
        assert!(text(&scratch, "report.md").contains(plot) && text(&scratch, plot).contains("ultrafast on cpu"));
    }
}

#[test]
fn x265_is_the_anchor_and_is_measured_at_ten_bits() {
    let scratch = Scratch::with_clip(4);
    scratch.tool("ffmpeg", "-v error -i in.y4m -vf scale=96:72 -pix_fmt yuv420p10le -strict -1 deep.y4m");
    scratch.run("bench deep.y4m --backends cpu --peers x265 --presets ultrafast --tables encode --runs 1").succeeds();
    let report = scratch.json("bench-report/report.json");
    assert_eq!(report["not_run"], Value::Array(Vec::new()));
    assert_eq!(report["anchor"], "x265 ultrafast");
    for encode in report["clips"][0]["encodes"].as_array().unwrap() {
        assert!(number(&encode["curve"][0]["psnr"]) > 30.0, "{encode}");
    }
}

#[test]
fn with_no_clip_there_is_a_synthetic_one_of_each_class() {
    let scratch = Scratch::new();
    scratch.run("bench --backends cpu --peers none --runs 1 --presets ultrafast --tables encode --frames 2").succeeds();
    let report = scratch.json("bench-report/report.json");
    for (index, class) in ["easy", "mid", "large"].into_iter().enumerate() {
        assert_fields(&report["clips"][index], &format!("class={class} synthetic=true frames=2"));
        assert!(text(&scratch, "report.md").contains(&format!("### {class}-city (synthetic)")));
    }
}

/// Puts a program in the scratch folder that gives a version, and otherwise runs `script`.
#[cfg(unix)]
fn mock_peer(scratch: &Scratch, name: &str, script: &str) {
    scratch.write(name, format!("#!/bin/sh\n[ $1 = --version ] && echo 9 && exit\n{script}"));
    std::fs::set_permissions(scratch.path(name), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
}

/// Runs the benchmark beside a Kvazaar that codes raw frames with our encoder, at its QP plus `offset`.
#[cfg(unix)]
fn beside_mock_kvazaar(offset: u32) -> Value {
    let scratch = Scratch::with_clip(4);
    let script = format!(
        r#"while [ $1 ]; do
            case $1 in
                --qp) crf=$(($2 + {offset}));; --input) input=$2;; --debug) rest="$rest --recon $2";;
                --input-res | --preset | -o) rest="$rest $1 $2";; --input-fps) rest="$rest --fps $2";;
            esac
            shift
        done
        [ "$(head -c 9 $input)" != YUV4MPEG2 ] && '{BINARY}' encode $input --tune psnr --crf $crf $rest"#
    );
    mock_peer(&scratch, "kvazaar", &script);
    let arguments = "bench in.y4m --backends cpu --peers kvazaar --presets medium --tables encode --speed-frames 7";
    let path = format!("{}:{}", scratch.path("").display(), std::env::var("PATH").unwrap());
    run(scratch.command(BINARY, arguments).env("PATH", path), &[]).succeeds();
    scratch.json("bench-report/report.json")["clips"][0]["encodes"][1].clone()
}

#[cfg(unix)]
#[test]
fn kvazaar_is_given_raw_frames_and_told_their_format() {
    let kvazaar = beside_mock_kvazaar(0);
    assert_fields(&kvazaar, "timed_setting=28.0");
    assert!(number(&kvazaar["bd_rate"]).abs() < 1.0 && kvazaar["speed"].is_number(), "{kvazaar}");
}

#[cfg(unix)]
#[test]
fn an_encoder_far_from_the_anchors_quality_has_no_speed_at_equal_quality() {
    assert_fields(&beside_mock_kvazaar(18), "timed_setting=28.0 speed=null bd_rate=null");
}

#[cfg(unix)]
#[test]
fn a_signal_leaves_a_report_and_no_temporary_files() {
    let scratch = Scratch::with_clip(3);
    mock_peer(&scratch, "x265", "kill -INT $PPID");
    std::fs::create_dir(scratch.path("temporary")).unwrap();
    let mut command = scratch.command(BINARY, "bench in.y4m --backends cpu");
    run(command.env("PATH", scratch.path("")).env("TMPDIR", scratch.path("temporary")), &[]).exits(130, "stopped");
    assert!(text(&scratch, "report.md").contains("encodes of in: stopped by signal"));
    assert_eq!(std::fs::read_dir(scratch.path("temporary")).unwrap().count(), 0);
}

#[cfg(unix)]
#[test]
fn a_search_table_stops_for_a_signal_and_what_came_before_it_is_already_written() {
    let scratch = Scratch::with_clip(3);
    let arguments = format!("{OURS} in.y4m --presets ultrafast --tables encode,search --search-seconds 3600");
    let mut child = scratch.command(BINARY, &arguments).spawn().unwrap();
    wait_for_stderr(&mut child, "timing the motion search");
    assert!(text(&scratch, "report.md").contains("hevc-me ultrafast on cpu"));
    signal(&scratch, &child, "INT").succeeds();
    Run::of(child).exits(130, "stopped");
    assert!(text(&scratch, "report.md").contains("searches of in: stopped by signal"));
}

#[cfg(unix)]
#[test]
fn what_cannot_run_is_listed_and_names_stay_text() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("clips")).unwrap();
    scratch.write("clips/large-<b>|&.y4m", y4m_clip(3));
    scratch.write("clips/broken.y4m", "no video");
    mock_peer(&scratch, "kvazaar", "echo 'invalid: out of order'; echo 'see --help'; exit 3");
    let arguments = "bench clips --presets ultrafast --tables encode --runs 1 --backends cuda,cpu --device 99";
    run(scratch.command(BINARY, arguments).env("PATH", scratch.path("")), &[]).succeeds();

    let markdown = text(&scratch, "report.md");
    let (results, not_run) = markdown.split_once("## Not run").unwrap();
    assert!(results.contains("## Class: large\n\n### large-\\<b\\>\\|\\&\n"), "{results}");
    for entry in ["broken.y4m: it is not Y4M", "x265: it is not on PATH", "hevc-me on cuda", "out of order"] {
        assert!(not_run.contains(entry), "{entry} is not in {not_run}");
    }
    assert!(text(&scratch, "rate-distortion.svg").contains("large-&lt;b&gt;|&amp;"));
}

#[test]
fn auto_looks_for_a_gpu_however_short_the_clips() {
    let scratch = Scratch::with_clip(3);
    scratch.run("bench in.y4m --presets ultrafast --tables encode --runs 1 --peers none").succeeds();
    let (markdown, report) = (text(&scratch, "report.md"), scratch.json("bench-report/report.json"));
    let has_gpu_row = report["clips"][0]["encodes"].as_array().unwrap().len() == 2;
    assert!(has_gpu_row || markdown.contains("hevc-me on a GPU: no GPU is usable"), "{markdown}");
}

#[test]
fn a_bad_clip_or_folder_is_refused_before_any_work() {
    let scratch = Scratch::with_clip(3);
    scratch.write("one.y4m", y4m_clip(1));
    scratch.run(&format!("{OURS} in.y4m absent.y4m")).exits(1, "cannot read absent.y4m");
    scratch.run(&format!("{OURS} one.y4m")).exits(1, "has one frame");
    scratch.run(&format!("{OURS} -")).exits(2, "not a file");
    scratch.run(&format!("{OURS} in.y4m --out in.y4m")).exits(1, "cannot make the folder");
    assert!(!scratch.path("bench-report").exists());
}

#[test]
fn every_cpu_search_has_a_row_and_none_beats_the_exhaustive_one() {
    let scratch = Scratch::with_clip(3);
    scratch.run("bench in.y4m --tables search --search-seconds 2 --runs 1 --device 99").succeeds();
    let report = scratch.json("bench-report/report.json");
    let rows = report["clips"][0]["searches"].as_array().unwrap();
    let names: Vec<_> = rows.iter().map(|row| &row["name"]).collect();
    assert_eq!(names, ["TZ", "Star", "Exhaustive", "Hybrid, pinned at half", "Hybrid, timed"]);
    assert_fields(&rows[0], "backend=cpu speed_over_tz=1.0");
    assert_fields(&rows[2], "speed_over_cpu_exhaustive=1.0 cost_ratio=1.0");
    assert!(rows.iter().all(|row| number(&row["cost_ratio"]) >= 1.0));
    assert!(text(&scratch, "report.md").contains("## Not run\n\n- search, cuda: "));
}
