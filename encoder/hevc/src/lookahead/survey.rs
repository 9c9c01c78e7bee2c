//! What is measured of each frame on its own: its pyramid, intra costs and texture.

use std::sync::{Arc, OnceLock};

use hevc_me_dsp::{Rect, Recycler, Sample};
use hevc_me_motion::{Satds, SearchPicture};

use super::importance::own_importance;
use super::likeness::Thumbnail;
use super::perception::Perception;
use crate::api::frame::Frame;
use crate::model::planes::SourcePlanes;
use crate::model::sequence::Sequence;

/// The lookahead measures at half size. At a quarter it loses small moving objects, and several percent with them.
pub(crate) const SCOUT_LEVEL: u32 = 1;
/// The side of a lookahead block, in samples of the pyramid level that it is measured on.
pub(super) const BLOCK: usize = 8;

/// The lookahead's blocks.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub columns: usize,
    pub rows: usize,
}

impl Grid {
    pub fn of(sequence: &Sequence) -> Self {
        let [columns, rows] =
            [sequence.size.width, sequence.size.height].map(|side| side.div_ceil(BLOCK << SCOUT_LEVEL));
        Self { columns, rows }
    }

    /// The column and row of each block, in raster order.
    pub fn places(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.rows).flat_map(move |row| (0..self.columns).map(move |column| (column, row)))
    }
}

pub(super) fn block_at((column, row): (usize, usize)) -> Rect {
    Rect::square((column * BLOCK) as i32, (row * BLOCK) as i32, BLOCK)
}

pub(crate) struct Survey {
    pub search: Arc<SearchPicture>,
    pub(super) thumbnail: Thumbnail,
    /// Measured by the device, or when first asked for, which for many frames is never.
    pub(super) intra_costs: OnceLock<Vec<u16>>,
    /// Each block's QP offset from its texture, which hides error.
    pub(super) perceptual_offsets: Vec<f32>,
    /// What those offsets make of each block's importance.
    pub(super) own_importances: Vec<u16>,
}

impl Survey {
    /// Each block's SATD against its best intra prediction.
    pub(super) fn intra_costs(&self, sequence: &Sequence) -> &[u16] {
        self.intra_costs.get_or_init(|| {
            let mut satds = Satds::new(&self.search, SCOUT_LEVEL);
            Grid::of(sequence).places().map(|place| satds.intra(place)).collect()
        })
    }
}

/// A frame in the encoder.
#[derive(Clone)]
pub(crate) struct Source<S> {
    pub planes: SourcePlanes<S>,
    pub survey: Arc<Survey>,
}

impl<S: Sample> Source<S> {
    pub fn new(sequence: &Sequence, frame: &Frame, home: &Recycler) -> Self {
        let (planes, search) = frame.source_planes(sequence.settings.simd, home);
        let (grid, kernels) = (Grid::of(sequence), u8::kernels(sequence.settings.simd));
        let perceptual_offsets = Perception::of(sequence.settings.tune).texture_offsets(kernels, search.level(0), grid);
        let survey = Survey {
            thumbnail: Thumbnail::new(&search, &planes, home),
            intra_costs: OnceLock::new(),
            own_importances: perceptual_offsets.iter().copied().map(own_importance).collect(),
            perceptual_offsets,
            search: Arc::new(search),
        };
        Self { planes, survey: Arc::new(survey) }
    }
}
