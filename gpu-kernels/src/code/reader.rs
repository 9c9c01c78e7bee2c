//! Fetches what is wanted of a coded mini-GOP, and no more: its decisions, and some rows of its samples.

use std::ops::Range;
use std::time::Duration;

use hevc_me_dsp::{Plane, Sample};

use super::layout::Layout;
use super::wire::{PADDING, Places};
use crate::runtime::{Buffer, Finished, Lane};
use crate::{Error, Result};

/// Which samples of a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Before deblocking.
    Unfiltered,
    /// As a decoder holds them.
    Filtered,
}

/// A member, a stage, an even range of luma rows, and the planes that are to have those rows.
pub type RowRequest<'a, S> = (usize, Stage, Range<usize>, [&'a mut Plane<S>; 3]);

/// The results of one mini-GOP. Members are numbered as [`super::MiniGop::members`] lists them.
pub struct Reader<'a> {
    pub(super) lane: &'a mut Lane,
    pub(super) memory: &'a Buffer,
    pub(super) layout: Layout,
    pub(super) places: &'a [Places],
    /// The mini-GOP's share of the time of the launches that it was in.
    pub device_time: Duration,
}

impl Reader<'_> {
    /// Shows `read` the decisions of each of these members: for each row of CTUs, what [`super::CtuHeader`] describes.
    pub fn decisions<T>(
        &mut self,
        members: Range<usize>,
        mut read: impl FnMut(usize, &[&[u32]]) -> T,
    ) -> Result<Vec<T>> {
        let (rows, row_output, places) = (self.layout.rows(), self.layout.row_output(), &self.places[members.clone()]);
        let lengths = self.fetch(places.iter().map(|places| (places.row_lengths as usize, rows)))?;
        let length = |index: usize, row: usize| bytemuck::cast_slice::<_, u32>(lengths.read(index))[row] as usize;
        let all_rows = || (0..places.len()).flat_map(|index| (0..rows).map(move |row| (index, row)));
        if all_rows().any(|(index, row)| !(1..=row_output).contains(&length(index, row))) {
            return Err(Error::Wrong("a row of an impossible length".into()));
        }
        let outputs = self.fetch(
            all_rows().map(|(index, row)| (places[index].output as usize + row * row_output, length(index, row))),
        )?;
        let rows_of = |index: usize| {
            (0..rows).map(|row| bytemuck::cast_slice(outputs.read(index * rows + row))).collect::<Vec<_>>()
        };
        Ok(members.enumerate().map(|(index, member)| read(member, &rows_of(index))).collect())
    }

    /// Copies the requested rows, and pads them.
    pub fn samples<S: Sample>(&mut self, requests: Vec<RowRequest<S>>) -> Result<()> {
        let (layout, places) = (self.layout, self.places);
        let in_plane = |rows: &Range<usize>, plane: usize| rows.start >> plane.min(1)..rows.end >> plane.min(1);
        let fetched = self.fetch(requests.iter().flat_map(|(member, stage, rows, _)| {
            let start = if *stage == Stage::Filtered { places[*member].filtered } else { places[*member].unfiltered };
            (0..3).map(move |plane| {
                let (rows, stride) = (in_plane(rows, plane), layout.stride(plane));
                (start as usize + layout.plane_start(plane) + (PADDING + rows.start) * stride, rows.len() * stride)
            })
        }))?;
        for (index, (_, _, rows, planes)) in requests.into_iter().enumerate() {
            for (plane, target) in planes.into_iter().enumerate() {
                let lines = fetched.read(3 * index + plane).chunks(4 * layout.stride(plane));
                for (y, line) in in_plane(&rows, plane).zip(lines) {
                    target.row_mut(y).copy_from_slice(bytemuck::cast_slice(&line[PADDING..line.len() - PADDING]));
                }
                target.pad_rows(in_plane(&rows, plane));
            }
        }
        Ok(())
    }

    /// Reads pieces of the memory, each given by its first word and its length.
    fn fetch(&mut self, pieces: impl Iterator<Item = (usize, usize)>) -> Result<Finished> {
        let mut recording = self.lane.record();
        for (start, words) in pieces {
            recording.read(self.memory, 4 * start..4 * (start + words));
        }
        self.lane.submit(recording)?.wait()
    }
}
