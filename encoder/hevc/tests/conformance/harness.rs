//! Encodes a clip, and has the decoders check the result.

use std::process::Command;
use std::sync::OnceLock;

use hevc_me::{Backend, Encoder, Frame, Packet, SearchMethod, SearchSettings, Settings, SettingsBuilder};
use hevc_me_gpu::{self as gpu, Gpu, GpuSearch};

use crate::content::Clip;
use crate::rules::assert_keeps_the_rules;

/// A small window keeps the exhaustive search quick on the CPU and on software Vulkan.
pub fn search(backend: Backend, method: SearchMethod) -> SearchSettings {
    SearchSettings::default().with_backend(backend).with_method(method).with_range(8)
}

pub fn settings(clip: &Clip) -> SettingsBuilder {
    let builder = Settings::builder(clip.width, clip.height).bit_depth(clip.depth).threads(2);
    builder.search(search(Backend::Cpu, SearchMethod::Star)).keep_reconstruction(true).picture_hash(true)
}

pub fn encode(clip: &Clip, settings: SettingsBuilder) -> Vec<Packet> {
    encode_named(&clip.all_frames(), settings, &format!("{clip:?}"))
}

pub fn encode_frames(frames: &[Frame], settings: SettingsBuilder) -> Vec<Packet> {
    encode_named(frames, settings, "footage")
}

/// All encodes share one device for each backend, since Mesa takes seconds to compile the GPU's coder.
fn open_shared(backend: gpu::Backend, options: &gpu::Options) -> gpu::Result<Box<dyn gpu::Device>> {
    static DEVICES: [OnceLock<gpu::Result<Gpu>>; 2] = [const { OnceLock::new() }; 2];
    let device = DEVICES[backend as usize].get_or_init(|| Gpu::open(backend, options)).clone()?;
    Ok(Box::new(GpuSearch::new(device, options)?))
}

/// Every stream is held to the rules that decoders do not check.
fn encode_named(frames: &[Frame], settings: SettingsBuilder, name: &str) -> Vec<Packet> {
    let case = format!("{name} with {settings:?}");
    let mut encoder = Encoder::with_devices(settings.build().unwrap(), Box::new(open_shared)).unwrap();
    frames.iter().for_each(|frame| encoder.send(frame.clone()).unwrap());
    encoder.finish();
    let packets: Vec<_> = std::iter::from_fn(|| encoder.receive().unwrap()).collect();
    assert_eq!((packets.len(), encoder.notices()), (frames.len(), Vec::new()), "{case}");
    assert_keeps_the_rules(&packets, &case);
    packets
}

pub fn stream(packets: &[Packet]) -> Vec<u8> {
    packets.iter().flat_map(Packet::data).copied().collect()
}

pub fn in_display_order(packets: &[Packet]) -> Vec<&Packet> {
    let mut sorted: Vec<_> = packets.iter().collect();
    sorted.sort_by_key(|packet| packet.pts());
    sorted
}

fn bytes(frame: &Frame) -> Vec<u8> {
    let wide = || frame.as_i420_10().unwrap().iter().flat_map(|sample| sample.to_le_bytes()).collect();
    frame.as_i420().map_or_else(wide, <[u8]>::to_vec)
}

/// The PSNR of the reconstruction of an 8-bit clip, over all planes.
pub fn psnr(clip: &Clip, packets: &[Packet]) -> f64 {
    psnr_of(&clip.all_frames(), packets)
}

pub fn psnr_of(frames: &[Frame], packets: &[Packet]) -> f64 {
    let (mut error, mut count) = (0.0, 0.0);
    for packet in packets {
        for (a, b) in bytes(&frames[packet.pts() as usize]).into_iter().zip(bytes(packet.reconstruction().unwrap())) {
            error += f64::from(a.abs_diff(b)).powi(2);
            count += 1.0;
        }
    }
    10.0 * (255.0 * 255.0 * count / error).log10()
}

/// Both decoders must turn `stream` into the reconstructions of `shown`, without a complaint.
pub fn assert_stream_decodes(stream: &[u8], shown: &[Packet], case: &str) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.hevc"), stream).unwrap();
    let expected: Vec<u8> =
        in_display_order(shown).iter().flat_map(|packet| bytes(packet.reconstruction().unwrap())).collect();
    let decoders = [
        (
            "ffmpeg",
            "-v error -nostdin -xerror -err_detect crccheck+explode -f hevc -i in.hevc -vsync passthrough -f rawvideo out.yuv",
        ),
        ("libde265-dec265", "-q -c -o out.yuv in.hevc"),
    ];
    for (decoder, arguments) in decoders {
        let output = Command::new(decoder).args(arguments.split(' ')).current_dir(&folder).output();
        let output = output.unwrap_or_else(|error| panic!("the tests need {decoder}: {error}"));
        let complaints = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !complaints.contains("WARNING"), "{decoder} on {case}: {complaints}");
        let decoded = std::fs::read(folder.path().join("out.yuv")).unwrap();
        let first_difference = decoded.iter().zip(&expected).position(|(a, b)| a != b);
        assert_eq!((decoded.len(), first_difference), (expected.len(), None), "{decoder} on {case}");
        std::fs::remove_file(folder.path().join("out.yuv")).unwrap();
    }
}

/// Encodes a clip and checks that it decodes exactly.
pub fn encode_checked(clip: &Clip, settings: SettingsBuilder) -> Vec<Packet> {
    let case = format!("{clip:?} with {settings:?}");
    let packets = encode(clip, settings);
    assert_stream_decodes(&stream(&packets), &packets, &case);
    packets
}
