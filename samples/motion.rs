//! Prints how the camera moves in a raw 8-bit 4:2:0 video: the median motion of the blocks in each frame.
//!
//! `cargo run --release --example motion -- INPUT.yuv WIDTH HEIGHT`

use std::error::Error;

use hevc_me::{Frame, MotionEstimator, VectorField};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, width, height] = arguments.as_slice() else { return Err("usage: motion INPUT.yuv WIDTH HEIGHT".into()) };
    let (width, height) = (width.parse()?, height.parse()?);

    let mut estimator = MotionEstimator::builder(width, height).forward(true).quarter_pel(true).build()?;
    eprintln!("{}", estimator.search_choice());
    for samples in std::fs::read(path)?.chunks(width as usize * height as usize * 3 / 2) {
        estimator.send(&Frame::from_i420(width, height, samples.to_vec())?)?;
        while let Some(field) = estimator.receive()? {
            print_median(&field);
        }
    }
    estimator.finish();
    while let Some(field) = estimator.receive()? {
        print_median(&field);
    }
    Ok(())
}

fn print_median(field: &VectorField) {
    let (across, down) = field.blocks().iter().map(|block| block.vector()).unzip();
    println!("frame {}: {:+.2} right, {:+.2} down", field.frame(), median(across), median(down));
}

fn median(mut values: Vec<f32>) -> f32 {
    values.sort_by(f32::total_cmp);
    values[values.len() / 2]
}
