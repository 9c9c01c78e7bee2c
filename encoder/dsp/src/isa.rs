//! The choice of instruction set: the one way into the SIMD code.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::matching::{BlockMatching, PlainMatcher};
use crate::{Kernels, Sample};

static BEST_WAS_USED: AtomicBool = AtomicBool::new(false);

/// Which kernels to use. Results never depend on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Simd {
    /// The fastest that this processor runs.
    #[default]
    Best,
    /// The plain definitions.
    Plain,
}

impl Simd {
    /// For a setting that allows vector code or rules it out.
    pub fn best_if(is_allowed: bool) -> Self {
        if is_allowed { Self::Best } else { Self::Plain }
    }

    /// Whether anything in this process has run with [`Simd::Best`], which no result can show.
    pub fn best_was_used() -> bool {
        BEST_WAS_USED.load(Ordering::Relaxed)
    }

    #[inline]
    fn is_best(self) -> bool {
        if self == Self::Best && !Self::best_was_used() {
            BEST_WAS_USED.store(true, Ordering::Relaxed);
        }
        self == Self::Best
    }

    /// What [`Simd::Best`] means on this processor.
    pub fn best_name() -> &'static str {
        #[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
        if crate::simd::Vectors::detect().is_some() {
            return if cfg!(target_arch = "x86_64") { "AVX2" } else { "NEON" };
        }
        "portable code"
    }

    pub(crate) fn table<S: Sample>(self) -> &'static dyn Kernels<S> {
        #[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
        if let (true, Some(table)) = (self.is_best(), crate::simd::Vectors::detect()) {
            return table;
        }
        &crate::plain::Plain
    }

    /// Runs a search with this instruction set's matcher.
    pub fn match_blocks<W: BlockMatching>(self, search: W) -> W::Output {
        #[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
        if let (true, Some(vectors)) = (self.is_best(), crate::simd::Vectors::detect()) {
            return vectors.match_blocks(search);
        }
        search.run::<PlainMatcher>()
    }

    /// Runs `work`, compiled for AVX2 and the bit instructions that come with it where the processor has them.
    /// That reaches only what is inlined into `work`, which should itself be `#[inline(always)]`.
    #[inline]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        {
            #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
            fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
                work()
            }

            use std::arch::is_x86_feature_detected as has;
            if self.is_best() && has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt") {
                // SAFETY: the processor has just been found to have these instructions.
                return unsafe { with_avx2(work) };
            }
        }
        work()
    }
}
