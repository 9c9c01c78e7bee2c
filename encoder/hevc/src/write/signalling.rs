//! How a unit's prediction is signalled: merge indices, vector differences and probable modes.
//!
//! All of these depend on the unit's neighbours, so the writer derives them from the decisions.

use hevc_me_dsp::QpelMv;

use super::mvd_costs::MvdCosts;
use crate::model::blocks::BlockMap;
use crate::model::geometry::{Shape, Square};
use crate::model::unit::{IntraModes, Motion};
use crate::standard::intra::probable_modes;
use crate::standard::vectors::Surroundings;

/// How a prediction block's motion is signalled.
#[derive(Clone, Copy, Debug)]
pub(crate) enum MotionCode {
    Merge(u8),
    Explicit { difference: [QpelMv; 2], predictor: [bool; 2] },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct InterPart {
    pub motion: Motion,
    pub code: MotionCode,
}

/// A luma intra mode, with the most probable modes that it is signalled against (8.4.2).
#[derive(Clone, Copy, Debug)]
pub(crate) struct LumaMode {
    pub mode: u8,
    pub probable: [u8; 3],
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Signalling {
    /// The probable modes of each quarter. A whole unit uses the first.
    Intra([[u8; 3]; 4]),
    /// The code of each part.
    Inter([MotionCode; 2]),
}

impl Signalling {
    #[inline]
    pub fn of_intra(blocks: &BlockMap, square: Square, modes: IntraModes) -> Self {
        let probable = |square| probable_modes(blocks, square, modes.luma);
        Self::Intra(if modes.quartered { square.children().map(probable) } else { [probable(square); 4] })
    }
}

impl MotionCode {
    /// The first merge candidate with this motion, if there is one.
    #[inline]
    pub fn merging(motion: Motion, surroundings: &Surroundings, shape: Shape, part: usize) -> Option<Self> {
        let index = surroundings.merge_list(shape, part).iter().position(|&candidate| candidate == motion)?;
        Some(Self::Merge(index as u8))
    }

    /// Each vector as its difference from the cheaper of its predictors.
    #[inline]
    pub fn explicit(motion: Motion, surroundings: &Surroundings, costs: &MvdCosts) -> Self {
        let (mut difference, mut predictor) = ([QpelMv::ZERO; 2], [false; 2]);
        for list in 0..2 {
            if let Some((reference, mv)) = motion.get(list) {
                let predictors = surroundings.predictors(list, reference);
                predictor[list] = costs.against_nearer(mv, predictors).1;
                difference[list] = mv - predictors[usize::from(predictor[list])];
            }
        }
        Self::Explicit { difference, predictor }
    }
}
