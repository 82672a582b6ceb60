//! The parts that an engine is put together from. Each is compiled once, and any number of engines share it.

use std::sync::Arc;

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use serde::de::DeserializeOwned;
use tokenmill_core::runtime::memory;
use tokenmill_core::{Span, Tables, plan};

use crate::errors::{ConfigError, OrRaise};
use crate::{borrow, objects};

pub(crate) fn read_plan<T: DeserializeOwned>(json: &[u8]) -> PyResult<T> {
    memory::restore_reserve().and_then(|()| memory::ensure(8 * json.len())).or_raise()?;
    serde_json::from_slice(json)
        .map_err(|error| ConfigError::new_err(format!("a setting is out of range: {error}")))
}

#[pyclass(frozen, module = "tokenmill._core")]
pub(crate) struct Model(pub Arc<tokenmill_core::Model>);

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python, plan: &[u8], vocab: PyBuffer<u8>, merges: PyBuffer<u8>) -> PyResult<Self> {
        let (plan, vocab, merges) = (read_plan(plan)?, borrow::bytes(&vocab)?, borrow::bytes(&merges)?);
        let model = py.detach(|| tokenmill_core::Model::new(&plan, Tables::from_json(&plan, vocab, merges)?));
        Ok(Self(Arc::new(model.or_raise()?)))
    }
}

#[pyclass(frozen, module = "tokenmill._core")]
pub(crate) struct Splitter(pub Arc<tokenmill_core::Splitter>);

#[pymethods]
impl Splitter {
    #[new]
    fn new(plan: &[u8], model: Option<&Model>, tuning: &[u8]) -> PyResult<Self> {
        let splitter = tokenmill_core::Splitter::new(
            read_plan(plan)?,
            model.map(|model| &*model.0),
            &read_plan(tuning)?,
        );
        Ok(Self(Arc::new(splitter.or_raise()?)))
    }

    fn normalize<'py>(&self, py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyString>> {
        objects::string(py, &self.0.normalize(text).or_raise()?)
    }

    fn words<'py>(&self, py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyList>> {
        let word = |(word, span): &(String, Span)| {
            objects::tuple(
                py,
                [
                    objects::string(py, word)?.into_any(),
                    objects::int(py, span.start)?,
                    objects::int(py, span.end)?,
                ],
            )
        };
        objects::list(py, self.0.words(text).or_raise()?.iter().map(word))
    }
}

#[pyclass(frozen, module = "tokenmill._core")]
pub(crate) struct Template(pub Arc<plan::Templates>);

#[pymethods]
impl Template {
    #[new]
    fn new(plan: &[u8]) -> PyResult<Self> {
        read_plan(plan).map(Arc::new).map(Self)
    }
}

#[pyclass(frozen, module = "tokenmill._core")]
pub(crate) struct Decoder(pub Arc<tokenmill_core::Decoder>);

#[pymethods]
impl Decoder {
    #[new]
    fn new(plan: &[u8]) -> PyResult<Self> {
        Ok(Self(Arc::new(tokenmill_core::Decoder::new(&read_plan(plan)?).or_raise()?)))
    }

    fn decode<'py>(&self, py: Python<'py>, tokens: Vec<String>) -> PyResult<Bound<'py, PyString>> {
        objects::string(py, &self.0.decode(tokens).or_raise()?)
    }
}
