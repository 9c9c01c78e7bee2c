//! Numbered images as programs really save them.

use super::{CLIP, assert_names, ffmpeg, transcode};
use crate::common::Scratch;

/// Saves a plain image, through some more filters.
fn paint(scratch: &Scratch, name: &str, colour: &str, filters: &str) {
    ffmpeg(scratch, &format!("-f lavfi -i color={colour}:s=32x32,format=rgb24,{filters} -frames:v 1 {name}"));
}

/// Encodes the images, and compares each frame's colour as a player shows it.
#[track_caller]
fn assert_shows(scratch: &Scratch, pattern: &str, expected: &[[u8; 3]]) {
    transcode(scratch, &format!("{pattern} -o out.mp4 --qp 0"));
    ffmpeg(scratch, "-i out.mp4 -vf format=rgb24,crop=1:1:8:8 -f rawvideo out.rgb");
    let (found, expected) = (scratch.read("out.rgb"), expected.as_flattened());
    let is_near = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| a.abs_diff(*b) <= 4);
    assert!(is_near, "{pattern} gave {found:?}");
}

#[test]
fn grey_palette_and_rgb_images_keep_their_colours_in_any_order() {
    const PALETTE: &str = "trim=end_frame=1,split[a][b];[a]palettegen[p];[b][p]paletteuse";
    let scratch = Scratch::new();
    let images = [("0x1e1e1e", "format=gray", [30; 3]), ("lime", PALETTE, [0, 255, 0]), ("red", "null", [255, 0, 0])];
    for first in 0..2 {
        let order = [0, 1, 2].map(|place| images[(first + place) % 3]);
        for (number, (colour, filters, _)) in order.iter().enumerate() {
            paint(&scratch, &format!("p{number}.png"), colour, filters);
        }
        assert_shows(&scratch, "p%d.png", &order.map(|(.., colour)| colour));
    }
}

#[test]
fn grey_has_the_full_range_and_linear_light_gets_a_curve() {
    let scratch = Scratch::new();
    paint(&scratch, "g1.tif", "0x1e1e1e", "format=gray");
    paint(&scratch, "d1.png", "0x1e1e1e", "format=gray16be");
    ffmpeg(&scratch, "-i g1.tif -c:v ffv1 g.avi");
    ["g%d.tif", "g1.tif", "g.avi", "d%d.png"].iter().for_each(|input| assert_shows(&scratch, input, &[[30; 3]]));
    paint(&scratch, "e1.exr", "0x373737", "format=gbrpf32le");
    assert_shows(&scratch, "e%d.exr", &[[128; 3]]);
}

#[test]
fn grey_images_come_back_exactly_from_lossless_coding() {
    let scratch = Scratch::new();
    ffmpeg(&scratch, &format!("{CLIP} -frames:v 2 -vf format=gray,geq=X*4+Y m%d.png"));
    transcode(&scratch, "m%d.png -o out.mkv --lossless");
    ffmpeg(&scratch, "-i m%d.png -i out.mkv -map 0 -f rawvideo in.raw -map 1 -vf extractplanes=y -f rawvideo out.raw");
    assert!(scratch.read("in.raw").len() == 2 * 64 * 48 && scratch.read("in.raw") == scratch.read("out.raw"));
}

#[test]
fn a_damaged_image_is_named_and_shifts_no_other() {
    let scratch = Scratch::new();
    ffmpeg(&scratch, &format!("{CLIP} -frames:v 6 d%d.png"));
    scratch.write("d3.png", &scratch.read("d3.png")[..200]);
    scratch.encode("d%d.png -o out.mp4 --frames 4").exits(1, "d3.png does not decode");
    assert_eq!(scratch.decode("out.mp4").len(), 2 * 64 * 48 * 3 / 2);
    scratch.encode("d%d.png -o out.mp4 --seek 3").exits(0, "encoded 3 frames");
}

#[test]
fn a_change_to_a_size_of_the_same_girth_or_area_is_named() {
    let scratch = Scratch::new();
    for (format, size) in [("png", "96:80"), ("png", "64:128"), ("jpg", "96:80"), ("jpg", "64:128")] {
        paint(&scratch, &format!("s1.{format}"), "red", "scale=128:64");
        paint(&scratch, &format!("s2.{format}"), "red", &format!("scale={size}"));
        assert_names(&transcode(&scratch, &format!("s%d.{format} -o out.mp4")), &["rescaled to 128x64"]);
    }
}

#[test]
fn transparency_is_named_in_whichever_image_it_first_comes() {
    let scratch = Scratch::new();
    for first in ["rgb24", "gray", "rgb48be"] {
        paint(&scratch, "a1.png", "red", &format!("format={first}"));
        paint(&scratch, "a2.png", "red", "format=rgba");
        assert_names(&transcode(&scratch, "a%d.png -o out.mp4"), &[]);
        paint(&scratch, "a2.png", "red", "format=rgba,colorchannelmixer=aa=0.5");
        assert_names(&transcode(&scratch, "a%d.png -o out.mp4"), &["alpha"]);
    }
}
