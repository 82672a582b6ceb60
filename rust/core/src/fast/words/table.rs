//! The pieces that have been encoded, in one table that all threads read and write without a lock.
//!
//! An entry is written once and never changed, so a reader that sees its key also sees its cells. It takes
//! half a cache line: a key of up to 15 bytes and up to four cells. Longer keys and values spill into an
//! arena. Whole keys are always compared, and at most [`REACH`] entries, so no choice of words makes it slow.
#![allow(unsafe_code)]

use std::hash::BuildHasher;
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use arrayvec::ArrayVec;
use bytemuck::Zeroable;
use foldhash::fast::RandomState;

use crate::error::Result;
use crate::runtime::pages::Pages;
use crate::runtime::simd::{Simd, bits, low_bits, prefetch};
use crate::text::span::Bounds;

pub(super) const INLINE_BYTES: usize = 15;
pub(super) const LONGEST_KEY: usize = 128;
/// Follows the last piece of a text, so that 16 bytes can be read from the start of any.
pub(super) const PADDING: &str = "0123456789abcdef";
/// The most pieces that are looked up together.
pub(super) const BLOCK: usize = 4096;
/// Pieces whose entries are fetched together, so that the waits for memory overlap.
const ROUND: usize = 128;
/// A key is in one of this many entries from its home on.
const REACH: usize = 8;
const ARENA_CELLS_PER_ENTRY: usize = 4;

// A short key is its text, filled up with 0xFF, which UTF-8 never has. Flags flip bits of its last byte.
const LAST_BYTE: u64 = 0xFF << 56;
const LONG: u64 = 0x01 << 56;
const ALTERNATE: u64 = 0x02 << 56;
const SPILLED: u64 = 0x04 << 56;
/// In place of the second half of a key.
const FREE: u64 = 0;
const BEING_WRITTEN: u64 = 1;
/// The top byte of the last inline cell holds their count.
const COUNT_SHIFT: u32 = 56;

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

/// Mixed with the table's seeds, which leave the last byte alone.
type Key = [u64; 2];

#[derive(Zeroable)]
#[repr(C, align(32))]
struct Entry {
    key: [AtomicU64; 2],
    /// Two cells in each. If spilled: where they are in the arena, and how many.
    cells: [AtomicU64; 2],
}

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

/// What the quick look-up of one block found.
pub(super) struct Hits {
    /// The cells of the pieces that it found, with room to read and write past them.
    cells: [u32; 4 * BLOCK + 16],
    /// For each piece, where its cells start, and then where the last ends.
    starts: [u16; BLOCK + 1],
    missed: ArrayVec<u16, BLOCK>,
    pieces: usize,
    fillers: [u32; ROUND],
}

impl Default for Hits {
    fn default() -> Self {
        Self { cells: [0; _], starts: [0; _], missed: ArrayVec::new(), pieces: 0, fillers: [0; _] }
    }
}

impl Hits {
    pub fn starts(&self) -> &[u16] {
        &self.starts[..=self.pieces]
    }

    /// Goes on past the last of [`Self::starts`].
    pub fn cells(&self) -> &[u32] {
        &self.cells
    }

    /// The pieces that it did not find.
    pub fn missed(&self) -> &[u16] {
        &self.missed
    }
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

    /// Finds those of up to [`BLOCK`] non-empty pieces that are inline in their home, without a branch.
    /// `alternate` selects a second key space.
    #[inline(always)]
    pub fn find_at_home(
        &self,
        simd: impl Simd,
        text: &[u8],
        pieces: Bounds,
        alternate: bool,
        hits: &mut Hits,
    ) {
        let (count, seeds, homes) = (pieces.len(), self.seeds(alternate), Homes::of(&self.entries));
        let last_start = text.len().checked_sub(PADDING.len()).expect("the text is padded");
        assert!(
            count <= BLOCK
                && pieces.starts.iter().fold(0, |most, &start| start.max(most)) as usize <= last_start
        );
        let (mut done, mut len) = (0, 0);
        let (fillers, mut keys) = (&mut hits.fillers, [MaybeUninit::<Key>::uninit(); ROUND]);
        let mut entries = [MaybeUninit::<&Entry>::uninit(); ROUND];
        for round in pieces.chunks(ROUND) {
            let count = round.len();
            for ((filler, &start), &end) in fillers.iter_mut().zip(round.starts).zip(&round.ends[..count]) {
                *filler = end.wrapping_sub(start).min(INLINE_BYTES as u32 + 1);
            }
            for (((key, entry), &start), &filler) in
                keys.iter_mut().zip(&mut entries).zip(round.starts).zip(&*fillers)
            {
                // SAFETY: 16 bytes follow every start, as was checked, and the loop above bounded the index.
                let (block, filler) = unsafe {
                    (
                        text.as_ptr().add(start as usize).cast::<[u8; 16]>().read(),
                        FILLERS.get_unchecked(filler as usize),
                    )
                };
                prefetch(*entry.write(homes.get(hash(*key.write(short_key(block, filler, seeds))))));
            }
            for ((key, entry), start) in keys[..count].iter().zip(&entries).zip(&mut hits.starts[done..]) {
                // SAFETY: the loop above wrote the first `count` of each.
                let (key, entry) = unsafe { (key.assume_init(), entry.assume_init()) };
                let ([low, high], cells) = (entry.key(), entry.cells());
                // SAFETY: there are at most `BLOCK` pieces, and `len` has grown by at most four for each.
                unsafe { hits.cells.as_mut_ptr().add(len).cast::<[u32; 4]>().write(unpacked(cells)) };
                *start = len as u16;
                len += select_unpredictable(
                    (low ^ key[0]) | (high ^ key[1]) == 0,
                    (cells[1] >> COUNT_SHIFT) as usize,
                    0,
                );
            }
            done += count;
        }
        (hits.starts[count], hits.pieces) = (len as u16, count);
        hits.missed.clear();
        // A piece that got no cell was missed, or is as good as missed.
        if count < 32 {
            // A vector would have to wait until all that was just stored has landed.
            let starts = &hits.starts[..=count];
            return (0..count)
                .filter(|&at| starts[at] == starts[at + 1])
                .for_each(|at| hits.missed.push(at as u16));
        }
        for first in (0..count).step_by(64) {
            let starts: &[u16; 65] = hits.starts[first..].first_chunk().expect("there is room");
            let mut flags = [0; 64];
            for (at, flag) in flags.iter_mut().enumerate() {
                *flag = if starts[at] == starts[at + 1] { 0xFF } else { 0 };
            }
            bits(simd.flagged(&flags, 0x80) & low_bits(count - first))
                .for_each(|at| hits.missed.push((first + at) as u16));
        }
    }

