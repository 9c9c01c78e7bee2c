//! Encodes frames from memory: a bright square that crosses a gradient.
//!
//! `cargo run --release --example encode -- square.hevc`

use std::error::Error;
use std::fs::File;
use std::io::Write;

use hevc_me::{Encoder, Frame, Preset, RateControl, Settings};

const WIDTH: u32 = 320;
const HEIGHT: u32 = 180;
const FRAMES: u32 = 60;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: encode OUTPUT.hevc")?;
    let settings = Settings::builder(WIDTH, HEIGHT)
        .frame_rate(30, 1)
        .frame_count(FRAMES.into())
        .preset(Preset::Fast)
        .rate_control(RateControl::Crf(24.0))
        .build()?;
    let mut encoder = Encoder::new(settings)?;
    let mut file = File::create(path)?;
    for number in 0..FRAMES {
        encoder.send(draw(number)?)?;
        write_packets(&mut encoder, &mut file)?;
    }
    encoder.finish();
    write_packets(&mut encoder, &mut file)
}

/// Writes the packets that are ready, which after `finish` is all of them.
fn write_packets(encoder: &mut Encoder, file: &mut File) -> Result<(), Box<dyn Error>> {
    while let Some(packet) = encoder.receive()? {
        println!("frame {}: {:?}, {} bytes", packet.pts(), packet.picture_type(), packet.data().len());
        file.write_all(packet.data())?;
    }
    Ok(())
}

fn draw(number: u32) -> hevc_me::Result<Frame> {
    let luma = |x: u32, y: u32| {
        let in_square = (4 * number..4 * number + 48).contains(&x) && (66..114).contains(&y);
        if in_square { 235 } else { (16 + (x + y) / 4) as u8 }
    };
    let mut samples: Vec<u8> = (0..WIDTH * HEIGHT).map(|index| luma(index % WIDTH, index / WIDTH)).collect();
    // Both chroma planes follow, and are neutral.
    samples.resize(samples.len() * 3 / 2, 128);
    Frame::from_i420(WIDTH, HEIGHT, samples)
}
