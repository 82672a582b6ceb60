//! Lets the host stop a long call, from wherever in the engine the time goes.
//!
//! Only the thread that made a call asks the host. The threads that help it see its answer.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::memory;
use crate::error::{Error, Result};

/// How much work, in bytes of text or in tokens, may pass between two checks.
const WORK_BETWEEN_CHECKS: usize = 1 << 17;

static HOST: OnceLock<fn() -> bool> = OnceLock::new();

/// A thread's share in a call that has several.
#[derive(Clone)]
pub(super) struct Member {
    pub stopped: Arc<AtomicBool>,
    pub leads: bool,
}

thread_local! {
    static MEMBER: RefCell<Option<Member>> = const { RefCell::new(None) };
    static WORK: Cell<usize> = const { Cell::new(0) };
}

/// `wants_stop` is called often, so it must be cheap.
pub fn watch(wants_stop: fn() -> bool) {
    HOST.get_or_init(|| wants_stop);
}

/// Makes this thread a member of a call, or of none. Returns what it was before.
pub(super) fn enlist(member: Option<Member>) -> Option<Member> {
    MEMBER.replace(member)
}

/// Counts work that was done, and checks once there has been enough.
#[inline(always)]
pub fn tick(work: usize) -> Result<()> {
    let is_due = WORK.with(|done| {
        done.set(done.get() + work);
        done.get() >= WORK_BETWEEN_CHECKS
    });
    if is_due { check() } else { Ok(()) }
}

/// Fails if the host wants a stop, or if memory has run out.
#[cold]
pub fn check() -> Result<()> {
    WORK.set(0);
    let ask = || HOST.get().is_some_and(|wants_stop| wants_stop());
    // A copy, since the host may run a signal handler that makes a call of its own.
    let is_stopped = match MEMBER.with_borrow(Clone::clone) {
        None => ask(),
        Some(Member { stopped, leads }) => {
            if leads && !stopped.load(Relaxed) && ask() {
                stopped.store(true, Relaxed);
            }
            stopped.load(Relaxed)
        }
    };
    if is_stopped { Err(Error::Interrupted) } else { memory::restore_reserve() }
}
