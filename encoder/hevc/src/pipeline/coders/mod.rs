//! The GPU's coder through an encode: when it may be used, opening it, its faults, and closing it.

mod chain;
mod lead;
mod pool;
mod saving;
mod sharing;
mod turns;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use hevc_me_dsp::Sample;
use hevc_me_gpu::code::{self, Job as _};
use hevc_me_gpu::importance::Lineage;
use hevc_me_gpu::partition::Grid;
use hevc_me_gpu::{self as gpu, Gpu};
use hevc_me_jobs::lock;
use hevc_me_motion::{Searcher, Workload};

pub(crate) use self::pool::CoderPool;
use self::pool::Station;
use self::sharing::Experience;
pub(super) use self::sharing::Turn;
use crate::decide::gpu::Job;
use crate::model::sequence::Sequence;
use crate::{Backend, Coder, Error, Result, SearchMethod, Split, SplitLog};

/// The most pictures that an encode is taken to have ready for the CPU while another waits for the GPU.
const MOST_BACKLOG: u64 = 48;

/// Who says which pictures the GPU takes.
enum Rule {
    Never,
    Always,
    Timed,
    Replayed(SplitLog),
}

impl Rule {
    fn of(sequence: &Sequence) -> Self {
        let (settings, search) = (&sequence.settings, &sequence.settings.search);
        let is_hybrid =
            matches!(search.method(), SearchMethod::Auto | SearchMethod::Hybrid) && search.backend() != Backend::Cpu;
        match (settings.coder, search.split()) {
            (Coder::Gpu, _) => Self::Always,
            (Coder::Auto, Split::Replay(log)) if log.needs_gpu() => Self::Replayed(log.clone()),
            // Any other search gives the same bytes on every run and every machine, and must go on doing so.
            (Coder::Auto, Split::Auto) if is_hybrid && sequence.gpu_tools.serves_auto => Self::Timed,
            _ => Self::Never,
        }
    }
}

/// What outlives the coder, whatever the sample type.
#[derive(Default)]
pub(crate) struct Aftermath {
    thread: Mutex<Option<JoinHandle<()>>>,
    pub notices: Mutex<Vec<String>>,
}

impl Aftermath {
    /// Sleeps until the coder's threads have ended. A process that exits while one is inside a GPU driver can crash.
    pub fn wait_until_closed(&self) {
        // Their panics have gone to the pictures.
        drop(lock(&self.thread).take().map(JoinHandle::join));
    }
}

enum Device<S: Sample> {
    /// The search is still looking for one.
    Sought,
    Open(Arc<code::Coder<Job<S>>>),
    Gone,
}

struct State<S: Sample> {
    device: Device<S>,
    /// The planner, and each picture that may yet be searched or coded. The device closes when none is left.
    users: usize,
    /// What this encode has added to its station: the pictures that have their turn, and its backlog.
    load: u64,
    backlog: u64,
    experience: Experience,
    runs_side_by_side: bool,
    /// Whether the search has yet to learn if CUDA opens. It tries that first.
    is_cuda_pending: bool,
    has_failed: bool,
    is_closed: bool,
}

pub(crate) struct Coders<S: Sample> {
    sequence: Arc<Sequence>,
    rule: Rule,
    pool: Option<Arc<CoderPool>>,
    station: Arc<Station>,
    /// The frames that must make up for starting a coder.
    frames_to_repay: Option<u64>,
    state: Mutex<State<S>>,
    pub aftermath: Arc<Aftermath>,
}

