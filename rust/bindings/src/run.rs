//! Runs work on text: without the GIL if it is long enough to matter, and open to Ctrl-C.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use pyo3::intern;
use pyo3::prelude::*;
use tokenmill_core::{Engine, Interrupt, Result, Run};

use crate::errors::OrRaise;

/// Less text than this is done in microseconds, while winning the GIL back can take milliseconds.
const DETACH_UNITS: usize = 1 << 13;
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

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
    work: impl FnOnce(&Run) -> Result<T> + Send,
) -> PyResult<T> {
    let runtime = || py.import(intern!(py, "tokenmill._runtime"));
    let threads = match settings.threads {
        _ if !engine.encoder.is_worth_threads(units) => 1,
        Some(threads) => threads,
        None => runtime()?.call_method0(intern!(py, "default_threads"))?.extract()?,
    };
    let seed = match settings.seed {
        None if engine.is_random() => runtime()?.call_method0(intern!(py, "fresh_seed"))?.extract()?,
        seed => seed.unwrap_or(0),
    };
    if units < DETACH_UNITS {
        return work(&Run { threads, seed, interrupt: &Interrupt::never() }).or_raise();
    }
    let (raised, last_check) = (OnceLock::new(), Mutex::new(Instant::now()));
    let signalled = || {
        let Some(mut last) = last_check.try_lock().ok().filter(|last| last.elapsed() > SIGNAL_INTERVAL)
        else {
            return false;
        };
        let error = Python::try_attach(|py| py.check_signals().err()).flatten();
        *last = Instant::now();
        error.is_some_and(|error| raised.set(error).is_ok())
    };
    let result = py.detach(|| work(&Run { threads, seed, interrupt: &Interrupt::new(&signalled) }));
    raised.into_inner().map_or_else(|| result.or_raise(), Err)
}
