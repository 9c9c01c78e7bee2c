//! What the search tables share: the pictures that they search, and the form of their results.
//!
//! Every method searches the same windows, around the scout's centres, in one reference. The scout and the opening of
//! devices are outside both the times and the budget.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use hevc_me_jobs::Jobs;
use hevc_me_motion::vectors::Pair;
use hevc_me_motion::{Backend, Result, SearchError, SearchJob, SearchPicture, SearchSettings, Searcher, Workload};

use crate::report::{DeviceFact, Report, Search};

/// About QP 27.
const LAMBDA_Q8: u32 = 4 << 8;
/// Pictures that are submitted ahead, so that no searcher runs dry.
pub const AHEAD: usize = 10;
pub const GPU_BACKENDS: [Backend; 2] = [Backend::Cuda, Backend::Wgpu];

/// How a table is measured.
#[derive(Clone, Debug)]
pub struct Effort {
    /// The range, device and tuning cache. The rest should be the defaults.
    pub settings: SearchSettings,
    /// About how long to measure for. The CPU's rows search at least one picture a run, however long that takes.
    pub budget: Duration,
    /// How often each row is timed. The runs of a table's rows are interleaved.
    pub runs: usize,
    /// Whether to add the tables of SAD threads, subsampling and window size, and the facts about transfers.
    pub ablations: bool,
}

/// The measurements.
#[derive(Default)]
pub struct Measured {
    /// Grouped by table.
    pub rows: Vec<Search>,
    /// What failed or has no device, and why.
    pub not_run: Vec<(String, String)>,
    /// What these pictures would take too long for, and how long.
    pub too_slow: Vec<(String, String)>,
    /// The devices' limits.
    pub facts: Vec<DeviceFact>,
}

impl Measured {
    /// Adds these to the report's clip at `index`.
    pub fn add_to(self, report: &mut Report, index: usize) {
        // A missing backend is listed once, and a row that is too slow for each clip.
        for (what, why) in self.not_run {
            report.skip(format!("search, {what}"), why);
        }
        for (what, needs) in self.too_slow {
            let what = format!("search of {}, {what}", report.clips[index].name);
            report.skip(what, format_args!("too slow for the time allowed: {needs}"));
        }
        report.host.devices.extend(self.facts.iter().map(|fact| (fact.backend.clone(), fact.device.clone())));
        report.clips[index].device_facts.extend(self.facts);
        report.clips[index].searches.extend(self.rows);
    }
}

/// Scouted pairs of pictures, to be searched round and round.
pub struct Pairs {
    pub all: Vec<Arc<Pair>>,
    pub jobs: Arc<Jobs>,
}

impl Pairs {
    pub fn new(pictures: &[Arc<SearchPicture>], jobs: &Arc<Jobs>) -> Result<Self> {
        if pictures.len() < 2 {
            return Err(SearchError::InvalidJob("the benchmark needs two pictures"));
        }
        let pair =
            |[previous, current]: &[_; 2]| Arc::new(Pair::new(Arc::clone(current), Arc::clone(previous), LAMBDA_Q8));
        let mut pairs: Vec<_> = pictures.array_windows().map(pair).collect();
        // A clip's middle is more typical than its start, and a slow row may get no further than one pair.
        pairs.rotate_left((pictures.len() - 1) / 2);
        Ok(Self { all: pairs, jobs: Arc::clone(jobs) })
    }

    /// A corner of the pictures, small enough for a software device.
    pub fn miniature(pictures: &[Arc<SearchPicture>], jobs: &Arc<Jobs>) -> Result<Self> {
        let corner = |picture: &Arc<SearchPicture>| {
            let (luma, whole) = (picture.level(0), picture.level(0).bounds());
            let part = hevc_me_dsp::Rect::new(0, 0, whole.width.min(64), whole.height.min(64));
            Arc::new(SearchPicture::new(picture.simd(), luma.view(part)))
        };
        Self::new(&pictures.iter().map(corner).collect::<Vec<_>>(), jobs)
    }

    pub fn samples(&self) -> usize {
        let grid = self.all[0].current.grid();
        grid.width * grid.height
    }

    pub fn pair(&self, index: usize) -> &Arc<Pair> {
        &self.all[index % self.all.len()]
    }

    /// As in an encode, each job brings one picture that has to be uploaded.
    pub fn job(&self, index: usize) -> SearchJob {
        let job = self.pair(index).job(index as u64, true);
        SearchJob { picture: Arc::new(job.picture.unseen_copy(job.picture.simd())), ..job }
    }

    pub fn start(&self, settings: &SearchSettings) -> Result<Searcher> {
        let grid = self.all[0].current.grid();
        let workload = Workload {
            width: grid.width,
            height: grid.height,
            frames: None,
            saving: 0.0,
            repays_wgpu: true,
            lockstep_workers: None,
        };
        Searcher::start(settings, workload, Arc::clone(&self.jobs))
    }
}

/// Starts `count` pictures, a few ahead of those that have ended, and gives `ended` each result and its time.
pub fn pipeline<T>(
    count: usize,
    start: impl Fn(usize, mpsc::Sender<Result<T>>),
    mut ended: impl FnMut(T, Duration),
) -> Result<()> {
    let (begun, (sender, receiver)) = (Instant::now(), mpsc::channel());
    for index in 0..count + AHEAD {
        if index >= AHEAD {
            ended(receiver.recv().map_err(|_| SearchError::Cancelled)??, begun.elapsed());
        }
        if index < count {
            start(index, sender.clone());
        }
    }
    Ok(())
}
