//! Whole encodes on a device that fails midway.

#[path = "../../motion/tests/motion_search/fake_device.rs"]
#[expect(dead_code, reason = "the search's own tests use the rest")]
mod fake_device;

use fake_device::{FAULTS, FakeDevice, Fault};

use crate::{Backend, Encoder, Error, Frame, Preset, Result, SearchSettings, Settings, Split};

const FRAMES: usize = 12;

/// Noise that pans.
fn frame(index: usize) -> Result<Frame> {
    let sample = |i: usize| fastrand::Rng::with_seed((i / 64 * 256 + i % 64 + 2 * index) as u64).u8(..);
    Frame::from_i420(64, 48, (0..64 * 48 * 3 / 2).map(sample).collect())
}

/// Each packet's bytes, and the last notice.
fn encode(backend: Backend, fault: Option<Fault>) -> Result<(Vec<Vec<u8>>, Option<String>)> {
    let search = SearchSettings::default().with_backend(backend).with_range(4).with_split(Split::Pinned(0.5));
    let settings = Settings::builder(64, 48).preset(Preset::Ultrafast).threads(2).search(search).build()?;
    let open = move |backend, _: &_| {
        let mut device = FakeDevice::new(backend);
        device.fault = fault;
        Ok(Box::new(device) as _)
    };
    let mut encoder = Encoder::with_devices(settings, Box::new(open))?;
    (0..FRAMES).try_for_each(|index| encoder.send(frame(index)?))?;
    encoder.finish();
    let packets = std::iter::from_fn(|| encoder.receive().transpose()).map(|packet| Ok(packet?.data().to_vec()));
    Ok((packets.collect::<Result<_>>()?, encoder.notices().pop()))
}

#[test]
fn auto_finishes_the_same_stream_and_a_named_backend_fails_with_the_cause() {
    let (expected, _) = encode(Backend::Cpu, None).unwrap();
    assert_eq!(expected.len(), FRAMES);
    for (fault, cause) in FAULTS {
        let (packets, notice) = encode(Backend::Auto, Some(fault)).unwrap();
        assert!(packets == expected && notice.is_some_and(|notice| notice.contains(cause)), "{fault:?}");
        let error = encode(Backend::Cuda, Some(fault)).unwrap_err();
        assert!(matches!(&error, Error::Device(text) if text.contains(cause)), "{error:?}");
    }
}
