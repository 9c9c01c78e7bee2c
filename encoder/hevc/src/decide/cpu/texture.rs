//! What it costs to lose fine texture. Squared error alone prefers a smooth picture to one whose grain is out of place.

use hevc_me_dsp::{Sample, View};

use crate::decide::Picture;

/// With more, a coefficient of zero could get a level.
const MOST_LEAN: f32 = 0.45;

/// How much smoother a luma block is than its source.
#[derive(Clone, Copy, Default)]
pub(super) struct TextureLoss {
    /// In bits. It grows with the square of the loss, so a texture that is wiped off counts and one that is dulled hardly.
    pub cost: f32,
    /// The share of the source's roughness that is missing.
    share: f32,
}

impl TextureLoss {
    /// `price` is the bits for a unit of squared error.
    #[inline]
    pub fn new<S: Sample>(picture: &Picture<S>, source: View<S>, coded: View<S>, price: f32) -> Self {
        let sequence = &picture.sequence;
        if sequence.texture_weight == 0.0 && sequence.texture_lean == 0.0 {
            return Self::default();
        }
        let wanted = picture.kernels.roughness(source);
        let lost = wanted.saturating_sub(picture.kernels.roughness(coded)) as f32;
        let share = lost / (wanted + 1) as f32;
        Self { cost: sequence.texture_weight * price.sqrt() * lost * share, share }
    }

    /// What losing one more unit of roughness would add to the cost.
    pub fn slope<S: Sample>(self, picture: &Picture<S>, price: f32) -> f32 {
        2.0 * picture.sequence.texture_weight * price.sqrt() * self.share
    }

    /// The steps that the block's AC coefficients are taken to be larger by, so that more of them get levels.
    #[inline]
    pub fn lean<S: Sample>(self, picture: &Picture<S>) -> f32 {
        (picture.texture_lean() * self.share).min(MOST_LEAN)
    }
}
