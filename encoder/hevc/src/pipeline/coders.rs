//! The GPU's coder through an encode: when it may be used, opening it, its turns, its faults, and closing it.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use hevc_me_dsp::Sample;
use hevc_me_gpu::code::{self, MiniGop as _};
use hevc_me_gpu::partition::Grid;
use hevc_me_gpu::{self as gpu, Gpu};
use hevc_me_jobs::lock;
use hevc_me_motion::Searcher;

use super::coder_pool::{CoderPool, Station};
use super::turns::Request;
use crate::decide::Picture;
use crate::decide::gpu::MiniGop;
use crate::model::sequence::Sequence;
use crate::{Backend, Coder, Error, Result, SearchMethod, Split, SplitLog};

/// The luma samples for each thread that take the CPU's coder about two seconds. A driver may need longer than that to
/// compile the kernel for wgpu, and the process cannot end while it does.
const LEAST_SAMPLES_FOR_WGPU: u64 = 70_000_000;

/// Above this share of exactly copied blocks, pictures are taken to show a screen or a drawing. The CPU's coder makes
/// those smaller, and they take it little time.
const MOST_COPIED_SHARE: f32 = 0.7;

/// The most pictures that an encode is taken to have ready for the CPU while another waits for the GPU.
const MOST_BACKLOG: u64 = 48;

/// Who says which mini-GOPs the GPU takes.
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
            _ if settings.bit_depth > 8 || settings.vbv.is_some() || sequence.structure.longest == 1 => Self::Never,
            (Coder::Gpu, _) => Self::Always,
            (Coder::Auto, Split::Replay(log)) if log.needs_gpu() => Self::Replayed(log.clone()),
            // Any other search gives the same bytes on every run and every machine, and must go on doing so.
            (Coder::Auto, Split::Auto) if is_hybrid && sequence.tools.shares_with_gpu => Self::Timed,
            _ => Self::Never,
        }
    }
}

/// A mini-GOP's place on the GPU.
pub(super) struct Turn {
    pictures: u64,
    load: u64,
    start: Instant,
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
        // Their panics have gone to the mini-GOPs.
        drop(lock(&self.thread).take().map(JoinHandle::join));
    }
}

enum Device<S: Sample> {
    /// The search is still looking for one.
    Sought,
    Open(Arc<code::Coder<MiniGop<S>>>),
    Gone,
}

struct State<S: Sample> {
    device: Device<S>,
    /// The planner, and each mini-GOP that may yet be searched or coded. The device closes when none is left.
    users: usize,
    /// What this encode has added to its station: the pictures that have their turn, and its backlog.
    load: u64,
    backlog: u64,
    last_turn: Instant,
    /// How long a picture's coding keeps the search waiting, as last measured.
    picture_time: Duration,
    runs_side_by_side: bool,
    has_failed: bool,
}

