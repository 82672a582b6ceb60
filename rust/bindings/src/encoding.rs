//! The native base class of the drop-in's `Encoding`: a view of one row of one result.

use std::ops::Range;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit, intern};
use tokenmill_core::{Cells, Output};

use crate::errors::EncodeError;
use crate::{ids, objects};

#[derive(Default)]
enum Held {
    #[default]
    Nothing,
    /// Of type 0, and without padding.
    Ids(Vec<u32>),
    /// A range of the ids, type ids and attention mask of a batch.
    Row(Arc<[Vec<u32>; 3]>, Range<usize>),
}

#[pyclass(subclass, module = "tokenmill._core")]
#[derive(Default)]
pub(crate) struct EncodingView {
    #[pyo3(get, set, name = "_source")]
    source: Option<Py<PyAny>>,
    #[pyo3(get, set, name = "_row")]
    row: usize,
    held: Held,
}

#[pymethods]
impl EncodingView {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> Self {
        Self::default()
    }

    #[getter]
    fn ids<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        column(this, 0)
    }

    #[getter]
    fn type_ids<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        column(this, 1)
    }

    #[getter]
    fn attention_mask<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        column(this, 2)
    }

    fn __len__(this: &Bound<Self>) -> PyResult<usize> {
        match &this.try_borrow()?.held {
            Held::Ids(ids) => return Ok(ids.len()),
            Held::Row(_, range) => return Ok(range.len()),
            Held::Nothing => {}
        }
        column(this, 0)?.len()
    }

    fn _forget(&mut self) {
        self.held = Held::Nothing;
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.source)
    }
}

fn column<'py>(view: &Bound<'py, EncodingView>, which: usize) -> PyResult<Bound<'py, PyAny>> {
    let py = view.py();
    let repeated =
        |value: u32, len: usize| Ok(ids::list(py, &[value])?.as_sequence().repeat(len)?.into_any());
    match &view.try_borrow()?.held {
        Held::Ids(ids) if which == 0 => return ids::list(py, ids).map(Bound::into_any),
        Held::Ids(ids) => return repeated(u32::from(which == 2), ids.len()),
        Held::Row(columns, range) => {
            return match &columns[which][range.clone()] {
                cells @ [first, ..] if which > 0 && cells[1..] == cells[..cells.len() - 1] => {
                    repeated(*first, cells.len())
                }
                cells => ids::list(py, cells).map(Bound::into_any),
            };
        }
        Held::Nothing => {}
    }
    view.call_method1(intern!(py, "_field"), (["ids", "type_ids", "attention_mask"][which],))
}

fn view<'py>(class: &Bound<'py, PyType>, content: EncodingView) -> PyResult<Bound<'py, EncodingView>> {
    let view = class.call0()?.cast_into::<EncodingView>()?;
    *view.try_borrow_mut()? = content;
    Ok(view)
}

/// One instance of `class` for each row of `output`.
pub(crate) fn views<'py>(
    class: &Bound<'py, PyType>,
    source: &Bound<PyAny>,
    output: Output,
) -> PyResult<Bound<'py, PyList>> {
    let Ok([Cells::Narrow(ids), Cells::Narrow(type_ids), Cells::Narrow(mask)]) =
        <[_; 3]>::try_from(output.columns)
    else {
        return Err(EncodeError::new_err("an encoding takes three narrow columns"));
    };
    let columns = Arc::new([ids, type_ids, mask]);
    let row = |(row, splits): (usize, &[usize])| {
        let held = Held::Row(columns.clone(), splits[0]..splits[1]);
        view(class, EncodingView { source: Some(source.clone().unbind()), row, held })
    };
    objects::appended(class.py(), output.row_splits.windows(2).enumerate().map(row))
}

/// An instance of `class` for one text.
pub(crate) fn single<'py>(
    class: &Bound<'py, PyType>,
    source: Py<PyAny>,
    ids: Vec<u32>,
) -> PyResult<Bound<'py, PyAny>> {
    view(class, EncodingView { source: Some(source), row: 0, held: Held::Ids(ids) }).map(Bound::into_any)
}
