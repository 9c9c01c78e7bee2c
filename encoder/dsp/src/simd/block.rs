//! Copying, averaging and halving blocks.

use super::memory::{Block, BlockMut};
use super::register::V;
use crate::{Rect, Sample, View, ViewMut};

/// Evaluates `$body` with `$x` and `$y` at each tile of `$columns` by `$rows` in a block of `$width` by `$height`, a
/// multiple of 4. The named blocks are cut to four rows at a time, and `$y` counts within those.
macro_rules! each_tile {
    ($width:expr, $height:expr, ($columns:expr, $rows:expr), [$($block:ident),*], |$x:ident, $y:ident| $body:expr) => {
        for band in 0..$height / 4 {
            $(let $block = $block.rows(4 * band, 4);)*
            for row in 0..4 / $rows {
                for column in 0..$width / $columns {
                    let ($x, $y) = (column * $columns, row * $rows);
                    $body;
                }
            }
        }
    };
}
pub(super) use each_tile;

/// The columns and rows of a block of this width that one register holds as words.
#[inline(always)]
pub(super) const fn word_tile(width: usize) -> (usize, usize) {
    if width < 16 { (width, 16 / width) } else { (16, 1) }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn copy<S: Sample, const W: usize>(target: &mut ViewMut<S>, source: &View<S>) {
    let (height, count) = (target.height(), W.min(32 / size_of::<S>()));
    let (target, source) = (BlockMut::of_mut(target, W, height), Block::of(source, W, height));
    each_tile!(W, height, (count, 1), [target, source], |x, y| target.put_run(count, x, y, source.run(count, x, y)));
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn average<S: Sample, const W: usize>(target: &mut ViewMut<S>, a: &View<S>, b: &View<S>) {
    let (height, count) = (target.height(), W.min(32 / size_of::<S>()));
    let (target, a, b) = (BlockMut::of_mut(target, W, height), Block::of(a, W, height), Block::of(b, W, height));
    each_tile!(W, height, (count, 1), [target, a, b], |x, y| {
        let (a, b) = (a.run(count, x, y), b.run(count, x, y));
        target.put_run(count, x, y, if S::DEPTH == 8 { a.mean_u8(b) } else { a.mean_u16(b) })
    });
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
pub(super) fn halve<S: Sample>(target: &mut ViewMut<S>, source: &View<S>) {
    let (width, height) = (target.width(), target.height());
    if width < 16 {
        return crate::block::halve(target.whole(), *source);
    }
    for y in 0..height {
        let row = BlockMut::packed_mut(target.row(y), width);
        let rows = Block::of(&source.part(Rect::new(0, 2 * y as i32, 2 * width, 2)), 2 * width, 2);
        for column in 0..width.div_ceil(16) {
            let x = (16 * column).min(width - 16);
            let quads = rows.part(2 * x, 0, 32, 2);
            let sums = if S::DEPTH == 8 {
                quads.run(32, 0, 0).dot8(V::splat8(1)).add16(quads.run(32, 0, 1).dot8(V::splat8(1)))
            } else {
                let left = quads.run(16, 0, 0).add16(quads.run(16, 0, 1)).pair_sums();
                left.pack16(quads.run(16, 16, 0).add16(quads.run(16, 16, 1)).pair_sums()).in_order()
            };
            row.put_words(16, x, 0, sums.round16(2));
        }
    }
}
