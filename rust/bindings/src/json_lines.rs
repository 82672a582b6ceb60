//! One field of each line of JSON Lines, read without the GIL and kept as UTF-8 for the engine.

use std::fmt;

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, Visitor};
use tokenmill_core::WithStr;
use tokenmill_core::runtime::memory;

use crate::objects;
use crate::run::detached;

/// A sequence of `str`.
#[pyclass(frozen, sequence, module = "tokenmill._core")]
pub(crate) struct JsonTexts {
    text: String,
    bounds: Vec<usize>,
}

impl JsonTexts {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.bounds.windows(2).map(|bounds| &self.text[bounds[0]..bounds[1]])
    }
}

#[pymethods]
impl JsonTexts {
    #[staticmethod]
    fn read(py: Python, data: &[u8], field: &str) -> PyResult<Option<Self>> {
        detached(py, data.len(), || {
            let Ok(data) = simdutf8::basic::from_utf8(data) else { return Ok(None) };
            let mut texts = Self { text: String::new(), bounds: vec![0] };
            texts.text.try_reserve(data.len())?;
            let mut start = 0;
            for end in memchr::memchr_iter(b'\n', data.as_bytes())
                .chain((!data.ends_with('\n')).then_some(data.len()))
            {
                // The parser has a buffer of its own for a string with escapes.
                memory::ensure(2 * (end - start))?;
                let mut parser = serde_json::Deserializer::from_str(&data[start..end]);
                if parser
                    .deserialize_map(Record { field, text: &mut texts.text })
                    .and_then(|()| parser.end())
                    .is_err()
                {
                    return Ok(None);
                }
                memory::push(&mut texts.bounds, texts.text.len())?;
                start = end + 1;
            }
            Ok(Some(texts))
        })
    }

    #[getter]
    fn utf8_size(&self) -> usize {
        self.text.len()
    }

    fn __len__(&self) -> usize {
        self.bounds.len() - 1
    }

    fn __getitem__<'py>(&self, py: Python<'py>, row: usize) -> PyResult<Bound<'py, PyString>> {
        let bounds = self.bounds.windows(2).nth(row).ok_or_else(|| PyIndexError::new_err(row))?;
        objects::string(py, &self.text[bounds[0]..bounds[1]])
    }
}

struct Record<'a> {
    field: &'a str,
    text: &'a mut String,
}

impl<'de> Visitor<'de> for Record<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object that has the field once")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut found = 0;
        while let Some(key) = map.next_key::<&str>()? {
            if key == self.field {
                found += 1;
                map.next_value_seed(WithStr(|text: &str| self.text.push_str(text)))?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        if found == 1 { Ok(()) } else { Err(de::Error::invalid_length(found, &self)) }
    }
}
