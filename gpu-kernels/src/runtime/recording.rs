//! Work as data, which either backend only has to run, and the pool of pinned memory that its transfers go through.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytemuck::Pod;
use hevc_me_dsp::{Plane, Rect, Recycled, Recycler, Sample, Slab};

use super::driver::{Direction, Pinned};
use super::gpu::{Held, lock};
use super::{Buffer, Error, Kernel, Result, Staging};

pub(super) const ARGUMENT_BYTES: usize = 64;
pub(super) const MAX_MARKS: usize = 128;
/// Pinning is slow, so small transfers share a chunk of this size.
const LEAST_CHUNK: usize = 1 << 20;
/// What Direct3D 12 asks of a copy into a texture, which is the most that any backend asks.
const PIECE_ALIGNMENT: usize = 512;

/// A lane's idle chunks.
pub(super) type Pool = Arc<Held<Mutex<Vec<Chunk>>>>;

pub(super) struct Chunk {
    pub memory: Box<dyn Pinned>,
    pub direction: Direction,
    capacity: usize,
    pub used: usize,
}

/// The number of one of a recording's chunks, and some of its bytes.
pub(super) type Piece = (usize, Range<usize>);

/// A copy between a piece and a buffer, at an offset in the buffer.
pub(super) type Transfer = (Buffer, usize, Piece);

/// A copy of rows between a buffer and a pinned slab, which the host has no part in. Sizes are in bytes.
#[cfg_attr(not(feature = "cuda"), expect(dead_code))]
pub(super) struct InPlace {
    pub direction: Direction,
    pub buffer: Buffer,
    pub offset: usize,
    pub stride: usize,
    pub address: usize,
    pub host_stride: usize,
    pub size: [usize; 2],
    _slab: Arc<Slab>,
}

/// A list or a plane that a recording fills, and the number of the read that it is copied from unless it is filled in place.
pub(super) type Filled = (Mutex<Option<Box<dyn Any + Send>>>, Option<usize>);

pub(super) struct Dispatch {
    pub kernel: Kernel,
    pub groups: [u32; 2],
    pub arguments: [u8; ARGUMENT_BYTES],
    pub buffers: Vec<Buffer>,
    pub follows_split: bool,
}

/// Work for a [`super::Lane`]. In whatever order they were recorded, its writes happen first, then its dispatches, each
/// of which sees the one before, and then its reads. The first error in recording is returned when it is submitted.
pub struct Recording {
    pub(super) writes: Vec<Transfer>,
    pub(super) pageable_writes: Vec<(Buffer, usize, Vec<u8>)>,
    /// From one buffer to another, ahead of the dispatches.
    pub(super) copies: Vec<[Buffer; 2]>,
    /// The dispatches, with a mark between each list and the next.
    pub(super) stages: Vec<Vec<Dispatch>>,
    pub(super) reads: Vec<Transfer>,
    pub(super) in_place: Vec<InPlace>,
    pub(super) filled: Vec<Filled>,
    pub(super) chunks: Vec<Chunk>,
    pub(super) fault: Result<()>,
    pub(super) is_independent: bool,
    is_split: bool,
    pool: Pool,
}

impl Recording {
    pub(super) fn new(pool: Pool) -> Self {
        let (writes, pageable_writes, copies, reads, in_place, filled, chunks) = Default::default();
        let stages = vec![Vec::new()];
        Self {
            writes,
            pageable_writes,
            copies,
            stages,
            reads,
            in_place,
            filled,
            chunks,
            fault: Ok(()),
            is_independent: false,
            is_split: false,
            pool,
        }
    }

    /// Writes `bytes` at an offset, both multiples of 4. `fill` is called now, to put them in pinned memory.
    pub fn write(&mut self, buffer: &Buffer, offset: usize, bytes: usize, fill: impl FnOnce(&mut Staging)) {
        self.attempt(|recording| {
            check(buffer, offset..offset + bytes, offset | bytes)?;
            if bytes > 0 {
                let (chunk, range) = recording.reserve(bytes, Direction::Up)?;
                fill(&mut recording.chunks[chunk].memory.staging(range.clone())?);
                recording.writes.push((buffer.clone(), offset, (chunk, range)));
            }
            Ok(())
        });
    }

    /// The same for values that are at hand.
    pub fn write_values<T: Pod>(&mut self, buffer: &Buffer, offset: usize, values: &[T]) {
        self.write(buffer, offset, size_of_val(values), |staging| staging.put(0, bytemuck::cast_slice(values)));
    }

