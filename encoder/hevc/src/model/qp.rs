//! Quantisation parameters: each block's QP, and what distortion is worth at it.

use hevc_me_dsp::quant::chroma_qp;

use crate::model::geometry::{CodedSize, QP_GROUP_LOG2, Square};

/// Chroma errors count for a little more than their QP says, since the planes are small and cheap.
const CHROMA_WEIGHT: f32 = 1.2;
/// What a unit of SATD counts for, if a unit of root squared error counts for 1.
const SATD_WEIGHT: f32 = 0.4;

pub(crate) const MAX_QP: i32 = 51;

/// The quantiser's step, in samples of eight bits.
pub(crate) fn quantiser_step(qp: f32) -> f32 {
    ((qp - 4.0) / 6.0).exp2()
}

/// The squared error that one bit is worth, at a sample depth.
pub(crate) fn lambda(qp: f32, depth: u32) -> f32 {
    0.57 * ((qp - 12.0) / 3.0 + 2.0 * (depth - 8) as f32).exp2()
}

/// The absolute error that one bit is worth, in 256ths, as the motion search takes it.
pub(crate) fn search_lambda(qp: f32, depth: u32) -> u32 {
    (256.0 * lambda(qp, depth).sqrt()) as u32
}

/// The wanted QP of each quantisation group. The quantiser takes a whole QP near it, and lambda the exact value.
#[derive(Clone)]
pub(crate) struct QpMap {
    columns: usize,
    values: Vec<f32>,
    /// How far the wanted mean lies past QP 51. The quantiser stops there, but lambda goes on rising by this much.
    pub excess: f32,
}

impl QpMap {
    pub fn from_fn(size: CodedSize, qp_at: impl Fn(usize, usize) -> f32) -> Self {
        let [columns, rows] = [size.width, size.height].map(|side| side.div_ceil(1 << QP_GROUP_LOG2));
        Self {
            columns,
            values: (0..columns * rows).map(|index| qp_at(index % columns, index / columns)).collect(),
            excess: 0.0,
        }
    }

    /// These values as offsets from `base`, kept within the legal range.
    pub fn raised_by(mut self, base: f32) -> Self {
        self.excess = (self.mean() + self.excess + base - MAX_QP as f32).max(0.0);
        self.values.iter_mut().for_each(|qp| *qp = (*qp + base).clamp(0.0, MAX_QP as f32));
        self
    }

    /// In raster order.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    pub fn mean(&self) -> f32 {
        self.values.iter().sum::<f32>() / self.values.len() as f32
    }

    /// The QP at a square's corner, or the nearest one if that is outside the picture.
    pub fn at(&self, square: Square) -> f32 {
        let row = (square.y as usize >> QP_GROUP_LOG2).min(self.values.len() / self.columns - 1);
        self.values[row * self.columns + (square.x as usize >> QP_GROUP_LOG2).min(self.columns - 1)]
    }
}

/// Turns distortion into bits, the unit of every cost in mode decision.
#[derive(Clone, Copy, Default)]
pub(crate) struct Prices {
    /// Bits for a unit of squared error, in luma and in chroma.
    pub sse: [f32; 2],
    /// Bits for a unit of luma SAD or SATD.
    pub satd: f32,
}

impl Prices {
    pub fn new(qp: f32, chroma_offset: i32, depth: u32) -> Self {
        let luma = lambda(qp, depth).recip();
        let whole = MAX_QP.min(qp.round() as i32);
        let chroma = luma * ((whole - chroma_qp(whole + chroma_offset)) as f32 / 3.0).exp2() * CHROMA_WEIGHT;
        Self { sse: [luma, chroma], satd: luma.sqrt() * SATD_WEIGHT }
    }

    #[inline]
    pub fn of_plane(&self, plane: usize) -> f32 {
        self.sse[usize::from(plane > 0)]
    }
}
