//! From arrays to the encoder's frames, on the host or on the array's CUDA device.

use anyhow::{Context, Result, bail, ensure};
use hevc_me::Frame;
use hevc_me_dsp::Sample;
use hevc_me_gpu::convert::{Converted, Element, Layout, Recipe, Target};
use hevc_me_jobs::lock;
use hevc_me_media::{OddSize, Size, Tags, Usage};

use crate::array::{Array, Place};
use crate::context::Shared;
use crate::gather::HostFrame;
use crate::process::aside;

const BT709: Option<u8> = Some(1);

/// What the first frame settles for all the rest.
#[derive(Clone, Copy)]
pub struct Format {
    /// Columns and rows of the arrays.
    pub given: [usize; 2],
    /// Those of the frames that are made of them.
    pub size: Size,
    pub is_grey: bool,
    pub depth: u32,
}

impl Format {
    pub fn of(layout: &Layout, odd_size: Option<OddSize>, depth: Option<u32>) -> Result<Self> {
        let [columns, rows] = layout.size;
        ensure!(
            odd_size.is_some() || (columns | rows) % 2 == 0,
            Usage(format!(
                "the frames are {columns}x{rows}, but 4:2:0 needs even sides: give odd_size='pad' or 'crop'"
            ))
        );
        let even = |side: usize| if odd_size == Some(OddSize::Crop) { side & !1 } else { side.next_multiple_of(2) };
        let [width, height] = layout.size.map(|side| even(side).try_into().unwrap_or(u32::MAX));
        let depth = depth.unwrap_or(if layout.element == Element::U16 { 10 } else { 8 });
        let size = Size::new(width, height).map_err(Usage)?;
        let format = Self { given: layout.size, size, is_grey: layout.channels == 1, depth };
        format.check(layout, 0).map(|()| format)
    }

    /// What the planes mean. Grey levels are kept as they are, and so use the full range.
    pub fn tags(&self) -> Tags {
        Tags { full_range: self.is_grey, primaries: BT709, transfer: BT709, matrix: BT709, ..Tags::default() }
    }

    fn check(&self, layout: &Layout, number: u64) -> Result<()> {
        let describe =
            |[columns, rows]: [usize; 2], is_grey| format!("{columns}x{rows} {}", if is_grey { "grey" } else { "RGB" });
        if (layout.size, layout.channels == 1) != (self.given, self.is_grey) {
            let (found, first) = (describe(layout.size, layout.channels == 1), describe(self.given, self.is_grey));
            bail!(Usage(format!("frame {number} is {found}, but the first was {first}")));
        }
        let holds_ten_bits = self.is_grey && self.depth == 10;
        ensure!(
            layout.element != Element::U16 || holds_ten_bits,
            Usage(format!(
                "frame {number} is uint16, which is only for grey frames at a depth of 10: give uint8 or floats"
            ))
        );
        Ok(())
    }
}

/// Makes the frames of one clip.
pub struct FrameMaker {
    resources: Shared,
    format: Format,
    /// What a device makes. The host leaves RGB to the encoder's workers, which follow the same recipe.
    target: Target,
}

impl FrameMaker {
    pub fn new(resources: Shared, format: Format, recipe: Recipe) -> Self {
        let size = [format.size.width, format.size.height].map(|side| side as usize);
        Self { resources, format, target: Target { size, depth: format.depth, recipe } }
    }

    /// Whether the luma of such frames has their own numbers.
    pub fn keeps_values(&self, element: Element) -> bool {
        self.format.is_grey
            && matches!((element, self.format.depth), (Element::Bool | Element::U16, _) | (Element::U8, 8))
    }

    /// Gives `take` each frame of an array, up to the first that is wrong. So many frames have come `before`.
    pub fn make(&self, array: &Array, before: u64, mut take: impl FnMut(Frame) -> Result<()>) -> Result<()> {
        self.format.check(array.layout(), before)?;
        let batch = if matches!(array.place(), Place::Host) { 1 } else { self.target.batch() };
        for first in (0..array.count()).step_by(batch) {
            let frames = match array.place() {
                Place::Host => vec![self.on_host(HostFrame::new(array, first))],
                Place::Cuda(ordinal) => self.on_device(ordinal, array, first..array.count().min(first + batch))?,
            };
            for (frame, number) in frames.into_iter().zip(before + first as u64..) {
                take(frame.map_err(|value| out_of_range(number, array.layout().element, value))??)?;
            }
        }
        Ok(())
    }

    fn on_host(&self, frame: HostFrame) -> Result<hevc_me::Result<Frame>, f32> {
        let Format { size: size @ Size { width, height }, is_grey, depth, .. } = self.format;
        let threads = self.resources.encoders.threads();
        fn grey<S: Sample>(frame: HostFrame, size: Size, threads: usize) -> Result<Vec<S>, f32> {
            let mut planes = vec![S::clip(1 << (S::DEPTH - 1)); size.area() * 3 / 2];
            frame.gather(&mut planes[..size.area()], size.width as usize, threads).map(|()| planes)
        }
        Ok(match (is_grey, depth) {
            (true, 8) => Frame::from_i420(width, height, grey(frame, size, threads)?),
            (true, _) => Frame::from_i420_10(width, height, grey(frame, size, threads)?),
            (false, _) => {
                let mut pixels = vec![0; 3 * size.area()];
                frame.gather(&mut pixels, width as usize, threads)?;
                Frame::from_rgb(width, height, pixels)
            }
        })
    }

    fn on_device(
        &self,
        ordinal: usize,
        array: &Array,
        frames: std::ops::Range<usize>,
    ) -> Result<Vec<Result<hevc_me::Result<Frame>, f32>>> {
        let (converter, _) = self.resources.converter(ordinal).context("the frames' CUDA device did not open")?;
        let (addresses, Size { width, height }): (Vec<_>, _) =
            (frames.map(|index| array.address(index)).collect(), self.format.size);
        let copy = |planes: Converted| {
            planes.map(|planes| match self.format.depth {
                8 => Frame::from_i420(width, height, planes.to_vec()),
                _ => Frame::from_i420_10(width, height, bytemuck::pod_collect_to_vec(planes)),
            })
        };
        Ok(aside(|| lock(&converter).convert(&addresses, array.layout(), &self.target, copy))?)
    }
}

fn out_of_range(number: u64, element: Element, value: f32) -> Usage {
    let rule = match element {
        Element::U16 => "ten bits hold at most 1023",
        _ => "floats must be from 0 to 1: scale or clip them, or give uint8",
    };
    Usage(format!("frame {number} has the value {value}, but {rule}"))
}
