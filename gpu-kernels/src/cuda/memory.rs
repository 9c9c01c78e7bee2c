//! Pinned and device memory, and the asynchronous copies between them.
//!
//! A pinned buffer belongs to its stream from the start of a copy until an event after it fires.

use std::collections::VecDeque;

use cust::event::{Event, EventFlags};
use cust::memory::{AsyncCopyDestination, DeviceBuffer, DevicePointer, DeviceSlice, LockedBuffer};
use cust::stream::Stream;
use hevc_me_dsp::{Rect, View, fill_past_cache};

use crate::Result;
use crate::engine::Staging;
use crate::plan::{Plan, Sizes};
use crate::wire;

/// Pictures that can be on their way at once.
const RING_LENGTH: usize = 3;
/// The rows that are laid out in the cache, and then written past it.
const PIECE_ROWS: usize = 8;

fn device_buffer(bytes: usize) -> Result<DeviceBuffer<u8>> {
    // SAFETY: the host never holds a reference to device memory, and every pattern is a valid byte.
    Ok(unsafe { DeviceBuffer::uninitialized(bytes) }?)
}

fn part(buffer: &DeviceBuffer<u8>, start: usize, bytes: usize) -> DeviceSlice<u8> {
    assert!(start + bytes <= buffer.len());
    // SAFETY: the range has just been checked, and each caller drops the slice before the buffer.
    unsafe { DeviceSlice::from_raw_parts(buffer.as_device_ptr().add(start), bytes) }
}

/// A new buffer that starts with the first `kept` bytes of `old`.
pub(super) fn grown(old: &DeviceBuffer<u8>, bytes: usize, kept: usize, stream: &Stream) -> Result<DeviceBuffer<u8>> {
    let new = device_buffer(bytes)?;
    // SAFETY: both buffers outlive the wait on the next line.
    unsafe { part(&new, 0, kept).async_copy_from(&part(old, 0, kept), stream) }?;
    stream.synchronize()?;
    Ok(new)
}

/// The pinned buffers that pictures go through, oldest first, each with the event that frees it.
#[derive(Default)]
pub(super) struct UploadRing(VecDeque<(LockedBuffer<u8>, Event)>);

impl UploadRing {
    pub fn upload(
        &mut self,
        luma: View<u8>,
        store: &DeviceBuffer<u8>,
        layer: u32,
        staging: Staging,
        stream: &Stream,
    ) -> Result<()> {
        let stride = wire::row_bytes(luma.width());
        let bytes = stride * luma.height();
        let lay_out = |rows: View<u8>, host: &mut [u8]| {
            wire::store_picture(rows, stride, |at, piece| host[at..][..piece.len()].copy_from_slice(piece));
        };
        // SAFETY: the ring keeps pinned memory until its event fires, and the driver has read pageable memory by the
        // time that it returns.
        let send = |host: &[u8]| unsafe { part(store, layer as usize * bytes, bytes).async_copy_from(host, stream) };
        if staging == Staging::Pageable {
            let mut host = vec![0; bytes];
            lay_out(luma, &mut host);
            return Ok(send(&host)?);
        }
        let (host, event) = self.next_buffer(bytes)?;
        fill_past_cache(host, PIECE_ROWS * stride, |number, piece| {
            lay_out(luma.part(Rect::new(0, (number * PIECE_ROWS) as i32, luma.width(), piece.len() / stride)), piece);
        });
        send(host)?;
        Ok(event.record(stream)?)
    }

    fn next_buffer(&mut self, bytes: usize) -> Result<&mut (LockedBuffer<u8>, Event)> {
        if self.0.len() == RING_LENGTH {
            self.0.rotate_left(1);
        } else {
            let event = Event::new(EventFlags::BLOCKING_SYNC | EventFlags::DISABLE_TIMING)?;
            self.0.push_back((LockedBuffer::new(&0, bytes)?, event));
        }
        let next = self.0.back_mut().expect("the ring is not empty");
        next.1.synchronize()?;
        if next.0.len() != bytes {
            next.0 = LockedBuffer::new(&0, bytes)?;
        }
        Ok(next)
    }
}

/// The buffers of one batch in flight. They grow to the largest batch seen.
pub(super) struct BatchMemory {
    capacity: Sizes,
    used: Sizes,
    /// The input, matches, scratch and hints.
    device: [DeviceBuffer<u8>; 4],
    /// The input on its way up, and later the download.
    host: LockedBuffer<u8>,
}

impl BatchMemory {
    pub fn new() -> Result<Self> {
        Self::with_capacity(Sizes::default())
    }

    fn with_capacity(capacity: Sizes) -> Result<Self> {
        let [input, matches, scratch, hints] = capacity.each().map(device_buffer);
        let host = LockedBuffer::new(&0, capacity.input.max(capacity.download()))?;
        Ok(Self { capacity, used: Sizes::default(), device: [input?, matches?, scratch?, hints?], host })
    }

    /// Starts copying a plan's input. The last batch here is done.
    pub fn upload(&mut self, plan: &Plan, stream: &Stream) -> Result<()> {
        if let Some(capacity) = self.capacity.grown_for(plan.sizes) {
            *self = Self::with_capacity(capacity)?;
        }
        self.used = plan.sizes;
        let host = &mut self.host[..plan.input.len()];
        host.copy_from_slice(&plan.input);
        // SAFETY: the host leaves this buffer alone until the batch's last event fires.
        Ok(unsafe { part(&self.device[0], 0, host.len()).async_copy_from(&*host, stream) }?)
    }

    /// The kernels' `Buffers`.
    pub fn pointers(&self, store: &DeviceBuffer<u8>) -> [DevicePointer<u8>; 5] {
        let [input, matches, scratch, hints] = &self.device;
        [store, input, matches, scratch, hints].map(|buffer| buffer.as_device_ptr())
    }

    /// Starts copying the results. `stream` already waits for the kernels.
    pub fn download(&mut self, stream: &Stream) -> Result<()> {
        let (matches, hints) = self.host[..self.used.download()].split_at_mut(self.used.matches);
        for (device, host) in [(&self.device[1], matches), (&self.device[3], hints)] {
            // SAFETY: the host leaves this buffer alone until the batch's last event fires.
            unsafe { part(device, 0, host.len()).async_copy_to(host, stream) }?;
        }
        Ok(())
    }

    /// The results, once the batch's last event has fired.
    pub fn downloaded(&self) -> &[u8] {
        &self.host[..self.used.download()]
    }
}
