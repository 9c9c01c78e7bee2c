//! `hevc-me motion` and `hevc-me devices`, on a scene that moves by a known vector.

use std::fs;
use std::process::{Command, Output};

use tempfile::TempDir;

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
fn pan((right, down): (f32, f32)) -> TempDir {
    let frame = |time: f32| {
        let luma =
            (0..WIDTH * HEIGHT).map(move |i| ((i % WIDTH) as f32 - time * right, (i / WIDTH) as f32 - time * down));
        luma.map(|(x, y)| brightness(x, y)).chain(std::iter::repeat_n(128, WIDTH * HEIGHT / 2))
    };
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join(INPUT), [0.0, 1.0, 2.0].into_iter().flat_map(frame).collect::<Vec<_>>()).unwrap();
    folder
}

fn hevc_me(folder: &TempDir, arguments: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_hevc-me")).current_dir(folder).args(arguments.split(' ')).output().unwrap()
}

/// Runs `motion`, which must succeed, and returns its standard output.
fn motion(folder: &TempDir, flags: &str) -> String {
    let output = hevc_me(folder, &format!("motion {INPUT} --merange 8 {flags}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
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
fn csv_has_the_columns_and_numbering_of_extract_mvs() {
    let folder = pan((2.25, 0.5));
    motion(&folder, "-o out.CSV --quarter-pel --block 64");
    let csv = fs::read_to_string(folder.path().join("out.CSV")).unwrap();
    assert!(
        csv.starts_with("framenum,source,blockw,blockh,srcx,srcy,dstx,dsty,flags,motion_x,motion_y,motion_scale\n")
    );
    assert_eq!(inner_rows(&csv), [2, 3].map(|frame| [frame, -1, 64, 64, 94, 96, 96, 96, 0, -9, -2, 4]));
}

#[test]
fn npy_holds_every_pair() {
    let folder = pan((4.0, 1.0));
    motion(&folder, "-o out.npy");
    let array = npyz::NpyFile::new(fs::File::open(folder.path().join("out.npy")).unwrap()).unwrap();
    assert_eq!(array.shape(), [2, 9, 13, 2]);
    assert_eq!(array.into_vec::<f32>().unwrap()[((9 + 4) * 13 + 6) * 2..][..2], [-4.0, -1.0]);
}

#[test]
fn flo_is_dense_forward_flow_in_a_file_for_each_pair() {
    let folder = pan((4.0, 1.0));
    motion(&folder, "-o out.flo");
    assert!(!folder.path().join("out-000003.flo").exists());
    for name in ["out-000001.flo", "out-000002.flo"] {
        let bytes = fs::read(folder.path().join(name)).unwrap();
        let words = bytes.as_chunks::<4>().0;
        assert_eq!(words[..3], [202021.25_f32.to_le_bytes(), 202_i32.to_le_bytes(), 140_i32.to_le_bytes()]);
        assert_eq!(words.len(), 3 + 2 * WIDTH * HEIGHT);
        assert_eq!(words[3 + 2 * (70 * WIDTH + 100)..][..2], [4.0_f32, 1.0].map(f32::to_le_bytes));
    }
}

#[test]
fn pictures_show_motion_to_the_right_in_red() {
    let folder = pan((4.0, 0.0));
    let open = |name: &str| image::open(folder.path().join(name)).unwrap().into_rgb8();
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
    fs::write(folder.path().join("old.csv"), "kept").unwrap();
    fs::hard_link(folder.path().join(INPUT), folder.path().join("link.csv")).unwrap();
    for (flags, status, cause) in [
        ("-o out.txt", 2, ".csv, .npy, .flo or .png"),
        ("-o old.csv --block 12", 2, "8, 16, 32, 64"),
        ("-o link.csv", 2, "would overwrite the input"),
        ("-o old.csv --frames 1", 1, "needs two frames"),
        ("-o old.csv --backend wgpu --device 99", 1, "wgpu backend is unavailable"),
    ] {
        let output = hevc_me(&folder, &format!("motion {INPUT} {flags}"));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(status) && message.contains(cause), "{flags}: {message}");
    }
    assert_eq!(fs::read_to_string(folder.path().join("old.csv")).unwrap(), "kept");
}

#[test]
fn a_truncated_input_keeps_the_whole_pairs_and_fails() {
    let folder = pan((1.0, 0.0));
    let frames = fs::read(folder.path().join(INPUT)).unwrap();
    let frames: Vec<_> = frames.chunks(WIDTH * HEIGHT * 3 / 2).map(|frame| [b"FRAME\n", frame].concat()).collect();
    let y4m = [b"YUV4MPEG2 W202 H140 F25:1\n", &frames.concat()[..]].concat();
    fs::write(folder.path().join("cut.y4m"), &y4m[..y4m.len() - 9]).unwrap();
    let output = hevc_me(&folder, "motion cut.y4m -o - --block 64");
    assert!(output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("truncated"));
    assert_eq!(String::from_utf8_lossy(&output.stdout).lines().count(), 1 + 4 * 3);
}

#[test]
fn devices_accounts_for_every_backend() {
    let output = hevc_me(&TempDir::new().unwrap(), "devices");
    let listing = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success());
    assert!(["cuda", "wgpu", "cpu"].iter().all(|name| listing.lines().any(|line| line.starts_with(name))), "{listing}");
}