impl<S: Sample> Coders<S> {
    pub fn new(sequence: Arc<Sequence>, pool: Option<Arc<CoderPool>>, frames_to_repay: Option<u64>) -> Self {
        let rule = Rule::of(&sequence);
        let pool = pool.filter(|_| !matches!(rule, Rule::Never));
        let station = pool.as_ref().map_or_else(Arc::default, |pool| pool.station(&sequence));
        let most_backlog = if sequence.is_lockstep() { 1 } else { MOST_BACKLOG };
        let backlog = sequence.settings.frame_count.unwrap_or(u64::MAX).min(most_backlog);
        station.backlog.fetch_add(backlog, Relaxed);
        pool.iter().for_each(|pool| _ = pool.encodes.fetch_add(1, Relaxed));
        let state = State {
            device: if matches!(rule, Rule::Never) { Device::Gone } else { Device::Sought },
            users: 1,
            load: 0,
            backlog,
            experience: Experience::new(&sequence),
            runs_side_by_side: false,
            is_cuda_pending: true,
            has_failed: false,
            is_closed: false,
        };
        Self { sequence, rule, pool, station, frames_to_repay, state: Mutex::new(state), aftermath: Arc::default() }
    }

    /// Whether the encode cannot do without a GPU.
    pub fn needs_gpu(&self) -> bool {
        matches!(self.rule, Rule::Always | Rule::Replayed(_))
    }

    /// How many encodes may use this GPU now.
    pub fn encodes(&self) -> usize {
        self.pool.as_ref().map_or(1, |pool| pool.encodes.load(Relaxed).max(1))
    }

    /// The video as the search sees it, if so many `frames` are to repay opening a GPU.
    pub fn workload(&self, frames: Option<u64>) -> Workload {
        let sequence = &*self.sequence;
        let lone_workers = (sharing::machine(sequence).wavefront_width().round() as usize).max(1);
        Workload {
            width: sequence.size.width,
            height: sequence.size.height,
            frames,
            saving: saving::saving(sequence, !matches!(self.rule, Rule::Never)),
            // A pool's device stays open for the encodes that follow.
            repays_wgpu: self.pool.is_some() || saving::repays_wgpu(sequence, frames),
            lockstep_workers: sequence.is_lockstep().then_some(lone_workers.min(sequence.settings.threads)),
        }
    }

    /// Has `open` try a backend for the search, and starts the coder on the same device.
    pub fn open_with_search(
        &self,
        backend: gpu::Backend,
        open: impl FnOnce() -> gpu::Result<Box<dyn gpu::Device>>,
    ) -> gpu::Result<Box<dyn gpu::Device>> {
        lock(&self.state).is_cuda_pending &= backend == gpu::Backend::Cuda;
        let search = open().inspect(|search| search.gpu().into_iter().for_each(|gpu| self.open(gpu)));
        lock(&self.state).is_cuda_pending = false;
        search
    }

    /// Starts the coder, or joins the pool's.
    fn open(&self, gpu: Gpu) {
        let mut state = lock(&self.state);
        if !matches!(state.device, Device::Sought) {
            return;
        }
        state.runs_side_by_side = gpu.info().backend == gpu::Backend::Cuda;
        let Sequence { size, settings, gpu_tools, .. } = &*self.sequence;
        let pictures = settings.frame_count.filter(|_| self.pool.is_none()).unwrap_or(u64::MAX) as usize;
        let is_wanted = self.needs_gpu() || self.may_gain_from(gpu.info());
        let (grid, reshapes) =
            (Grid::new(size.width, size.height), gpu_tools.efforts.iter().any(code::Effort::reshapes));
        let start = || code::Coder::start(gpu, code::Demands { grid, pictures, reshapes }).ok();
        let coder = match &self.pool {
            _ if !is_wanted => None,
            Some(pool) => pool.coder(&self.station, start),
            None => start().map(|(coder, thread)| {
                *lock(&self.aftermath.thread) = Some(thread);
                Arc::new(coder)
            }),
        };
        if let Some(coder) = coder {
            state.device = Device::Open(coder);
        }
    }

    fn may_gain_from(&self, device: &gpu::DeviceInfo) -> bool {
        // A software device would take the cores that the CPU's coder uses better.
        !device.software
            && (device.backend == gpu::Backend::Cuda || saving::repays_wgpu(&self.sequence, self.frames_to_repay))
    }

