//! Bounds what the sample clip costs, so that a change which loses compression cannot pass unseen.

use hevc_me::{
    Backend, Coder, Frame, Packet, PictureType, Preset, SearchMethod, SearchSettings, Settings, Split, Tune,
};

use crate::harness::{encode_frames, psnr_of, search, stream};

const SIZE: (u32, u32) = (416, 240);
/// On this clip a tenth of a decibel is worth about this share of the bytes.
const BYTES_FOR_A_TENTH: f64 = 0.021;

fn sample() -> Vec<Frame> {
    let samples = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/city_416x240_25.yuv")).unwrap();
    let pictures = samples.chunks((SIZE.0 * SIZE.1 * 3 / 2) as usize);
    pictures.map(|picture| Frame::from_i420(SIZE.0, SIZE.1, picture.to_vec()).unwrap()).collect()
}

/// Most of the bytes of so few frames are the intra picture's, for which the GPU has fewer tools.
#[test]
fn the_wgpu_coder_compresses_b_pictures_no_worse_than_the_cpu_and_the_others_nearly_as_well() {
    let frames = &sample()[..9];
    let encode = |coder, split| {
        let search = search(Backend::Wgpu, SearchMethod::Hybrid).with_split(split);
        let builder = Settings::builder(SIZE.0, SIZE.1).threads(2).keep_reconstruction(true);
        encode_frames(frames, builder.search(search).coder(coder))
    };
    let cpu = encode(Coder::Cpu, Split::Pinned(1.0));
    let coder_of = |packet: &Packet| if packet.picture_type() == PictureType::B { Coder::Gpu } else { Coder::Cpu };
    let log = cpu.iter().map(|packet| (packet.split(), coder_of(packet))).collect();
    for (coder, split, most) in [(Coder::Auto, Split::Replay(log), 0.0), (Coder::Gpu, Split::Pinned(1.0), 0.04)] {
        let gpu = encode(coder, split);
        let gain = psnr_of(frames, &gpu) - psnr_of(frames, &cpu);
        let loss = stream(&gpu).len() as f64 / stream(&cpu).len() as f64 - 1.0 - BYTES_FOR_A_TENTH * 10.0 * gain;
        assert!(gpu.iter().any(|packet| packet.coder() == Coder::Gpu));
        assert!(loss < most, "{coder} loses {:.2}%", 100.0 * loss);
    }
}

#[test]
fn the_sample_takes_no_more_bytes_for_its_psnr_than_it_did() {
    let frames = sample();
    for (preset, known_bytes, known_psnr) in
        [(Preset::Ultrafast, 28_338.0, 31.937), (Preset::Medium, 27_402.0, 32.151), (Preset::Slow, 27_236.0, 32.217)]
    {
        let builder = Settings::builder(SIZE.0, SIZE.1).preset(preset).threads(2).keep_reconstruction(true);
        let packets = encode_frames(&frames, builder.search(SearchSettings::default().with_backend(Backend::Cpu)));
        let (bytes, psnr) = (stream(&packets).len() as f64, psnr_of(&frames, &packets));
        let loss = bytes / known_bytes - 1.0 - BYTES_FOR_A_TENTH * 10.0 * (psnr - known_psnr);
        let figures = format!("{preset:?} takes {bytes} bytes for {psnr:.3} dB");
        assert!(loss < 0.015, "{figures}, a loss of {:.1}%", 100.0 * loss);
        // A gain that is not recorded would hide a later loss.
        assert!(loss > -0.02 && (psnr - known_psnr).abs() < 0.2, "{figures}: record that here, if it is meant");
    }
}

#[test]
fn a_crf_gives_about_one_psnr_at_any_key_interval() {
    let frames = &sample()[..11];
    let [visual, tuned] = [Tune::Visual, Tune::Psnr].map(|tune| {
        [1, 2, 10, 250].map(|keyint| {
            let builder = Settings::builder(SIZE.0, SIZE.1).tune(tune).keyint(Some(keyint)).keep_reconstruction(true);
            let search = SearchSettings::default().with_backend(Backend::Cpu);
            psnr_of(frames, &encode_frames(frames, builder.search(search)))
        })
    });
    for psnrs in [visual, tuned] {
        assert!(psnrs.iter().all(|psnr| (psnr - psnrs[3]).abs() < 1.5), "{psnrs:?}");
    }
    // x265 3.5 at medium and CRF 28, tuned for PSNR. At an interval of 1 it drops by 5 dB on a clip this detailed.
    let x265 = [33.44, 34.23, 33.93];
    assert!(tuned[1..].iter().zip(x265).all(|(ours, x265)| (ours - x265).abs() < 1.5), "{tuned:?}");
}
