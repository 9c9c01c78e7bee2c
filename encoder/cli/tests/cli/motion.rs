//! `hevc-me motion`, `devices` and `tune`, on a scene that moves by a known vector.

use std::fs;

use crate::common::{BINARY, Scratch, run};

const WIDTH: usize = 202;
const HEIGHT: usize = 140;
const INPUT: &str = "pan_202x140_25.yuv";

/// Waves of many lengths and directions, so that the scene never repeats and can move by any fraction.
fn brightness(x: f32, y: f32) -> u8 {
    let wave = |index: i32| {
        let (frequency, angle) = (0.9 * 0.88_f32.powi(index), 2.4 * index as f32);
        10.0 * (frequency * (x * angle.cos() + y * angle.sin()) + angle * angle).sin()
    };
    (128.0 + (0..28).map(wave).sum::<f32>()).round() as u8
}

/// A folder with three frames, in which the scene moves right and down by `motion` each time.
fn pan((right, down): (f32, f32)) -> Scratch {
    let frame = |time: f32| {
        let luma =
            (0..WIDTH * HEIGHT).map(move |i| ((i % WIDTH) as f32 - time * right, (i / WIDTH) as f32 - time * down));
        luma.map(|(x, y)| brightness(x, y)).chain(std::iter::repeat_n(128, WIDTH * HEIGHT / 2))
    };
    let folder = Scratch::new();
    fs::write(folder.path(INPUT), [0.0, 1.0, 2.0].into_iter().flat_map(frame).collect::<Vec<_>>()).unwrap();
    folder
}

/// Runs `motion`, which must succeed, and returns its standard output.
fn motion(folder: &Scratch, flags: &str) -> String {
    folder.run(&format!("motion {INPUT} --merange 8 {flags}")).succeeds().text()
}

/// The CSV rows of the blocks that lie well inside the picture.
fn inner_rows(csv: &str) -> Vec<Vec<i32>> {
    let numbers = |line: &str| line.replace("0x", "").split(',').map(|cell| cell.parse().unwrap()).collect();
    let rows = csv.lines().skip(1).map(numbers);
    rows.filter(|row: &Vec<i32>| (64..128).contains(&row[6]) && (64..128).contains(&row[7])).collect()
}

#[test]
fn every_method_and_block_size_finds_the_shift() {
    let folder = pan((11.0, -3.0));
    for method in ["auto", "full", "hybrid --split 0.5", "hybrid --split 0", "tz", "star"] {
        for side in [8, 16, 32, 64] {
            let rows = inner_rows(&motion(&folder, &format!("-o - --me {method} --block {side}")));
            assert_eq!(rows.len() as i32, 2 * (64 / side) * (64 / side));
            for row in rows {
                assert_eq!(
                    row[1..],
                    [-1, side, side, row[6] - 11, row[7] + 3, row[6], row[7], 0, -11, 3, 1],
                    "{method}"
                );
            }
        }
    }
}

#[test]
fn a_low_log_level_leaves_only_the_vectors() {
    let folder = pan((2.0, 0.0));
    let at_level = |level| folder.run(&format!("motion {INPUT} -o - --me tz --log-level {level}")).succeeds();
    let (usual, quiet) = (at_level("info"), at_level("warning"));
    assert!(usual.stderr.contains("2 pairs of frames"));
    assert_eq!(quiet.stderr, "");
    assert_eq!(quiet.text(), usual.text());
}

#[test]
fn csv_has_the_columns_and_numbering_of_extract_mvs() {
    let folder = pan((2.25, 0.5));
    motion(&folder, "-o out.CSV --quarter-pel --block 64");
    let csv = fs::read_to_string(folder.path("out.CSV")).unwrap();
    assert!(
        csv.starts_with("framenum,source,blockw,blockh,srcx,srcy,dstx,dsty,flags,motion_x,motion_y,motion_scale\n")
    );
    assert_eq!(inner_rows(&csv), [2, 3].map(|frame| [frame, -1, 64, 64, 94, 96, 96, 96, 0, -9, -2, 4]));
}

#[test]
fn npy_holds_every_pair() {
    let folder = pan((4.0, 1.0));
    motion(&folder, "-o out.npy");
    let array = npyz::NpyFile::new(fs::File::open(folder.path("out.npy")).unwrap()).unwrap();
    assert_eq!(array.shape(), [2, 9, 13, 2]);
    assert_eq!(array.into_vec::<f32>().unwrap()[((9 + 4) * 13 + 6) * 2..][..2], [-4.0, -1.0]);
}

