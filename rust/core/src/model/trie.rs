//! A trie of characters in one hash table, for finding every token that starts at a position.
//!
//! A node's address is a hash of its whole text, so it is known before any node above it has been read.
//! A walk can then ask for its memory ahead of time.

use std::hash::BuildHasher;

use bytemuck::{Pod, Zeroable};

use crate::error::Result;
use crate::model::vocab::Vocab;
use crate::runtime::pages::Pages;
use crate::runtime::simd::prefetch;

const IS_TOKEN: u32 = 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slot {
    /// The parent and the character. Zero marks a free slot.
    edge: u64,
    /// The id of the token that ends here, if `children` has [`IS_TOKEN`].
    value: u32,
    /// One bit for each child's character, hashed: most dead ends are known without a look-up.
    children: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Node {
    hash: u64,
    slot: u32,
    children: u32,
    value: u32,
}

impl Node {
    #[inline(always)]
    pub fn value(self) -> Option<u32> {
        (self.children & IS_TOKEN != 0).then_some(self.value)
    }
}

pub(crate) struct Trie {
    slots: Pages<Slot>,
    seed: u64,
}

impl Trie {
    /// Of equal tokens, the last counts.
    pub fn new(vocab: &Vocab) -> Result<Self> {
        let count = vocab.len();
        let seed = foldhash::fast::RandomState::default().hash_one(count);
        // Slots are node names and cannot move, so a table that proves too small is built again.
        let mut capacity = count * 4 + 64;
        loop {
            let mut trie = Self { slots: Pages::zeroed(capacity)?, seed };
            let mut room = capacity * 3 / 4;
            if vocab.iter().enumerate().all(|(at, (token, id))| {
                let ahead = vocab.text_at((at + 8).min(count - 1));
                trie.prefetch(trie.root(), ahead.chars());
                trie.insert(token, id, &mut room)
            }) {
                return Ok(trie);
            }
            capacity *= 2;
        }
    }

    fn insert(&mut self, token: &str, value: u32, room: &mut usize) -> bool {
        let Node { slot: mut parent, mut hash, .. } = self.root();
        for c in token.chars() {
            if let Some(slot) = self.slots.get_mut(parent as usize) {
                slot.children |= child_bit(c);
            }
            let edge = edge(parent, c);
            hash = extend(hash, c);
            let at = self.probe(hash, edge);
            if self.slots[at].edge == 0 {
                let Some(left) = room.checked_sub(1) else { return false };
                *room = left;
                self.slots[at].edge = edge;
            }
            parent = at as u32;
        }
        if let Some(slot) = self.slots.get_mut(parent as usize) {
            (slot.value, slot.children) = (value, slot.children | IS_TOKEN);
        }
        true
    }

    #[inline(always)]
    pub fn root(&self) -> Node {
        Node { hash: self.seed, slot: u32::MAX, children: !IS_TOKEN, value: 0 }
    }

    #[inline(always)]
    pub fn step(&self, from: Node, c: char) -> Option<Node> {
        if from.children & child_bit(c) == 0 {
            return None;
        }
        let hash = extend(from.hash, c);
        let at = self.probe(hash, edge(from.slot, c));
        let Slot { edge, value, children } = self.slots[at];
        (edge != 0).then_some(Node { hash, slot: at as u32, children, value })
    }

    /// Starts fetching the nodes of a walk.
    #[inline(always)]
    pub fn prefetch(&self, from: Node, chars: impl Iterator<Item = char>) {
        let mut hash = from.hash;
        for c in chars {
            hash = extend(hash, c);
            prefetch(&self.slots[self.home(hash)]);
        }
    }

    /// The first slot of a cache line, so that a search seldom needs a second line.
    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.slots.len() as u128) >> 64) as usize & !3
    }

    /// The slot that holds `edge`, or else the free one where it belongs.
    #[inline(always)]
    fn probe(&self, hash: u64, edge: u64) -> usize {
        let slots = &*self.slots;
        let mut at = self.home(hash);
        // Which of the four it is cannot be predicted, so they are compared at once.
        let ends_here = |slot: &Slot| u32::from((slot.edge == edge) | (slot.edge == 0));
        let ends = slots[at..at + 4].iter().rfold(1, |ends, slot| ends << 1 | ends_here(slot));
        at += ends.trailing_zeros().min(3) as usize;
        while slots[at].edge != edge && slots[at].edge != 0 {
            at = if at + 1 == slots.len() { 0 } else { at + 1 };
        }
        at
    }
}

#[inline(always)]
fn extend(hash: u64, c: char) -> u64 {
    (hash.rotate_left(29) ^ u64::from(c)).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

#[inline(always)]
fn edge(parent: u32, c: char) -> u64 {
    u64::from(parent) << 32 | (u64::from(c) + 1)
}

#[inline(always)]
fn child_bit(c: char) -> u32 {
    1 << (u32::from(c) % 32).max(1)
}
