//! Token ids from and to Python's lists and arrays.

use std::sync::Mutex;

use numpy::{Element, PyArray1, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyList;
use tokenmill_core::runtime::memory;

use crate::errors::{OrRaise, TokenmillError, reserve, type_name};
use crate::{borrow, objects};

/// What PyTorch's losses ignore.
const IGNORED_LABEL: i64 = -100;

const RECENT_INTS: usize = 1 << 11;

type KnownInt = (u32, Py<PyAny>);

/// By the low bits of their value. A table for all ids would miss the CPU's cache, which costs more than
/// making an `int`. Nobody waits for the lock.
static INTS: Mutex<Vec<Option<KnownInt>>> = Mutex::new(Vec::new());

#[inline]
pub(crate) fn list<'py>(py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
    let Ok(mut ints) = INTS.try_lock() else {
        return objects::list(py, ids.iter().map(|&id| objects::int(py, id)));
    };
    ints.resize_with(RECENT_INTS, || None);
    let int = |&id: &u32| match &mut ints[id as usize % RECENT_INTS] {
        Some((known, int)) if *known == id => Ok(int.bind(py).clone()),
        slot => {
            let int = objects::int(py, id)?;
            if let Some((_, old)) = slot.replace((id, int.clone().unbind())) {
                old.drop_ref(py);
            }
            Ok(int)
        }
    };
    objects::list(py, ids.iter().map(int))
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
            reserve(&mut self.ids, list.len())?;
            borrow::leading_ids(list, &mut self.ids);
            return list.iter().skip(self.ids.len()).try_for_each(|id| self.push_object(&id));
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
