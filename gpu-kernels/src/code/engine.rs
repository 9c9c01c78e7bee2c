//! Keeps the device busy: takes pictures up as they fall due, has them launched, and sees when they are finished.

use std::collections::VecDeque;
use std::sync::Arc;

use hevc_me_dsp::Sample;

use super::admission::{Lease, Memory};
use super::launches::Launches;
use super::layout::Layout;
use super::schedule::Follower;
use super::wire::{Launch, Places};
use super::{Demands, Job, Reference};
use crate::importance::{Lineage, Propagator};
use crate::runtime::{Kernel, Lane, Recording, Submission};
use crate::{Gpu, Result};

/// Copying more pictures' samples at once would leave the device without a launch.
const SAMPLES_PER_ARRIVAL: usize = 4 << 20;
/// Each arrival that is under way holds pinned memory.
const MOST_ARRIVALS: usize = 6;

/// A picture that has no memory yet.
struct Waiting<J> {
    job: J,
    follower: Follower,
}

/// A picture on the device.
pub(super) struct Resident<J> {
    pub job: J,
    pub places: Places,
    pub lease: Arc<Lease>,
    pub follower: Follower,
}

/// Pictures that are being uploaded and denoised.
struct Arrival<J> {
    submission: Submission,
    pictures: Vec<Resident<J>>,
    /// The slots that only denoising reads.
    borrowed: Vec<usize>,
}

/// The coder's buffers and kernels, and the pictures that it has been given. In each stage they come after their references.
pub(super) struct Engine<J> {
    pub memory: Memory,
    layout: Layout,
    denoiser: Kernel,
    propagator: Propagator,
    waiting: Vec<Waiting<J>>,
    intake: Lane,
    arrivals: VecDeque<Arrival<J>>,
    residents: Vec<Resident<J>>,
    launches: Launches,
}

impl<J: Job> Engine<J> {
    pub fn new(gpu: &Gpu, layout: Layout, Demands { pictures, reshapes, .. }: Demands) -> Result<Self> {
        let families = if reshapes { &hevc_me_shaders::RESHAPING_CODE } else { &hevc_me_shaders::CODE };
        let family = &families[usize::from(J::Sample::DEPTH > 8)];
        let claimer = (!gpu.abilities().is_coherent).then_some("claim_ready_ctus");
        let entries = ["denoise", "code_ctus"].into_iter().chain(claimer);
        let kernels = gpu.kernels(&Vec::from_iter(entries.map(|entry| family.kernel(entry))))?;
        let (denoiser, coder, claimer) = (kernels[0].clone(), kernels[1].clone(), kernels.get(2).cloned());
        let mut intake = gpu.serial_lane(true)?;
        let memory = Memory::new(gpu, &mut intake, layout, pictures)?;
        let launches = Launches::new(gpu, layout, memory.buffers.clone(), coder, claimer)?;
        let (waiting, arrivals, residents) = Default::default();
        Ok(Self {
            memory,
            layout,
            denoiser,
            propagator: Propagator::new(gpu)?,
            waiting,
            intake,
            arrivals,
            residents,
            launches,
        })
    }

    pub fn add(&mut self, job: J) {
        let wanted = job.wanted();
        let on_device = |reference: &Reference<_>| match reference {
            Reference::Kept(kept) => Some((*kept).clone()),
            Reference::Given(_) => None,
        };
        let follower = Follower {
            kept: wanted.kept.clone(),
            references: wanted.references.iter().filter_map(on_device).collect(),
        };
        self.waiting.push(Waiting { job, follower });
    }

    /// Starts passing importance on. It shares the lane of arrivals, since CUDA has no queue to spare.
    pub fn pass_on(&mut self, lineage: &Lineage) -> Result<Submission> {
        self.propagator.submit(&mut self.intake, lineage)
    }

    /// Whether pictures wait for room, and none is on its way that could free any.
    pub fn is_stuck(&self) -> bool {
        !self.waiting.is_empty() && self.arrivals.is_empty() && self.residents.is_empty()
    }

