//! A picture as the search sees it: 8-bit luma and its pyramid.

use std::any::Any;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hevc_me_dsp::{Filler, Plane, Rect, Recycler, Sample, Simd, View, ViewMut};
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
        Self::mapping(simd, &Recycler::default(), luma, top_eight_bits)
    }

    /// The same, of what `map` makes of each sample.
    pub fn mapping<S: Sample>(simd: Simd, home: &Recycler, luma: View<S>, map: impl Fn(S) -> u8) -> Self {
        let (shown, mut rows) = ([luma.width(), luma.height()], luma.rows());
        let Ok((_, picture)) = Self::filling(simd, home, shown, Self::PADDING, |strip| {
            for (target, row) in strip.chunks_mut(luma.width()).zip(&mut rows) {
                target.iter_mut().zip(row).for_each(|(to, &from)| *to = map(from));
            }
            Ok::<_, Infallible>(())
        });
        picture
    }

    /// Makes a luma plane by [`Plane::fill`], and its picture from the strips while they are in the cache. At eight bits the
    /// two share their samples, so the plane then has [`SearchPicture::PADDING`] and not `deep_padding`.
    pub fn filling<S: Sample, E>(
        simd: Simd,
        home: &Recycler,
        shown: [usize; 2],
        deep_padding: usize,
        write: impl FnMut(&mut [S]) -> Result<(), E>,
    ) -> Result<(Arc<Plane<S>>, Self), E> {
        let ([width, height], is_deep) = (shown.map(|side| side.next_multiple_of(8)), S::DEPTH > 8);
        let mut luma = Plane::new_in(home, width, height, if is_deep { deep_padding } else { Self::PADDING });
        let mut shallow = is_deep.then(|| Plane::new_in(home, width, height, Self::PADDING));
        let mut reduced = [1, 2, 3].map(|level| Plane::new_in(home, width >> level, height >> level, REDUCED_PADDING));
        let mut reducer = Reducer::new(simd, shallow.as_mut(), &mut reduced);
        luma.fill(shown, write, move |strip| reducer.put(strip))?;
        let luma = Arc::new(luma);
        let shared = || (Arc::clone(&luma) as Arc<dyn Any + Send + Sync>).downcast().expect("it has eight bits");
        let mut levels = vec![shallow.map_or_else(shared, Arc::new)];
        levels.extend(reduced.map(Arc::new));
        for finer in levels.len() - 1..hevc_me_gpu::scout::coarsest_level(width, height) as usize {
            levels.push(Arc::new(halved(simd, home, &levels[finer])));
        }
        Ok((luma, Self { id: next_id(), simd, levels }))
    }

    /// The same samples as a picture that no device holds yet, and that is searched with this instruction set.
    pub fn unseen_copy(&self, simd: Simd) -> Self {
        Self { id: next_id(), simd, levels: self.levels.clone() }
    }

    /// The instruction set that every search for this picture's blocks uses on the CPU.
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

/// Fills the levels whose sides halve exactly, from strips of full-size luma.
struct Reducer<'a> {
    simd: Simd,
    /// Each level's filler, and its latest strip. Level 0 has none if it is the luma itself.
    shallow: Option<(Filler<'a, u8>, Vec<u8>)>,
    reduced: [(Filler<'a, u8>, Vec<u8>); 3],
}

impl<'a> Reducer<'a> {
    fn new(simd: Simd, shallow: Option<&'a mut Plane<u8>>, reduced: &'a mut [Plane<u8>; 3]) -> Self {
        let start = |plane: &'a mut Plane<u8>| (plane.filler(plane.height()), Vec::new());
        Self { simd, shallow: shallow.map(start), reduced: reduced.each_mut().map(start) }
    }

    fn put<S: Sample>(&mut self, strip: View<S>) {
        let packed = |samples| View::new(samples, strip.width(), strip.width(), strip.height());
        let mut finer = packed(bytemuck::cast_slice(strip.samples()));
        if let Some((filler, samples)) = &mut self.shallow {
            samples.clear();
            samples.extend(strip.samples().iter().copied().map(top_eight_bits));
            finer = packed(samples);
            filler.put(finer);
        }
        for (filler, samples) in &mut self.reduced {
            let (width, height) = (finer.width() / 2, finer.height() / 2);
            samples.resize(width * height, 0);
            u8::kernels(self.simd).halve(ViewMut::new(samples, width, width, height), finer);
            finer = View::new(samples, width, width, height);
            filler.put(finer);
        }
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

fn top_eight_bits<S: Sample>(sample: S) -> u8 {
    (sample.into() >> (S::DEPTH - 8)) as u8
}

fn halved(simd: Simd, home: &Recycler, finer: &Plane<u8>) -> Plane<u8> {
    let (width, height) = (finer.width().div_ceil(2), finer.height().div_ceil(2));
    let mut plane = Plane::new_in(home, width, height, REDUCED_PADDING);
    let source = finer.view(Rect::new(0, 0, 2 * width, 2 * height));
    u8::kernels(simd).halve(plane.view_mut(Rect::new(0, 0, width, height)), source);
    plane.pad();
    plane
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_level_is_the_halved_level_above_it_with_its_edges_repeated() {
        for (width, height) in [(1, 1), (77, 131), (72, 66), (200, 64)] {
            let deep = Vec::from_iter((0..width * height).map(|index| (index * index % 1021) as u16));
            let (home, luma) = (Recycler::default(), View::new(&deep, width, width, height));
            let mut rest = &deep[..];
            let Ok((_, picture)) = SearchPicture::filling(Simd::Best, &home, [width, height], 4, |rows| {
                rows.copy_from_slice(rest.split_off(..rows.len()).unwrap());
                Ok::<_, Infallible>(())
            });
            let bytes = Vec::from_iter(deep.iter().map(|sample| (sample >> 2) as u8));
            let Grid { width: coded_width, height: coded_height } = picture.grid();
            let shown = View::new(&bytes, width, width, height);
            let mut expected = Plane::extending(&home, shown, coded_width, coded_height, SearchPicture::PADDING);
            let narrowed = SearchPicture::new(Simd::Best, luma);
            for level in 0..=picture.coarsest_level() {
                let whole = expected.bounds().grown([expected.padding(); 2]);
                let is_right =
                    |picture: &SearchPicture| picture.level(level).view(whole).rows().eq(expected.view(whole).rows());
                assert!(is_right(&picture) && is_right(&narrowed), "level {level} of {width}x{height}");
                expected = halved(Simd::Best, &home, &expected);
            }
        }
    }
}
