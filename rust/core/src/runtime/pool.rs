//! Things that are costly to make, kept for the next call.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard};

/// A shelf of reusable values. Nobody ever waits for it: a slot that is busy, or that a fork
/// inherited locked, is passed over.
pub(crate) struct Pool<T>(Box<[Mutex<Option<T>>]>);

impl<T> Pool<T> {
    /// Enough for one value for each thread of a large machine.
    pub fn per_thread() -> Self {
        Self::new(crate::runtime::workers::MAX_THREADS)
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

    /// A value that stays in its slot, which is busy until the lease is dropped.
    #[inline]
    pub fn lease(&self, make: impl FnOnce() -> T) -> Lease<'_, T> {
        let Some(mut slot) = self.0.iter().find_map(|slot| slot.try_lock().ok()) else {
            return Lease::Own(out_of_line(make));
        };
        slot.get_or_insert_with(|| out_of_line(make));
        Lease::Shelved(slot)
    }
}

/// A boxed value is built on the stack first. Inlined, it would make every call probe that much stack.
#[cold]
#[inline(never)]
fn out_of_line<T>(make: impl FnOnce() -> T) -> T {
    make()
}

pub(crate) enum Lease<'a, T> {
    Shelved(MutexGuard<'a, Option<T>>),
    Own(T),
}

impl<T> Deref for Lease<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        match self {
            Self::Shelved(slot) => slot.as_ref().expect("a leased slot is filled"),
            Self::Own(value) => value,
        }
    }
}

impl<T> DerefMut for Lease<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        match self {
            Self::Shelved(slot) => slot.as_mut().expect("a leased slot is filled"),
            Self::Own(value) => value,
        }
    }
}

/// One thread's stack of scratch values, for code that calls itself.
#[derive(Default)]
pub(crate) struct Spare<T>(Vec<T>);

impl<T: Default> Spare<T> {
    pub fn take(&mut self) -> T {
        self.0.pop().unwrap_or_else(|| out_of_line(T::default))
    }

    pub fn give(&mut self, value: T) {
        self.0.push(value);
    }
}
