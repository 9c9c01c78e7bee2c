//! Fills memory that only a device will read.
//!
//! An ordinary store first fetches the line that it overwrites. After a device has read that line, and on a host whose
//! caches are busy, the fetch takes as long as the copy.

/// Fills `target` in pieces of `piece_length` bytes, which should fit the first-level cache. `fill` gets each piece's
/// number, and must write all of it.
pub fn fill_past_cache(target: &mut [u8], piece_length: usize, mut fill: impl FnMut(usize, &mut [u8])) {
    #[cfg(target_arch = "x86_64")]
    let (mut buffer, stream) = (vec![0; piece_length], sse2::Stream);
    for (number, piece) in target.chunks_mut(piece_length).enumerate() {
        #[cfg(target_arch = "x86_64")]
        {
            let staged = &mut buffer[..piece.len()];
            fill(number, staged);
            stream.copy(piece, staged);
        }
        #[cfg(not(target_arch = "x86_64"))]
        fill(number, piece);
    }
}

#[cfg(target_arch = "x86_64")]
mod sse2 {
    use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};

    /// Non-temporal stores. What they wrote must be left alone until this is dropped.
    pub struct Stream;

    impl Stream {
        pub fn copy(&self, target: &mut [u8], source: &[u8]) {
            let (head, registers, tail) = bytemuck::pod_align_to_mut::<u8, __m128i>(target);
            head.copy_from_slice(&source[..head.len()]);
            tail.copy_from_slice(&source[source.len() - tail.len()..]);
            for (register, bytes) in registers.iter_mut().zip(source[head.len()..].as_chunks::<16>().0) {
                // SAFETY: x86-64 has SSE2, a reference is aligned, and the fence comes before the borrow of all pieces ends.
                unsafe { _mm_stream_si128(register, bytemuck::cast(*bytes)) };
            }
        }
    }

    impl Drop for Stream {
        fn drop(&mut self) {
            // SAFETY: x86-64 has SSE.
            unsafe { _mm_sfence() };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_filled_at_any_alignment_and_no_other() {
        for (start, length, piece_length) in [(0, 192, 64), (3, 200, 50), (9, 7, 40), (1, 0, 8)] {
            let (mut memory, end) = ([255; 256], start + length);
            fill_past_cache(&mut memory[start..end], piece_length, |number, piece| {
                piece.iter_mut().zip(number * piece_length..).for_each(|(byte, at)| *byte = at as u8);
            });
            let expected = |at: usize| if (start..end).contains(&at) { (at - start) as u8 } else { 255 };
            assert_eq!(memory, std::array::from_fn(expected));
        }
    }
}
