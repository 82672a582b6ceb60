//! Decoding one id at a time.

use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use crate::engine::Engine;
use crate::errors::OrRaise;
use crate::ids::Reader;
use crate::objects;

#[pyclass(module = "tokenmill._core")]
pub(crate) struct Stream {
    engine: Py<Engine>,
    state: tokenmill_core::Stream,
}

#[pymethods]
impl Stream {
    #[new]
    fn new(engine: Py<Engine>, prompt_ids: &Bound<PyAny>, skip_special_tokens: bool) -> PyResult<Self> {
        let mut reader = Reader::default();
        let prompt = reader.read(prompt_ids, None)?;
        let state = tokenmill_core::Stream::new(&engine.get().core.detokenizer, prompt, skip_special_tokens)
            .or_raise()?;
        Ok(Self { engine, state })
    }

    /// The text that this id completes, or None if there is none yet.
    fn step(&mut self, token_id: &Bound<PyAny>) -> PyResult<Option<String>> {
        let id = Reader::default().read(PyTuple::new(token_id.py(), [token_id])?.as_any(), None)?[0];
        self.state.step(&self.engine.get().core.detokenizer, id).or_raise()
    }

    /// All the text that is still held back. An incomplete character becomes U+FFFD.
    fn flush<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        objects::string(py, &self.state.flush(&self.engine.get().core.detokenizer).or_raise()?)
    }

    fn __copy__(&self, py: Python) -> Self {
        Self { engine: self.engine.clone_ref(py), state: self.state.clone() }
    }
}
