//! What stays open between calls: the worker threads, the GPU, and a converter for each device that has held a tensor.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use hevc_me_gpu::convert::Converter;
use hevc_me_jobs::lock;
use pyo3::prelude::*;

use crate::errors::exception;
use crate::process::{ProcessBound, aside};

/// A converter, and the stream that it runs on.
type Opened = (Arc<Mutex<Converter>>, usize);

pub struct Resources {
    pub encoders: hevc_me::Context,
    /// By CUDA's ordinal. `None` is a device that did not open.
    converters: Mutex<BTreeMap<usize, Option<Opened>>>,
    has_sought_converter: AtomicBool,
}

impl Resources {
    /// `None` in a build without CUDA, or if the device cannot be opened.
    pub fn converter(&self, ordinal: usize) -> Option<Opened> {
        self.has_sought_converter.store(true, Relaxed);
        let open = || {
            let converter = Converter::open(ordinal).ok()?;
            let stream = converter.stream();
            Some((Arc::new(Mutex::new(converter)), stream))
        };
        lock(&self.converters).entry(ordinal).or_insert_with(|| aside(open)).clone()
    }
}

/// It closes when the last of its users has gone.
pub type Shared = Arc<ProcessBound<Resources>>;

#[pyclass(frozen, module = "hevc_me._native")]
pub struct Context(pub Shared);

#[pymethods]
impl Context {
    #[new]
    fn new(threads: usize) -> PyResult<Self> {
        let encoders = hevc_me::Context::with_threads(threads).map_err(|error| exception(error.into()))?;
        let (converters, has_sought_converter) = Default::default();
        Ok(Self(Arc::new(ProcessBound::new(Resources { encoders, converters, has_sought_converter }))))
    }

    /// It takes no lock, so a forked child may ask.
    #[getter]
    fn has_sought_gpu(&self) -> bool {
        self.0.encoders.has_sought_gpu() || self.0.has_sought_converter.load(Relaxed)
    }

    /// The stream that reads a CUDA device's tensors, or `None` if they must be copied to the host.
    fn cuda_stream(&self, py: Python, ordinal: usize) -> Option<usize> {
        py.detach(|| self.0.converter(ordinal).map(|(_, stream)| stream))
    }
}
