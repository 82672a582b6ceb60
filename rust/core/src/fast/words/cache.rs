//! One worker's memory of the pieces that it has encoded.
//!
//! An entry is half a cache line: a key of up to 15 bytes and up to four cells. Longer keys and values
//! spill into an arena. Whole keys are always compared. A key can be only in the two entries of one
//! line, so no choice of words can make a look-up slow.
#![allow(unsafe_code)]

use std::hash::BuildHasher;
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ops::Range;

use arrayvec::ArrayVec;
use bytemuck::{Pod, Zeroable};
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
/// Pieces whose lines are fetched together, so that the waits for memory overlap.
const ROUND: usize = 128;
const FIRST_LINES: usize = 1 << 11;
const ARENA_CELLS_PER_LINE: usize = 8;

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

/// Mixed with the cache's seeds, which leave the last byte alone.
type Key = [u64; 2];

/// The top byte of the first holds their count. If spilled: offset and count.
type Cells = [u32; 4];

const COUNT_SHIFT: u32 = 24;

/// All ones if both halves of either key of a line are equal.
const IS_FOUND: [u8; 16] = [0, 0, 0, !0, 0, 0, 0, !0, 0, 0, 0, !0, !0, !0, !0, !0];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line {
    /// Zero if free.
    keys: [Key; 2],
    cells: [Cells; 2],
}

#[inline(always)]
fn count_of(cells: &Cells) -> usize {
    (cells[0] >> COUNT_SHIFT) as usize
}

#[inline(always)]
fn without_count(cells: &Cells) -> Cells {
    const KEPT: Cells = [(1 << COUNT_SHIFT) - 1, !0, !0, !0];
    std::array::from_fn(|at| cells[at] & KEPT[at])
}

fn is_spilled(key: Key) -> bool {
    key[1] & SPILLED == 0
}

fn spilled(key: Key) -> Key {
    [key[0], key[1] & !SPILLED]
}

fn unspilled(key: Key) -> Key {
    [key[0], key[1] | SPILLED]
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
    found: [u8; BLOCK],
    missed: ArrayVec<u16, BLOCK>,
    pieces: usize,
}

impl Default for Hits {
    fn default() -> Self {
        Self {
            cells: [0; 4 * BLOCK],
            starts: [0; BLOCK + 1],
            found: [0; BLOCK],
            missed: ArrayVec::new(),
            pieces: 0,
        }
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
        &self.missed
    }
}

