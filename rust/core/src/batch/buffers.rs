//! Output memory that comes back when the caller drops a result.
//!
//! The first touch of a page costs more than encoding the tokens that fill it, so a loop over
//! batches runs much faster in the memory of the batch before.

use bytemuck::Pod;

use super::tokens::Tokens;
use crate::error::Result;
use crate::runtime::memory;
use crate::runtime::pool::Pool;
use crate::stages::sink::Place;

/// Smaller buffers are cheap to allocate, and larger ones too much to keep.
const KEPT_BYTES: std::ops::RangeInclusive<usize> = 1 << 15..=1 << 26;
const KEPT_WORKER_BYTES: usize = 1 << 24;
const SHELF_SLOTS: usize = 6;

pub struct Buffers {
    pub(crate) narrow: Shelf<u32>,
    pub(crate) wide: Shelf<i64>,
    pub(crate) places: Shelf<Place>,
    workers: Pool<Box<Tokens>>,
}

/// One array of a result.
pub enum Cells {
    Narrow(Vec<u32>),
    Wide(Vec<i64>),
}

impl Buffers {
    pub(crate) fn new() -> Self {
        Self { narrow: Shelf::new(), wide: Shelf::new(), places: Shelf::new(), workers: Pool::per_thread() }
    }

    pub fn recycle(&self, cells: Cells) {
        match cells {
            Cells::Narrow(cells) => self.narrow.give(cells),
            Cells::Wide(cells) => self.wide.give(cells),
        }
    }

    /// Empty lists, probably with room for `expected` tokens.
    pub(crate) fn tokens(&self, expected: usize, places: bool) -> Tokens {
        Tokens {
            ids: self.narrow.empty(expected),
            places: if places { self.places.empty(expected) } else { Vec::new() },
            ..Tokens::default()
        }
    }

    pub(crate) fn recycle_tokens(&self, tokens: Tokens) {
        self.narrow.give(tokens.ids);
        self.places.give(tokens.places);
    }

    pub(crate) fn worker_tokens(&self) -> Tokens {
        self.workers.take_if(|_| true).map_or_else(Tokens::default, |tokens| *tokens)
    }

    pub(crate) fn recycle_worker_tokens(&self, tokens: Tokens) {
        let Tokens { mut ids, mut places, .. } = tokens;
        if ids.capacity() * size_of::<u32>() + places.capacity() * size_of::<Place>() <= KEPT_WORKER_BYTES {
            ids.clear();
            places.clear();
            self.workers.give(Box::new(Tokens { ids, places, ..Tokens::default() }));
        }
    }
}

pub(crate) struct Shelf<T>(Pool<Vec<T>>);

impl<T: Pod> Shelf<T> {
    fn new() -> Self {
        Self(Pool::new(SHELF_SLOTS))
    }

    /// `len` cells of any value.
    pub fn take(&self, len: usize) -> Result<Vec<T>> {
        if let Some(mut cells) = self.kept(len, len.saturating_mul(3)) {
            cells.resize(len, T::zeroed());
            return Ok(cells);
        }
        // The spare room lets the buffer serve a slightly larger batch, and costs nothing until it is touched.
        let spare = if KEPT_BYTES.contains(&len.saturating_mul(size_of::<T>())) { len / 4 } else { 0 };
        let mut cells = memory::zeroed(len + spare)?;
        cells.truncate(len);
        Ok(cells)
    }

    fn empty(&self, expected: usize) -> Vec<T> {
        let mut cells = self.kept(expected, expected.saturating_mul(12)).unwrap_or_default();
        cells.clear();
        // Growing later reports a lack of memory.
        let _ = cells.try_reserve(expected * 3 / 2 + 128);
        cells
    }

    fn kept(&self, least: usize, most: usize) -> Option<Vec<T>> {
        let worth_a_look = most.saturating_mul(size_of::<T>()) >= *KEPT_BYTES.start();
        worth_a_look.then(|| self.0.take_if(|cells| (least..=most).contains(&cells.capacity())))?
    }

    pub fn give(&self, cells: Vec<T>) {
        // A full shelf is emptied, or sizes that are no longer asked for would block it for good.
        if KEPT_BYTES.contains(&(cells.capacity() * size_of::<T>()))
            && let Some(cells) = self.0.give(cells)
        {
            (0..SHELF_SLOTS).for_each(|_| drop(self.0.take_if(|_| true)));
            self.0.give(cells);
        }
    }
}
