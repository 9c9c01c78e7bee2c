//! Scene cuts, told from flashes and from scenes that are simply hard to predict.

use super::likeness::Thumbnail;
use super::survey::Survey;

/// The longest flash, in frames.
pub(super) const FLASH: u64 = 2;

impl AsRef<Thumbnail> for Survey {
    fn as_ref(&self) -> &Thumbnail {
        &self.thumbnail
    }
}

/// Whether a frame opens a new scene.
///
/// A frame's novelty is the share of its texture that its predecessor does not predict. `novelties` are those of the
/// frame before and of this one. `before` ends with the frame before, and `after` starts with this one.
pub(super) fn is_cut<T: AsRef<Thumbnail>>(sensitivity: u32, novelties: [f32; 2], before: &[&T], after: &[&T]) -> bool {
    // At the default sensitivity this is 0.51. Busy scenes reach about 0.3, and cuts 0.8.
    let threshold = 0.85 * (1.0 - sensitivity as f32 / 100.0);
    let [usual, novelty] = novelties;
    if sensitivity == 0 || novelty < threshold || novelty < usual + 0.4 * threshold {
        return false;
    }
    let differ = |current: &T, reference: &T| current.as_ref().compare(reference.as_ref()).novelty >= threshold;
    let Some((last, earlier)) = before.split_last() else { return false };
    // Around a flash the old scene comes back.
    after[1..].iter().all(|later| differ(later, last)) && earlier.iter().all(|earlier| differ(after[0], earlier))
}
