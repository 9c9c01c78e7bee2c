//! Stores that bypass the cache.

/// Less memory than this is stored to as usual. It is likely to be in the cache, and to be read from there.
#[cfg(target_arch = "x86_64")]
const LEAST_BYTES: usize = 64 << 10;

/// Memory that this core will not read soon. An ordinary store first fetches the line that it overwrites, and on a busy
/// host that takes as long as the copy. So x86-64 uses non-temporal stores, which are fenced when this is dropped.
pub struct PastCache<'a>(&'a mut [u8]);

impl<'a> PastCache<'a> {
    /// Borrows `memory`, so that nothing reads it before the fence.
    pub fn new(memory: &'a mut [u8]) -> Self {
        Self(memory)
    }

    /// Copies `source` to `offset`. Each byte is to be written once.
    #[inline]
    pub fn put(&mut self, offset: usize, source: &[u8]) {
        let place = offset..offset + source.len();
        #[cfg(target_arch = "x86_64")]
        if self.0.len() >= LEAST_BYTES {
            let target = &mut self.0[place];
            let (head, registers, tail) = bytemuck::pod_align_to_mut::<u8, std::arch::x86_64::__m128i>(target);
            stream_words(head, &source[..head.len()]);
            for (register, bytes) in registers.iter_mut().zip(source[head.len()..].as_chunks::<16>().0) {
                // SAFETY: x86-64 has SSE2, a reference is aligned, and nothing reads the memory before the fence.
                unsafe { std::arch::x86_64::_mm_stream_si128(register, bytemuck::cast(*bytes)) };
            }
            return stream_words(tail, &source[source.len() - tail.len()..]);
        }
        self.0[place].copy_from_slice(source);
    }
}

/// For the ends of a copy. An ordinary store there would fetch a line that is being streamed, and so flush it half full.
#[cfg(target_arch = "x86_64")]
#[inline]
fn stream_words(target: &mut [u8], source: &[u8]) {
    let Ok(words) = bytemuck::try_cast_slice_mut::<u8, i32>(target) else { return target.copy_from_slice(source) };
    for (word, bytes) in words.iter_mut().zip(source.as_chunks().0) {
        // SAFETY: as for the registers in `put`.
        unsafe { std::arch::x86_64::_mm_stream_si32(word, i32::from_ne_bytes(*bytes)) };
    }
}

#[cfg(target_arch = "x86_64")]
impl Drop for PastCache<'_> {
    fn drop(&mut self) {
        // SAFETY: x86-64 has SSE.
        unsafe { std::arch::x86_64::_mm_sfence() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_written_at_any_alignment_and_no_other() {
        let source: [u8; 250] = std::array::from_fn(|at| at as u8);
        let pieces = [(0, 192), (3, 200), (4, 200), (9, 7), (1, 0)];
        for (size, (start, length)) in [256, 1 << 17].into_iter().flat_map(|size| pieces.map(|piece| (size, piece))) {
            let (mut memory, end) = (vec![255; size], start + length);
            PastCache::new(&mut memory).put(start, &source[..length]);
            let expected = |at: usize| if (start..end).contains(&at) { (at - start) as u8 } else { 255 };
            assert!(memory.into_iter().eq((0..size).map(expected)));
        }
    }
}
