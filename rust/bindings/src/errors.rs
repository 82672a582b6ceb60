//! The core's errors as Python's.

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError};
use pyo3::prelude::*;
use tokenmill_core::Error;

use crate::signals;

pyo3::import_exception!(tokenmill.errors, TokenmillError);
pyo3::import_exception!(tokenmill.errors, ConfigError);
pyo3::import_exception!(tokenmill.errors, EncodeError);

pub(crate) trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T, Error> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(raised)
    }
}

#[cold]
fn raised(error: Error) -> PyErr {
    match error {
        Error::Config(cause) => ConfigError::new_err(cause),
        Error::Encode(_) | Error::Enough => EncodeError::new_err(error.to_string()),
        Error::OutOfMemory | Error::NoRoom(_) => PyMemoryError::new_err(error.to_string()),
        Error::Interrupted => signals::raised().unwrap_or_else(|| PyKeyboardInterrupt::new_err(())),
    }
}

pub(crate) fn type_name(object: &Bound<PyAny>) -> String {
    if object.is_none() {
        return "None".into();
    }
    object.get_type().name().map_or_else(|_| "another type".into(), |name| name.to_string())
}

pub(crate) fn reserve<T>(list: &mut Vec<T>, more: usize) -> PyResult<()> {
    list.try_reserve(more).map_err(Error::from).or_raise()
}
