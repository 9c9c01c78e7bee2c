//! Reads fixed-width and Exp-Golomb fields (H.265 7.2, 9.2).

use std::io::Cursor;

use anyhow::{Result, ensure};
use bitstream_io::{BigEndian, BitRead, BitReader};

use super::Nal;

/// Every header field that is read lies within this many bytes.
const MAX_HEADER: usize = 1024;

/// The start of one NAL unit's payload.
pub struct Bits(BitReader<Cursor<Vec<u8>>, BigEndian>);

impl Bits {
    pub fn new(nal: Nal) -> Self {
        Self(BitReader::new(Cursor::new(nal.rbsp().take(MAX_HEADER).collect())))
    }

    /// u(count)
    pub fn bits(&mut self, count: u32) -> Result<u32> {
        Ok(self.0.read_var(count)?)
    }

    /// u(8)
    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.0.read_to()?)
    }

    /// u(1)
    pub fn flag(&mut self) -> Result<bool> {
        Ok(self.0.read_bit()?)
    }

    pub fn skip(&mut self, count: u32) -> Result<()> {
        Ok(self.0.skip(count)?)
    }

    /// ue(v), refused above `largest`.
    pub fn ue(&mut self, largest: u32) -> Result<u32> {
        let length = self.0.read_unary::<1>()?;
        ensure!(length < 32, "a header field is too long");
        let value = (1 << length) - 1 + self.bits(length)?;
        ensure!(value <= largest, "a header field is {value}, above its limit of {largest}");
        Ok(value)
    }

    /// Passes over `count` fields of ue(v) or se(v).
    pub fn skip_golomb(&mut self, count: u32) -> Result<()> {
        (0..count).try_for_each(|_| self.ue(u32::MAX).map(drop))
    }
}
