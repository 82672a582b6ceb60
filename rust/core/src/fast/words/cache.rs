//! Which [`Table`] is in use, and when it gives way to a larger or an empty one.

use std::sync::{Arc, Mutex};

use super::table::Table;
use crate::error::Result;
use crate::runtime::workers::lock;

/// So that a tokenizer that is hardly used takes little memory.
const SIZES: [usize; 3] = [1 << 12, 1 << 17, 1 << 18];

/// Nobody waits for the lock. A thread that finds it taken goes on with the table that it has.
#[derive(Default)]
pub(crate) struct Cache(Mutex<Option<Arc<Table>>>);

impl Cache {
    /// Makes `own` the table that a thread should use, of at most `most` entries. It `stays` while gaps hold its keys.
    #[inline]
    pub(super) fn refresh<'a>(
        &self,
        own: &'a mut Option<Arc<Table>>,
        most: usize,
        stays: bool,
    ) -> Result<&'a Table> {
        if own.as_ref().is_none_or(|table| !stays && is_outgrown(table, most)) {
            self.replace(own, most)?;
        }
        Ok(own.as_ref().expect("it was just set"))
    }

    /// Skips the smallest size. No other thread has the cache yet.
    pub(super) fn start_large(&self, most: usize) -> Result<()> {
        *lock(&self.0) = Some(Arc::new(Table::new(SIZES[1].min(most))?));
        Ok(())
    }

    #[cold]
    fn replace(&self, own: &mut Option<Arc<Table>>, most: usize) -> Result<()> {
        let next_size = |size: usize| SIZES.into_iter().find(|&next| next > size).unwrap_or(most).min(most);
        let Ok(mut current) = self.0.try_lock() else {
            if own.as_ref().is_none_or(|table| table.offers() > 8 * table.capacity()) {
                // The lock may have come through a fork, and then it is never released.
                *own =
                    Some(Arc::new(Table::new(next_size(own.as_ref().map_or(0, |table| table.capacity())))?));
            }
            return Ok(());
        };
        *own = None;
        let table = match current.take() {
            Some(table) if !is_outgrown(&table, most) => table,
            Some(table) if table.capacity() < most => Arc::new(table.grown(next_size(table.capacity()))?),
            stale => {
                let size = stale.map_or(next_size(0), |table| table.capacity());
                Arc::new(Table::new(size)?)
            }
        };
        *own = Some(current.insert(table).clone());
        Ok(())
    }
}

/// A full table goes on serving its words, until it has turned down so many that the text must have changed.
#[inline]
fn is_outgrown(table: &Table, most: usize) -> bool {
    match table.capacity() {
        size if size < most => table.offers() >= size / 2 || table.is_arena_full(),
        size => table.offers() >= size * 3 / 2,
    }
}

#[inline]
pub(super) fn has_room(table: &Table) -> bool {
    table.offers() < table.capacity() * 3 / 4
}
