//! One encode, from arrays to a file.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use hevc_me::SettingsBuilder;
use hevc_me_cli::keywords::Keywords;
use hevc_me_cli::{Stderr, collect_notices};
use hevc_me_gpu::convert::{Element, Layout};
use hevc_me_jobs::lock;
use hevc_me_media::{Format as FileFormat, FrontEnd, Outputs, StreamWriter, Usage};
use pyo3::prelude::*;

use crate::array::Array;
use crate::context::{Context, Shared};
use crate::errors::{Notices, exception, for_python};
use crate::feeder::Feeder;
use crate::frames::{Format, FrameMaker};
use crate::options::Options;
use crate::process::{ProcessBound, Signals};

/// The encode starts with the first frame, which gives its size.
#[pyclass(frozen, module = "hevc_me._native")]
pub struct Stream {
    running: ProcessBound<Mutex<Option<Running>>>,
    resources: Shared,
    keywords: Arc<Keywords>,
    path: PathBuf,
    arrays: Option<u64>,
}

struct Running {
    feeder: Feeder,
    maker: FrameMaker,
    has_frames: bool,
}

impl Stream {
    fn start(&self, layout: &Layout, frame_count: Option<u64>) -> Result<Running> {
        let keywords = &self.keywords;
        let format = Format::of(layout, keywords.odd_size(), keywords.depth()?)?;
        let builder = keywords.settings(format.size, format.tags())?.bit_depth(format.depth);
        let settings = frame_count.into_iter().fold(builder, SettingsBuilder::frame_count).build()?;
        let recipe = if format.is_grey { Default::default() } else { settings.rgb_recipe()? };
        let is_whole = matches!(layout.element, Element::Bool | Element::U8 | Element::U16);
        if keywords.is_lossless() && !(format.is_grey && is_whole) {
            let loss = "lossless keeps the 4:2:0 planes, but converting RGB or floats to them is not exact";
            Stderr.warning(format!("{loss}: give grey whole numbers"));
        }
        let file = StreamWriter::open(&mut Outputs::default(), &self.path, keywords.stream_options())?;
        let feeder = Feeder::start(self.resources.encoders.encoder(settings)?, file)?;
        Ok(Running { feeder, maker: FrameMaker::new(self.resources.clone(), format, recipe), has_frames: false })
    }

    fn send(&self, array: &Array, is_clip: bool) -> Result<()> {
        let (mut running, mut signals) = (lock(&self.running), Signals::watch());
        let Running { feeder, maker, has_frames } = match &mut *running {
            Some(running) => running,
            None => running.insert(self.start(array.layout(), array.expected_frames(is_clip, self.arrays))?),
        };
        maker.make(array, |frame| feeder.send(frame, &mut signals).map(|()| *has_frames = true))
    }
}

#[pymethods]
impl Stream {
    /// `arrays` is how many calls of `write` to expect, if that is known.
    #[new]
    fn new(context: &Context, options: &Options, path: PathBuf, arrays: Option<u64>) -> PyResult<Self> {
        if FileFormat::of_stream(&path).map_err(|error| exception(error.into()))? == FileFormat::Hls {
            return Err(exception(Usage("HLS is many files, so only the hevc-me command writes it".into()).into()));
        }
        let (resources, keywords) = (context.0.clone(), options.keywords.clone());
        Ok(Self { running: ProcessBound::new(Mutex::default()), resources, keywords, path, arrays })
    }

    /// Takes a NumPy array or a DLPack capsule. `is_clip` says that it is all the frames.
    fn write(&self, frames: &Bound<PyAny>, is_clip: bool) -> PyResult<Notices> {
        let array = Array::of(frames, is_clip)?;
        let (sent, notices) = frames.py().detach(|| collect_notices(|| self.send(&array, is_clip)));
        sent.map(|()| for_python(notices)).map_err(exception)
    }

    /// Completes the file. Returns the search that was used, and the notices.
    fn finish(&self, py: Python) -> PyResult<(Option<String>, Notices)> {
        let finished = py.detach(|| {
            let mut running = lock(&self.running).take().filter(|running| running.has_frames);
            let report = running.as_mut().map(|running| running.feeder.finish(&mut Signals::watch()));
            report.unwrap_or_else(|| Err(Usage("there are no frames to encode".into()).into()))
        });
        let (choice, notices) = finished.map_err(exception)?;
        Ok((choice.map(|choice| choice.to_string()), for_python(notices)))
    }

    /// Stops the encode, and closes its file.
    fn abandon(&self, py: Python) {
        py.detach(|| drop(lock(&self.running).take()));
    }
}
