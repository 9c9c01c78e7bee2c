//! The table of SIMD kernels: it picks the version of each that is compiled for a block's width.
//!
//! The rest of the crate can reach this module only through [`Vectors::detect`], so all of it may assume AVX2, or on
//! Arm NEON. Each kernel is written once, against the register of `register.rs`.

/// Runs code that needs the vector instructions.
macro_rules! vectorised {
    ($code:expr) => {{
        // SAFETY: nothing in this module runs unless `Vectors::detect` has found the instructions.
        #[cfg_attr(target_arch = "aarch64", allow(unused_unsafe))]
        let result = unsafe { $code };
        result
    }};
}

mod block;
mod deblock;
mod distortion;
mod gradients;
#[cfg_attr(target_arch = "x86_64", path = "avx2.rs")]
#[cfg_attr(target_arch = "aarch64", path = "neon.rs")]
mod instructions;
mod inter;
mod intra;
mod matching;
mod memory;
mod quant;
mod register;
mod sao;
mod transform;

use self::inter::{Filter, centre};
use crate::deblock::{Direction, Strength};
use crate::gradients::GradientSums;
use crate::inter::{Phase, Weight, Weighting};
use crate::intra::Edges;
use crate::matching::BlockMatching;
use crate::plain::Plain;
use crate::quant::{Levels, Quantiser};
use crate::sao::{Offsets, Statistics};
use crate::scan::Scan;
use crate::transform::{Extent, Transform};
use crate::{Kernels, Rect, Sample, View, ViewMut};

/// Proof that the processor has the instructions.
pub(crate) struct Vectors(());

impl Vectors {
    pub fn detect() -> Option<&'static Self> {
        instructions::is_present().then_some(&Self(()))
    }

    pub fn match_blocks<W: BlockMatching>(&self, search: W) -> W::Output {
        vectorised!(matching::run(search))
    }
}

/// Evaluates `$kernel` with the constant `$name` equal to `$side` if that is listed, and else `$otherwise`.
macro_rules! specialise {
    ($side:expr, $name:ident in [$($value:literal),*] => $kernel:expr, $otherwise:expr) => {
        match $side {
            $($value => {
                const $name: usize = $value;
                vectorised!($kernel)
            })*
            _ => $otherwise,
        }
    };
}

/// Runs `$kernel` on a block whose width `$name` is a power of two, `$halves` on the two narrower parts of another,
/// and `$plain` on one that whole tiles do not cover.
macro_rules! by_width {
    ($block:ident, $name:ident => $kernel:expr, |$left:ident, $right:ident| $halves:expr, $plain:expr) => {{
        let (width, height) = ($block.width(), $block.height());
        if !(width | height).is_multiple_of(4) || width == 0 {
            return out_of_line(|| $plain);
        }
        specialise!(width, $name in [4, 8, 16, 32, 64] => $kernel, out_of_line(|| {
            let ($left, $right) = split(width, height);
            $halves
        }))
    }};
}

/// Keeps a rare path's stack frame out of the common one.
#[inline(never)]
fn out_of_line<R>(path: impl FnOnce() -> R) -> R {
    path()
}

/// The widest left part that is a power of two, and the rest.
fn split(width: usize, height: usize) -> (Rect, Rect) {
    let left = 1 << (width - 1).ilog2();
    (Rect::new(0, 0, left, height), Rect::new(left as i32, 0, width - left, height))
}

impl Vectors {
    #[inline]
    fn copy_block<S: Sample>(&self, target: &mut ViewMut<S>, source: &View<S>) {
        if target.width() > 64 {
            return Plain.copy(target.whole(), *source);
        }
        by_width!(
            target, W => block::copy::<S, W>(target, source),
            |left, right| for part in [left, right] { self.copy(target.part(part), source.part(part)) },
            Plain.copy(target.whole(), *source)
        );
    }
}

// Kernels take views by reference: copying a view that has just been built stalls on its stores.
impl<S: Sample> Kernels<S> for Vectors {
    fn copy(&self, mut target: ViewMut<S>, source: View<S>) {
        self.copy_block(&mut target, &source);
    }

    fn average(&self, mut target: ViewMut<S>, a: View<S>, b: View<S>) {
        by_width!(
            target, W => block::average::<S, W>(&mut target, &a, &b),
            |left, right| for part in [left, right] { self.average(target.part(part), a.part(part), b.part(part)) },
            Plain.average(target.whole(), a, b)
        );
    }

    fn halve(&self, mut target: ViewMut<S>, source: View<S>) {
        vectorised!(block::halve(&mut target, &source));
    }

    fn sad(&self, a: View<S>, b: View<S>) -> u32 {
        by_width!(
            a, W => distortion::sad::<S, W>(&a, &b),
            |left, right| self.sad(a.part(left), b.part(left)) + self.sad(a.part(right), b.part(right)),
            Plain.sad(a, b)
        )
    }

    fn sse(&self, a: View<S>, b: View<S>) -> u32 {
        by_width!(
            a, W => distortion::sse::<S, W>(&a, &b),
            |left, right| self.sse(a.part(left), b.part(left)) + self.sse(a.part(right), b.part(right)),
            Plain.sse(a, b)
        )
    }

    fn satd(&self, a: View<S>, b: View<S>) -> u32 {
        if !(a.width() | a.height()).is_multiple_of(8) || a.width() == 0 {
            return vectorised!(distortion::satd_fine(&a, &b));
        }
        specialise!(a.width(), W in [8, 16, 32, 64] => distortion::satd::<S, W>(&a, &b), out_of_line(|| {
            let (left, right) = split(a.width(), a.height());
            self.satd(a.part(left), b.part(left)) + self.satd(a.part(right), b.part(right))
        }))
    }

