//! The stages of an encode and the threads that run them, for one sample type.
//!
//! The caller's thread hands frames in. A planning thread drives the lookahead and releases pictures in coding order.
//! The workers do everything else.

mod attempt;
mod awaited;
mod coders;
mod denoising;
mod mini_gop;
mod outbox;
mod planned;
mod planner;
mod searching;
mod wavefront;

use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hevc_me_dsp::{Recycler, Sample};
use hevc_me_jobs::{Jobs, Priority, Workers, guarded, lock};
use hevc_me_motion::Searcher;
use hevc_me_motion::devices::Opener;

pub(crate) use self::coders::CoderPool;
use self::coders::{Aftermath, Coders};
pub(crate) use self::outbox::Outbox;
use self::planner::Planner;
use crate::Coder;
use crate::api::error::{Error, Result};
use crate::api::frame::Frame;
use crate::api::settings::{Colour, Settings};
use crate::api::statistics::Clocks;
use crate::decide::Picture;
use crate::decide::cpu::Scratch;
use crate::lookahead::{Arrival, Lookahead, Source};
use crate::model::cue::Cue;
use crate::model::planes::Planes;
use crate::model::sequence::Sequence;

/// Frames that are surveyed before the planner asks for them. At ten bits, half as many bound the memory.
const SURVEYS_AHEAD: usize = 8;

/// Buffers that are used again rather than allocated again.
struct Pool<T>(Mutex<Vec<T>>);

impl<T> Pool<T> {
    fn take(&self, make: impl FnOnce() -> T) -> T {
        let spare = lock(&self.0).pop();
        spare.unwrap_or_else(make)
    }

    fn give_back(&self, item: T) {
        lock(&self.0).push(item);
    }
}

/// What every job can reach.
struct Shared<S: Sample> {
    sequence: Arc<Sequence>,
    jobs: Arc<Jobs>,
    searcher: Arc<Searcher>,
    coders: Arc<Coders<S>>,
    outbox: Arc<Outbox>,
    clocks: Arc<Clocks>,
    scratches: Pool<Box<Scratch<S>>>,
    stripes: Pool<Planes<S>>,
    planes: Recycler,
}

impl<S: Sample> Shared<S> {
    /// Tells the balancers what the workers spent on coding or writing a picture.
    fn record_coding_time(&self, picture: &Picture<S>, coder: Coder, time: Duration) {
        // The workers' other stages hold up a picture as much as its coding does.
        let (role, other_work) = (picture.slice.plan.role, self.clocks.other_work_for_a_frame());
        if !role.is_intra() {
            self.searcher.record_coding_time(time + other_work, coder == Coder::Gpu || picture.hints.is_some());
        }
        self.coders.record_cpu_time(role, coder, time, other_work);
    }
}

/// What an encode runs on.
pub(crate) struct Resources {
    pub workers: Arc<Workers>,
    pub open: Opener,
    /// Without this, the encode has a GPU coder of its own.
    pub coders: Option<Arc<CoderPool>>,
    /// The frames of other encodes that help to make up for opening a GPU, and for starting its coder.
    pub others_for_search: u64,
    pub others_for_coder: u64,
}

impl Resources {
    /// For an encode that shares nothing.
    pub fn own(settings: &Settings, open: Opener) -> Result<Self> {
        let workers = Workers::start(settings.threads)?;
        Ok(Self { workers, open, coders: None, others_for_search: 0, others_for_coder: 0 })
    }
}

/// What the caller hands in.
pub(crate) enum Order {
    /// `colour` is what RGB is converted to.
    Code {
        number: u64,
        frame: Frame,
        colour: Colour,
        cue: Cue,
    },
    Flush,
}

/// Queues an order for the planner, and starts a frame's survey. Fails if the planner has stopped.
type Inlet = Box<dyn FnMut(Order) -> Result<(), ()> + Send>;

/// A running encode. Dropping it stops the work.
pub(crate) struct Pipeline {
    pub searcher: Arc<Searcher>,
    pub outbox: Arc<Outbox>,
    pub clocks: Arc<Clocks>,
    /// Those sent so far, and those of other encodes that help to make up for opening a GPU.
    frames: u64,
    aftermath: Arc<Aftermath>,
    close_coder: Box<dyn Fn() + Send>,
    jobs: Arc<Jobs>,
    inlet: Option<Inlet>,
    planner: Option<JoinHandle<()>>,
}

