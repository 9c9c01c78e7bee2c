//! The jobs of one picture: a wavefront of rows, the loop filter behind it, and then the bitstream.
//!
//! A row owns its stripe and publishes its last line. When the row above is not far enough ahead it is parked, and
//! the row above spawns it again.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use hevc_me_dsp::{Rect, Sample};
use hevc_me_jobs::{Clock, Priority, lock};

use super::Shared;
use super::awaited::Awaited;
use super::planned::{Prepared, priority};
use crate::Coder;
use crate::decide::Picture;
use crate::decide::cpu::{LoopFilter, Row, Scratch};
use crate::model::blocks::Block;
use crate::model::geometry::CTU_SIZE;
use crate::model::planes::{Planes, REFERENCE_PADDING, Stripe};
use crate::write::access_unit::{AccessUnit, LOWEST_SAFE_QP, write_access_unit};
use crate::write::contexts::Contexts;
use crate::write::sink::Recording;

/// Whether the CTU in `column` can be coded when `done_above` CTUs of the row above are.
fn is_ready(column: usize, done_above: usize, columns: usize) -> bool {
    done_above >= (column + 2).min(columns)
}

/// The last line of a row, as far as it is coded.
struct Border<S> {
    done: usize,
    samples: [Vec<S>; 3],
    blocks: Vec<Block>,
}

impl<S: Sample> Border<S> {
    fn new(width: usize) -> Self {
        Self {
            done: 0,
            samples: [0, 1, 1].map(|shift| Vec::with_capacity(width >> shift)),
            blocks: Vec::with_capacity(width / 8),
        }
    }

    fn luma_range(row: &Row<S>, ctus: Range<usize>) -> Range<usize> {
        ctus.start * CTU_SIZE..(ctus.end * CTU_SIZE).min(row.stripe.planes[0].width())
    }

    /// Adds the CTU that `row` has just coded.
    fn publish(&mut self, row: &Row<S>) {
        let Range { start, end } = Self::luma_range(row, self.done..row.column);
        for (plane, shift) in [0, 1, 1].into_iter().enumerate() {
            self.samples[plane]
                .extend(&row.stripe.planes[plane].row((CTU_SIZE >> shift) - 1)[start >> shift..end >> shift]);
        }
        self.blocks.extend(&row.blocks.line(row.stripe.top + CTU_SIZE as i32 - 1)[start / 8..end / 8]);
        self.done = row.column;
    }

    /// Gives the row below what its next CTU reads.
    fn lend(&self, row: &mut Row<S>) {
        let Range { start, end } = Self::luma_range(row, row.column..row.column + 2);
        for (plane, shift) in [0, 1, 1].into_iter().enumerate() {
            let line = &self.samples[plane][start >> shift..end >> shift];
            row.stripe.planes[plane]
                .view_mut(Rect::new((start >> shift) as i32, -1, line.len(), 1))
                .row(0)
                .copy_from_slice(line);
        }
        row.blocks.line_above_mut()[start / 8..end / 8].copy_from_slice(&self.blocks[start / 8..end / 8]);
    }
}

/// The in-order work behind the wavefront.
struct Finisher<S> {
    filter: Option<LoopFilter<S>>,
    recordings: Vec<Recording>,
}

struct State<S> {
    borders: Vec<Border<S>>,
    parked: Vec<Option<Box<Row<S>>>>,
    coded: Vec<Option<Box<Row<S>>>>,
    /// `None` while a job has it.
    finisher: Option<Finisher<S>>,
}

pub(super) struct Wavefront<S: Sample> {
    shared: Arc<Shared<S>>,
    prepared: Prepared<S>,
    decoded: Arc<Awaited<S>>,
    priority: Priority,
    state: Mutex<State<S>>,
    coding_time: Clock,
}

impl<S: Sample> Wavefront<S> {
    pub fn start(shared: Arc<Shared<S>>, prepared: Prepared<S>, decoded: Arc<Awaited<S>>) {
        let size = prepared.picture.sequence.size;
        let rows = || 0..size.ctu_rows();
        let state = State {
            borders: rows().map(|_| Border::new(size.width)).collect(),
            parked: rows().map(|_| None).collect(),
            coded: rows().map(|_| None).collect(),
            finisher: Some(Finisher { filter: None, recordings: Vec::new() }),
        };
        let priority = priority(&prepared.picture.slice.plan);
        let wavefront = Arc::new(Self {
            shared,
            prepared,
            decoded,
            priority,
            state: Mutex::new(state),
            coding_time: Clock::default(),
        });
        wavefront.start_row(0, None);
    }

    fn spawn(self: &Arc<Self>, job: impl FnOnce(&Arc<Self>) + Send + 'static) {
        let this = Arc::clone(self);
        self.shared.jobs.spawn(self.priority, move || job(&this));
    }

    /// `contexts` are those after the second CTU of the row above, if it has two (9.3.1).
    fn start_row(self: &Arc<Self>, index: usize, contexts: Option<Contexts>) {
        self.spawn(move |this| {
            let Picture { slice, sequence, .. } = &this.prepared.picture;
            let planes = this.shared.stripes.take(|| Stripe::new_planes(&Default::default(), sequence.size));
            let contexts = contexts.unwrap_or_else(|| Contexts::new(slice.plan.slice_type, slice.qp));
            this.run_row(Box::new(Row::new(&this.prepared.picture, index, planes, contexts)));
        });
    }

