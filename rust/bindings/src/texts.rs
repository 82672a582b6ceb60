//! The texts of a call. They are held here, so that another thread may change the caller's list.

use std::ops::Range;

use arrow_array::ArrayRef;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyEllipsis, PyList, PyMapping, PyTuple};
use tokenmill_core::runtime::{interrupt, memory};
use tokenmill_core::{Input, Sample, Text};

use crate::errors::{EncodeError, OrRaise, reserve, type_name};
use crate::json_lines::JsonTexts;
use crate::{arrow, borrow};

enum Items<'py> {
    Objects(Vec<Bound<'py, PyAny>>),
    Arrow(Vec<ArrayRef>),
    Json(Bound<'py, JsonTexts>),
}

impl<'py> Items<'py> {
    #[inline]
    fn hold(items: &Bound<'py, PyAny>) -> PyResult<Self> {
        if let Ok(list) = items.cast_exact::<PyList>() {
            let mut objects = memory::with_capacity(list.len()).or_raise()?;
            objects.extend(borrow::items(list, 0));
            return Ok(Self::Objects(objects));
        }
        if let Ok(texts) = items.cast_exact::<JsonTexts>() {
            return Ok(Self::Json(texts.clone()));
        }
        if borrow::text(items).is_some() {
            return Err(PyTypeError::new_err("expected a list of texts, not one text"));
        }
        if !items.is_exact_instance_of::<PyTuple>() {
            if let Some(chunks) = arrow::import(items)? {
                return Ok(Self::Arrow(chunks));
            }
            if items.cast::<PyMapping>().is_ok() {
                let advice = "pass one of its columns, or use tok.mapper(column) in datasets.map";
                return Err(PyTypeError::new_err(format!(
                    "expected a list of texts, not a mapping; {advice}"
                )));
            }
        }
        let mut objects = Vec::new();
        for object in items.try_iter()? {
            memory::push(&mut objects, object?).or_raise()?;
            // An iterator written in C looks at no signal, and may be endless.
            interrupt::tick(1).or_raise()?;
        }
        Ok(Self::Objects(objects))
    }

    /// `place` names an item in an error.
    #[inline]
    fn read<'a>(&'a self, place: impl Fn(usize) -> String, out: &mut Vec<Text<'a>>) -> PyResult<()> {
        let fault = |at, found: &str| {
            PyTypeError::new_err(format!("{}: expected str or bytes, not {found}", place(at)))
        };
        match self {
            Self::Objects(objects) => {
                reserve(out, objects.len())?;
                for (at, object) in objects.iter().enumerate() {
                    out.push(borrow::text(object).ok_or_else(|| fault(at, &type_name(object)))?);
                }
            }
            Self::Json(texts) => reserve(out, texts.get().iter().len())
                .map(|()| out.extend(texts.get().iter().map(Text::from)))?,
            Self::Arrow(chunks) => {
                let len = chunks.iter().map(|chunk| chunk.len()).sum();
                reserve(out, len)?;
                let mut values = memory::with_capacity(len).or_raise()?;
                chunks.iter().try_for_each(|chunk| arrow::read_texts(chunk, &mut values))?;
                for (at, value) in values.into_iter().enumerate() {
                    out.push(value.ok_or_else(|| fault(at, "null"))?);
                }
            }
        }
        Ok(())
    }

    /// Each item as a list of words.
    fn into_lists(self) -> PyResult<Vec<Self>> {
        let fault = |row: usize, found: &str| {
            PyTypeError::new_err(format!("row {row}: expected a list of words, not {found}"))
        };
        let mut lists = Vec::new();
        match self {
            Self::Objects(objects) => {
                for object in objects {
                    let words = Self::hold(&object).map_err(|error| {
                        match error.is_instance_of::<PyTypeError>(object.py()) {
                            true => fault(lists.len(), &type_name(&object)),
                            false => error,
                        }
                    })?;
                    memory::restore_reserve().and_then(|()| memory::push(&mut lists, words)).or_raise()?;
                }
            }
            Self::Json(_) => return Err(fault(0, "str")),
            Self::Arrow(chunks) => {
                for chunk in chunks {
                    reserve(&mut lists, chunk.len())?;
                    memory::ensure(256 * chunk.len()).or_raise()?;
                    let rows = arrow::read_lists(&chunk);
                    for words in rows.ok_or_else(|| fault(lists.len(), &chunk.data_type().to_string()))? {
                        lists.push(Self::Arrow(vec![words.ok_or_else(|| fault(lists.len(), "null"))?]));
                    }
                }
            }
        }
        Ok(lists)
    }
}

