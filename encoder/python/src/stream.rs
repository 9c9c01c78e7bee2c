//! One encode, from arrays to a file.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail, ensure};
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
    /// A signal's handler may close the stream in the middle of a call, so none is run while this is locked.
    state: ProcessBound<Mutex<State>>,
    resources: Shared,
    keywords: Arc<Keywords>,
    path: PathBuf,
    arrays: Option<u64>,
}

enum State {
    Unstarted,
    Running(Running),
    Finished(Outcome),
    Abandoned,
}

struct Running {
    feeder: Feeder,
    maker: Arc<FrameMaker>,
    frames: u64,
    has_warned_of_loss: bool,
}

/// The search that was used, and the notices.
type Outcome = (Option<String>, Notices);

impl State {
    fn running(&mut self) -> Result<&mut Running> {
        match self {
            Self::Running(running) => Ok(running),
            _ => Err(Usage("the writer is closed".into()).into()),
        }
    }
}

impl Stream {
    fn start(&self, layout: &Layout, frame_count: Option<u64>) -> Result<Running> {
        let keywords = &self.keywords;
        let format = Format::of(layout, keywords.odd_size(), keywords.depth()?)?;
        let tags = keywords.tags(format.tags());
        ensure!(
            tags.full_range || !format.is_grey,
            Usage("grey frames keep their values, and so have the full range: leave range out, or give RGB".into())
        );
        let builder = keywords.settings(format.size, tags)?.bit_depth(format.depth);
        let settings = frame_count.into_iter().fold(builder, SettingsBuilder::frame_count).build()?;
        let recipe = if format.is_grey { Default::default() } else { settings.rgb_recipe()? };
        let file = StreamWriter::open(&mut Outputs::default(), &self.path, keywords.stream_options())?;
        let feeder = Feeder::start(self.resources.encoders.encoder(settings)?, file)?;
        let maker = Arc::new(FrameMaker::new(self.resources.clone(), format, recipe));
        Ok(Running { feeder, maker, frames: 0, has_warned_of_loss: false })
    }

    /// An array that is refused adds no frame, and settles nothing for the next.
    fn send(&self, array: &Array, is_clip: bool) -> Result<()> {
        let sent = self.send_all(array, is_clip);
        let mut state = lock(&self.state);
        match &mut *state {
            State::Running(Running { frames: 0, .. }) => *state = State::Unstarted,
            State::Running(Running { maker, has_warned_of_loss: warned @ false, .. })
                if sent.is_ok() && self.keywords.is_lossless() && !maker.keeps_values(array.layout().element) =>
            {
                let loss =
                    "lossless keeps the 4:2:0 planes, but converting RGB, floats or a depth to them is not exact";
                Stderr.warning(format!("{loss}: give grey whole numbers, as uint8 for 8 bits or uint16 for 10"));
                *warned = true;
            }
            _ => {}
        }
        sent
    }

    fn send_all(&self, array: &Array, is_clip: bool) -> Result<()> {
        let (mut state, mut signals) = (lock(&self.state), Signals::watch());
        if matches!(*state, State::Unstarted) {
            *state = State::Running(self.start(array.layout(), array.expected_frames(is_clip, self.arrays))?);
        }
        let (maker, before) = state.running().map(|running| (Arc::clone(&running.maker), running.frames))?;
        drop(state);
        // After a fault in a whole clip, nothing goes on.
        if !is_clip && array.count() > 1 && !matches!(array.layout().element, Element::Bool | Element::U8) {
            maker.make(array, before, |_| Ok(signals.check()?))?;
        }
        maker.make(array, before, |frame| {
            loop {
                signals.check()?;
                let mut state = lock(&self.state);
                let Running { feeder, frames, .. } = state.running()?;
                if feeder.has_room() {
                    return feeder.send(frame).map(|()| *frames += 1);
                }
            }
        })
    }

    fn conclude(&self) -> Result<Outcome> {
        let mut signals = Signals::watch();
        loop {
            signals.check()?;
            let mut state = lock(&self.state);
            match &mut *state {
                State::Unstarted | State::Running(Running { frames: 0, .. }) => {
                    bail!(Usage("there are no frames to encode".into()))
                }
                State::Running(running) => {
                    if let Some((choice, notices)) = running.feeder.finish()? {
                        *state = State::Finished((choice.map(|choice| choice.to_string()), for_python(notices)));
                    }
                }
                State::Finished(outcome) => return Ok(outcome.clone()),
                State::Abandoned => return Ok(Outcome::default()),
            }
        }
    }
}

fn check_name(path: &Path) -> Result<()> {
    let cause = match FileFormat::of(path) {
        Some(FileFormat::Hls) => "HLS is many files, so only the hevc-me command writes it".into(),
        Some(FileFormat::Y4m | FileFormat::RawFrames | FileFormat::Foreign) | None => {
            format!("cannot write {}", path.file_name().unwrap_or_default().display())
        }
        Some(_) => return Ok(()),
    };
    bail!(Usage(format!("{cause}: name the output .mp4, .mov, .mkv, .ts or .hevc")))
}

#[pymethods]
impl Stream {
    /// `arrays` is how many calls of `write` to expect, if that is known.
    #[new]
    fn new(context: &Context, options: &Options, path: PathBuf, arrays: Option<u64>) -> PyResult<Self> {
        check_name(&path).map_err(exception)?;
        let (resources, keywords) = (context.0.clone(), options.keywords.clone());
        Ok(Self { state: ProcessBound::new(Mutex::new(State::Unstarted)), resources, keywords, path, arrays })
    }

    /// Takes a NumPy array or a DLPack capsule. `is_clip` says that it is all the frames.
    fn write(&self, frames: &Bound<PyAny>, is_clip: bool) -> PyResult<Notices> {
        let array = Array::of(frames, is_clip)?;
        let (sent, notices) = frames.py().detach(|| collect_notices(|| self.send(&array, is_clip)));
        sent.map(|()| for_python(notices)).map_err(exception)
    }

    /// Completes the file. After a signal's exception, another call goes on with that.
    fn finish(&self, py: Python) -> PyResult<Outcome> {
        py.detach(|| self.conclude()).map_err(exception)
    }

    /// Stops the encode, and closes its file.
    fn abandon(&self, py: Python) {
        py.detach(|| *lock(&self.state) = State::Abandoned);
    }
}
