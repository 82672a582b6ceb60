//! Ids to strings. Reading ints and making strings needs the interpreter, and the work between them does not.

use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use tokenmill_core::Detokenizer;

use crate::ids::Reader;
use crate::objects;
use crate::run::{detached, threads_or_default};

/// Each thread's share of what is read at a time: little enough to stay in the CPU's cache.
const ROUND_IDS: usize = 1 << 17;
/// What an empty row costs, counted in ids.
const ROW_OVERHEAD: usize = 8;

pub(crate) fn one<'py>(
    detokenizer: &Detokenizer,
    ids: &Bound<'py, PyAny>,
    skip_special: bool,
    skip_ignored: bool,
) -> PyResult<Bound<'py, PyString>> {
    let (py, mut reader, mut bytes) = (ids.py(), Reader::default(), Vec::new());
    reader.skips_ignored = skip_ignored;
    let ids = reader.read(ids, None)?;
    objects::string(py, &detached(py, ids.len(), || detokenizer.decode(ids, skip_special, &mut bytes))?)
}

pub(crate) fn many<'py>(
    detokenizer: &Detokenizer,
    rows: &Bound<'py, PyAny>,
    skip_special: bool,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyList>> {
    let (py, mut rows) = (rows.py(), rows.try_iter()?);
    let (texts, mut reader, mut ends) = (PyList::empty(py), Reader::default(), Vec::new());
    let (mut allowed, mut is_last) = (None, false);
    while !is_last {
        is_last = true;
        for row in &mut rows {
            reader.append(&row?, Some(texts.len() + ends.len()))?;
            ends.push(reader.ids.len());
            let shares = (reader.ids.len() + ends.len() * ROW_OVERHEAD) / ROUND_IDS;
            if shares > 0 && allowed.is_none() {
                allowed = Some(threads_or_default(py, threads)?.min(16));
            }
            if allowed.is_some_and(|threads| shares >= threads) {
                is_last = false;
                break;
            }
        }
        let (ids, threads) = (&reader.ids, allowed.unwrap_or(1));
        for run in detached(py, ids.len(), || detokenizer.decode_rows(ids, &ends, skip_special, threads))? {
            run.iter().try_for_each(|text| texts.append(objects::string(py, text)?))?;
        }
        reader.ids.clear();
        ends.clear();
        py.check_signals()?;
    }
    Ok(texts)
}
