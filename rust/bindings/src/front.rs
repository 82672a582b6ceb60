//! The base class of `tokenmill.Tokenizer`, which holds `encode`. A line takes about a microsecond,
//! so a method in Python would add a tenth to it.

use std::cell::Cell;

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;

use crate::engine::Engine;
use crate::errors::type_name;
use crate::run::{Settings, run};
use crate::{borrow, ids};

/// The most ids for which a thread keeps room between calls.
const KEPT_IDS: usize = 1 << 16;

thread_local! {
    static IDS: Cell<Vec<u32>> = const { Cell::new(Vec::new()) };
}

type Argument<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

#[pyclass(frozen, subclass, module = "tokenmill._core")]
pub(crate) struct Front(Py<Engine>);

#[pymethods]
impl Front {
    #[new]
    fn new(engine: Py<Engine>) -> Self {
        Self(engine)
    }

    /// The ids of one text or pair. Never pads, and truncates only to `max_length`.
    #[pyo3(signature = (
        text, pair=None, add_special_tokens=true, *,
        max_length=None, split_special_tokens=false, on_unknown="default", seed=None,
    ))]
    #[expect(clippy::too_many_arguments)]
    fn encode<'py>(
        this: &Bound<'py, Self>,
        text: &Bound<'py, PyAny>,
        pair: Argument<'_, 'py>,
        #[pyo3(from_py_with = Bound::is_truthy)] add_special_tokens: bool,
        max_length: Argument<'_, 'py>,
        #[pyo3(from_py_with = Bound::is_truthy)] split_special_tokens: bool,
        on_unknown: &str,
        seed: Argument<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, engine) = (this.py(), &this.get().0.get().core);
        if pair.or(max_length).or(seed).is_some() || split_special_tokens || on_unknown != "default" {
            let arguments =
                (text, pair, add_special_tokens, max_length, split_special_tokens, on_unknown, seed);
            return this.call_method1(intern!(py, "_encode_as_batch"), arguments);
        }
        let text = borrow::text(text)
            .ok_or_else(|| PyTypeError::new_err(format!("expected str or bytes, not {}", type_name(text))))?;
        let mut ids = IDS.take();
        run(py, engine, text.units(), Settings { threads: None, seed: None }, |run| {
            engine.encoder.encode_one(text, add_special_tokens, run, &mut ids)
        })?;
        let list = ids::list(py, &ids);
        if ids.capacity() <= KEPT_IDS {
            IDS.set(ids);
        }
        list.map(Bound::into_any)
    }
}
