//! Zeroed memory for large tables that are read at random.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Zeroable;
use memmap2::MmapMut;

use crate::error::{Error, Result};

const HUGE_PAGE: usize = 2 << 20;

/// A slice on pages of its own: huge ones where the system has them, which fill faster and spare the TLB.
pub struct Pages<T> {
    map: MmapMut,
    len: usize,
    item: PhantomData<T>,
}

impl<T: Zeroable> Pages<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        Self::map(len).ok_or(Error::OutOfMemory)
    }

    /// Gives the memory from about this item on back to the system, where it can. Those items may become zeros.
    pub fn release_from(&mut self, item: usize) {
        let start = (item * size_of::<T>()).next_multiple_of(HUGE_PAGE);
        #[cfg(target_os = "linux")]
        if start < self.map.len() && HUGE_PAGE.is_multiple_of(size_of::<T>()) {
            let advice = memmap2::UncheckedAdvice::DontNeed;
            // SAFETY: nothing borrows the mapping, and whole items become zeros, which are valid.
            let _ = unsafe { self.map.unchecked_advise_range(advice, start, self.map.len() - start) };
        }
        let _ = start;
    }

    fn map(len: usize) -> Option<Self> {
        const { assert!(align_of::<T>() <= 4096) };
        let bytes = len.checked_mul(size_of::<T>())?.max(1);
        // Linux aligns a mapping to huge pages only if its length is a multiple of them.
        let bytes = if bytes > HUGE_PAGE / 2 { bytes.checked_next_multiple_of(HUGE_PAGE)? } else { bytes };
        let map = MmapMut::map_anon(bytes).ok()?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Some(Self { map, len, item: PhantomData })
    }
}

impl<T: Zeroable> Deref for Pages<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the mapping is page-aligned, holds `len` items, which were zeros or were written as `T`.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr().cast(), self.len) }
    }
}

impl<T: Zeroable> DerefMut for Pages<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and `&mut self` makes the access exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.map.as_mut_ptr().cast(), self.len) }
    }
}