    /// Writes a block of a plane, with its rows `stride` bytes apart. The device may read them where they are, so the plane
    /// must be kept until the recording is done.
    pub fn write_block<S: Sample>(
        &mut self,
        buffer: &Buffer,
        [offset, stride]: [usize; 2],
        plane: &Plane<S>,
        block: Rect,
    ) {
        self.write_rows(buffer, [offset, stride], Rows::of_block(plane, block));
    }

    /// The same for a list of whole words.
    pub fn write_list<T: Pod>(&mut self, buffer: &Buffer, offset: usize, list: &Recycled<T>) {
        self.write_rows(buffer, [offset, size_of_val(&list[..])], Rows::of_list(list));
    }

    fn write_rows(&mut self, buffer: &Buffer, [offset, stride]: [usize; 2], rows: Rows) {
        if !self.copy_in_place(Direction::Up, buffer, [offset, stride], rows) {
            let [width, height] = rows.size;
            self.write(buffer, offset, stride * height, |staging| {
                (0..height).for_each(|y| staging.put(y * stride, &rows.bytes[y * rows.stride..][..width]));
            });
        }
    }

    /// Does nothing, and says so, unless the device can reach the rows.
    fn copy_in_place(
        &mut self,
        direction: Direction,
        buffer: &Buffer,
        [offset, stride]: [usize; 2],
        rows: Rows,
    ) -> bool {
        let Rows { bytes, stride: host_stride, size, home } = rows;
        let slab = home.slab_around(bytes).filter(|slab| !size.contains(&0) && self.pool.gpu.driver().pin(slab));
        let Some(_slab) = slab else { return false };
        self.attempt(|_| check(buffer, offset..offset + stride * size[1], offset | stride));
        let (buffer, address) = (buffer.clone(), bytes.as_ptr().addr());
        self.in_place.push(InPlace { direction, buffer, offset, stride, address, host_stride, size, _slab });
        true
    }

    /// Writes a layer from ordinary memory, to measure pinned memory against.
    pub(crate) fn write_pageable(&mut self, layers: &Buffer, offset: usize, bytes: Vec<u8>) {
        self.pageable_writes.push((layers.clone(), offset, bytes));
    }

    /// Copies all the layers of one buffer to the first of another. It is ordered as a dispatch is.
    pub(crate) fn copy_layers(&mut self, from: &Buffer, to: &Buffer) {
        self.copies.push([from.clone(), to.clone()]);
    }

    /// Launches up to 65,535 workgroups each way. A buffer that the kernel may write is given only once.
    pub fn dispatch<A: Pod>(&mut self, kernel: &Kernel, groups: [u32; 2], arguments: &A, buffers: &[&Buffer]) {
        const { assert!(size_of::<A>() <= ARGUMENT_BYTES) };
        assert_eq!(buffers.len(), kernel.bindings.len(), "a kernel takes one buffer for each binding");
        if !groups.contains(&0) {
            let mut padded = [0; ARGUMENT_BYTES];
            padded[..size_of::<A>()].copy_from_slice(bytemuck::bytes_of(arguments));
            let (buffers, follows_split) =
                (buffers.iter().copied().cloned().collect(), std::mem::take(&mut self.is_split));
            let dispatch = Dispatch { kernel: kernel.clone(), groups, arguments: padded, buffers, follows_split };
            self.stages.last_mut().expect("there is always one").push(dispatch);
        }
    }

    /// Lets its dispatches run beside those of the lane's other recordings. On CUDA, two such recordings keep their part of
    /// the device from one kernel to the next, where a lane of lower priority would take it.
    pub fn make_independent(&mut self) {
        self.is_independent = true;
    }

    /// Lets the desktop's watchdog start counting again before the next dispatch. On wgpu it sees whole submissions.
    pub fn split(&mut self) {
        self.is_split = true;
    }

    /// Notes the device's time between two dispatches, for [`super::Finished::time`]. A recording has up to 128 marks.
    pub fn mark(&mut self) {
        assert!(self.stages.len() <= MAX_MARKS, "a recording has too many marks");
        self.stages.push(Vec::new());
    }

    /// Reads bytes that start at a multiple of 4. Returns the read's number, from 0, for [`super::Finished::read`].
    pub fn read(&mut self, buffer: &Buffer, bytes: Range<usize>) -> usize {
        let number = self.reads.len();
        self.attempt(|recording| {
            check(buffer, bytes.clone(), bytes.start)?;
            let piece = recording.reserve(bytes.len(), Direction::Down)?;
            recording.reads.push((buffer.clone(), bytes.start, piece));
            Ok(())
        });
        number
    }

