//! Keeps the device busy: takes pictures up as they fall due, and launches the next diagonals of all of them.

use std::collections::VecDeque;

use hevc_me_dsp::Sample;

use super::admission::{Carrier, Lease, Memory};
use super::layout::Layout;
use super::schedule::{self, Follower};
use super::tables::Tables;
use super::upload::write;
use super::wire::{self, Launch, Places, STEPS};
use super::{Job, Kept, Reference};
use crate::runtime::{Buffer, Kernel, Lane, Recording, Submission};
use crate::{Backend, Gpu, Result};

/// The most batches in flight in each lane, so that the device has work while the host copies.
const BATCHES: usize = 3;
/// The most pictures in one batch. The memory holds no more.
const BATCH_PICTURES: usize = 256;
/// Taking up more pictures' samples for one batch would take longer than running it.
const SAMPLES_PER_BATCH: usize = 16 << 20;

/// A picture that has no memory yet.
struct Waiting<J> {
    job: J,
    follower: Follower,
}

/// A picture on the device.
pub(super) struct Resident<J> {
    pub job: J,
    pub places: Places,
    pub lease: Lease,
    pub follower: Follower,
}

/// What a batch does for a picture.
struct Steps<'a, J> {
    resident: &'a Resident<J>,
    diagonals: [i32; STEPS],
    /// Whether the batch takes it up.
    is_new: bool,
}

struct Batch {
    submission: Submission,
    /// Each picture in it, and how many of its diagonals are done when the batch is.
    pictures: Vec<(Kept, usize)>,
}

/// The launches of a track, or on wgpu of all tracks.
struct Line<J> {
    lane: Lane,
    /// What the kernel reads of each picture of each batch.
    pictures: Buffer,
    /// Each comes after its references.
    residents: Vec<Resident<J>>,
    batches: VecDeque<Batch>,
    ended: usize,
}

/// The coder's buffers and kernels, and the pictures that it has been given.
pub(super) struct Engine<J> {
    pub memory: Memory,
    layout: Layout,
    tables: Buffer,
    denoiser: Kernel,
    kernel: Kernel,
    /// Oldest first.
    waiting: Vec<Waiting<J>>,
    lines: Vec<Line<J>>,
    most_batches: usize,
}

impl<J: Job> Engine<J> {
    /// No more than `pictures` will be coded.
    pub fn new(gpu: &Gpu, layout: Layout, pictures: usize) -> Result<Self> {
        let family = if J::Sample::DEPTH == 8 { &hevc_me_shaders::CODE_8 } else { &hevc_me_shaders::CODE_10 };
        let kernels = gpu.kernels(&["denoise", "code_diagonals"].map(|entry| family.kernel(entry)))?;
        let [denoiser, kernel] = [0, 1].map(|index| kernels[index].clone());
        let line = |_| {
            let pictures = gpu.buffer("the coder's batches", BATCHES * BATCH_PICTURES * size_of::<wire::Picture>())?;
            Ok(Line { lane: gpu.lane(true)?, pictures, residents: Vec::new(), batches: VecDeque::new(), ended: 0 })
        };
        // wgpu runs one launch at a time. So there the tracks are quicker together, and the search must get its turn after
        // each batch, or it would feed the coder too few pictures to fill a launch.
        let (lanes, most_batches) = if gpu.info().backend == Backend::Cuda { (3, BATCHES) } else { (1, 1) };
        let mut lines: Vec<Line<J>> = (0..lanes).map(line).collect::<Result<_>>()?;
        let tables = gpu.buffer("the coder's tables", size_of::<Tables>())?;
        let mut recording = lines[0].lane.record();
        write(&mut recording, &tables, 0, &[Tables::new()]);
        lines[0].lane.submit(recording)?.wait()?;
        Ok(Self {
            memory: Memory::new(gpu, layout, pictures)?,
            layout,
            tables,
            denoiser,
            kernel,
            waiting: Vec::new(),
            lines,
            most_batches,
        })
    }

