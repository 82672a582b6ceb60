//! Decoding as ids arrive.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use tokenmill_core::{Stopped, Stops};

use crate::engine::Engine;
use crate::errors::{OrRaise, TokenmillError, reserve, type_name};
use crate::ids::Reader;
use crate::{borrow, objects};

#[pyclass(module = "tokenmill._core")]
pub(crate) struct Stream {
    engine: Py<Engine>,
    state: tokenmill_core::Stream,
}

#[pymethods]
impl Stream {
    #[new]
    #[pyo3(signature = (engine, prompt_ids, skip_special_tokens, stop=Vec::new(), include_stop=false, stop_ids=Vec::new(), holds_replacement=false))]
    fn new(
        engine: Py<Engine>,
        prompt_ids: &Bound<PyAny>,
        skip_special_tokens: bool,
        stop: Vec<String>,
        include_stop: bool,
        stop_ids: Vec<u32>,
        holds_replacement: bool,
    ) -> PyResult<Self> {
        let (mut reader, stops) = (Reader::default(), Stops::new(stop, stop_ids, include_stop).or_raise()?);
        let (prompt, detokenizer) = (reader.read(prompt_ids, None)?, &engine.get().core.detokenizer);
        let mut state =
            tokenmill_core::Stream::new(detokenizer, prompt, skip_special_tokens, stops).or_raise()?;
        state.holds_replacement = holds_replacement;
        Ok(Self { engine, state })
    }

    /// The text that this id, or these ids, complete. None if there is none yet, or after a stop.
    fn step<'py>(this: &Bound<'py, Self>, token_id: &Bound<PyAny>) -> PyResult<Bound<'py, PyAny>> {
        // Read first: that may run Python code, and with it another thread.
        let mut reader = Reader::default();
        reader.append_step(token_id, None)?;
        hold(this)?.advance(this.py(), &reader.ids)
    }

    /// All the text that is still held back. An incomplete character becomes U+FFFD.
    fn flush<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyString>> {
        let Self { engine, state } = &mut *hold(this)?;
        objects::string(this.py(), state.flush(&engine.get().core.detokenizer).or_raise()?)
    }

    /// The stop string or stop id that ended the stream, or None.
    #[getter]
    fn stopped<'py>(this: &Bound<'py, Self>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let to_object = |stop: Stopped| match stop {
            Stopped::Text(text) => objects::string(this.py(), text).map(Bound::into_any),
            Stopped::Id(id) => objects::int(this.py(), id),
        };
        hold(this)?.state.stopped().map(to_object).transpose()
    }

    fn __copy__(this: &Bound<Self>) -> PyResult<Self> {
        let held = hold(this)?;
        Ok(Self { engine: held.engine.clone_ref(this.py()), state: held.state.clone() })
    }

    #[pyo3(signature = (_memo, /))]
    fn __deepcopy__(this: &Bound<Self>, _memo: &Bound<PyAny>) -> PyResult<Self> {
        Self::__copy__(this)
    }
}

impl Stream {
    #[inline]
    fn advance<'py>(&mut self, py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyAny>> {
        match self.state.step(&self.engine.get().core.detokenizer, ids).or_raise()? {
            "" => Ok(py.None().into_bound(py)),
            text => objects::string(py, text).map(Bound::into_any),
        }
    }
}

fn hold<'py>(stream: &Bound<'py, Stream>) -> PyResult<PyRefMut<'py, Stream>> {
    stream.try_borrow_mut().map_err(|_| TokenmillError::new_err("the stream is in use by another thread"))
}

/// Everything is read and checked before the first stream moves.
#[pyfunction]
pub(crate) fn step_streams<'py>(
    engine: &Bound<'py, Engine>,
    streams: &Bound<'py, PyAny>,
    ids: &Bound<PyAny>,
) -> PyResult<Bound<'py, PyList>> {
    let (py, streams, (ids, ends)) = (engine.py(), listed(streams)?, read_steps(ids)?);
    if streams.len() != ends.len() {
        let cause = format!("there are {} streams, but ids for {}", streams.len(), ends.len());
        return Err(TokenmillError::new_err(cause));
    }
    let mut held = Vec::new();
    reserve(&mut held, streams.len())?;
    for (at, stream) in borrow::items(&streams, 0).enumerate() {
        let fault = |cause| TokenmillError::new_err(format!("stream {at} {cause}"));
        let stream = stream
            .cast_exact::<Stream>()
            .map_err(|_| {
                PyTypeError::new_err(format!("stream {at}: expected a stream, not {}", type_name(&stream)))
            })?
            .try_borrow_mut()
            .map_err(|_| fault("is listed twice, or in use by another thread"))?;
        if !stream.engine.is(engine) {
            return Err(fault("was made by another tokenizer"));
        }
        held.push(stream);
    }
    engine.get().core.detokenizer.prepare(&ids).or_raise()?;
    let mut start = 0;
    let steps = held.iter_mut().zip(ends);
    objects::list(
        py,
        steps.map(|(stream, end)| stream.advance(py, &ids[std::mem::replace(&mut start, end)..end])),
    )
}

/// The ids of all steps, and where each step ends.
fn read_steps(steps: &Bound<PyAny>) -> PyResult<(Vec<u32>, Vec<usize>)> {
    let (mut reader, mut ends) = (Reader::default(), Vec::new());
    // An iterator could not be read twice.
    let steps = if steps.len().is_ok() { steps.clone() } else { listed(steps)?.into_any() };
    if let Ok(ids) = reader.read(&steps, None) {
        reserve(&mut ends, ids.len())?;
        ends.extend(1..=ids.len());
        return Ok((reader.ids, ends));
    }
    reader.ids.clear();
    for (at, step) in steps.try_iter()?.enumerate() {
        reader.append_step(&step?, Some(at))?;
        reserve(&mut ends, 1)?;
        ends.push(reader.ids.len());
    }
    Ok((reader.ids, ends))
}

fn listed<'py>(items: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
    items.cast_exact::<PyList>().cloned().or_else(|_| objects::appended(items.py(), items.try_iter()?))
}
