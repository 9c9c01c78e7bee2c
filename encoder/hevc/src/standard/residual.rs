//! From a transform block's levels to its residual (H.265 8.6).

use hevc_me_dsp::quant::{LEVEL_SCALE, chroma_qp};
use hevc_me_dsp::transform::{Extent, Transform};
use hevc_me_dsp::{Kernels, Sample, ViewMut};

use crate::model::geometry::Square;
use crate::model::sequence::Sequence;
use crate::model::unit::{BlockKind, Group, Prediction, descending};

/// How one transform block is coded.
#[derive(Clone, Copy)]
pub(crate) struct BlockCoding {
    pub kind: BlockKind,
    pub is_intra: bool,
    /// Of this plane, without the offset for the sample depth.
    pub qp: i32,
}

impl BlockCoding {
    /// For the transform block `square` of a plane, in a unit with this prediction and luma QP (8.6.1).
    #[inline]
    pub fn new(sequence: &Sequence, prediction: &Prediction, qp: i32, (square, plane): (Square, usize)) -> Self {
        let lowest = -6 * (sequence.settings.bit_depth as i32 - 8);
        let qp = if plane == 0 { qp } else { chroma_qp((qp + sequence.chroma_qp_offset).max(lowest)) };
        Self { kind: prediction.block_kind(square, plane), is_intra: prediction.is_intra(), qp }
    }

    pub fn transform(&self) -> Transform {
        if self.is_intra && self.kind.is_luma && self.kind.scan.log2_size == 2 {
            Transform::Dst
        } else {
            Transform::Dct
        }
    }

    /// The step's octave, and its place within the octave.
    pub fn step<S: Sample>(&self) -> (u32, usize) {
        let qp = (self.qp + 6 * (S::DEPTH as i32 - 8)) as u32;
        (qp / 6, qp as usize % 6)
    }
}

#[repr(align(64))]
pub(crate) struct Coefficients(pub [i16; 1024]);

/// Turns levels into samples.
pub(crate) struct ResidualAdder {
    /// All zero between blocks.
    scaled: Coefficients,
}

impl ResidualAdder {
    pub fn new() -> Self {
        Self { scaled: Coefficients([0; _]) }
    }

    /// Scales a block's levels (8.6.3) and adds their inverse transform to the prediction in `target`.
    pub fn add<S: Sample>(
        &mut self,
        kernels: &dyn Kernels<S>,
        coding: BlockCoding,
        (coded, groups): (u64, &[Group]),
        target: ViewMut<S>,
    ) {
        let scan = coding.kind.scan;
        let (octave, within) = coding.step::<S>();
        let (scale, shift) = (i64::from(LEVEL_SCALE[within]) << (octave + 4), S::DEPTH + scan.log2_size - 5);
        let mut extent = Extent::default();
        for (index, group) in descending(coded).zip(groups) {
            for position in descending(group.significant) {
                let raster = usize::from(scan.raster[16 * index + position]);
                let value = (i64::from(group.levels[position]) * scale + (1 << (shift - 1))) >> shift;
                self.scaled.0[raster] = value.clamp(-32768, 32767) as i16;
                extent.columns = extent.columns.max((raster & ((1 << scan.log2_size) - 1)) + 1);
                extent.rows = extent.rows.max((raster >> scan.log2_size) + 1);
            }
        }
        kernels.inverse_transform(target, &self.scaled.0[..1 << (2 * scan.log2_size)], coding.transform(), extent);
        self.scaled.0[..extent.rows << scan.log2_size].fill(0);
    }
}
