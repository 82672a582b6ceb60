//! Lets byte-level BPE start from whole characters, which spares two of three merges in Chinese or Japanese.
//!
//! Alone, the bytes of a character merge at ranks up to some R. While any of those merges is left, the word has
//! one of at most R to do. So the character comes out the same in a word, unless a merge of at most R joins one
//! of its outer symbols to something outside. Whether there is one is told by the byte on that side.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use hashbrown::HashMap;
use once_cell::race::OnceBox;

use super::symbols::{NO_SYMBOL, Symbols};
use crate::model::bpe::{Bpe, NO_MERGE};
use crate::model::vocab::Vocab;
use crate::text::unicode::{byte_alphabet, is_continuation};

/// Characters of two and three bytes.
pub(super) const CODE_POINTS: usize = 1 << 16;
const ID_BITS: u32 = 21;
const FILLED: u64 = 1 << 63;

/// What a character's own bytes merge to.
#[derive(Clone, Copy)]
pub(super) struct Character {
    /// Three ids, and [`FILLED`].
    ids: u64,
    /// Where the second and third symbol start, and how many there are.
    shape: [u8; 4],
    /// The bytes before it, and those after it, beside which it must start as bytes. By [`bit_of`].
    hazards: [u64; 2],
}

impl Character {
    #[inline(always)]
    pub fn is_safe_between(&self, before: Option<u8>, after: Option<u8>) -> bool {
        let bit = |byte: Option<u8>| byte.map_or(0, bit_of);
        (self.hazards[0] & bit(before)) | (self.hazards[1] & bit(after)) == 0
    }

    /// The ids and starts of its symbols, and how many of the three count.
    #[inline(always)]
    pub fn symbols(&self) -> ([u32; 3], [u32; 3], usize) {
        let ids = [0, 1, 2].map(|at| (self.ids >> (at * ID_BITS)) as u32 % (1 << ID_BITS));
        (ids, [0, self.shape[0].into(), self.shape[1].into()], self.shape[2].into())
    }
}

/// Beside a character, a byte outside ASCII is told by its low six bits. ASCII shares two rare bits with those.
#[inline(always)]
fn bit_of(byte: u8) -> u64 {
    1 << if byte >= 0x80 { byte % 64 } else { 62 + u8::from(byte == b' ') }
}

/// The merges that could reach into a character.
struct Reach {
    /// For a symbol that is part of a character, on each side: the nearest byte of each partner, and the rank.
    of_parts: [HashMap<u32, Vec<(u8, u32)>>; 2],
    /// By id, the lowest rank of any merge that uses it.
    first_use: Vec<u32>,
}

/// Both fill on first use, so text in ASCII pays nothing.
pub(super) struct Characters {
    memo: Box<[[AtomicU64; 4]]>,
    reach: OnceBox<Reach>,
    asked: AtomicUsize,
    /// So many bytes of new words go without, since the tables cost as much to make as those do to merge.
    worthwhile: usize,
}

impl Characters {
    pub fn new(symbols: &Symbols, vocab: &Vocab) -> Option<Self> {
        let has_small_ids =
            vocab.iter().all(|(_, id)| (id as usize) < (2 * vocab.len() + 1024).min(1 << ID_BITS));
        (symbols.has_every_byte && has_small_ids && vocab.has_distinct_ids()).then(|| Self {
            memo: bytemuck::zeroed_slice_box(CODE_POINTS),
            reach: OnceBox::new(),
            asked: 0.into(),
            worthwhile: vocab.len() / 8,
        })
    }

    #[inline]
    pub fn is_worthwhile(&self, piece: &str) -> bool {
        self.asked.load(Relaxed) >= self.worthwhile
            || self.asked.fetch_add(piece.len(), Relaxed) >= self.worthwhile
    }

    /// `bytes` are those of `code`, which is below [`CODE_POINTS`].
    #[inline(always)]
    pub fn get(&self, code: u32, bytes: &[u8], symbols: &Symbols, bpe: &Bpe, vocab: &Vocab) -> Character {
        let [ids, shape, before, after] = &self.memo[code as usize];
        match ids.load(Acquire) {
            0 => self.fill(code, bytes, symbols, bpe, vocab),
            ids => Character {
                ids,
                shape: (shape.load(Relaxed) as u32).to_le_bytes(),
                hazards: [before.load(Relaxed), after.load(Relaxed)],
            },
        }
    }