/// The first texts of all rows, or the second ones.
struct Side<'py> {
    /// All the texts, or for each row its words.
    items: Vec<Items<'py>>,
    pre_split: bool,
}

impl<'py> Side<'py> {
    fn hold(items: Items<'py>, pre_split: bool) -> PyResult<Self> {
        Ok(Self { items: if pre_split { items.into_lists()? } else { vec![items] }, pre_split })
    }

    /// The texts, and the range of them that each row takes.
    fn read(&self, label: &str) -> PyResult<(Vec<Text<'_>>, Vec<Range<usize>>)> {
        let (mut texts, mut rows) = (Vec::new(), Vec::new());
        for (row, items) in self.items.iter().enumerate() {
            let start = texts.len();
            if self.pre_split {
                items.read(|word| format!("row {row}{label}, word {word}"), &mut texts)?;
                memory::push(&mut rows, start..texts.len()).or_raise()?;
            } else {
                items.read(|row| format!("row {row}{label}"), &mut texts)?;
                reserve(&mut rows, texts.len())?;
                rows.extend((0..texts.len()).map(|at| at..at + 1));
            }
        }
        Ok((texts, rows))
    }
}

pub(crate) struct Texts<'py>(Held<'py>);

enum Held<'py> {
    Singles(Items<'py>),
    Rows { first: Side<'py>, second: Option<Side<'py>>, unpaired: Vec<bool> },
}

impl<'py> Texts<'py> {
    /// Among `pairs`, an ellipsis marks a row with no second text.
    #[inline]
    pub fn hold(
        texts: &Bound<'py, PyAny>,
        pairs: Option<&Bound<'py, PyAny>>,
        pre_split: bool,
    ) -> PyResult<Self> {
        let first = Items::hold(texts)?;
        let mut second = pairs.map(Items::hold).transpose()?;
        if second.is_none() && !pre_split {
            return Ok(Self(Held::Singles(first)));
        }
        let mut unpaired = Vec::new();
        if let Some(Items::Objects(objects)) = &mut second {
            let py = texts.py();
            let empty =
                if pre_split { PyTuple::empty(py).into_any() } else { "".into_pyobject(py)?.into_any() };
            reserve(&mut unpaired, objects.len())?;
            for object in objects {
                unpaired.push(object.is_instance_of::<PyEllipsis>());
                if unpaired[unpaired.len() - 1] {
                    object.clone_from(&empty);
                }
            }
        }
        let second = second.map(|items| Side::hold(items, pre_split)).transpose()?;
        Ok(Self(Held::Rows { first: Side::hold(first, pre_split)?, second, unpaired }))
    }

    #[inline]
    pub fn input(&self) -> PyResult<Input<'_>> {
        self.input_from(0)
    }

    /// For single texts that are a later batch of a stream, whose errors count rows from `first_row`.
    #[inline]
    pub fn input_from(&self, first_row: usize) -> PyResult<Input<'_>> {
        let (first, second, unpaired) = match &self.0 {
            Held::Rows { first, second, unpaired } => (first, second, unpaired),
            Held::Singles(items) => {
                let mut texts = Vec::new();
                items.read(|row| format!("row {}", first_row + row), &mut texts)?;
                return Input::singles(texts).or_raise();
            }
        };
        let (texts, rows) = first.read("")?;
        let pairs = second.as_ref().map(|side| side.read(", second text")).transpose()?;
        if let Some((_, seconds)) = pairs.as_ref().filter(|(_, seconds)| seconds.len() != rows.len()) {
            let (rows, seconds) = (rows.len(), seconds.len());
            return Err(EncodeError::new_err(format!("there are {rows} texts, but {seconds} second texts")));
        }
        let mut input = Input { pre_split: first.pre_split, ..Input::default() };
        reserve(&mut input.texts, texts.len() + pairs.as_ref().map_or(0, |(texts, _)| texts.len()))?;
        reserve(&mut input.samples, rows.len())?;
        for (row, range) in rows.into_iter().enumerate() {
            let mut take = |more| {
                let start = input.texts.len();
                input.texts.extend_from_slice(more);
                start..input.texts.len()
            };
            let first = take(&texts[range]);
            let pair = pairs.as_ref().filter(|_| unpaired.get(row) != Some(&true));
            let second = pair.map(|(texts, rows)| take(&texts[rows[row].clone()]));
            input.samples.push(Sample { first, second });
        }
        Ok(input)
    }
}
