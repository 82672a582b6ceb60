//! Threads that live for one call.
//!
//! A standing pool would start faster, but a forked child would inherit it dead, and Python warns
//! about forking a process that has threads.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Scope};
use std::time::Duration;

use super::fork;
use super::interrupt::{self, Member};
use crate::error::{Error, Result};

pub const MAX_THREADS: usize = 256;
const STACK_BYTES: usize = 2 << 20;

/// Runs `work` on the calling thread and on `threads - 1` others. Fails if the call was interrupted.
pub fn run(threads: usize, work: &(dyn Fn() + Sync)) -> Result<()> {
    let (caller, busy) = (thread::current(), AtomicUsize::new(0));
    let stopped = Arc::new(AtomicBool::new(false));
    let member = |leads| Some(Member { stopped: stopped.clone(), leads });
    let help = || {
        busy.fetch_add(1, Relaxed);
        interrupt::enlist(member(false));
        let outcome = catch_unwind(AssertUnwindSafe(work));
        if busy.fetch_sub(1, Relaxed) == 1 {
            caller.unpark();
        }
        outcome.unwrap_or_else(|panic| resume_unwind(panic));
    };
    let outer = interrupt::enlist(member(true));
    thread::scope(|scope| {
        spawn_tree(scope, threads.clamp(1, MAX_THREADS) - 1, &help);
        work();
        // Only this thread can see an interrupt, so it must keep looking while the others finish.
        while busy.load(Relaxed) > 0 {
            thread::park_timeout(Duration::from_millis(50));
            let _ = interrupt::check();
        }
    });
    interrupt::enlist(outer);
    if stopped.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
}

/// New threads start the rest, so the last of n is running after log n starts and not n.
fn spawn_tree<'scope>(scope: &'scope Scope<'scope, '_>, mut count: usize, work: &'scope (dyn Fn() + Sync)) {
    while count > 0 {
        let share = count.div_ceil(2);
        count -= share;
        // If a thread is not started, those that are running take its tasks.
        fork::unless_forking(|| {
            let _ = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                spawn_tree(scope, share - 1, work);
                work();
            });
        });
    }
}

/// Hands each of `tasks` to whichever thread is free. Of several that fail, the first gives the error.
pub fn for_each<T>(
    threads: usize,
    mut tasks: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    if threads <= 1 {
        return tasks.try_for_each(work);
    }
    let (tasks, failure) = (Mutex::new(tasks.enumerate()), Mutex::new(None::<(usize, Error)>));
    let next = || lock(&failure).is_none().then(|| lock(&tasks).next())?;
    run(threads, &|| {
        while let Some((index, task)) = next() {
            if let Err(error) = work(task) {
                let mut failure = lock(&failure);
                if failure.as_ref().is_none_or(|(other, _)| index < *other) {
                    *failure = Some((index, error));
                }
            }
        }
    })?;
    lock(&failure).take().map_or(Ok(()), |(_, error)| Err(error))
}

/// For locks that live for one call. A panic under one ends that call anyway.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
