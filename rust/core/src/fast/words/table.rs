//! The pieces that have been encoded, in one table that all threads read and write without a lock.
//!
//! An entry holds a piece of up to 15 bytes with its cells. Longer keys and values spill into an arena.
//! Whole keys are always compared, and at most [`REACH`] entries, so no choice of words makes it slow.
#![allow(unsafe_code)]

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use foldhash::fast::RandomState;

use super::entry::{BEING_WRITTEN, COUNT_SHIFT, Entry, FREE, Key, short_key, unpacked};
use crate::error::Result;
use crate::runtime::pages::Pages;
use crate::runtime::simd::prefetch;

pub(super) const INLINE_BYTES: usize = 15;
pub(super) const LONGEST_KEY: usize = 128;
/// Follows the last piece of a text, so that a key or a block of the scanner can be read from anywhere in it.
pub(super) const PADDING: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
/// A key is in one of this many entries from its home on.
const REACH: usize = 8;
const ARENA_CELLS_PER_ENTRY: usize = 4;

// A short key is its text, filled up with 0xFF, which UTF-8 never has. Flags flip bits of its last byte.
const LAST_BYTE: u64 = 0xFF << 56;
const LONG: u64 = 0x01 << 56;
const ALTERNATE: u64 = 0x02 << 56;
const SPILLED: u64 = 0x04 << 56;

/// For each length, what to lay over 16 bytes of text. A long piece gets the key of an empty one.
static FILLERS: [Key; 17] = {
    let mut fillers = [[u64::MAX; 2]; 17];
    let mut len = 0;
    while len < 16 {
        let filler = u128::MAX << (8 * len);
        fillers[len] = [filler as u64, (filler >> 64) as u64];
        len += 1;
    }
    fillers
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Probe {
    key: Key,
    pub hash: usize,
}

/// What the table has for a piece.
#[derive(Clone, Copy)]
pub(super) enum Stored {
    Nothing,
    Inline([u64; 2]),
    /// Its cells in the arena, unless the long key that follows them turns out to be another.
    Spilled {
        start: u32,
        len: u32,
    },
}

pub(super) struct Table {
    /// Always a power of two of them.
    entries: Pages<Entry>,
    /// For each spilled entry, its cells and then, if it is long, its key.
    arena: Pages<AtomicU32>,
    seeds: Key,
    hasher: RandomState,
    usage: Usage,
}

/// On a cache line of its own, since every thread writes it.
#[derive(Default)]
#[repr(align(128))]
struct Usage {
    offers: AtomicUsize,
    arena: AtomicUsize,
}

impl Table {
    pub fn new(entries: usize) -> Result<Self> {
        let hasher = RandomState::default();
        let (entries, seeds) =
            (entries.next_power_of_two(), [hasher.hash_one(0), hasher.hash_one(1) & !LAST_BYTE]);
        let arena = Pages::zeroed(entries * ARENA_CELLS_PER_ENTRY)?;
        Ok(Self { entries: Pages::zeroed(entries)?, arena, seeds, hasher, usage: Usage::default() })
    }

    pub fn capacity(&self) -> usize {
        self.entries.len()
    }

    /// How many pieces it was offered, whether or not it had room.
    pub fn offers(&self) -> usize {
        self.usage.offers.load(Relaxed)
    }

    pub fn note_offers(&self, count: usize) {
        self.usage.offers.fetch_add(count, Relaxed);
    }

    pub fn is_arena_full(&self) -> bool {
        self.usage.arena.load(Relaxed) >= self.arena.len()
    }

    /// A larger table with the same pieces.
    pub fn grown(&self, entries: usize) -> Result<Self> {
        let mut table = Self { seeds: self.seeds, hasher: self.hasher.clone(), ..Self::new(entries)? };
        // The first to come to a home tend to be frequent words, so they keep it. No two of them collide.
        let mut displaced = Vec::new();
        for (at, entry) in self.entries.iter().enumerate() {
            let key = entry.key();
            if key[1] > BEING_WRITTEN {
                let (hash, cells) = (hash([key[0], key[1] | SPILLED]), entry.cells());
                if hash & (self.capacity() - 1) == at {
                    table.place(key, hash, cells)
                } else {
                    displaced.push((key, hash, cells))
                }
            }
        }
        displaced.into_iter().for_each(|(key, hash, cells)| table.place(key, hash, cells));
        // After the entries, so that it covers all that they point to.
        let used = self.usage.arena.load(Relaxed).min(self.arena.len());
        table
            .arena
            .iter_mut()
            .zip(&self.arena[..used])
            .for_each(|(new, old)| *new.get_mut() = old.load(Relaxed));
        table.usage = Usage { offers: self.offers().min(self.capacity()).into(), arena: used.into() };
        Ok(table)
    }

    /// `alternate` selects a second key space.
    #[inline(always)]
    pub fn homes(&self, alternate: bool) -> Homes<'_> {
        let seeds = [self.seeds[0], self.seeds[1] | if alternate { ALTERNATE } else { 0 }];
        let last = self.entries.len().checked_sub(1).expect("a table has entries");
        Homes { entries: &self.entries, mask: last * size_of::<Entry>(), seeds }
    }

    /// Prepares the look-up of any piece, and starts fetching its home.
    #[inline(always)]
    pub fn probe(&self, text: &[u8], piece: Range<usize>, alternate: bool) -> Probe {
        let (bytes, homes) =
            (*text[piece.start..].first_chunk().expect("the text is padded"), self.homes(alternate));
        let (mut key, _) = homes.of_short(bytes, piece.len() as u32);
        if piece.len() > INLINE_BYTES {
            let bytes = &text[piece.start..][..piece.len().min(LONGEST_KEY)];
            key = [self.hasher.hash_one(bytes), key[1] ^ LONG ^ piece.len() as u64];
        }
        let hash = hash(key);
        prefetch(homes.get(hash));
        prefetch(homes.get(hash.wrapping_add(1)));
        Probe { key, hash }
    }

    /// Also starts fetching what the entry has spilled.
    #[inline(always)]
    pub fn find(&self, probe: &Probe) -> Stored {
        let homes = self.homes(false);
        for entry in (0..REACH).map(|step| homes.get(probe.hash.wrapping_add(step))) {
            match entry.key() {
                [_, FREE] => break,
                [low, high] if low != probe.key[0] || high | SPILLED != probe.key[1] => {}
                [_, high] if high & SPILLED != 0 => return Stored::Inline(entry.cells()),
                _ => {
                    let [start, len] = entry.cells().map(|half| half as u32);
                    self.arena.get(start as usize).into_iter().for_each(|cell| prefetch(cell));
                    return Stored::Spilled { start, len };
                }
            }
        }
        Stored::Nothing
    }

    /// Appends the cells that `stored` has for the piece, or returns false.
    #[inline(always)]
    pub fn read(&self, stored: Stored, text: &[u8], piece: Range<usize>, out: &mut Vec<u32>) -> bool {
        match stored {
            Stored::Nothing => return false,
            Stored::Inline(cells) => {
                let (cells, count) = unpacked(cells);
                let end = out.len() + count;
                out.extend_from_slice(&cells);
                out.truncate(end);
            }
            Stored::Spilled { start, len } => {
                let (start, len, piece) = (start as usize, len as usize, long_key(&text[piece]));
                let record = &self.arena[start..start + len + piece.len().div_ceil(4)];
                // SAFETY: the entry's key holds the piece's length, so this is its record and no more. That was
                // written before the entry was, and never changes.
                let record: &[u32] =
                    unsafe { std::slice::from_raw_parts(record.as_ptr().cast(), record.len()) };
                if !bytemuck::cast_slice(&record[len..]).starts_with(piece) {
                    return false;
                }
                out.extend_from_slice(&record[..len]);
            }
        }
        true
    }

    /// The piece is no longer than [`LONGEST_KEY`]. It is left out if there is no room.
    #[inline]
    pub fn insert(&self, probe: &Probe, text: &[u8], piece: Range<usize>, cells: &[u32]) {
        let inline = [0, 1, 2, 3].map(|at| u64::from(*cells.get(at).unwrap_or(&0)));
        if cells.len() <= inline.len() && inline[3] >> (COUNT_SHIFT - 32) == 0 && piece.len() <= INLINE_BYTES
        {
            let count = (cells.len() as u64) << COUNT_SHIFT;
            return self.place(
                probe.key,
                probe.hash,
                [inline[0] | inline[1] << 32, inline[2] | inline[3] << 32 | count],
            );
        }
        let (words, rest) = long_key(&text[piece]).as_chunks();
        let last =
            rest.iter().enumerate().fold(0, |word, (at, &byte)| word | u32::from(byte) << (8 * at)).to_le();
        let key = words.iter().map(|&word| u32::from_ne_bytes(word)).chain([last]);
        let len = cells.len() + words.len() + usize::from(!rest.is_empty());
        let start =
            if self.is_arena_full() { self.arena.len() } else { self.usage.arena.fetch_add(len, Relaxed) };
        if let Some((for_cells, for_key)) =
            self.arena.get(start..start + len).map(|room| room.split_at(cells.len()))
        {
            for_cells.iter().zip(cells).for_each(|(slot, &cell)| slot.store(cell, Relaxed));
            for_key.iter().zip(key).for_each(|(slot, cell)| slot.store(cell, Relaxed));
            self.place(
                [probe.key[0], probe.key[1] & !SPILLED],
                probe.hash,
                [start as u64, cells.len() as u64],
            );
        }
    }

    #[inline(always)]
    fn place(&self, key: Key, hash: usize, cells: [u64; 2]) {
        let homes = self.homes(false);
        (0..REACH).any(|step| homes.get(hash.wrapping_add(step)).fill(key, cells));
    }
}

