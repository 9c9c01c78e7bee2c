//! Whole encodes on a device whose search or coder fails midway, or that lacks memory or an ability.

#[path = "../../motion/tests/motion_search/fake_device.rs"]
#[expect(dead_code, reason = "the search's own tests use the rest")]
mod fake_device;

use fake_device::{FAULTS, FakeDevice, Fault};
use hevc_me_gpu::code::{Effort, SliceParameters};
use hevc_me_gpu::{self as gpu, Gpu, GpuSearch};

use crate::{
    Backend, Coder, Encoder, Error, Frame, Packet, Preset, RateControl, Result, SearchSettings, Settings,
    SettingsBuilder, Split,
};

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

#[test]
fn a_long_clip_is_only_read_while_cuda_opens_and_is_the_same_if_that_fails() {
    let encode = |backend| {
        let search = SearchSettings::default().with_backend(backend);
        let settings = Settings::builder(64, 48).preset(Preset::Ultrafast).threads(2).frame_count(1 << 24);
        let (opening, failure) = std::sync::mpsc::channel::<()>();
        let open = move |_, _: &_| {
            _ = failure.recv();
            Err(gpu::Error::Unavailable("there is no card".into()))
        };
        let mut encoder = Encoder::with_devices(settings.search(search).build().unwrap(), Box::new(open)).unwrap();
        (0..100).for_each(|index| encoder.send(frame(index).unwrap()).unwrap());
        let has_coded = encoder.statistics().stages().any(|(name, time)| name == "code" && !time.is_zero());
        drop(opening);
        encoder.finish();
        let packets = std::iter::from_fn(|| encoder.receive().unwrap()).map(|packet| packet.data().to_vec());
        (has_coded, Vec::from_iter(packets))
    };
    let [(cpu_has_coded, expected), (has_coded, packets)] = [Backend::Cpu, Backend::Auto].map(encode);
    assert!(cpu_has_coded && !has_coded && packets == expected);
}

/// A way for the GPU's coder to go wrong.
#[derive(Clone, Copy, Debug)]
pub(crate) enum CoderFault {
    /// It scales chroma levels by another QP than a decoder will.
    WrongSamples,
    /// It leaves signs that the writer would hide wrongly.
    WrongLevels,
    Lost,
    OutOfMemory,
    /// It leaves out a tool, which harms only its compression.
    NoHalves,
    NoTransformSplits,
}

impl CoderFault {
    pub fn tamper(self, parameters: SliceParameters) -> SliceParameters {
        let (effort, never) = (parameters.effort, [i32::MAX; 4]);
        match self {
            Self::WrongSamples => SliceParameters { chroma_qp_offset: 0, ..parameters },
            Self::WrongLevels => SliceParameters { sign_hiding: 0, ..parameters },
            Self::NoHalves => SliceParameters { effort: Effort { halve_from: never, ..effort }, ..parameters },
            Self::NoTransformSplits => {
                SliceParameters { effort: Effort { transform_split_from: never, ..effort }, ..parameters }
            }
            Self::Lost | Self::OutOfMemory => parameters,
        }
    }

    pub fn error(self) -> Option<gpu::Error> {
        match self {
            Self::Lost => Some(gpu::Error::Lost("it was unplugged".into())),
            Self::OutOfMemory => Some(gpu::Error::OutOfMemory("another program took it".into())),
            _ => None,
        }
    }
}

fn open_wgpu() -> Gpu {
    Gpu::open(gpu::Backend::Wgpu, &gpu::Options { allow_software: true, ..Default::default() }).unwrap()
}

/// Each packet, and the notices.
fn encode_frames(
    device: &Gpu,
    builder: SettingsBuilder,
    fault: Option<CoderFault>,
    frames: impl Iterator<Item = Result<Frame>>,
) -> (Vec<Packet>, Vec<String>) {
    let search = SearchSettings::default().with_backend(Backend::Wgpu).with_range(4).with_split(Split::Pinned(0.5));
    let builder = builder.threads(2).bframes(3).scenecut(0).search(search);
    let (settings, device) = (Settings { injected_fault: fault, ..builder.build().unwrap() }, device.clone());
    let open = move |_, options: &_| Ok(Box::new(GpuSearch::new(device.clone(), options)?) as _);
    let mut encoder = Encoder::with_devices(settings, Box::new(open)).unwrap();
    frames.for_each(|frame| encoder.send(frame.unwrap()).unwrap());
    encoder.finish();
    let packets = std::iter::from_fn(|| encoder.receive().unwrap()).collect();
    (packets, encoder.notices())
}

/// The same for a still ramp, whose noise needs levels in every plane.
fn encode_on_wgpu(
    device: &Gpu,
    [width, height, depth]: [u32; 3],
    coder: Coder,
    fault: Option<CoderFault>,
) -> (Vec<Packet>, Vec<String>) {
    let builder = Settings::builder(width, height).bit_depth(depth).coder(coder).rate_control(RateControl::Crf(12.0));
    let mut random = fastrand::Rng::with_seed(1);
    let frames = (0..FRAMES).map(|_| {
        let samples = (0..width * height * 3 / 2).map(|index| (index % 64) as u8 * 2 + random.u8(..40));
        match depth {
            8 => Frame::from_i420(width, height, samples.collect()),
            _ => Frame::from_i420_10(width, height, samples.map(|sample| 4 * u16::from(sample)).collect()),
        }
    });
    encode_frames(device, builder, fault, frames)
}

