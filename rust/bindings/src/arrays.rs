//! The core's buffers as NumPy arrays, without a copy.
#![allow(unsafe_code)]

use std::sync::{Arc, Weak};

use numpy::ndarray::{ArrayView, IxDyn};
use numpy::{Element, PyArray, PyArray1};
use pyo3::prelude::*;
use tokenmill_core::{Buffers, Cells, Column};

/// The base object of an array. When the last view dies, the memory serves another batch.
#[pyclass(frozen, module = "tokenmill._core")]
struct Memory {
    cells: Option<Cells>,
    home: Weak<Buffers>,
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some((cells, home)) = self.cells.take().zip(self.home.upgrade()) {
            home.recycle(cells);
        }
    }
}

/// `shape` must cover exactly the cells.
pub(crate) fn column<'py>(
    py: Python<'py>,
    column: Column,
    mut cells: Cells,
    shape: &[usize],
    home: &Arc<Buffers>,
) -> PyResult<Bound<'py, PyAny>> {
    let (data, len, wide): (*mut (), _, _) = match &mut cells {
        Cells::Narrow(cells) => (backed(cells).as_mut_ptr().cast(), cells.len(), false),
        Cells::Wide(cells) => (backed(cells).as_mut_ptr().cast(), cells.len(), true),
    };
    assert_eq!(shape.iter().product::<usize>(), len);
    let memory = Bound::new(py, Memory { cells: Some(cells), home: Arc::downgrade(home) })?.into_any();
    // SAFETY: `data` holds `len` cells of this width, and `memory` keeps them in place and never reads them.
    Ok(unsafe {
        match column {
            _ if wide => view::<i64>(data.cast(), shape, memory),
            Column::WordIds | Column::SequenceIds => view::<i32>(data.cast(), shape, memory),
            _ => view::<u32>(data.cast(), shape, memory),
        }
    })
}

/// # Safety
/// `owner` must keep enough cells for `shape` alive at `data`, for the array's use alone.
unsafe fn view<'py, T: Element>(
    data: *mut T,
    shape: &[usize],
    owner: Bound<'py, PyAny>,
) -> Bound<'py, PyAny> {
    // SAFETY: the caller's promise.
    unsafe { PyArray::borrow_from_array(&ArrayView::from_shape_ptr(IxDyn(shape), data), owner).into_any() }
}

pub(crate) fn int64(py: Python<'_>, values: Vec<usize>) -> Bound<'_, PyAny> {
    let mut values = values.into_iter().map(|value| value as i64).collect();
    backed(&mut values);
    PyArray1::from_vec(py, values).into_any()
}

/// NumPy may read the first cell of an empty array, and an empty `Vec` points at no memory.
fn backed<T: Default>(cells: &mut Vec<T>) -> &mut Vec<T> {
    if cells.is_empty() {
        cells.push(T::default());
        cells.clear();
    }
    cells
}
