//! What each tune takes an error to be worth, by the texture around it and by how long it stays in view.

use hevc_me_dsp::{Kernels, Plane};

use super::survey::{Grid, SCOUT_LEVEL, block_at};
use crate::api::settings::Tune;

/// SSIM weighs a block's error by 1 / (2 variance + C2).
const C2: f32 = 58.5;

pub(super) struct Perception {
    /// The QP added for each doubling of SSIM's divisor.
    masking: f32,
    /// log2 of that divisor in a block that gets no offset.
    neutral_texture: f32,
    /// The QP taken off for each doubling of importance. 3 would halve lambda, and no metric gains from more.
    pub importance: f32,
    /// How large a difference the denoiser smooths away. It scales the quantiser's step.
    pub denoising: f32,
}

impl Perception {
    pub fn of(tune: Tune) -> Self {
        match tune {
            Tune::Psnr => Self { masking: 0.0, neutral_texture: 0.0, importance: 2.8, denoising: 1.5 },
            Tune::Ssim => Self { masking: 2.2, neutral_texture: 8.5, importance: 2.8, denoising: 1.0 },
            // The eye follows moving things. Little is predicted from those, so full importance would smear them.
            Tune::Visual => Self { masking: 1.5, neutral_texture: 10.5, importance: 2.3, denoising: 0.5 },
            // Neither denoises. With more importance, quality would pulse in one, and sizes in the other.
            Tune::Grain | Tune::ZeroLatency => {
                Self { masking: 1.5, neutral_texture: 10.5, importance: 1.8, denoising: 0.0 }
            }
        }
    }

    /// Each block's QP offset. Texture hides error, so busy blocks take a higher QP.
    pub fn texture_offsets(&self, kernels: &dyn Kernels<u8>, luma: &Plane<u8>, grid: Grid) -> Vec<f32> {
        if self.masking == 0.0 {
            return vec![0.0; grid.columns * grid.rows];
        }
        let tiles = 1 << SCOUT_LEVEL;
        let texture = |(column, row): (usize, usize)| {
            let weights = (0..tiles * tiles).map(|tile| {
                let block = block_at((column * tiles + tile % tiles, row * tiles + tile / tiles));
                let (sum, squares) = kernels.moments(luma.view(block));
                let variance = (64 * squares - sum * sum) as f32 / 4096.0;
                (2.0 * variance + C2).recip()
            });
            -(weights.sum::<f32>() / (tiles * tiles) as f32).log2()
        };
        grid.places().map(|place| self.masking * (texture(place) - self.neutral_texture)).collect()
    }
}
