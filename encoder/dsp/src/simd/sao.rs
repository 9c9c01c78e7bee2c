//! Sample adaptive offset. Each sample's category is a key of one byte, so that both depths share the rest.

use super::memory::{Block, BlockMut, Scratch, clip};
use super::register::{V, array, constant, table};
use crate::sao::{self, Classifier, NEIGHBOURS, Offsets, SHAPES, Statistics, Tally};
use crate::{Sample, View, ViewMut};

/// Samples to a register of keys.
const RUN: usize = 32;
/// Registers in the largest block. So few that counts fit bytes, and the sums of byte pairs fit words.
const RUNS: usize = 64 * 64 / RUN;
/// Turns unsigned bytes into signed ones in the same order, and back.
const FLIP: i8 = i8::MIN;

/// The bordered block, wide enough for whole runs.
#[inline(always)]
fn whole_runs<S: Sample>(bordered: View<S>, width: usize) -> Option<Block<S>> {
    Block::overrunning(&bordered, (width.next_multiple_of(RUN) + 2) as u16)
}

/// The sum of the signs of each sample's differences from its two neighbours, for a run with its border.
#[inline(always)]
fn shapes<S: Sample>(bordered: Block<S>, class: usize) -> V {
    let mut sums = [V::ZERO; 2];
    for (x, y) in NEIGHBOURS[class] {
        if S::DEPTH == 8 {
            let flip = V::splat8(FLIP);
            let (centre, neighbour) = (bordered.run(RUN, 1, 1).xor(flip), bordered.run(RUN, x, y).xor(flip));
            sums[0] = sums[0].add8(neighbour.greater8(centre)).sub8(centre.greater8(neighbour));
        } else {
            sums = array!(2, |half| {
                let difference = bordered.run(16, 16 * half + 1, 1).sub16(bordered.run(16, 16 * half + x, y));
                sums[half].add16(V::splat16(1).sign16(difference))
            });
        }
    }
    if S::DEPTH == 8 { sums[0] } else { sums[0].pack8(sums[1]).in_order() }
}

/// The band of each sample of a run with its border.
#[inline(always)]
fn bands<S: Sample>(bordered: Block<S>) -> V {
    let shift = S::DEPTH - 5;
    if S::DEPTH == 8 {
        bordered.run(RUN, 1, 1).shr_u16(shift).and(V::splat8(31))
    } else {
        bordered.run(16, 1, 1).shr_u16(shift).pack8(bordered.run(16, 17, 1).shr_u16(shift)).in_order()
    }
}

/// Source less deblocked as two signed digits of base 256, low first.
#[inline(always)]
fn error_digits<S: Sample>(source: Block<S>, bordered: Block<S>) -> [V; 2] {
    if S::DEPTH == 8 {
        let (source, deblocked, flip) = (source.run(RUN, 0, 0), bordered.run(RUN, 1, 1), V::splat8(FLIP));
        let low = source.sub8(deblocked);
        return [low, deblocked.xor(flip).greater8(source.xor(flip)).sub8(V::ZERO.greater8(low))];
    }
    let [a, b]: [V; 2] = array!(2, |half| source.run(16, 16 * half, 0).sub16(bordered.run(16, 16 * half + 1, 1)));
    [a.shl16(8).shr16(8).pack8(b.shl16(8).shr16(8)).in_order(), a.round16(8).pack8(b.round16(8)).in_order()]
}

/// The keys and errors of a block, one run to a row.
#[derive(Clone, Copy)]
struct Runs<'a> {
    keys: BlockMut<'a, u8>,
    /// The digits of [`error_digits`], made unsigned.
    digits: [BlockMut<'a, u8>; 2],
    has_high_digits: bool,
}

impl Runs<'_> {
    /// The tallies of four keys.
    #[inline(always)]
    fn tally(self, wanted: [i32; 4]) -> [Tally; 4] {
        let mut tallies = vectorised!(tally_digit(self.keys, self.digits[0], wanted));
        if self.has_high_digits {
            for (tally, high) in tallies.iter_mut().zip(vectorised!(tally_digit(self.keys, self.digits[1], wanted))) {
                tally.error += 256 * high.error;
            }
        }
        tallies
    }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
