//! How often each word occurs.

use std::hash::BuildHasher;

use bytemuck::{Pod, Zeroable};
use foldhash::fast::RandomState;
use hashbrown::{HashTable, hash_table::Entry};
use tokenmill_core::runtime::pages::Pages;
use tokenmill_core::runtime::{interrupt, memory, prefetch};
use tokenmill_core::{Bounds, Error, Result};

use crate::room;

/// Words up to this long are their own keys.
const SHORT_BYTES: usize = 15;
/// Words whose slots are fetched together, so that the waits for memory overlap.
const ROUND: usize = 64;
const FIRST_SLOTS: usize = 1 << 10;

/// A short word, filled up with zeros, and its length in the last byte. All zeros in a free slot.
type Key = [u64; 2];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slot {
    key: Key,
    count: u64,
}

struct LongWord {
    start: usize,
    end: usize,
    hash: u64,
    count: u64,
}

pub struct Tally {
    /// A power of two of them, at most half in use.
    slots: Pages<Slot>,
    short_words: usize,
    seeds: Key,
    long_words: HashTable<LongWord>,
    long_text: String,
    hasher: RandomState,
}

impl Tally {
    pub fn new() -> Result<Self> {
        let hasher = RandomState::default();
        let (slots, seeds) = (Pages::zeroed(FIRST_SLOTS)?, [0, 1].map(|half| hasher.hash_one(half)));
        Ok(Self {
            slots,
            short_words: 0,
            seeds,
            long_words: HashTable::new(),
            long_text: String::new(),
            hasher,
        })
    }

    pub fn len(&self) -> usize {
        self.short_words + self.long_words.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        let short = self.slots.iter().filter(|slot| slot.count != 0).map(|slot| {
            let bytes = bytemuck::bytes_of(&slot.key);
            // SAFETY: a key holds all the bytes of a `str`, and their number. Checking costs a tenth of training.
            #[allow(unsafe_code)]
            (unsafe { str::from_utf8_unchecked(&bytes[..bytes[SHORT_BYTES].into()]) }, slot.count)
        });
        short.chain(self.long_words.iter().map(|word| (&self.long_text[word.start..word.end], word.count)))
    }

    pub fn add(&mut self, word: &str, count: u64) -> Result<()> {
        let total = match word.len() {
            _ if word.is_empty() || count == 0 => return Ok(()),
            ..=SHORT_BYTES => {
                self.make_room(1)?;
                let key = key_of(word.as_bytes(), word.len());
                self.count_of(key, self.home(key))
            }
            _ => self.count_of_long(word)?,
        };
        *total = total.checked_add(count).ok_or_else(too_many)?;
        Ok(())
    }

    /// Counts each of the non-empty `pieces` of `text` once.
    pub(crate) fn add_pieces(&mut self, text: &str, pieces: Bounds) -> Result<()> {
        for round in pieces.chunks(ROUND) {
            self.make_room(ROUND)?;
            let (mut keys, mut len) = ([([0; 2], 0); ROUND], 0);
            for piece in round.iter() {
                if piece.len() > SHORT_BYTES {
                    *self.count_of_long(&text[piece])? += 1;
                    continue;
                }
                let key = key_of(&text.as_bytes()[piece.start..], piece.len());
                let home = self.home(key);
                prefetch(&self.slots[home].key);
                prefetch(&self.slots[home].count);
                (keys[len % ROUND], len) = ((key, home), len + 1);
            }
            keys[..len].iter().for_each(|&(key, home)| *self.count_of(key, home) += 1);
        }
        Ok(())
    }

    /// Like [`Self::add`] for each word of `text`, which ends where the next begins.
    pub(crate) fn add_all(&mut self, text: &str, ends: &[(usize, u64)]) -> Result<()> {
        let words =
            || ends.iter().scan(0, |start, &(end, count)| Some((std::mem::replace(start, end)..end, count)));
        for (word, _) in words().filter(|(word, _)| word.len() <= SHORT_BYTES) {
            prefetch(&self.slots[self.home(key_of(&text.as_bytes()[word.start..], word.len()))]);
        }
        words().try_for_each(|(word, count)| self.add(&text[word], count))
    }

