//! Runs work on text, without the GIL if it is long enough to matter.

use pyo3::intern;
use pyo3::prelude::*;
use tokenmill_core::runtime::memory;
use tokenmill_core::{Engine, Result, Run};

use crate::errors::OrRaise;

/// Less text than this is done in microseconds, while winning the GIL back can take milliseconds.
const DETACH_UNITS: usize = 1 << 13;

/// The caller's settings. Finding a default can take a system call, so it waits until one is needed.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub threads: Option<usize>,
    pub seed: Option<u64>,
}

#[inline]
pub(crate) fn run<T: Send>(
    py: Python,
    engine: &Engine,
    units: usize,
    settings: Settings,
    work: impl FnOnce(Run) -> Result<T> + Send,
) -> PyResult<T> {
    let threads =
        if engine.encoder.is_worth_threads(units) { threads_or_default(py, settings.threads)? } else { 1 };
    let seed = match settings.seed {
        None if engine.model().is_random() => {
            runtime(py)?.call_method0(intern!(py, "fresh_seed"))?.extract()?
        }
        seed => seed.unwrap_or(0),
    };
    detached(py, units, || work(Run { threads, seed }))
}

#[inline]
pub(crate) fn detached<T: Send>(
    py: Python,
    units: usize,
    work: impl FnOnce() -> Result<T> + Send,
) -> PyResult<T> {
    memory::restore_reserve().or_raise()?;
    if units < DETACH_UNITS { work() } else { py.detach(work) }.or_raise()
}

pub(crate) fn threads_or_default(py: Python, threads: Option<usize>) -> PyResult<usize> {
    threads.map_or_else(|| runtime(py)?.call_method0(intern!(py, "default_threads"))?.extract(), Ok)
}

fn runtime(py: Python) -> PyResult<Bound<PyModule>> {
    py.import(intern!(py, "tokenmill._runtime"))
}
