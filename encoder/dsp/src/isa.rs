//! Runs plain code with the instructions of newer processors.

use crate::Simd;

impl Simd {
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
            if self == Self::Best && has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt") {
                // SAFETY: the processor has just been found to have these instructions.
                return unsafe { with_avx2(work) };
            }
        }
        work()
    }
}
