//! Vectors as pictures: arrows over the frame, or a colour for each direction.

use std::f32::consts::TAU;
use std::io::Cursor;

use anyhow::Result;
use hevc_me::{Frame, VectorField};
use image::{ImageFormat, Rgb, RgbImage};

/// The frame is dimmed to this under the arrows.
const BACKGROUND_GAIN: f32 = 0.6;
/// In blocks. A wild vector would hide its neighbours.
const LONGEST_ARROW: f32 = 2.0;
/// In pixels. A shorter arrow is left a dot.
const SHORTEST_ARROW: f32 = 2.5;
/// The angle between an arrow's shaft and each barb, in radians.
const BARB_ANGLE: f32 = 0.5;

/// How vectors are shown.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Style {
    /// An arrow from each block's centre, over the frame
    Arrows,
    /// Hue for direction and saturation for speed
    Wheel,
}

type Point = (f32, f32);

/// A PNG of `frame`'s size. `full_scale` is the motion that fills a block or saturates a colour.
pub fn png(field: &VectorField, frame: &Frame, style: Style, full_scale: Option<u16>) -> Result<Vec<u8>> {
    let full_scale = full_scale.map_or_else(|| brisk_speed(field), f32::from);
    let image = match style {
        Style::Arrows => arrows(field, frame, full_scale),
        Style::Wheel => RgbImage::from_fn(frame.width(), frame.height(), |x, y| {
            let index = y / field.block_size() * field.columns() + x / field.block_size();
            wheel_colour(field.blocks()[index as usize].vector(), full_scale)
        }),
    };
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, ImageFormat::Png)?;
    Ok(bytes.into_inner())
}

fn length((x, y): Point) -> f32 {
    x.hypot(y)
}

/// The speed that nine blocks in ten do not exceed, or one sample a frame.
fn brisk_speed(field: &VectorField) -> f32 {
    let mut speeds: Vec<_> = field.blocks().iter().map(|block| length(block.vector())).collect();
    let rank = speeds.len() * 9 / 10;
    speeds.select_nth_unstable_by(rank, f32::total_cmp).1.max(1.0)
}

/// White for stillness; red to the right, then yellow-green downwards, cyan to the left and violet upwards.
fn wheel_colour(vector: Point, full_scale: f32) -> Rgb<u8> {
    let (sixths, saturation) = (vector.1.atan2(vector.0) / TAU * 6.0, (length(vector) / full_scale).min(1.0));
    Rgb([5.0, 3.0, 1.0].map(|offset: f32| {
        let sector = (sixths + offset).rem_euclid(6.0);
        (255.0 * (1.0 - saturation * sector.min(4.0 - sector).clamp(0.0, 1.0))).round() as u8
    }))
}

fn arrows(field: &VectorField, frame: &Frame, full_scale: f32) -> RgbImage {
    let mut image = RgbImage::from_fn(frame.width(), frame.height(), |x, y| {
        let index = (y * frame.width() + x) as usize;
        let eight = frame.as_i420().map(|samples| f32::from(samples[index]));
        let luma = eight.or(frame.as_i420_10().map(|samples| f32::from(samples[index]) / 4.0));
        Rgb([(luma.unwrap_or_default() * BACKGROUND_GAIN) as u8; 3])
    });
    let side = field.block_size() as f32;
    for block in field.blocks() {
        let ((x, y), vector) = (block.position(), block.vector());
        let (angle, size) = (vector.1.atan2(vector.0), side * (length(vector) / full_scale).min(LONGEST_ARROW));
        let towards = |from: Point, angle: f32, size: f32| (from.0 + size * angle.cos(), from.1 + size * angle.sin());
        let tail = (x as f32 + side / 2.0, y as f32 + side / 2.0);
        let (tip, colour) = (towards(tail, angle, size), wheel_colour(vector, 1.25 * length(vector).max(0.1)));
        line(&mut image, tail, tip, colour);
        for barb in [-BARB_ANGLE, BARB_ANGLE].into_iter().filter(|_| size >= SHORTEST_ARROW) {
            line(&mut image, tip, towards(tip, angle + barb, -(size / 2.0).min(side / 4.0 + 1.0)), colour);
        }
    }
    image
}

/// An anti-aliased line: each pixel is covered by how near it is.
fn line(image: &mut RgbImage, from: Point, to: Point, colour: Rgb<u8>) {
    let span = |a: f32, b: f32, limit: u32| (a.min(b) - 1.0) as u32..((a.max(b) + 2.0) as u32).min(limit);
    let (dx, dy) = (to.0 - from.0, to.1 - from.1);
    for y in span(from.1, to.1, image.height()) {
        for x in span(from.0, to.0, image.width()) {
            let (px, py) = (x as f32 - from.0, y as f32 - from.1);
            let along = ((px * dx + py * dy) / (dx * dx + dy * dy).max(f32::EPSILON)).clamp(0.0, 1.0);
            let cover = (1.2 - length((px - along * dx, py - along * dy))).clamp(0.0, 1.0);
            for (old, new) in image[(x, y)].0.iter_mut().zip(colour.0) {
                *old = (f32::from(*old) * (1.0 - cover) + f32::from(new) * cover).round() as u8;
            }
        }
    }
}
