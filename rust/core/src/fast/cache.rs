//! One worker's memory of the pieces that it has encoded.
//!
//! An entry is half a cache line: a key of up to 15 bytes and up to four cells. Longer keys and values
//! spill into an arena. Whole keys are always compared. A key has four possible slots, so no choice
//! of words can make a look-up slow.
#![allow(unsafe_code)]

use std::hash::BuildHasher;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use foldhash::fast::RandomState;

use crate::error::{Error, Result};
use crate::pages::Pages;
use crate::simd::prefetch;

pub(super) const INLINE_BYTES: usize = 15;
pub(super) const LONGEST_KEY: usize = 128;
const FIRST_ENTRIES: usize = 1 << 12;
const WAYS: usize = 4;
const ARENA_CELLS_PER_ENTRY: usize = 4;

// The last byte of a key holds its length, if that is short, and these flags.
const LONG: u64 = 0x10 << 56;
const ALTERNATE: u64 = 0x20 << 56;
const SPILLED: u64 = 0x40 << 56;

/// For each length, the bits to keep of 16 bytes of text.
static KEY_MASKS: [[u64; 2]; 16] = {
    let mut masks = [[0; 2]; 16];
    let mut len = 0;
    while len < 16 {
        let mask = (1u128 << (8 * len)) - 1;
        masks[len] = [mask as u64, (mask >> 64) as u64];
        len += 1;
    }
    masks
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    key: [u64; 2],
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

    fn plain_key(&self) -> [u64; 2] {
        [self.key[0], self.key[1] & !SPILLED]
    }
}

#[derive(Clone, Copy)]
pub(super) struct Probe {
    key: [u64; 2],
    hash: usize,
}

pub(crate) struct Cache {
    entries: Pages<Entry>,
    /// For each spilled entry, its cells and then, if it is long, its key.
    arena: Vec<u32>,
    used: usize,
    most_entries: usize,
    seeds: [u64; 2],
    hasher: RandomState,
}

impl Cache {
    pub(super) fn new(most_entries: usize) -> Result<Self> {
        let most_entries = 1 << most_entries.clamp(WAYS, 1 << 26).ilog2();
        let entries = Pages::try_zeroed(FIRST_ENTRIES.min(most_entries)).ok_or(Error::OutOfMemory)?;
        let hasher = RandomState::default();
        Ok(Self {
            entries,
            arena: Vec::new(),
            used: 0,
            most_entries,
            seeds: [0, 1].map(|n| hasher.hash_one(n)),
            hasher,
        })
    }

    /// Prepares the look-up of `text[piece]`, and starts fetching its slot. `alternate` selects a second key space.
    #[inline(always)]
    pub(super) fn probe(&self, text: &[u8], piece: Range<usize>, alternate: bool) -> Probe {
        let len = piece.end.wrapping_sub(piece.start);
        let [low, high] = match text.get(piece.start..piece.start + 16).zip(KEY_MASKS.get(len)) {
            Some((bytes, mask)) => {
                let (words, _) = bytes.as_chunks();
                [
                    u64::from_le_bytes(words[0]) & mask[0],
                    u64::from_le_bytes(words[1]) & mask[1] | (len as u64) << 56,
                ]
            }
            None => self.awkward_key(text, piece),
        };
        let key = [low, high | if alternate { ALTERNATE } else { 0 }];
        let probe = Probe { key, hash: self.hash(key) };
        prefetch(self.home(&probe));
        probe
    }

    /// The key of a long piece, or of one too near the end of its text to read 16 bytes.
    #[inline(never)]
    fn awkward_key(&self, text: &[u8], piece: Range<usize>) -> [u64; 2] {
        let bytes = &text[piece.clone()];
        let key = match (KEY_MASKS.get(bytes.len()), text[..piece.end].last_chunk()) {
            (None, _) => {
                return [
                    self.hasher.hash_one(&bytes[..bytes.len().min(LONGEST_KEY)]),
                    LONG | bytes.len() as u64,
                ];
            }
            (_, Some(last)) => u128::from_le_bytes(*last) >> (8 * (16 - bytes.len())),
            _ => bytes.iter().rfold(0, |key, &byte| key << 8 | u128::from(byte)),
        };
        [key as u64, (key >> 64) as u64 | (bytes.len() as u64) << 56]
    }