    pub fn add(&mut self, job: J) {
        let wanted = job.wanted();
        let on_device = |(reference, reach): (&Reference<_>, i32)| match reference {
            Reference::Kept(kept) => Some(((*kept).clone(), reach as usize)),
            Reference::Given(_) => None,
        };
        let references = wanted.references.iter().zip(wanted.slice.reaches).filter_map(on_device).collect();
        let follower = Follower { kept: wanted.kept.clone(), references };
        self.waiting.push(Waiting { job, follower });
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn is_running(&self) -> bool {
        self.lines.iter().any(|line| !line.batches.is_empty())
    }

    /// Notes the batches that have ended and launches more, without waiting. Returns whether it launched any.
    pub fn work(&mut self) -> Result<bool> {
        self.lines.iter_mut().try_for_each(Line::retire)?;
        (0..self.lines.len()).try_fold(false, |launched, lane| Ok(self.launch(lane)? || launched))
    }

    /// Takes out the pictures whose launches have all ended.
    pub fn take_finished(&mut self) -> impl Iterator<Item = Resident<J>> {
        let diagonals = self.layout.diagonals();
        let is_finished = move |resident: &mut Resident<J>| resident.follower.kept.progress().finished == diagonals;
        self.lines.iter_mut().flat_map(move |line| line.residents.extract_if(.., is_finished))
    }

    /// Takes out every job.
    pub fn abandon(&mut self) -> impl Iterator<Item = J> {
        let residents = self.lines.iter_mut().flat_map(|line| line.residents.drain(..)).map(|resident| resident.job);
        residents.chain(self.waiting.drain(..).map(|waiting| waiting.job))
    }

    fn launch(&mut self, lane: usize) -> Result<bool> {
        if self.lines[lane].batches.len() == self.most_batches {
            return Ok(false);
        }
        let mut recording = self.lines[lane].lane.record();
        let first_new = self.lines[lane].residents.len();
        self.admit_due(lane, &mut recording);
        let line = &self.lines[lane];
        let followers: Vec<_> = line.residents.iter().map(|resident| &resident.follower).collect();
        let launched = schedule::advance(&followers, lane, self.layout.diagonals());
        let steps = line.residents.iter().zip(launched).enumerate();
        let steps =
            steps.map(|(index, (resident, diagonals))| Steps { resident, diagonals, is_new: index >= first_new });
        let mut steps: Vec<_> = steps.filter(|steps| steps.is_new || steps.diagonals != [-1; STEPS]).collect();
        if steps.is_empty() {
            return Ok(false);
        }
        // Workgroups start in order, and the slow ones should not be last.
        steps.sort_by_key(|steps| steps.resident.follower.kept.track);
        self.record_steps(line, &mut recording, &steps);
        let kept = steps.iter().map(|steps| &steps.resident.follower.kept);
        let pictures = kept.map(|kept| (kept.clone(), kept.progress().launched)).collect();
        let line = &mut self.lines[lane];
        line.batches.push_back(Batch { submission: line.lane.submit(recording)?, pictures });
        Ok(true)
    }

    /// Takes up the lane's pictures that can start, while there is room.
    fn admit_due(&mut self, lane: usize, recording: &mut Recording) {
        let (lanes, diagonals) = (self.lines.len(), self.layout.diagonals());
        let ended: Vec<_> = self.lines.iter().map(|line| line.ended).collect();
        let mut carrier = Carrier { recording, name: (lane, self.lines[lane].next_number()), ended: &ended };
        let most = SAMPLES_PER_BATCH.div_ceil(self.layout.grid.width * self.layout.grid.height);
        let is_due = |Waiting { follower, .. }: &Waiting<J>| {
            follower.kept.track as usize % lanes == lane && follower.is_due(lane, diagonals)
        };
        let (mut count, mut next) = (0, 0);
        while count < most
            && let Some(offset) = self.waiting[next..].iter().position(is_due)
            && self.memory.has_room(next + offset == 0)
        {
            (count, next) = (count + 1, next + offset);
            let Waiting { job, follower } = self.waiting.remove(next);
            let (places, lease) = self.memory.admit(&job.wanted(), &mut carrier);
            self.lines[lane].residents.push(Resident { job, places, lease, follower });
        }
    }

    fn record_steps(&self, line: &Line<J>, recording: &mut Recording, steps: &[Steps<J>]) {
        let describe = |&Steps { resident, diagonals, .. }: &Steps<J>| wire::Picture {
            diagonals,
            places: resident.places,
            slice: *resident.job.wanted().slice,
        };
        let (first_picture, pictures) = (line.next_number() % BATCHES * BATCH_PICTURES, steps.iter().map(describe));
        write(recording, &line.pictures, first_picture * size_of::<wire::Picture>() / 4, &pictures.collect::<Vec<_>>());
        let (grid, buffers) = (self.layout.grid, [&self.tables, &line.pictures, &self.memory.buffer]);
        let [width, height, first_picture] = [grid.width, grid.height, first_picture].map(|value| value as u32);
        let launch = Launch { width, height, first_picture, step: 0 };
        recording.mark();
        for (first_picture, _) in
            (first_picture..).zip(steps).filter(|(_, steps)| steps.is_new && steps.resident.places.noisy != 0)
        {
            recording.dispatch(
                &self.denoiser,
                [width.div_ceil(64), height.div_ceil(32)],
                &Launch { first_picture, ..launch },
                &buffers,
            );
        }
        for step in 0..STEPS as u32 {
            let groups = [self.layout.longest_diagonal() as u32, steps.len() as u32];
            recording.dispatch(&self.kernel, groups, &Launch { step, ..launch }, &buffers);
        }
        recording.mark();
    }
}

impl<J> Line<J> {
    fn next_number(&self) -> usize {
        self.ended + self.batches.len()
    }

    /// Credits each picture with its part of the batches that have ended.
    fn retire(&mut self) -> Result<()> {
        while self.batches.front().map_or(Ok(false), |oldest| oldest.submission.is_done())? {
            let Batch { submission, pictures } = self.batches.pop_front().expect("it was just looked at");
            let time = submission.wait()?.time(0).unwrap_or_default() / pictures.len().max(1) as u32;
            for (kept, finished) in pictures {
                let progress = &mut *kept.progress();
                (progress.finished, progress.device_time) = (finished, progress.device_time + time);
            }
            self.ended += 1;
        }
        Ok(())
    }
}
