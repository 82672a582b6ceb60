//! Keeps the start of a thread and a fork apart.
//!
//! When glibc reuses a thread's stack, it frees the old thread-local blocks and only then forgets them.
//! A child that is forked in between frees them again as soon as it starts a thread of its own.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

static STARTS: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// Runs `start`, unless a fork is under way.
pub(crate) fn unless_forking(start: impl FnOnce()) {
    STARTS.fetch_add(1, SeqCst);
    if FORKS.load(SeqCst) == 0 {
        start();
    }
    STARTS.fetch_sub(1, SeqCst);
}

pub fn before() {
    FORKS.fetch_add(1, SeqCst);
    while STARTS.load(SeqCst) > 0 {
        std::thread::yield_now();
    }
}

pub fn after_in_parent() {
    // The hooks may have been registered in the middle of this fork.
    let _ = FORKS.fetch_update(SeqCst, SeqCst, |forks| forks.checked_sub(1));
}

pub fn after_in_child() {
    STARTS.store(0, SeqCst);
    FORKS.store(0, SeqCst);
}
