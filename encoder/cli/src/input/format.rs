//! How the samples of one input frame lie in its bytes.

use std::fmt;

use crate::flags::values::Size;

/// The planes of a frame and their order. The aliases are x265's and ffmpeg's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Layout {
    #[value(aliases = ["1", "yuv420p"])]
    I420,
    Nv12,
    #[value(alias = "p010le")]
    P010,
    #[value(aliases = ["0", "gray"])]
    I400,
    #[value(alias = "yuv411p")]
    I411,
    #[value(aliases = ["2", "yuv422p"])]
    I422,
    #[value(aliases = ["3", "yuv444p"])]
    I444,
    /// 4:4:4 and then an alpha plane.
    #[value(skip)]
    I444Alpha,
}

impl Layout {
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