    /// If the encode needs a GPU, sleeps until one is open, and fails if there is none.
    pub fn insist_on_gpu(&self, searcher: &Searcher) -> Result<()> {
        if self.needs_gpu() {
            let choice = searcher.wait_for_choice().map_err(Error::from_search)?;
            if !matches!(lock(&self.state).device, Device::Open(_)) {
                let asker = if matches!(self.rule, Rule::Always) { "the GPU coder" } else { "the split log" };
                return Err(Error::Device(format!("{asker} needs a GPU, but there is only a {choice}")));
            }
            searcher.set_device_coding(Some(Duration::ZERO));
        }
        Ok(())
    }

    /// Whether there is a coder that is given pictures now.
    pub fn has_gpu(&self) -> bool {
        matches!(&lock(&self.state).device, Device::Open(coder) if self.needs_gpu() || coder.opening().is_some())
    }

    /// Whether a coder is opening that will soon be ready, and is expected to be worth some waiting. wgpu's may take many seconds.
    pub fn is_about_to_take_over(&self, searcher: &Searcher) -> bool {
        let is_seeking = searcher.choice().is_none();
        let state = lock(&self.state);
        let is_opening = match &state.device {
            Device::Sought => is_seeking && state.is_cuda_pending,
            Device::Open(coder) => state.runs_side_by_side && coder.opening().is_none(),
            Device::Gone => false,
        };
        is_opening && saving::repays_waiting(&self.sequence)
    }

    /// Whether there is a coder, or may be one by the time that a mini-GOP planned now can start.
    pub fn may_use_gpu(&self, searcher: &Searcher) -> bool {
        let is_seeking = searcher.choice().is_none();
        match lock(&self.state).device {
            Device::Sought => is_seeking,
            Device::Open(_) => true,
            Device::Gone => false,
        }
    }

    /// Keeps the coder and the search open until a matching [`Coders::leave`].
    pub fn enter(&self) {
        lock(&self.state).users += 1;
    }

    pub fn leave(&self, searcher: &Searcher) {
        let mut state = lock(&self.state);
        state.users -= 1;
        if state.users == 0 {
            state.device = Device::Gone;
            drop(state);
            searcher.end_input();
        }
    }

    pub fn close(&self) {
        let mut state = lock(&self.state);
        state.device = Device::Gone;
        // An encode that is abandoned may never end its turns.
        lock(&self.station.turns).end(std::mem::take(&mut state.load), 0, None);
        self.station.backlog.fetch_sub(std::mem::take(&mut state.backlog), Relaxed);
        if let (Some(pool), false) = (&self.pool, std::mem::replace(&mut state.is_closed, true)) {
            pool.encodes.fetch_sub(1, Relaxed);
        }
    }

    pub fn submit(&self, job: Job<S>) {
        let state = lock(&self.state);
        if let Device::Open(coder) = &state.device {
            return coder.submit(job);
        }
        drop(state);
        job.finish(Err(gpu::Error::Unavailable("the GPU's coder has closed".to_owned())));
    }

    /// Whether the coder's device is ready, and has passed importance on. A fault is left for its pictures to report.
    pub fn pass_on(&self, lineage: &mut Arc<Lineage>) -> bool {
        let coder = match &lock(&self.state).device {
            Device::Open(coder) if coder.opening().is_some() => Arc::clone(coder),
            _ => return false,
        };
        coder.pass_on(lineage).is_ok()
    }

    pub fn has_failed(&self) -> bool {
        lock(&self.state).has_failed
    }

    /// Closes the coder for good, and tells the user of the first fault.
    pub fn give_up(&self, searcher: &Searcher, fault: &gpu::Error) {
        let mut state = lock(&self.state);
        if !std::mem::replace(&mut state.has_failed, true) {
            lock(&self.aftermath.notices).push(format!("{fault}; the CPU codes its pictures from here on"));
        }
        state.device = Device::Gone;
        drop(state);
        self.pool.iter().for_each(|pool| pool.forget(&self.station));
        searcher.set_device_coding(None);
    }
}