    #[cold]
    fn fill(&self, code: u32, bytes: &[u8], symbols: &Symbols, bpe: &Bpe, vocab: &Vocab) -> Character {
        let reach = self.reach.get_or_init(|| Box::new(Reach::new(bpe, vocab)));
        let mut word: Vec<_> = bytes
            .iter()
            .zip(0u8..)
            .map(|(&byte, start)| (symbols.of_byte[usize::from(byte)], start))
            .collect();
        // Each symbol that has stood at either end, with the highest rank by the time that it stopped doing so.
        let (mut outer, mut highest) = (Vec::new(), 0);
        let best = |word: &[(u32, u8)]| {
            word.windows(2).zip(0..).map(|(pair, at)| (bpe.merges.rank(pair[0].0, pair[1].0), at)).min()
        };
        while let Some((rank, at)) = best(&word).filter(|&(rank, _)| rank != NO_MERGE) {
            highest = highest.max(rank);
            outer.extend([(0, word[0].0, highest), (1, word[word.len() - 1].0, highest)]);
            word[at].0 = bpe.merges.result(rank, word[at].0, word[at + 1].0);
            word.remove(at + 1);
        }
        outer.extend([(0, word[0].0, highest), (1, word[word.len() - 1].0, highest)]);
        let mut hazards = [0; 2];
        for (side, id, highest) in outer {
            let partners = reach.of_parts[side].get(&id).into_iter().flatten();
            hazards[side] |= partners
                .filter(|&&(_, rank)| rank <= highest)
                .fold(0, |bits, &(byte, _)| bits | bit_of(byte));
        }
        if word.len() == 1 && reach.first_use[word[0].0 as usize] <= highest {
            hazards = [u64::MAX; 2];
        }
        let count = word.len() as u8;
        word.resize(3, (0, 0));
        let ids = word.iter().rev().fold(0, |ids, &(id, _)| ids << ID_BITS | u64::from(id)) | FILLED;
        let character = Character { ids, shape: [word[1].1, word[2].1, count, 0], hazards };
        let slots = &self.memo[code as usize];
        slots[1..]
            .iter()
            .zip([u32::from_le_bytes(character.shape).into(), hazards[0], hazards[1]])
            .for_each(|(slot, value)| slot.store(value, Relaxed));
        slots[0].store(ids, Release);
        character
    }
}

impl Reach {
    fn new(bpe: &Bpe, vocab: &Vocab) -> Self {
        let ids = vocab.iter().map(|(_, id)| id as usize + 1).max().unwrap_or(0);
        // The first and last byte of each token, and whether it is only a part of a character.
        let mut ends = vec![([0; 2], false); ids];
        for (token, id) in vocab.iter() {
            let byte = |c: Option<char>| c.and_then(byte_alphabet::byte_of).unwrap_or(0);
            let (first, last) = (byte(token.chars().next()), byte(token.chars().next_back()));
            let is_part = first >= 0x80
                && token.len() <= 4
                && (first >= 0xE0 || is_continuation(first) || token.len() <= 2);
            ends[id as usize] = ([first, last], is_part);
        }
        let mut reach = Self { of_parts: Default::default(), first_use: vec![NO_SYMBOL; ids] };
        for (pair, rank) in bpe.merges.pairs().zip(bpe.merges.ranks()) {
            let [(left, is_left_part), (right, is_right_part)] = pair.map(|id| ends[id as usize]);
            pair.iter().for_each(|&id| reach.first_use[id as usize] = reach.first_use[id as usize].min(rank));
            // A merge across the edge of a character has the start of one on its right, and the end of one on its left.
            if !is_continuation(right[0]) && left[1] < 0xC0 {
                if is_right_part {
                    reach.of_parts[0].entry(pair[1]).or_default().push((left[1], rank));
                }
                if is_left_part {
                    reach.of_parts[1].entry(pair[0]).or_default().push((right[0], rank));
                }
            }
        }
        reach
    }
}
