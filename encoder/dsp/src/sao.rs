//! Sample adaptive offset (H.265 8.7.3): what each offset would correct, and applying the chosen ones.

use crate::{Sample, View, ViewMut};

/// The samples of one category.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How many there are.
    pub count: i32,
    /// The sum of source minus deblocked.
    pub error: i32,
}

/// The tallies of one block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// By SaoEoClass, then by edgeIdx less one: valley, concave corner, convex corner, peak.
    pub edges: [[Tally; 4]; 4],
    /// By band.
    pub bands: [Tally; 32],
}

/// How samples are put into categories.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Classifier {
    /// Four bands from this sao_band_position, wrapping round.
    Bands(u8),
    /// This SaoEoClass: horizontal, vertical, 135 degrees or 45 degrees.
    Edges(u8),
}

/// The SAO parameters of one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offsets {
    /// Picks each sample's offset.
    pub classifier: Classifier,
    /// SaoOffsetVal 1 to 4.
    pub values: [i8; 4],
}

/// For each SaoEoClass, the (x, y) in the bordered block of the two neighbours of the block's first sample.
pub(crate) const NEIGHBOURS: [[(usize, usize); 2]; 4] =
    [[(0, 1), (2, 1)], [(1, 0), (1, 2)], [(0, 0), (2, 2)], [(2, 0), (0, 2)]];

/// The sum of the signs of a sample's differences from its two neighbours, for each category.
pub(crate) const SHAPES: [i32; 4] = [-2, -1, 1, 2];

/// The samples of row `y` inside the border, each with its shape in an edge class.
#[inline]
fn shapes<S: Sample>(bordered: View<S>, class: usize, y: usize) -> impl Iterator<Item = (i32, i32)> {
    let [first, second] = NEIGHBOURS[class].map(|(x, down)| &bordered.row(y + down)[x..]);
    let neighbours = first.iter().zip(second);
    let inner = &bordered.row(y + 1)[1..bordered.width() - 1];
    inner.iter().zip(neighbours).map(|(sample, (a, b))| ((*sample).into(), sample.cmp(a) as i32 + sample.cmp(b) as i32))
}

pub(crate) fn statistics<S: Sample>(source: View<S>, bordered: View<S>, bands: bool) -> Statistics {
    let mut statistics = Statistics::default();
    for (class, tallies) in statistics.edges.iter_mut().enumerate() {
        for (y, originals) in source.rows().enumerate() {
            for ((sample, shape), &original) in shapes(bordered, class, y).zip(originals) {
                for (tally, wanted) in tallies.iter_mut().zip(SHAPES) {
                    tally.count += i32::from(shape == wanted);
                    tally.error += if shape == wanted { original.into() - sample } else { 0 };
                }
            }
        }
    }
    if bands {
        for (y, originals) in source.rows().enumerate() {
            for (&sample, &original) in bordered.row(y + 1)[1..].iter().zip(originals) {
                let tally = &mut statistics.bands[(sample.into() >> (S::DEPTH - 5)) as usize & 31];
                tally.count += 1;
                tally.error += original.into() - sample.into();
            }
        }
    }
    statistics
}

pub(crate) fn apply<S: Sample>(mut target: ViewMut<S>, bordered: View<S>, offsets: Offsets) {
    let offset = |key: i32, keys: [i32; 4]| -> i32 {
        (0..4).map(|index| if key == keys[index] { offsets.values[index].into() } else { 0 }).sum()
    };
    for y in 0..target.height() {
        match offsets.classifier {
            Classifier::Bands(first) => {
                for (corrected, &sample) in target.row(y).iter_mut().zip(&bordered.row(y + 1)[1..]) {
                    let band = ((sample.into() >> (S::DEPTH - 5)) - i32::from(first)) & 31;
                    *corrected = S::clip(sample.into() + offset(band, [0, 1, 2, 3]));
                }
            }
            Classifier::Edges(class) => {
                for (corrected, (sample, shape)) in target.row(y).iter_mut().zip(shapes(bordered, class.into(), y)) {
                    *corrected = S::clip(sample + offset(shape, SHAPES));
                }
            }
        }
    }
}
