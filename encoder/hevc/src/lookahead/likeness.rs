//! How alike two frames are, and whether a fade lies between them. Both are judged on thumbnails.

use hevc_me_dsp::inter::{WEIGHT_SHIFT, Weight};
use hevc_me_dsp::{Plane, Recycler, Sample, View};
use hevc_me_motion::{SearchPicture, scout};

use super::survey::{BLOCK, block_at};
use crate::model::planes::SourcePlanes;

/// A frame is halved until it is narrower than twice this.
const THUMBNAIL_WIDTH: usize = 300;
/// Weights must leave at most this share of the error.
const WEIGHTED_ERROR: f32 = 0.9;

/// The mean and standard deviation of a plane, on the 8-bit scale.
#[derive(Clone, Copy)]
struct Brightness {
    mean: f32,
    deviation: f32,
}

impl Brightness {
    fn of<S: Sample>(plane: &Plane<S>, row_step: usize) -> Self {
        let (mut sum, mut squares, mut count) = (0, 0, 0);
        for row in (0..plane.height()).step_by(row_step).map(|y| plane.row(y)) {
            sum += u64::from(row.iter().map(|&sample| sample.into() as u32).sum::<u32>());
            // So many ten-bit squares fit in 32 bits, which are quicker to add.
            let of_piece = |piece: &[S]| piece.iter().map(|&sample| sample.into().pow(2) as u32).sum::<u32>();
            squares += row.chunks(4096).map(|piece| u64::from(of_piece(piece))).sum::<u64>();
            count += row.len();
        }
        let (mean, scale) = (sum as f64 / count as f64, f64::from(1 << (S::DEPTH - 8)));
        let variance = (squares as f64 / count as f64 - mean * mean).max(0.0);
        Self { mean: (mean / scale) as f32, deviation: (variance.sqrt() / scale) as f32 }
    }
}

pub(super) struct Thumbnail {
    picture: SearchPicture,
    /// Each scout block's SAD against its own mean.
    textures: Vec<u32>,
    brightness: [Brightness; 3],
}

/// A frame against one reference.
pub(super) struct Likeness {
    /// The share of the frame's texture that the reference does not predict: 0 to 1.
    pub novelty: f32,
    pub weights: Option<[Weight; 3]>,
}

impl Thumbnail {
    pub fn new<S: Sample>(search: &SearchPicture, planes: &SourcePlanes<S>, home: &Recycler) -> Self {
        let level = (planes.plane(0).width().max(planes.plane(0).height()) / THUMBNAIL_WIDTH)
            .max(1)
            .ilog2()
            .min(search.coarsest_level());
        let small = search.level(level);
        let picture = SearchPicture::mapping(search.simd(), home, small.view(small.bounds()), |sample| sample);
        let half = picture.level(1);
        let (columns, rows) = (half.width().div_ceil(BLOCK), half.height().div_ceil(BLOCK));
        let textures =
            (0..columns * rows).map(|index| texture(half.view(block_at((index % columns, index / columns))))).collect();
        Self {
            picture,
            textures,
            brightness: [
                Brightness::of(small, 2),
                Brightness::of(planes.plane(1), 16),
                Brightness::of(planes.plane(2), 16),
            ],
        }
    }

    pub fn compare(&self, reference: &Self) -> Likeness {
        let (error, novelty) = self.error_against(&reference.picture);
        let weighted = self
            .weights_from(reference)
            .map(|weights| (weights, self.error_against(&weighted(&reference.picture, weights[0]))));
        match weighted {
            Some((weights, (less, novelty))) if less < WEIGHTED_ERROR * error => {
                Likeness { novelty, weights: Some(weights) }
            }
            _ => Likeness { novelty, weights: None },
        }
    }

    /// The weights of a fade from `reference`, if there is one.
    pub fn fade_from(&self, reference: &Self) -> Option<[Weight; 3]> {
        self.weights_from(reference).and_then(|_| self.compare(reference).weights)
    }

    /// The mean of each sample's distance from the mean of its block.
    pub fn mean_texture(&self) -> f32 {
        self.textures.iter().sum::<u32>() as f32 / (self.textures.len() * BLOCK * BLOCK) as f32
    }

    /// The total error after motion compensation, and the novelty.
    fn error_against(&self, reference: &SearchPicture) -> (f32, f32) {
        // Keeps the ratio low between flat frames.
        const FLOOR: u32 = 32;
        let field = scout(&self.picture, reference, 1);
        let (mut error, mut unpredicted, mut total) = (0, 0, 0);
        for (index, &texture) in self.textures.iter().enumerate() {
            let sad = field.sad(index % field.columns(), index / field.columns());
            error += sad;
            unpredicted += sad.min(texture + FLOOR);
            total += texture + FLOOR;
        }
        (error as f32, unpredicted as f32 / total as f32)
    }

    /// The weights that give the reference this frame's brightness and contrast, unless it has them already.
    pub fn weights_from(&self, reference: &Self) -> Option<[Weight; 3]> {
        let unit = f32::from(1_u8 << WEIGHT_SHIFT);
        let (ours, theirs) = (self.brightness, reference.brightness);
        let scale = (unit * (ours[0].deviation + 0.1) / (theirs[0].deviation + 0.1)).round().clamp(0.0, 127.0);
        let weights = [0, 1, 2].map(|plane| {
            let offset = (ours[plane].mean - theirs[plane].mean * scale / unit).round().clamp(-128.0, 127.0);
            Weight { scale: scale as i16, offset: offset as i16 }
        });
        (scale != unit || (ours[0].mean - theirs[0].mean).abs() >= 0.75).then_some(weights)
    }
}

fn texture(block: View<u8>) -> u32 {
    let rows: [[u8; BLOCK]; BLOCK] = std::array::from_fn(|y| block.row(y).try_into().expect("it is a block"));
    let sad_from = |level: u8| rows.as_flattened().iter().map(|sample| u32::from(sample.abs_diff(level))).sum::<u32>();
    sad_from(((sad_from(0) + 32) / 64) as u8)
}

/// A picture as weighted prediction would see it.
pub(super) fn weighted(picture: &SearchPicture, weight: Weight) -> SearchPicture {
    let luma = picture.level(0);
    let weigh =
        |sample| (((i16::from(sample) * weight.scale + 32) >> WEIGHT_SHIFT) + weight.offset).clamp(0, 255) as u8;
    SearchPicture::mapping(picture.simd(), luma.home(), luma.view(luma.bounds()), weigh)
}
