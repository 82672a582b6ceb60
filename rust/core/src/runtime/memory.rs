//! Makes a lack of memory an error, where Rust would abort.
//!
//! A large allocation is asked for in a way that can fail. The many small ones are not, so a reserve is
//! set aside for them. When one fails, the reserve is freed, and the call ends at its next check.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use crate::error::{Error, Result};

/// Never touched, so it takes only address space.
const RESERVE: Layout = Layout::new::<[u8; 24 << 20]>();
/// The reserve covers an allocation up to this size.
const SMALL: usize = 1 << 20;

static RESERVED: AtomicPtr<u8> = AtomicPtr::new(null_mut());

/// The system's allocator, with the reserve behind it. The host installs it.
pub struct Allocator;

// SAFETY: every method passes its own contract on to `System`, and a failed attempt changes nothing.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        with_reserve(layout.size(), || unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        with_reserve(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        with_reserve(size, || unsafe { System.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline(always)]
fn with_reserve(size: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let block = allocate();
    if !block.is_null() || size > 8 * SMALL {
        return block;
    }
    replace_reserve(null_mut());
    allocate()
}

#[cold]
fn replace_reserve(new: *mut u8) {
    let old = RESERVED.swap(new, SeqCst);
    if !old.is_null() {
        // SAFETY: it came from `restore_reserve`, and the swap made this thread its only owner.
        unsafe { System.dealloc(old, RESERVE) }
    }
}

/// Fails if the reserve was used, and there is still no room for another.
#[inline]
pub fn restore_reserve() -> Result<()> {
    if RESERVED.load(SeqCst).is_null() {
        // SAFETY: the layout is not empty.
        let reserve = std::hint::black_box(unsafe { System.alloc(RESERVE) });
        if reserve.is_null() {
            return Err(Error::OutOfMemory);
        }
        replace_reserve(reserve);
    }
    Ok(())
}

/// Fails unless there is room for `bytes`. For work that allocates inside other libraries.
#[inline]
pub fn ensure(bytes: usize) -> Result<()> {
    if bytes > SMALL {
        std::hint::black_box(with_capacity::<u8>(bytes)?);
    }
    Ok(())
}

#[inline]
pub fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut list = Vec::new();
    list.try_reserve_exact(len)?;
    Ok(list)
}

#[inline]
pub fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory)
}

#[inline]
pub fn push<T>(list: &mut Vec<T>, item: T) -> Result<()> {
    list.try_reserve(1)?;
    list.push(item);
    Ok(())
}

#[inline]
pub fn collect<T>(mut items: impl Iterator<Item = T>) -> Result<Vec<T>> {
    let (least, most) = items.size_hint();
    let mut list = with_capacity(least)?;
    if most == Some(least) {
        list.extend(items);
    } else {
        items.try_for_each(|item| push(&mut list, item))?;
    }
    Ok(list)
}

/// Many of these could use up the reserve between two checks, so each can fail.
#[inline]
pub fn string(text: &str) -> Result<String> {
    restore_reserve()?;
    let mut copy = String::new();
    copy.try_reserve_exact(text.len())?;
    copy.push_str(text);
    Ok(copy)
}
