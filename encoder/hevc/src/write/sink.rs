//! Where bins go. The syntax is written once, against [`BinSink`], and is counted, recorded or emitted by type.

use std::ops::Range;
use std::sync::LazyLock;

use super::contexts::{self, Contexts};

/// Takes the bins of syntax elements.
pub(crate) trait BinSink {
    /// Whether coding units include their coefficients. Mode decision prices those as it quantises them.
    const WITH_COEFFICIENTS: bool = true;

    fn decision(&mut self, context: usize, bin: bool);

    /// The low `count` bits of `bins`, highest first; at most 16.
    fn bypass(&mut self, bins: u32, count: u32);

    /// pcm_flag, which is set if there are any samples, and then those (9.3.2.5).
    fn pcm(&mut self, samples: &[u8]);

    /// k-th order Exp-Golomb (9.3.3.5).
    #[inline]
    fn exp_golomb(&mut self, value: u32, order: u32) {
        let length = (value + (1 << order)).ilog2();
        self.bypass((2 << (length - order)) - 2, length - order + 1);
        self.bypass(value + (1 << order) - (1 << length), length);
    }

    /// Truncated unary in bypass bins.
    #[inline]
    fn truncated_unary(&mut self, value: u32, largest: u32) {
        for position in 0..largest.min(value + 1) {
            self.bypass((position < value).into(), 1);
        }
    }
}

/// The bits of the more and the less probable bin, by pStateIdx, from the probabilities that the states model.
static STATE_BITS: LazyLock<[[f32; 2]; 64]> = LazyLock::new(|| {
    std::array::from_fn(|index| {
        let less_probable = contexts::less_probable(index as u8);
        [1.0 - less_probable, less_probable].map(|probability| -probability.log2() as f32)
    })
});

/// The bits that each bin would take, with the contexts held still. Trials then need no copy of the contexts.
pub(crate) struct BinCosts([[f32; 2]; 256]);

impl BinCosts {
    pub fn new(contexts: &Contexts) -> Self {
        Self::of_some(contexts, 0..contexts::COUNT)
    }

    /// The other contexts cost nothing.
    #[inline]
    pub fn of_some(contexts: &Contexts, wanted: Range<usize>) -> Self {
        let mut costs = [[0.0; 2]; 256];
        let state_bits = &*STATE_BITS;
        for (cost, &state) in costs[wanted.clone()].iter_mut().zip(&contexts.states()[wanted]) {
            let [more, less] = state_bits[usize::from(state / 2) % 64];
            *cost = if state % 2 == 0 { [more, less] } else { [less, more] };
        }
        Self(costs)
    }

    #[inline]
    pub fn of(&self, context: usize, bin: bool) -> f32 {
        self.0[context % 256][usize::from(bin)]
    }

    /// The bits of whatever `write` writes.
    #[inline]
    pub fn count(&self, write: impl FnOnce(&mut Counter)) -> f32 {
        let mut counter = Counter { costs: self, bits: 0.0 };
        write(&mut counter);
        counter.bits
    }
}

/// About what ending the arithmetic code and aligning its end take.
const RESTART_BITS: f32 = 13.0;

/// Adds up bits.
pub(crate) struct Counter<'a> {
    costs: &'a BinCosts,
    bits: f32,
}

impl BinSink for Counter<'_> {
    const WITH_COEFFICIENTS: bool = false;

    #[inline]
    fn decision(&mut self, context: usize, bin: bool) {
        self.bits += self.costs.of(context, bin);
    }

    #[inline]
    fn bypass(&mut self, _bins: u32, count: u32) {
        self.bits += count as f32;
    }

    fn pcm(&mut self, samples: &[u8]) {
        if !samples.is_empty() {
            self.bits += RESTART_BITS + 8.0 * samples.len() as f32;
        }
    }
}

/// The bins of a row of CTUs, kept until the loop filters have chosen the SAO parameters that precede each CTU.
#[derive(Default)]
pub(crate) struct Recording {
    /// `context << 1 | bin`, `BYPASS | count << 16 | bins`, or `PCM | index`.
    tokens: Vec<u32>,
    pcm: Vec<Box<[u8]>>,
    ctu_ends: Vec<usize>,
}

const BYPASS: u32 = 1 << 31;
const PCM: u32 = 3 << 30;

impl Recording {
    pub fn end_ctu(&mut self) {
        self.ctu_ends.push(self.tokens.len());
    }

    pub fn replay_ctu(&self, column: usize, sink: &mut impl BinSink) {
        let start = column.checked_sub(1).map_or(0, |previous| self.ctu_ends[previous]);
        for &token in &self.tokens[start..self.ctu_ends[column]] {
            if token & BYPASS == 0 {
                sink.decision(token as usize >> 1, token & 1 == 1);
            } else if token < PCM {
                sink.bypass(token & 0xffff, (token >> 16) & 31);
            } else {
                sink.pcm(&self.pcm[(token - PCM) as usize]);
            }
        }
    }
}

/// Records bins, and adapts the contexts that price the next CTU.
pub(crate) struct Recorder<'a> {
    pub recording: &'a mut Recording,
    pub contexts: &'a mut Contexts,
}

impl BinSink for Recorder<'_> {
    #[inline]
    fn decision(&mut self, context: usize, bin: bool) {
        self.contexts.adapt(context, bin);
        self.recording.tokens.push((context as u32) << 1 | u32::from(bin));
    }

    #[inline]
    fn bypass(&mut self, bins: u32, count: u32) {
        debug_assert!(count <= 16 && bins >> count == 0);
        self.recording.tokens.push(BYPASS | count << 16 | bins);
    }

    fn pcm(&mut self, samples: &[u8]) {
        self.recording.tokens.push(PCM | self.recording.pcm.len() as u32);
        self.recording.pcm.push(samples.into());
    }
}
