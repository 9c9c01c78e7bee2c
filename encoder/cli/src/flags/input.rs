//! The flags that describe the input and pick its frames.

use hevc_me_media::{InputOptions, Layout, OddSize, Ratio, Size, parse_frame_rate};

use super::values::named;
use crate::log::Stderr;

/// How to read the input.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Input", about = None, long_about = None)]
pub struct InputFlags {
    /// Picture size of raw input [default: from its name, else from its content]
    #[arg(long, value_name = "WxH")]
    input_res: Option<Size>,

    /// Frame rate, such as 25, 29.97 or 30000/1001 [default: the input's, else 25]
    #[arg(long, value_name = "RATE", value_parser = parse_frame_rate)]
    fps: Option<Ratio>,

    /// Bits in a sample of raw input, 8 to 16 [default: from its content or name, else 8]
    #[arg(long, value_name = "BITS", value_parser = clap::value_parser!(u32).range(8..=16))]
    input_depth: Option<u32>,

    /// Sample layout of raw input [default: from its name, else i420]
    #[arg(long, value_name = "LAYOUT", ignore_case = true, value_parser = named(Layout::NAMES))]
    input_csp: Option<Layout>,

    /// Insist that the input is Y4M, which is otherwise known by its first bytes
    #[arg(long)]
    y4m: bool,

    /// Frames to skip at the start
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seek: u64,

    /// The most frames to read; 0 reads all
    #[arg(short, long, value_name = "N", default_value_t = 0)]
    frames: u64,

    /// Repeat or drop the last column or row of an odd size, which 4:2:0 cannot hold [default: refuse]
    #[arg(long, value_name = "HOW", value_parser = named(&[(OddSize::Pad, &["pad"]), (OddSize::Crop, &["crop"])]))]
    odd_size: Option<OddSize>,
}

impl InputFlags {
    /// For reading the pictures alone.
    pub fn options(&self) -> InputOptions {
        let Self { input_res, fps, input_depth, input_csp, y4m, seek, frames, odd_size } = *self;
        let others = InputOptions { video_only: true, front_end: &Stderr, ..InputOptions::default() };
        InputOptions { input_res, fps, input_depth, input_csp, y4m, seek, frames, odd_size, ..others }
    }
}
