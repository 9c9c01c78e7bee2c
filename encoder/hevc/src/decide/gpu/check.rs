//! Checks a spot of each picture that the GPU has coded against the CPU's reconstruction of the same decisions.
//!
//! A device that reconstructs otherwise than a decoder would make the pictures that follow drift, with no other sign.

use std::ops::Range;

use hevc_me_dsp::inter::luma_window;
use hevc_me_dsp::{Rect, Sample};

use crate::decide::Picture;
use crate::model::blocks::BlockMap;
use crate::model::geometry::{CTU_LOG2, CTU_SIZE, CodedSize, Square};
use crate::model::planes::{Planes, Stripe};
use crate::model::slice::Slice;
use crate::model::unit::{Decisions, Prediction, Unit};
use crate::standard::deblock::Deblocker;
use crate::standard::inter::Interpolator;
use crate::standard::reconstruct::Reconstructor;

/// The CTUs of each picture that are reconstructed again.
const CHECKED_CTUS: usize = 2;
/// The luma rows on either side of an edge that deblocking reads, in any plane.
const DEBLOCKED_ROWS: usize = 8;

/// Some neighbouring CTUs, whose whole row is also deblocked again.
pub(super) struct Spot {
    pub row: usize,
    columns: Range<usize>,
}

impl Spot {
    /// A spot for each picture of a mini-GOP, by its coding index. They share a row, so that few rows are fetched.
    pub fn choose(size: CodedSize, coding_indices: impl Iterator<Item = u64>) -> Vec<Self> {
        let scattered = |index: u64, count: usize| (index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % count;
        let mut shared_row = None;
        let spot = |index: u64| {
            let column = scattered(!index, size.ctu_columns());
            Self {
                row: *shared_row.get_or_insert(scattered(index, size.ctu_rows())),
                columns: column..column + CHECKED_CTUS,
            }
        };
        coding_indices.map(spot).collect()
    }

    /// The luma rows of the picture itself that the check reads.
    pub fn rows(&self, size: CodedSize) -> Range<usize> {
        (self.row * CTU_SIZE).saturating_sub(DEBLOCKED_ROWS)..size.height.min((self.row + 1) * CTU_SIZE)
    }

    fn units<'a>(&self, decisions: &'a Decisions) -> &'a [Unit] {
        let place = |column| {
            decisions.units.partition_point(|unit| {
                (unit.square.y as usize >> CTU_LOG2, unit.square.x as usize >> CTU_LOG2) < (self.row, column)
            })
        };
        &decisions.units[place(self.columns.start)..place(self.columns.end)]
    }

    /// The luma rows that the check reads of each reference, which are numbered through both lists.
    pub fn reference_rows(&self, size: CodedSize, slice: &Slice, decisions: &Decisions) -> Vec<(usize, Range<usize>)> {
        let mut rows = Vec::new();
        for unit in self.units(decisions) {
            let Prediction::Inter { motions: [motion, _], .. } = unit.prediction else { continue };
            for (list, (index, mv)) in (0..2).filter_map(|list| Some((list, motion.get(list)?))) {
                // Chroma's window reaches two rows further than luma's, and its rows come in pairs.
                let (window, height) = (luma_window(unit.square.rect(), mv).0, size.height as i32);
                let [top, bottom] =
                    [(window.y - 2).clamp(0, height - 2), (window.y + window.height as i32 + 3).clamp(2, height)];
                rows.push((list * slice.syntax.list_lengths[0] + index, top as usize & !1..bottom as usize & !1));
            }
        }
        rows
    }

    /// Whether decoding the spot's units gives the device's `unfiltered` samples.
    pub fn is_reconstructed<S: Sample>(
        &self,
        picture: &Picture<S>,
        decisions: &Decisions,
        unfiltered: &Planes<S>,
    ) -> bool {
        let (size, top) = (picture.sequence.size, (self.row * CTU_SIZE) as i32);
        let mut stripe = Stripe { planes: Stripe::blank_planes(size), top };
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
            if let Prediction::Inter { motions: [motion, _], .. } = unit.prediction {
                (0..3).for_each(|plane| {
                    picture.predict(&mut interpolator, motion, plane, rect, stripe.view_mut(plane, rect))
                });
            }
            reconstructor.complete(picture.kernels, &picture.sequence, (unit, &decisions.residuals), &mut stripe);
            (0..3).all(|plane| stripe.view(plane, rect).rows().eq(unfiltered.view(plane, rect).rows()))
        })
    }

    /// Whether deblocking the spot's row of `unfiltered` gives the device's `filtered` samples.
    pub fn is_deblocked<S: Sample>(
        &self,
        picture: &Picture<S>,
        blocks: &BlockMap,
        unfiltered: &mut Planes<S>,
        filtered: &Planes<S>,
    ) -> bool {
        let area = picture.sequence.size.ctu_row(self.row);
        Deblocker { kernels: picture.kernels, sequence: &picture.sequence, slice: &picture.slice }
            .filter_row(blocks, area, unfiltered);
        // The first and last lines also depend on the rows of CTUs above and below.
        let inner =
            Rect::new(0, area.y + DEBLOCKED_ROWS as i32, area.width, area.height.saturating_sub(2 * DEBLOCKED_ROWS));
        (0..3).all(|plane| unfiltered.view(plane, inner).rows().eq(filtered.view(plane, inner).rows()))
    }
}
