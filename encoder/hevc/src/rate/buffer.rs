//! The decoder's buffer: bits enter at a fixed rate until it is full, and each picture leaves whole.

use crate::api::settings::Vbv;

/// How full the buffer is when decoding starts, as in x265; the aim after each mini-GOP; and the least that is planned.
const INITIAL: f64 = 0.9;
const TARGET: f64 = 0.75;
const RESERVE: f64 = 0.25;
/// The share of the rate that refills a buffer which is below its target.
const RECOVERY: f64 = 0.25;

/// The buffer, just before a picture leaves.
#[derive(Clone, Copy, Debug)]
pub(super) struct Buffer {
    pub size: f64,
    /// The bits that enter between two pictures.
    pub refill: f64,
    pub fullness: f64,
}

impl Buffer {
    pub fn new(vbv: Vbv, fps: f64) -> Self {
        let size = 1000.0 * f64::from(vbv.buffer_size);
        Self { size, refill: 1000.0 * f64::from(vbv.max_rate) / fps, fullness: INITIAL * size }
    }

    /// The buffer one picture of `bits` later.
    pub fn after(self, bits: f64) -> Self {
        Self { fullness: ((self.fullness - bits).max(0.0) + self.refill).min(self.size), ..self }
    }

    /// Whether pictures of these sizes keep a reserve, and leave enough for those after them.
    /// An intra picture may leave less, since those after it are the cheaper for it.
    pub fn sustains(self, sizes: impl ExactSizeIterator<Item = f64>, has_intra: bool) -> bool {
        let recovered = self.fullness + RECOVERY * self.refill * sizes.len() as f64;
        let target = if has_intra { 0.0 } else { recovered.min(TARGET * self.size) };
        let mut buffer = self;
        for bits in sizes {
            if bits > buffer.fullness - (RESERVE * self.size).min(buffer.fullness / 2.0) {
                return false;
            }
            buffer = buffer.after(bits);
        }
        buffer.fullness >= target
    }
}