    /// Notes what has ended and starts more, without waiting. Returns whether it took any picture up.
    pub fn work(&mut self) -> Result<bool> {
        self.launches.retire()?;
        while self.arrivals.front().map_or(Ok(false), |oldest| oldest.submission.is_done())? {
            let Arrival { pictures, borrowed, .. } = self.arrivals.pop_front().expect("it was just looked at");
            self.residents.extend(pictures);
            self.memory.release(borrowed);
        }
        self.launch()?;
        let arriving = self.arrivals.iter().flat_map(|arrival| &arrival.pictures);
        self.residents.iter().chain(arriving).for_each(|resident| resident.follower.count_queue());
        self.memory.reclaim();
        self.admit_due()
    }

    /// Takes out the pictures that are known to be finished.
    pub fn take_finished(&mut self) -> impl Iterator<Item = Resident<J>> {
        let ctus = self.layout.grid.ctus();
        self.residents.extract_if(.., move |resident| resident.follower.kept.progress().ctus == ctus)
    }

    /// Takes out every job.
    pub fn abandon(&mut self) -> impl Iterator<Item = J> {
        let residents = self.residents.drain(..).chain(self.arrivals.drain(..).flat_map(|arrival| arrival.pictures));
        residents.map(|resident| resident.job).chain(self.waiting.drain(..).map(|waiting| waiting.job))
    }

    fn launch(&mut self) -> Result<()> {
        self.launches.start(|| {
            let residents = self.residents.iter().map(|it| (it.follower.kept.clone(), Arc::clone(&it.lease)));
            let mut listed: Vec<_> =
                residents.filter(|(kept, _)| kept.progress().ctus < self.layout.grid.ctus()).collect();
            listed.sort_by_key(|(kept, _)| kept.track);
            listed
        })
    }

    /// Takes up some pictures that are due, while there is room. Base pictures go first, since all else hangs from them.
    fn admit_due(&mut self) -> Result<bool> {
        if self.arrivals.len() == MOST_ARRIVALS {
            return Ok(false);
        }
        let (grid, mut recording) = (self.layout.grid, self.intake.record());
        let (mut pictures, mut borrowed) = (Vec::new(), Vec::new());
        while pictures.len() < SAMPLES_PER_ARRIVAL.div_ceil(grid.width * grid.height)
            && let Some(index) = self.next_due()
        {
            let Waiting { job, follower } = self.waiting.remove(index);
            let (places, lease) = self.memory.admit(&job.wanted(), &mut recording, &mut borrowed);
            if places.noisy != 0 {
                self.denoise(&mut recording, lease.bench);
            }
            follower.count_queue();
            pictures.push(Resident { job, places, lease: Arc::new(lease), follower });
        }
        if pictures.is_empty() {
            return Ok(false);
        }
        match self.intake.submit(recording) {
            Ok(submission) => self.arrivals.push_back(Arrival { submission, pictures, borrowed }),
            Err(fault) => {
                // They are abandoned with the rest.
                self.residents.extend(pictures);
                return Err(fault);
            }
        }
        Ok(true)
    }

    fn next_due(&self) -> Option<usize> {
        let (has_room_for_oldest, has_room) = (self.memory.has_room(true), self.memory.has_room(false));
        let admissible = if has_room { self.waiting.len() } else { usize::from(has_room_for_oldest) };
        let waiting = self.waiting.iter().map(|waiting| &waiting.follower).enumerate().take(admissible);
        let due = waiting.filter(|(_, follower)| follower.is_due(self.layout.grid.ctus()));
        due.min_by_key(|(_, follower)| follower.kept.track).map(|(index, _)| index)
    }

    fn denoise(&self, recording: &mut Recording, bench: usize) {
        let launch = Launch { picture: bench as u32, ..self.layout.launch() };
        let groups = [launch.width.div_ceil(64), launch.height.div_ceil(32)];
        recording.dispatch(&self.denoiser, groups, &launch, &self.memory.buffers.bound());
    }
}
