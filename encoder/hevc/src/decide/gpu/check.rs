//! Checks a spot of each picture that the GPU has coded against the CPU's reconstruction of the same decisions.
//!
//! A device that reconstructs otherwise than a decoder would make the pictures that follow drift, with no other sign.

use std::ops::Range;

use hevc_me_dsp::{Rect, Sample};

use crate::decide::Picture;
use crate::model::blocks::BlockMap;
use crate::model::geometry::{CTU_LOG2, CTU_SIZE, Square, in_plane};
use crate::model::planes::{Planes, Stripe};
use crate::model::sao::CtuSao;
use crate::model::unit::{Decisions, Unit};
use crate::standard::deblock::Deblocker;
use crate::standard::inter::Interpolator;
use crate::standard::reconstruct::Reconstructor;

/// The CTUs of each picture that are reconstructed again.
const CHECKED_CTUS: usize = 2;
/// The luma rows on either side of an edge that deblocking reads, in any plane.
const DEBLOCKED_ROWS: usize = 8;

/// Some neighbouring CTUs, whose whole row is also filtered again.
pub(super) struct Spot {
    pub row: usize,
    columns: Range<usize>,
}

impl Spot {
    /// It moves with the picture's coding index.
    pub fn of<S: Sample>(picture: &Picture<S>) -> Self {
        let (size, index) = (picture.sequence.size, picture.slice.plan.coding_index);
        let scattered = |index: u64, count: usize| (index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % count;
        let column = scattered(!index, size.ctu_columns());
        Self { row: scattered(index, size.ctu_rows()), columns: column..column + CHECKED_CTUS }
    }

    /// The first luma row of the picture itself that the check reads.
    pub fn top(&self) -> i32 {
        (self.row * CTU_SIZE) as i32 - DEBLOCKED_ROWS as i32
    }

    fn units<'a>(&self, decisions: &'a Decisions) -> &'a [Unit] {
        let place = |column| {
            decisions.units.partition_point(|unit| {
                (unit.square.y as usize >> CTU_LOG2, unit.square.x as usize >> CTU_LOG2) < (self.row, column)
            })
        };
        &decisions.units[place(self.columns.start)..place(self.columns.end)]
    }

    /// Whether decoding the spot's units gives the device's `unfiltered` samples.
    pub fn is_reconstructed<S: Sample>(
        &self,
        picture: &Picture<S>,
        decisions: &Decisions,
        unfiltered: &Planes<S>,
    ) -> bool {
        let (size, top) = (picture.sequence.size, (self.row * CTU_SIZE) as i32);
        let mut stripe = Stripe { planes: Stripe::new_planes(unfiltered[0].home(), size), top };
        // Intra units read the line above, and the CTUs on both sides.
        let around = size.clip(Rect::new(
            Square::ctu(self.columns.start.saturating_sub(1), 0).x,
            top,
            (CHECKED_CTUS + 2) * CTU_SIZE,
            CTU_SIZE,
        ));
        let around = Rect { y: top - 2, height: around.height + 2, ..around };
        (0..3).for_each(|plane| picture.kernels.copy(stripe.view_mut(plane, around), unfiltered.view(plane, around)));

        let (mut interpolator, mut reconstructor) = (Box::new(Interpolator::new()), Reconstructor::new());
        self.units(decisions).iter().all(|unit| {
            let rect = unit.square.rect();
            for (part, motion) in unit.inter_parts() {
                (0..3).for_each(|plane| {
                    picture.predict(&mut interpolator, motion, plane, part, stripe.view_mut(plane, part))
                });
            }
            reconstructor.complete(picture.kernels, &picture.sequence, (unit, &decisions.residuals), &mut stripe);
            (0..3).all(|plane| stripe.view(plane, rect).rows().eq(unfiltered.view(plane, rect).rows()))
        })
    }

    /// Whether deblocking the spot's row of `unfiltered`, and giving it its offsets, gives the device's `filtered` samples.
    pub fn is_filtered<S: Sample>(
        &self,
        picture: &Picture<S>,
        (blocks, sao): (&BlockMap, &[CtuSao]),
        unfiltered: &mut Planes<S>,
        filtered: &Planes<S>,
    ) -> bool {
        let (size, kernels) = (picture.sequence.size, picture.kernels);
        let area = size.ctu_row(self.row);
        Deblocker { kernels, sequence: &picture.sequence, slice: &picture.slice }.filter_row(blocks, area, unfiltered);
        // The first and last lines also depend on the rows of CTUs above and below, and SAO reads one sample further.
        let margin = DEBLOCKED_ROWS + 2;
        let (top, height) = (area.y + margin as i32, area.height.saturating_sub(2 * margin));
        let mut expected = Stripe { planes: Stripe::new_planes(unfiltered[0].home(), size), top: area.y };
        let mut is_right = |column: usize, plane: usize| {
            let [left, right] = [column, column + 1].map(|column| (column * CTU_SIZE).clamp(2, size.width - 2));
            let inner = Rect::new(left as i32, top, right - left, height);
            let mut samples = unfiltered.view(plane, inner);
            if let Some(offsets) = sao.get(self.row * size.ctu_columns() + column).and_then(|sao| sao.planes[plane]) {
                let Rect { x, y, width, height } = in_plane(inner, plane);
                let bordered = unfiltered[plane].view(Rect::new(x - 1, y - 1, width + 2, height + 2));
                kernels.sao_apply(expected.view_mut(plane, inner), bordered, offsets);
                samples = expected.view(plane, inner);
            }
            samples.rows().eq(filtered.view(plane, inner).rows())
        };
        height == 0 || (0..size.ctu_columns()).all(|column| (0..3).all(|plane| is_right(column, plane)))
    }
}
