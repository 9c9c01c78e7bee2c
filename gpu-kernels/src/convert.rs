//! Converts the frames of another library's CUDA tensor to 4:2:0 where they lie, so that only the planes cross the bus.

use bytemuck::{Pod, Zeroable};

use crate::runtime::{Buffer, DeviceChoice, Kernel, Lane};
use crate::{Backend, Error, Gpu, Result};

/// The most frames that are converted at once, and the bytes of planes at which fewer are.
const MOST_FRAMES: usize = 8;
const BATCH_BYTES: usize = 32 << 20;

/// The type of a tensor's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// A byte that is false or true: black or white.
    Bool,
    /// From 0 to 255.
    U8,
    /// Ten-bit grey samples.
    U16,
    /// From 0 to 1, as are all the rest.
    F16,
    /// The upper half of an `f32`.
    Bf16,
    /// Single precision.
    F32,
    /// Rounded to single precision first.
    F64,
}

impl Element {
    /// Its size.
    pub fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::U8 => 1,
            Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }
}

/// How the numbers of one frame lie, from the address of its first.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// Their type.
    pub element: Element,
    /// Columns and rows.
    pub size: [usize; 2],
    /// 1 for grey, or 3 for RGB.
    pub channels: usize,
    /// In bytes: of rows, columns and channels.
    pub strides: [isize; 3],
}

/// The planes to make.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// Even columns and rows. The source is cut to these, or its edge is repeated.
    pub size: [usize; 2],
    /// 8 or 10.
    pub depth: u32,
    /// Grey needs none, and becomes luma as it is.
    pub recipe: Recipe,
}

/// One of Y, Cb and Cr: a weighted sum of red, green and blue, plus the offset, shifted right.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Component {
    pub weights: [i32; 3],
    pub offset: i32,
    pub shift: u32,
}

/// How RGB becomes 4:2:0.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Recipe {
    /// Y, Cb and Cr.
    pub components: [Component; 3],
    /// The taps of a chroma sample, from the column before its pair.
    pub across: [i32; 3],
    /// And from the row above.
    pub down: [i32; 4],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Table {
    recipe: Recipe,
    faults: [f32; MOST_FRAMES],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Frame {
    address: u64,
    strides: [i64; 3],
    source_size: [u16; 2],
    size: [u16; 2],
    start: u32,
    index: u8,
    element: u8,
    channels: u8,
    depth: u8,
}

/// A frame's packed planes, or some value in it that is out of range.
pub type Converted<'a> = Result<&'a [u8], f32>;

/// Converts the tensors of one CUDA device.
pub struct Converter {
    lane: Lane,
    kernel: Kernel,
    threads: usize,
    table: Buffer,
    planes: Buffer,
    gpu: Gpu,
}

impl Target {
    fn bytes(&self) -> usize {
        self.size[0] * self.size[1] * 3 / 2 * self.depth.div_ceil(8) as usize
    }

    /// How many frames one call of [`Converter::convert`] takes.
    pub fn batch(&self) -> usize {
        (BATCH_BYTES / self.bytes()).clamp(1, MOST_FRAMES)
    }
}

impl Converter {
    /// Opens the device with this ordinal.
    pub fn open(index: usize) -> Result<Self> {
        let gpu = Gpu::open(Backend::Cuda, DeviceChoice { index, allow_software: false })?;
        let source = hevc_me_shaders::CONVERT.kernel("convert");
        let (table, planes) = (gpu.buffer("the recipe", size_of::<Table>())?, gpu.buffer("converted frames", 0)?);
        let (lane, kernel) = (gpu.lane(true)?, gpu.kernel(&source)?);
        Ok(Self { lane, kernel, threads: source.threads as usize, table, planes, gpu })
    }

    /// The `CUstream` that a tensor's producer must make wait for it.
    pub fn stream(&self) -> usize {
        self.lane.cuda_stream().expect("it was opened through CUDA")
    }

    /// Converts the frames at up to [`Target::batch`] device addresses, and shows each result to `take`. The kernel
    /// reads all that `layout` describes, and an address outside the device's memory loses the device.
    pub fn convert<T>(
        &mut self,
        addresses: &[usize],
        layout: &Layout,
        target: &Target,
        take: impl Fn(Converted) -> T,
    ) -> Result<Vec<T>> {
        let narrow = |size: [usize; 2]| Some([size[0].try_into().ok()?, size[1].try_into().ok()?]);
        let sizes = narrow(layout.size).zip(narrow(target.size)).filter(|_| addresses.len() <= target.batch());
        let (source_size, size) = sizes.ok_or_else(|| Error::Invalid("the frames are too many or too large".into()))?;
        let pitch = target.bytes().next_multiple_of(4);
        if self.planes.bytes() < pitch * addresses.len() {
            self.planes = self.gpu.buffer("converted frames", pitch * target.batch())?;
        }
        let (mut recording, table) = (self.lane.record(), Table { recipe: target.recipe, faults: [0.0; _] });
        recording.write_values(&self.table, 0, &[table]);
        let groups = [(target.size[0] / 2).div_ceil(self.threads), target.size[1] / 2].map(|count| count as u32);
        for (index, &address) in addresses.iter().enumerate() {
            let frame = Frame {
                address: address as u64,
                strides: layout.strides.map(|stride| stride as i64),
                source_size,
                size,
                start: (index * pitch) as u32,
                index: index as u8,
                element: layout.element as u8,
                channels: layout.channels as u8,
                depth: target.depth as u8,
            };
            recording.dispatch(&self.kernel, groups, &frame, &[&self.table, &self.planes]);
        }
        let faults = recording.read(&self.table, size_of::<Recipe>()..size_of::<Table>());
        let planes = recording.read(&self.planes, 0..pitch * addresses.len());
        let finished = self.lane.submit(recording)?.wait()?;
        let faults: &[f32] = bytemuck::cast_slice(finished.read(faults));
        let frames = finished.read(planes).chunks(pitch).zip(faults);
        Ok(frames
            .map(|(planes, &fault)| take(if fault == 0.0 { Ok(&planes[..target.bytes()]) } else { Err(fault) }))
            .collect())
    }
}
