//! One worker's memory of the pieces that it has encoded.
//!
//! An entry is half a cache line: a key of up to 15 bytes and up to four cells. Longer keys and values
//! spill into an arena. Whole keys are always compared. A key can be only in the two entries of one
//! line, so no choice of words can make a look-up slow.
#![allow(unsafe_code)]

use std::hash::BuildHasher;
use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use foldhash::fast::RandomState;

use crate::error::{Error, Result};
use crate::pages::Pages;
use crate::simd::prefetch;
use crate::span::Bounds;

pub(super) const INLINE_BYTES: usize = 15;
pub(super) const LONGEST_KEY: usize = 128;
/// Follows the last piece of a text, so that 16 bytes can be read from the start of any.
pub(super) const PADDING: &str = "0123456789abcdef";
/// The most pieces that are looked up together.
pub(super) const BLOCK: usize = 1024;
/// Pieces whose lines are fetched together, so that the waits for memory overlap.
const ROUND: usize = 128;
const FIRST_LINES: usize = 1 << 11;
const ARENA_CELLS_PER_LINE: usize = 8;

// The last byte of a key holds its length, if that is short, and these flags.
const LONG: u64 = 0x10 << 56;
const ALTERNATE: u64 = 0x20 << 56;
const SPILLED: u64 = 0x40 << 56;

/// For each length, the bits to keep of 16 bytes of text. Of a long piece, none.
static KEY_MASKS: [[u64; 2]; 17] = {
    let mut masks = [[0; 2]; 17];
    let mut len = 0;
    while len < 16 {
        let mask = (1u128 << (8 * len)) - 1;
        masks[len] = [mask as u64, (mask >> 64) as u64];
        len += 1;
    }
    masks
};

type Key = [u64; 2];
type Line = [Entry; 2];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    key: Key,
    /// With fewer than four cells, the last is the complement of their count. If spilled: offset and count.
    cells: [u32; 4],
}

impl Entry {
    #[inline(always)]
    fn count(&self) -> usize {
        (!self.cells[3]).min(4) as usize
    }

    fn is_free(&self) -> bool {
        self.key[1] == 0
    }

