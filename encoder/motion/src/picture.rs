//! A picture as the search sees it: 8-bit luma and its pyramid.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hevc_me_dsp::{Plane, Rect, Recycler, Sample, Simd, View};
use hevc_me_gpu::partition::Grid;

const REDUCED_PADDING: usize = 48;

/// Padded 8-bit luma at full size (level 0), half size (level 1), and so on to level 4 at least.
///
/// Every level is padded enough for a scout block at any vector that the scout returns, with the 8-tap margin.
#[derive(Debug)]
pub struct SearchPicture {
    id: u64,
    simd: Simd,
    levels: Vec<Arc<Plane<u8>>>,
}

impl SearchPicture {
    /// Of level 0. It holds a whole CTU and the interpolation margin, so that a block further out equals one inside it.
    pub const PADDING: usize = 96;

    /// Takes the top eight bits of `luma`. Its edges repeat to make each side a multiple of 8.
    pub fn new<S: Sample>(simd: Simd, luma: View<S>) -> Self {
        let home = Recycler::default();
        Self::above(simd, &home, Arc::new(top_eight_bits(&home, luma)))
    }

    /// [`SearchPicture::new`] of a padded plane whose sides are multiples of 8. One of 8 bits with enough padding is
    /// shared, not copied.
    pub fn sharing<S: Sample>(simd: Simd, home: &Recycler, luma: &Arc<Plane<S>>) -> Self {
        match (Arc::clone(luma) as Arc<dyn Any + Send + Sync>).downcast::<Plane<u8>>() {
            Ok(bytes) if bytes.padding() == Self::PADDING => Self::above(simd, home, bytes),
            _ => Self::above(simd, home, Arc::new(top_eight_bits(home, luma.view(luma.bounds())))),
        }
    }

    fn above(simd: Simd, home: &Recycler, full_size: Arc<Plane<u8>>) -> Self {
        let coarsest = hevc_me_gpu::scout::coarsest_level(full_size.width(), full_size.height());
        let mut levels = vec![full_size];
        for finer in 0..coarsest as usize {
            levels.push(Arc::new(halved(simd, home, &levels[finer])));
        }
        Self { id: next_id(), simd, levels }
    }

    /// The same samples as a picture that no device holds yet.
    pub fn unseen_copy(&self) -> Self {
        Self { id: next_id(), levels: self.levels.clone(), ..*self }
    }

    /// The instruction set that built the pyramid, and that every search for this picture's blocks uses on the CPU.
    pub fn simd(&self) -> Simd {
        self.simd
    }

    /// The picture reduced by `2^level`.
    #[inline]
    pub fn level(&self, level: u32) -> &Plane<u8> {
        &self.levels[level as usize]
    }

    /// The number of the smallest level.
    pub fn coarsest_level(&self) -> u32 {
        self.levels.len() as u32 - 1
    }

    /// The picture's CTUs.
    pub fn grid(&self) -> Grid {
        Grid::new(self.levels[0].width(), self.levels[0].height())
    }

    /// Tells this picture from every other, also from those that are gone.
    pub fn id(&self) -> u64 {
        self.id
    }
}

/// A block, no wider or higher than the padding, of a plane whose edges repeat for ever.
#[inline]
pub(crate) fn view_anywhere(plane: &Plane<u8>, block: Rect) -> View<'_, u8> {
    let x = block.x.clamp(-(block.width as i32), plane.width() as i32);
    let y = block.y.clamp(-(block.height as i32), plane.height() as i32);
    plane.view(Rect { x, y, ..block })
}

fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

fn top_eight_bits<S: Sample>(home: &Recycler, luma: View<S>) -> Plane<u8> {
    let [width, height] = [luma.width(), luma.height()].map(|side| side.next_multiple_of(8));
    let mut plane = Plane::new_in(home, width, height, SearchPicture::PADDING);
    for y in 0..plane.height() {
        let (shown, added) = plane.row_mut(y).split_at_mut(luma.width());
        for (target, &sample) in shown.iter_mut().zip(luma.row(y.min(luma.height() - 1))) {
            *target = (sample.into() >> (S::DEPTH - 8)) as u8;
        }
        added.fill(shown[shown.len() - 1]);
    }
    plane.pad();
    plane
}

fn halved(simd: Simd, home: &Recycler, finer: &Plane<u8>) -> Plane<u8> {
    let (width, height) = (finer.width().div_ceil(2), finer.height().div_ceil(2));
    let mut plane = Plane::new_in(home, width, height, REDUCED_PADDING);
    let source = finer.view(Rect::new(0, 0, 2 * width, 2 * height));
    u8::kernels(simd).halve(plane.view_mut(Rect::new(0, 0, width, height)), source);
    plane.pad();
    plane
}
