//! The arithmetic encoder (H.265 9.3.4.3, in reverse).

use super::contexts::Contexts;
use super::sink::BinSink;

/// rangeTabLps of Table 9-46.
#[rustfmt::skip]
const LPS_RANGE: [[u8; 4]; 64] = [
    [128, 176, 208, 240], [128, 167, 197, 227], [128, 158, 187, 216], [123, 150, 178, 205],
    [116, 142, 169, 195], [111, 135, 160, 185], [105, 128, 152, 175], [100, 122, 144, 166],
    [95, 116, 137, 158], [90, 110, 130, 150], [85, 104, 123, 142], [81, 99, 117, 135],
    [77, 94, 111, 128], [73, 89, 105, 122], [69, 85, 100, 116], [66, 80, 95, 110],
    [62, 76, 90, 104], [59, 72, 86, 99], [56, 69, 81, 94], [53, 65, 77, 89],
    [51, 62, 73, 85], [48, 59, 69, 80], [46, 56, 66, 76], [43, 53, 63, 72],
    [41, 50, 59, 69], [39, 48, 56, 65], [37, 45, 54, 62], [35, 43, 51, 59],
    [33, 41, 48, 56], [32, 39, 46, 53], [30, 37, 43, 50], [29, 35, 41, 48],
    [27, 33, 39, 45], [26, 31, 37, 43], [24, 30, 35, 41], [23, 28, 33, 39],
    [22, 27, 32, 37], [21, 26, 30, 35], [20, 24, 29, 33], [19, 23, 27, 31],
    [18, 22, 26, 30], [17, 21, 25, 28], [16, 20, 23, 27], [15, 19, 22, 25],
    [14, 18, 21, 24], [14, 17, 20, 23], [13, 16, 19, 22], [12, 15, 18, 21],
    [12, 14, 17, 20], [11, 14, 16, 19], [11, 13, 15, 18], [10, 12, 15, 17],
    [10, 12, 14, 16], [9, 11, 13, 15], [9, 11, 12, 14], [8, 10, 12, 14],
    [8, 9, 11, 13], [7, 9, 11, 12], [7, 9, 10, 12], [7, 8, 10, 11],
    [6, 8, 9, 11], [6, 7, 9, 10], [6, 7, 8, 9], [2, 2, 2, 2],
];

/// Encodes one wavefront substream.
pub(crate) struct Emitter {
    pub contexts: Contexts,
    bytes: Vec<u8>,
    /// The interval's lower end: `pending` bits that are not yet bytes, and above them a possible carry.
    low: u64,
    pending: u32,
    range: u32,
    bins: usize,
}

impl Emitter {
    pub fn new(contexts: Contexts) -> Self {
        Self { contexts, bytes: Vec::new(), low: 0, pending: 9, range: 510, bins: 0 }
    }

    /// About how many bytes the bins so far have made.
    pub fn length(&self) -> usize {
        self.bytes.len()
    }

    /// A terminating bin of zero.
    pub fn carry_on(&mut self) {
        self.range -= 2;
        self.renormalise();
    }

    /// A terminating bin of one, then the stop bit and alignment. Returns the bytes and the count of bins.
    pub fn finish(mut self) -> (Vec<u8>, usize) {
        self.terminate();
        (self.bytes, self.bins)
    }

    fn terminate(&mut self) {
        // The interval is now two wide, so its odd member is within it; that last one is the stop bit.
        self.low = (self.low + u64::from(self.range) - 2) | 1;
        let alignment = self.pending.next_multiple_of(8) - self.pending;
        self.low <<= alignment;
        self.pending += alignment;
        self.flush(0);
    }

    #[inline]
    fn renormalise(&mut self) {
        let shift = self.range.leading_zeros() - 23;
        self.range <<= shift;
        self.low <<= shift;
        self.advance(shift, 1);
    }

    #[inline]
    fn advance(&mut self, bits: u32, bins: u32) {
        self.bins += bins as usize;
        self.pending += bits;
        if self.pending > 44 {
            self.flush(9);
        }
    }

    /// Moves whole bytes out of `low`, leaving at least `keep` bits.
    fn flush(&mut self, keep: u32) {
        if self.low >> self.pending != 0 {
            for byte in self.bytes.iter_mut().rev() {
                *byte = byte.wrapping_add(1);
                if *byte != 0 {
                    break;
                }
            }
        }
        while self.pending >= keep + 8 {
            self.pending -= 8;
            self.bytes.push((self.low >> self.pending) as u8);
        }
        self.low &= (1 << self.pending) - 1;
    }
}

impl BinSink for Emitter {
    #[inline]
    fn decision(&mut self, context: usize, bin: bool) {
        let state = self.contexts.adapt(context, bin);
        let lps_range = u32::from(LPS_RANGE[usize::from(state / 2)][(self.range >> 6) as usize & 3]);
        let mps_range = self.range - lps_range;
        let is_lps = bin != (state & 1 == 1);
        self.low += u64::from(std::hint::select_unpredictable(is_lps, mps_range, 0));
        self.range = std::hint::select_unpredictable(is_lps, lps_range, mps_range);
        self.renormalise();
    }

    #[inline]
    fn bypass(&mut self, bins: u32, count: u32) {
        self.low = (self.low << count) + u64::from(self.range) * u64::from(bins);
        self.advance(count, count);
    }

    fn pcm(&mut self, samples: &[u8]) {
        if samples.is_empty() {
            return self.carry_on();
        }
        self.terminate();
        self.bytes.extend(samples);
        (self.pending, self.range, self.bins) = (9, 510, self.bins + 1);
    }
}
