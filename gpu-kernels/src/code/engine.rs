//! Keeps the device busy: uploads pictures as they fall due, and launches the next diagonals of all of them.

use std::collections::VecDeque;
use std::time::Duration;

use bytemuck::Pod;
use hevc_me_dsp::{Plane, Rect, Sample};

use super::layout::{Arena, Layout};
use super::schedule::{self, Progress};
use super::tables::Tables;
use super::wire::{self, Launch, PADDING, Places, ROW_STATE_WORDS, STEPS};
use super::{Member, MiniGop};
use crate::runtime::{Buffer, Kernel, Lane, Recording, Submission};
use crate::{Error, Gpu, Result};

/// Batches in flight, so that the device has work while the host copies.
const BATCHES: usize = 3;
/// The most pictures in one batch.
const BATCH_PICTURES: usize = 256;
/// Copying more for one batch would take longer than running it.
const UPLOADS_PER_BATCH: usize = 4;
/// The memory holds so many pictures, if the device has room and that stays under so many bytes.
const MOST_PICTURES: usize = 192;
const MOST_BYTES: usize = 2000 << 20;

/// A mini-GOP on the device.
pub(super) struct Resident<G> {
    pub mini_gop: G,
    /// Its first word.
    pub start: usize,
    pub places: Vec<Places>,
    /// Its share of the time of the launches that it was in.
    pub device_time: Duration,
    progress: Vec<Progress>,
    /// The number of the latest batch that it was in.
    last_batch: usize,
}

struct Batch {
    number: usize,
    submission: Submission,
    /// The first word of each picture's mini-GOP.
    owners: Vec<usize>,
}

/// The coder's buffers and kernel.
pub(super) struct Engine {
    pub memory: Buffer,
    pub arena: Arena,
    layout: Layout,
    tables: Buffer,
    pictures: Buffer,
    kernel: Kernel,
    batches: VecDeque<Batch>,
    launched: usize,
    lane: Lane,
}

impl Engine {
    /// `longest` is the most pictures that one mini-GOP has to code, and `most` the most that can be waiting at once.
    pub fn new(gpu: &Gpu, layout: Layout, [longest, most]: [usize; 2]) -> Result<Self> {
        let kernel = gpu.kernel(&hevc_me_shaders::CODE.kernel("code_diagonals"))?;
        let least = 4 * layout.most_words(longest);
        let mut bytes =
            (4 * layout.most_words(most.min(MOST_PICTURES))).min(MOST_BYTES).min(gpu.largest_buffer()).max(least);
        let memory = loop {
            match gpu.buffer("the coder's pictures", bytes) {
                Err(Error::OutOfMemory(_)) if bytes > least => bytes = least.max(bytes / 2),
                outcome => break outcome?,
            }
        };
        let tables = gpu.buffer("the coder's tables", size_of::<Tables>())?;
        let pictures = gpu.buffer("the coder's batches", BATCHES * BATCH_PICTURES * size_of::<wire::Picture>())?;
        let mut lane = gpu.lane(true)?;
        let mut recording = lane.record();
        write(&mut recording, &tables, 0, &[Tables::new()]);
        lane.submit(recording)?;
        let (arena, batches) = (Arena::new(bytes / 4), VecDeque::new());
        Ok(Self { memory, arena, layout, tables, pictures, kernel, batches, launched: 0, lane })
    }

    /// Gives a mini-GOP its memory, or returns it if there is no room now.
    pub fn admit<G: MiniGop>(&mut self, mini_gop: G) -> std::result::Result<Resident<G>, G> {
        let members = mini_gop.members();
        let Some(start) = self.arena.take(self.layout.place(&members, 0).1) else { return Err(mini_gop) };
        let progress = members.iter().map(|member| match member {
            Member::Given { .. } => Progress { done: self.layout.diagonals(), ..Progress::default() },
            Member::Wanted(wanted) => Progress {
                references: wanted
                    .references
                    .iter()
                    .copied()
                    .zip(wanted.slice.reaches.map(|reach| reach as usize))
                    .collect(),
                ..Progress::default()
            },
        });
        let (progress, places) = (progress.collect(), self.layout.place(&members, start).0);
        Ok(Resident { mini_gop, start, places, device_time: Duration::ZERO, progress, last_batch: 0 })
    }

    /// Whether all its launches have ended.
    pub fn has_finished<G>(&self, resident: &Resident<G>) -> bool {
        self.is_launched(resident) && self.batches.front().is_none_or(|oldest| oldest.number > resident.last_batch)
    }

    fn is_launched<G>(&self, resident: &Resident<G>) -> bool {
        resident.progress.iter().all(|member| member.done == self.layout.diagonals())
    }