    /// Fills a list of whole words from an offset. Returns a number for [`super::Finished::take_list`]. Lists and planes
    /// are counted together, from 0.
    pub fn read_list<T: Pod>(&mut self, buffer: &Buffer, offset: usize, list: Recycled<T>) -> usize {
        let list = list.cast::<u8>();
        let read = self.read_rows(buffer, [offset, list.len()], Rows::of_list(&list));
        self.keep_filled(Box::new(list), read)
    }

    /// Fills a plane from rows that are `stride` bytes apart. Returns a number for [`super::Finished::take_plane`].
    pub fn read_plane<S: Sample>(&mut self, buffer: &Buffer, [offset, stride]: [usize; 2], plane: Plane<S>) -> usize {
        let read = self.read_rows(buffer, [offset, stride], Rows::of_block(&plane, plane.bounds()));
        self.keep_filled(Box::new(plane), read)
    }

    /// If the device cannot reach the rows: the number of the read that they must be copied from.
    fn read_rows(&mut self, buffer: &Buffer, [offset, stride]: [usize; 2], rows: Rows) -> Option<usize> {
        let is_in_place = self.copy_in_place(Direction::Down, buffer, [offset, stride], rows);
        (!is_in_place).then(|| self.read(buffer, offset..offset + stride * rows.size[1]))
    }

    fn keep_filled(&mut self, target: Box<dyn Any + Send>, read: Option<usize>) -> usize {
        self.filled.push((Mutex::new(Some(target)), read));
        self.filled.len() - 1
    }

    /// Whether it has more than transfers.
    pub(super) fn computes(&self) -> bool {
        self.stages.len() > 1 || !self.stages[0].is_empty() || !self.copies.is_empty()
    }

    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) {
        if self.fault.is_ok() {
            self.fault = step(self);
        }
    }

    /// Finds room in the recording's chunks, or else in the smallest idle one that will do, or else in a new one.
    pub(super) fn reserve(&mut self, bytes: usize, direction: Direction) -> Result<Piece> {
        let room = bytes.max(1).next_multiple_of(PIECE_ALIGNMENT);
        let fits = |chunk: &Chunk| chunk.direction == direction && chunk.used + room <= chunk.capacity;
        let number = self.chunks.iter().position(fits).unwrap_or(self.chunks.len());
        if number == self.chunks.len() {
            let (mut idle, capacity) = (lock(&self.pool.value), room.max(LEAST_CHUNK).next_power_of_two());
            self.chunks.push(match (0..idle.len()).filter(|&i| fits(&idle[i])).min_by_key(|&i| idle[i].capacity) {
                Some(smallest) => idle.swap_remove(smallest),
                None => {
                    Chunk { memory: self.pool.gpu.driver().pinned(capacity, direction)?, direction, capacity, used: 0 }
                }
            });
        }
        let start = self.chunks[number].used;
        self.chunks[number].used += room;
        Ok((number, start..start + bytes))
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.chunks.iter_mut().for_each(|chunk| chunk.memory.recycle());
        lock(&self.pool.value).extend(self.chunks.drain(..).map(|chunk| Chunk { used: 0, ..chunk }));
    }
}

/// Rows in the host's memory. Sizes are in bytes.
#[derive(Clone, Copy)]
struct Rows<'a> {
    bytes: &'a [u8],
    stride: usize,
    size: [usize; 2],
    home: &'a Recycler,
}

impl<'a> Rows<'a> {
    fn of_list<T: Pod>(list: &'a Recycled<T>) -> Self {
        let bytes = bytemuck::cast_slice(list);
        Self { bytes, stride: bytes.len(), size: [bytes.len(), 1], home: list.home() }
    }

    fn of_block<S: Sample>(plane: &'a Plane<S>, block: Rect) -> Self {
        let (view, size) = (plane.view(block), [size_of::<S>() * block.width, block.height]);
        let (bytes, stride) = (bytemuck::cast_slice(view.samples()), size_of::<S>() * view.stride());
        Self { bytes, stride, size, home: plane.home() }
    }
}

fn check(buffer: &Buffer, bytes: Range<usize>, aligned: usize) -> Result<()> {
    if bytes.start <= bytes.end && bytes.end <= buffer.bytes() && aligned.is_multiple_of(4) {
        return Ok(());
    }
    Err(Error::Invalid(format!("bytes {bytes:?} are not whole words within the {} of {}", buffer.bytes(), buffer.name)))
}