impl Pipeline {
    pub fn start<S: Sample>(sequence: Arc<Sequence>, resources: Resources) -> Result<Self> {
        let Resources { workers, open, coders, others_for_search, others_for_coder } = resources;
        let settings = &sequence.settings;
        let (outbox, clocks) = (Arc::<Outbox>::default(), Arc::<Clocks>::default());
        let failures = Arc::clone(&outbox);
        let jobs = Jobs::on(workers, move |error| failures.fail(error.into()));
        let with = |others: u64| settings.frame_count.map(|frames| frames.saturating_add(others));
        let coders = Arc::new(Coders::new(Arc::clone(&sequence), coders, with(others_for_coder)));
        // Told the true length, the search would open no GPU for a short clip.
        let others_for_search = if coders.needs_gpu() { u64::MAX } else { others_for_search };
        let workload = coders.workload(with(others_for_search));
        let (aftermath, opening, closing) = (Arc::clone(&coders.aftermath), Arc::clone(&coders), Arc::clone(&coders));
        let open = move |backend, options: &_| opening.open_with_search(backend, || open(backend, options));
        let searcher =
            Searcher::start_with(&settings.search, workload, Arc::clone(&jobs), open).map_err(Error::from_search)?;
        searcher.count_frames(others_for_search, false);
        let shared = Arc::new(Shared::<S> {
            sequence,
            jobs,
            searcher: Arc::new(searcher),
            coders,
            outbox: Arc::clone(&outbox),
            clocks: Arc::clone(&clocks),
            scratches: Pool(Mutex::default()),
            stripes: Pool(Mutex::default()),
            planes: Recycler::default(),
        });
        let (sender, receiver) = mpsc::sync_channel(SURVEYS_AHEAD / size_of::<S>());
        let (searcher, jobs, inlet) = (Arc::clone(&shared.searcher), Arc::clone(&shared.jobs), inlet(&shared, sender));
        let planner = thread::Builder::new().name("planner".to_owned()).spawn(move || {
            let lookahead = Lookahead::new(
                Arc::clone(&shared.sequence),
                Arc::clone(&shared.jobs),
                Arc::clone(&shared.searcher),
                Arc::clone(&shared.clocks),
                receiver,
            );
            if let Err(error) =
                guarded(|| Planner::new(Arc::clone(&shared)).run(lookahead)).map_err(Error::from).flatten()
            {
                shared.outbox.fail(error);
            }
        });
        let planner = planner.map_err(|error| Error::Worker(error.to_string()))?;
        let close_coder = Box::new(move || closing.close());
        Ok(Self {
            searcher,
            outbox,
            clocks,
            frames: others_for_search,
            aftermath,
            close_coder,
            jobs,
            inlet: Some(inlet),
            planner: Some(planner),
        })
    }

    /// Blocks while the pipeline is full.
    pub fn send(&mut self, order: Order) -> Result<()> {
        self.frames = self.frames.saturating_add(matches!(order, Order::Code { .. }).into());
        self.searcher.count_frames(self.frames, self.is_closed());
        if self.inlet.as_mut().ok_or(Error::Finished)?(order).is_err() {
            self.join_planner();
        }
        self.outbox.failure().map_or(Ok(()), Err)
    }

    pub fn close(&mut self) {
        self.inlet = None;
        self.searcher.count_frames(self.frames, true);
    }

    pub fn is_closed(&self) -> bool {
        self.inlet.is_none()
    }

    /// What the user should be told since the last call.
    pub fn take_notices(&self) -> Vec<String> {
        [self.searcher.take_notices(), std::mem::take(&mut lock(&self.aftermath.notices))].concat()
    }

    /// Sleeps until no thread is left inside a GPU driver, so that the process may exit. No work may be left.
    pub fn wait_until_closed(&self) {
        (self.close_coder)();
        self.searcher.wait_until_closed();
        self.aftermath.wait_until_closed();
    }

    fn join_planner(&mut self) {
        // Its panic has gone to the outbox.
        drop(self.planner.take().map(JoinHandle::join));
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.close();
        self.outbox.fail(Error::Finished);
        self.jobs.stop();
        self.join_planner();
        self.searcher.close();
        self.wait_until_closed();
    }
}

fn inlet<S: Sample>(shared: &Arc<Shared<S>>, sender: SyncSender<Arrival<S>>) -> Inlet {
    let shared = Arc::clone(shared);
    Box::new(move |order| {
        let Order::Code { number, frame, colour, cue } = order else {
            shared.coders.record_flush(shared.clocks.frames.load(Ordering::Relaxed).into());
            return sender.send(Arrival::Flush).map_err(drop);
        };
        shared.clocks.frames.fetch_add(1, Ordering::Relaxed);
        let own = Arc::clone(&shared);
        let survey = shared.jobs.task(Priority::Lookahead(number), move || {
            let simd = own.sequence.settings.simd;
            own.clocks.scout.time(|| Source::new(&own.sequence, &frame.planar(colour, S::DEPTH, simd), &own.planes))
        });
        sender.send(Arrival::Frame(survey, cue)).map_err(drop)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Backend, SearchSettings};

    #[test]
    fn a_worker_that_panics_ends_the_encode_with_its_message() {
        let search = SearchSettings::default().with_backend(Backend::Cpu);
        let sequence = Sequence::new(Settings::builder(64, 64).threads(2).search(search).build().unwrap()).unwrap();
        let open = Box::new(|_, _: &_| unreachable!("the CPU needs no device"));
        let (resources, settings) = (Resources::own(&sequence.settings, open).unwrap(), sequence.settings.clone());
        let mut pipeline = Pipeline::start::<u8>(Arc::new(sequence), resources).unwrap();
        let Settings { colour, rate_control, vbv, .. } = settings;
        let cue =
            Cue { is_entry_point: false, starts_mini_gop: false, headers: [].into(), interval: 1.0, rate_control, vbv };
        let outcome = (0..).try_for_each(|number| {
            if number == 40 {
                pipeline.jobs.spawn(Priority::Base(0), || panic!("a slip"));
            }
            let frame = Frame::from_i420(64, 64, vec![number as u8; 64 * 96])?;
            pipeline.send(Order::Code { number, frame, colour, cue: cue.clone() })
        });
        assert!(matches!(outcome, Err(Error::Worker(message)) if message == "a slip"));
        let last =
            std::iter::repeat_with(|| pipeline.outbox.next_packet(u64::MAX)).find(|next| !matches!(next, Ok(Some(_))));
        assert!(matches!(last, Some(Err(Error::Worker(_)))));
    }
}
