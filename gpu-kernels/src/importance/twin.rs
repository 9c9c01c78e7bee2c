//! The definition of what the kernel computes.

use hevc_me_dsp::QpelMv;

use super::{Block, Inherited, Kinship, Lineage, UNIT};

/// Keeps an amount within 20 bits.
const MOST_IMPORTANCE: u32 = 1000 * UNIT;
/// Keeps flat blocks, where every prediction is good, from counting as unpredicted.
const INTRA_HEADER_SATD: u32 = 16;
/// Keeps its square within 30 bits. Next to nothing is passed on by then.
const LARGEST_RESIDUAL: u32 = 1 << 15;
/// log2 of a block's side, in the quarter samples of a vector.
const SIDE_LOG2: u32 = 6;

impl Lineage {
    /// Has every picture pass its importance on.
    pub fn pass_on(&mut self) {
        let mut inherited = std::mem::take(&mut self.inherited);
        for (picture, Kinship { heirs, .. }) in self.bequeathers() {
            let amounts = self.bequests(picture, &inherited);
            for (list, heir) in heirs.into_iter().enumerate().filter_map(|(list, heir)| Some((list, heir?))) {
                self.bequeath((picture, list), &amounts, &mut inherited[self.blocks_of(heir)]);
            }
        }
        self.inherited = inherited;
    }

    /// Whether the last base picture has passed on what it should, given what it has inherited itself.
    pub(super) fn has_right_last_bequest(&self, inherited: &[Inherited]) -> bool {
        let last = self.bequeathers().find_map(|(picture, Kinship { heirs, is_base })| {
            heirs[0].filter(|_| is_base).map(|heir| (picture, &inherited[self.blocks_of(heir)]))
        });
        last.is_none_or(|(picture, found)| {
            let mut expected = Vec::from_iter(found.iter().map(|&[from_between, _]| [from_between, 0]));
            self.bequeath((picture, 0), &self.bequests(picture, inherited), &mut expected);
            expected == found
        })
    }

    fn bequests(&self, picture: usize, inherited: &[Inherited]) -> Vec<u32> {
        let (per_step, blocks) = (self.per_step(), self.blocks_of(picture));
        let pairs = self.blocks[blocks.clone()].iter().zip(&inherited[blocks]);
        pairs.map(|(block, inherited)| bequest(block, inherited, per_step)).collect()
    }

    /// Gives the `heir` each amount, along the vectors of one of a picture's lists.
    fn bequeath(&self, (picture, list): (usize, usize), amounts: &[u32], heir: &mut [Inherited]) {
        let ([columns, rows], word) = (self.size, usize::from(self.pictures[picture].is_base));
        let lines = self.blocks[self.blocks_of(picture)].chunks(columns).zip(amounts.chunks(columns));
        for (row, (blocks, amounts)) in lines.enumerate() {
            let used = blocks.iter().zip(amounts).enumerate().filter(|(_, (block, _))| block.uses[list] == 1);
            for (column, (block, amount)) in used {
                let QpelMv { x, y } = block.vectors[list];
                for (y, down) in overlaps(row, y).into_iter().filter(|&(y, _)| y < rows) {
                    for (x, across) in overlaps(column, x).into_iter().filter(|&(x, _)| x < columns) {
                        let sum = &mut heir[y * columns + x][word];
                        *sum = sum.wrapping_add((amount * across * down + 2048) >> (2 * SIDE_LOG2));
                    }
                }
            }
        }
    }
}

/// What a block passes on to each reference that it uses.
///
/// That is most if it copies its reference, errors included. It does so when its residual is small next to its intra
/// cost, and next to the quantiser's step, which is finer the more important the block is. With `u` the first ratio and
/// `r` the second, the amount is `(1 - u(1 + u) / 2) / (1 / importance + 0.4 r²)`.
fn bequest(block: &Block, inherited: &Inherited, per_step: u32) -> u32 {
    let importance = inherited.iter().fold(u32::from(block.own), |sum, more| sum.wrapping_add(*more));
    let satd = u32::from(block.satd);
    // These two have 12 fractional bits, and the divisor 20.
    let unpredicted = ((satd << 12) / (u32::from(block.intra_satd) + INTRA_HEADER_SATD)).min(4096);
    let copied = 4096 - ((unpredicted * (4096 + unpredicted)) >> 13);
    let residual = ((satd * per_step) >> 10).min(LARGEST_RESIDUAL);
    let amount = (copied << 18) / ((UNIT << 20) / importance.clamp(1, MOST_IMPORTANCE) + residual * residual);
    amount >> u32::from(block.uses == [1; 2])
}

/// Along one axis, the two blocks that the one at `start` overlaps when it is moved, and by how much.
#[inline]
fn overlaps(start: usize, quarters: i16) -> [(usize, u32); 2] {
    let first = start.wrapping_add_signed((quarters >> SIDE_LOG2).into());
    let second_share = quarters as u32 % (1 << SIDE_LOG2);
    [(first, (1 << SIDE_LOG2) - second_share), (first.wrapping_add(1), second_share)]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three base pictures of two blocks, each of which has passed its importance to the one before.
    fn chain(satd: u16, mv: QpelMv) -> Lineage {
        let block = Block { satd, intra_satd: 4000, own: UNIT as u16, uses: [1, 0], vectors: [mv; 2] };
        let pictures = [None, Some(0), Some(1)].map(|heir| Kinship { heirs: [heir, None], is_base: true }).into();
        let mut lineage =
            Lineage { size: [2, 1], step: 8.0, pictures, blocks: vec![block; 6], inherited: vec![[0; 2]; 6] };
        lineage.pass_on();
        lineage
    }

    #[test]
    fn a_copy_passes_all_on_along_its_vector_and_a_new_block_nothing() {
        let passed = |satd, mv| Vec::from_iter(chain(satd, mv).inherited.iter().map(|[_, from_base]| *from_base));
        assert_eq!(passed(0, QpelMv::ZERO), [2 * UNIT, 2 * UNIT, UNIT, UNIT, 0, 0]);
        assert_eq!(passed(0, QpelMv::new(16, 0))[2..4], [3 * UNIT / 4, UNIT]);
        assert_eq!(passed(4016, QpelMv::ZERO), [0; 6]);
    }

    #[test]
    fn a_wrong_bequest_of_the_last_base_picture_is_seen() {
        let lineage = chain(300, QpelMv::new(-5, 3));
        let mut inherited = lineage.inherited.clone();
        assert!(lineage.has_right_last_bequest(&inherited));
        inherited[3][1] += 1;
        assert!(!lineage.has_right_last_bequest(&inherited));
    }
}