    #[inline(always)]
    fn hash(&self, key: [u64; 2]) -> usize {
        let product = u128::from(key[0] ^ self.seeds[0]) * u128::from(key[1] ^ self.seeds[1]);
        let folded = product as u64 ^ (product >> 64) as u64;
        (folded.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize
    }

    #[inline(always)]
    fn home(&self, probe: &Probe) -> &Entry {
        // SAFETY: the length is a power of two, so the masked index is below it.
        unsafe { self.entries.get_unchecked(probe.hash & (self.entries.len() - 1)) }
    }

    /// Appends the cells of `probes` for as long as each is inline in its first slot, and tells how many were.
    #[inline(always)]
    pub(super) fn copy_hits(&self, probes: &[Probe], out: &mut Vec<u32>) -> Result<usize> {
        out.try_reserve(probes.len() * 4)?;
        let (base, mut len, mut hits) = (out.as_mut_ptr(), out.len(), 0);
        for probe in probes {
            let entry = self.home(probe);
            if (entry.key[0] ^ probe.key[0]) | (entry.key[1] ^ probe.key[1]) != 0 {
                break;
            }
            // Four cells are always stored, since a loop over the true count would mispredict.
            // SAFETY: four cells were reserved for each probe, and each advances by at most four.
            unsafe { base.add(len).cast::<[u32; 4]>().write(entry.cells) };
            len += entry.count();
            hits += 1;
        }
        // SAFETY: every cell below `len` has been written.
        unsafe { out.set_len(len) };
        Ok(hits)
    }

    /// A hit moves to its first slot, where frequent words then stay.
    #[inline(always)]
    pub(super) fn get(&mut self, probe: &Probe, piece: &[u8]) -> Option<&[u32]> {
        let entries = &mut *self.entries;
        let home = probe.hash & (entries.len() - 1);
        let mut way = 0;
        while entries[home ^ way].plain_key() != probe.key {
            way += 1;
            // The second cache line is used only once the first is full.
            if way == WAYS || (way == 2 && (entries[home].is_free() || entries[home ^ 1].is_free())) {
                return None;
            }
        }
        if way != 0 {
            entries.swap(home, home ^ way);
        }
        let entry = &entries[home];
        if entry.key[1] & SPILLED == 0 {
            return Some(&entry.cells[..entry.count()]);
        }
        let (cells, key) = self.arena[entry.cells[0] as usize..].split_at(entry.cells[1] as usize);
        (piece.len() <= INLINE_BYTES || bytemuck::cast_slice(key).starts_with(piece)).then_some(cells)
    }

    pub(super) fn insert(&mut self, probe: &Probe, piece: &[u8], cells: &[u32]) {
        let mut entry = Entry { key: probe.key, cells: [!(cells.len() as u32); 4] };
        let fits = cells.len() < 4 || (cells.len() == 4 && !cells[3] >= 4);
        if fits && piece.len() <= INLINE_BYTES {
            entry.cells.iter_mut().zip(cells).for_each(|(slot, &cell)| *slot = cell);
        } else {
            if self.arena.len() > self.most_entries * ARENA_CELLS_PER_ENTRY {
                self.entries.fill(Entry::zeroed());
                self.arena.clear();
                self.used = 0;
            }
            entry.key[1] |= SPILLED;
            entry.cells = [self.arena.len() as u32, cells.len() as u32, 0, 0];
            self.arena.extend_from_slice(cells);
            if piece.len() > INLINE_BYTES {
                let start = self.arena.len();
                self.arena.resize(start + piece.len().div_ceil(4), 0);
                bytemuck::cast_slice_mut(&mut self.arena[start..])[..piece.len()].copy_from_slice(piece);
            }
        }
        self.place(entry, probe.hash);
        if self.used * 5 > self.entries.len() * 2 && self.entries.len() < self.most_entries {
            self.grow();
        }
    }

    fn place(&mut self, entry: Entry, hash: usize) {
        let home = hash & (self.entries.len() - 1);
        let free = (0..WAYS).find(|way| self.entries[home ^ way].is_free());
        self.used += usize::from(free.is_some());
        self.entries[home ^ free.unwrap_or(1 + (hash >> 26) % (WAYS - 1))] = entry;
    }

    /// Stays as it is if there is no memory.
    #[cold]
    fn grow(&mut self) {
        let factor = if self.entries.len() == FIRST_ENTRIES { 16 } else { 4 };
        let Some(larger) = Pages::try_zeroed((self.entries.len() * factor).min(self.most_entries)) else {
            self.most_entries = self.entries.len();
            return;
        };
        let old = std::mem::replace(&mut self.entries, larger);
        self.used = 0;
        for entry in old.iter().filter(|entry| !entry.is_free()) {
            self.place(*entry, self.hash(entry.plain_key()));
        }
    }
}