#[test]
fn flo_is_dense_forward_flow_in_a_file_for_each_pair() {
    let folder = pan((4.0, 1.0));
    motion(&folder, "-o out.flo");
    assert!(!folder.path("out-000003.flo").exists());
    for name in ["out-000001.flo", "out-000002.flo"] {
        let bytes = fs::read(folder.path(name)).unwrap();
        let words = bytes.as_chunks::<4>().0;
        assert_eq!(words[..3], [202021.25_f32.to_le_bytes(), 202_i32.to_le_bytes(), 140_i32.to_le_bytes()]);
        assert_eq!(words.len(), 3 + 2 * WIDTH * HEIGHT);
        assert_eq!(words[3 + 2 * (70 * WIDTH + 100)..][..2], [4.0_f32, 1.0].map(f32::to_le_bytes));
    }
}

#[test]
fn pictures_show_motion_to_the_right_in_red() {
    let folder = pan((4.0, 0.0));
    let open = |name: &str| image::open(folder.path(name)).unwrap().into_rgb8();
    motion(&folder, "-o wheel.png --draw wheel --full-scale 8");
    assert_eq!(open("wheel-000002.png")[(100, 70)].0, [255, 128, 128]);
    motion(&folder, "-o arrows.png --full-scale 8");
    let arrows = open("arrows-000001.png");
    let ([red, green, _], beside) = (arrows[(107, 72)].0, arrows[(107, 78)].0);
    assert_eq!(arrows.dimensions(), (202, 140));
    assert!(red == 255 && green < 64 && beside == [beside[0]; 3]);
}

#[test]
fn bad_requests_name_their_cause_and_harm_no_file() {
    let folder = pan((1.0, 0.0));
    fs::write(folder.path("old.csv"), "kept").unwrap();
    fs::hard_link(folder.path(INPUT), folder.path("link.csv")).unwrap();
    for (flags, status, cause) in [
        ("-o out.txt", 2, ".csv, .npy, .flo or .png"),
        ("-o old.csv --block 12", 2, "8, 16, 32, 64"),
        ("-o link.csv", 2, "would overwrite the input"),
        ("-o old.csv --frames 1", 1, "needs two frames"),
        ("-o old.csv --backend wgpu --device 99", 1, "wgpu backend is unavailable"),
    ] {
        folder.run(&format!("motion {INPUT} {flags}")).exits(status, cause);
    }
    assert_eq!(fs::read_to_string(folder.path("old.csv")).unwrap(), "kept");
}

#[test]
fn a_truncated_input_keeps_the_whole_pairs_and_fails() {
    let folder = pan((1.0, 0.0));
    let frames = fs::read(folder.path(INPUT)).unwrap();
    let frames: Vec<_> = frames.chunks(WIDTH * HEIGHT * 3 / 2).map(|frame| [b"FRAME\n", frame].concat()).collect();
    let y4m = [b"YUV4MPEG2 W202 H140 F25:1\n", &frames.concat()[..]].concat();
    fs::write(folder.path("cut.y4m"), &y4m[..y4m.len() - 9]).unwrap();
    let csv = folder.run("motion cut.y4m -o - --block 64").exits(1, "truncated").text();
    assert_eq!(csv.lines().count(), 1 + 4 * 3);
}

#[test]
fn wgpu_finds_what_the_cpu_finds() {
    let folder = pan((2.5, -6.0));
    for method in ["--me full --sad-subsample 2 --sad-threads 2", "--split 0.5"] {
        let on = |backend| motion(&folder, &format!("-o - --block 8 {method} --backend {backend}"));
        assert_eq!(on("wgpu"), on("cpu"));
    }
}

#[test]
fn devices_accounts_for_every_backend() {
    let listing = Scratch::new().run("devices").succeeds().text();
    assert!(
        ["cuda", "wgpu 0: ", "cpu: "].iter().all(|name| listing.lines().any(|line| line.starts_with(name))),
        "{listing}"
    );
}

#[cfg(unix)]
#[test]
fn tuning_replaces_a_damaged_cache_and_changes_no_result() {
    let folder = pan((3.0, 1.0));
    let cached = |arguments: &str| {
        // Mesa's compiled shaders would move too, and they take long to make.
        let caches =
            [("XDG_CACHE_HOME", folder.path("cache")), ("MESA_SHADER_CACHE_DIR", env!("CARGO_TARGET_TMPDIR").into())];
        run(folder.command(BINARY, arguments).envs(caches), &[]).succeeds().text()
    };
    let search = format!("motion {INPUT} -o - --merange 4 --me full --backend wgpu");
    fs::create_dir_all(folder.path("cache/hevc-me")).unwrap();
    folder.write("cache/hevc-me/tuning.json", "{\"version\": 1, \"dev");
    let untuned = cached(&search);
    assert_eq!(cached("tune --backend wgpu").lines().skip(2).flat_map(|line| line.matches("* ")).count(), 2);
    assert_eq!(folder.json("cache/hevc-me/tuning.json")["devices"].as_object().unwrap().len(), 1);
    assert_eq!(cached(&search), untuned);
}
