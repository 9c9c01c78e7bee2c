//! Bounds what the sample clip costs, so that a change which loses compression cannot pass unseen.

use hevc_me::{Backend, Coder, Frame, Preset, SearchMethod, SearchSettings, Settings, Tune};

use crate::harness::{encode_frames, psnr_of, search, stream};

const SIZE: (u32, u32) = (416, 240);
/// On this clip a tenth of a decibel is worth about this share of the bytes.
const BYTES_FOR_A_TENTH: f64 = 0.021;

fn sample() -> Vec<Frame> {
    let samples = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/city_416x240_25.yuv")).unwrap();
    let pictures = samples.chunks((SIZE.0 * SIZE.1 * 3 / 2) as usize);
    pictures.map(|picture| Frame::from_i420(SIZE.0, SIZE.1, picture.to_vec()).unwrap()).collect()
}

#[test]
fn the_wgpu_coder_compresses_the_sample_no_worse_than_the_cpu() {
    let (frames, search) = (&sample()[..9], search(Backend::Wgpu, SearchMethod::Full));
    let builder = Settings::builder(SIZE.0, SIZE.1).threads(2).keep_reconstruction(true).search(search);
    let [gpu, cpu] = [Coder::Gpu, Coder::Cpu].map(|coder| encode_frames(frames, builder.clone().coder(coder)));
    let gain = psnr_of(frames, &gpu) - psnr_of(frames, &cpu);
    let loss = stream(&gpu).len() as f64 / stream(&cpu).len() as f64 - 1.0 - BYTES_FOR_A_TENTH * 10.0 * gain;
    assert!(gpu.iter().any(|packet| packet.coder() == Coder::Gpu) && loss < 0.0, "a loss of {:.2}%", 100.0 * loss);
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
