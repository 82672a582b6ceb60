//! Threads that live for one call.
//!
//! A standing pool would start faster, but a forked child would inherit it dead, and Python warns
//! about forking a process that has threads.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Scope};
use std::time::Duration;

pub const MAX_THREADS: usize = 256;
const STACK_BYTES: usize = 2 << 20;

/// Runs `work` on the calling thread and on `threads - 1` others. Its argument is true on the calling thread.
pub(crate) fn run(threads: usize, interrupt: &Interrupt, work: &(dyn Fn(bool) + Sync)) {
    let (caller, busy) = (thread::current(), AtomicUsize::new(0));
    let help = || {
        busy.fetch_add(1, Relaxed);
        let outcome = catch_unwind(AssertUnwindSafe(|| work(false)));
        if busy.fetch_sub(1, Relaxed) == 1 {
            caller.unpark();
        }
        outcome.unwrap_or_else(|panic| resume_unwind(panic));
    };
    thread::scope(|scope| {
        spawn_tree(scope, threads.clamp(1, MAX_THREADS) - 1, &help);
        work(true);
        // Only this thread can see an interrupt, so it must keep looking while the others finish.
        while busy.load(Relaxed) > 0 {
            thread::park_timeout(Duration::from_millis(50));
            interrupt.poll(true);
        }
    });
}

/// New threads start the rest, so the last of n is running after log n starts and not n.
fn spawn_tree<'scope>(scope: &'scope Scope<'scope, '_>, mut count: usize, work: &'scope (dyn Fn() + Sync)) {
    while count > 0 {
        let share = count.div_ceil(2);
        count -= share;
        // If a thread is not started, those that are running take its tasks.
        crate::runtime::fork::unless_forking(|| {
            let _ = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                spawn_tree(scope, share - 1, work);
                work();
            });
        });
    }
}

/// Hands each of `tasks` to whichever thread is free.
pub(crate) fn for_each<T>(threads: usize, tasks: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
    if threads <= 1 {
        return tasks.for_each(work);
    }
    let tasks = Mutex::new(tasks);
    let next = || tasks.lock().ok()?.next();
    run(threads, &Interrupt::never(), &|_| std::iter::from_fn(next).for_each(&work));
}

/// Lets the caller stop a long call. Only the calling thread asks; the others see its answer.
pub struct Interrupt<'a> {
    requested: &'a (dyn Fn() -> bool + Sync),
    stopped: AtomicBool,
}

impl<'a> Interrupt<'a> {
    pub fn new(requested: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { requested, stopped: AtomicBool::new(false) }
    }

    pub fn never() -> Self {
        Self::new(&|| false)
    }

    pub(crate) fn poll(&self, on_calling_thread: bool) -> bool {
        if on_calling_thread && !self.stopped.load(Relaxed) && (self.requested)() {
            self.stopped.store(true, Relaxed);
        }
        self.stopped.load(Relaxed)
    }
}
