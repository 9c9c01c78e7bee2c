//! What it costs to lose fine texture. Squared error alone prefers a smooth picture to one whose grain is out of place.

use hevc_me_dsp::{Sample, View};

use crate::decide::Picture;

/// At a `psy_rd` of 1, what a unit of lost roughness counts for, if a unit of root squared error counts for 1.
const ROUGHNESS_WEIGHT: f32 = 0.15;
/// At a `psy_rdoq` of 1, the steps that are added to a coefficient in a block that has lost all its texture.
const LEAN: f32 = 0.03;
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
        let settings = &picture.sequence.settings;
        if settings.psy_rd == 0.0 && settings.psy_rdoq == 0.0 {
            return Self::default();
        }
        let wanted = picture.kernels.roughness(source);
        let lost = wanted.saturating_sub(picture.kernels.roughness(coded)) as f32;
        let share = lost / (wanted + 1) as f32;
        Self { cost: ROUGHNESS_WEIGHT * settings.psy_rd.powi(2) * price.sqrt() * lost * share, share }
    }

    /// What losing one more unit of roughness would add to the cost.
    pub fn slope<S: Sample>(self, picture: &Picture<S>, price: f32) -> f32 {
        2.0 * ROUGHNESS_WEIGHT * picture.sequence.settings.psy_rd.powi(2) * price.sqrt() * self.share
    }

    /// The steps that the block's AC coefficients are taken to be larger by, so that more of them get levels.
    #[inline]
    pub fn lean<S: Sample>(self, picture: &Picture<S>) -> f32 {
        (LEAN * picture.sequence.settings.psy_rdoq * self.share).min(MOST_LEAN)
    }
}
