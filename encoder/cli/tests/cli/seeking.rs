//! A decode that starts at a keyframe, or after a seek, gives what a decode from the start gives.

use std::ops::RangeInclusive;

use crate::common::{Scratch, to_and_fro, window, y4m};

const SIZE: (usize, usize) = (32, 32);
const FRAME: usize = SIZE.0 * SIZE.1 * 3 / 2;
const ONE_INPUT: &str = "-threads 1 -probesize 32 -fpsprobesize 0";

/// A pan past a keyframe, or past two if one's references could reach beyond the other. A cut comes before the last.
fn clip(keyint: usize, has_cut: bool) -> Vec<Vec<u8>> {
    let cut = if keyint <= 16 { keyint + 2 } else { 2 };
    let frame = |index| match has_cut && index >= cut {
        false => window(to_and_fro(index, 11), (100 + 2 * (index / 2), 100), SIZE),
        true => window(12 + to_and_fro(index, 7), (200, 2 * (index / 2)), SIZE).iter().map(|sample| !sample).collect(),
    };
    (0..cut + keyint + 2).map(frame).collect()
}

/// Decodes each input apart, in one process, and returns the frames that pass `filter`, end to end.
fn decode_each(scratch: &Scratch, inputs: &[String], filter: &str) -> Vec<u8> {
    let count = inputs.len();
    let flags: String = inputs.iter().map(|input| format!("{ONE_INPUT} {input} ")).collect();
    let chains: String = (0..count).map(|index| format!("[{index}]{filter}[v{index}];")).collect();
    let labels: String = (0..count).map(|index| format!("[v{index}]")).collect();
    let graph = format!("-filter_complex_threads 1 -filter_complex {chains}{labels}concat=n={count},setpts=N/25/TB");
    scratch.tool("ffmpeg", &format!("-v error {flags} {graph} -fps_mode passthrough -f rawvideo -")).stdout
}

/// The ways into the streams, each with the frames that it must give.
#[derive(Default)]
struct Entries {
    inputs: Vec<String>,
    frames: Vec<Vec<u8>>,
}

impl Entries {
    fn add(&mut self, input: String, frames: &[u8]) {
        self.inputs.push(input);
        self.frames.push(frames.into());
    }

    fn check(&self, scratch: &Scratch, filter: &str) {
        for (inputs, frames) in self.inputs.chunks(128).zip(self.frames.chunks(128)) {
            let decoded = decode_each(scratch, inputs, filter);
            let mut rest = decoded.as_slice();
            for (input, expected) in inputs.iter().zip(frames) {
                rest = rest.strip_prefix(expected.as_slice()).unwrap_or_else(|| panic!("{input} gives other frames"));
            }
            assert!(rest.is_empty());
        }
    }
}

fn check_key_intervals(keyints: RangeInclusive<usize>) {
    let (scratch, mut starts, mut seeks) = (Scratch::new(), Entries::default(), Entries::default());
    let (mut has_leading_pictures, mut has_key_at_cut) = (false, false);
    for (keyint, has_cut) in keyints.flat_map(|keyint| [(keyint, false), (keyint, true)]) {
        let name = format!("{keyint}-{has_cut}");
        scratch.write("in.y4m", y4m("W32 H32 F25:1", &clip(keyint, has_cut)));
        let structure = format!("--keyint {keyint} --min-keyint 1 --scenecut {} --ref 3", 40 * u8::from(has_cut));
        scratch.encode(&format!("in.y4m {structure} --repeat-headers --recon recon.yuv --csv pictures.csv")).succeeds();
        let (stream, whole, mut place) = (scratch.read("in.hevc"), scratch.read("recon.yuv"), 0);
        for row in String::from_utf8(scratch.read("pictures.csv")).unwrap().lines().skip(1) {
            let fields: Vec<_> = row.split(',').collect();
            let [order, frame, is_key, bytes] = [0, 1, 3, 5].map(|column| fields[column].parse::<usize>().unwrap());
            if is_key == 1 {
                scratch.write(&format!("{name}-{frame}.hevc"), &stream[place..]);
                starts.add(format!("-f hevc -i {name}-{frame}.hevc"), &whole[frame * FRAME..]);
                has_leading_pictures |= order < frame;
                has_key_at_cut |= frame % keyint != 0;
            }
            place += bytes;
        }
        for file in ["mp4", "mkv"].map(|extension| format!("{name}.{extension}")) {
            scratch.run(&format!("join in.hevc -o {file}")).succeeds();
            for (index, frame) in whole.chunks(FRAME).enumerate() {
                seeks.add(format!("-ss {}ms -i {file}", 40 * index), frame);
            }
        }
    }
    assert!(has_leading_pictures && has_key_at_cut);
    starts.check(&scratch, "null");
    seeks.check(&scratch, "trim=end_frame=1");
}

#[test]
fn key_intervals_up_to_16() {
    check_key_intervals(1..=16);
}

#[test]
fn key_intervals_from_17_to_30() {
    check_key_intervals(17..=30);
}