    pub(crate) fn absorb(&mut self, mut other: Self) -> Result<()> {
        if other.len() > self.len() {
            std::mem::swap(self, &mut other);
        }
        other.iter().try_for_each(|(word, count)| self.add(word, count).and(interrupt::tick(word.len())))
    }

    /// Each character of the words with its count, in the order of code points. No sum of those can overflow.
    pub(crate) fn characters(&self) -> Result<Vec<(char, u64)>> {
        let (mut counts, mut largest, mut total) =
            (memory::zeroed::<u64>(char::MAX as usize + 1)?, '\0', 0u64);
        for (word, count) in self.iter() {
            total = total.saturating_add(count.saturating_mul(word.len() as u64));
            if total >= 1 << 62 {
                return Err(too_many());
            }
            word.chars()
                .for_each(|c| (counts[c as usize], largest) = (counts[c as usize] + count, largest.max(c)));
            interrupt::tick(word.len())?;
        }
        Ok(('\0'..=largest).map(|c| (c, counts[c as usize])).filter(|&(_, count)| count > 0).collect())
    }

    #[inline(always)]
    fn home(&self, key: Key) -> usize {
        let product = u128::from(key[0] ^ self.seeds[0]) * u128::from(key[1] ^ self.seeds[1]);
        (product as u64 ^ (product >> 64) as u64) as usize & (self.slots.len() - 1)
    }

    /// The caller makes a new word's count positive.
    #[inline(always)]
    fn count_of(&mut self, key: Key, mut at: usize) -> &mut u64 {
        let slots = &mut *self.slots;
        while slots[at].key != key {
            if slots[at].count == 0 {
                (slots[at].key, self.short_words) = (key, self.short_words + 1);
                break;
            }
            at = (at + 1) & (slots.len() - 1);
        }
        &mut slots[at].count
    }

    #[inline]
    pub(crate) fn make_room(&mut self, more: usize) -> Result<()> {
        if 2 * (self.short_words + more) <= self.slots.len() { Ok(()) } else { self.grow(more) }
    }

    #[cold]
    fn grow(&mut self, more: usize) -> Result<()> {
        let least = (8 * self.slots.len()).min(1 << 18);
        let larger = Pages::zeroed((2 * (self.short_words + more)).next_power_of_two().max(least))?;
        let old = std::mem::replace(&mut self.slots, larger);
        self.short_words = 0;
        old.iter()
            .filter(|slot| slot.count != 0)
            .for_each(|slot| *self.count_of(slot.key, self.home(slot.key)) = slot.count);
        Ok(())
    }

    fn count_of_long(&mut self, word: &str) -> Result<&mut u64> {
        let (hash, text) = (self.hasher.hash_one(word), &mut self.long_text);
        self.long_words.try_reserve(1, |it| it.hash).map_err(|_| Error::OutOfMemory)?;
        let entry = self.long_words.entry(
            hash,
            |it| it.hash == hash && text[it.start..it.end] == *word,
            |it| it.hash,
        );
        let start = text.len();
        if let Entry::Vacant(_) = entry {
            if text.len() + word.len() > text.capacity() {
                room::require(text.len() + word.len())?;
            }
            text.try_reserve(word.len())?;
            text.push_str(word);
        }
        Ok(&mut entry.or_insert(LongWord { start, end: text.len(), hash, count: 0 }).into_mut().count)
    }
}

fn too_many() -> Error {
    Error::Encode("the counts add up to more than the limit of 2^62 bytes of text".into())
}

/// The key of the first `len` bytes.
#[inline(always)]
fn key_of(bytes: &[u8], len: usize) -> Key {
    const KEPT: [u128; 16] = {
        let (mut masks, mut len) = ([0; 16], 0);
        while len < 16 {
            (masks[len], len) = ((1 << (8 * len)) - 1, len + 1);
        }
        masks
    };
    let block = bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut block = [0; 16];
        block[..len].copy_from_slice(&bytes[..len]);
        block
    });
    bytemuck::cast((u128::from_le_bytes(block) & KEPT[len % 16] | (len as u128) << 120).to_le_bytes())
}
