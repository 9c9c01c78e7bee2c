//! Files that a live program writes, as ffprobe reads them.

use std::path::Path;
use std::process::Command;

use hevc_me::{Backend, Encoder, Frame, Packet, Preset, RateControl, SearchSettings, Settings, SettingsBuilder};
use hevc_me_media::StreamWriter;

const SECOND: u64 = 1_000_000_000;

fn settings() -> SettingsBuilder {
    let search = SearchSettings::default().with_backend(Backend::Cpu);
    Settings::builder(32, 32).time_base(1, SECOND as u32).preset(Preset::Ultrafast).search(search)
}

/// Twenty frames at 25 a second, from `start`, with a pause after the tenth and a keyframe at `key`.
fn record(settings: SettingsBuilder, start: u64, pause: u64, key: u64) -> Vec<Packet> {
    let mut encoder = Encoder::new(settings.build().unwrap()).unwrap();
    for number in 0..20 {
        if number == key {
            encoder.force_keyframe();
        }
        let pts = start + number * SECOND / 25 + number / 10 * pause;
        encoder.send(Frame::from_i420(32, 32, vec![90; 32 * 48]).unwrap().with_pts(pts)).unwrap();
    }
    encoder.finish();
    std::iter::from_fn(|| encoder.receive().unwrap()).collect()
}

fn write(path: &Path, packets: &[Packet]) -> StreamWriter {
    let mut file = StreamWriter::create(path).unwrap();
    packets.iter().for_each(|packet| file.add(packet).unwrap());
    file
}

/// In milliseconds.
fn showings(path: &Path) -> Vec<u64> {
    let flags = "-v error -show_entries frame=pts_time -of default=nw=1:nk=1".split(' ');
    let output = Command::new("ffprobe").args(flags).arg(path).output().expect("this test needs ffprobe");
    let text = String::from_utf8(output.stdout).unwrap();
    text.lines().map(|seconds| (1e3 * seconds.parse::<f64>().unwrap()).round() as u64).collect()
}

#[test]
fn a_file_that_starts_after_a_pause_has_none_of_it() {
    let (folder, packets) = (tempfile::tempdir().unwrap(), record(settings(), 0, 13 * 3600 * SECOND, 10));
    for name in ["a.ts", "a.m3u8", "a.mp4"] {
        write(&folder.path().join(name), &packets[10..]).finish().unwrap();
        let times = showings(&folder.path().join(name));
        assert!(times[0] < 2000 && times.iter().copied().eq((0..10).map(|number| times[0] + 40 * number)), "{times:?}");
    }
}

#[test]
fn an_unfinished_mp4_keeps_its_times_over_a_pause() {
    let folder = tempfile::tempdir().unwrap();
    drop(write(&folder.path().join("a.mp4"), &record(settings(), 0, 60 * SECOND, 0)));
    let expected: Vec<_> = (0..20).map(|number| 40 * number + number / 10 * 60_000).collect();
    assert_eq!(showings(&folder.path().join("a.mp4")), expected);
}

#[test]
fn a_file_refuses_an_encoder_with_other_settings() {
    let folder = tempfile::tempdir().unwrap();
    let mut file = write(&folder.path().join("a.mp4"), &record(settings(), 0, 0, 0));
    let other = record(settings().rate_control(RateControl::Qp(30)), 5 * SECOND, 0, 0);
    let message = file.add(&other[0]).unwrap_err().to_string();
    assert!(message.contains("other settings"), "{message}");
}
