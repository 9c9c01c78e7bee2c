//! Dense motion between frames.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use hevc_me::{MotionEstimator, Settings, VectorField};
use hevc_me_cli::keywords::Keywords;
use hevc_me_gpu::convert::Layout;
use hevc_me_jobs::lock;
use hevc_me_media::{OddSize, Usage};
use pyo3::prelude::*;

use crate::array::{Array, fill_new_floats};
use crate::context::{Context, Shared};
use crate::errors::{Notices, exception};
use crate::frames::{Format, FrameMaker};
use crate::options::Options;
use crate::process::{ProcessBound, Signals};

/// The search starts with the first frame, which gives its size.
#[pyclass(frozen, module = "hevc_me._native")]
pub struct Flow {
    running: ProcessBound<Mutex<Option<Running>>>,
    resources: Shared,
    keywords: Arc<Keywords>,
    block: u32,
    arrays: Option<u64>,
}

struct Running {
    estimator: MotionEstimator,
    maker: FrameMaker,
    frames: u64,
    /// Columns and rows.
    size: [usize; 2],
    fields: Vec<VectorField>,
}

impl Flow {
    fn start(&self, layout: &Layout, frame_count: Option<u64>) -> Result<Running> {
        let format = Format::of(layout, Some(OddSize::Pad), None)?;
        let (width, height) = (format.size.width, format.size.height);
        let builder = MotionEstimator::builder(width, height).block_size(self.block).flow(true).forward(true);
        let builder = frame_count.into_iter().fold(builder, |builder, count| builder.frame_count(count));
        let recipe = Settings::builder(width, height).build()?.rgb_recipe()?;
        Ok(Running {
            estimator: self.resources.encoders.motion_estimator(builder.search(self.keywords.search()))?,
            maker: FrameMaker::new(self.resources.clone(), format, recipe),
            frames: 0,
            size: format.given,
            fields: Vec::new(),
        })
    }

    fn send(&self, array: &Array, is_clip: bool) -> Result<()> {
        let (mut running, mut signals) = (lock(&self.running), Signals::watch());
        let Running { estimator, maker, frames, fields, .. } = match &mut *running {
            Some(running) => running,
            None => running.insert(self.start(array.layout(), array.expected_frames(is_clip, self.arrays))?),
        };
        maker.make(array, *frames, |frame| {
            estimator.send(&frame)?;
            *frames += 1;
            collect(estimator, fields, &mut signals)
        })
    }

    /// The frames' size, every pair's field, and the notices.
    fn conclude(&self) -> Result<([usize; 2], Vec<VectorField>, Notices)> {
        let too_few = || Usage("flow needs at least two frames".into());
        let Running { mut estimator, size, mut fields, .. } = lock(&self.running).take().ok_or_else(too_few)?;
        estimator.finish();
        collect(&mut estimator, &mut fields, &mut Signals::watch())?;
        anyhow::ensure!(!fields.is_empty(), too_few());
        let warnings = estimator.notices().into_iter().map(|text| (true, text));
        Ok((size, fields, warnings.chain([(false, estimator.search_choice().to_string())]).collect()))
    }
}

fn collect(estimator: &mut MotionEstimator, fields: &mut Vec<VectorField>, signals: &mut Signals) -> Result<()> {
    loop {
        signals.check()?;
        let Some(field) = estimator.receive()? else { return Ok(()) };
        fields.push(field);
    }
}

/// Fills the flow of each field, a few fields at a time on as many threads. Most of the time goes on new pages.
fn fill(fields: &[VectorField], flows: &mut [[f32; 2]], width: usize, threads: usize) -> PyResult<()> {
    const VECTORS_FOR_A_THREAD: usize = 1 << 20;
    let (area, mut signals) = (flows.len() / fields.len(), Signals::watch());
    let each = VECTORS_FOR_A_THREAD.div_ceil(area).min(fields.len().div_ceil(threads));
    let mut shares = fields.chunks(each).zip(flows.chunks_mut(each * area));
    while shares.len() > 0 {
        signals.check()?;
        std::thread::scope(|scope| {
            for (fields, flows) in shares.by_ref().take(threads) {
                let pairs = fields.iter().zip(flows.chunks_mut(area));
                scope.spawn(move || pairs.for_each(|(field, flow)| field.fill_flow(flow, width)));
            }
        });
    }
    Ok(())
}

#[pymethods]
impl Flow {
    /// `arrays` is how many calls of `write` to expect, if that is known.
    #[new]
    fn new(context: &Context, options: &Options, block: u32, arrays: Option<u64>) -> Self {
        let (resources, keywords) = (context.0.clone(), options.keywords.clone());
        Self { running: ProcessBound::new(Mutex::default()), resources, keywords, block, arrays }
    }

    /// As `Stream.write`.
    fn write(&self, frames: &Bound<PyAny>, is_clip: bool) -> PyResult<()> {
        let array = Array::of(frames, is_clip)?;
        frames.py().detach(|| self.send(&array, is_clip)).map_err(exception)
    }

    /// Returns the flow, and the notices.
    fn finish<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, Notices)> {
        let ([width, height], fields, notices) = py.detach(|| self.conclude()).map_err(exception)?;
        let threads = self.resources.encoders.threads();
        let shape = [fields.len(), height, width, 2];
        Ok((fill_new_floats(py, shape, |values| fill(&fields, values.as_chunks_mut().0, width, threads))?, notices))
    }
}
