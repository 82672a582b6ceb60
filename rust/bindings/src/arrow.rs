//! Arrow columns, read in place through the PyCapsule interface.
#![allow(unsafe_code)]

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::ffi_stream::ArrayStreamReader;
use arrow_array::{Array, ArrayRef, make_array};
use arrow_schema::{ArrowError, DataType};
use pyo3::exceptions::{PyException, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tokenmill_core::Text;
use tokenmill_core::runtime::memory;

use crate::errors::OrRaise;

/// The chunks of `column`, or `None` if it is better iterated.
pub(crate) fn import(column: &Bound<PyAny>) -> PyResult<Option<Vec<ArrayRef>>> {
    let py = column.py();
    let chunks = if let Some(export) = column.getattr_opt(intern!(py, "__arrow_c_array__"))? {
        export.call0().and_then(|capsules| import_array(capsules.extract()?))
    } else if let Some(export) = column.getattr_opt(intern!(py, "__arrow_c_stream__"))? {
        export.call0().and_then(|capsule| import_stream(capsule.cast()?))
    } else {
        return Ok(None);
    };
    match chunks {
        Ok(chunks) => chunks.map(Some).map_err(|error| PyTypeError::new_err(error.to_string())),
        // pandas offers the method even for objects that Arrow cannot hold. Iterating finds the bad row.
        Err(error) if error.is_instance_of::<PyException>(py) => Ok(None),
        Err(error) => Err(error),
    }
}

type Chunks = Result<Vec<ArrayRef>, ArrowError>;

fn import_array((schema, array): (Bound<PyCapsule>, Bound<PyCapsule>)) -> PyResult<Chunks> {
    let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
    let array = array.pointer_checked(Some(c"arrow_array"))?.cast::<FFI_ArrowArray>();
    // SAFETY: capsules of these names hold these structs, and the consumer may move the array out.
    let data = unsafe { from_ffi(FFI_ArrowArray::from_raw(array.as_ptr()), schema.as_ref()) };
    Ok(data.map(|data| vec![make_array(data)]))
}

fn import_stream(capsule: &Bound<PyCapsule>) -> PyResult<Chunks> {
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: a capsule of this name holds a stream, which the consumer may move out.
    Ok(unsafe { ArrayStreamReader::from_raw(stream.as_ptr().cast()) }.and_then(Iterator::collect))
}

/// Appends the values of a chunk of text, with `None` for each null.
pub(crate) fn read_texts<'a>(chunk: &'a dyn Array, out: &mut Vec<Option<Text<'a>>>) -> PyResult<()> {
    let (text, binary) =
        (|value: Option<&'a str>| value.map(Text::from), |value: Option<_>| value.map(Text::Utf8));
    match chunk.data_type() {
        DataType::Utf8 => out.extend(chunk.as_string::<i32>().iter().map(text)),
        DataType::LargeUtf8 => out.extend(chunk.as_string::<i64>().iter().map(text)),
        DataType::Utf8View => out.extend(chunk.as_string_view().iter().map(text)),
        DataType::Binary => out.extend(chunk.as_binary::<i32>().iter().map(binary)),
        DataType::LargeBinary => out.extend(chunk.as_binary::<i64>().iter().map(binary)),
        DataType::BinaryView => out.extend(chunk.as_binary_view().iter().map(binary)),
        DataType::Dictionary(..) if !chunk.as_any_dictionary().values().is_empty() => {
            let dictionary = chunk.as_any_dictionary();
            let mut values = memory::with_capacity(dictionary.values().len()).or_raise()?;
            memory::ensure(16 * chunk.len()).or_raise()?;
            read_texts(dictionary.values(), &mut values)?;
            let keys = dictionary.normalized_keys().into_iter().enumerate();
            out.extend(keys.map(|(row, key)| values[key].filter(|_| chunk.is_valid(row))));
        }
        _ if chunk.logical_null_count() == chunk.len() => out.resize(out.len() + chunk.len(), None),
        other => {
            return Err(PyTypeError::new_err(format!(
                "row {}: expected a column of text, not of {other}",
                out.len()
            )));
        }
    }
    Ok(())
}

/// The rows of a chunk of lists, or `None` for any other chunk.
pub(crate) fn read_lists(chunk: &dyn Array) -> Option<Vec<Option<ArrayRef>>> {
    let small = chunk.as_list_opt::<i32>().map(|lists| lists.iter().collect());
    small.or_else(|| chunk.as_list_opt::<i64>().map(|lists| lists.iter().collect()))
}
