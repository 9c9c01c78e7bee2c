//! NAL units (H.265 7.3.1), and their framing by start codes (Annex B).

use std::io::{self, BufRead};
use std::ops::Range;

/// An end-of-sequence NAL unit with its start code. It closes every finished `.hevc` file, so a truncated one shows.
pub const END_OF_SEQUENCE: &[u8] = &[0, 0, 1, 36 << 1, 1];
const START_CODE: &[u8] = &[0, 0, 1];

/// A NAL unit with its two-byte header, without its start code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Nal<'a>(pub &'a [u8]);

impl Nal<'_> {
    pub const VPS: u8 = 32;
    pub const SPS: u8 = 33;
    pub const PPS: u8 = 34;
    pub const DELIMITER: u8 = 35;
    pub const PREFIX_SEI: u8 = 39;

    /// nal_unit_type
    pub fn kind(self) -> u8 {
        self.0[0] >> 1 & 63
    }

    /// TemporalId
    pub fn temporal_id(self) -> u8 {
        (self.0[1] & 7).saturating_sub(1)
    }

    pub fn is_parameter_set(self) -> bool {
        (Self::VPS..=Self::PPS).contains(&self.kind())
    }

    pub fn ends_sequence(self) -> bool {
        matches!(self.kind(), 36 | 37)
    }

    /// Whether it is the first slice of a picture.
    pub fn is_first_slice(self) -> bool {
        self.kind() < Self::VPS && self.0.get(2).is_some_and(|byte| byte & 0x80 != 0)
    }

    /// Whether it belongs to the next access unit, when it comes after a picture's slices (7.4.2.4.4).
    pub fn opens_access_unit(self) -> bool {
        self.is_first_slice() || matches!(self.kind(), 32..=35 | Self::PREFIX_SEI | 41..=44 | 48..=55)
    }

    /// Whether it is a slice of a random access point.
    pub fn is_keyframe(self) -> bool {
        (16..=23).contains(&self.kind())
    }

    pub fn is_idr(self) -> bool {
        matches!(self.kind(), 19 | 20)
    }

    /// The payload, without emulation prevention.
    pub fn rbsp(self) -> impl Iterator<Item = u8> {
        self.rbsp_places().map(move |place| self.0[place])
    }

    /// Where each byte of [`Self::rbsp`] lies.
    pub(super) fn rbsp_places(self) -> impl Iterator<Item = usize> {
        (2..self.0.len()).filter(move |&place| !self.0[2..=place].ends_with(&[0, 0, 3]))
    }

    /// Where it lies in the `data` that it was found in.
    pub fn range_in(self, data: &[u8]) -> Range<usize> {
        let start = self.0.as_ptr().addr() - data.as_ptr().addr();
        start..start + self.0.len()
    }
}

/// The NAL units of a piece of Annex B stream.
pub fn nal_units(mut data: &[u8]) -> impl Iterator<Item = Nal<'_>> {
    let next_start = |data: &[u8]| memchr::memmem::find(data, START_CODE);
    let pieces = std::iter::from_fn(move || {
        data = &data[next_start(data)? + START_CODE.len()..];
        let (piece, rest) = data.split_at(next_start(data).unwrap_or(data.len()));
        data = rest;
        Some(&piece[..without_trailing_zeros(piece)])
    });
    pieces.filter(|piece| piece.len() >= 2).map(Nal)
}

fn without_trailing_zeros(bytes: &[u8]) -> usize {
    bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)
}

/// Cuts a stream before each start code. The pieces, end to end, are the stream.
pub struct NalReader<R> {
    reader: R,
    pending: Vec<u8>,
}

impl<R: BufRead> NalReader<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, pending: Vec::new() }
    }

    /// The next NAL unit, with its start code.
    pub fn next_piece(&mut self) -> io::Result<Option<Vec<u8>>> {
        while self.reader.read_until(1, &mut self.pending)? > 0 {
            let end = self.pending.strip_suffix(START_CODE).map_or(0, without_trailing_zeros);
            if end > 0 {
                let next = self.pending.split_off(end);
                return Ok(Some(std::mem::replace(&mut self.pending, next)));
            }
        }
        Ok(Some(std::mem::take(&mut self.pending)).filter(|piece| !piece.is_empty()))
    }
}
