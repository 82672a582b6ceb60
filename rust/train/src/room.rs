//! Refuses a job that the machine cannot hold. Linux would grant the memory, and kill the process when it is used.

use tokenmill_core::{Error, Result};

/// Less than this is not worth asking about.
const SMALL: usize = 1 << 27;

/// Fails unless `bytes` more are to be had.
pub(crate) fn require(bytes: usize) -> Result<()> {
    match (bytes > SMALL).then(available).flatten() {
        Some(available) if available < bytes as u64 => Err(Error::NoRoom(format!(
            "training on these words needs {} MB more, but {} MB of memory are available; train on a sample",
            bytes / 1_000_000,
            available / 1_000_000
        ))),
        _ => Ok(()),
    }
}

#[cfg(target_os = "linux")]
fn available() -> Option<u64> {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    (system.total_memory() > 0).then_some(())?;
    // A container's free memory leaves out the files that it has cached, which can go.
    let allowed = system.cgroup_limits().map_or(u64::MAX, |it| it.total_memory.saturating_sub(it.rss));
    Some(system.available_memory().min(allowed).saturating_add(system.free_swap()))
}

#[cfg(not(target_os = "linux"))]
fn available() -> Option<u64> {
    None
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn refuses_only_what_cannot_fit() {
        assert_eq!(require(SMALL + 1), Ok(()));
        assert!(
            matches!(require(1 << 60), Err(Error::NoRoom(cause)) if cause.ends_with("train on a sample"))
        );
    }
}
