//! Token ids from and to Python's lists and arrays.

use std::sync::Mutex;

use numpy::{PyArray1, PyArrayMethods};
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList};

use crate::borrow;
use crate::errors::{TokenmillError, type_name};

/// What PyTorch's losses ignore.
const IGNORED_LABEL: i64 = -100;

const RECENT_INTS: usize = 1 << 11;

type KnownInt = (u32, Py<PyInt>);

/// By the low bits of their value. A table for all ids would miss the CPU's cache, which costs more than
/// making an `int`. Nobody waits for the lock.
static INTS: Mutex<Vec<Option<KnownInt>>> = Mutex::new(Vec::new());

#[inline]
pub(crate) fn list<'py>(py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
    let Ok(mut ints) = INTS.try_lock() else { return PyList::new(py, ids) };
    ints.resize_with(RECENT_INTS, || None);
    PyList::new(
        py,
        ids.iter().map(|&id| match &mut ints[id as usize % RECENT_INTS] {
            Some((known, int)) if *known == id => int.bind(py).clone(),
            slot => {
                let int = PyInt::new(py, id);
                if let Some((_, old)) = slot.replace((id, int.clone().unbind())) {
                    old.drop_ref(py);
                }
                int
            }
        }),
    )
}

/// Reads one row of ids after another.
#[derive(Default)]
pub(crate) struct Reader {
    pub ids: Vec<u32>,
    /// The row of a batch, where ignored labels are skipped.
    row: Option<usize>,
}

impl Reader {
    pub fn read(&mut self, ids: &Bound<PyAny>, row: Option<usize>) -> PyResult<&[u32]> {
        self.ids.clear();
        self.row = row;
        self.extend(ids)?;
        Ok(&self.ids)
    }

    fn extend(&mut self, ids: &Bound<PyAny>) -> PyResult<()> {
        if let Ok(list) = ids.cast_exact::<PyList>() {
            self.ids.reserve(list.len());
            borrow::leading_ids(list, &mut self.ids);
            return list.iter().skip(self.ids.len()).try_for_each(|id| self.push_object(&id));
        }
        if let Some(to_list) = ids.getattr_opt(intern!(ids.py(), "tolist"))? {
            if let Ok(array) = ids.cast::<PyArray1<u32>>() {
                self.ids.extend(array.try_readonly()?.as_array());
                return Ok(());
            } else if let Ok(array) = ids.cast::<PyArray1<i64>>() {
                return array.try_readonly()?.as_array().iter().try_for_each(|&id| self.push(id));
            } else if let Ok(list) = to_list.call0()?.cast_exact::<PyList>() {
                return self.extend(list);
            }
        }
        match ids.try_iter() {
            Ok(mut items) if borrow::text(ids).is_none() => items.try_for_each(|id| self.push_object(&id?)),
            _ => Err(PyTypeError::new_err(self.located(format!("expected ids, not {}", type_name(ids))))),
        }
    }

    #[inline]
    fn push_object(&mut self, id: &Bound<PyAny>) -> PyResult<()> {
        match id.extract() {
            Ok(id) => self.push(id),
            Err(error) if PyErr::is_instance_of::<PyOverflowError>(&error, id.py()) => {
                Err(self.out_of_range(id))
            }
            Err(_) => {
                Err(PyTypeError::new_err(self.located(format!("an id is an int, not {}", type_name(id)))))
            }
        }
    }

    #[inline]
    fn push(&mut self, id: i64) -> PyResult<()> {
        match u32::try_from(id) {
            Ok(id) => self.ids.push(id),
            Err(_) if id == IGNORED_LABEL && self.row.is_some() => {}
            Err(_) => return Err(self.out_of_range(id)),
        }
        Ok(())
    }

    #[cold]
    fn out_of_range(&self, id: impl std::fmt::Display) -> PyErr {
        TokenmillError::new_err(self.located(format!("{id} is no id: ids run from 0 to {}", u32::MAX)))
    }

    fn located(&self, cause: String) -> String {
        self.row.map_or_else(|| cause.clone(), |row| format!("row {row}: {cause}"))
    }
}
