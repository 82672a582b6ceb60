//! Lets Python's signal handlers run during a long call, and ends the call if one raises.

use std::cell::Cell;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// Winning the GIL back can take milliseconds.
const INTERVAL: Duration = Duration::from_millis(100);

thread_local! {
    static LAST_CHECK: Cell<Option<Instant>> = const { Cell::new(None) };
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

pub(crate) fn wants_stop() -> bool {
    if LAST_CHECK.get().is_some_and(|last| last.elapsed() < INTERVAL) {
        return false;
    }
    let raised = Python::try_attach(|py| py.check_signals().err()).flatten();
    LAST_CHECK.set(Some(Instant::now()));
    raised.map(|error| RAISED.set(Some(error))).is_some()
}

/// What the handler raised that stopped this thread's call.
pub(crate) fn raised() -> Option<PyErr> {
    RAISED.take()
}
