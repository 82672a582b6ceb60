//! Token ids from and to Python's lists and arrays.

use std::sync::Mutex;

use numpy::{Element, PyArray1, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList};
use tokenmill_core::runtime::{memory, prefetch};

use crate::errors::{OrRaise, TokenmillError, reserve, type_name};
use crate::{borrow, objects};

/// What PyTorch's losses ignore.
const IGNORED_LABEL: i64 = -100;

/// Larger ids are rare enough to get a new `int` each time.
const SHARED_INTS: usize = 1 << 18;

/// By value, made on first use. Nobody waits for the lock.
static INTS: Mutex<Vec<Option<Py<PyAny>>>> = Mutex::new(Vec::new());

#[inline]
pub(crate) fn list<'py>(py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
    let Ok(mut ints) = INTS.try_lock() else {
        return objects::list(py, ids.iter().map(|&id| objects::int(py, id)));
    };
    // Taking a reference writes to the `int`, so each would wait for its memory in turn.
    ids.iter().filter_map(|&id| ints.get(id as usize)?.as_ref()).for_each(|int| prefetch(int.as_ptr()));
    let int = |&id: &u32| match ints.get(id as usize) {
        _ if id as usize >= SHARED_INTS => objects::int(py, id),
        Some(Some(int)) => Ok(int.bind(py).clone()),
        _ => share(py, id, &mut ints),
    };
    objects::list(py, ids.iter().map(int))
}

#[cold]
fn share<'py>(py: Python<'py>, id: u32, ints: &mut Vec<Option<Py<PyAny>>>) -> PyResult<Bound<'py, PyAny>> {
    let (int, at) = (objects::int(py, id)?, id as usize);
    ints.resize_with(ints.len().max(at + 1), || None);
    ints[at] = Some(int.clone().unbind());
    Ok(int)
}

/// Reads one row of ids after another.
#[derive(Default)]
pub(crate) struct Reader {
    pub ids: Vec<u32>,
    /// The row of a batch, where ignored labels are skipped.
    row: Option<usize>,
    /// They are skipped outside a batch too.
    pub skips_ignored: bool,
}

impl Reader {
    pub fn read(&mut self, ids: &Bound<PyAny>, row: Option<usize>) -> PyResult<&[u32]> {
        self.ids.clear();
        self.append(ids, row)?;
        Ok(&self.ids)
    }

    pub fn append(&mut self, ids: &Bound<PyAny>, row: Option<usize>) -> PyResult<()> {
        self.row = row;
        self.extend(ids)
    }

    /// Appends one id, or several.
    pub fn append_step(&mut self, step: &Bound<PyAny>, row: Option<usize>) -> PyResult<()> {
        self.row = row;
        let is_many =
            !step.is_instance_of::<PyInt>() && step.try_iter().is_ok() && borrow::text(step).is_none();
        if is_many { self.extend(step) } else { self.push_object(step) }
    }

    fn extend(&mut self, ids: &Bound<PyAny>) -> PyResult<()> {
        if let Ok(list) = ids.cast_exact::<PyList>() {
            reserve(&mut self.ids, list.len())?;
            let before = self.ids.len();
            borrow::leading_ids(list, &mut self.ids);
            return borrow::items(list, self.ids.len() - before).try_for_each(|id| self.push_object(&id));
        }
        if let Some(to_list) = ids.getattr_opt(intern!(ids.py(), "tolist"))? {
            if self.take_array::<u32>(ids)?
                || self.take_array::<i64>(ids)?
                || self.take_array::<i32>(ids)?
                || self.take_array::<u16>(ids)?
            {
                return Ok(());
            } else if let Ok(list) = to_list.call0()?.cast_exact::<PyList>() {
                return self.extend(list);
            }
        }
        match ids.try_iter() {
            Ok(mut items) if borrow::text(ids).is_none() => items.try_for_each(|id| self.push_object(&id?)),
            _ => Err(PyTypeError::new_err(self.located(format!("expected ids, not {}", type_name(ids))))),
        }
    }

    /// Reads a plain array of `T` in place. Any other layout, such as a field of records, is left to NumPy.
    fn take_array<T: Element + Copy + Into<i64>>(&mut self, ids: &Bound<PyAny>) -> PyResult<bool> {
        let is_plain = |array: &&Bound<PyArray1<T>>| {
            ids.is_exact_instance_of::<PyUntypedArray>()
                && array.is_c_contiguous()
                && array.data().is_aligned()
        };
        let Some(array) = ids.cast::<PyArray1<T>>().ok().filter(is_plain) else { return Ok(false) };
        let array = array.try_readonly()?;
        let values = array.as_slice()?.iter().map(|&id| id.into());
        reserve(&mut self.ids, values.len())?;
        if values.clone().fold(0, |bits, id| bits | id) >> 32 == 0 {
            self.ids.extend(values.map(|id| id as u32));
        } else {
            values.into_iter().try_for_each(|id| self.push(id))?;
        }
        Ok(true)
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
            Ok(id) => memory::push(&mut self.ids, id).or_raise()?,
            Err(_) if id == IGNORED_LABEL && (self.skips_ignored || self.row.is_some()) => {}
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