    #[inline(always)]
    fn seeds(&self, alternate: bool) -> Key {
        [self.seeds[0], self.seeds[1] | if alternate { ALTERNATE } else { 0 }]
    }

    /// Prepares the look-up of any piece, and starts fetching its home.
    #[inline(always)]
    pub fn probe(&self, text: &[u8], piece: Range<usize>, alternate: bool) -> Probe {
        let block = *text[piece.start..].first_chunk().expect("the text is padded");
        let mut key = short_key(block, &FILLERS[piece.len().min(INLINE_BYTES + 1)], self.seeds(alternate));
        if piece.len() > INLINE_BYTES {
            let bytes = &text[piece.start..][..piece.len().min(LONGEST_KEY)];
            key = [self.hasher.hash_one(bytes), key[1] ^ LONG ^ piece.len() as u64];
        }
        let (hash, homes) = (hash(key), Homes::of(&self.entries));
        prefetch(homes.get(hash));
        prefetch(homes.get(hash.wrapping_add(1)));
        Probe { key, hash }
    }

    /// Also starts fetching what the entry has spilled.
    #[inline(always)]
    pub fn find(&self, probe: &Probe) -> Stored {
        let homes = Homes::of(&self.entries);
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
                let end = out.len() + (cells[1] >> COUNT_SHIFT) as usize;
                out.extend_from_slice(&unpacked(cells));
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
        let homes = Homes::of(&self.entries);
        let claim = |entry: &&Entry| {
            entry.key[1].load(Relaxed) == FREE
                && entry.key[1].compare_exchange(FREE, BEING_WRITTEN, Relaxed, Relaxed).is_ok()
        };
        if let Some(entry) = (0..REACH).map(|step| homes.get(hash.wrapping_add(step))).find(claim) {
            entry.cells.iter().zip(cells).for_each(|(slot, cells)| slot.store(cells, Relaxed));
            entry.key[0].store(key[0], Relaxed);
            entry.key[1].store(key[1], Release);
        }
    }
}

impl Entry {
    /// If the second half is that of a key, then the first half and the cells are complete.
    #[inline(always)]
    fn key(&self) -> Key {
        let high = self.key[1].load(Acquire);
        [self.key[0].load(Relaxed), high]
    }

    #[inline(always)]
    fn cells(&self) -> [u64; 2] {
        [self.cells[0].load(Relaxed), self.cells[1].load(Relaxed)]
    }
}

/// Entries, of which there is at least one.
#[derive(Clone, Copy)]
struct Homes<'a> {
    entries: &'a [Entry],
    mask: usize,
}

impl<'a> Homes<'a> {
    #[inline(always)]
    fn of(entries: &'a [Entry]) -> Self {
        Self { entries, mask: entries.len().checked_sub(1).expect("a table has entries") }
    }

    #[inline(always)]
    fn get(self, hash: usize) -> &'a Entry {
        // SAFETY: the mask is the last index.
        unsafe { self.entries.get_unchecked(hash & self.mask) }
    }
}

#[inline(always)]
fn unpacked([low, high]: [u64; 2]) -> [u32; 4] {
    let halves = [low, high & ((1 << COUNT_SHIFT) - 1)];
    bytemuck::cast(if cfg!(target_endian = "big") { halves.map(|half| half.rotate_left(32)) } else { halves })
}

#[inline(always)]
fn short_key(block: [u8; 16], filler: &Key, seeds: Key) -> Key {
    let halves: Key = bytemuck::cast(block);
    [0, 1].map(|half| (u64::from_le(halves[half]) | filler[half]) ^ seeds[half])
}

/// What the arena must hold of a piece.
#[inline(always)]
fn long_key(piece: &[u8]) -> &[u8] {
    if piece.len() > INLINE_BYTES { piece } else { &[] }
}

#[inline(always)]
fn hash(key: Key) -> usize {
    let product = u128::from(key[0]) * u128::from(key[1]);
    (product as u64 ^ (product >> 64) as u64) as usize
}
