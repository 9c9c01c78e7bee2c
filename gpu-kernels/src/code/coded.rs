//! Fetches what is wanted of coded pictures, and no more: their decisions, a spot's samples, and those of references.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use hevc_me_dsp::{Plane, Sample};
use hevc_me_jobs::lock;

use super::engine::Resident;
use super::layout::Layout;
use super::output::Output;
use super::wire::{PADDING, Places, SPOT_ROWS};
use super::{Job, PackedOffsets};
use crate::Result;
use crate::runtime::{Buffer, Finished, Lane, Recording};

/// What is read of each picture, in this order, before the rest of its decisions.
const OFFSETS: usize = 0;
const SPOT: usize = 1;
const PARTS: usize = 2;

/// The results of one picture. They hold on to pinned memory, so copy them soon.
pub struct Coded {
    layout: Layout,
    /// Those of all the pictures that were fetched together, and the number of its first.
    reads: Arc<Finished>,
    first_read: usize,
    /// The numbers of its planes among those, if it has any.
    planes: Option<[usize; 3]>,
    output: Output,
    /// Its share of the time of the launches that it was in.
    pub device_time: Duration,
}

/// Takes one trip for any number of pictures, since on wgpu each waits for the launches that are queued.
pub(super) fn fetch<J: Job>(
    lane: &mut Lane,
    memory: &Buffer,
    layout: Layout,
    pictures: &[Resident<J>],
) -> Result<Vec<Coded>> {
    let (mut recording, mut pending) = (lane.record(), Vec::new());
    for Resident { job, places, lease, follower } in pictures {
        let planes = job.room_for_samples().map(|room| read_planes(&mut recording, memory, layout, places, room));
        let mut read = |words: Range<usize>| recording.read(memory, 4 * words.start..4 * words.end);
        let parts: [_; PARTS] = [
            (places.offsets as usize, if places.offsets == 0 { 0 } else { 3 * layout.grid.ctus() }),
            (places.spot as usize, layout.spot_start(3)),
        ];
        let [first_read, ..] = parts.map(|(start, words)| read(start..start + words));
        let output = std::mem::take(&mut *lock(&lease.output));
        let rest = Vec::from_iter(output.rest().into_iter().map(|piece| (read(piece.words.clone()), piece)));
        pending.push((first_read, planes, output, rest, follower.kept.progress().device_time));
    }
    let reads = Arc::new(lane.submit(recording)?.wait()?);
    let coded = pending.into_iter().map(|(first_read, planes, mut output, rest, device_time)| {
        rest.iter().for_each(|(read, piece)| output.absorb(piece, bytemuck::cast_slice(reads.read(*read))));
        Coded { layout, reads: Arc::clone(&reads), first_read, planes, output, device_time }
    });
    Ok(coded.collect())
}

fn read_planes<S: Sample>(
    recording: &mut Recording,
    memory: &Buffer,
    layout: Layout,
    places: &Places,
    [y, cb, cr]: [Plane<S>; 3],
) -> [usize; 3] {
    [(0, y), (1, cb), (2, cr)].map(|(plane, target)| {
        let (start, stride) = (4 * (places.filtered as usize + layout.plane_start(plane)), 4 * layout.stride(plane));
        recording.read_plane(memory, [start + PADDING * (stride + size_of::<S>()), stride], target)
    })
}

impl Coded {
    /// For each row of CTUs, what [`super::CtuHeader`] describes.
    pub fn rows(&self) -> impl Iterator<Item = &[u32]> {
        self.output.rows()
    }

    /// The SAO parameters of each plane of each CTU, if the picture has them.
    pub fn offsets(&self) -> &[[PackedOffsets; 3]] {
        bytemuck::cast_slice(self.part(OFFSETS))
    }

    /// Copies the unfiltered rows from [`super::SliceParameters::spot_top`] to their place in a picture.
    pub fn copy_spot<S: Sample>(&self, top: i32, planes: [&mut Plane<S>; 3]) {
        let (first, end) = (top.max(0) as usize, self.layout.grid.height.min((top + SPOT_ROWS as i32) as usize));
        for (plane, target) in planes.into_iter().enumerate() {
            let (shift, skipped) = (plane.min(1), top.min(0).unsigned_abs() as usize);
            let start = self.layout.spot_start(plane) + (skipped >> shift) * self.layout.stride(plane);
            self.copy_rows(&self.part(SPOT)[4 * start..], plane, first >> shift..end >> shift, target);
        }
    }

    /// The filtered and padded picture, if the job gave room for it. It can be taken once.
    pub fn take_samples<S: Sample>(&self) -> Option<[Plane<S>; 3]> {
        self.planes.map(|numbers| numbers.map(|number| self.reads.take_plane(number)))
    }

    fn part(&self, part: usize) -> &[u8] {
        self.reads.read(self.first_read + part)
    }

    fn copy_rows<S: Sample>(&self, bytes: &[u8], plane: usize, rows: Range<usize>, target: &mut Plane<S>) {
        for (y, line) in rows.zip(bytes.chunks(4 * self.layout.stride(plane))) {
            let line: &[S] = bytemuck::cast_slice(line);
            target.row_mut(y).copy_from_slice(&line[PADDING..line.len() - PADDING]);
        }
    }
}
