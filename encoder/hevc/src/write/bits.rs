//! Header bits: fixed-width and Exp-Golomb fields (H.265 7.2, 9.2).

use bitstream_io::{BigEndian, BitWrite};

/// Builds one RBSP.
pub(crate) struct BitWriter(bitstream_io::BitWriter<Vec<u8>, BigEndian>);

impl BitWriter {
    pub fn new() -> Self {
        Self(bitstream_io::BitWriter::new(Vec::new()))
    }

    /// u(count)
    pub fn bits(&mut self, value: u32, count: u32) {
        self.0.write_var(count, value).expect("a header field holds its value");
    }

    /// u(1)
    pub fn flag(&mut self, value: bool) {
        self.bits(value.into(), 1);
    }

    /// ue(v)
    pub fn ue(&mut self, value: u32) {
        let length = (value + 1).ilog2();
        self.bits(0, length);
        self.bits(value + 1, length + 1);
    }

    /// se(v)
    pub fn se(&mut self, value: i32) {
        self.ue(2 * value.unsigned_abs() - u32::from(value > 0));
    }

    /// Ends with a one and zeros up to a byte boundary: rbsp_trailing_bits, or byte_alignment.
    pub fn finish(mut self) -> Vec<u8> {
        self.flag(true);
        while !self.0.byte_aligned() {
            self.flag(false);
        }
        self.0.into_writer()
    }
}
