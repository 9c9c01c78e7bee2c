//! How the samples of one input frame lie in its bytes.

use std::fmt;

use anyhow::{Result, ensure};

use crate::video::Size;

/// The planes of a frame and their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Planar 4:2:0.
    I420,
    /// 4:2:0 with Cb and Cr in one plane.
    Nv12,
    /// The same at ten bits, at the top of sixteen.
    P010,
    /// Luma alone.
    I400,
    /// Planar 4:1:1.
    I411,
    /// Planar 4:2:2.
    I422,
    /// Planar 4:4:4.
    I444,
    /// 4:4:4 and then an alpha plane.
    I444Alpha,
}

impl Layout {
    /// The layouts that raw frames may have, each with its name and then x265's and ffmpeg's.
    pub const NAMES: &[(Self, &[&str])] = &[
        (Self::I420, &["i420", "1", "yuv420p"]),
        (Self::Nv12, &["nv12"]),
        (Self::P010, &["p010", "p010le"]),
        (Self::I400, &["i400", "0", "gray"]),
        (Self::I411, &["i411", "yuv411p"]),
        (Self::I422, &["i422", "2", "yuv422p"]),
        (Self::I444, &["i444", "3", "yuv444p"]),
    ];

    /// Luma columns and rows for each chroma sample.
    pub fn subsampling(self) -> (usize, usize) {
        match self {
            Self::I420 | Self::Nv12 | Self::P010 | Self::I400 => (2, 2),
            Self::I411 => (4, 1),
            Self::I422 => (2, 1),
            Self::I444 | Self::I444Alpha => (1, 1),
        }
    }

    /// Whether Cb and Cr alternate in one plane.
    pub fn is_interleaved(self) -> bool {
        matches!(self, Self::Nv12 | Self::P010)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::I420 => "4:2:0",
            Self::Nv12 => "NV12",
            Self::P010 => "P010",
            Self::I400 => "grey",
            Self::I411 => "4:1:1",
            Self::I422 => "4:2:2",
            Self::I444 => "4:4:4",
            Self::I444Alpha => "4:4:4 with alpha",
        })
    }
}

/// The frames of an input, as they are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub size: Size,
    pub layout: Layout,
    /// Above 8, a sample is two bytes, the low one first. P010 keeps its bits at the top of them.
    pub depth: u32,
}

impl Format {
    /// Fails unless a frame had all its bytes.
    pub fn check_whole(self, bytes: u64) -> Result<()> {
        let expected = self.frame_bytes();
        ensure!(bytes == expected, "it is truncated: the input ends after {bytes} of the frame's {expected} bytes");
        Ok(())
    }

    /// Columns and rows of each chroma component.
    pub fn chroma_size(&self) -> (usize, usize) {
        let (across, down) = self.layout.subsampling();
        ((self.size.width as usize).div_ceil(across), (self.size.height as usize).div_ceil(down))
    }

    /// Samples in a frame.
    pub fn frame_samples(&self) -> usize {
        let (width, height) = self.chroma_size();
        let other_planes = match self.layout {
            Layout::I400 => 0,
            Layout::I444Alpha => 3,
            _ => 2,
        };
        self.size.area() + other_planes * width * height
    }

    /// Bytes in a sample.
    pub fn sample_bytes(&self) -> usize {
        self.depth.div_ceil(8) as usize
    }

    /// Bytes in a frame.
    pub fn frame_bytes(&self) -> u64 {
        (self.frame_samples() * self.sample_bytes()) as u64
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}-bit {}", self.size, self.depth, self.layout)
    }
}
