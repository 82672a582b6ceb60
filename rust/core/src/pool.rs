//! Things that are costly to make, kept for the next call.

use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

/// A shelf of reusable values. Nobody ever waits for it: a slot that is busy, or that a fork
/// inherited locked, is passed over.
pub(crate) struct Pool<T>(Box<[Mutex<Option<T>>]>);

impl<T> Pool<T> {
    /// Enough for one value for each thread of a large machine.
    pub fn per_thread() -> Self {
        Self::new(crate::workers::MAX_THREADS)
    }

    pub fn new(slots: usize) -> Self {
        Self((0..slots).map(|_| Mutex::new(None)).collect())
    }

    pub fn take_if(&self, suits: impl Fn(&T) -> bool) -> Option<T> {
        self.0.iter().find_map(|slot| slot.try_lock().ok()?.take_if(|value| suits(value)))
    }

    /// Hands the value back if the shelf is full.
    pub fn give(&self, value: T) -> Option<T> {
        let free = self.0.iter().find_map(|slot| slot.try_lock().ok().filter(|slot| slot.is_none()));
        match free {
            Some(mut slot) => slot.replace(value),
            None => Some(value),
        }
    }

    /// A value that returns to the shelf when it is dropped.
    pub fn lease(&self, make: impl FnOnce() -> T) -> Lease<'_, T> {
        Lease { pool: self, value: Some(self.take_if(|_| true).unwrap_or_else(make)) }
    }
}

pub(crate) struct Lease<'a, T> {
    pool: &'a Pool<T>,
    value: Option<T>,
}

impl<T> Deref for Lease<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("a lease holds its value until it ends")
    }
}

impl<T> DerefMut for Lease<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("a lease holds its value until it ends")
    }
}

impl<T> Drop for Lease<'_, T> {
    fn drop(&mut self) {
        if let Some(value) = self.value.take() {
            self.pool.give(value);
        }
    }
}

/// One thread's stack of scratch values, for code that calls itself.
#[derive(Default)]
pub(crate) struct Spare<T>(Vec<T>);

impl<T: Default> Spare<T> {
    pub fn take(&mut self) -> T {
        self.0.pop().unwrap_or_default()
    }

    pub fn give(&mut self, value: T) {
        self.0.push(value);
    }
}
