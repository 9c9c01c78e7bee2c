//! Motion vectors. Whole-pel and quarter-pel vectors are different types, so that one is never taken for the other.

use std::ops::{Add, Sub};

use bytemuck::{Pod, Zeroable};

use crate::median;

macro_rules! vector {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
        #[repr(C, align(4))]
        pub struct $name {
            /// Positive to the right.
            pub x: i16,
            /// Positive downwards.
            pub y: i16,
        }

        impl $name {
            /// No displacement.
            pub const ZERO: Self = Self::new(0, 0);

            /// A vector from its components.
            #[inline]
            pub const fn new(x: i16, y: i16) -> Self {
                Self { x, y }
            }

            /// The [`median`] of each component.
            #[inline(always)]
            pub fn median<const N: usize>(vectors: [Self; N]) -> Self {
                Self::new(median(&mut vectors.map(|mv| mv.x)), median(&mut vectors.map(|mv| mv.y)))
            }
        }

        /// Wraps, as vector arithmetic does in H.265 8.5.3.2.1.
        impl Add for $name {
            type Output = Self;

            #[inline]
            fn add(self, other: Self) -> Self {
                Self::new(self.x.wrapping_add(other.x), self.y.wrapping_add(other.y))
            }
        }

        impl Sub for $name {
            type Output = Self;

            #[inline]
            fn sub(self, other: Self) -> Self {
                Self::new(self.x.wrapping_sub(other.x), self.y.wrapping_sub(other.y))
            }
        }
    };
}

vector! {
    /// From a block to its match in the reference, in whole luma samples.
    Mv
}
vector! {
    /// From a block to its match in the reference, in quarters of a luma sample.
    QpelMv
}

impl Mv {
    /// The same displacement in quarter samples.
    #[inline]
    pub const fn to_qpel(self) -> QpelMv {
        QpelMv::new(self.x.saturating_mul(4), self.y.saturating_mul(4))
    }
}

impl QpelMv {
    /// Times `factor` 256ths, and no longer than 2000 samples.
    #[inline]
    pub fn stretched(self, factor: i32) -> Self {
        let stretch = |component: i16| ((i32::from(component) * factor + 128) >> 8).clamp(-8000, 8000) as i16;
        Self::new(stretch(self.x), stretch(self.y))
    }

    /// The nearest whole-pel vector.
    #[inline]
    pub const fn round(self) -> Mv {
        Mv::new(self.x.saturating_add(2) >> 2, self.y.saturating_add(2) >> 2)
    }
}
