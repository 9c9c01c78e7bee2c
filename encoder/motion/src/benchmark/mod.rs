//! Measures the search on real pictures, and returns plain data for a report.
//!
//! Every method searches the same windows, around the scout's centres, in one reference. The scout and the opening of
//! devices are outside both the times and the budget.

mod balancing;
mod methods;

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use hevc_me_jobs::Jobs;

pub use balancing::run_balancer;
pub use methods::run;

use crate::vectors::Pair;
use crate::{Backend, Result, SearchError, SearchJob, SearchPicture, SearchSettings, Searcher, Workload};

/// About QP 27.
const LAMBDA_Q8: u32 = 4 << 8;
/// Pictures that are submitted ahead, so that no searcher runs dry.
const AHEAD: usize = 10;
const GPU_BACKENDS: [Backend; 2] = [Backend::Cuda, Backend::Wgpu];

/// What to measure.
#[derive(Clone, Debug)]
pub struct BenchmarkOptions {
    /// The range, device and tuning cache. The rest should be the defaults.
    pub settings: SearchSettings,
    /// About how long to measure for. The CPU's rows search at least one picture a run, however long that takes.
    pub budget: Duration,
    /// How often each row is timed. The runs of a table's rows are interleaved.
    pub runs: usize,
    /// Whether [`run`] adds the tables of SAD threads, subsampling and window size, and the facts about transfers.
    pub ablations: bool,
}

/// The measurements.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Grouped by table.
    pub rows: Vec<Row>,
    /// What failed or has no device, and why.
    pub not_run: Vec<(String, String)>,
    /// What these pictures would take too long for, and how long.
    pub too_slow: Vec<(String, String)>,
    /// The devices' limits.
    pub facts: Vec<Fact>,
}

/// One way of searching.
#[derive(Clone, Debug, Default)]
pub struct Row {
    /// `Methods`, `SAD threads`, `Subsampling`, `Window` or `Balancer`.
    pub table: String,
    /// What sets it apart in its table.
    pub name: String,
    /// `cpu`, `cuda` or `wgpu`.
    pub backend: String,
    /// Sustained wall time for a picture, transfers included: one for each run.
    pub seconds: Vec<f64>,
    /// The device's own time for a picture.
    pub kernel_seconds: Option<f64>,
    /// The differences taken in that time, over the device's SAD ceiling.
    pub ceiling_share: Option<f64>,
    /// SAD plus vector cost of the 85 squares of each CTU in the middle picture, over that of exhaustive search.
    pub cost_ratio: Option<f64>,
    /// For the balancer, its time over that of the best pinned split.
    pub time_over_best_pinned: Option<f64>,
    /// Each picture's share, where it was timed.
    pub splits: Vec<f32>,
}

/// One limit of a device.
#[derive(Clone, Debug)]
pub struct Fact {
    /// `cpu`, `cuda` or `wgpu`.
    pub backend: String,
    /// The device's name.
    pub device: String,
    /// What was measured.
    pub name: String,
    /// The measurement.
    pub value: f64,
    /// Its unit.
    pub unit: &'static str,
}

/// Scouted pairs of pictures, to be searched round and round.
struct Clip {
    pairs: Vec<Arc<Pair>>,
    jobs: Arc<Jobs>,
}

impl Clip {
    fn new(pictures: &[Arc<SearchPicture>], jobs: &Arc<Jobs>) -> Result<Self> {
        if pictures.len() < 2 {
            return Err(SearchError::InvalidJob("the benchmark needs two pictures"));
        }
        let pair =
            |[previous, current]: &[_; 2]| Arc::new(Pair::new(Arc::clone(current), Arc::clone(previous), LAMBDA_Q8));
        let mut pairs: Vec<_> = pictures.array_windows().map(pair).collect();
        // A clip's middle is more typical than its start, and a slow row may get no further than one pair.
        pairs.rotate_left((pictures.len() - 1) / 2);
        Ok(Self { pairs, jobs: Arc::clone(jobs) })
    }

    /// A corner of the pictures, small enough for a software device.
    fn miniature(pictures: &[Arc<SearchPicture>], jobs: &Arc<Jobs>) -> Result<Self> {
        let corner = |picture: &Arc<SearchPicture>| {
            let (luma, whole) = (picture.level(0), picture.level(0).bounds());
            let part = hevc_me_dsp::Rect::new(0, 0, whole.width.min(64), whole.height.min(64));
            Arc::new(SearchPicture::new(picture.simd(), luma.view(part)))
        };
        Self::new(&pictures.iter().map(corner).collect::<Vec<_>>(), jobs)
    }

    fn samples(&self) -> usize {
        let grid = self.pairs[0].current.grid();
        grid.width * grid.height
    }

    fn pair(&self, index: usize) -> &Arc<Pair> {
        &self.pairs[index % self.pairs.len()]
    }

    /// As in an encode, each job brings one picture that has to be uploaded.
    fn job(&self, index: usize) -> SearchJob {
        let job = self.pair(index).job(index as u64, true);
        SearchJob { picture: Arc::new(job.picture.unseen_copy()), ..job }
    }

    fn start(&self, settings: &SearchSettings) -> Result<Searcher> {
        let grid = self.pairs[0].current.grid();
        let workload = Workload { width: grid.width, height: grid.height, frames: None };
        Searcher::start(settings, workload, Arc::clone(&self.jobs))
    }
}

/// Starts `count` pictures, a few ahead of those that have ended, and gives `ended` each result and its time.
fn pipeline<T>(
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
