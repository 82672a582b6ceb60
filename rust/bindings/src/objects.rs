//! Makes Python objects. PyO3's own constructors panic if memory has run out, and these raise `MemoryError`.
#![allow(unsafe_code)]

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString, PyTuple};

#[inline]
pub(crate) fn int(py: Python<'_>, value: impl Into<u64>) -> PyResult<Bound<'_, PyAny>> {
    // SAFETY: the result is a new reference, or null with an exception set.
    unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyLong_FromUnsignedLongLong(value.into())) }
}

#[inline]
pub(crate) fn string<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyString>> {
    PyString::from_bytes(py, text.as_bytes())
}

pub(crate) fn bytes<'py>(py: Python<'py>, content: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, content.len(), |bytes| {
        bytes.copy_from_slice(content);
        Ok(())
    })
}

pub(crate) fn strings<'py>(py: Python<'py>, texts: &[String]) -> PyResult<Bound<'py, PyList>> {
    list(py, texts.iter().map(|text| string(py, text)))
}

pub(crate) fn float(py: Python<'_>, value: f64) -> PyResult<Bound<'_, PyAny>> {
    // SAFETY: the result is a new reference, or null with an exception set.
    unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyFloat_FromDouble(value)) }
}

#[inline]
pub(crate) fn list<'py, T>(
    py: Python<'py>,
    mut items: impl ExactSizeIterator<Item = PyResult<Bound<'py, T>>>,
) -> PyResult<Bound<'py, PyList>> {
    let len = items.len() as ffi::Py_ssize_t;
    // SAFETY: the list is new, and each of its slots is set once. It may be dropped with slots still empty.
    unsafe {
        let list = Bound::from_owned_ptr_or_err(py, ffi::PyList_New(len))?;
        for at in 0..len {
            ffi::PyList_SET_ITEM(list.as_ptr(), at, items.next().expect("the length is exact")?.into_ptr());
        }
        Ok(list.cast_into_unchecked())
    }
}

pub(crate) fn tuple<'py, const N: usize>(
    py: Python<'py>,
    items: [Bound<'py, PyAny>; N],
) -> PyResult<Bound<'py, PyTuple>> {
    // SAFETY: the tuple is new, and each of its slots is set once.
    unsafe {
        let tuple = Bound::from_owned_ptr_or_err(py, ffi::PyTuple_New(N as ffi::Py_ssize_t))?;
        (0..).zip(items).for_each(|(at, item)| ffi::PyTuple_SET_ITEM(tuple.as_ptr(), at, item.into_ptr()));
        Ok(tuple.cast_into_unchecked())
    }
}

/// For items whose number is not known ahead, or whose making may run Python code.
pub(crate) fn appended<'py, T>(
    py: Python<'py>,
    mut items: impl Iterator<Item = PyResult<Bound<'py, T>>>,
) -> PyResult<Bound<'py, PyList>> {
    let list = PyList::empty(py);
    items.try_for_each(|item| list.append(item?.into_any())).map(|()| list)
}

/// While it lives, the garbage collector does not run. It would read every new list of ints several times.
pub(crate) struct CollectorPause<'py> {
    was_on: bool,
    _attached: Python<'py>,
}

impl<'py> CollectorPause<'py> {
    pub fn new(py: Python<'py>) -> Self {
        // SAFETY: this thread is attached to the interpreter.
        Self { was_on: unsafe { ffi::PyGC_Disable() } == 1, _attached: py }
    }
}

impl Drop for CollectorPause<'_> {
    fn drop(&mut self) {
        if self.was_on {
            // SAFETY: it still is.
            unsafe { ffi::PyGC_Enable() };
        }
    }
}
