//! A call's keywords.

use std::ffi::OsString;
use std::sync::Arc;

use hevc_me_cli::collect_notices;
use hevc_me_cli::keywords::{Keywords, Purpose, Value};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::errors::{Notices, exception, for_python};

#[derive(FromPyObject)]
enum Given {
    Switch(bool),
    Text(OsString),
}

#[pyclass(frozen, module = "hevc_me._native")]
pub struct Options {
    pub keywords: Arc<Keywords>,
    #[pyo3(get)]
    notices: Notices,
}

#[pymethods]
impl Options {
    /// `has_lost_gpu` says that the process was forked after a driver had started.
    #[new]
    #[pyo3(signature = (keywords, *, for_flow, has_lost_gpu))]
    fn new(keywords: Vec<(String, Option<Given>)>, for_flow: bool, has_lost_gpu: bool) -> PyResult<Self> {
        let keywords = keywords.into_iter().map(|(keyword, given)| match given {
            None => (keyword, Value::Unset),
            Some(Given::Switch(is_on)) => (keyword, Value::Switch(is_on)),
            Some(Given::Text(text)) => (keyword, Value::Text(text)),
        });
        let purpose = if for_flow { Purpose::Searching } else { Purpose::Encoding };
        let (parsed, notices) = collect_notices(|| Keywords::parse(keywords, purpose));
        let mut keywords = parsed.map_err(exception)?;
        if has_lost_gpu && !keywords.keep_to_cpu() {
            return Err(PyRuntimeError::new_err(
                "no GPU can be used in a process that was forked after its parent had looked for one: \
                 start workers with the 'spawn' or 'forkserver' method",
            ));
        }
        Ok(Self { keywords: Arc::new(keywords), notices: for_python(notices) })
    }

    #[getter]
    fn threads(&self) -> usize {
        self.keywords.threads()
    }
}