    fn run_row(self: &Arc<Self>, row: Box<Row<S>>) {
        let mut scratch = self.shared.scratches.take(Scratch::new);
        let mut next = self.admit(row);
        while let Some(mut row) = next {
            self.coding_time.time(|| row.code_ctu(&self.prepared.picture, &mut scratch));
            self.publish(&row);
            next = if row.column == self.prepared.picture.sequence.size.ctu_columns() {
                self.shared.scratches.give_back(scratch);
                return self.finish_rows(row);
            } else if self.shared.jobs.is_outranked(self.priority) {
                self.spawn(|this| this.run_row(row));
                None
            } else {
                self.admit(row)
            };
        }
        self.shared.scratches.give_back(scratch);
    }

    /// Gives a row the line above its next CTU, or parks it.
    fn admit(&self, mut row: Box<Row<S>>) -> Option<Box<Row<S>>> {
        let Some(above) = row.index.checked_sub(1) else { return Some(row) };
        let mut state = lock(&self.state);
        if is_ready(row.column, state.borders[above].done, self.prepared.picture.sequence.size.ctu_columns()) {
            state.borders[above].lend(&mut row);
            return Some(row);
        }
        state.parked[above + 1] = Some(row);
        None
    }

    /// Shows the row below the CTU just coded, and starts or wakes that row if it can go on.
    fn publish(self: &Arc<Self>, row: &Row<S>) {
        let (size, below) = (self.prepared.picture.sequence.size, row.index + 1);
        if below == size.ctu_rows() {
            return;
        }
        let mut state = lock(&self.state);
        state.borders[row.index].publish(row);
        let woken = state.parked[below].take_if(|parked| is_ready(parked.column, row.column, size.ctu_columns()));
        drop(state);
        if let Some(woken) = woken {
            self.spawn(|this| this.run_row(woken));
        } else if row.column == size.ctu_columns().min(2) {
            self.start_row(below, (row.column == 2).then(|| row.writer.contexts.clone()));
        }
    }

    /// Hands in a coded row, and filters the rows that are next in order unless another job is at it.
    fn finish_rows(&self, row: Box<Row<S>>) {
        let mut state = lock(&self.state);
        let index = row.index;
        state.coded[index] = Some(row);
        let Some(mut finisher) = state.finisher.take() else { return };
        while let Some(slot) = state.coded.get_mut(finisher.recordings.len()) {
            let Some(row) = slot.take() else {
                state.finisher = Some(finisher);
                return;
            };
            drop(state);
            self.shared.clocks.filter.time(|| self.filter_row(&mut finisher, *row));
            state = lock(&self.state);
        }
        drop(state);
        self.finish_picture(finisher);
    }

    fn filter_row(&self, finisher: &mut Finisher<S>, row: Row<S>) {
        let picture = &self.prepared.picture;
        if LoopFilter::is_needed(picture) {
            let new =
                || LoopFilter::new(picture, Planes::new(&self.shared.planes, picture.sequence.size, REFERENCE_PADDING));
            finisher.filter.get_or_insert_with(new).add_row(picture, &row);
        }
        finisher.recordings.push(row.writer.recording);
        self.shared.stripes.give_back(row.stripe.planes);
    }

    fn finish_picture(&self, finisher: Finisher<S>) {
        let (picture, clocks) = (&self.prepared.picture, &self.shared.clocks);
        let (decoded, sao) = clocks.filter.time(|| finisher.filter.map(|filter| filter.finish(picture))).unzip();
        let decoded = decoded.map(Arc::new);
        let publish = || decoded.iter().for_each(|decoded| self.decoded.keep(Arc::clone(decoded)));
        // A picture that may have to be coded again is no reference until its size is known.
        let allowance = self.prepared.allowance;
        let may_repeat = allowance.limit.is_some() || picture.qps.values().iter().any(|&qp| qp < LOWEST_SAFE_QP);
        if !may_repeat {
            publish();
        }
        clocks.code.add(self.coding_time.total());
        self.shared.record_coding_time(picture, Coder::Cpu, self.coding_time.total());
        let planes = decoded.as_ref().map(|decoded| &decoded.planes);
        let AccessUnit { data, has_oversized_ctu } = clocks.entropy.time(|| {
            let replay =
                |emitter: &mut _, (column, row): (_, usize)| finisher.recordings[row].replay_ctu(column, emitter);
            write_access_unit(&picture.sequence, &picture.slice, replay, &sao.unwrap_or_default(), planes)
        });
        if let Some(rise) = allowance.rise_for(data.len(), has_oversized_ctu && may_repeat) {
            return Self::start(Arc::clone(&self.shared), self.prepared.raised_by(rise), Arc::clone(&self.decoded));
        }
        if may_repeat {
            publish();
        }
        self.shared.outbox.deliver(picture.slice.plan.coding_index, self.prepared.packet(Coder::Cpu, data, planes));
    }
}

#[cfg(test)]
mod tests {
    use super::is_ready;

    #[test]
    fn a_ctu_waits_for_its_upper_right_neighbour_if_it_has_one() {
        assert!(!is_ready(0, 1, 5) && is_ready(0, 2, 5));
        assert!(!is_ready(4, 4, 5) && is_ready(4, 5, 5));
        assert!(!is_ready(0, 0, 1) && is_ready(0, 1, 1));
    }
}
