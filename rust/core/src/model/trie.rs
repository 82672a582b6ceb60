//! A trie of characters in one hash table, for finding every token that starts at a position.
//!
//! A node's address is a hash of its whole text, so it is known before any node above it has been read.
//! A walk can then ask for its memory ahead of time.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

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

#[derive(Clone, Copy, Default)]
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

    #[inline(always)]
    pub fn may_have_child(self, code: u32) -> bool {
        self.children & child_bit(code) != 0
    }
}

/// Where a node would be.
#[derive(Clone, Copy, Default)]
pub(crate) struct Child {
    hash: u64,
    edge: u64,
}

pub(crate) struct Trie {
    slots: Pages<Slot>,
    seed: u64,
    /// By code point, one more than the slot of each child of the root.
    firsts: Box<[u32]>,
}

impl Trie {
    /// Of equal tokens, the last counts.
    pub fn new(vocab: &Vocab, is_wanted: impl Fn(u32) -> bool) -> Result<Self> {
        let count = vocab.len();
        let seed = foldhash::fast::RandomState::default().hash_one(count);
        // Slots are node names and cannot move, so a table that proves too small is built again.
        let mut capacity = count * 4 + 64;
        loop {
            let mut trie =
                Self { slots: Pages::zeroed(capacity)?, seed, firsts: bytemuck::zeroed_slice_box(1 << 16) };
            let mut room = capacity * 3 / 4;
            if vocab.iter().enumerate().all(|(at, (token, id))| {
                let ahead = vocab.text_at((at + 8).min(count - 1));
                trie.prefetch(trie.root(), ahead.chars());
                !is_wanted(id) || trie.insert(token, id, &mut room)
            }) {
                return Ok(trie);
            }
            capacity *= 2;
        }
    }

    fn insert(&mut self, token: &str, value: u32, room: &mut usize) -> bool {
        let Node { slot: mut parent, mut hash, .. } = self.root();
        for c in token.chars().map(u32::from) {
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
                if let (u32::MAX, Some(first)) = (parent, self.firsts.get_mut(c as usize)) {
                    *first = at as u32 + 1;
                }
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
        from.may_have_child(c.into())
            .then(|| self.child(self.ask(from, c.into())))
            .filter(|node| node.children != 0)
    }

    /// A child of the root. If there is none, a node with no value and no children.
    #[inline(always)]
    pub fn first(&self, code: u32) -> Node {
        let Some(&first) = self.firsts.get(code as usize) else {
            return self.child(self.ask(self.root(), code));
        };
        let slot = first.saturating_sub(1);
        let Slot { value, children, .. } = self.slots[slot as usize];
        Node {
            hash: extend(self.seed, code),
            slot,
            children: select_unpredictable(first == 0, 0, children),
            value,
        }
    }

    #[inline(always)]
    pub fn ask(&self, from: Node, code: u32) -> Child {
        Child { hash: extend(from.hash, code), edge: edge(from.slot, code) }
    }

    #[inline(always)]
    pub fn fetch(&self, child: Child) {
        prefetch(self.slots.as_ptr().wrapping_add(self.home(child.hash)));
    }

    /// If there is none, a node with no value and no children.
    #[inline(always)]
    pub fn child(&self, Child { hash, edge }: Child) -> Node {
        let home = self.home(hash);
        let line: &[Slot; 4] = self.slots[home..].first_chunk().expect("the slots are whole lines");
        // Which of the four it is cannot be predicted, so they are compared at once.
        let index = (1..4).map(|at| at * usize::from(line[at].edge == edge)).sum::<usize>() % 4;
        let (mut at, mut slot) = (home + index, &line[index]);
        if select_unpredictable(slot.edge == edge, 0, line[3].edge) != 0 {
            at = self.probe(hash, edge);
            slot = &self.slots[at];
        }
        let children = select_unpredictable(slot.edge == edge, slot.children, 0);
        Node { hash, slot: at as u32, children, value: slot.value }
    }

    /// Starts fetching the nodes of a walk.
    #[inline(always)]
    pub fn prefetch(&self, from: Node, chars: impl Iterator<Item = char>) {
        let mut hash = from.hash;
        for c in chars {
            hash = extend(hash, c.into());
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
        let (slots, mut at) = (&*self.slots, self.home(hash));
        while slots[at].edge != edge && slots[at].edge != 0 {
            at = if at + 1 == slots.len() { 0 } else { at + 1 };
        }
        at
    }
}

#[inline(always)]
fn extend(hash: u64, c: u32) -> u64 {
    (hash.rotate_left(29) ^ u64::from(c)).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

#[inline(always)]
fn edge(parent: u32, c: u32) -> u64 {
    u64::from(parent) << 32 | (u64::from(c) + 1)
}

#[inline(always)]
fn child_bit(c: u32) -> u32 {
    1 << (c % 32).max(1)
}
