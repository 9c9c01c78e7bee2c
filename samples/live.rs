//! A live program: two cameras on one GPU, each recorded at its own uneven times.
//!
//! `cargo run --release --example live -- FOLDER` writes `screen.mp4` from RGB and `camera.mkv` from NV12.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use hevc_me::{Context, Encoder, Frame, Preset, RateControl, Settings};
use hevc_me_media::StreamWriter;

const WIDTH: u32 = 320;
const HEIGHT: u32 = 180;
const FRAMES: u32 = 150;

fn main() -> Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).context("usage: live FOLDER")?);
    // Both encoders use these threads, and this GPU if there is one.
    let context = Context::new()?;
    std::thread::scope(|scope| {
        let screen = scope.spawn(|| record(&context, &folder.join("screen.mp4"), rgb_frame));
        let camera = record(&context, &folder.join("camera.mkv"), nv12_frame);
        screen.join().expect("the thread does not panic").and(camera)
    })
}

fn record(context: &Context, path: &Path, capture: fn(u32) -> hevc_me::Result<Frame>) -> Result<()> {
    let settings = Settings::builder(WIDTH, HEIGHT)
        .frame_rate(30, 1)
        .time_base(1, 1000)
        .preset(Preset::Veryfast)
        .rate_control(RateControl::Bitrate(400))
        .build()?;
    let (mut encoder, mut file) = (context.encoder(settings)?, StreamWriter::create(path)?);
    // Any clock will do: the file starts with the first frame.
    let mut milliseconds = 86_400_000;
    for number in 0..FRAMES {
        match number {
            // A viewer joins.
            40 => encoder.force_keyframe(),
            // The source stalls. The encoder holds frames back to look ahead, and none should wait for that long.
            70 => {
                encoder.flush()?;
                write_packets(&mut encoder, &mut file)?;
                milliseconds += 500;
            }
            // The network narrows.
            100 => encoder.set_bitrate(150)?,
            _ => {}
        }
        encoder.send(capture(number)?.with_pts(milliseconds))?;
        write_packets(&mut encoder, &mut file)?;
        milliseconds += [30, 37, 33][number as usize % 3];
    }
    encoder.finish();
    write_packets(&mut encoder, &mut file)?;
    file.finish()?;
    println!("{}: {:.3} s, {} bytes", path.display(), file.seconds(), file.length());
    Ok(())
}

/// Writes the packets that are ready, which after `flush` or `finish` is all of them.
fn write_packets(encoder: &mut Encoder, file: &mut StreamWriter) -> Result<()> {
    while let Some(packet) = encoder.receive()? {
        if packet.is_keyframe() {
            println!("a keyframe is decoded at {} ms and shown at {} ms", packet.dts(), packet.pts());
        }
        file.add(&packet)?;
    }
    Ok(())
}

/// Rings that spread.
fn ripple(number: u32, index: u32) -> u8 {
    let (x, y) = ((index % WIDTH) as f32 - 100.0, (index / WIDTH) as f32 - 70.0);
    (128.0 + 100.0 * (x.hypot(y) / 5.0 - number as f32 / 3.0).sin()) as u8
}

fn rgb_frame(number: u32) -> hevc_me::Result<Frame> {
    Frame::from_rgb(WIDTH, HEIGHT, (0..WIDTH * HEIGHT).flat_map(|index| [ripple(number, index), 90, 200]).collect())
}

fn nv12_frame(number: u32) -> hevc_me::Result<Frame> {
    let luma: Vec<u8> = (0..WIDTH * HEIGHT).map(|index| ripple(number, index)).collect();
    let chroma = [110, 150].repeat(luma.len() / 4);
    Frame::from_nv12(WIDTH, HEIGHT, [&luma, &chroma], [WIDTH as usize; 2])
}