pub(super) struct Coders<S: Sample> {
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
        let backlog = sequence.settings.frame_count.unwrap_or(u64::MAX).min(MOST_BACKLOG);
        station.backlog.fetch_add(backlog, Relaxed);
        let state = State {
            device: if matches!(rule, Rule::Never) { Device::Gone } else { Device::Sought },
            users: 1,
            load: 0,
            backlog,
            last_turn: Instant::now(),
            picture_time: Duration::ZERO,
            runs_side_by_side: false,
            has_failed: false,
        };
        let aftermath = Arc::<Aftermath>::default();
        if sequence.settings.coder == Coder::Gpu && matches!(rule, Rule::Never) {
            let notice =
                "the CPU codes every picture: the GPU coder takes only B pictures, at eight bits and with no VBV";
            lock(&aftermath.notices).push(notice.to_owned());
        }
        Self { sequence, rule, pool, station, frames_to_repay, state: Mutex::new(state), aftermath }
    }

    /// Whether the encode cannot do without a GPU.
    pub fn needs_gpu(&self) -> bool {
        matches!(self.rule, Rule::Always | Rule::Replayed(_))
    }

    /// Starts the coder on the device that the search has opened, or joins the pool's.
    pub fn open(&self, gpu: Gpu) {
        let mut state = lock(&self.state);
        if !matches!(state.device, Device::Sought) {
            return;
        }
        state.runs_side_by_side = gpu.info().backend == gpu::Backend::Cuda;
        let Sequence { size, structure, settings, .. } = &*self.sequence;
        let most_waiting = settings.frame_count.filter(|_| self.pool.is_none()).unwrap_or(u64::MAX);
        let pictures = [structure.longest - 1, most_waiting].map(|count| count as usize);
        let is_wanted = self.needs_gpu() || self.may_gain_from(gpu.info());
        let start = || code::Coder::start(gpu, Grid::new(size.width, size.height), pictures).ok();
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
        let (size, settings) = (self.sequence.size, &self.sequence.settings);
        let samples =
            self.frames_to_repay.map_or(u64::MAX, |frames| frames.saturating_mul((size.width * size.height) as u64));
        let repays_compiling = samples / settings.threads as u64 >= LEAST_SAMPLES_FOR_WGPU;
        // A software device would take the cores that the CPU's coder uses better.
        !device.software && (device.backend == gpu::Backend::Cuda || repays_compiling)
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

    /// Whether there is a coder that is given mini-GOPs now.
    pub fn has_gpu(&self) -> bool {
        matches!(&lock(&self.state).device, Device::Open(coder) if self.needs_gpu() || coder.opening().is_some())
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

    /// Whether these B pictures of a mini-GOP should go to the CPU without asking for a turn.
    pub fn passes_over(&self, pictures: &[&Picture<S>]) -> bool {
        let copied: f32 = pictures.iter().map(|picture| picture.forecast.copied_share()).sum();
        let (settings, last) = (&self.sequence.settings, pictures[pictures.len() - 1].slice.plan.coding_index);
        // Closing the device takes a tenth of a second, which the CPU can spend on the last pictures.
        let ending = |frames: u64| frames - (3 * settings.threads as u64).min(frames / 8)..frames;
        let is_ending =
            self.pool.is_none() && settings.frame_count.is_some_and(|frames| ending(frames).contains(&last));
        matches!(self.rule, Rule::Timed) && (is_ending || copied > MOST_COPIED_SHARE * pictures.len() as f32)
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
    }

    /// Learns what the workers together spent on a picture.
    pub fn record_cpu_time(&self, time: Duration, is_own_b_picture: bool) {
        lock(&self.station.turns).record_cpu_time(time / self.sequence.settings.threads as u32, is_own_b_picture);
    }

    /// Whether the GPU takes the B pictures with these coding indices.
    pub fn ask_for_turn(&self, searcher: &Searcher, indices: Range<u64>, in_flight: u64) -> Option<Turn> {
        let (has_gpu, pictures) = (self.has_gpu(), indices.end - indices.start);
        let (mut state, frames) = (lock(&self.state), self.sequence.settings.frame_count);
        let mut turns = lock(&self.station.turns);
        // While this encode waits for the GPU, the CPU has the others' pictures too.
        let others = self.station.backlog.load(Relaxed).saturating_sub(state.backlog);
        let remaining = frames.and_then(|frames| frames.checked_sub(indices.end)).map(|own| own.saturating_add(others));
        let is_taken = has_gpu
            && match &self.rule {
                Rule::Never | Rule::Always => true,
                Rule::Replayed(log) => {
                    log.lines().get(indices.start as usize).is_some_and(|&(_, coder)| coder == Coder::Gpu)
                }
                Rule::Timed => turns.is_worthwhile(Request {
                    pictures,
                    in_flight: in_flight + others,
                    remaining,
                    idle_time: state.last_turn.elapsed(),
                }),
            };
        let turn = is_taken.then(|| Turn { pictures, load: turns.begin(pictures), start: Instant::now() });
        state.load += if is_taken { pictures } else { 0 };
        let picture_time = (!turns.is_idle()).then_some(state.picture_time);
        drop((turns, state));
        searcher.set_device_coding(picture_time);
        turn
    }

    pub fn submit(&self, mini_gop: MiniGop<S>) {
        let state = lock(&self.state);
        if let Device::Open(coder) = &state.device {
            return coder.submit(mini_gop);
        }
        drop(state);
        mini_gop.finish(Err(gpu::Error::Unavailable("the GPU's coder has closed".to_owned())));
    }

    /// There is a `device_time` if the GPU coded the pictures.
    pub fn end_turn(&self, turn: &Turn, device_time: Option<Duration>) {
        let mut state = lock(&self.state);
        let pictures = turn.pictures.min(state.load);
        state.load -= pictures;
        lock(&self.station.turns).end(pictures, turn.load, device_time.map(|_| turn.start.elapsed()));
        // CUDA runs the search beside the coder, so the search's own times already show what the coder costs it.
        let held_up = device_time.filter(|_| !state.runs_side_by_side);
        state.picture_time = held_up.map_or(state.picture_time, |time| time / turn.pictures as u32);
        state.last_turn = Instant::now();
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
