//! Passes importance back along motion vectors, from each picture to its references.
//!
//! All of it is in integers, so the kernel in `shaders/importance` and its twin on the CPU give the same results.

mod twin;

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use hevc_me_dsp::QpelMv;

use crate::runtime::{Buffer, Kernel, Lane, Submission};
use crate::{Error, Gpu, Result};

/// The importance of a block whose error counts once.
pub const UNIT: u32 = 1024;
/// In a workgroup.
const THREADS: usize = 64;

/// A 16x16 block of a picture.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Block {
    /// That of its best prediction, at half size.
    pub satd: u16,
    /// That of its best intra prediction.
    pub intra_satd: u16,
    /// Its importance before it inherits any.
    pub own: u16,
    /// For each list, 1 if its best prediction uses it, and else 0.
    pub uses: [u8; 2],
    /// For each list.
    pub vectors: [QpelMv; 2],
}

/// What a block has inherited from B pictures, and what from the next base picture.
pub type Inherited = [u32; 2];

/// A picture's place among the others.
#[derive(Clone, Copy, Debug)]
pub struct Kinship {
    /// For each list: the number of the earlier picture that inherits from it, if that is among them.
    pub heirs: [Option<usize>; 2],
    /// Whether it is a base picture. No two of those have the same heir.
    pub is_base: bool,
}

/// Pictures in coding order, each of which is to pass its importance on.
#[derive(Clone, Debug, Default)]
pub struct Lineage {
    /// The columns and rows of a picture's blocks.
    pub size: [usize; 2],
    /// The quantiser's step where importance is one, in samples. At least a half.
    pub step: f32,
    /// One for each picture.
    pub pictures: Vec<Kinship>,
    /// Those of each picture in turn, in raster order.
    pub blocks: Vec<Block>,
    /// For each block, what it has inherited. That from base pictures starts as zero.
    pub inherited: Vec<Inherited>,
}

impl Lineage {
    fn blocks_of(&self, picture: usize) -> Range<usize> {
        let count = self.size[0] * self.size[1];
        picture * count..(picture + 1) * count
    }

    /// Turns a SATD into steps for each sample, in 20 fractional bits, times the root of the 0.4 in [`twin`].
    fn per_step(&self) -> u32 {
        ((1 << 20) as f32 * 0.4_f32.sqrt() / (64.0 * self.step.max(0.5))) as u32
    }

    /// The pictures that have an heir, the last first.
    fn bequeathers(&self) -> impl Iterator<Item = (usize, Kinship)> {
        self.pictures.iter().copied().enumerate().rev().filter(|(_, kinship)| kinship.heirs != [None; 2])
    }

    /// Sleeps until a device has done what [`Lineage::pass_on`] does, and checks one picture's part. After an error nothing has changed.
    pub fn take_results(self: &mut Arc<Self>, submission: Submission) -> Result<()> {
        let finished = submission.wait()?;
        let found = bytemuck::cast_slice(finished.read(0));
        if !self.has_right_last_bequest(found) {
            return Err(Error::Wrong("a wrong importance".into()));
        }
        Arc::make_mut(self).inherited.copy_from_slice(found);
        Ok(())
    }
}

/// `Launch` in the kernel.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Launch {
    size: [u32; 2],
    picture: u32,
    heirs: [u32; 2],
    word: u32,
    per_step: u32,
}

/// The kernel, and the buffers of the largest lineage so far.
pub struct Propagator {
    gpu: Gpu,
    kernel: Kernel,
    buffers: Option<[Buffer; 2]>,
}

impl Propagator {
    /// Compiles the kernel.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let kernel = gpu.kernel(&hevc_me_shaders::IMPORTANCE.kernel("bequeath"))?;
        Ok(Self { gpu: gpu.clone(), kernel, buffers: None })
    }

    /// For [`Lineage::take_results`]. Lineages share the buffers, so all must go on one serial lane.
    pub fn submit(&mut self, lane: &mut Lane, lineage: &Lineage) -> Result<Submission> {
        let inputs: [&[u8]; 2] = [bytemuck::cast_slice(&lineage.blocks), bytemuck::cast_slice(&lineage.inherited)];
        let (buffers, mut recording) = (self.buffers_for(inputs.map(<[u8]>::len))?, lane.record());
        for (buffer, input) in buffers.iter().zip(inputs) {
            recording.write_values(buffer, 0, input);
        }
        let ([columns, rows], first_block) = (lineage.size, |picture| lineage.blocks_of(picture).start as u32);
        for (picture, Kinship { heirs, is_base }) in lineage.bequeathers() {
            let launch = Launch {
                size: [columns as u32, rows as u32],
                picture: first_block(picture),
                heirs: heirs.map(|heir| heir.map_or(u32::MAX, first_block)),
                word: is_base.into(),
                per_step: lineage.per_step(),
            };
            let groups = [columns.div_ceil(THREADS) as u32, rows as u32];
            recording.dispatch(&self.kernel, groups, &launch, &buffers.each_ref());
        }
        recording.read(&buffers[1], 0..inputs[1].len());
        lane.submit(recording)
    }

    /// Buffers that are too small grow beyond the need, since allocating is slow.
    fn buffers_for(&mut self, bytes: [usize; 2]) -> Result<[Buffer; 2]> {
        if let Some(buffers) = self.buffers.clone().filter(|buffers| buffers[0].bytes() >= bytes[0]) {
            return Ok(buffers);
        }
        let [blocks, inherited] =
            bytes.map(|bytes| self.gpu.buffer("the lookahead's importance", bytes.next_power_of_two()));
        Ok(self.buffers.insert([blocks?, inherited?]).clone())
    }
}
