//! The native base class of the drop-in's `Tokenizer`, which holds the usual case of `encode`.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple, PyType};
use tokenmill_core::runtime::workers::lock;

use crate::engine::Engine;
use crate::errors::EncodeError;
use crate::run::{Settings, run};
use crate::{borrow, encoding};

/// Counts the changes that were made in place to any component.
static CHANGES: AtomicU64 = AtomicU64::new(0);

#[pyfunction]
pub(crate) fn note_change() {
    CHANGES.fetch_add(1, SeqCst);
}

struct Ready {
    changes: u64,
    engine: Py<Engine>,
    class: Py<PyType>,
    context: Py<PyAny>,
}

/// The lock is never held while Python code runs.
#[pyclass(frozen, subclass, module = "tokenmill._core")]
pub(crate) struct DropInFront(Mutex<Option<Arc<Ready>>>);

#[pymethods]
impl DropInFront {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> Self {
        Self(Mutex::new(None))
    }

    fn _set_ready(&self, engine: Option<Py<Engine>>, cls: Py<PyType>, context: Py<PyAny>) {
        let ready = engine
            .map(|engine| Arc::new(Ready { changes: CHANGES.load(SeqCst), engine, class: cls, context }));
        let _dropped_after_the_lock = std::mem::replace(&mut *lock(&self.0), ready);
    }

    /// One text or pair to an `Encoding`.
    #[pyo3(signature = (sequence, pair=None, is_pretokenized=false, add_special_tokens=true))]
    fn encode<'py>(
        this: &Bound<'py, Self>,
        sequence: &Bound<'py, PyAny>,
        pair: Option<&Bound<'py, PyAny>>,
        #[pyo3(from_py_with = Bound::is_truthy)] is_pretokenized: bool,
        #[pyo3(from_py_with = Bound::is_truthy)] add_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, ready) = (this.py(), this.get().0.try_lock().ok().and_then(|ready| ready.clone()));
        if let Some(ready) =
            ready.filter(|ready| ready.changes == CHANGES.load(SeqCst) && pair.is_none() && !is_pretokenized)
            && let Some(text) = borrow::text(sequence).filter(|_| sequence.is_instance_of::<PyString>())
        {
            let (engine, settings) = (&ready.engine.get().core, Settings { threads: None, seed: None });
            let mut ids = Vec::with_capacity(text.units().min(256));
            match run(py, engine, text.units(), settings, |run| {
                engine.encoder.encode_one(text, add_special_tokens, run, &mut ids)
            }) {
                Ok(()) => {
                    let source =
                        (&ready.context, sequence, add_special_tokens).into_pyobject(py)?.into_any().unbind();
                    return encoding::single(ready.class.bind(py), source, ids);
                }
                // The general way raises it with the reference's type.
                Err(error) if error.is_instance_of::<EncodeError>(py) => {}
                Err(error) => return Err(error),
            }
        }
        this.call_method1(intern!(py, "_encode"), (sequence, pair, is_pretokenized, add_special_tokens))
    }
}
