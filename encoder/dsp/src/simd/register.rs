//! A 256-bit register, and the operations that are made from each processor's own.
//!
//! A number in a name is the width of an element in bits. A lane is one 128-bit half. Everything is inlined into a
//! kernel, where arguments such as shift counts become constants.

use bytemuck::Pod;

pub(super) use super::instructions::V;

/// Builds an array by a loop, because a closure would be compiled without its kernel's instruction set.
macro_rules! array {
    ($length:expr, |$index:ident| $element:expr) => {{
        let mut array = [bytemuck::Zeroable::zeroed(); $length];
        for ($index, element) in array.iter_mut().enumerate() {
            *element = $element;
        }
        array
    }};
}

/// Builds an array at compile time.
macro_rules! table {
    ([$fill:expr; $length:expr], |$index:ident| $element:expr) => {{
        let (mut table, mut $index) = ([$fill; $length], 0);
        while $index < $length {
            table[$index] = $element;
            $index += 1;
        }
        table
    }};
}

/// A register that holds a constant table of 32 bytes.
macro_rules! constant {
    ($($table:tt)*) => {
        V::of(const { table!($($table)*) })
    };
}

pub(super) use {array, constant, table};

/// The index that makes [`V::shuffle8`] give zero.
pub(super) const BLANK: u8 = 0x80;

impl V {
    // SAFETY: any 32 bytes make a register.
    pub const ZERO: Self = unsafe { std::mem::transmute([0u8; 32]) };

    /// Any 32 bytes.
    #[inline(always)]
    pub fn of<T: Pod>(bytes: T) -> Self {
        bytemuck::cast(bytes)
    }

    /// Two words, repeated: the weights of [`Self::dot16`].
    #[inline(always)]
    pub fn splat_pair(pair: [i16; 2]) -> Self {
        Self::splat32(bytemuck::cast(pair))
    }

    /// In each lane, one 32-bit element repeated.
    #[inline(always)]
    pub fn repeat32(self, index: usize) -> Self {
        self.shuffle8(Self::splat32(0x0302_0100 + 0x0404_0404 * index as i32))
    }

    /// Picks words within each lane.
    #[inline(always)]
    pub fn shuffle16(self, indices: [i16; 8]) -> Self {
        self.shuffle8(Self::of([indices; 2]).mul16(Self::splat16(0x0202)).add16(Self::splat16(0x0100)))
    }

    #[inline(always)]
    pub fn reverse16(self) -> Self {
        self.shuffle16([7, 6, 5, 4, 3, 2, 1, 0])
    }

    /// The sums and the differences of words.
    #[inline(always)]
    pub fn butterfly(self, other: Self) -> [Self; 2] {
        [self.add16(other), self.sub16(other)]
    }

    /// `(word + half) >> shift`, without overflow.
    #[inline(always)]
    pub fn round16(self, shift: u32) -> Self {
        self.mul_q15(Self::splat16(1 << (15 - shift)))
    }

    /// Holds words within `-limit..=limit`.
    #[inline(always)]
    pub fn limit16(self, limit: Self) -> Self {
        self.min16(limit).max16(Self::ZERO.sub16(limit))
    }

    /// Shifts the 32-bit elements of both right, and interleaves the results, which must fit in words.
    #[inline(always)]
    pub fn merge16(self, odd: Self, shift: u32) -> Self {
        self.shr32(shift).alternate16(odd.shl32(16 - shift))
    }

    /// Signed words added in pairs.
    #[inline(always)]
    pub fn pair_sums(self) -> Self {
        self.dot16(Self::splat16(1))
    }

    /// The wrapping sum of the 32-bit elements.
    #[inline(always)]
    pub fn sum32(self) -> u32 {
        let quarters = self.add32(self.swap_lanes());
        let halves = quarters.add32(quarters.swap64());
        halves.add32(halves.swap32()).first32()
    }

    /// Transposes 4x4 words.
    #[inline(always)]
    pub fn transpose4(self) -> Self {
        self.shuffle16([0, 4, 1, 5, 2, 6, 3, 7]).permute32(Self::of([0, 4, 1, 5, 2, 6, 3, 7]))
    }
}

/// In each lane, turns 8 rows of elements of `bits` bits into columns of 8.
#[inline(always)]
pub(super) fn transpose8(mut rows: [V; 8], bits: usize) -> [V; 8] {
    for _ in 0..3 {
        rows = array!(8, |index| rows[index / 2].zip(rows[index / 2 + 4], bits)[index % 2]);
    }
    rows
}
