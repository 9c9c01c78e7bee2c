//! What a searcher is asked, and what it answers.

use std::sync::Arc;
use std::time::Duration;

use hevc_me_dsp::Mv;
use hevc_me_gpu::partition::Grid;
use hevc_me_gpu::{self as gpu, PictureId, twin};

use crate::{Hints, Purpose, Result, SearchError, SearchPicture, SearchSettings, Window};

/// The search of one picture.
#[derive(Clone, Debug)]
pub struct SearchJob {
    /// The picture's place in coding order, which is its line in the split log.
    pub coding_index: u64,
    /// The picture whose blocks are matched.
    pub picture: Arc<SearchPicture>,
    /// Up to six. With none, the hints are for intra prediction alone.
    pub references: Vec<SearchReference>,
    /// The price of a bit, in 256ths of a unit of SAD.
    pub lambda_q8: u32,
    /// Whether [`Hints::half`] will be read.
    pub rectangles: bool,
    /// The window reaches no further than this, even if the settings say so.
    pub longest_range: u32,
    /// Intra modes are ranked at angles this far apart: 1, 2 or 4.
    pub angle_step: u8,
}

/// One reference of a [`SearchJob`].
#[derive(Clone, Debug)]
pub struct SearchReference {
    /// The picture in which matches are sought.
    pub picture: Arc<SearchPicture>,
    /// The centre of the window for each CTU, in raster order.
    pub centres: Vec<Mv>,
    /// 0 or 1. Within a list, earlier references are cheaper.
    pub list: u8,
}

/// The answer to a [`SearchJob`].
#[derive(Debug, Default)]
pub struct SearchOutcome {
    /// `None` when the coder is to search for itself.
    pub hints: Option<Hints>,
    /// The exhaustive searcher's share of the window; `None` if there is no such searcher.
    pub split: Option<f32>,
    /// Time on the GPU.
    pub device_time: Duration,
    /// Time on the CPU, summed over the workers.
    pub cpu_time: Duration,
}

impl SearchJob {
    pub(crate) fn check(&self, grid: Grid) -> Result<()> {
        let problem = if self.pictures().any(|picture| picture.grid() != grid) {
            "a picture's size is not the searcher's"
        } else if self.references.len() > gpu::MAX_REFERENCES {
            "it has too many references"
        } else if self.references.iter().any(|reference| reference.centres.len() != grid.ctus() || reference.list > 1) {
            "a reference needs a centre for each CTU, and list 0 or 1"
        } else {
            return Ok(());
        };
        Err(SearchError::InvalidJob(problem))
    }

    /// The picture, then its references.
    pub(crate) fn pictures(&self) -> impl Iterator<Item = &Arc<SearchPicture>> {
        std::iter::once(&self.picture).chain(self.references.iter().map(|reference| &reference.picture))
    }
}

/// A job in the kernels' terms, with its pictures.
#[derive(Clone, Debug)]
pub(crate) struct PreparedSearch {
    pub source: SearchJob,
    /// Its window is the exhaustive searcher's band.
    pub job: gpu::BlockSearch,
    /// The band and the rest.
    pub whole_window: gpu::Window,
}

impl PreparedSearch {
    /// Gives the exhaustive searcher the central `share` of the window's rows.
    pub fn new(source: SearchJob, settings: &SearchSettings, share: f32, purpose: Purpose) -> Self {
        let range = settings.range().min(source.longest_range);
        let reachable = Window::around(Mv::ZERO, gpu::MAX_OFFSET as i16);
        let references = source.references.iter().map(|reference| gpu::Reference {
            picture: PictureId(reference.picture.id()),
            centres: reference.centres.iter().map(|&centre| reachable.clamp(centre)).collect(),
            list: reference.list,
            rivals: None,
        });
        let whole_window = gpu::Window::around(range as i32);
        let half_band = (share * range as f32).ceil() as i32;
        let job = gpu::BlockSearch {
            picture: PictureId(source.picture.id()),
            references: references.collect(),
            window: gpu::Window { rows: -half_band..half_band, ..whole_window.clone() },
            lambda_q8: source.lambda_q8.min(gpu::cost::MAX_LAMBDA_Q8),
            subsample: settings.sad_subsample().for_kernels(),
            refine: purpose != Purpose::WholePelVectors,
            angle_step: source.angle_step,
            drops_matches: purpose == Purpose::GpuCoding,
        };
        Self { source, job, whole_window }
    }

    pub fn grid(&self) -> Grid {
        self.source.picture.grid()
    }

    /// How many pairs of a reference and a CTU there are.
    pub fn searches(&self) -> usize {
        self.job.references.len() * self.grid().ctus()
    }

    /// Lends the job to a kernel's CPU version.
    pub fn with_inputs<T>(&self, work: impl FnOnce(twin::Inputs) -> T) -> T {
        let references: Vec<_> = self.source.pictures().skip(1).map(|picture| picture.level(0)).collect();
        work(twin::Inputs { job: &self.job, picture: self.source.picture.level(0), references: &references })
    }
}
