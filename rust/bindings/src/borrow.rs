//! Reads the memory of Python objects in place.
#![allow(unsafe_code)]

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::string::PyStringData;
use pyo3::types::{PyBytes, PyList, PyString};
use tokenmill_core::Text;
use tokenmill_core::runtime::prefetch;

/// How many items ahead the memory of an `int` is asked for.
const PREFETCH_DISTANCE: usize = 32;

/// The storage of a `str` or `bytes`. Asking Python for UTF-8 instead would convert under the GIL, on
/// one thread, and leave a copy in the string.
#[inline]
pub(crate) fn text<'a>(object: &'a Bound<PyAny>) -> Option<Text<'a>> {
    let Ok(string) = object.cast::<PyString>() else {
        return object.cast::<PyBytes>().ok().map(|bytes| Text::Utf8(bytes.as_bytes()));
    };
    // SAFETY: this decodes a C bit field, whose layout the tests check by encoding every kind of string.
    Some(match unsafe { string.data() }.ok()? {
        PyStringData::Ucs1(units) => Text::Latin1(units),
        PyStringData::Ucs2(units) => Text::Ucs2(units),
        PyStringData::Ucs4(units) => Text::Ucs4(units),
    })
}

/// For views of `bytes`, which nothing can change.
pub(crate) fn bytes(buffer: &PyBuffer<u8>) -> PyResult<&[u8]> {
    if !buffer.readonly() || !buffer.is_c_contiguous() || buffer.len_bytes() == 0 {
        return Err(PyTypeError::new_err("expected a read-only buffer that is not empty"));
    }
    // SAFETY: the buffer is contiguous, read-only, and lives as long as the borrow.
    Ok(unsafe { std::slice::from_raw_parts(buffer.buf_ptr().cast(), buffer.len_bytes()) })
}

/// The items of a caller's list from `start` on. PyO3's iterator would lock the list. Without a GIL, a fork
/// can then find that lock handed to a waiting thread, and the child hangs on it.
#[inline]
pub(crate) fn items<'py>(list: &Bound<'py, PyList>, start: usize) -> impl Iterator<Item = Bound<'py, PyAny>> {
    (start..list.len()).map_while(|at| list.get_item(at).ok())
}

/// Appends the items of `list` for as long as they are plain `int`s and valid ids. Taking no reference
/// to them saves a write to each. Without a GIL that needs the lock that [`items`] avoids, so it appends none.
pub(crate) fn leading_ids(list: &Bound<PyList>, out: &mut Vec<u32>) {
    let len = if cfg!(Py_GIL_DISABLED) { 0 } else { list.len() };
    let id = |at: usize| {
        let (mut overflow, ahead) = (0, (at + PREFETCH_DISTANCE).min(len - 1));
        // SAFETY: the indices are in range, and the list cannot change: the GIL is held, and converting an
        // exact `int` runs no Python code.
        let value = unsafe {
            prefetch(ffi::PyList_GET_ITEM(list.as_ptr(), ahead as ffi::Py_ssize_t));
            let item = ffi::PyList_GET_ITEM(list.as_ptr(), at as ffi::Py_ssize_t);
            (ffi::PyLong_CheckExact(item) != 0)
                .then(|| ffi::PyLong_AsLongLongAndOverflow(item, &raw mut overflow))
        };
        u32::try_from(value?).ok()
    };
    out.extend((0..len).map_while(id));
}
