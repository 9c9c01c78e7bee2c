//! Fetches what is wanted of coded pictures, and no more: their decisions, a spot's samples, and those of references.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use hevc_me_dsp::{Plane, Sample, View};

use super::engine::Resident;
use super::layout::Layout;
use super::wire::{PADDING, SPOT_ROWS};
use super::{Job, PackedOffsets};
use crate::runtime::{Buffer, Finished, Lane};
use crate::{Error, Result};

/// What is read of each picture before its decisions, in this order.
const ROW_LENGTHS: usize = 0;
const OFFSETS: usize = 1;
const SPOT: usize = 2;
const SAMPLES: usize = 3;
const PARTS: usize = 4;

/// The results of one picture. They hold on to pinned memory, so copy them soon.
pub struct Coded {
    layout: Layout,
    /// Its place among the pictures that were fetched together.
    index: usize,
    parts: Arc<Finished>,
    rows: Arc<Finished>,
    /// Its share of the time of the launches that it was in.
    pub device_time: Duration,
}

/// Takes two trips for any number of pictures, since on wgpu each waits for the launches that are queued.
pub(super) fn fetch<J: Job>(
    lane: &mut Lane,
    memory: &Buffer,
    layout: Layout,
    pictures: &[Resident<J>],
) -> Result<Vec<Coded>> {
    let mut read = |pieces: Vec<(usize, usize)>| {
        let mut recording = lane.record();
        for (start, words) in pieces {
            recording.read(memory, 4 * start..4 * (start + words));
        }
        lane.submit(recording)?.wait().map(Arc::new)
    };
    let parts_of = |Resident { job, places, .. }: &Resident<J>| -> [_; PARTS] {
        [
            (places.row_lengths as usize, layout.rows()),
            (places.offsets as usize, if places.offsets == 0 { 0 } else { 3 * layout.grid.ctus() }),
            (places.spot as usize, layout.spot_start(3)),
            (places.filtered as usize, if job.wanted().is_fetched { layout.plane_start(3) } else { 0 }),
        ]
    };
    let parts = read(pictures.iter().flat_map(parts_of).collect())?;
    let mut rows = Vec::new();
    for (index, Resident { places, .. }) in pictures.iter().enumerate() {
        let lengths: &[u32] = bytemuck::cast_slice(parts.read(PARTS * index + ROW_LENGTHS));
        let starts = (places.output as usize..).step_by(layout.row_output());
        rows.extend(starts.zip(lengths.iter().map(|&length| length as usize)));
    }
    if rows.iter().any(|(_, length)| !(1..=layout.row_output()).contains(length)) {
        return Err(Error::Wrong("a row of an impossible length".into()));
    }
    let rows = read(rows)?;
    let coded = |(index, picture): (usize, &Resident<J>)| {
        let device_time = picture.follower.kept.progress().device_time;
        Coded { layout, index, parts: Arc::clone(&parts), rows: Arc::clone(&rows), device_time }
    };
    Ok(pictures.iter().enumerate().map(coded).collect())
}

impl Coded {
    /// For each row of CTUs, what [`super::CtuHeader`] describes.
    pub fn rows(&self) -> impl Iterator<Item = &[u32]> {
        let rows = self.layout.rows();
        (self.index * rows..).take(rows).map(|read| bytemuck::cast_slice(self.rows.read(read)))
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

    /// Copies and pads the filtered picture, which the job must have asked for.
    pub fn copy_samples<S: Sample>(&self, planes: [&mut Plane<S>; 3]) {
        for (plane, target) in planes.into_iter().enumerate() {
            let start = self.layout.plane_start(plane) + PADDING * self.layout.stride(plane);
            let samples: &[S] = bytemuck::cast_slice(&self.part(SAMPLES)[4 * start..]);
            target.copy_and_pad(View::new(
                &samples[PADDING..],
                target.width() + 2 * PADDING,
                target.width(),
                target.height(),
            ));
        }
    }

    fn part(&self, part: usize) -> &[u8] {
        self.parts.read(PARTS * self.index + part)
    }

    fn copy_rows<S: Sample>(&self, bytes: &[u8], plane: usize, rows: Range<usize>, target: &mut Plane<S>) {
        for (y, line) in rows.zip(bytes.chunks(4 * self.layout.stride(plane))) {
            let line: &[S] = bytemuck::cast_slice(line);
            target.row_mut(y).copy_from_slice(&line[PADDING..line.len() - PADDING]);
        }
    }
}