fn tally_digit(keys: BlockMut<u8>, digits: BlockMut<u8>, wanted: [i32; 4]) -> [Tally; 4] {
    let (mut counts, mut sums) = ([V::ZERO; 4], [V::ZERO; 4]);
    let digits = digits.rows(0, keys.height());
    for run in 0..keys.height() {
        for category in 0..4 {
            let members = keys.run(RUN, 0, run).equal8(V::splat8(wanted[category] as i8));
            counts[category] = counts[category].sub8(members);
            sums[category] = sums[category].sub16(digits.run(RUN, 0, run).dot8(members));
        }
    }
    let mut tallies = [Tally::default(); 4];
    for ((tally, counts), sums) in tallies.iter_mut().zip(counts).zip(sums) {
        let count = counts.sad8(V::ZERO).sum32() as i32;
        let sum = sums.xor(V::splat16(i16::MIN)).pair_sums().sum32() as i32 + (16 << 15);
        *tally = Tally { count, error: sum - 128 * count };
    }
    tallies
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn statistics<S: Sample>(source: View<S>, bordered: View<S>, with_bands: bool) -> Statistics {
    let (width, height) = (source.width(), source.height());
    let originals = Block::overrunning(&source, width.next_multiple_of(RUN) as u16);
    let (Some(originals), Some(deblocked)) = (originals, whole_runs(bordered, width)) else {
        return sao::statistics(source, bordered, with_bands);
    };
    let strips = width.div_ceil(RUN);
    let mut scratch = [Scratch::<u8, RUN, RUNS>::new(), Scratch::new(), Scratch::new()];
    // SAFETY: each pass of `each_run` fills the blocks that it is for, before a tally reads them.
    let [keys, low, high] = scratch.each_mut().map(|scratch| unsafe { scratch.block() }.rows(0, strips * height));

    // `$beyond` marks the columns past the block's last.
    macro_rules! each_run {
        (|$run:ident, $bordered:ident, $beyond:ident $(, $source:ident)?| $body:expr) => {
            for strip in 0..strips {
                let last_column = V::splat8(((width - RUN * strip).min(RUN) - 1) as i8);
                let $beyond = constant!([0i8; RUN], |i| i as i8).greater8(last_column);
                for y in 0..height {
                    let ($run, $bordered) = (strip * height + y, deblocked.part(RUN * strip, y, RUN + 2, 3));
                    $(let $source = originals.part(RUN * strip, y, RUN, 1);)?
                    $body;
                }
            }
        };
    }
    let mut any_high = V::ZERO;
    each_run!(|run, bordered, beyond, source| {
        let digits = error_digits(source, bordered);
        any_high = any_high.or(beyond.clears(digits[1]));
        low.put_run(RUN, 0, run, digits[0].xor(V::splat8(FLIP)));
        high.put_run(RUN, 0, run, digits[1].xor(V::splat8(FLIP)))
    });
    let runs = Runs { keys, digits: [low, high], has_high_digits: !any_high.is_zero() };
    let mut statistics = Statistics::default();
    for (class, tallies) in statistics.edges.iter_mut().enumerate() {
        each_run!(|run, bordered, beyond| keys.put_run(RUN, 0, run, beyond.clears(shapes(bordered, class))));
        *tallies = runs.tally(SHAPES);
    }
    if with_bands {
        // Bit n stands for the four bands from 4n.
        let (bits, mut present) = (constant!([0u8; 32], |i| 1 << (i % 8)), V::ZERO);
        each_run!(|run, bordered, beyond| {
            let bands = bands(bordered);
            present = present.or(bits.shuffle8(bands.shr_u16(2).and(V::splat8(7)).or(beyond)));
            keys.put_run(RUN, 0, run, bands.or(beyond))
        });
        for (four, tallies) in (0..8).zip(statistics.bands.as_chunks_mut::<4>().0) {
            if !present.and(V::splat8(1 << four)).is_zero() {
                *tallies = runs.tally([4 * four, 4 * four + 1, 4 * four + 2, 4 * four + 3]);
            }
        }
    }
    statistics
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn apply<S: Sample>(mut target: ViewMut<S>, bordered: View<S>, offsets: Offsets) {
    let (width, height) = (target.width(), target.height());
    let Some(deblocked) = whole_runs(bordered, width) else { return sao::apply(target, bordered, offsets) };
    for x in (0..width).step_by(RUN) {
        // The last run of a wide block overlaps the one before it.
        let x = x.min(width.saturating_sub(RUN));
        let deblocked = deblocked.part(x, 0, RUN + 2, height + 2);
        for y in 0..height {
            let mut run = [S::default(); RUN];
            correct(BlockMut::packed_mut(&mut run, RUN), deblocked.rows(y, 3), offsets);
            match target.row(y)[x..].first_chunk_mut() {
                Some(whole) => *whole = run,
                None => target.row(y).copy_from_slice(&run[..width]),
            }
        }
    }
}

#[inline(always)]
fn correct<S: Sample>(run: BlockMut<S>, bordered: Block<S>, Offsets { classifier, values }: Offsets) {
    // Keys 0 to 3 pick an offset, and the others pick zero.
    let keys = match classifier {
        Classifier::Bands(first) => {
            bands(bordered).sub8(V::splat8(first as i8)).and(V::splat8(31)).min_u8(V::splat8(4))
        }
        Classifier::Edges(class) => {
            let categories = constant!([0u8; 32], |i| [0, 1, 4, 2, 3, 4, 4, 4][i % 8]);
            categories.shuffle8(shapes(bordered, usize::from(class & 3)).add8(V::splat8(2)))
        }
    };
    let offsets = V::from32(bytemuck::cast(values)).repeat64().shuffle8(keys);
    if S::DEPTH == 8 {
        let flip = V::splat8(FLIP);
        return run.put_run(RUN, 0, 0, bordered.run(RUN, 1, 1).xor(flip).saturating_add8(offsets).xor(flip));
    }
    for (x, offsets) in [(0, offsets), (16, offsets.swap_lanes())] {
        run.put_run(16, x, 0, clip::<S>(bordered.run(16, x + 1, 1).add16(offsets.widen8())));
    }
}