pub(crate) struct Cache {
    lines: Lines,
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
        let lines = Lines::new(FIRST_LINES.min(most_lines))?;
        let hasher = RandomState::default();
        let seeds = [hasher.hash_one(0), hasher.hash_one(1) & !LAST_BYTE];
        Ok(Self { lines, arena: Vec::new(), inserts: 0, most_lines, seeds, hasher })
    }

    /// Finds those of up to [`BLOCK`] non-empty pieces that are stored inline, without a branch.
    /// `alternate` selects a second key space.
    #[inline(always)]
    pub(super) fn find_inline(
        &self,
        simd: impl Simd,
        text: &[u8],
        pieces: Bounds,
        alternate: bool,
        hits: &mut Hits,
    ) {
        assert!(pieces.len() <= BLOCK);
        let (lines, seeds) = (&self.lines, self.seeds(alternate));
        let (mut done, mut len) = (0, 0);
        let mut keys = [MaybeUninit::<Key>::uninit(); ROUND];
        let mut homes = [MaybeUninit::<&Line>::uninit(); ROUND];
        for round in pieces.chunks(ROUND) {
            let mut count = 0;
            for ((key, home), piece) in keys.iter_mut().zip(&mut homes).zip(round.iter()) {
                let key = key.write(short_key(text, piece, seeds));
                prefetch(*home.write(lines.of(hash(*key))));
                count += 1;
            }
            let outcomes = hits.starts[done..].iter_mut().zip(&mut hits.found[done..]);
            for ((key, home), (start, found)) in keys[..count].iter().zip(&homes).zip(outcomes) {
                // SAFETY: the loop above wrote the first `count` of each.
                let (key, line) = unsafe { (key.assume_init_ref(), home.assume_init()) };
                let equal = simd.equal_halves(&line.keys, key) as usize % 16;
                let cells = &line.cells[(equal + 4) / 16];
                // SAFETY: there are at most `BLOCK` pieces, and `len` has grown by at most four for each.
                unsafe { hits.cells.as_mut_ptr().add(len).cast::<Cells>().write(without_count(cells)) };
                (*start, *found) = (len as u16, IS_FOUND[equal]);
                len += count_of(cells) & usize::from(IS_FOUND[equal]);
            }
            done += count;
        }
        (hits.starts[done], hits.pieces) = (len as u16, done);
        hits.missed.clear();
        for (found, first) in hits.found.as_chunks().0.iter().zip((0..done).step_by(64)) {
            let missed = !simd.flagged(found, 0x80) & low_bits(done - first);
            bits(missed).for_each(|at| hits.missed.push((first + at) as u16));
        }
    }

    #[inline(always)]
    fn seeds(&self, alternate: bool) -> Key {
        [self.seeds[0], self.seeds[1] | if alternate { ALTERNATE } else { 0 }]
    }

    /// Prepares the look-up of any piece, and starts fetching its line.
    #[inline(always)]
    pub(super) fn probe(&self, text: &[u8], piece: Range<usize>, alternate: bool) -> Probe {
        let mut key = short_key(text, piece.clone(), self.seeds(alternate));
        if piece.len() > INLINE_BYTES {
            let bytes = &text[piece.start..][..piece.len().min(LONGEST_KEY)];
            key = [self.hasher.hash_one(bytes), key[1] ^ LONG ^ piece.len() as u64];
        }
        let hash = hash(key);
        prefetch(self.lines.of(hash));
        Probe { key, hash }
    }

    /// The only entry that can be the probe's.
    #[inline(always)]
    fn entry(&self, probe: &Probe) -> (Key, &Cells) {
        let line = self.lines.of(probe.hash);
        let [low, high] = unspilled(line.keys[1]);
        let way = usize::from((low == probe.key[0]) & (high == probe.key[1]));
        (line.keys[way], &line.cells[way])
    }

    /// Starts fetching what the probe's entry has spilled.
    #[inline(always)]
    pub(super) fn prefetch_spill(&self, probe: &Probe) {
        let (key, cells) = self.entry(probe);
        let offset = select_unpredictable(key[1] == spilled(probe.key)[1], cells[0], 0);
        if let Some(cell) = self.arena.get(offset as usize) {
            prefetch(cell);
        }
    }

    /// The cells of a piece that is held in the arena.
    #[inline(always)]
    pub(super) fn get_spilled(&self, probe: &Probe, piece: &[u8]) -> Option<&[u32]> {
        let (_, cells) = Some(self.entry(probe)).filter(|&(key, _)| key == spilled(probe.key))?;
        let (cells, text) = self.arena[cells[0] as usize..].split_at(cells[1] as usize);
        (piece.len() <= INLINE_BYTES || bytemuck::cast_slice(text).starts_with(piece)).then_some(cells)
    }

    /// `piece` is no longer than [`LONGEST_KEY`].
    #[inline]
    pub(super) fn insert(&mut self, probe: &Probe, piece: &[u8], cells: &[u32]) {
        let (mut key, mut inline) = (probe.key, [0, 1, 2, 3].map(|at| *cells.get(at).unwrap_or(&0)));
        if count_of(&inline) == 0 && cells.len() <= inline.len() && piece.len() <= INLINE_BYTES {
            inline[0] |= (cells.len() as u32) << COUNT_SHIFT;
        } else {
            if self.arena.len() > self.most_lines * ARENA_CELLS_PER_LINE {
                let keys = self.lines.0.iter_mut().flat_map(|line| &mut line.keys);
                keys.filter(|key| is_spilled(**key)).for_each(|key| *key = [0; 2]);
                self.arena.clear();
            }
            if self.arena.try_reserve(cells.len() + piece.len()).is_err() {
                return;
            }
            key = spilled(key);
            inline = [self.arena.len() as u32, cells.len() as u32, 0, 0];
            self.arena.extend_from_slice(cells);
            if piece.len() > INLINE_BYTES {
                let start = self.arena.len();
                self.arena.resize(start + piece.len().div_ceil(4), 0);
                bytemuck::cast_slice_mut(&mut self.arena[start..])[..piece.len()].copy_from_slice(piece);
            }
        }
        self.place(key, inline, probe.hash);
        if self.inserts > self.lines.0.len() + self.lines.0.len() / 4 && self.lines.0.len() < self.most_lines
        {
            self.grow();
        }
    }

    /// The first entry of a line is rarely replaced: words that come early tend to be frequent.
    #[inline(always)]
    fn place(&mut self, key: Key, cells: Cells, hash: usize) {
        self.inserts += 1;
        let at = self.lines.offset(hash) / size_of::<Line>();
        let line = &mut self.lines.0[at];
        let [first_is_taken, second_is_taken] = line.keys.map(|key| key[1] != 0);
        let way = usize::from(first_is_taken & !(second_is_taken & self.inserts.is_multiple_of(8)));
        (line.keys[way], line.cells[way]) = (key, cells);
    }

    /// Stays as it is if there is no memory.
    #[cold]
    fn grow(&mut self) {
        let factor = if self.lines.0.len() == FIRST_LINES { 16 } else { 4 };
        let Ok(larger) = Lines::new((self.lines.0.len() * factor).min(self.most_lines)) else {
            self.most_lines = self.lines.0.len();
            return;
        };
        let old = std::mem::replace(&mut self.lines, larger);
        self.inserts = 0;
        for (key, cells) in old.0.iter().flat_map(|line| line.keys.into_iter().zip(line.cells)) {
            if key[1] != 0 {
                self.place(key, cells, hash(unspilled(key)));
            }
        }
    }
}

#[inline(always)]
fn short_key(text: &[u8], piece: Range<usize>, seeds: Key) -> Key {
    let filler = &FILLERS[piece.end.wrapping_sub(piece.start).min(INLINE_BYTES + 1)];
    assert!(piece.start <= text.len().checked_sub(PADDING.len()).expect("the text is padded"));
    // SAFETY: just checked. Left to the compiler, the check takes three times the instructions.
    let (words, _) = unsafe { text.get_unchecked(piece.start..piece.start + 16) }.as_chunks();
    [0, 1].map(|half| (u64::from_le_bytes(words[half]) | filler[half]) ^ seeds[half])
}

#[inline(always)]
fn hash(key: Key) -> usize {
    let product = u128::from(key[0]) * u128::from(key[1]);
    (product as u64 ^ (product >> 64) as u64) as usize
}

/// Always a power of two of them.
struct Lines(Pages<Line>);

impl Lines {
    fn new(count: usize) -> Result<Self> {
        Pages::zeroed(count.next_power_of_two()).map(Self)
    }

    #[inline(always)]
    fn offset(&self, hash: usize) -> usize {
        hash & (size_of_val(&*self.0) - size_of::<Line>())
    }

    #[inline(always)]
    fn of(&self, hash: usize) -> &Line {
        // SAFETY: the number of lines is a power of two, so the mask leaves the offset of one of them.
        unsafe { &*self.0.as_ptr().byte_add(self.offset(hash)) }
    }
}
