//! The decoder's buffer: bits enter at its rate until it is full, and each picture leaves whole.

use crate::api::settings::Vbv;

/// How full the buffer is when decoding starts, as in x265; the aim after each mini-GOP; and the least that is planned.
const INITIAL: f64 = 0.9;
const TARGET: f64 = 0.75;
const RESERVE: f64 = 0.25;
/// The share of the rate that refills a buffer which is below its target.
const RECOVERY: f64 = 0.25;

/// What enters the buffer before a picture leaves it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Inflow {
    /// The bits since the picture before, and those expected between later ones.
    bits: f64,
    usual_bits: f64,
    size: f64,
}

impl Inflow {
    /// For an `interval` of so many frames at `fps`, when later ones are expected to take `usual_interval`.
    pub fn new(vbv: Vbv, fps: f64, interval: f64, usual_interval: f64) -> Self {
        let refill = 1000.0 * f64::from(vbv.max_rate) / fps;
        Self { bits: refill * interval, usual_bits: refill * usual_interval, size: 1000.0 * f64::from(vbv.buffer_size) }
    }
}

/// The buffer at one moment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Buffer {
    pub size: f64,
    /// The bits that are expected to enter between two pictures.
    pub refill: f64,
    pub fullness: f64,
}

impl Buffer {
    pub fn new(vbv: Vbv, fps: f64) -> Self {
        let Inflow { usual_bits, size, .. } = Inflow::new(vbv, fps, 0.0, 1.0);
        Self { size, refill: usual_bits, fullness: INITIAL * size }
    }

    /// Just before the next picture leaves.
    pub fn filled(self, inflow: Inflow) -> Self {
        Self { size: inflow.size, refill: inflow.usual_bits, fullness: (self.fullness + inflow.bits).min(inflow.size) }
    }

    /// Just after the next picture has left, if it has `bits`.
    pub fn after(self, (inflow, bits): (Inflow, f64)) -> Self {
        let filled = self.filled(inflow);
        Self { fullness: (filled.fullness - bits).max(0.0), ..filled }
    }

    /// Whether pictures of these sizes keep a reserve, and leave enough for those after them.
    /// An intra picture may leave less, since those after it are the cheaper for it.
    pub fn sustains(self, inflows: &[Inflow], sizes: impl Iterator<Item = f64>, has_intra: bool) -> bool {
        let start = self.filled(inflows[0]);
        let recovered = start.fullness + RECOVERY * start.refill * inflows.len() as f64;
        let target = if has_intra { 0.0 } else { recovered.min(TARGET * start.size) };
        let mut buffer = self;
        for (&inflow, bits) in inflows.iter().zip(sizes) {
            let Self { size, fullness, .. } = buffer.filled(inflow);
            if bits > fullness - (RESERVE * size).min(fullness / 2.0) {
                return false;
            }
            buffer = buffer.after((inflow, bits));
        }
        (buffer.fullness + buffer.refill).min(buffer.size) >= target.min(buffer.size)
    }
}