/// Where keys belong among a table's entries.
#[derive(Clone, Copy)]
pub(super) struct Homes<'a> {
    entries: &'a [Entry],
    /// The offset of the last, in bytes.
    mask: usize,
    seeds: Key,
}

impl<'a> Homes<'a> {
    /// The key and the home of the piece that `bytes` begin with. No entry has the key that a long one gets.
    #[inline(always)]
    pub fn of_short(self, bytes: [u8; 16], len: u32) -> (Key, &'a Entry) {
        let key = short_key(bytes, FILLERS[len.min(INLINE_BYTES as u32 + 1) as usize], self.seeds);
        (key, self.get(hash(key)))
    }

    #[inline(always)]
    fn get(self, hash: usize) -> &'a Entry {
        // SAFETY: the entries are a power of two, so the mask leaves the offset of one of them.
        unsafe { &*self.entries.as_ptr().byte_add(hash.wrapping_mul(size_of::<Entry>()) & self.mask) }
    }
}

/// What the arena must hold of a piece.
#[inline(always)]
fn long_key(piece: &[u8]) -> &[u8] {
    if piece.len() > INLINE_BYTES { piece } else { &[] }
}

#[inline(always)]
fn hash(key: Key) -> usize {
    let product = u128::from(key[0]) * u128::from(key[1]);
    // The shift cancels that in `Homes::get`.
    (product as u64 ^ (product >> 64) as u64) as usize / size_of::<Entry>()
}