    fn satd_by_tiles(&self, a: View<S>, b: View<S>, mut tiles: ViewMut<u32>) -> u32 {
        vectorised!(distortion::satd_by_tiles(&a, &b, &mut tiles))
    }

    fn roughness(&self, block: View<S>) -> u32 {
        by_width!(
            block, W => distortion::roughness::<S, W>(&block),
            |left, right| self.roughness(block.part(left)) + self.roughness(block.part(right)),
            Plain.roughness(block)
        )
    }

    fn moments(&self, block: View<S>) -> (u32, u32) {
        by_width!(
            block, W => distortion::moments::<S, W>(&block),
            |left, right| {
                let (left, right) = (self.moments(block.part(left)), self.moments(block.part(right)));
                (left.0 + right.0, left.1 + right.1)
            },
            Plain.moments(block)
        )
    }

    fn gradient_sums(&self, bordered: View<S>, prediction: View<S>) -> GradientSums {
        vectorised!(gradients::sums(&bordered, &prediction))
    }

    fn predict_luma(&self, mut target: ViewMut<S>, window: View<S>, phase: Phase) {
        if phase == Phase::default() {
            let source = centre(&window, 3, target.width(), target.height());
            return self.copy_block(&mut target, &source);
        }
        Filter::<S, S, 4>::run(&mut target, &window, phase);
    }

    fn predict_chroma(&self, mut target: ViewMut<S>, window: View<S>, phase: Phase) {
        if phase == Phase::default() {
            let source = centre(&window, 1, target.width(), target.height());
            return self.copy_block(&mut target, &source);
        }
        Filter::<S, S, 2>::run(&mut target, &window, phase);
    }

    fn interpolate_luma(&self, mut target: ViewMut<i16>, window: View<S>, phase: Phase) {
        Filter::<S, i16, 4>::run(&mut target, &window, phase);
    }

    fn interpolate_chroma(&self, mut target: ViewMut<i16>, window: View<S>, phase: Phase) {
        Filter::<S, i16, 2>::run(&mut target, &window, phase);
    }

    fn blend(&self, mut target: ViewMut<S>, a: View<i16>, b: View<i16>) {
        by_width!(
            target, W => inter::blend::<S, W>(&mut target, &a, &b),
            |left, right| for part in [left, right] { self.blend(target.part(part), a.part(part), b.part(part)) },
            Plain.blend(target.whole(), a, b)
        );
    }

    fn blend_weighted_two(&self, mut target: ViewMut<S>, a: View<i16>, b: View<i16>, weights: [Weight; 2]) {
        by_width!(
            target, W => inter::blend_weighted::<S, W>(&mut target, &a, &b, Weighting::new::<S>(weights)),
            |left, right| for part in [left, right] {
                self.blend_weighted_two(target.part(part), a.part(part), b.part(part), weights);
            },
            Plain.blend_weighted_two(target.whole(), a, b, weights)
        );
    }

    fn smooth_edges(&self, edges: &mut Edges<S>, size: usize) {
        vectorised!(intra::smooth_edges(edges, size));
    }

    fn predict_intra_luma(&self, mut target: ViewMut<S>, edges: &Edges<S>, mode: u8) {
        specialise!(
            target.width(), N in [4, 8, 16, 32] => intra::predict::<S, N>(&mut target, edges.for_luma(N, mode), mode, true),
            no_such_size()
        );
    }

    fn predict_intra_chroma(&self, mut target: ViewMut<S>, edges: &Edges<S>, mode: u8) {
        specialise!(
            target.width(), N in [4, 8, 16, 32] => intra::predict::<S, N>(&mut target, &edges.plain, mode, false),
            no_such_size()
        );
    }

    fn intra_costs(&self, source: View<S>, edges: &Edges<S>, modes: &[u8], costs: &mut [u32]) {
        specialise!(
            source.width(), N in [4, 8, 16, 32] => intra::costs::<S, N>(&source, edges, modes, costs),
            no_such_size()
        );
    }

    fn forward_transform(&self, source: View<S>, prediction: View<S>, transform: Transform, coefficients: &mut [i16]) {
        specialise!(
            source.width(), N in [8, 16, 32] => transform::forward::<S, N>(&source, &prediction, coefficients),
            vectorised!(transform::forward_4(&source, &prediction, transform, coefficients))
        );
    }

    fn inverse_transform(&self, mut target: ViewMut<S>, coefficients: &[i16], transform: Transform, extent: Extent) {
        specialise!(
            target.width(), N in [8, 16, 32] => transform::inverse::<S, N>(&mut target, coefficients, extent),
            vectorised!(transform::inverse_4(&mut target, coefficients, transform))
        );
    }

    fn quantise(&self, coefficients: &[i16], scan: &Scan, quantiser: Quantiser, levels: &mut Levels) {
        specialise!(
            1 << scan.log2_size, N in [4, 8, 16, 32] => quant::quantise::<N>(coefficients, scan, quantiser, levels),
            no_such_size()
        );
    }

    fn deblock_luma(&self, band: ViewMut<S>, direction: Direction, strengths: &[Strength]) {
        vectorised!(deblock::luma(band, direction, strengths));
    }

    fn deblock_chroma(&self, band: ViewMut<S>, direction: Direction, limits: &[i16]) {
        vectorised!(deblock::chroma(band, direction, limits));
    }

    fn sao_statistics(&self, source: View<S>, bordered: View<S>, bands: bool) -> Statistics {
        vectorised!(sao::statistics(source, bordered, bands))
    }

    fn sao_apply(&self, target: ViewMut<S>, bordered: View<S>, offsets: Offsets) {
        vectorised!(sao::apply(target, bordered, offsets));
    }
}

#[cold]
fn no_such_size() {
    panic!("a transform block is 4, 8, 16 or 32 samples wide");
}