fn assert_the_cpu_takes_over_with_a_notice(depth: u32) {
    // The encodes share a device, since Mesa is slow to compile the coder.
    let device = open_wgpu();
    let encode = |coder, fault| encode_on_wgpu(&device, [64, 48, depth], coder, fault);
    let (sound, notices) = encode(Coder::Gpu, None);
    assert!(notices.is_empty() && sound.iter().all(|packet| packet.coder() == Coder::Gpu), "{notices:?}");
    let (expected, _) = encode(Coder::Cpu, None);
    for (fault, cause) in [
        (CoderFault::WrongSamples, "a decoder would reconstruct otherwise"),
        (CoderFault::WrongLevels, "decisions that are not legal"),
        (CoderFault::Lost, "the GPU was lost: it was unplugged"),
        (CoderFault::OutOfMemory, "out of memory: another program took it"),
    ] {
        let (packets, notices) = encode(Coder::Gpu, Some(fault));
        assert!(matches!(&notices[..], [notice] if notice.contains(cause)), "{fault:?}: {notices:?}");
        assert!(packets.iter().all(|packet| packet.coder() == Coder::Cpu), "{fault:?}");
        assert!(packets.iter().map(Packet::data).eq(expected.iter().map(Packet::data)), "{fault:?}");
    }
}

#[test]
fn after_a_fault_of_the_wgpu_coder_the_stream_is_the_cpu_coders() {
    assert_the_cpu_takes_over_with_a_notice(8);
}

#[test]
fn after_a_fault_of_the_wgpu_coder_at_ten_bits_the_stream_is_the_cpu_coders() {
    assert_the_cpu_takes_over_with_a_notice(10);
}

#[test]
fn at_slow_the_wgpu_coder_gains_from_halves_and_from_transform_splits() {
    let device = open_wgpu();
    let inter_bytes = |luma: fn([usize; 3]) -> u8, fault| {
        let builder =
            Settings::builder(64, 64).preset(Preset::Slow).coder(Coder::Gpu).rate_control(RateControl::Qp(22));
        let frames = (0..5).map(|time| {
            let samples = (0..64 * 64).map(|index| luma([index % 64, index / 64, time]));
            Frame::from_i420(64, 64, samples.chain([128; 64 * 32]).collect())
        });
        let (packets, notices) = encode_frames(&device, builder, fault, frames);
        assert!(notices.is_empty(), "{notices:?}");
        packets[1..].iter().map(|packet| packet.data().len()).sum::<usize>()
    };
    fn noise(place: [usize; 3]) -> u8 {
        fastrand::Rng::with_seed(place.iter().fold(0, |seed, &part| 256 * seed + part as u64)).u8(..128)
    }
    // The halves of each 32x32 square slide along each other, or a speck in each 16x16 square flickers.
    let sliding_rows: fn(_) -> _ = |[x, y, time]: [usize; 3]| noise([(x + y / 16 % 2 * time).min(63), y, 0]);
    let sliding_columns: fn(_) -> _ = |[x, y, time]: [usize; 3]| noise([x, (y + x / 16 % 2 * time).min(63), 0]);
    let flickering: fn(_) -> _ =
        |[x, y, time]: [usize; 3]| noise([x, y, 0]) + u8::from(x & y & 12 == 12) * noise([x, y, time]);
    for (luma, lack) in [
        (sliding_rows, CoderFault::NoHalves),
        (sliding_columns, CoderFault::NoHalves),
        (flickering, CoderFault::NoTransformSplits),
    ] {
        let [with, without] = [None, Some(lack)].map(|fault| inter_bytes(luma, fault));
        assert!(with < without, "{lack:?}: {with} bytes against {without}");
    }
}

#[test]
fn wgpu_gives_the_same_stream_where_workgroups_cannot_see_each_other() {
    let [coherent, stepped] = [open_wgpu(), open_wgpu().without_coherence()].map(|device| {
        let (packets, notices) = encode_on_wgpu(&device, [136, 72, 8], Coder::Gpu, None);
        assert!(notices.is_empty() && packets.iter().all(|packet| packet.coder() == Coder::Gpu), "{notices:?}");
        packets
    });
    assert!(coherent.iter().map(Packet::data).eq(stepped.iter().map(Packet::data)));
}

#[test]
fn on_a_small_wgpu_device_the_coder_makes_do_with_what_the_search_does_not_need() {
    let device = open_wgpu();
    let encode = |coder| encode_on_wgpu(&device, [64, 48, 8], coder, None);
    let [by_gpu, by_cpu] = [Coder::Gpu, Coder::Cpu].map(|coder| encode(coder).0);
    // The coder would like 15 MiB, and leaves 96.
    for (mebibytes, expected, causes) in [(98, &by_gpu, 0), (12, &by_cpu, 1)] {
        device.leave_free(mebibytes << 20);
        let (packets, notices) = encode(Coder::Gpu);
        assert!(
            notices.len() == causes && notices.iter().all(|notice| notice.contains("out of memory")),
            "{notices:?}"
        );
        assert!(packets.iter().map(Packet::data).eq(expected.iter().map(Packet::data)), "{mebibytes} MiB");
    }
}

#[test]
fn the_gpu_coder_looks_for_every_backend_however_short_the_clip() {
    let settings = Settings::builder(64, 48).frame_count(1).coder(Coder::Gpu).build().unwrap();
    let open = |backend, _: &_| Err(gpu::Error::Unavailable(format!("there is no {backend} device")));
    let encode = || {
        let mut encoder = Encoder::with_devices(settings, Box::new(open))?;
        encoder.send(frame(0)?)?;
        encoder.finish();
        encoder.receive().map(drop)
    };
    let error = encode().unwrap_err().to_string();
    assert!(error.contains("there is no cuda device") && error.contains("there is no wgpu device"), "{error}");
}