    /// Launches another batch if there is room and work for one, and else sleeps until the oldest has ended.
    pub fn work<G: MiniGop>(&mut self, residents: &mut [Resident<G>]) -> Result<()> {
        if self.batches.len() < BATCHES && !residents.iter().all(|resident| self.is_launched(resident)) {
            return self.launch(residents);
        }
        let Some(Batch { submission, owners, .. }) = self.batches.pop_front() else { return Ok(()) };
        let time = submission.wait()?.time(0).unwrap_or_default() / owners.len().max(1) as u32;
        for resident in residents {
            resident.device_time += time * owners.iter().filter(|&&owner| owner == resident.start).count() as u32;
        }
        Ok(())
    }

    fn launch<G: MiniGop>(&mut self, residents: &mut [Resident<G>]) -> Result<()> {
        let (mut recording, mut uploads) = (self.lane.record(), 0);
        let (mut pictures, mut owners) = (Vec::new(), Vec::new());
        for resident in residents {
            let members = resident.mini_gop.members();
            if self.is_launched(resident) || pictures.len() + members.len() > BATCH_PICTURES {
                continue;
            }
            for (index, member) in members.iter().enumerate() {
                if uploads < UPLOADS_PER_BATCH && schedule::is_due(&resident.progress, &resident.progress[index]) {
                    self.upload(&mut recording, member, &resident.places[index]);
                    (resident.progress[index].is_uploaded, uploads) = (true, uploads + 1);
                }
            }
            let launched = schedule::advance(&mut resident.progress, self.layout.diagonals());
            for ((member, diagonals), &places) in members.iter().zip(launched).zip(&resident.places) {
                if let Member::Wanted(wanted) = member
                    && diagonals != [-1; STEPS]
                {
                    pictures.push(wire::Picture { diagonals, places, slice: *wanted.slice });
                    owners.push(resident.start);
                }
            }
            resident.last_batch = self.launched;
        }
        self.record_steps(&mut recording, &pictures);
        self.batches.push_back(Batch { number: self.launched, submission: self.lane.submit(recording)?, owners });
        self.launched += 1;
        Ok(())
    }

    fn record_steps(&self, recording: &mut Recording, pictures: &[wire::Picture]) {
        let first_picture = self.launched % BATCHES * BATCH_PICTURES;
        write(recording, &self.pictures, first_picture * size_of::<wire::Picture>() / 4, pictures);
        let (grid, groups) = (self.layout.0, [self.layout.longest_diagonal() as u32, pictures.len() as u32]);
        recording.mark();
        for step in 0..STEPS as u32 {
            let launch = Launch {
                width: grid.width as u32,
                height: grid.height as u32,
                first_picture: first_picture as u32,
                step,
            };
            recording.dispatch(&self.kernel, groups, &launch, &[&self.tables, &self.pictures, &self.memory]);
        }
        recording.mark();
    }

    fn upload<S: Sample>(&self, recording: &mut Recording, member: &Member<S>, places: &Places) {
        let (layout, memory) = (self.layout, &self.memory);
        match member {
            Member::Given { planes, motion } => {
                self.upload_planes(recording, planes, places.filtered);
                let none = vec![[0; 3]; layout.block_words(16) / 3 - motion.len()];
                write(recording, memory, places.motion as usize, if motion.is_empty() { &none } else { motion });
            }
            Member::Wanted(wanted) => {
                self.upload_planes(recording, &wanted.source, places.source);
                write(recording, memory, places.hints as usize, wanted.hints);
                write(recording, memory, places.wanted_qps as usize, wanted.qps);
                write(recording, memory, places.row_lengths as usize, &vec![0_u32; layout.rows()]);
                // A row starts from the second CTU of the row above, if that has two (9.3.1).
                for row in 0..if layout.0.columns() > 1 { 1 } else { layout.rows() } {
                    write(recording, memory, places.row_states as usize + row * ROW_STATE_WORDS, wanted.probabilities);
                }
            }
        }
    }

    fn upload_planes<S: Sample>(&self, recording: &mut Recording, planes: &[&Plane<S>; 3], start: u32) {
        recording.write(&self.memory, 4 * start as usize, 4 * self.layout.plane_start(3), |staging| {
            for (index, plane) in planes.iter().enumerate() {
                let padded = Rect::new(0, 0, plane.width() + 2 * PADDING, plane.height() + 2 * PADDING);
                for (y, row) in plane.view(padded.moved(-(PADDING as i32), -(PADDING as i32))).rows().enumerate() {
                    staging.put(
                        4 * (self.layout.plane_start(index) + y * self.layout.stride(index)),
                        bytemuck::cast_slice(row),
                    );
                }
            }
        });
    }
}

fn write<T: Pod>(recording: &mut Recording, buffer: &Buffer, first_word: usize, values: &[T]) {
    recording
        .write(buffer, 4 * first_word, size_of_val(values), |staging| staging.put(0, bytemuck::cast_slice(values)));
}