    fn plain_key(&self) -> Key {
        [self.key[0], self.key[1] & !SPILLED]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Probe {
    key: Key,
    pub hash: usize,
}

/// What the quick look-up of one block found.
pub(super) struct Hits {
    /// The cells of the pieces that it found, with room to write four past them.
    cells: [u32; 4 * BLOCK],
    /// For each piece, where its cells start, and then where the last ends.
    starts: [u16; BLOCK + 1],
    missed: [u16; BLOCK],
    pieces: usize,
    misses: usize,
}

impl Default for Hits {
    fn default() -> Self {
        Self { cells: [0; 4 * BLOCK], starts: [0; BLOCK + 1], missed: [0; BLOCK], pieces: 0, misses: 0 }
    }
}

impl Hits {
    pub fn starts(&self) -> &[u16] {
        &self.starts[..=self.pieces]
    }

    pub fn cells(&self) -> &[u32] {
        &self.cells[..self.starts[self.pieces].into()]
    }

    /// The pieces that it did not find.
    pub fn missed(&self) -> &[u16] {
        &self.missed[..self.misses]
    }
}

pub(crate) struct Cache {
    lines: Pages<Line>,
    /// For each spilled entry, its cells and then, if it is long, its key.
    arena: Vec<u32>,
    inserts: usize,
    most_lines: usize,
    seeds: Key,
    hasher: RandomState,
}

impl Cache {
    pub(super) fn new(most_entries: usize) -> Result<Self> {
        let most_lines = 1 << (most_entries / 2).clamp(1, 1 << 25).ilog2();
        let lines = Pages::try_zeroed(FIRST_LINES.min(most_lines)).ok_or(Error::OutOfMemory)?;
        let hasher = RandomState::default();
        let seeds = [0, 1].map(|n| hasher.hash_one(n));
        Ok(Self { lines, arena: Vec::new(), inserts: 0, most_lines, seeds, hasher })
    }

    /// Finds those of up to [`BLOCK`] non-empty pieces that are stored inline, without a branch.
    /// `alternate` selects a second key space.
    #[inline(always)]
    pub(super) fn find_inline(&self, text: &[u8], pieces: Bounds, alternate: bool, hits: &mut Hits) {
        assert!(pieces.len() <= BLOCK);
        let (mut index, mut len, mut misses) = (0, 0, 0);
        let mut probes = [std::mem::MaybeUninit::<(Key, &Line)>::uninit(); ROUND];
        for round in pieces.chunks(ROUND) {
            let mut count = 0;
            for (probe, piece) in probes.iter_mut().zip(round.iter()) {
                let key = short_key(text, piece, alternate);
                let line = self.line(self.hash(key));
                prefetch(line);
                probe.write((key, line));
                count += 1;
            }
            for probe in &probes[..count] {
                // SAFETY: the loop above wrote the first `count` probes.
                let (key, line) = unsafe { probe.assume_init() };
                let entry = select_unpredictable(line[1].key[0] == key[0], &line[1], &line[0]);
                let is_hit = (entry.key[0] ^ key[0]) | (entry.key[1] ^ key[1]) == 0;
                // SAFETY: `index` is below `BLOCK`, and for each piece so far `misses` has grown by at most
                // one and `len` by at most four.
                unsafe {
                    hits.cells.as_mut_ptr().add(len).cast::<[u32; 4]>().write(entry.cells);
                    *hits.starts.get_unchecked_mut(index) = len as u16;
                    *hits.missed.get_unchecked_mut(misses) = index as u16;
                }
                len += select_unpredictable(is_hit, entry.count(), 0);
                misses += usize::from(!is_hit);
                index += 1;
            }
        }
        (hits.starts[index], hits.pieces, hits.misses) = (len as u16, index, misses);
    }

    /// Prepares the look-up of any piece, and starts fetching its line.
    #[inline(always)]
    pub(super) fn probe(&self, text: &[u8], piece: Range<usize>, alternate: bool) -> Probe {
        let mut key = short_key(text, piece.clone(), alternate);
        if piece.len() > INLINE_BYTES {
            let bytes = &text[piece.start..][..piece.len().min(LONGEST_KEY)];
            key = [self.hasher.hash_one(bytes), key[1] | piece.len() as u64];
        }
        let hash = self.hash(key);
        prefetch(self.line(hash));
        Probe { key, hash }
    }

    #[inline(always)]
    fn hash(&self, key: Key) -> usize {
        let product = u128::from(key[0] ^ self.seeds[0]) * u128::from(key[1] ^ self.seeds[1]);
        (product as u64 ^ (product >> 64) as u64) as usize >> 8
    }

    #[inline(always)]
    fn line(&self, hash: usize) -> &Line {
        // SAFETY: the length is a power of two, so the masked index is below it.
        unsafe { self.lines.get_unchecked(hash & (self.lines.len() - 1)) }
    }

    /// The only entry that can be the probe's.
    #[inline(always)]
    fn entry(&self, probe: &Probe) -> &Entry {
        let [first, second] = self.line(probe.hash);
        select_unpredictable(second.plain_key() == probe.key, second, first)
    }

    /// Starts fetching what the probe's entry has spilled.
    #[inline(always)]
    pub(super) fn prefetch_spill(&self, probe: &Probe) {
        let entry = self.entry(probe);
        let offset = select_unpredictable(entry.key[1] == probe.key[1] | SPILLED, entry.cells[0], 0);
        if let Some(cell) = self.arena.get(offset as usize) {
            prefetch(cell);
        }
    }

    #[inline(always)]
    pub(super) fn get(&self, probe: &Probe, piece: &[u8]) -> Option<&[u32]> {
        let entry = Some(self.entry(probe)).filter(|entry| entry.plain_key() == probe.key)?;
        if entry.key[1] & SPILLED == 0 {
            return Some(&entry.cells[..entry.count()]);
        }
        let (cells, key) = self.arena[entry.cells[0] as usize..].split_at(entry.cells[1] as usize);
        (piece.len() <= INLINE_BYTES || bytemuck::cast_slice(key).starts_with(piece)).then_some(cells)
    }

    /// `piece` is no longer than [`LONGEST_KEY`].
    #[inline]
    pub(super) fn insert(&mut self, probe: &Probe, piece: &[u8], cells: &[u32]) {
        let count = !(cells.len() as u32);
        let mut entry = Entry { key: probe.key, cells: [0, 1, 2, 3].map(|at| *cells.get(at).unwrap_or(&count)) };
        if entry.count() != cells.len() || piece.len() > INLINE_BYTES {
            if self.arena.len() > self.most_lines * ARENA_CELLS_PER_LINE {
                let spilled = self.lines.as_flattened_mut().iter_mut().filter(|old| old.key[1] & SPILLED != 0);
                spilled.for_each(|old| *old = Entry::zeroed());
                self.arena.clear();
            }
            entry.key[1] |= SPILLED;
            entry.cells = [self.arena.len() as u32, cells.len() as u32, 0, 0];
            self.arena.extend_from_slice(cells);
            if entry.key[1] & LONG != 0 {
                let start = self.arena.len();
                self.arena.resize(start + piece.len().div_ceil(4), 0);
                bytemuck::cast_slice_mut(&mut self.arena[start..])[..piece.len()].copy_from_slice(piece);
            }
        }
        self.place(entry, probe.hash);
        if self.inserts > self.lines.len() + self.lines.len() / 4 && self.lines.len() < self.most_lines {
            self.grow();
        }
    }

    /// The first entry of a line is rarely replaced: words that come early tend to be frequent.
    #[inline(always)]
    fn place(&mut self, entry: Entry, hash: usize) {
        self.inserts += 1;
        let at = hash & (self.lines.len() - 1);
        let [first, second] = &mut self.lines[at];
        let takes_first = first.is_free() | (!second.is_free() & self.inserts.is_multiple_of(8));
        *select_unpredictable(takes_first, first, second) = entry;
    }

    /// Stays as it is if there is no memory.
    #[cold]
    fn grow(&mut self) {
        let factor = if self.lines.len() == FIRST_LINES { 16 } else { 4 };
        let Some(larger) = Pages::try_zeroed((self.lines.len() * factor).min(self.most_lines)) else {
            self.most_lines = self.lines.len();
            return;
        };
        let old = std::mem::replace(&mut self.lines, larger);
        self.inserts = 0;
        for entry in old.as_flattened().iter().filter(|entry| !entry.is_free()) {
            self.place(*entry, self.hash(entry.plain_key()));
        }
    }
}

/// All long pieces get one key, which no entry has.
#[inline(always)]
fn short_key(text: &[u8], piece: Range<usize>, alternate: bool) -> Key {
    let len = piece.end.wrapping_sub(piece.start).min(INLINE_BYTES + 1);
    let (words, _) = text[piece.start..piece.start + 16].as_chunks();
    let tag = (len as u64) << 56 | if alternate { ALTERNATE } else { 0 };
    [u64::from_le_bytes(words[0]) & KEY_MASKS[len][0], u64::from_le_bytes(words[1]) & KEY_MASKS[len][1] | tag]
}
